package gate

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

// sequence runs a plan with one trial a round, and returns the order of its trials as b for baseline and n for new.
func sequence(p Plan, trial func(side Side, n int) bf.File) (result.Gate, string, error) {
	var order strings.Builder
	v, err := p.Run(func(n int, add func(Side, bf.File) error) error {
		for _, side := range []Side{Base, New}[min(1, len(p.Stored)):] {
			order.WriteByte(side[0])
			if err := add(side, trial(side, n)); err != nil {
				return err
			}
		}
		return nil
	})
	return v, order.String(), err
}

func tpot(value float64) bf.File { return file(bf.TPOTP50, []float64{value}) }

func live(first, most int) Plan { return Plan{Design: result.LivePair, First: first, Most: most} }

func stored(files ...bf.File) Plan {
	return Plan{Design: StoredDesign(files), Stored: files, First: 10, Most: 30}
}

func TestSequence(t *testing.T) {
	t.Parallel()
	one := func(values []float64) Plan { return stored(file(bf.TPOTP50, values)) }
	type limits = []result.Kind
	inTurn := Plan{Design: result.InTurn, First: 3, Most: 12}
	settled := inTurn
	settled.Settled = func() bool { return true }
	runs := Plan{Design: result.StoredRuns, Stored: []bf.File{tpot(1), tpot(1.1), tpot(.9)}, First: 1, Most: 1}
	for _, tc := range []struct {
		name           string
		plan           Plan
		slower, spread float64
		want           result.Outcome
		order          string
		limits         limits
	}{
		{"live and unchanged", live(6, 30), 1, .01, result.Passed, strings.Repeat("bn", 6), limits{result.StartedOnce}},
		{"live and slower", live(6, 30), 2, .01, result.Failed, strings.Repeat("bn", 6), limits{result.StartedOnce}},
		{"stored", one(steady(1)), 2, .01, result.Failed, strings.Repeat("n", 10), limits{result.FewStoredRuns}},
		{"too few at first", live(2, 30), 1, .001, result.Passed, strings.Repeat("bn", 3), limits{result.StartedOnce}},
		{"too noisy for the budget", live(6, 12), 1, .9, result.Undecided, strings.Repeat("bn", 12),
			limits{result.SamplesSpent, result.StartedOnce}},
		{"a budget that cannot decide", live(2, 2), 1, .01, result.Undecided, "bn", limits{result.BudgetTooSmall, result.StartedOnce}},
		{"in turn and slower", inTurn, 1.3, .02, result.Failed, strings.Repeat("bn", 3), nil},
		{"in turn and noisy", inTurn, 1, .9, result.Undecided, strings.Repeat("bn", 12), limits{result.SamplesSpent}},
		{"failed for another reason", settled, 1, .9, result.Undecided, "bn", limits{result.CannotPass}},
		{"runs that differ", runs, 1, .01, result.Undecided, "n", limits{result.CannotRestart}},
		{"a stored baseline that cannot decide", one([]float64{1}), 2, .01, result.Undecided, "n",
			limits{result.BaselineTooSmall, result.FewStoredRuns}},
		{"a noisy stored baseline", one(around(1, .6, 10)), 1, .01, result.Undecided, strings.Repeat("n", 10),
			limits{result.BaselineTooNoisy, result.FewStoredRuns}},
		{"a noisy NEW may yet settle", one(steady(1)), 1, .9, result.Undecided, strings.Repeat("n", 30),
			limits{result.SamplesSpent, result.FewStoredRuns}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			v, order, err := sequence(tc.plan, func(side Side, n int) bf.File {
				value := 1 + tc.spread*(0.5+0.5*rng.Float64())*float64(n%2*2-1)
				if side == New {
					value *= tc.slower
				}
				return tpot(value)
			})
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Outcome)
			assert.Equal(t, tc.order, order)
			assert.Equal(t, tc.limits, kinds(v.Limits))
		})
	}
}

func TestPairsCancelWhatTheyShare(t *testing.T) {
	t.Parallel()
	v, order, err := sequence(live(6, 30), func(side Side, n int) bf.File {
		return tpot(float64(1+n%3) * map[Side]float64{Base: 1, New: 1.08}[side])
	})
	require.NoError(t, err)
	assert.Equal(t, result.Failed, v.Outcome, "although the machine's speed varies threefold")
	assert.InDelta(t, .08, v.Comparisons[0].Change, 1e-9)
	assert.Len(t, order, 12)
}

func TestLooksShareTheChanceOfAFalseAlarm(t *testing.T) {
	t.Parallel()
	for design, want := range map[result.Design]float64{
		result.OneRun: .05, result.StoredRuns: .01, result.LivePair: .01, result.InTurn: .01, result.SideBySide: .01,
	} {
		for _, most := range []int{3, 4, 12, 30} {
			p, alpha, level := Plan{Design: design, First: 3, Most: most}, 0.0, 0.0
			for _, n := range p.looks() {
				alpha, level = alpha+p.lookAfter(n).alpha, level+p.lookAfter(n).doubt
			}
			assert.InDelta(t, want, alpha, 1e-12, design)
			assert.InDelta(t, .05, level, 1e-12, design)
		}
	}
	assert.Equal(t, Plan{Design: result.InTurn, First: 3, Most: 15}.lookAfter(3), Plan{Design: result.InTurn, First: 1, Most: 15}.lookAfter(3))
	assert.Equal(t, []int{10, 16, 24, 30}, stored(tpot(1)).looks())
}

func TestSequenceStopsWhenRequestsFailOnBothSides(t *testing.T) {
	t.Parallel()
	allowing := live(10, 30)
	require.NoError(t, allowing.Thresholds.UnmarshalText([]byte("failed-reqs=0.5")))
	v, order, err := sequence(allowing, func(Side, int) bf.File { return with(tpot(1), bf.Failures, 1) })
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, v.Outcome)
	assert.Contains(t, kinds(v.Limits), result.CannotPass)
	assert.Len(t, order, 20)
}

func TestAFailedRequestNeedsNoFurtherStartWhereNoneIsAllowed(t *testing.T) {
	t.Parallel()
	plan := Plan{Design: result.InTurn, First: 3, Most: 15}
	require.NoError(t, plan.Thresholds.UnmarshalText([]byte("failed-reqs=0")))
	v, order, err := sequence(plan, func(side Side, _ int) bf.File {
		return with(tpot(1), bf.Failures, map[Side]float64{New: 1}[side])
	})
	require.NoError(t, err)
	assert.Equal(t, result.Failed, v.Outcome)
	assert.Equal(t, result.NewFailures, v.Why.Kind)
	assert.Equal(t, "bn", order)
}

func TestSequenceRefusesAtOnce(t *testing.T) {
	t.Parallel()
	anyModel := live(10, 30)
	anyModel.ModelsMayDiffer = true
	models := func(side Side, _ int) bf.File { return configured(tpot(1), bf.KeyModel, string(side)) }
	swapped := func(_ Side, n int) bf.File { return configured(tpot(1), bf.KeyModel, []string{"a", "b"}[n/3]) }
	for _, tc := range []struct {
		name  string
		plan  Plan
		trial func(Side, int) bf.File
		order string
		want  error
		names string
	}{
		{"two live models", live(10, 30), models, "bn", ErrUnlike, "model"},
		{"a stored model", stored(models(Base, 1)), models, "n", ErrUnlike, "model"},
		{"an empty stored run", stored(bf.File{Source: "baseline"}), models, "", ErrUnusable, "baseline"},
		{"an empty trial", live(10, 30), func(Side, int) bf.File { return bf.File{} }, "b", ErrUnusable, "1"},
		{"the model changes", anyModel, swapped, "bnbnb", ErrUnlike, "3"},
		{"only the model may differ", anyModel,
			func(side Side, _ int) bf.File { return configured(tpot(1), bf.KeyWorkload, string(side)) }, "bn", ErrUnlike, "workload"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, order, err := sequence(tc.plan, tc.trial)
			assert.ErrorIs(t, err, tc.want)
			assert.ErrorContains(t, err, tc.names)
			assert.Equal(t, tc.order, order)
		})
	}
	v, _, err := sequence(anyModel, models)
	require.NoError(t, err)
	assert.Equal(t, result.Passed, v.Outcome)
}

func TestSequenceEndsOnError(t *testing.T) {
	t.Parallel()
	down := errors.New("connection refused")
	v, err := live(6, 30).Run(func(int, func(Side, bf.File) error) error { return down })
	require.ErrorIs(t, err, down)
	assert.Zero(t, v)
}
