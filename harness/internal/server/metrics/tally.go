package metrics

import (
	"math"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// maxPoints is enough for a chart, and keeps run.json small. It must be even.
const maxPoints = 120

// A tally turns readings into a [result.Metrics], in constant memory.
type tally struct {
	sum     result.Metrics // the points and counts so far
	scrapes int
	stride  int // scrapes a point

	identity
	started   bool
	last      reading // each counter's latest value
	increases reading
	gauges    [preemptions]gaugeTally
	occupancy float64 // at the previous scrape of the load
}

type gaugeTally struct{ count, sum, peak, weights, weighted float64 }

// add takes a scrape into the counters and the points. A nil reading is a gap.
func (t *tally) add(at record.Millis, r reading) {
	p := result.Point{At: record.Millis(math.Round(float64(at)))}
	restarted := t.see(r)
	if r == nil {
		t.sum.Gaps++
	} else {
		t.addToCounters(r, restarted)
		p.Running, p.Waiting, p.KVUse = r.get(running), r.get(waiting), r.get(kvUse)
		p.Preemptions, p.Surplus = t.increases.get(preemptions), r.get(surplus)
	}
	t.addPoint(p)
}

func (t *tally) addToCounters(r reading, reset bool) {
	for q, v := range r {
		reset = reset || q.isCounter() && v < t.last[q]
	}
	if reset { // also of a counter that has already passed its old value
		clear(t.last)
		t.sum.Resets++
	}
	for q, v := range r {
		if !q.isCounter() {
			continue
		}
		// Counting starts at the first reading. A counter that is not in it has not counted anything yet.
		if !t.started {
			t.last[q] = v
		}
		t.increases[q] += v - t.last[q]
		t.last[q] = v
	}
	if !t.started {
		t.started, t.sum.Before = true, r.occupancy()
	}
}

// addPoint halves the resolution whenever the points run out.
func (t *tally) addPoint(p result.Point) {
	points := t.sum.Points
	if t.scrapes == maxPoints*t.stride {
		for i := range maxPoints / 2 {
			points[i] = merge(points[2*i], points[2*i+1])
		}
		points, t.stride = points[:maxPoints/2], 2*t.stride
	}
	if t.scrapes%t.stride == 0 {
		points = append(points, p)
	} else {
		points[len(points)-1] = merge(points[len(points)-1], p)
	}
	t.sum.Points = points
	t.scrapes++
}

// merge returns the point that stands for p and the one after it.
func merge(p, next result.Point) result.Point {
	higher := func(a, b *float64) *float64 {
		if a == nil || b != nil && *b > *a {
			return b
		}
		return a
	}
	return result.Point{
		At:          p.At,
		Surplus:     p.Surplus,
		Running:     higher(p.Running, next.Running),
		Waiting:     higher(p.Waiting, next.Waiting),
		KVUse:       higher(p.KVUse, next.KVUse),
		Preemptions: higher(p.Preemptions, next.Preemptions),
	}
}

// addToGauges takes a scrape that was made while the load ran.
func (t *tally) addToGauges(r reading) {
	if r == nil {
		return
	}
	t.sum.Samples++
	t.sum.Crowd = max(t.sum.Crowd, min(t.occupancy, r.occupancy()))
	t.occupancy = r.occupancy()
	for q, v := range r {
		if !q.isCounter() {
			g := &t.gauges[q]
			g.count++
			g.sum += v
			g.peak = max(g.peak, v)
			g.weights += r[waiting]
			g.weighted += r[waiting] * v
		}
	}
}

func (t *tally) series(elapsed record.Millis) *result.Metrics {
	s := t.sum
	s.Elapsed = elapsed
	s.Running, s.Waiting = t.gauges[running].gauge(), t.gauges[waiting].gauge()
	s.KVUse, s.Paused = t.gauges[kvUse].gauge(), t.gauges[paused].gauge()
	if t.scrapes-s.Gaps < 2 && s.Replicas == nil { // an increase takes two readings
		return &s
	}
	s.Preemptions, s.Requests = t.increases.get(preemptions), t.increases.get(requests)
	s.OutputTokens = t.increases.get(outputTokens)
	s.QueueTime, s.PrefillTime, s.DecodeTime = t.time(queueTime), t.time(prefillTime), t.time(decodeTime)
	s.PrefixHitRate, s.AcceptedLength = t.hitRate(), t.acceptedLength()
	return &s
}

func (t *tally) time(q quantity) *record.Millis {
	if seconds := t.increases.get(q); seconds != nil {
		return new(record.Millis(1000 * *seconds))
	}
	return nil
}

// hitRate is 0 for a cache that is switched off: vLLM then looks nothing up, and SGLang shows its counter only from the first hit.
func (t *tally) hitRate() *float64 {
	queries, counted := t.increases[prefixQueries], t.increases.get(prefixHits) != nil
	switch gauge := t.gauges[hitRate].gauge(); {
	case queries > 0 && (counted || t.sum.Server == "sglang"):
		return new(min(t.increases[prefixHits], queries) / queries)
	case counted && t.increases[requests] > 0:
		return new(0.0)
	case gauge != nil:
		return &gauge.Mean
	}
	return nil
}

// acceptedLength prefers counters, which cover just this load, to a gauge, which covers whatever the server last did.
func (t *tally) acceptedLength() *float64 {
	steps := t.increases[drafts]
	switch gauge := t.gauges[acceptedLength].gauge(); {
	case t.sum.Resets > 0, t.sum.Server == "tgi" && t.last[acceptedTokens] == 0:
	case steps > 0 && t.increases.get(acceptedTokens) != nil:
		return new(1 + t.increases[acceptedTokens]/steps)
	case steps > 0 && t.sum.Server == "sglang" && t.increases.get(outputTokens) != nil: // as it gives the figure for one request
		return new(t.increases[outputTokens] / steps)
	case gauge != nil:
		return &gauge.Mean
	}
	return nil
}

func (t gaugeTally) gauge() *result.Gauge {
	if t.count == 0 {
		return nil
	}
	g := &result.Gauge{Mean: t.sum / t.count, Peak: t.peak}
	if t.weights > 0 {
		g.Queued = t.weighted / t.weights
	}
	return g
}
