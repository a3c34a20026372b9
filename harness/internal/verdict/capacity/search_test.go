package capacity_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

// twentyAtRandom is the capacity of [twenty] under Poisson arrivals, by bisection with 60,000 of them.
const twentyAtRandom = 18.9

func even(m server) server {
	m.arrival = &schedule.Arrival{}
	return m
}

func TestTheQuoteIsTheLongestProbeThatHeld(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{}, twenty().runner(1))
	held := lo.Filter(got.Probes, func(p result.Probe, _ int) bool { return p.Verdict == result.Passed })
	longest := slices.MaxFunc(held, func(a, b result.Probe) int { return cmp.Compare(a.Elapsed, b.Elapsed) })
	assert.Equal(t, longest.Rate, got.Rate)
	assert.Greater(t, longest.Elapsed, time.Minute)
	assert.InDelta(t, 0.9*twentyAtRandom, got.Rate, 0.1*twentyAtRandom)
	assert.InDelta(t, 1.2*twentyAtRandom, got.Upper, 0.2*twentyAtRandom)
	assert.Equal(t, result.Finding{Kind: result.Bracketed, Value: got.Rate, Against: got.Upper}, got.Findings[0])
	assert.False(t, got.BudgetSpent)
	assert.Empty(t, got.Required)
	closed := lo.SumBy(got.Probes, func(p result.Probe) time.Duration { return lo.Ternary(p.Concurrency > 0, p.Elapsed, 0) })
	assert.Less(t, closed, got.Elapsed/20)

	text, err := json.Marshal(got)
	require.NoError(t, err)
	var back result.Capacity
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, got, back)
}

func TestAQuoteThatRestsOnTwoProbesCountsBoth(t *testing.T) {
	t.Parallel()
	m := server{
		step: 15 * ms, Limits: batch.Limits{MaxSeqs: 2, MaxBatchedTokens: 8192}, input: "100", output: "100", ttft: time.Second, tpot: 40 * ms,
	}
	got := find(t, capacity.Options{Budget: 30 * time.Minute}, m.runner(11))
	long := lo.Filter(got.Probes, func(p result.Probe, _ int) bool { return p.Long })
	first, last := long[0], long[len(long)-1]
	require.Equal(t, result.TooClose, first.Why.Kind)
	assert.Equal(t, last.Rate, got.Rate)
	assert.LessOrEqual(t, last.Rate, first.Rate)
	assert.Equal(t, result.Finding{Kind: result.ProbesHeld, Count: 543, Of: first.Requests + last.Requests}, last.Why)
}

func TestSaysWhatMoreTimeWouldBuy(t *testing.T) {
	t.Parallel()
	short := find(t, capacity.Options{Budget: time.Minute}, twenty().runner(1))
	outlook := short.Findings[len(short.Findings)-1]
	require.Equal(t, result.MoreTime, outlook.Kind)
	assert.Greater(t, outlook.Value, short.Rate)
	assert.InEpsilon(t, outlook.Value, find(t, capacity.Options{Budget: outlook.Latency.Duration()}, twenty().runner(1)).Rate, 0.15)
}

func TestEvenArrivalsGetANarrowBracket(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{}, even(twenty()).runner(1))
	assert.InDelta(t, 19.5, got.Rate, 0.5)
	assert.InDelta(t, 21, got.Upper, 1)
}

func TestRequiredRateIsDecided(t *testing.T) {
	t.Parallel()
	for required, want := range map[float64]result.Outcome{0.001: result.Passed, 17.5: result.Passed, 21: result.Failed, 1000: result.Failed} {
		t.Run(fmt.Sprint(required), func(t *testing.T) {
			t.Parallel()
			got := find(t, capacity.Options{Required: required}, twenty().runner(1))
			assert.Equal(t, want, got.Required)
			assert.Equal(t, want == result.Passed, got.Rate >= required)
			assert.Equal(t, want == result.Failed, got.Upper > 0 && got.Upper <= required)
		})
	}
}

func TestABarThatIsOutOfReachEndsTheSearch(t *testing.T) {
	t.Parallel()
	got := find(t, capacity.Options{Aim: capacity.Aim{Bar: 40}}, twenty().runner(1))
	assert.True(t, got.Dropped)
	assert.Greater(t, got.Upper, twentyAtRandom)
	assert.Less(t, got.Elapsed, 30*time.Second)
}

func TestGivesUpWhenNoRatePasses(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name   string
		change func(*server)
		within time.Duration
	}{
		{"too slow even alone", func(m *server) { m.tpot = ms }, 10 * time.Second},
		{"every request fails", func(m *server) { m.errors = 1 }, 10 * time.Second},
		{"three in ten fail", func(m *server) { m.errors = 0.3 }, 3 * time.Minute},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			m := twenty()
			row.change(&m)
			for seed := range uint64(4) {
				got := find(t, capacity.Options{Required: 1}, m.runner(seed))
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
	m := twenty()
	m.MaxSeqs = 0
	got := find(t, capacity.Options{MaxConcurrency: 100, Budget: time.Minute}, m.runner(1))
	assert.InEpsilon(t, 100/0.41, got.Rate, 0.03)
	assert.Zero(t, got.Upper)
	assert.Equal(t, []result.Finding{{Kind: result.OnlyLowerBound, Value: got.Rate}, {Kind: result.InFlightCap, Most: 100}}, got.Findings)
	for _, p := range got.Probes {
		assert.LessOrEqual(t, p.Concurrency, 100)
	}
}

// faulty makes the client the one at fault in the probes that bad picks.
func faulty(run capacity.Runner, bad func(capacity.Probe) bool) capacity.Runner {
	return func(ctx context.Context, p capacity.Probe) (capacity.Ending, error) {
		out, err := run(ctx, p)
		if bad(p) {
			out.Summary.Verdict, out.Summary.Findings = result.Doubtful, []result.Finding{{Kind: result.BehindSchedule}}
		}
		return out, err
	}
}

func TestInvalidProbesOnlyMakeABound(t *testing.T) {
	t.Parallel()
	o := capacity.Options{Required: 15}
	t.Run("above a rate", func(t *testing.T) {
		t.Parallel()
		got := find(t, o, faulty(twenty().runner(1), func(p capacity.Probe) bool { return p.Rate > 12 || p.Concurrency > 4 }))
		assert.InDelta(t, 11, got.Rate, 1)
		assert.Zero(t, got.Upper)
		assert.Equal(t, result.Undecided, got.Required)
		assert.Equal(t, result.RateUnjudged, got.Findings[1].Kind)
		assert.Equal(t, result.BehindSchedule, got.Findings[2].Kind)
	})
	t.Run("always", func(t *testing.T) {
		t.Parallel()
		m := twenty()
		m.tpot = ms
		got := find(t, o, faulty(m.runner(1), func(capacity.Probe) bool { return true }))
		assert.Zero(t, got.Rate)
		assert.Zero(t, got.Upper)
		assert.Equal(t, result.Undecided, got.Required)
		assert.Equal(t, result.NoRateJudged, got.Findings[0].Kind)
	})
	t.Run("once", func(t *testing.T) {
		t.Parallel()
		open := 0
		got := find(t, o, faulty(twenty().runner(1), func(p capacity.Probe) bool {
			open += lo.Ternary(p.Rate > 0, 1, 0)
			return open == 1
		}))
		assert.Equal(t, result.Passed, got.Required)
		assert.False(t, slices.ContainsFunc(got.Findings, func(f result.Finding) bool { return f.Kind == result.RateUnjudged }))
	})
}

func TestKeepsWithinTheBudget(t *testing.T) {
	t.Parallel()
	single, batching := twenty(), twenty()
	single.MaxSeqs, single.output = 1, "80"
	batching.Limits, batching.decode, batching.output = batch.Limits{}, ms, "uniform:8:56"
	for _, m := range []server{single, twenty(), batching} {
		for budget := 5 * time.Second; budget < 5*time.Minute; budget *= 3 {
			// The drain cannot be cut short, and its length is a forecast.
			got := find(t, capacity.Options{Budget: budget}, m.runner(1))
			assert.LessOrEqual(t, got.Elapsed, budget+budget/20+3*m.idle(), "%+v in %v", m, budget)
		}
	}
}

func TestSaysWhenTheBudgetIsTooSmall(t *testing.T) {
	t.Parallel()
	m := twenty()
	m.MaxSeqs, m.output = 1, "2400"
	got := find(t, capacity.Options{Required: 0.01}, m.runner(1))
	assert.True(t, got.BudgetSpent)
	assert.Equal(t, result.Undecided, got.Required)
	assert.Equal(t, []result.Kind{result.NoRateJudged, result.SearchTimeSpent}, []result.Kind{got.Findings[0].Kind, got.Findings[1].Kind})
	assert.Greater(t, got.Findings[1].Latency.Duration(), 48*m.idle(), "the budget that it would take")
	assert.LessOrEqual(t, got.Elapsed, 5*time.Minute)
}

func TestRunnerErrors(t *testing.T) {
	t.Parallel()
	afterAnAnswer := func(err error) capacity.Runner {
		run, answered := twenty().runner(1), false
		return func(ctx context.Context, p capacity.Probe) (capacity.Ending, error) {
			if answered {
				return capacity.Ending{}, err
			}
			answered = p.Requests > 1000
			return run(ctx, p)
		}
	}
	capped := find(t, capacity.Options{}, afterAnAnswer(fmt.Errorf("too many tokens: %w", capacity.ErrCapped)))
	assert.True(t, capped.BudgetSpent)
	assert.InDelta(t, 0.85*twentyAtRandom, capped.Rate, 0.15*twentyAtRandom)

	broken := errors.New("the disk is full")
	got, err := capacity.Search(t.Context(), capacity.Options{PassRate: passRate}, afterAnAnswer(broken))
	require.ErrorIs(t, err, broken)
	assert.Equal(t, capped.Rate, got.Rate, "what was found is kept")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	got, err = capacity.Search(ctx, capacity.Options{PassRate: passRate}, afterAnAnswer(nil))
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, got.Probes)
}

func TestANegativeBudgetIsRefused(t *testing.T) {
	t.Parallel()
	_, err := capacity.Search(t.Context(), capacity.Options{PassRate: 1, Budget: -time.Second}, nil)
	assert.ErrorContains(t, err, "-1s")
}

func find(t *testing.T, o capacity.Options, run capacity.Runner) result.Capacity {
	t.Helper()
	o.PassRate = passRate
	got, err := capacity.Search(t.Context(), o, run)
	require.NoError(t, err)
	return got
}
