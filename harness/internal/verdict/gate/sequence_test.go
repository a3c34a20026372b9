package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

// sequence runs Sequence, and returns the order of its trials as b for baseline and n for new.
func sequence(ctx context.Context, opts SequenceOptions, trial func(side Side, n int) bf.File) (result.Gate, string, error) {
	var order strings.Builder
	v, err := Sequence(ctx, opts, func(_ context.Context, side Side, n int) (bf.File, error) {
		order.WriteByte(side[0])
		return trial(side, n), nil
	})
	return v, order.String(), err
}

func tpot(value float64) bf.File { return file(bf.TPOTP50, []float64{value}) }

func TestSequence(t *testing.T) {
	t.Parallel()
	stored := func(values []float64) SequenceOptions {
		return SequenceOptions{Stored: []bf.File{file(bf.TPOTP50, values)}}
	}
	for _, tc := range []struct {
		name           string
		opts           SequenceOptions
		slower, spread float64
		want           result.Status
		order, reason  string
	}{
		{"live and unchanged", SequenceOptions{}, 1, .01, result.Passed, strings.Repeat("bnnb", 5), "no regression"},
		{"live and slower", SequenceOptions{}, 2, .01, result.Failed, strings.Repeat("bnnb", 5), "tpot-p50 of S is"},
		{"stored", stored(steady(1)), 2, .01, result.Failed, strings.Repeat("n", 10), "worse"},
		{"too few at first", SequenceOptions{Trials: 2, MaxTrials: 30}, 1, .01, result.Passed, strings.Repeat("bnnb", 3), "no regression"},
		{"too noisy for the budget", SequenceOptions{MaxTrials: 12}, 1, .9, result.Undecided, strings.Repeat("bnnb", 6), "the budget of 12 trials is spent"},
		{"a budget below Trials", SequenceOptions{Trials: 6, MaxTrials: 2}, 1, .01, result.Passed, strings.Repeat("bnnb", 3), "no regression"},
		{"a budget that cannot decide", SequenceOptions{Trials: 3, MaxTrials: 3}, 1, .01, result.Undecided, "bn", "needs 4 a side; stopped early, as the budget of 3 trials is too small"},
		{"a stored baseline that cannot decide", stored([]float64{1}), 2, .01, result.Undecided, "n", "the stored baseline has too few trials"},
		{"a noisy stored baseline", stored(around(1, .6, 10)), 1, .01, result.Undecided, strings.Repeat("n", 10), "the stored baseline is too noisy"},
		{"a noisy NEW may yet settle", stored(steady(1)), 1, .9, result.Undecided, strings.Repeat("n", 30), "is spent"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 1))
			v, order, err := sequence(t.Context(), tc.opts, func(side Side, n int) bf.File {
				value := 1 + tc.spread*(0.5+0.5*rng.Float64())*float64(n%2*2-1)
				if side == New {
					value *= tc.slower
				}
				return tpot(value)
			})
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Outcome)
			assert.Equal(t, tc.order, order)
			assert.Contains(t, v.Reason, tc.reason)
		})
	}
}

func TestSequenceCancelsDrift(t *testing.T) {
	t.Parallel()
	clock := 0.0
	v, _, err := sequence(t.Context(), SequenceOptions{}, func(Side, int) bf.File { clock++; return tpot(1 + clock/200) })
	require.NoError(t, err)
	assert.Equal(t, result.Passed, v.Outcome)
	assert.InDelta(t, 0, v.Comparisons[0].Change, 1e-9)
	assert.Equal(t, alpha/4, v.Alpha, "looks at 10, 16, 24 and 30 trials")
}

func TestSequenceStopsWhenRequestsFailOnBothSides(t *testing.T) {
	t.Parallel()
	v, order, err := sequence(t.Context(), SequenceOptions{}, func(Side, int) bf.File { return with(tpot(1), bf.Failures, 1) })
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, v.Outcome)
	assert.Contains(t, v.Reason, "more trials cannot help")
	assert.Len(t, order, 20)
}

func TestSequenceRefusesAtOnce(t *testing.T) {
	t.Parallel()
	models := func(side Side, _ int) bf.File { return configured(tpot(1), bf.KeyModel, string(side)) }
	swapped := func(_ Side, n int) bf.File { return configured(tpot(1), bf.KeyModel, []string{"a", "b"}[n/3]) }
	for _, tc := range []struct {
		name        string
		opts        SequenceOptions
		trial       func(Side, int) bf.File
		order, want string
	}{
		{"two live models", SequenceOptions{}, models, "bn", `model: "baseline" against "new"`},
		{"a stored model", SequenceOptions{Stored: []bf.File{models(Base, 1)}}, models, "n", "model"},
		{"an empty stored run", SequenceOptions{Stored: []bf.File{{}}}, models, "", "no benchmark results"},
		{"an empty trial", SequenceOptions{}, func(Side, int) bf.File { return bf.File{} }, "b", "baseline trial 1 holds no"},
		{"the model changes", SequenceOptions{ModelsMayDiffer: true}, swapped, "bnnbb", "baseline trial 1 and baseline trial 3 differ in model"},
		{"only the model may differ", SequenceOptions{ModelsMayDiffer: true},
			func(side Side, _ int) bf.File { return configured(tpot(1), bf.KeyWorkload, string(side)) }, "bn", "workload"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, order, err := sequence(t.Context(), tc.opts, tc.trial)
			assert.ErrorContains(t, err, tc.want)
			assert.Equal(t, tc.order, order)
		})
	}
	v, _, err := sequence(t.Context(), SequenceOptions{ModelsMayDiffer: true}, models)
	require.NoError(t, err)
	assert.Equal(t, result.Passed, v.Outcome)
}

func TestSequenceEndsOnError(t *testing.T) {
	t.Parallel()
	down := errors.New("connection refused")
	_, err := Sequence(t.Context(), SequenceOptions{}, func(context.Context, Side, int) (bf.File, error) { return bf.File{}, down })
	assert.ErrorIs(t, err, down)

	ctx, cancel := context.WithCancel(t.Context())
	v, order, err := sequence(ctx, SequenceOptions{}, func(Side, int) bf.File { cancel(); return tpot(1) })
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "b", order)
	assert.Zero(t, v)
}
