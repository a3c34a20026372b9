package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Side is one of the two things compared.
type Side string

// The two sides.
const (
	Base Side = "baseline"
	New  Side = "new"
)

const defaultTrials = 10

// SequenceOptions set the budget and the baseline of a [Sequence].
type SequenceOptions struct {
	Trials     int // a side, before the first look; 0 means 10
	MaxTrials  int // a side; 0 means three times Trials, and it is never below Trials
	Thresholds benchfile.Thresholds
	// Stored is the baseline. Without one, the baseline is a second live endpoint.
	Stored []benchfile.File
	// ModelsMayDiffer allows the baseline another model than NEW, for when
	// the user has named both.
	ModelsMayDiffer bool
}

// Sequence runs trials until the gate decides or the budget is spent. It calls
// trial for one side's nth trial, from 1, which returns one result for each
// benchmark. Two live sides alternate as ABBA, so that steady drift cancels.
//
// It stops short of Trials only for an error, for sides that cannot be compared,
// or because the budget or the stored baseline is too small for any decision.
func Sequence(ctx context.Context, opts SequenceOptions, trial func(ctx context.Context, side Side, n int) (benchfile.File, error)) (result.Gate, error) {
	for _, f := range opts.Stored {
		if err := check(f, label(f, Base)); err != nil {
			return result.Gate{}, err
		}
	}
	looks := opts.looks()
	budget := looks[len(looks)-1]
	var live, next series
	for n := 1; ; n++ {
		for _, side := range opts.order(n) {
			if err := context.Cause(ctx); err != nil {
				return result.Gate{}, err
			}
			f, err := trial(ctx, side, n)
			if err != nil {
				return result.Gate{}, fmt.Errorf("%s trial %d: %w", side, n, err)
			}
			into := &next
			if side == Base {
				into = &live
			}
			if err := into.add(f, side, n); err != nil {
				return result.Gate{}, err
			}
		}
		due := slices.Contains(looks, n)
		if !due && n > 1 {
			continue
		}
		base := opts.Stored
		if len(base) == 0 {
			base = []benchfile.File{live.all}
		}
		// Every look is another chance of a wrong answer, so they share alpha.
		l, err := takeLook(base, next.all, Options{opts.Thresholds, opts.ModelsMayDiffer}, alpha/float64(len(looks)))
		if err != nil {
			return result.Gate{}, err
		}
		v := l.verdict()
		if due && v.Outcome != result.Undecided {
			return v, nil
		}
		if why := opts.whyStop(l, n, budget); why != "" {
			v.Reason += "; " + why
			return v, nil
		}
	}
}

// looks returns the numbers of trials at which to judge. They are few, to keep
// each one's share of alpha large, and even, to end on a whole ABBA.
func (o SequenceOptions) looks() []int {
	first := cmp.Or(max(o.Trials, 0), defaultTrials)
	last := max(first, cmp.Or(o.MaxTrials, 3*first))
	var looks []int
	for n := first; n < last; n = (3*n + 3) / 4 * 2 {
		looks = append(looks, n)
	}
	return append(looks, last)
}

func (o SequenceOptions) order(n int) []Side {
	switch {
	case len(o.Stored) > 0:
		return []Side{New}
	case n%2 == 1:
		return []Side{Base, New}
	}
	return []Side{New, Base}
}

// whyStop says why no trial should follow the nth, or is "" if one should.
func (o SequenceOptions) whyStop(l look, n, budget int) string {
	stored := len(o.Stored) > 0
	open := slices.DeleteFunc(slices.Clone(l.tested), func(r *row) bool { return r.Outcome != result.Undecided })
	all := func(holds func(*row) bool) bool {
		return len(open) > 0 && !slices.ContainsFunc(open, func(r *row) bool { return !holds(r) })
	}
	outOfReach := func(r *row) bool {
		if stored {
			return leastP(r.BaseTrials, budget) > l.strictest()
		}
		return leastP(budget, budget) > l.strictest()
	}
	switch {
	case n == budget:
		return "the budget of " + plain.Count(budget, "trial") + " is spent"
	case all(outOfReach) && budget < trialsToReach(l.strictest()):
		return "stopped early, as the budget of " + plain.Count(budget, "trial") + " is too small"
	case all(outOfReach):
		return "stopped early, as the stored baseline has too few trials"
	case stored && all((*row).baselineTooNoisy) && n >= o.looks()[0]:
		return "stopped early, as the stored baseline is too noisy for new trials to help"
	case len(open) == 0 && n >= o.looks()[0]:
		return "more trials cannot help"
	}
	return ""
}

// A series is the trials of one live side.
type series struct{ first, all benchfile.File }

// add refuses at once a trial that measured something else than the first did.
func (s *series) add(f benchfile.File, side Side, n int) error {
	f.Source = fmt.Sprintf("%s trial %d", side, n)
	if n == 1 {
		s.first = f
	}
	if _, err := match([]benchfile.File{s.first}, f, false); err != nil {
		return err
	}
	s.all.Append(f)
	return nil
}
