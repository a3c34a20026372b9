package verdict

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

const (
	// grace is how late a server may notice a closed connection. SGLang, for one, waits two seconds before it aborts.
	grace record.Millis = 2500
	// Aftermath is how long the metrics must be read after a phase that cancels.
	Aftermath = grace + 8000

	fewestCancelled = 5
	blocks          = 6 // into which samples are split, to learn their noise
)

// A workTally is what one phase adds to the account of a server's work.
type workTally struct {
	cancelled []cancellation
	// Of successful replies: when the last ended, their count, and their times, tokens and events in all.
	lastEnd                               record.Millis
	replies, wait, decode, tokens, events float64
	// The output of the requests that ended during the phase, how much more the server may have counted for them,
	// and the output of those that were open as it began.
	received, doubt, carried float64
	// The logarithms of TTFT and TPOT, summed in each part of the phase.
	latency [2][10 * blocks]struct{ sum, n float64 }
}

type cancellation struct {
	end                   record.Millis
	asked, events, tokens float64
	natural               bool
}

func (s *Scenario) addWork(p *phaseTally, r *record.Request) {
	w, end := &p.work, s.At(r.Finished())
	for _, crossed := range s.phases[s.At(r.Due+r.Wait)+1 : end+1] {
		crossed.work.carried += float64(r.OutputTokens)
	}
	last := &s.phases[end].work
	last.received += float64(r.OutputTokens)
	if r.Status == record.Cancelled {
		w.cancelled = append(w.cancelled, cancellation{r.End, float64(r.AskedOutput), float64(r.Events), float64(r.OutputTokens), r.NaturalEnd})
		return
	}
	if !r.OK() || r.Estimated {
		last.doubt += float64(max(0, r.AskedOutput-r.OutputTokens))
	}
	first := r.TTFT.Or(r.End)
	if r.OK() {
		w.replies, w.wait, w.decode = w.replies+1, w.wait+float64(first), w.decode+float64(r.E2E-first)
		w.lastEnd = max(w.lastEnd, r.Finished())
		w.tokens, w.events = w.tokens+float64(r.OutputTokens), w.events+float64(r.Events)
	}
	for m, latency := range []record.Millis{first + 10, r.TPOT + 1} { // so that a change too small to feel is a small ratio
		part := float64(len(w.latency[m])) * float64((r.Due-p.Phase.From)/(p.Phase.To-p.Phase.From))
		if part >= 0 && part < float64(len(w.latency[m])) && latency.Present() && (r.OK() || r.Status == record.Timeout) {
			w.latency[m][int(part)].sum += math.Log(float64(latency))
			w.latency[m][int(part)].n++
		}
	}
}

// An estimate is a figure with the most by which noise may have moved it. That is infinite if nothing is known.
type estimate struct{ value, noise float64 }

var unknown = estimate{noise: math.Inf(1)}

func (e estimate) low() float64  { return e.value - e.noise }
func (e estimate) high() float64 { return e.value + e.noise }
func (e estimate) known() bool   { return !math.IsInf(e.noise, 1) }

func (e estimate) less(other estimate) estimate {
	return estimate{e.value - other.value, math.Hypot(e.noise, other.noise)}
}

// meanOf returns the mean of samples in order of time. Neighbours are alike and may follow
// a trend, so its noise comes from the differences between the means of n successive blocks.
func meanOf(samples []float64, n int) estimate {
	const deviations = 4
	n = min(n, len(samples))
	if n < blocks/2 {
		return unknown
	}
	block := func(i int) float64 { return stat.Mean(samples[i*len(samples)/n:(i+1)*len(samples)/n], nil) }
	squares := 0.0
	for i := 1; i < n; i++ {
		squares += math.Pow(block(i)-block(i-1), 2)
	}
	return estimate{stat.Mean(samples, nil), deviations * math.Sqrt(squares/float64(2*n*(n-1)))}
}

func cancels(l *result.Load) bool { return l.Phase.Cancel > 0 }
func calm(l *result.Load) bool    { return !cancels(l) && !l.Phase.Acts() }

// widen returns the phases from first until end, together with those on either side for which ok holds.
func widen(phases []*result.Load, first, end int, ok func(*result.Load) bool) (int, int) {
	for first > 0 && ok(phases[first-1]) {
		first--
	}
	for end < len(phases) && ok(phases[end]) {
		end++
	}
	return first, end
}

// likeBefore returns the last phase before first whose latency can be compared with that of the phase at end, or -1.
func likeBefore(phases []*result.Load, first, end int) int {
	if end == len(phases) || !calm(phases[end]) || phases[end].Phase.Ramps() {
		return -1
	}
	_, i, _ := lo.FindLastIndexOf(phases[:first], func(l *result.Load) bool {
		return calm(l) && !l.Phase.Ramps() && l.Phase.Rate == phases[end].Phase.Rate
	})
	return i
}

// ShowsByLatency reports whether phase i of a scenario, which cancels requests, can be judged without metrics.
func ShowsByLatency(phases []*result.Load, i int) bool {
	first, end := widen(phases, i, i+1, cancels)
	return likeBefore(phases, first, end) >= 0
}

// A storm is the phases from first until end, which cancel requests one after another.
type storm struct {
	*Scenario
	loads      []*result.Load
	first, end int
	// The phases from calmFirst until calmEnd add those around it that neither cancel nor act.
	calmFirst, calmEnd int

	count int // of the cancelled requests
	// What they had left in all, going by the other replies: in tokens, in time, and in the part of that within [grace].
	tokens, time, excused float64
	mostTokens            float64 // that they may have had left
	streamed              float64 // tokens that one in mid-stream had left, on average
	lastEnd               record.Millis
}

// judgeCancelled says of each phase that cancels requests whether the server let their work go.
func (s *Scenario) judgeCancelled() {
	loads := lo.Map(s.phases, func(p *phaseTally, _ int) *result.Load { return p.Load })
	for i, l := range loads {
		if cancels(l) && l.State == result.Completed {
			t := &storm{Scenario: s, loads: loads}
			t.first, t.end = widen(loads, i, i+1, cancels)
			t.calmFirst, t.calmEnd = widen(loads, t.first, t.end, calm)
			t.addUp()
			release, breach := t.judge()
			l.Summary.Release = release
			if breach.Kind != "" {
				breach.Count = t.count
				l.Summary.Breaches = append(l.Summary.Breaches, breach)
			}
		}
	}
}

func (t *storm) addUp() {
	var streams []float64
	for _, p := range t.phases[t.first:t.end] {
		w := p.work
		t.count, t.lastEnd = t.count+len(w.cancelled), max(t.lastEnd, w.lastEnd)
		for _, c := range w.cancelled {
			length := lo.Ternary(c.natural || c.asked == 0, w.tokens/max(1, w.replies), c.asked)
			left := max(0, length-max(c.tokens, c.events*w.tokens/max(1, w.events)))
			time := left * w.decode / max(1, w.tokens)
			if c.events == 0 {
				time += max(0, w.wait/max(1, w.replies)-float64(c.end))
			} else {
				streams = append(streams, left)
			}
			t.tokens, t.mostTokens = t.tokens+left, t.mostTokens+max(length, c.asked)
			t.time, t.excused = t.time+time, t.excused+min(time, float64(grace))
		}
	}
	t.streamed = lo.Mean(streams)
}

func (t *storm) judge() (*result.Release, result.Finding) {
	if t.count < fewestCancelled {
		return nil, result.Finding{Kind: result.TooFewCancelled, Needed: fewestCancelled}
	}
	if release, breach := t.byMetrics(); release != nil || breach.Kind != "" {
		return release, breach
	}
	return t.byLatency()
}

// byMetrics returns neither a release nor a finding if the metrics cannot tell.
func (t *storm) byMetrics() (*result.Release, result.Finding) {
	const (
		spareTokens = 8 // for each reply of the storm, since the account covers the phases around it too
		// Of the work that was left. A server that keeps only the streams does over a quarter of it.
		some, most, all = 0.2, 0.8, 0.9
		// A server that did it all was not just late if a request had more than this left, or a stream so many tokens.
		ampleTime, ampleTokens = 1250, 64
	)
	from, to, each := t.loads[t.first].Phase.From, t.loads[t.end-1].Phase.To, t.time/float64(t.count)
	until := to + record.Millis(each)
	held, counted := t.surplus(to+grace, record.Millis(math.Inf(1)), blocks), t.generated()
	// Kept work rises and falls within this time, which long blocks would take for noise.
	gauged := t.surplus(from, until, 4*blocks)
	if counted.low() > t.mostTokens+t.phases[t.first].work.replies*spareTokens || held.low() > float64(t.count) { // it has other clients
		return nil, result.Finding{}
	}
	gauged, counted = gauged.over(t.time/float64(until-from)), counted.over(t.tokens)
	worked := gauged
	if counted.low() > gauged.low() && gauged.high() > some { // servers differ on what they count, so the gauges must allow it
		worked = counted
	}
	release := &result.Release{Evidence: result.ByMetrics, Held: max(0, held.value), Worked: min(1, max(0, worked.value))}
	// Other servers count a request as it ends, and not if one part of them has given it up while another goes on.
	server, little := lo.FromPtr(t.loads[t.first].Metrics).Server, max(some, spareTokens*float64(t.count)/t.tokens)
	stopped := counted.high() < min(little, most) && (server == "vllm" || server == "llama.cpp")
	cleared := stopped || gauged.high() < most || t.tokens == 0
	// An action leaves no time in which to see a leak, and a long last phase too few points. The gauges during the storm must then do.
	cutOff := !held.known() && gauged.known() && (t.calmEnd < len(t.loads) || to-from > 10*Aftermath)
	// Latency, which shows less, must not clear a server that its own gauges accuse.
	suspect := !cleared && gauged.known() && gauged.value > most/2 && !lo.FromPtr(t.loads[0].Metrics).BusyBefore
	switch excused := t.excused / t.time; {
	case held.low() > 0.5:
		return release, result.Finding{Kind: result.CancelledHeld, Value: held.value}
	case t.tokens > 0 && (gauged.low() > excused || worked.low() > all && (each > ampleTime || t.streamed >= ampleTokens)):
		return release, result.Finding{Kind: result.CancelledServed, Value: release.Worked}
	case suspect, t.tokens > 0 && worked.low() > 0 && (gauged.value > excused || !stopped && worked.value > min(little, most/2)):
		return nil, result.Finding{Kind: result.CancelledTooShort, Value: release.Worked, Latency: record.Millis(each)}
	case cleared && (cutOff || held.high() < max(1.5, 0.05*float64(t.count))):
		return release, result.Finding{}
	}
	return nil, result.Finding{}
}

func (e estimate) over(whole float64) estimate {
	return lo.Ternary(whole > 0, estimate{e.value / whole, e.noise / whole}, unknown)
}

// surplus returns how many more requests the server had than the client, between two times, beyond those that it had before the storm.
func (t *storm) surplus(from, to record.Millis, n int) estimate {
	mean := func(phases []*result.Load, from, to record.Millis, n int) estimate {
		var samples []float64
		for _, l := range phases {
			for _, p := range lo.FromPtr(l.Metrics).Points {
				if at := l.Phase.From + p.At; p.Surplus != nil && at >= from && at < to {
					samples = append(samples, *p.Surplus)
				}
			}
		}
		e := meanOf(samples, n)
		e.noise += 2 / float64(len(samples)) // what is rare may have met no scrape
		return e
	}
	before := mean(t.loads[max(t.calmFirst, t.first-1):t.first], 0, to, blocks)
	if before.value <= 0 && !lo.FromPtr(t.loads[0].Metrics).BusyBefore { // requests on their way, or at a gateway, excuse none
		before = estimate{}
	}
	return mean(t.loads[t.first:t.calmEnd], from, to, n).less(before)
}

// generated returns how many more tokens the server counted than the client received, in the storm and the calm around it.
func (t *storm) generated() estimate {
	high, doubt := t.phases[t.calmFirst].work.carried, t.phases[t.calmFirst].work.carried
	if t.calmEnd < len(t.phases) {
		doubt += t.phases[t.calmEnd].work.carried
	}
	for _, p := range t.phases[t.calmFirst:t.calmEnd] {
		m := p.Metrics
		if m == nil || m.OutputTokens == nil || m.Resets > 0 || m.Unfinished || p.State != result.Completed {
			return unknown
		}
		high, doubt = high+*m.OutputTokens-p.work.received, doubt+p.work.doubt
	}
	return estimate{high - doubt/2, doubt / 2}
}

// byLatency compares the phase after the storm, once the storm's own replies have ended, with a like one before it.
func (t *storm) byLatency() (*result.Release, result.Finding) {
	const tolerated = 1.2
	like := likeBefore(t.loads, t.first, t.end)
	var all []estimate
	for m := 0; m < 2 && like >= 0; m++ {
		all = append(all, t.phases[t.end].latency(m, t.lastEnd).less(t.phases[like].latency(m, 0)))
	}
	if like < 0 || !all[0].known() || t.loads[t.end].State != result.Completed {
		return nil, result.Finding{Kind: result.ReleaseUnseen}
	}
	worst := slices.MaxFunc(all, func(a, b estimate) int { return cmp.Compare(a.low(), b.low()) })
	release := &result.Release{Evidence: result.ByLatency, Slowdown: math.Exp(worst.value), Before: t.loads[like].Name}
	if worst.low() > math.Log(tolerated) {
		metric := slo.Metrics[lo.Ternary(worst == all[0], slo.TTFT, slo.TPOT)]
		return release, result.Finding{Kind: result.SlowAfterCancel, Name: metric.Name, Value: release.Slowdown, Was: release.Before}
	}
	return release, result.Finding{}
}

// latency returns the mean logarithm of a latency, over the requests that were due from some time on and that the SLO applies to.
func (p *phaseTally) latency(m int, from record.Millis) estimate {
	var samples []float64
	for i, part := range p.work.latency[m] {
		at := p.Phase.From + (p.Phase.To-p.Phase.From)*record.Millis(i)/record.Millis(len(p.work.latency[m]))
		if part.n > 0 && at >= max(from, p.Phase.Deadline) {
			samples = append(samples, part.sum/part.n)
		}
	}
	return lo.Ternary(len(samples) < blocks, unknown, meanOf(samples, blocks))
}
