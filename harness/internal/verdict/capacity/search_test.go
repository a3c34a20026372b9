package capacity_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

func TestSaturationClosesTheBracket(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{Regular: true}, twenty().runner(even(), 1))
	assert.Equal(t, []result.Finding{{Kind: result.Saturated, Value: got.Rate, Against: got.Saturation}}, got.Findings)
	assert.InDelta(t, 19.5, got.Rate, 0.05)
	assert.InEpsilon(t, 20, got.Saturation, 0.005)
	assert.Equal(t, got.Saturation, got.Upper)
	assert.False(t, got.BudgetSpent)
	assert.Empty(t, got.Required)

	text, err := json.Marshal(got)
	require.NoError(t, err)
	var back result.Capacity
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, got, back)
}

func TestRequiredRateIsDecided(t *testing.T) {
	t.Parallel()
	batching := server{slots: 256, service: 1, slowdown: 0.05, maxWait: 1, maxStretch: 2} // holds 10.5/s
	for _, row := range []struct {
		server   server
		required float64
		want     result.Outcome
	}{
		{twenty(), 0.001, result.Passed},
		{twenty(), 19.9, result.Passed},
		{twenty(), 20, result.Passed},
		{twenty(), 20.5, result.Failed},
		{twenty(), 1000, result.Failed},
		{batching, 5, result.Passed},
		{batching, 10.3, result.Passed},
		{batching, 10.7, result.Failed},
		{batching, 15, result.Failed},
	} {
		t.Run(fmt.Sprint(row.required, " on ", row.server.slots, " slots"), func(t *testing.T) {
			t.Parallel()
			got := find(t, capacity.Options{Regular: true, Required: row.required}, row.server.runner(even(), 1))
			assert.Equal(t, row.want, got.Required)
			assert.Equal(t, row.want == result.Passed, got.Rate >= row.required)
			assert.Equal(t, row.want == result.Failed, got.Upper <= row.required)
		})
	}
}

func TestGivesUpWhenNoRatePasses(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name   string
		server server
		within time.Duration
	}{
		{"too slow even alone", server{slots: 8, service: 0.4, maxWait: -1}, 3 * time.Second},
		{"every request fails", server{slots: 8, service: 0.4, maxWait: 1, errors: 1}, 3 * time.Second},
		{"three in ten fail", server{slots: 8, service: 0.4, maxWait: 1, errors: 0.3}, 2 * time.Minute},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(10) {
				got := find(t, capacity.Options{Regular: true, Required: 1, Budget: time.Hour}, row.server.runner(even(), seed))
				assert.Zero(t, got.Rate)
				assert.Equal(t, result.Failed, got.Required)
				assert.Equal(t, result.NoRateCanHold, got.Findings[0].Kind)
				assert.Less(t, got.Elapsed, row.within)
			}
		})
	}
}

func TestServerThatNeverSaturatesGivesABound(t *testing.T) {
	t.Parallel()
	m := server{slots: math.MaxInt, service: 0.5, maxWait: 1}
	got := find(t, capacity.Options{Regular: true, MaxConcurrency: 100}, m.runner(even(), 1))
	assert.InEpsilon(t, 200, got.Rate, 0.03)
	assert.Zero(t, got.Upper)
	assert.Zero(t, got.Saturation)
	assert.Equal(t, result.OnlyLowerBound, got.Findings[0].Kind)
	assert.Contains(t, got.Findings, result.Finding{Kind: result.InFlightCap, Most: 100})
	for _, p := range got.Probes {
		assert.LessOrEqual(t, p.Concurrency, 100)
	}
}

func TestRefusingServerIsNotHammered(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{Regular: true}, server{slots: 8, service: 0.4, refuses: true}.runner(even(), 1))
	for _, p := range got.Probes {
		if p.Concurrency > 0 {
			assert.Less(t, p.Requests, 3*p.Concurrency+5)
		}
	}
}

// faulty makes the client the one at fault in the probes that bad picks.
func faulty(run capacity.Runner, bad func(capacity.Probe) bool) capacity.Runner {
	return func(ctx context.Context, p capacity.Probe) (capacity.Ending, error) {
		out, err := run(ctx, p)
		if bad(p) {
			out.Doubts = []result.Finding{{Kind: result.BehindSchedule}}
		}
		return out, err
	}
}

func TestInvalidProbesOnlyMakeABound(t *testing.T) {
	t.Parallel()
	o := capacity.Options{Regular: true, Required: 15}
	t.Run("above a rate", func(t *testing.T) {
		t.Parallel()
		got := find(t, o, faulty(twenty().runner(even(), 1), func(p capacity.Probe) bool { return p.Rate > 12 || p.Concurrency > 4 }))
		assert.InDelta(t, 11.4, got.Rate, 0.6)
		assert.Zero(t, got.Upper)
		assert.Equal(t, result.Undecided, got.Required)
		assert.Equal(t, result.RateUnjudged, got.Findings[1].Kind)
		assert.Equal(t, result.BehindSchedule, got.Findings[2].Kind)
	})
	t.Run("always", func(t *testing.T) {
		t.Parallel()
		got := find(t, o, faulty(server{slots: 8, service: 0.04, maxWait: -1}.runner(even(), 1), func(capacity.Probe) bool { return true }))
		assert.Zero(t, got.Rate)
		assert.Zero(t, got.Upper)
		assert.Equal(t, result.Undecided, got.Required)
		assert.Equal(t, result.NoRateJudged, got.Findings[0].Kind)
	})
	t.Run("once", func(t *testing.T) {
		t.Parallel()
		open := 0
		got := find(t, o, faulty(twenty().runner(even(), 1), func(p capacity.Probe) bool {
			if p.Rate > 0 {
				open++
			}
			return open == 1
		}))
		assert.InEpsilon(t, 20, got.Rate, 0.03)
		assert.Equal(t, []result.Finding{{Kind: result.Saturated, Value: got.Rate, Against: got.Upper}}, got.Findings)
	})
}

func TestKeepsWithinTheBudget(t *testing.T) {
	t.Parallel()
	for _, m := range []server{
		{slots: 1, service: 2, maxWait: 3},
		{slots: 8, service: 0.4, spread: 0.5, maxWait: 1},
		{slots: 256, service: 1, slowdown: 0.05, maxWait: 1, maxStretch: 2},
	} {
		for budget := 5 * time.Second; budget < 10*time.Minute; budget *= 2 {
			for seed := range uint64(3) {
				got := find(t, capacity.Options{Budget: budget}, m.runner(poisson(), seed))
				// The drain cannot be cut short, and its length is a forecast.
				assert.LessOrEqual(t, got.Elapsed, budget+budget/20+duration(2*m.service), "%+v in %v", m, budget)
			}
		}
	}
}

func TestSaysWhenTheBudgetIsTooSmall(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{Required: 0.01}, server{slots: 1, service: 60, maxWait: 1}.runner(even(), 1))
	assert.True(t, got.BudgetSpent)
	assert.Equal(t, result.Undecided, got.Required)
	assert.Equal(t, []result.Finding{{Kind: result.NoRateJudged}, {Kind: result.SearchTimeSpent, Latency: 660_000}}, got.Findings)
}

func TestRunnerErrors(t *testing.T) {
	t.Parallel()
	afterAPass := func(err error) capacity.Runner {
		run, passed := twenty().runner(poisson(), 1), false
		return func(ctx context.Context, p capacity.Probe) (capacity.Ending, error) {
			if passed {
				return capacity.Ending{}, err
			}
			passed = p.Rate > 0
			return run(ctx, p)
		}
	}
	got := find(t, capacity.Options{}, afterAPass(fmt.Errorf("too many tokens: %w", capacity.ErrCapped)))
	assert.True(t, got.BudgetSpent)
	assert.InEpsilon(t, 17, got.Rate, 0.01)

	broken := errors.New("the disk is full")
	got, err := capacity.Search(t.Context(), capacity.Options{PassRate: passRate}, afterAPass(broken))
	require.ErrorIs(t, err, broken)
	assert.InEpsilon(t, 17, got.Rate, 0.01, "what was found is kept")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	got, err = capacity.Search(ctx, capacity.Options{PassRate: passRate}, afterAPass(nil))
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, got.Probes)
}

func TestANegativeBudgetIsRefused(t *testing.T) {
	t.Parallel()
	_, err := capacity.Search(t.Context(), capacity.Options{PassRate: 1, Budget: -time.Second}, nil)
	assert.ErrorContains(t, err, "-1s")
}

func TestTraceIsJudgedWhole(t *testing.T) {
	t.Parallel()
	for name, burstAt := range map[string]int{"burst first": 0, "burst in the middle": 250, "burst last": 500} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trace := []float64{0}
			for i := range 599 {
				gap := 1.0
				if i >= burstAt && i < burstAt+100 {
					gap = 0.1
				}
				trace = append(trace, trace[i]+gap)
			}
			want := longRun(twenty(), replay(trace), 1e6)
			got := find(t, capacity.Options{Budget: time.Hour, TraceRequests: len(trace)}, twenty().runner(replay(trace), 1))
			assert.InEpsilon(t, want, got.Rate, 0.05, got.Findings)
			assert.LessOrEqual(t, got.Rate, 1.005*want)
			for _, p := range got.Probes {
				if p.Verdict == result.Passed {
					assert.Equal(t, len(trace), p.Requests)
				}
			}
		})
	}
}

func TestTraceLongerThanTheBudgetIsFlagged(t *testing.T) {
	t.Parallel()
	trace := make([]float64, 20_000)
	for i := range trace {
		trace[i] = float64(i)
	}
	got := find(t, capacity.Options{TraceRequests: len(trace)}, twenty().runner(replay(trace), 1))
	assert.InEpsilon(t, 20, got.Rate, 0.05)
	assert.True(t, slices.ContainsFunc(got.Findings,
		func(f result.Finding) bool { return f.Kind == result.PartOfTrace && f.Of == len(trace) }))
}

// find searches, and checks what holds for every result.
func find(t *testing.T, o capacity.Options, run capacity.Runner) result.Capacity {
	t.Helper()
	o.PassRate = passRate
	got, err := capacity.Search(t.Context(), o, run)
	require.NoError(t, err)
	highest := 0.0
	for _, p := range got.Probes {
		require.NotEmpty(t, p.Why.Kind)
		if p.Verdict == result.Passed {
			highest = max(highest, p.Rate)
		}
	}
	require.Equal(t, highest, got.Rate, "the answer is the highest rate that held")
	require.Equal(t, got.Rate, got.Lower)
	if got.Upper != 0 {
		require.Greater(t, got.Upper, got.Lower)
	}
	return got
}
