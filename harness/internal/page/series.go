package page

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
	"github.com/slobench/slobench/harness/internal/surface"
)

// A series is one config of one source.
type series struct {
	name    string
	gpus    float64
	price   float64 // of a GPU for an hour; 0 if it is not known
	offered bool    // its throughput is what was offered, since a surface keeps no measured one
	points  []*point
}

// A point is one load, with its trials pooled.
type point struct {
	name   string
	axis   axis
	x      float64
	trials int
	slo    judge.SLO
	// state is completed, invalid, or why there is no verdict. Only a completed point has the figures below failures.
	state     string
	reason    string
	probe     bool
	rejected  bool // a search did not accept it as a rate that the server holds
	sustained judge.Sustain
	requests  int
	failures  []judge.Failure

	tiers      map[surface.Tier]tierResult
	ttft, tpot judge.Spread  // the medians of the trials'
	ttftLimit  record.Millis // absent if there is none, or it varies by request
	// Tokens a second, of successful requests; 0 if not known.
	outputRate, inputRate float64
}

type tierResult struct {
	passRate     float64
	feasible     bool
	missedTrials int
}

// An axis is what sets the size of a load, with its unit.
type axis string

const (
	byRate        axis = "Offered rate (requests/s)"
	bySpeed       axis = "Speed (times the trace's own)"
	byConcurrency axis = "Concurrency (requests in flight)"
	byWave        axis = "Wave size (requests sent together)"
)

func axes() []axis { return []axis{byRate, bySpeed, byConcurrency, byWave} }

func sizeOf(l *store.Load) (axis, float64) {
	switch {
	case l.Waves:
		return byWave, float64(l.Concurrency)
	case l.Concurrency > 0:
		return byConcurrency, float64(l.Concurrency)
	case l.Speed > 0:
		return bySpeed, l.Speed
	}
	return byRate, l.Rate
}

func tiersOf(slo judge.SLO) []surface.Tier { return (&surface.Contract{SLO: slo}).Tiers() }

func (p *point) decided() bool { return p.state == string(store.Completed) }

// holds reports whether p is decided, feasible in a tier, and not shown to be unsustained.
func (p *point) holds(tier surface.Tier) bool {
	return p.decided() && p.tiers[tier].feasible && p.sustained != judge.NotHeld
}

// allSeries returns the series of all subjects, each with its points in order of size.
func allSeries(subjects []*subject) (all []*series) {
	for _, s := range subjects {
		all = append(all, s.series...)
	}
	for _, s := range all {
		slices.SortStableFunc(s.points, func(a, b *point) int { return cmp.Or(cmp.Compare(a.axis, b.axis), cmp.Compare(a.x, b.x)) })
	}
	return all
}

// allTiers returns every tier that some load has, in order of appearance.
func allTiers(all []*series) (tiers []surface.Tier) {
	for _, s := range all {
		for _, p := range s.points {
			tiers = appendNew(tiers, tiersOf(p.slo)...)
		}
	}
	return tiers
}

func (s *subject) addRun() {
	for _, c := range s.Run.Configs {
		var names []string
		trials := map[string][]*store.Load{}
		for _, l := range s.Run.Loads {
			if l.Config == c.Name {
				names, trials[l.Name] = appendNew(names, l.Name), append(trials[l.Name], l)
			}
		}
		own := &series{name: s.configName(c.Name), gpus: cmp.Or(c.GPUs, 1), price: cmp.Or(s.GPUHourPrice, s.Run.Settings.GPUHourPrice)}
		for _, name := range names {
			p := pool(trials[name])
			p.rejected = slices.ContainsFunc(trials[name], func(l *store.Load) bool { return l.Probe && !accepted(s.Run, l) })
			own.points = append(own.points, p)
		}
		s.series = append(s.series, own)
	}
}

// accepted reports whether a probe passed in the eyes of its search, which asks more than the probe's own verdict does.
func accepted(run *store.Run, probe *store.Load) bool {
	for _, c := range run.Capacity {
		if c.Config == probe.Config && c.Trial == probe.Trial {
			earlier := slices.DeleteFunc(slices.Clone(run.Loads), func(l *store.Load) bool { return !l.Probe || l.Config != c.Config || l.Trial != c.Trial })
			i := slices.Index(earlier, probe)
			return i < len(c.Probes) && c.Probes[i].Verdict == study.Pass && c.Probes[i].Rate <= c.Rate
		}
	}
	return false
}

// pool merges the trials of a load as a surface does: one invalid trial makes it invalid, and one unsustained trial unsustained.
func pool(trials []*store.Load) *point {
	first := trials[0]
	p := &point{name: first.Name, slo: first.SLO, probe: first.Probe, state: string(first.State), reason: first.Reason}
	p.axis, p.x = sizeOf(first)
	var done []*judge.Summary
	for _, l := range trials {
		if l.Summary != nil {
			p.requests += l.Summary.Requests
			p.failures = append(p.failures, l.Summary.Failures...)
		}
		if l.State == store.Completed {
			done = append(done, l.Summary)
		}
	}
	if i := slices.IndexFunc(done, func(s *judge.Summary) bool { return s.Verdict == judge.Invalid }); i >= 0 {
		p.state, p.reason = string(judge.Invalid), done[i].Explain()
	} else if len(done) > 0 {
		p.state, p.reason = string(store.Completed), ""
		p.addFigures(done)
	}
	return p
}

func (p *point) addFigures(trials []*judge.Summary) {
	p.trials, p.ttftLimit, p.tiers = len(trials), trials[0].Misses.TTFT.Limit, map[surface.Tier]tierResult{}
	var requests, input, output int
	var elapsed record.Millis
	var ttft, tpot []judge.Spread
	for _, s := range trials {
		requests, input, output, elapsed = requests+s.Requests, input+s.InputTokens, output+s.OutputTokens, elapsed+s.Elapsed
		ttft, tpot = append(ttft, s.TTFT), append(tpot, s.TPOT)
		if p.sustained != judge.NotHeld && s.Sustained != judge.Held || p.sustained == "" {
			p.sustained = s.Sustained
		}
	}
	p.ttft, p.tpot = medianSpread(ttft), medianSpread(tpot)
	if elapsed > 0 {
		p.outputRate, p.inputRate = float64(output)/elapsed.Seconds(), float64(input)/elapsed.Seconds()
	}
	for i, tier := range tiersOf(p.slo) {
		var pooled judge.Score
		missed := 0
		for _, s := range trials {
			if i < len(s.Tiers) {
				pooled.Merge(s.Tiers[i].Score)
			}
			if i >= len(s.Tiers) || !s.Tiers[i].Feasible {
				missed++
			}
		}
		feasible := missed < len(trials) && pooled.Meets(requests, p.slo.PassRate)
		p.tiers[tier] = tierResult{float64(pooled.Passed) / float64(max(1, requests)), feasible, missed}
	}
}

// medianSpread has only the percentiles.
func medianSpread(spreads []judge.Spread) judge.Spread {
	var p50, p95, p99 judge.Series
	for _, s := range spreads {
		p50.Add(s.P50)
		p95.Add(s.P95)
		p99.Add(s.P99)
	}
	return judge.Spread{P50: p50.Spread().P50, P95: p95.Spread().P50, P99: p99.Spread().P50}
}

// appendNew appends those items that list lacks.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
