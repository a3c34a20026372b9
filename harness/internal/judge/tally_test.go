package judge_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
)

var terms = judge.Terms{
	SLO: judge.SLO{
		TTFT: judge.TTFTLimit{Base: time.Second}, TPOT: []time.Duration{150 * time.Millisecond, 200 * time.Millisecond},
		E2E: 30 * time.Second, PassRate: 0.95,
	},
	Unshared: true, TemplateTokens: 20,
}

// summarise judges n good requests, a second apart, of which change alters the first few.
func summarise(terms judge.Terms, n, changed int, change func(*record.Request)) judge.Summary {
	tally := judge.NewTally(terms)
	for i := range n {
		r := record.New()
		r.Index, r.Status, r.Due, r.TTFTLimit = i, record.OK, record.Millis(1000*i), 1000
		r.TTFT, r.TPOT, r.E2E, r.End = 100, 10, 1100, 1100
		r.InputTokens, r.OutputTokens, r.AskedOutput, r.Events, r.Bursts = 2048, 101, 101, 101, 101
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
		want       judge.Verdict
		says       string
	}{
		{"61 of 64", 64, 3, slow, judge.Feasible, "61 of 64 requests met the SLO, 61 needed"},
		{"60 of 64", 64, 4, slow, judge.Infeasible, "60 of 64 requests met the SLO, 61 needed"},
		{"19 of 20", 20, 1, slow, judge.Feasible, "19 needed"},
		{"exactly at the limits", 20, 20, func(r *record.Request) { r.TTFT, r.TPOT = 1000, 150 }, judge.Feasible, "20 of 20"},
		{"the wait counts towards TTFT", 20, 20, func(r *record.Request) { r.Wait = 901 }, judge.Infeasible, "after a wait of up to 901 ms"},
		{"the wait counts towards E2E", 20, 20, func(r *record.Request) { r.Wait, r.E2E = 500, 29_600 }, judge.Infeasible, "20 over the E2E limit"},
		{"each request has its own TTFT limit", 20, 2, func(r *record.Request) { r.TTFTLimit = 99 }, judge.Infeasible, "2 over their TTFT limit"},
		{"one token has no TPOT to miss", 20, 20, func(r *record.Request) { r.TPOT, r.OutputTokens, r.AskedOutput = record.Absent, 1, 1 }, judge.Feasible, ""},
		{"a TTFT that is absent meets no limit", 20, 20, func(r *record.Request) { r.TTFT = record.Absent }, judge.Infeasible, ""},
		{"a fast failure is a miss", 20, 2, func(r *record.Request) { r.Status, r.Error = record.ErrorEvent, "boom" }, judge.Infeasible, "2 failed with error_event (boom)"},
		{"no requests", 0, 0, nil, judge.Invalid, "no request was measured"},
		{"only warm-up", 5, 5, func(r *record.Request) { r.Warmup = true }, judge.Invalid, "no request was measured"},

		{"lag that made it miss", 20, 2, func(r *record.Request) { r.Wait, r.Lag = 950, 900 }, judge.Invalid, "between 18 and 20"},
		{"lag that changed nothing", 20, 2, func(r *record.Request) { r.Wait, r.Lag = 300, 300 }, judge.Feasible, ""},
		{"lag on top of a real miss", 20, 2, func(r *record.Request) { r.Wait, r.Lag, r.TTFT = 300, 300, 1001 }, judge.Infeasible, ""},
		{"a late first read that made it miss", 20, 2, func(r *record.Request) { r.TTFT, r.TTFTDoubt = 1050, 70 }, judge.Invalid, "late reads"},
		{"a late first read that made it pass", 20, 2, func(r *record.Request) { r.TPOT, r.TTFTDoubt = 149.5, 70 }, judge.Invalid, "late reads"},
		{"a late last read that made it miss", 20, 2, func(r *record.Request) { r.TPOT, r.E2EDoubt = 150.5, 70 }, judge.Invalid, "late reads"},
		{"out of descriptors", 64, 1, func(r *record.Request) { r.Status = record.ClientLimit }, judge.Invalid, "ran out of descriptors"},
		{"a buffering gateway", 20, 20, func(r *record.Request) { r.Bursts, r.TPOT = 2, 0.01 }, judge.Invalid, "a gateway is buffering"},
		{"whole replies in one event", 20, 20, func(r *record.Request) { r.Events, r.Bursts, r.TPOT = 1, 1, 0 }, judge.Invalid, "a gateway is buffering"},
		{"two bursts that may hide slow decoding", 20, 20, func(r *record.Request) { r.Events, r.Bursts, r.E2E = 2, 2, 16_000 }, judge.Invalid, "a gateway is buffering"},
		{"two bursts too early to hide any", 20, 20, func(r *record.Request) { r.Events, r.Bursts = 2, 2 }, judge.Feasible, ""},
		{"one token where many were asked", 20, 20, func(r *record.Request) { r.TPOT, r.OutputTokens = record.Absent, 1 }, judge.Invalid, "TPOT limit was not tested"},
		{"a server that is just fast", 20, 20, func(r *record.Request) { r.Bursts, r.TTFT, r.E2E = 1, 2, 2 }, judge.Feasible, ""},
		{"several tokens an event", 20, 20, func(r *record.Request) { r.Events, r.Bursts = 10, 10 }, judge.Feasible, ""},
		{"the template and a block cached", 20, 20, func(r *record.Request) { r.CachedTokens = 84 }, judge.Feasible, ""},
		{"an unintended cache hit", 20, 1, func(r *record.Request) { r.CachedTokens = 2047 }, judge.Invalid, "prefix cache"},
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
		if r.TPOT = 173; r.Index == 21 {
			r.TPOT = 190
		}
	})
	assert.Equal(t, "35 of 64 requests met the SLO, 61 needed; TPOT p95 173 ms > 150 ms; worst: #21", s.Explain())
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
	assert.Equal(t, judge.Spread{Mean: 250, P50: 250, P95: 385, P99: 397, Max: 400}, rounded(s.TTFT), "the failed request is left out")
	assert.Equal(t, record.Millis(5000), s.Elapsed)
	assert.InDelta(t, 0.8, s.Tiers[0].Goodput, 1e-9)
	assert.InDelta(t, 4*101/5.0, s.OutputRate, 1e-9)
	assert.Equal(t, []judge.Failure{{Kind: record.CutStream, Count: 1}}, s.Failures)
}

func rounded(s judge.Spread) judge.Spread {
	for _, m := range []*record.Millis{&s.Mean, &s.P50, &s.P95, &s.P99, &s.Max} {
		*m = record.Of(m.Duration())
	}
	return s
}

func TestWhenEveryRequestFailsThereAreNoPercentiles(t *testing.T) {
	s := summarise(terms, 8, 8, func(r *record.Request) { r.Status = record.HTTPError })
	assert.Equal(t, judge.Infeasible, s.Verdict)
	assert.False(t, s.TTFT.P50.Present())
	assert.True(t, s.Hopeless())
}

func TestANearMissShowsItsInterval(t *testing.T) {
	s := summarise(terms, 64, 4, func(r *record.Request) { r.TPOT = 173 })
	assert.Contains(t, s.Notes, "a near miss: 60 of 64, 95% interval 85% to 98%")
}

func TestAClientThatFallsBehindItsRateIsInvalid(t *testing.T) {
	open := terms
	open.OpenLoop = true
	s := summarise(open, 11, 11, func(r *record.Request) { r.Wait, r.Lag = r.Due/12, r.Due/12 })
	assert.Equal(t, judge.Invalid, s.Verdict)
	assert.Contains(t, s.Explain(), "fell behind its schedule")
	assert.InDelta(t, 12.0/13, s.AchievedRate, 1e-9)
}

func TestAClientThatLeavesItsSlotsEmptyIsInvalid(t *testing.T) {
	for lag, want := range map[record.Millis]judge.Verdict{100: judge.Feasible, 120: judge.Invalid} {
		s := summarise(terms, 20, 20, func(r *record.Request) { r.Wait, r.Lag = lag, lag })
		assert.Equal(t, want, s.Verdict, "a lag of %v in requests of 1100 ms", lag)
	}
}

func TestEachClassIsHeldToItsOwnLimits(t *testing.T) {
	mixed := terms
	mixed.SLO.Classes = []judge.ClassSLO{{Class: "code", TPOT: 5 * time.Millisecond, TTFT: judge.TTFTLimit{Base: time.Millisecond}}}
	s := summarise(mixed, 40, 40, func(r *record.Request) {
		if r.Class = "chat"; r.Index == 0 {
			r.Class = "code"
		}
	})
	assert.Equal(t, 39, s.Tiers[0].Passed)
	require.Len(t, s.Groups, 2)
	assert.Contains(t, s.Notes, "in code, only 0 of 1 requests met the SLO")
	assert.Equal(t, record.Millis(1), mixed.SLO.TTFTFor("code", 10))
	assert.Equal(t, record.Millis(1000), mixed.SLO.TTFTFor("chat", 10))
}

func TestTTFTLimitText(t *testing.T) {
	var l judge.TTFTLimit
	require.NoError(t, l.UnmarshalText([]byte("1s + 125us/token")))
	assert.Equal(t, record.Millis(1256), l.For(2048))
	assert.Equal(t, "1s+125us/token", l.String())
	for _, bad := range []string{"500", "-1s", "1s+2ms", "1s+x/token"} {
		assert.Error(t, l.UnmarshalText([]byte(bad)), bad)
	}
}

func TestAClassThatClearlyMissesMakesTheLoadInfeasible(t *testing.T) {
	s := summarise(terms, 100, 3, func(r *record.Request) { r.Class, r.TPOT = "big", 173 })
	assert.Equal(t, judge.Infeasible, s.Verdict)
	assert.Contains(t, s.Explain(), "97 of 100 requests met the SLO, 95 needed; but in the class big, only 0 of 3")
}

func TestADatasetThatTheCacheHasSeenIsInvalid(t *testing.T) {
	dataset := terms
	dataset.Unshared = false
	assert.Contains(t, new(summarise(dataset, 20, 20, func(r *record.Request) { r.CachedTokens = 2032 })).Explain(), "SLOBENCH_DATASET_NONCE")
	assert.Equal(t, judge.Feasible, summarise(dataset, 20, 20, func(r *record.Request) { r.CachedTokens = 1500 }).Verdict, "a shared system prompt")
}
