package gate

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A Side is one of the two things compared.
type Side string

// The two sides.
const (
	Base Side = "baseline"
	New  Side = "new"
)

// A Plan says how a comparison gets its samples. A round adds one to each live side.
type Plan struct {
	Options
	Design result.Design
	Stored []benchfile.File // the baseline, unless that is live
	First  int              // rounds before the first look
	Most   int              // rounds in all; at least First
	// Settled, if set, reports that something besides speed has failed, so that no further round is worth its cost.
	Settled func() bool
}

// A Round measures the nth sample, from 1. It hands each trial to add, with one result for each benchmark.
type Round func(n int, add func(Side, benchfile.File) error) error

// Run adds rounds until the gate decides or the budget is spent.
//
// It stops short of First only for an error, for sides that cannot be compared, for a failure
// that needs no statistics, or because the budget or the stored baseline is too small for any decision.
func (p Plan) Run(round Round) (result.Gate, error) {
	for _, f := range p.Stored {
		if err := check(f); err != nil {
			return result.Gate{}, err
		}
	}
	sides := map[Side]*liveSide{Base: {all: benchfile.File{Source: "the baseline"}}, New: {all: benchfile.File{Source: "the new run"}}}
	take := func(n int, of func(*liveSide) benchfile.File) (look, error) {
		if p.Stored != nil {
			return p.lookAfter(n).take(p.Stored, of(sides[New]), p.Options)
		}
		return p.lookAfter(n).take([]benchfile.File{of(sides[Base])}, of(sides[New]), p.Options)
	}
	for n := 1; ; n++ {
		err := round(n, func(side Side, f benchfile.File) error {
			err := sides[side].add(f, side, n)
			if err == nil && sides[side].count == 1 && sides[New].count > 0 && (p.Stored != nil || sides[Base].count > 0) {
				_, err = take(n, func(s *liveSide) benchfile.File { return s.first }) // to refuse at once
			}
			return err
		})
		if err != nil {
			return result.Gate{}, err
		}
		due := slices.Contains(p.looks(), n)
		settled := p.Settled != nil && p.Settled() || p.Design != result.OneRun && p.lostRequests(sides[New].all)
		if !due && !settled && n > 1 { // the first round may show that no further one is worth its cost
			continue
		}
		l, err := take(n, func(s *liveSide) benchfile.File { return s.all })
		if err != nil {
			return result.Gate{}, err
		}
		if v := l.verdict(); due && v.Outcome != result.Undecided {
			return v, nil
		}
		if (settled || l.shifts != nil) && n < p.Most {
			return l.verdict(result.Finding{Kind: result.CannotPass}), nil
		}
		if why := p.whyStop(l, n); why.Kind != "" {
			return l.verdict(why), nil
		}
	}
}

// lostRequests reports whether a request has failed where none may.
func (p Plan) lostRequests(f benchfile.File) bool {
	allowed, named := p.Thresholds.Find(benchfile.Failures)
	lost := func(r benchfile.Result) bool { return amount(r, benchfile.Failures) > 0 }
	return named && !allowed.Off && allowed.Amount == 0 && slices.ContainsFunc(f.Results, lost)
}

// looks returns the numbers of rounds after which to judge: every one, but against
// one stored run only a few, as ranks need a large share of alpha to show anything.
func (p Plan) looks() (looks []int) {
	first := p.First
	if p.Stored == nil {
		first = max(first, FewestStarts) // an earlier look could not decide
	}
	for n := first; n < p.Most; n++ {
		looks = append(looks, n)
		if p.Design == result.OneRun {
			n = (3*n+3)/4*2 - 1
		}
	}
	return append(looks, p.Most)
}

// firstShare is the part of the chance of a false alarm that starts in turn spend on
// their first look. They are the costliest samples, so a large change must show at once.
const firstShare = 2.0 / 3

// lookAfter returns the look that follows the nth round. Every look is another
// chance of a wrong answer, so they share the chances that a whole gate may take.
func (p Plan) lookAfter(n int) look {
	looks := float64(len(p.looks()))
	l := look{design: p.Design, alpha: falseAlarm / looks, doubt: doubt / looks}
	switch {
	case p.Design == result.OneRun:
		l.alpha = oneRunAlpha / looks
	case p.Design != result.InTurn || looks == 1:
	case n <= p.looks()[0]:
		l.alpha = falseAlarm * firstShare
	default:
		l.alpha = falseAlarm * (1 - firstShare) / (looks - 1)
	}
	return l
}

// whyStop returns why no round should follow the nth, or the zero finding if one should.
func (p Plan) whyStop(l look, n int) (why result.Finding) {
	open := slices.DeleteFunc(slices.Clone(l.tested), func(r *row) bool {
		return r.Outcome != result.Undecided || r.Why.Kind == result.BothSidesFail || r.Why.Kind == result.MayBeRestart
	})
	all := func(holds func(*row) bool) bool { return len(open) > 0 && lo.EveryBy(open, holds) }
	outOfReach := p.Design == result.OneRun && all(func(r *row) bool { return leastP(r.BaseTrials, p.Most) > l.strictest() })
	switch {
	case p.Most == 1 && p.Design == result.StoredRuns:
		why.Kind = result.CannotRestart
	case n == p.Most:
		why = result.Finding{Kind: result.SamplesSpent, Most: p.Most, Name: p.Design.Sample()}
	case outOfReach && p.Most < trialsToReach(l.strictest()), p.Stored == nil && p.Most < FewestStarts:
		why = result.Finding{Kind: result.BudgetTooSmall, Most: p.Most, Name: p.Design.Sample()}
	case outOfReach:
		why.Kind = result.BaselineTooSmall
	case n < p.looks()[0]:
	case all((*row).baselineTooNoisy):
		why.Kind = result.BaselineTooNoisy
	case len(open) == 0 && (l.unlike.Kind == "" || l.unlikeForGood):
		why.Kind = result.CannotPass
	}
	return why
}

// A liveSide is the trials so far of a side that is being measured.
type liveSide struct {
	first, all benchfile.File
	count      int
}

// add makes a trial part of the nth sample. It refuses at once one that measured something else than the first did.
func (s *liveSide) add(f benchfile.File, side Side, n int) error {
	s.count++
	f.Source, f.Results = fmt.Sprintf("%s trial %d", side, s.count), slices.Clone(f.Results)
	for i := range f.Results {
		f.Results[i].Start = n
	}
	if s.count == 1 {
		s.first = f
	}
	first := s.first
	first.Results = slices.DeleteFunc(slices.Clone(first.Results), func(r benchfile.Result) bool { // a long load sits out some trials
		return !slices.ContainsFunc(f.Results, func(own benchfile.Result) bool { return own.Name == r.Name })
	})
	if _, err := match([]benchfile.File{first}, f, false); err != nil {
		return err
	}
	s.all.Append(f)
	return nil
}
