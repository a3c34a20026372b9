// Package gate decides whether new benchmark results are worse than a
// baseline. Samples are whole trials. It reads no file, clock or network.
package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// alpha is the two-sided significance level of a whole gate. Only changes for
// the worse fail, so the chance of a false alarm is at most half of it.
const alpha = 0.05

// Options adjust a comparison. The zero value is the default gate.
type Options struct {
	Thresholds benchfile.Thresholds
	// ModelsMayDiffer allows the baseline another model than NEW, for when
	// the user has named both.
	ModelsMayDiffer bool
}

// Compare judges next against the pooled trials of base. An error is a refusal:
// the files cannot be compared, and it says why.
func Compare(base []benchfile.File, next benchfile.File, opts Options) (result.Gate, error) {
	l, err := takeLook(base, next, opts, alpha)
	return l.verdict(), err
}

// A look is one judgement of the trials so far.
type look struct {
	alpha      float64
	rows       []*row
	tested     []*row // the rows that need statistics, and so share alpha
	uncompared []string
	asReleased bool // some figures follow the first release's formula
}

func takeLook(base []benchfile.File, next benchfile.File, opts Options, alpha float64) (look, error) {
	aligned, old := sameDefinitions(append(slices.Clip(base), next))
	benchmarks, err := match(aligned[:len(base)], aligned[len(base)], opts.ModelsMayDiffer)
	if err != nil {
		return look{}, err
	}
	if err := checkNames(opts.Thresholds, benchmarks); err != nil {
		return look{}, err
	}
	l, files := look{alpha: alpha, asReleased: old}, append(slices.Clip(base), next)
	for _, b := range benchmarks {
		if err := l.add(b, files, opts.Thresholds); err != nil {
			return look{}, err
		}
	}
	if !slices.ContainsFunc(l.rows, func(r *row) bool { return r.Unit != benchfile.Failures || r.Outcome != result.Passed }) {
		return look{}, errors.New(`there is nothing to gate: every metric is switched off, or has no known direction, which a line such as "Unit tok/s better=higher" would declare`)
	}

	pValues := make([]float64, len(l.tested))
	for i, r := range l.tested {
		pValues[i] = *r.P
	}
	for i, corrected := range holm(pValues) {
		l.tested[i].decide(corrected, alpha, l.strictest())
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
			return fmt.Errorf(`a threshold names %q, but no file says which way is better: add a line "Unit NAME better=lower" or "better=higher"`, name)
		case have < b.next.count && failures != nil && failures.Outcome != result.Passed:
			continue // no request of a trial succeeded, and the verdict says so
		case have < b.next.count:
			return fmt.Errorf("%q of %q is in the baseline but missing from %d of %d trials in %s",
				name, b.name, b.next.count-have, b.next.count, label(files[len(files)-1], New))
		}
		r := newRow(b, unit, thresholds)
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
	v := result.Gate{Schema: 1, Alpha: l.alpha, Uncompared: l.uncompared}
	worst, peers := l.rows[0], map[result.Status]int{}
	for _, r := range l.rows {
		v.Comparisons = append(v.Comparisons, r.Comparison)
		peers[r.Outcome]++
		if r.graver(worst) {
			worst = r
		}
	}
	v.Outcome, v.Reason = worst.Outcome, worst.Sentence()
	switch v.Outcome {
	case result.Passed:
		v.Reason = fmt.Sprintf("no regression in %s; nearest to its threshold, %s", plain.Count(len(l.rows), "comparison"), v.Reason)
	case result.Undecided:
		v.TrialsNeeded = worst.TrialsNeeded
	}
	if others := peers[v.Outcome] - 1; v.Outcome != result.Passed && others > 0 {
		v.Reason += fmt.Sprintf("; %d more %s", others, v.Outcome)
	}
	if l.asReleased {
		v.Reason += "; TPOT was compared by the first release's formula, which is too low where events hold several tokens, so store a new baseline"
	}
	return v
}
