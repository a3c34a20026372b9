// Package gate decides whether new benchmark results are worse than a
// baseline. A sample is a trial, a start or a run, as the [result.Design] says.
// It reads no file, clock or network.
package gate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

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

// An error from this package is a refusal, unless a [Round] returned it. It says why, and is one of these.
var (
	ErrUnusable    = errors.New("a file holds no usable measurements")
	ErrUnlike      = errors.New("the sides measured different things")
	ErrMissing     = errors.New("the new run lacks a part of the baseline")
	ErrUnequalWork = errors.New("the sides' lengths differ")
	ErrCopy        = errors.New("a run is named twice")
	ErrUnmeasured  = errors.New("a figure of 0 means that it was not measured")
	ErrThresholds  = errors.New("the thresholds do not fit the files")
	// ErrOldFormula refuses a comparison in which a corrected formula would read as a change of the server.
	ErrOldFormula = errors.New("TPOT by the first release's formula, which is too low for a server whose first events hold several tokens")
)

// refuse returns an error of some kind, with a message of its own.
func refuse(kind error, format string, args ...any) error {
	return fmt.Errorf("%s%.0w", fmt.Sprintf(format, args...), kind)
}

// Compare judges next against one or more stored runs. It comes out no better than the run of next did by itself.
func Compare(base []benchfile.File, next benchfile.File, opts Options) (result.Gate, error) {
	own, cut := ownProblem(next.Comments), result.Finding{Kind: result.ComparisonCut}
	v := result.Gate{Schema: 1, Design: StoredDesign(base), Comparisons: []result.Comparison{}, Why: cut}
	l, err := Plan{Options: opts, Design: v.Design, First: 1, Most: 1}.lookAfter(1).take(base, next, opts)
	lacksTrials := errors.Is(err, ErrMissing) || unusable(next).Kind != ""
	if err == nil {
		v = l.verdict()
	} else if !lacksTrials || own.Effect() != result.Failed { // a run that fails often ends early
		return result.Gate{}, err
	}
	if own.Kind != "" && v.Outcome != result.Failed {
		v.Outcome, v.TrialsNeeded = result.Worse(own.Effect(), result.Undecided), 0
	}
	v.OwnProblem = own
	return v, nil
}

// ownProblem returns the worst that the runs behind some comments fell short of by themselves, or the zero finding.
func ownProblem(comments []benchfile.Pair) (worst result.Finding) {
	for _, comment := range comments {
		if comment.Key == benchfile.KeyOwnProblem && comment.Value != benchfile.None && worst.Effect() != result.Failed {
			kind, sentence, _ := strings.Cut(comment.Value, " ")
			worst = result.Finding{Kind: result.Kind(kind), Text: sentence}
		}
	}
	return worst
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
	design        result.Design
	alpha         float64 // this look's share of the chance of a false alarm
	doubt         float64 // and of the intervals' level
	rows          []*row
	tested        []*row // the rows that need statistics, and so share alpha
	shifts        []*row // those that show other work for the same requests
	lacking       []lack
	uncompared    []string
	differences   []result.Finding
	unlike        result.Finding // why the sides may not pass, however fast NEW is, if so
	unlikeForGood bool           // further trials would not change that
	blindSpot     []result.Finding
}

// A lack is a figure that the candidate has in no trial. Only its failed requests can explain that.
type lack struct {
	failures *row
	refusal  error
}

// sameWork reports whether a faster candidate has really improved, and has not merely done less.
func (l look) sameWork() bool { return l.shifts == nil && l.unlike.Kind == "" }

// blindSpot returns what the verdict of a design does not cover, if anything.
func blindSpot(design result.Design, base []benchfile.File) []result.Finding {
	dates := lo.CountBy(base[0].Comments, func(c benchfile.Pair) bool { return c.Key == benchfile.KeyDate })
	switch {
	case design == result.OneRun:
		return []result.Finding{{Kind: result.FewStoredRuns}}
	case design == result.LivePair:
		return []result.Finding{{Kind: result.StartedOnce}}
	case design == result.StoredRuns && len(base) == 1 && dates == 1:
		return []result.Finding{{Kind: result.StoredAtOnce}}
	}
	return nil
}

// take fills in the rows of l.
func (l look) take(base []benchfile.File, next benchfile.File, opts Options) (look, error) {
	files := append(slices.Clip(base), next)
	for i := range files {
		files[i].Results = slices.Clone(files[i].Results)
	}
	if dropOtherSaturations(files[:len(base)], next) {
		l.differences = []result.Finding{{Kind: result.Unsaturated}}
	}
	benchfile.SeparateStarts(files)
	benchmarks, err := match(files[:len(base)], files[len(base)], opts.ModelsMayDiffer)
	if err != nil {
		return look{}, err
	}
	reported := lo.FlatMap(benchmarks, func(b *benchmark, _ int) []string { return b.base.units })
	if err := checkNames(opts.Thresholds, reported); err != nil {
		return look{}, err
	}
	for _, b := range benchmarks {
		l.shifts = append(l.shifts, b.shifts(opts.Thresholds)...)
	}
	for _, b := range benchmarks {
		if err := b.checkLengths(); err != nil && l.shifts == nil {
			return look{}, err
		}
	}
	l.rows = slices.Clone(l.shifts)
	if err := l.review(opts.Thresholds, benchmarks, files); err != nil {
		return look{}, err
	}
	for _, b := range benchmarks {
		if err := l.add(b, files, opts.Thresholds); err != nil {
			return look{}, err
		}
	}
	l.tested = lo.Filter(l.rows, func(r *row, _ int) bool { return r.P != nil })
	pValues := lo.Map(l.tested, func(r *row, _ int) float64 { return *r.P })
	for i, corrected := range holm(pValues) {
		l.tested[i].decide(corrected, l)
	}
	for _, each := range l.lacking {
		if each.failures.Outcome == result.Passed {
			return look{}, each.refusal
		}
	}
	if !slices.ContainsFunc(l.rows, func(r *row) bool { return r.Unit != benchfile.Failures || r.Outcome != result.Passed }) {
		return look{}, nothingTo("gate")
	}
	if l.tested != nil {
		l.blindSpot = blindSpot(l.design, base)
	}
	return l, nil
}

// dropOtherSaturations takes out of the baseline the saturating loads that NEW was not sent, since each gate finds its own.
// It reports whether that left none.
func dropOtherSaturations(base []benchfile.File, next benchfile.File) bool {
	sent := lo.Map(next.Results, func(r benchfile.Result, _ int) int { return benchfile.SaturatedAt(r.Name) })
	dropped, kept := false, false
	for i, f := range base {
		base[i].Results = slices.DeleteFunc(f.Results, func(r benchfile.Result) bool {
			concurrency := benchfile.SaturatedAt(r.Name)
			other := concurrency > 0 && !slices.Contains(sent, concurrency)
			dropped, kept = dropped || other, kept || concurrency > 0 && !other
			return other
		})
	}
	return dropped && !kept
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
	units, err := b.gatedUnits(thresholds, b.base.units, files)
	if err != nil {
		return err
	}
	for _, unit := range units {
		have := len(b.next.values[unit.Name])
		missing := func() error {
			return refuse(ErrMissing, "%q of %q is in the baseline but missing from %d of %d trials in %s",
				unit.Name, b.name, b.next.count-have, b.next.count, files[len(files)-1].Source)
		}
		switch class, _ := benchfile.SplitClass(unit.Name); {
		case unit.Name == benchfile.Failures:
		case have == 0 && class != "" && b.finer(thresholds, unit.Name) && b.next.values[class+benchfile.Replies] != nil:
			// in a load of a set duration, a slower side may get too few requests of a class for its p95
		case have == 0 && failures != nil:
			l.lacking = append(l.lacking, lack{failures, missing()})
		case have == 0, have < b.next.count && failures == nil && class == "":
			return missing()
		default:
			l.rows = append(l.rows, newRow(b, unit, l.design, thresholds))
		}
	}
	return nil
}

// verdict takes the outcome of the gravest row. stopped is why no further look follows an undecided one.
func (l look) verdict(stopped ...result.Finding) result.Gate {
	v := result.Gate{
		Schema: 1, Design: l.design, Alpha: l.alpha, Confidence: 1 - l.doubt,
		Uncompared: l.uncompared, Differences: l.differences, Limits: append(stopped, l.blindSpot...),
	}
	for _, r := range l.rows {
		v.Comparisons, v.TrialsNeeded = append(v.Comparisons, r.Comparison), max(v.TrialsNeeded, r.TrialsNeeded)
	}
	v.Why = v.Comparisons[result.Gravest(v.Comparisons)].Why
	switch v.Why.Effect() {
	case result.Passed:
		v.Why = cmp.Or(l.unlike, v.Why)
	case result.Failed:
		v.TrialsNeeded = 0
	}
	v.Outcome = v.Why.Effect()
	return v
}
