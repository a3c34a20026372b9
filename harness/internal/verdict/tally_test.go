package verdict_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

var terms = verdict.Terms{
	SLO:      slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: time.Second}, slo.TPOT: {Base: 150 * time.Millisecond}, slo.E2E: {Base: 30 * time.Second}}, Tiers: []time.Duration{200 * time.Millisecond}, PassRate: 0.95},
	Unshared: true, TemplateTokens: 20,
}

// summarise judges n good requests, a second apart, of which change alters the first few.
func summarise(terms verdict.Terms, n, changed int, change func(*record.Request)) result.Summary {
	tally := verdict.NewTally(terms)
	for i := range n {
		r := record.New()
		r.Index, r.Status, r.Due, r.TTFTLimit = i, record.OK, record.Millis(1000*i), 1000
		r.TTFT, r.TPOT, r.E2E, r.End = 100, 10, 1100, 1100
		r.InputTokens, r.OutputTokens, r.AskedInput, r.AskedOutput, r.Events, r.Bursts, r.MaxITL = 2048, 101, 2048, 101, 101, 101, 10
		if i < changed {
			change(&r)
		}
		tally.Add(&r)
	}
	return tally.Summary()
}

func TestVerdicts(t *testing.T) {
	slow := func(r *record.Request) { r.TPOT = 173 }
	for _, tc := range []struct {
		name       string
		n, changed int
		change     func(*record.Request)
		want       result.Verdict
		says       string
	}{
		{"61 of 64", 64, 3, slow, result.Feasible, "61 of 64 requests met the SLO, 61 needed"},
		{"60 of 64", 64, 4, slow, result.Infeasible, "60 of 64 requests met the SLO, 61 needed"},
		{"19 of 20", 20, 1, slow, result.Feasible, "19 needed"},
		{"exactly at the limits", 20, 20, func(r *record.Request) { r.TTFT, r.TPOT = 1000, 150 }, result.Feasible, "20 of 20"},
		{"the wait counts towards TTFT", 20, 20, func(r *record.Request) { r.Wait = 901 }, result.Infeasible, "after a wait of up to 901 ms"},
		{"the wait counts towards E2E", 20, 20, func(r *record.Request) { r.Wait, r.E2E = 500, 29_600 }, result.Infeasible, "20 over the E2E limit"},
		{"each request has its own TTFT limit", 20, 2, func(r *record.Request) { r.TTFTLimit = 99 }, result.Infeasible, "2 over their TTFT limit"},
		{"one token has no TPOT to miss", 20, 20, func(r *record.Request) { r.TPOT, r.OutputTokens, r.AskedOutput = record.Absent, 1, 1 }, result.Feasible, ""},
		{"a TTFT that is absent meets no limit", 20, 2, func(r *record.Request) { r.TTFT = record.Absent }, result.Infeasible, ""},
		{"unstreamed replies test no TTFT limit", 20, 20, func(r *record.Request) { r.TTFT = record.Absent }, result.Doubtful, "not streamed, so the TTFT limit was not tested"},
		{"a fast failure is a miss", 20, 2, func(r *record.Request) { r.Status, r.Error = record.ErrorEvent, "boom" }, result.Infeasible, "2 failed with error_event (boom)"},
		{"a gateway that flushes all in two events", 20, 20, func(r *record.Request) {
			r.TTFT, r.E2E, r.TPOT, r.OutputTokens, r.AskedOutput, r.FirstTokens, r.Events, r.Bursts = 5000, 5002, 0.12, 32, 32, 16, 2, 2
		}, result.Doubtful, "if a gateway is buffering them"},
		{"a cap on replies is no natural end", 20, 20, func(r *record.Request) { r.NaturalEnd, r.Finish, r.OutputTokens = true, "length", 10 }, result.Doubtful, "only 200 of the 2020 tokens"},
		{"one capped reply among natural ones", 20, 20, func(r *record.Request) {
			r.NaturalEnd, r.Finish, r.OutputTokens = true, "stop", 10
			if r.Index == 0 {
				r.Finish = "length"
			}
		}, result.Feasible, ""},
		{"no requests", 0, 0, nil, result.Doubtful, "no request was measured"},
		{"only warm-up", 5, 5, func(r *record.Request) { r.Warmup = true }, result.Doubtful, "no request was measured"},

		{"lag that made it miss", 20, 2, func(r *record.Request) { r.Wait, r.Lag = 950, 900 }, result.Doubtful, "between 18 and 20"},
		{"lag that changed nothing", 20, 2, func(r *record.Request) { r.Wait, r.Lag = 300, 300 }, result.Feasible, ""},
		{"lag on top of a real miss", 20, 2, func(r *record.Request) { r.Wait, r.Lag, r.TTFT = 300, 300, 1001 }, result.Infeasible, ""},
		{"a late first read that made it miss", 20, 2, func(r *record.Request) { r.TTFT, r.TTFTDoubt = 1050, 70 }, result.Doubtful, "late reads"},
		{"a late first read that made it pass", 20, 2, func(r *record.Request) { r.TPOT, r.TTFTDoubt = 149.5, 70 }, result.Doubtful, "late reads"},
		{"a late last read that made it miss", 20, 2, func(r *record.Request) { r.TPOT, r.E2EDoubt = 150.5, 70 }, result.Doubtful, "late reads"},
		{"out of descriptors", 64, 1, func(r *record.Request) { r.Status = record.ClientLimit }, result.Doubtful, "ran out of descriptors"},
		{"a buffering gateway", 20, 20, func(r *record.Request) { r.Bursts, r.TPOT = 2, 0.01 }, result.Doubtful, "a gateway is buffering"},
		{"whole replies in one event", 20, 20, func(r *record.Request) { r.Events, r.Bursts, r.TPOT = 1, 1, 0 }, result.Doubtful, "a gateway is buffering"},
		{"two bursts that may hide slow decoding", 20, 20, func(r *record.Request) { r.Events, r.Bursts, r.E2E = 2, 2, 16_000 }, result.Doubtful, "a gateway is buffering"},
		{"two bursts too early to hide any", 20, 20, func(r *record.Request) { r.Events, r.Bursts = 2, 2 }, result.Feasible, ""},
		{"one token where many were asked", 20, 20, func(r *record.Request) { r.TPOT, r.OutputTokens = record.Absent, 1 }, result.Doubtful, "TPOT limit was not tested"},
		{"a server that is just fast", 20, 20, func(r *record.Request) { r.Bursts, r.TTFT, r.E2E = 1, 2, 2 }, result.Feasible, ""},
		{"several tokens an event", 20, 20, func(r *record.Request) { r.Events, r.Bursts = 10, 10 }, result.Feasible, ""},
		{"the template and a block cached", 20, 20, func(r *record.Request) { r.CachedTokens = 84 }, result.Feasible, ""},
		{"an unintended cache hit", 20, 1, func(r *record.Request) { r.CachedTokens = 2047 }, result.Doubtful, "prefix cache"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := summarise(terms, tc.n, tc.changed, tc.change)
			assert.Equal(t, tc.want, s.Verdict)
			assert.Contains(t, s.Explain(), tc.says)
			_, err := json.Marshal(s)
			assert.NoError(t, err, "every figure must be finite or null")
		})
	}
}

func TestAFailureSaysWhatAnOperatorNeeds(t *testing.T) {
	s := summarise(terms, 64, 29, func(r *record.Request) {
		r.TPOT = 173
		if r.Index == 21 {
			r.TPOT = 190
		}
	})
	assert.Equal(t, "35 of 64 requests met the SLO, 61 needed; TPOT p95 173 ms > 150 ms; the worst was request #21", s.Explain())
	assert.True(t, s.Tiers[1].Feasible, "the looser tier is reported")
	assert.False(t, s.Hopeless())
}

func TestFigures(t *testing.T) {
	s := summarise(terms, 5, 5, func(r *record.Request) {
		r.TTFT = record.Millis(100 * (r.Index + 1))
		r.End = 1000
		if r.Index == 4 {
			r.Status, r.TTFT = record.CutStream, 1
		}
	})
	assert.Equal(t, result.Spread{Mean: 250, P50: 250, P95: 385, P99: 397, Max: 400}, rounded(s.TTFT), "the failed request is left out")
	assert.Equal(t, record.Millis(5000), s.Elapsed)
	assert.InDelta(t, 0.8, s.Tiers[0].Goodput, 1e-9)
	assert.InDelta(t, 4*101/5.0, s.OutputRate, 1e-9)
	assert.Equal(t, []result.Failure{{Kind: record.CutStream, Count: 1}}, s.Failures)
}

func rounded(s result.Spread) result.Spread {
	for _, m := range []*record.Millis{&s.Mean, &s.P50, &s.P95, &s.P99, &s.Max} {
		*m = record.Of(m.Duration())
	}
	return s
}

func TestWhenEveryRequestFailsThereAreNoPercentiles(t *testing.T) {
	s := summarise(terms, 8, 8, func(r *record.Request) { r.Status = record.HTTPError })
	assert.Equal(t, result.Infeasible, s.Verdict)
	assert.False(t, s.TTFT.P50.Present())
	assert.True(t, s.Hopeless())
}

func TestANearMissShowsItsInterval(t *testing.T) {
	s := summarise(terms, 64, 4, func(r *record.Request) { r.TPOT = 173 })
	assert.Contains(t, s.Notes, "a near miss: 60 of 64 requests met the SLO, and the true share may be 85% to 98% (95% interval)")
}

func TestAClientThatFallsBehindItsRateIsInvalid(t *testing.T) {
	open := terms
	open.OpenLoop = true
	s := summarise(open, 11, 11, func(r *record.Request) { r.Wait, r.Lag = r.Due/12, r.Due/12 })
	assert.Equal(t, result.Doubtful, s.Verdict)
	assert.Contains(t, s.Explain(), "fell behind its schedule")
	assert.InDelta(t, 12.0/13, s.AchievedRate, 1e-9)
}

func TestAClientThatLeavesItsSlotsEmptyIsInvalid(t *testing.T) {
	for lag, want := range map[record.Millis]result.Verdict{100: result.Feasible, 120: result.Doubtful} {
		s := summarise(terms, 20, 20, func(r *record.Request) { r.Wait, r.Lag = lag, lag })
		assert.Equal(t, want, s.Verdict, "a lag of %v in requests of 1100 ms", lag)
	}
}

func TestEachClassIsHeldToItsOwnLimits(t *testing.T) {
	mixed := terms
	mixed.SLO.Classes = []slo.Class{{Name: "code", Limits: slo.Limits{slo.TPOT: {Base: 5 * time.Millisecond}}}}
	s := summarise(mixed, 40, 40, func(r *record.Request) {
		r.Class = "chat"
		if r.Index == 0 {
			r.Class = "code"
		}
	})
	assert.Equal(t, 39, s.Tiers[0].Passed)
	require.Len(t, s.Groups, 2)
	assert.Contains(t, s.Notes, "in code, only 0 of 1 requests met the SLO")
}

func TestAClassThatClearlyMissesMakesTheLoadInfeasible(t *testing.T) {
	s := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.TPOT = "big", 173 })
	assert.Equal(t, result.Infeasible, s.Verdict)
	assert.Contains(t, s.Explain(), "97 of 100 requests met the SLO, 95 needed; but in the class big, only 0 of 3")
}

func TestADatasetThatTheCacheHasSeenIsInvalid(t *testing.T) {
	assert.Contains(t, new(summarise(terms, 20, 20, func(r *record.Request) { r.AskedInput, r.CachedTokens = 0, 2032 })).Explain(), "SLOBENCH_DATASET_NONCE")
	assert.Equal(t, result.Feasible, summarise(terms, 20, 20, func(r *record.Request) { r.AskedInput, r.CachedTokens = 0, 1500 }).Verdict, "a shared system prompt")
}

func TestLagThatDecidesOnlyAClassOrATierIsTheClients(t *testing.T) {
	lagged := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.Wait, r.Lag = "small", 950, 900 })
	assert.Equal(t, result.Doubtful, lagged.Verdict)
	assert.Contains(t, lagged.Explain(), "at worst, in the class small, only 0 of 3")
	queued := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.Wait = "small", 950 })
	assert.Equal(t, result.Infeasible, queued.Verdict, "the same wait without lag is the server's")

	// The last token was read up to 10 s late, which is 100 ms a token: over the second tier's limit or under it.
	tiered := terms
	tiered.SLO.Limits[slo.TPOT].Base, tiered.SLO.Tiers = time.Second, []time.Duration{200 * time.Millisecond}
	s := summarise(tiered, 20, 20, func(r *record.Request) { r.TPOT, r.E2EDoubt = 250, 10_000 })
	l := &result.Load{State: result.Completed, Summary: &s}
	assert.Equal(t, []result.Verdict{result.Feasible, result.Doubtful}, []result.Verdict{l.VerdictIn(0), l.VerdictIn(1)})
	assert.Contains(t, s.Notes[0], "no verdict at TPOT 200 ms")
}

func TestStalls(t *testing.T) {
	limited := terms
	limited.SLO.Limits[slo.Stall].Base = 500 * time.Millisecond
	frozen := func(r *record.Request) { r.MaxITL, r.E2E, r.TPOT = 4000, 5090, 49.9 }
	for _, row := range []struct {
		name    string
		terms   verdict.Terms
		change  func(*record.Request)
		want    result.Verdict
		says    string
		stalled int
	}{
		{"no limit", terms, frozen, result.Feasible, "20 of 20", 20},
		{"over the limit", limited, frozen, result.Infeasible, "stall p95 4000 ms > 500 ms", 0},
		{"on the limit", limited, func(r *record.Request) { r.MaxITL = 500 }, result.Feasible, "20 of 20", 0},
		{"the client paused", limited, func(r *record.Request) { frozen(r); r.MaxITLDoubt = 3990 }, result.Doubtful, "late reads", 0},
		{"the client paused, with no limit", terms, func(r *record.Request) { frozen(r); r.MaxITLDoubt = 3990 }, result.Feasible, "", 0},
		{"slow but steady", terms, func(r *record.Request) { r.Events, r.MaxITL, r.E2E = 11, 1300, 12_100 }, result.Feasible, "", 0},
		{"one event has no gap", limited, func(r *record.Request) { r.MaxITL = record.Absent }, result.Doubtful, "the stall limit was not tested", 0},
		{"nor has one token", limited, func(r *record.Request) { r.MaxITL, r.TPOT, r.AskedOutput = record.Absent, record.Absent, 1 }, result.Feasible, "", 0},
	} {
		s := summarise(row.terms, 20, 20, row.change)
		assert.Equal(t, row.want, s.Verdict, row.name)
		assert.Contains(t, s.Explain(), row.says, row.name)
		assert.Equal(t, row.stalled, s.Stalled, row.name)
	}
}

func TestTheCacheGuardCountsOnlyFirstTurns(t *testing.T) {
	s := summarise(terms, 30, 30, func(r *record.Request) {
		r.Turn, r.AskedInput = 1+r.Index%3, 0
		if r.Turn == 1 {
			r.CachedTokens = 2032
		}
	})
	assert.Contains(t, s.Explain(), "10 dataset prompts were served whole")
}

func TestServerTimings(t *testing.T) {
	s := summarise(verdict.Terms{SLO: slo.SLO{PassRate: 1}}, 5, 5, func(r *record.Request) {
		r.TTFT, r.TTFTLimit, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent, 1100
		r.ServerPrefillTokens, r.ServerPrefill, r.ServerDecodeTokens, r.ServerDecode = 10, 50, 100, 1000
		if r.Index == 0 {
			r.ServerDecodeTokens, r.ServerDecode = 1, 0.001
		}
	})
	assert.Equal(t, 100.0, s.Replies.DecodeRate, "a reply of one token has no rate")
	assert.Contains(t, s.Notes, "the server's own timings cover less than half of the time of 1 of 5 requests; the rest went to queueing, loading or the network")
}

func TestEventsThatABusyClientReadTogetherAreNotTheServersFirstEvent(t *testing.T) {
	for name, tc := range map[string]struct {
		events, first int
		readLate      record.Millis
		want          int
	}{
		"one token an event, read late":       {101, 5, 45, 0},
		"events that the server sends as one": {101, 5, 0, 4},
		"twenty tokens an event":              {5, 20, 0, 19},
		"twenty tokens an event, read late":   {5, 40, 210, 19},
	} {
		s := summarise(terms, 10, 1, func(r *record.Request) { r.Events, r.FirstTokens, r.TTFTDoubt = tc.events, tc.first, tc.readLate })
		assert.Equal(t, tc.want, s.UntimedTokens, name)
	}
}
