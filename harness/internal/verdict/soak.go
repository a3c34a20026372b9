package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// shortestSoak is the least time in which growth can be told from a server that is still warming up.
const shortestSoak = 10 * time.Minute

// At their floors, memory would take over a week to double, and a latency two days.
var (
	memoryYardstick  = yardstick{quantile: 0, floorShare: 0.005, floor: 4e6, leastShare: 0.01, least: 16e6, troughs: true}
	latencyYardstick = yardstick{quantile: 0.25, floorShare: 0.02, floor: 0.1, leastShare: 0.05, least: 0.5}
)

// A soakTally follows the latencies of a soak through time, in a space that does not grow with its requests.
// It compares each request only with its like, so that a mix which shifts is no growth.
type soakTally struct {
	kinds map[requestKind]int // indices of cells
	cells [][]logMean         // for each kind, by the step of the phase in which they were due
	of    []slo.Metric        // each kind's
	// The requests that are held to the SLO: how many may miss it and how many have, and the most turns in a session.
	requests, turns int
	allowed, missed float64
	misses          [16]struct{ n, missed float64 } // in each part of the phase
}

type requestKind struct {
	metric              slo.Metric
	class               string
	input, cold, output int // sizes, in half octaves
}

type logMean struct{ n, sum float64 }

func (m logMean) plus(other logMean) logMean { return logMean{m.n + other.n, m.sum + other.sum} }
func (m logMean) less(other logMean) logMean { return logMean{m.n, m.sum - m.n*other.mean()} }
func (m logMean) mean() float64              { return m.sum / max(1, m.n) }

func (t *soakTally) add(r *record.Request, l *result.Load) {
	if !l.Phase.Soak || !l.Counts(r) {
		return
	}
	loose, _ := leeways(r, l.SLO.For(r, 0))
	t.requests, t.turns = t.requests+1, max(t.turns, r.Turn, 1)
	missed := float64(count(!loose.Met(r) && !l.SLO.Lenient(r.Class)))
	t.allowed, t.missed = max(t.allowed, 1-l.SLO.PassRate), t.missed+missed
	if i := int(float64(len(t.misses)) * float64((r.Due-l.Phase.From)/record.Of(l.Phase.Duration))); i >= 0 && i < len(t.misses) {
		t.misses[i].n, t.misses[i].missed = t.misses[i].n+1, t.misses[i].missed+missed
	}
	if !r.OK() || r.Due < l.Phase.From {
		return
	}
	size := func(tokens int) int { return int(2 * math.Log2(float64(max(1, tokens)))) }
	input := max(r.InputTokens, r.AskedInput, r.Inputs)
	kind := requestKind{class: r.Class, input: size(input)}
	step := int((r.Due - l.Phase.From) / l.Phase.Step())
	if r.TTFT.Present() {
		kind.metric = slo.TPOT
		t.count(kind, step, r.TPOT)
		kind.metric, kind.cold = slo.TTFT, size(input-max(0, int(r.CachedTokens)))/4
		t.count(kind, step, r.TTFT)
	} else {
		kind.metric, kind.output = slo.E2E, size(r.OutputTokens)
		t.count(kind, step, r.E2E)
	}
}

func (t *soakTally) count(kind requestKind, step int, latency record.Millis) {
	if !(latency > 0) || step >= 2*result.PhaseSteps {
		return
	}
	if t.kinds == nil {
		t.kinds = map[requestKind]int{}
	}
	i, known := t.kinds[kind]
	if !known {
		i, t.kinds[kind] = len(t.cells), len(t.cells)
		t.cells, t.of = append(t.cells, nil), append(t.of, kind.metric)
	}
	for len(t.cells[i]) <= step {
		t.cells[i] = append(t.cells[i], logMean{})
	}
	t.cells[i][step] = t.cells[i][step].plus(logMean{1, math.Log(float64(latency))})
}

// curve returns a latency as it would have been for the soak's usual mix of requests.
func (t *soakTally) curve(m slo.Metric, p *result.Phase, during record.Interval) (c curve) {
	const rounds = 10 // each fits what is usual for each kind, and then by how much each step is above that
	var all logMean
	excess := make([]logMean, 2*result.PhaseSteps)
	for range rounds {
		next := make([]logMean, len(excess))
		all = logMean{}
		for i, cells := range t.cells {
			if t.of[i] != m {
				continue
			}
			var usual logMean
			for step, cell := range cells {
				usual = usual.plus(cell.less(excess[step]))
			}
			for step, cell := range cells {
				next[step] = next[step].plus(cell.less(usual))
			}
			all = all.plus(usual)
		}
		excess = next
	}
	for step, e := range excess {
		if at := p.From + record.Millis(step)*p.Step(); e.n > 0 && at >= during.From && at < during.To {
			c = append(c, sample{at.Duration().Hours(), math.Exp(all.mean() + e.mean())})
		}
	}
	return c
}

// worsening returns the share of the requests that missed the SLO in the first quarter of a soak and in the last.
// grew says that it rose beyond noise, to more than half of what may miss.
func (t *soakTally) worsening() (first, last float64, grew bool) {
	const errors = 3
	var times, shares []float64
	for i, part := range t.misses {
		if part.n > 0 {
			times, shares = append(times, float64(i)), append(shares, part.missed/part.n)
		}
	}
	n := len(shares)
	if n < len(t.misses)/2 {
		return 0, 0, false
	}
	first, last = stat.Mean(shares[:n/4], nil), stat.Mean(shares[n-n/4:], nil)
	r := stat.Correlation(times, shares, nil)
	return first, last, last > t.allowed/2 && r*math.Sqrt(float64(n-2)) > errors*math.Sqrt(max(0, 1-r*r))
}

// longestLife returns the longest part of a time in which the server was not started anew, and how often it was.
// A restart takes back what has leaked, and makes caches fill again.
func longestLife(m *result.Memory, whole record.Interval) (longest record.Interval, restarts int) {
	from := whole.From
	for _, point := range append(slices.Clip(lo.FromPtr(m).Points), result.MemoryPoint{At: whole.To, Restarted: true}) {
		if point.Restarted && point.At > from && point.At <= whole.To {
			if point.At-from > longest.Length() {
				longest = record.Interval{From: from, To: point.At}
			}
			from, restarts = point.At, restarts+count(point.At < whole.To)
		}
	}
	return longest, restarts
}

// judge returns the growth of a soak up to some time, and its findings. It fails it only for a pace of so many standard errors.
func (t *soakTally) judge(l *result.Load, until record.Millis, errors float64) (growth []result.Growth, all findings) {
	life, restarts := longestLife(l.Memory, record.Interval{From: l.Phase.Deadline, To: until})
	short := life.Length() < record.Of(shortestSoak)
	judge := func(name string, c curve, y yardstick) {
		g, kind := c.judge(y, errors)
		if len(c) > 0 && c[len(c)-1].hours-c[0].hours < 0.9*life.Length().Duration().Hours() {
			kind = result.SoakSparse
		}
		if kind == result.SteadyGrowth && name == result.MemoryGrowth && c[len(c)-1].value-c[0].value < l.Memory.Cache {
			kind = result.CacheMayFill
		}
		if g.Of = name; kind != result.SoakSparse {
			growth = append(growth, g)
		}
		all.add(kind != "" && !short, result.Finding{Kind: kind, Name: name, Value: g.PerHour, Against: g.Level, Latency: life.Length()})
	}
	if l.Memory != nil {
		judge(result.MemoryGrowth, lo.FilterMap(l.Memory.Points, func(p result.MemoryPoint, _ int) (sample, bool) {
			return sample{p.At.Duration().Hours(), p.Bytes}, p.At >= life.From && p.At < life.To
		}), memoryYardstick)
	}
	for m := range slo.Count {
		if slices.Contains(t.of, m) {
			judge(m.String(), t.curve(m, l.Phase, life), latencyYardstick)
		}
	}
	all.add(short, result.Finding{Kind: result.SoakTooShort, Latency: life.Length(), Lag: record.Of(shortestSoak), Count: restarts})
	// What ended the server may have grown outside the time that was judged. The first reading speaks of the phase before.
	ended := lo.CountBy(lo.Drop(lo.FromPtr(l.Memory).Points, 1), func(p result.MemoryPoint) bool {
		return p.Restarted && p.At > l.Phase.Deadline
	})
	all.add(ended > 0 && !short && !l.Phase.Acts(), result.Finding{Kind: result.SoakRestarted, Count: ended})
	first, last, grew := t.worsening()
	all.add(grew && !short && l.Required, result.Finding{Kind: result.MissesGrew, Value: last, Against: first})
	return growth, all
}

// conclude adds a soak's growth and findings to its summary, which has all others. One that was given up cannot pass.
func (t *soakTally) conclude(l *result.Load) {
	if !l.Phase.Soak {
		return
	}
	s := l.Summary
	growth, found := t.judge(l, l.Phase.To, steady)
	s.Growth = growth
	if l.State != result.Completed {
		return
	}
	if l.Phase.GivenUp() {
		found = slices.DeleteFunc(found, func(f result.Finding) bool { return f.Effect() != result.Failed })
		failed := result.OutcomeOf(slices.Concat(found, s.Breaches)) == result.Failed || l.Required && !s.Tiers[0].Feasible
		found.add(!failed, result.Finding{Kind: result.SoakUnfinished, Latency: l.Phase.To - l.Phase.From})
	}
	s.Breaches = append(s.Breaches, found...)
}

// Lost reports whether a phase is a soak that is certain to fail, whatever the rest of it shows.
// All requests that were open until settled have been added.
func (s *Scenario) Lost(phase int, now, settled record.Millis) bool {
	const spare = 1.1 // more requests may come than are expected
	p := s.phases[phase]
	if !p.Phase.Soak || now >= p.Phase.To {
		return false
	}
	sum, limit := result.Summary{Cut: p.cut}, record.Of(p.Phase.MaxOutage)
	if limit > 0 {
		for _, o := range s.share(p, s.outages.outages(), p.Phase.To, &sum) {
			if min(o.To, settled)-o.From > limit {
				sum.Outage = &o
			}
		}
	}
	t, whole := &p.soak, p.Phase.To-p.Phase.Deadline
	expected := max(p.Offered()*whole.Seconds()*float64(t.turns), float64(t.requests)*float64(whole/max(1, now-p.Phase.Deadline)))
	if len(breaches(p.Phase, &sum, 0)) > 0 || p.Required && t.missed > t.allowed*spare*expected+1 {
		return true
	}
	// A cache that is full after three quarters of a soak passes it, and takes a while longer to show that it is full.
	const forLatency, forMemory = 0.5, 0.85
	part := (now - p.Phase.Deadline) / whole
	if part < forLatency {
		return false
	}
	_, found := t.judge(p.Load, now, certain)
	return slices.ContainsFunc(found, func(f result.Finding) bool {
		return f.Kind == result.SteadyGrowth && (f.Name != result.MemoryGrowth || part >= forMemory)
	})
}
