package verdict_test

import (
	"encoding/json"
	"slices"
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
	SLO: slo.SLO{
		Limits: slo.Limits{slo.TTFT: {Base: time.Second}, slo.TPOT: {Base: 150 * time.Millisecond}, slo.E2E: {Base: 30 * time.Second}},
		Tiers:  []time.Duration{200 * time.Millisecond}, PassRate: 0.95,
	},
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

// found returns s's finding of a kind.
func found(t *testing.T, s result.Summary, kind result.Kind) result.Finding {
	t.Helper()
	i := slices.IndexFunc(s.Findings, func(f result.Finding) bool { return f.Kind == kind })
	require.GreaterOrEqual(t, i, 0, "no %s in %+v", kind, s.Findings)
	return s.Findings[i]
}

type request = record.Request

func TestWhatMeetsTheSLO(t *testing.T) {
	slow := func(r *request) { r.TPOT = 173 }
	for _, row := range []struct {
		name       string
		n, changed int
		change     func(*request)
		want       result.Verdict
		passed     int
		over       [slo.Count]int
	}{
		{"61 of 64", 64, 3, slow, result.Feasible, 61, over{slo.TPOT: 3}},
		{"60 of 64", 64, 4, slow, result.Infeasible, 60, over{slo.TPOT: 4}},
		{"19 of 20", 20, 1, slow, result.Feasible, 19, over{slo.TPOT: 1}},
		{"exactly at the limits", 20, 20, func(r *request) { r.TTFT, r.TPOT = 1000, 150 }, result.Feasible, 20, over{}},
		{"the wait counts towards TTFT", 20, 20, func(r *request) { r.Wait = 901 }, result.Infeasible, 0, over{slo.TTFT: 20}},
		{"the wait counts towards E2E", 20, 20, func(r *request) { r.Wait, r.E2E = 500, 29_600 }, result.Infeasible, 0, over{slo.E2E: 20}},
		{"each request has its own TTFT limit", 20, 2, func(r *request) { r.TTFTLimit = 99 }, result.Infeasible, 18, over{slo.TTFT: 2}},
		{"a TTFT that is absent meets no limit", 20, 2, func(r *request) { r.TTFT = record.Absent }, result.Infeasible, 18, over{}},
		{"a fast failure is a miss", 20, 2, func(r *request) { r.Status = record.ErrorEvent }, result.Infeasible, 18, over{}},
		{"lag on top of a real miss", 20, 2, func(r *request) {
			r.Wait, r.Lag, r.TTFT = 300, 300, 1001
		}, result.Infeasible, 18, over{slo.TTFT: 2}},
	} {
		s := summarise(terms, row.n, row.changed, row.change)
		assert.Equal(t, row.want, s.Verdict, row.name)
		assert.Equal(t, row.passed, s.Tiers[0].Passed, row.name)
		for m := range slo.Count {
			assert.Equal(t, row.over[m], s.Misses.Of[m].Count, "%s: %v", row.name, m)
		}
	}
}

type over = [slo.Count]int

func TestWhatLeavesALoadUndecided(t *testing.T) {
	for _, row := range []struct {
		name       string
		n, changed int
		change     func(*request)
		doubt      result.Kind // none for a load that held
	}{
		{"one token has no TPOT to miss", 20, 20, func(r *request) { r.TPOT, r.OutputTokens, r.AskedOutput = record.Absent, 1, 1 }, ""},
		{"unstreamed replies test no TTFT limit", 20, 20, func(r *request) { r.TTFT = record.Absent }, result.Unstreamed},
		{"a gateway that flushes all in two events", 20, 20, func(r *request) {
			r.TTFT, r.E2E, r.TPOT, r.OutputTokens, r.AskedOutput, r.FirstTokens, r.Events, r.Bursts = 5000, 5002, 0.12, 32, 32, 16, 2, 2
		}, result.Buffered},
		{"a cap on replies is no natural end", 20, 20, func(r *request) {
			r.NaturalEnd, r.Finish, r.OutputTokens = true, "length", 10
		}, result.ShortReplies},
		{"one capped reply among natural ones", 20, 20, func(r *request) {
			r.NaturalEnd, r.Finish, r.OutputTokens = true, "stop", 10
			if r.Index == 0 {
				r.Finish = "length"
			}
		}, ""},
		{"no requests", 0, 0, nil, result.NoRequests},
		{"only warm-up", 5, 5, func(r *request) { r.Warmup = true }, result.NoRequests},

		{"lag that made it miss", 20, 2, func(r *request) { r.Wait, r.Lag = 950, 900 }, result.ClientDelay},
		{"lag that changed nothing", 20, 2, func(r *request) { r.Wait, r.Lag = 300, 300 }, ""},
		{"a late first read that made it miss", 20, 2, func(r *request) { r.TTFT, r.TTFTDoubt = 1050, 70 }, result.ClientDelay},
		{"a late first read that made it pass", 20, 2, func(r *request) { r.TPOT, r.TTFTDoubt = 149.5, 70 }, result.ClientDelay},
		{"a late last read that made it miss", 20, 2, func(r *request) { r.TPOT, r.E2EDoubt = 150.5, 70 }, result.ClientDelay},
		{"out of descriptors", 64, 1, func(r *request) { r.Status = record.ClientLimit }, result.ClientLimit},
		{"a buffering gateway", 20, 20, func(r *request) { r.Bursts, r.TPOT = 2, 0.01 }, result.Buffered},
		{"whole replies in one event", 20, 20, func(r *request) { r.Events, r.Bursts, r.TPOT = 1, 1, 0 }, result.Buffered},
		{"two bursts that may hide slow decoding", 20, 20, func(r *request) { r.Events, r.Bursts, r.E2E = 2, 2, 16_000 }, result.Buffered},
		{"two bursts too early to hide any", 20, 20, func(r *request) { r.Events, r.Bursts = 2, 2 }, ""},
		{"one token where many were asked", 20, 20, func(r *request) { r.TPOT, r.OutputTokens = record.Absent, 1 }, result.SingleEvent},
		{"whole tool calls", 20, 20, func(r *request) { r.ToolCalls, r.Events, r.Bursts, r.E2E, r.TPOT = 1, 1, 1, r.TTFT, record.Absent }, ""},
		{"counts that the streams cannot hold", 20, 11, func(r *request) { r.TPOT, r.ITL = record.Absent, 10 }, result.Overcounted},
		{"enough of those to decide", 20, 2, func(r *request) { r.TPOT, r.ITL = record.Absent, 200 }, result.Overcounted},
		{"too few of those to decide", 20, 1, func(r *request) { r.TPOT, r.ITL = record.Absent, 200 }, ""},
		{"some of those, in time at their worst", 20, 5, func(r *request) { r.TPOT, r.ITL = record.Absent, 10 }, ""},
		{"a server that is just fast", 20, 20, func(r *request) { r.Bursts, r.TTFT, r.E2E = 1, 2, 2 }, ""},
		{"several tokens an event", 20, 20, func(r *request) { r.Events, r.Bursts = 10, 10 }, ""},
		{"the template and a block cached", 20, 20, func(r *request) { r.CachedTokens = 84 }, ""},
		{"an unintended cache hit", 20, 1, func(r *request) { r.CachedTokens = 2047 }, result.UnintendedCache},
	} {
		t.Run(row.name, func(t *testing.T) {
			s := summarise(terms, row.n, row.changed, row.change)
			if row.doubt == "" {
				assert.Equal(t, result.Feasible, s.Verdict)
			} else {
				assert.Equal(t, result.Doubtful, s.Verdict)
				assert.Equal(t, result.Undecided, found(t, s, row.doubt).Effect())
			}
			_, err := json.Marshal(s)
			assert.NoError(t, err, "every figure must be finite or null")
		})
	}
}

func TestOvercountedRepliesLeaveTheTierUndecidedThatTheyMayHaveMissed(t *testing.T) {
	tiered := terms
	tiered.SLO.Tiers = []time.Duration{20 * time.Millisecond}
	s := summarise(tiered, 20, 5, func(r *request) { r.TPOT, r.ITL = record.Absent, 50 })
	assert.Equal(t, result.Feasible, s.Verdict)
	assert.Equal(t, &result.Finding{Kind: result.Overcounted, Count: 5}, s.Tiers[1].Doubt)
}

func TestADoubtCarriesItsFigures(t *testing.T) {
	lagged := summarise(terms, 20, 2, func(r *request) { r.Wait, r.Lag = 950, 900 })
	assert.Equal(t, []result.Finding{{Kind: result.ClientDelay, Count: 18, Most: 20, Needed: 19, Lag: 900}}, lagged.Doubts())
	capped := summarise(terms, 20, 20, func(r *request) { r.NaturalEnd, r.Finish, r.OutputTokens = true, "length", 10 })
	assert.Equal(t, []result.Finding{{Kind: result.ShortReplies, Count: 200, Of: 2020}}, capped.Doubts())
}

func TestAFailureSaysWhatAnOperatorNeeds(t *testing.T) {
	s := summarise(terms, 64, 29, func(r *record.Request) {
		r.TPOT = 173
		if r.Index == 21 {
			r.TPOT = 190
		}
	})
	assert.Equal(t, []int{35, 61, 21}, []int{s.Tiers[0].Passed, s.Needed, s.Misses.Worst})
	assert.Equal(t, []record.Millis{173, 150}, []record.Millis{s.TPOT.P95, s.Misses.Of[slo.TPOT].Limit})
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
	assert.Contains(t, s.Notes(), result.Finding{Kind: result.NearMiss, Count: 60, Of: 64})
	assert.InDeltaSlice(t, []float64{0.85, 0.975}, []float64{s.Tiers[0].Low, s.Tiers[0].High}, 0.001)
}

func TestAClientThatFallsBehindItsRateIsInvalid(t *testing.T) {
	open := terms
	open.OpenLoop = true
	s := summarise(open, 11, 11, func(r *record.Request) { r.Wait, r.Lag = r.Due/12, r.Due/12 })
	assert.Equal(t, result.Doubtful, s.Verdict)
	assert.InDelta(t, 5000.0/12, float64(found(t, s, result.BehindSchedule).Lag), 0.01)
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
	assert.Contains(t, s.Notes(), result.Finding{Kind: result.WeakGroup, Name: "code", Of: 1})
}

func TestAClassThatClearlyMissesMakesTheLoadInfeasible(t *testing.T) {
	s := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.TPOT = "big", 173 })
	assert.Equal(t, result.Infeasible, s.Verdict)
	assert.Equal(t, 97, s.Tiers[0].Passed)
	assert.Equal(t, &result.Finding{Kind: result.ClassMissedSLO, Name: "big", Of: 3}, s.Tiers[0].ShortClass)
}

func TestADatasetThatTheCacheHasSeenIsInvalid(t *testing.T) {
	seen := summarise(terms, 20, 20, func(r *request) { r.AskedInput, r.CachedTokens = 0, 2032 })
	assert.Equal(t, []result.Finding{{Kind: result.RepeatedPrompts, Count: 20}}, seen.Doubts())
	sharing := summarise(terms, 20, 20, func(r *request) { r.AskedInput, r.CachedTokens = 0, 1500 })
	assert.Equal(t, result.Feasible, sharing.Verdict, "a shared system prompt")
}

func TestLagThatDecidesOnlyAClassOrATierIsTheClients(t *testing.T) {
	lagged := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.Wait, r.Lag = "small", 950, 900 })
	assert.Equal(t, result.Doubtful, lagged.Verdict)
	assert.Equal(t, []result.Finding{{Kind: result.ClientDelay, Name: "small", Of: 3, Lag: 900}}, lagged.Doubts())
	queued := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.Wait = "small", 950 })
	assert.Equal(t, result.Infeasible, queued.Verdict, "the same wait without lag is the server's")

	// The last token was read up to 10 s late, which is 100 ms a token: over the second tier's limit or under it.
	tiered := terms
	tiered.SLO.Limits[slo.TPOT].Base, tiered.SLO.Tiers = time.Second, []time.Duration{200 * time.Millisecond}
	s := summarise(tiered, 20, 20, func(r *record.Request) { r.TPOT, r.E2EDoubt = 250, 10_000 })
	l := &result.Load{State: result.Completed, Summary: &s}
	assert.Equal(t, []result.Verdict{result.Feasible, result.Doubtful}, []result.Verdict{l.VerdictIn(0), l.VerdictIn(1)})
	assert.Contains(t, s.Notes(), result.Finding{Kind: result.TierUndecided, Latency: 200})
}

func TestStalls(t *testing.T) {
	limited := terms
	limited.SLO.Limits[slo.Stall].Base = 500 * time.Millisecond
	frozen := func(r *record.Request) { r.MaxITL, r.E2E, r.TPOT = 4000, 5090, 49.9 }
	paused := func(r *request) {
		frozen(r)
		r.MaxITLDoubt = 3990
	}
	for _, row := range []struct {
		name    string
		terms   verdict.Terms
		change  func(*record.Request)
		want    result.Verdict
		doubt   result.Kind
		stalled int
	}{
		{"no limit", terms, frozen, result.Feasible, "", 20},
		{"over the limit", limited, frozen, result.Infeasible, "", 0},
		{"on the limit", limited, func(r *request) { r.MaxITL = 500 }, result.Feasible, "", 0},
		{"the client paused", limited, paused, result.Doubtful, result.ClientDelay, 0},
		{"the client paused, with no limit", terms, paused, result.Feasible, "", 0},
		{"slow but steady", terms, func(r *request) { r.Events, r.MaxITL, r.E2E = 11, 1300, 12_100 }, result.Feasible, "", 0},
		{"one event has no gap", limited, func(r *request) { r.MaxITL = record.Absent }, result.Doubtful, result.SingleEvent, 0},
		{"nor has one token", limited, func(r *request) { r.MaxITL, r.TPOT, r.AskedOutput = record.Absent, record.Absent, 1 },
			result.Feasible, "", 0},
	} {
		s := summarise(row.terms, 20, 20, row.change)
		assert.Equal(t, row.want, s.Verdict, row.name)
		if row.doubt != "" {
			assert.Equal(t, row.doubt, s.Doubts()[0].Kind, row.name)
		}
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
	assert.Equal(t, 10, found(t, s, result.RepeatedPrompts).Count)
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
	assert.Contains(t, s.Notes(), result.Finding{Kind: result.OutsideTimings, Count: 1, Of: 5})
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

func TestAReplyInOnePieceIsJudgedOnTheLimitsThatItCanTest(t *testing.T) {
	whole := func(calls int) func(*request) {
		return func(r *request) {
			r.TTFTLimit, r.ToolCalls, r.Events, r.Bursts, r.TTFT, r.TPOT, r.MaxITL = record.Absent, calls, 1, 1, r.E2E, 0, record.Absent
			if calls > 0 {
				r.TPOT = record.Absent
			}
		}
	}
	const enough, tooLittle = 2 * time.Second, time.Second
	for name, tc := range map[string]struct {
		limits     slo.Limits
		call, text result.Verdict
	}{
		"E2E":              {slo.Limits{slo.E2E: {Base: enough}}, result.Feasible, result.Feasible},
		"too little E2E":   {slo.Limits{slo.E2E: {Base: tooLittle}}, result.Infeasible, result.Infeasible},
		"TTFT and TPOT":    {slo.Limits{slo.TTFT: {Base: enough}, slo.TPOT: {Base: time.Millisecond}}, result.Feasible, result.Doubtful},
		"too little TTFT":  {slo.Limits{slo.TTFT: {Base: tooLittle}}, result.Infeasible, result.Doubtful},
		"TPOT and no more": {slo.Limits{slo.TPOT: {Base: enough}}, result.Doubtful, result.Doubtful},
	} {
		terms := verdict.Terms{SLO: slo.SLO{Limits: tc.limits, PassRate: 0.95}}
		assert.Equal(t, tc.call, summarise(terms, 20, 20, whole(1)).Verdict, name)
		assert.Equal(t, tc.text, summarise(terms, 20, 20, whole(0)).Verdict, name)
	}
}
