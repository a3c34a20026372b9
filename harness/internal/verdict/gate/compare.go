// Package gate decides whether new benchmark results are worse than a
// baseline. A sample is a trial, a start or a run, as the [result.Design] says.
// It reads no file, clock or network.
package gate

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	// falseAlarm is the chance that a whole gate fails although nothing has changed.
	falseAlarm = 0.01
	// doubt is the two-sided level of the intervals that a pass rests on.
	doubt = 0.05
	// oneRunAlpha takes the place of falseAlarm against one stored run, and is two-sided.
	oneRunAlpha = 0.05
	// FewestStarts is how many starts or runs it takes to see how much they differ.
	FewestStarts = 3
)

// Options adjust a comparison. The zero value is the default gate.
type Options struct {
	Thresholds benchfile.Thresholds
	// ModelsMayDiffer allows the baseline another model than NEW, for when
	// the user has named both.
	ModelsMayDiffer bool
}

// Compare judges next against stored runs. An error is a refusal:
// the files cannot be compared, and it says why.
func Compare(base []benchfile.File, next benchfile.File, opts Options) (result.Gate, error) {
	l, err := Plan{Options: opts, Design: StoredDesign(base), First: 1, Most: 1}.lookAfter(1).take(base, next, opts)
	return l.verdict(), err
}

// StoredDesign returns the design that stored runs allow.
func StoredDesign(base []benchfile.File) result.Design {
	type start struct{ file, number int }
	starts := map[string][]start{}
	for i, f := range base {
		for _, r := range f.Results {
			name := f.Setting(r, "pkg") + "." + benchfile.TrimProcs(r.Name)
			starts[name] = plain.AppendNew(starts[name], start{i, r.Start})
			if len(starts[name]) >= FewestStarts {
				return result.StoredRuns
			}
		}
	}
	return result.OneRun
}

// A look is one judgement of the trials so far.
type look struct {
	design     result.Design
	alpha      float64 // this look's share of the chance of a false alarm
	doubt      float64 // and of the intervals' level
	rows       []*row
	tested     []*row // the rows that need statistics, and so share alpha
	uncompared []string
	findings   findings
	stopped    string // why no further look follows an undecided one
	blindSpot  string
}

// blindSpot says what the verdict of a design does not cover, if anything.
func blindSpot(design result.Design, base []benchfile.File) string {
	dates := slices.DeleteFunc(slices.Clone(base[0].Comments), func(c benchfile.Pair) bool { return c.Key != benchfile.KeyDate })
	switch {
	case design == result.OneRun:
		return "the baseline has fewer than three runs, so the gate cannot tell a real change from the variation between restarts"
	case design == result.LivePair:
		return "each server was started only once, so the gate cannot tell a real change from the variation between restarts"
	case design == result.StoredRuns && len(base) == 1 && len(dates) == 1:
		return "the baseline's starts were all stored at one time, so the gate cannot tell a real change from a drift of the machine since then"
	}
	return ""
}

// take fills in the rows of l.
func (l look) take(base []benchfile.File, next benchfile.File, opts Options) (look, error) {
	aligned := append(slices.Clip(base), next)
	for i := range aligned {
		aligned[i].Results = slices.Clone(aligned[i].Results)
	}
	benchfile.SeparateStarts(aligned)
	benchmarks, err := match(aligned[:len(base)], aligned[len(base)], opts.ModelsMayDiffer)
	if err != nil {
		return look{}, err
	}
	if err := checkNames(opts.Thresholds, benchmarks); err != nil {
		return look{}, err
	}
	l.blindSpot = blindSpot(l.design, base)
	files := append(slices.Clip(base), next)
	l.findings, err = review(opts.Thresholds, benchmarks, files)
	if err != nil {
		return look{}, err
	}
	for _, b := range benchmarks {
		if err := l.add(b, files, opts.Thresholds); err != nil {
			return look{}, err
		}
	}
	if !slices.ContainsFunc(l.rows, func(r *row) bool { return r.Unit != benchfile.Failures || r.Outcome != result.Passed }) {
		return look{}, nothingTo("gate")
	}

	pValues := make([]float64, len(l.tested))
	for i, r := range l.tested {
		pValues[i] = *r.P
	}
	for i, corrected := range holm(pValues) {
		l.tested[i].decide(corrected, l)
	}
	return l, nil
}

// strictest returns the level that the smallest p-value must reach.
func (l look) strictest() float64 { return l.alpha / float64(len(l.tested)) }

// add makes the rows of one benchmark.
func (l *look) add(b *benchmark, files []benchfile.File, thresholds benchfile.Thresholds) error {
	failures := failureRow(b, thresholds)
	if failures != nil {
		l.rows = append(l.rows, failures)
	}
	if b.base.count == 0 {
		l.uncompared = append(l.uncompared, b.name)
	}
	for _, name := range b.base.units {
		unit, err := describe(name, files)
		if err != nil {
			return err
		}
		have := len(b.next.values[name])
		switch {
		case name == benchfile.Failures || !gates(thresholds, unit, b.base.units):
			continue
		case unit.Better == 0:
			return noDirection(name)
		case have < b.next.count && failures != nil && failures.Outcome != result.Passed:
			continue // no request of a trial succeeded, and the verdict says so
		case have < b.next.count:
			return fmt.Errorf("%q of %q is in the baseline but missing from %d of %d trials in %s",
				name, b.name, b.next.count-have, b.next.count, label(files[len(files)-1], New))
		}
		r := newRow(b, unit, l.design, thresholds)
		l.rows = append(l.rows, r)
		if r.P != nil {
			l.tested = append(l.tested, r)
		}
	}
	return nil
}

func (l look) verdict() result.Gate {
	if len(l.rows) == 0 {
		return result.Gate{}
	}
	v := result.Gate{Schema: 1, Design: l.design, Alpha: l.alpha, Confidence: 1 - l.doubt, Uncompared: l.uncompared, Caveats: l.findings.caveats}
	peers, need := map[result.Outcome]int{}, 0
	for _, r := range l.rows {
		v.Comparisons = append(v.Comparisons, r.Comparison)
		peers[r.Outcome]++
		need = max(need, r.TrialsNeeded)
	}
	v.DecidedBy = new(result.Gravest(v.Comparisons))
	worst := v.Comparisons[*v.DecidedBy]
	v.Outcome, v.Reason = worst.Outcome, worst.Sentence()
	switch v.Outcome {
	case result.Passed:
		v.Reason = fmt.Sprintf("no regression in %s; nearest to its threshold, %s", plain.Count(len(l.rows), "comparison"), v.Reason)
	case result.Undecided:
		v.TrialsNeeded = need
	}
	if others := peers[v.Outcome] - 1; v.Outcome != result.Passed && others > 0 {
		v.Reason += fmt.Sprintf("; %d more %s", others, v.Outcome)
	}
	if v.TrialsNeeded > worst.TrialsNeeded {
		v.Reason += ", needing up to " + plain.Count(need, l.design.Sample()) + " a side"
	}
	if v.Outcome == result.Passed && l.findings.doubt != "" {
		v.Outcome, v.Reason, v.DecidedBy = result.Undecided, l.findings.doubt, nil
	}
	if l.stopped != "" {
		v.Reason += "; " + l.stopped
	}
	if l.blindSpot != "" && len(l.tested) > 0 {
		v.Reason += "; " + l.blindSpot
	}
	return v
}
