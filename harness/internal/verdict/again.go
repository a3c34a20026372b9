package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// A Change is a change of SLO.
type Change struct {
	Apply func(slo.SLO) slo.SLO // nil keeps each load's own
	// NewTTFT replaces the TTFT limits that requests carry themselves.
	NewTTFT bool
}

// of returns the changed SLO. It refuses a limit that non-generative requests cannot be held to.
func (c Change) of(s slo.SLO) (slo.SLO, error) {
	if c.Apply == nil {
		return s, nil
	}
	s = c.Apply(s)
	if !s.NonGenerative {
		return s, nil
	}
	return s.ForNonGenerative(), s.CheckNonGenerative(func(m slo.Metric) bool { return m != slo.TTFT || c.NewTTFT })
}

// Again returns a copy of a stored run whose loads are tallied anew from its records under a changed SLO, ready for [Judge].
// If the SLO is the same, it only checks that the records are whole.
func Again(source result.Source, change Change) (result.Source, error) {
	was, run := source.Run, *source.Run
	var err error
	run.Settings.SLO, err = change.of(was.Settings.SLO)
	if err != nil {
		return source, err
	}
	run.Loads = nil
	tallies, changed := map[result.Key]recount{}, change.NewTTFT
	for _, stored := range was.Loads {
		l := *stored
		l.SLO, err = change.of(l.SLO)
		if err != nil {
			return source, err
		}
		l.Binding = l.Binding || l.Use == result.Compared && l.Required && !l.SLO.Equal(stored.SLO) && run.Settings.Requires(l.Rate)
		run.Loads, changed = append(run.Loads, &l), changed || !l.SLO.Equal(stored.SLO)
		switch {
		case l.Summary == nil, l.Phase != nil:
		case l.Summary.Thin:
			tallies[l.Key()] = &thinTally{all: NewTally(TermsOf(was, &l)), newest: map[string]*thinTrial{}}
		default:
			tallies[l.Key()] = NewTally(TermsOf(was, &l))
		}
	}
	for _, l := range run.Loads {
		if l.Phase != nil && l.Summary != nil && tallies[l.Key()] == nil {
			addScenario(tallies, &run, l)
		}
	}
	judged := result.Source{Run: &run, Path: source.Path, Records: func(yield func(*record.Request, error) bool) {
		source.Records(func(r *record.Request, err error) bool {
			if err == nil && change.NewTTFT {
				r.TTFTLimit = record.Absent
			}
			return yield(r, err)
		})
	}}
	for r, err := range judged.Records {
		if err != nil {
			return judged, err
		}
		if tally := tallies[result.KeyOf(r)]; tally != nil {
			tally.Add(r)
		}
	}
	for _, l := range run.Loads {
		if tally := tallies[l.Key()]; tally != nil {
			if err := tally.replace(l, changed); err != nil {
				return judged, fmt.Errorf("%s is damaged: %w", source.Path, err)
			}
		}
	}
	Confirm(&run)
	if changed {
		run.Capacity, run.Configs = nil, nil
		for _, stored := range was.Configs {
			c := *stored
			c.Predicted, run.Configs = nil, append(run.Configs, &c) // it was made for the other SLO
		}
		for _, c := range was.Capacity {
			run.Capacity = append(run.Capacity, bracket(&run, c))
		}
	}
	// A problem that was stored as a sentence alone stands under any SLO only if the results did not explain it.
	problems, _ := Problems(was)
	run.Events = slices.DeleteFunc(slices.Clone(was.Events), func(f result.Finding) bool {
		return !f.IsNote() && !slices.Contains(problems, f)
	})
	return judged, nil
}

// A recount takes a stored load's records again, and then replaces its summary.
type recount interface {
	Add(r *record.Request)
	replace(l *result.Load, changed bool) error
}

// A phaseRecount is that of one phase of a scenario, all of which are concluded together.
type phaseRecount struct {
	*Scenario
	was *result.Summary
}

// addScenario adds a recount for each phase of the scenario that l is a part of.
func addScenario(tallies map[result.Key]recount, run *result.Run, l *result.Load) {
	scenario := NewScenario(run, run.Phases(l))
	for _, p := range scenario.phases {
		if p.Summary != nil {
			tallies[p.Key()] = phaseRecount{Scenario: scenario, was: p.Summary}
		}
	}
}

func (p phaseRecount) replace(l *result.Load, changed bool) error {
	p.Conclude()
	return renew(l, p.was, l.Summary.Requests-l.Summary.Lent+p.was.Lent, changed, func() result.Summary { return *l.Summary })
}

func (t *Tally) replace(l *result.Load, changed bool) error {
	return renew(l, l.Summary, t.sum.Requests+t.sum.Cancelled-l.Summary.Cancelled, changed, t.Summary)
}

// renew gives a stored load a new summary, of so many requests, in place of the one that it had.
func renew(l *result.Load, was *result.Summary, requests int, changed bool, summary func() result.Summary) error {
	switch {
	case requests != was.Requests:
		return fmt.Errorf("%s holds %d of the %d records of %s", result.RequestsFile, requests, was.Requests, l.Name)
	case changed:
		l.Summary, l.Diagnosis = new(summary()), nil
		for _, f := range was.Findings { // the records do not show these
			if slices.Contains([]result.Kind{
				result.OtherTraffic, result.SharedServer, result.UnreportedHits, result.UnevenShares, result.ShardLost,
			}, f.Kind) {
				l.Summary.Findings = append(l.Summary.Findings, f)
			}
		}
		conclude(l.Summary, l.SLO.PassRate)
	default:
		l.Summary = new(*was)
	}
	return nil
}

// bracket returns what a search's probes show under an SLO that they were not chosen for.
func bracket(run *result.Run, c result.Capacity) result.Capacity {
	found := result.Capacity{Config: c.Config, Trial: c.Trial, Capped: c.Capped, Saturation: c.Saturation, Elapsed: c.Elapsed}
	found.Probes = slices.Clone(c.Probes)
	failed, probes := math.Inf(1), run.Probes(c)
	var held, scoutsFailed []float64
	nearly := -1 // the last long probe that was too close to call
	for i := range min(len(probes), len(found.Probes)) {
		p := &found.Probes[i]
		if p.Rate == 0 {
			continue
		}
		rate := p.Rate * max(1, probes[i].Harder) // that its failure rules out
		outvoted := p.Verdict == result.Failed && (c.Upper == 0 || rate < c.Upper)
		p.Why = judgeProbe(probes[i], p.Verdict)
		if p.Long && TooCloseAlone(probes[i].Summary) {
			if nearly >= 0 && p.Rate <= found.Probes[nearly].Rate {
				p.Why = cmp.Or(Together(probes[i].Summary, probes[nearly].Summary, probes[i].SLO.PassRate), p.Why)
			}
			if p.Why.Kind != result.ProbesHeld {
				nearly = i
			}
		}
		p.Verdict = p.Why.Effect()
		scout := probes[i].Grows() && !p.Long // releases sent none
		switch {
		case p.Verdict == result.Passed && !scout:
			held = append(held, p.Rate)
		case p.Verdict == result.Failed && !scout:
			failed = min(failed, rate)
		case p.Verdict == result.Failed && !outvoted:
			scoutsFailed = append(scoutsFailed, rate)
		}
	}
	saturation := cmp.Or(c.Saturation, math.Inf(1))
	for _, rate := range held {
		if rate < failed || saturation <= failed {
			found.Rate = max(found.Rate, rate)
		}
	}
	for _, rate := range scoutsFailed {
		if rate > found.Rate { // a long probe outweighs one that was unlucky
			failed = min(failed, rate)
		}
	}
	upper := min(failed, saturation)
	found.Lower, found.RatePerGPU = found.Rate, found.Rate/run.Config(c.Config).GPUs
	if run.Peak != nil {
		found.Speed = found.Rate / run.Peak.Rate
	}
	if !math.IsInf(upper, 1) {
		found.Upper = max(upper, found.Rate)
	}
	found.Findings = []result.Finding{RateFound(found, failed), {Kind: result.OtherSLO}}

	// A run from before the required rate was stored took it from its settings.
	switch required := cmp.Or(c.RequiredRate, run.Settings.MinRate); {
	case c.Required == "":
		found.BudgetSpent = found.Rate == 0 // a lower rate might have passed
	case found.Rate >= required:
		found.Required = result.Passed
	case upper <= required:
		found.Required = result.Failed
	default:
		found.Required = result.Undecided
	}
	found.RequiredRate = c.RequiredRate
	return found
}

// judgeProbe judges a probe's load anew. One that an earlier release did not accept was stopped early, and so is too short to hold.
func judgeProbe(l *result.Load, was result.Outcome) result.Finding {
	if misses := Misses(l); len(misses) > 0 {
		return misses[0]
	}
	main := Counts(l.Summary)[0]
	f := result.Finding{Kind: result.ProbeHeld, Name: main.Name, Count: main.Count, Of: main.Of}
	if l.TooShort() || was != result.Passed && !l.Grows() {
		f.Kind = result.ProbeTooShort
	}
	return f
}
