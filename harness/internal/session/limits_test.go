package session_test

import (
	"context"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestARunThatCannotMeetTheDeadlineStopsAfterItsWarmUp(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		start := time.Now()
		r.deadline = start.Add(10 * time.Minute)
		run, err := r.sweep("RATES=0.1,0.2")
		require.ErrorContains(r, err, "16m16s")
		assert.Equal(r, result.OutOfBudget, session.FindingOf(err).Kind)
		messagetest.Assert(r, err, "-timeout … 34")
		assert.Equal(r, result.Undecided, run.Status)
		assert.Empty(r, r.served())
		assert.Less(r, time.Since(start), 3*time.Second)

		smaller := regexp.MustCompile(`SLOBENCH_(REQUESTS=\d+) go test -run Sweep`).FindStringSubmatch(err.Error())
		require.NotNil(r, smaller, err)
		r.out = r.TempDir()
		run, err = r.sweep("RATES=0.1,0.2", smaller[1])
		require.NoError(r, err, "the command that it offers must fit")
		assert.Equal(r, result.Passed, run.Status)
	})
}

func TestARunThatOverrunsItsForecastEndsBeforeTheDeadline(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * time.Second, Slots: 1}, func(r *rig) {
		r.deadline = time.Now().Add(5 * time.Minute)
		run, err := r.sweep("RATES=10", "REQUESTS=64")
		assert.ErrorContains(r, err, "-timeout")
		assert.Equal(r, result.Interrupted, run.Status)
		assert.True(r, time.Now().Before(r.deadline))
		assert.Len(r, r.records(result.SweepSuite), run.Loads[0].Summary.Requests)
	})
}

func TestTheTimeCapHolds(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 930 * ms, TPOT: 10 * ms, Slots: 1}, func(r *rig) {
		start := time.Now()
		run, err := r.sweep("RATES=0.5,8,16", "REQUESTS=20", "MAX_DURATION=50s", "ARRIVAL=even")
		require.NoError(r, err)
		assert.Equal(r, []string{"feasible", "stopped", "skipped"}, verdicts(run))
		assert.Equal(r, 50*time.Second, time.Since(start))
		capped := r.found(run.Events, result.Capped)
		assert.Contains(r, capped.Detail, "SLOBENCH_MAX_DURATION")
		assert.Contains(r, r.unwrapped(), wording.Clause(capped))
	})
}

func tokensSent(r *rig) (n int) {
	for _, entry := range r.served() {
		n += entry.PromptTokens + entry.OutputTokens
	}
	return n
}

func TestTheTokenCapHolds(t *testing.T) {
	t.Run("between loads", func(t *testing.T) {
		inBubble(t, twentyASecond, func(r *rig) {
			run, err := r.sweep("RATES=1,2,3", "REQUESTS=10", "MAX_TOKENS=2000")
			require.NoError(r, err)
			assert.Equal(r, []string{"feasible", "feasible", "skipped"}, verdicts(run))
			assert.Equal(r, 20*72, tokensSent(r))
		})
	})
	t.Run("inside a load whose size was not known", func(t *testing.T) {
		inBubble(t, twentyASecond, func(r *rig) {
			s := r.open("mine", "MAX_TOKENS=2000", "WARMUP=0")
			run, err := r.table(s, "mine", []result.Spec{
				{Name: "closed", Shape: traffic.Shape{Concurrency: 4, Duration: time.Hour}, SLO: s.Settings.SLO},
			})
			require.NoError(r, err)
			assert.Equal(r, []string{"stopped"}, verdicts(run))
			assert.Equal(r, 2000/72*72, tokensSent(r))
			assert.Equal(r, result.Undecided, run.Status, "nothing was decided")
		})
	})
	t.Run("an optional load leaves enough for a required one after it", func(t *testing.T) {
		inBubble(t, twentyASecond, func(r *rig) {
			s := r.open("mine", "RATES=1,2", "REQUESTS=10", "MAX_TOKENS=1000")
			specs := rateSpecs(s)
			run, err := r.table(s, "mine", []result.Spec{specs[1], specs[0]})
			require.NoError(r, err)
			assert.Equal(r, []string{"skipped", "feasible"}, verdicts(run))
		})
	})
	t.Run("over all repetitions", func(t *testing.T) {
		inBubble(t, twentyASecond, func(r *rig) {
			variables := []string{"RATES=1", "REQUESTS=10", "MAX_TOKENS=1000"}
			first := r.open(result.SweepSuite, variables...)
			_, err := r.table(first, result.SweepSuite, rateSpecs(first))
			require.NoError(r, err)

			opts := r.options(result.SweepSuite, variables...)
			opts.Previous = first
			second, err := session.Open(r.ctx, opts)
			require.NoError(r, err)
			_, err = r.table(second, result.SweepSuite, rateSpecs(second))
			assert.ErrorContains(r, err, "SLOBENCH_MAX_TOKENS")
			assert.Equal(r, 10*72, tokensSent(r))
		})
	})
	t.Run("too low for a verdict", func(t *testing.T) {
		inBubble(t, twentyASecond, func(r *rig) {
			_, err := r.sweep("RATES=1", "REQUESTS=64", "MAX_TOKENS=2000")
			messagetest.Assert(r, err, "4608")
			assert.Empty(r, r.served())
		})
	})
}

func TestAnInterruptedRunKeepsItsRecordsAndResumes(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		variables := []string{"RATES=1,2,4", "REQUESTS=10"}
		var cancel func()
		r.ctx, cancel = context.WithTimeout(r.Context(), 13*time.Second)
		defer cancel()
		start := time.Now()
		run, err := r.sweep(variables...)
		r.requireStopped(err, result.RunInterrupted)
		assert.Equal(r, 13*time.Second, time.Since(start))
		assert.Equal(r, result.Interrupted, run.Status)
		assert.Equal(r, []string{"feasible", "stopped"}, verdicts(run))
		partial := run.Loads[1].Summary.Requests
		assert.Positive(r, partial)
		assert.Len(r, r.records(result.SweepSuite), 10+partial)

		r.ctx = r.Context()
		_, err = session.Open(r.ctx, r.options(result.SweepSuite, variables...))
		messagetest.Assert(r, err, "(an earlier run)")
		_, err = session.Open(r.ctx, r.options(result.SweepSuite, "RATES=1,2,4", "REQUESTS=20", "RESUME=1"))
		assert.ErrorContains(r, err, "requests: 10 → 20")

		time.Sleep(time.Second)
		before := len(r.served())
		run, err = r.sweep(append(variables, "RESUME=1")...)
		require.NoError(r, err)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, []string{"feasible", "feasible", "feasible"}, verdicts(run))
		assert.Len(r, r.served(), before+20, "the finished load is not sent again")
		assert.Len(r, r.records(result.SweepSuite), 30)
	})
}

func TestResumingOnAnotherModelIsRefused(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		_, err := r.sweep("RATES=1,2", "REQUESTS=10", "MAX_TOKENS=1000")
		require.NoError(r, err)
		r.server = r.serve(sim.Config{Model: "other"})
		_, err = r.sweep("RATES=1,2", "REQUESTS=10", "RESUME=1")
		messagetest.Assert(r, err, "(another model) other")
	})
}

func TestThePlanGivesATimeOnlyOnceTheServersSpeedIsKnown(t *testing.T) {
	for warmup, file := range map[string]string{"1": "commentary-known-speed.txt", "0": "commentary-unknown-speed.txt"} {
		t.Run("warmup="+warmup, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 20 * ms, TPOT: 5 * ms}, func(r *rig) {
				_, err := r.sweep("RATES=1", "REQUESTS=10", "WARMUP="+warmup)
				require.NoError(r, err)
				r.assertCommentary(file)
			})
		})
	}
}
