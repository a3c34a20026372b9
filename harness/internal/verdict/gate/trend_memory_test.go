package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// during edits the runs from one index up to another.
func during(h history.History, from, to int, edit func(*history.Part)) history.History {
	for _, run := range h.Runs[from:to] {
		edit(&run.Parts[0])
	}
	return h
}

func reconfigure(key, value string) func(*history.Part) {
	return func(p *history.Part) { p.Config = append(p.Config, bf.Pair{Key: key, Value: value}) }
}

func underSLO(passRate float64) func(*history.Part) {
	return reconfigure(bf.KeyWorkload, "32 in / 8 out; 64 requests; "+slo.SLO{PassRate: passRate}.String())
}

// assertVerdict also follows the verdict's advice on accepting, which must leave nothing but too few runs.
func assertVerdict(t *testing.T, h history.History, why result.Kind, acceptFrom string) result.Trend {
	t.Helper()
	v, err := trendOf(t, h, "")
	require.NoError(t, err)
	require.Equal(t, why, v.Why.Kind)
	assert.Equal(t, v.Why.Effect(), v.Outcome)
	if v.DecidedBy != nil {
		require.Equal(t, acceptFrom, v.Series[*v.DecidedBy].AcceptFrom)
	}
	if acceptFrom != "" {
		h.Runs = h.Runs[slices.IndexFunc(h.Runs, func(r history.Run) bool { return r.Name == acceptFrom }):]
		accepted, err := trendOf(t, h, "")
		require.NoError(t, err)
		assert.Contains(t, []result.Kind{result.NoneRegressed, result.TooFewRuns}, accepted.Why.Kind)
	}
	return v
}

func TestARegressionOutlivesItsSetup(t *testing.T) {
	model, workload := reconfigure(bf.KeyModel, "renamed"), reconfigure(bf.KeyWorkload, "lighter")
	seed := func(p *history.Part) { p.Comments = []bf.Pair{{Key: string(bf.Sent), Value: "S seed=2"}} }
	for _, tc := range []struct {
		name   string
		cut    func(*history.Part) // from n13 on
		values []float64
		why    result.Kind
		accept string
	}{
		{"another SLO", underSLO(0.9), levelsOf(8, 1, 12, 2), result.Regressed, "n9"},
		{"another SLO, mended with it", underSLO(0.9), levelsOf(8, 1, 4, 2, 8, 1), result.NoneRegressed, ""},
		{"another SLO, worse with it", underSLO(0.9), levelsOf(12, 1, 8, 2), result.Regressed, "n13"},
		{"another SLO, worse twice", underSLO(0.9), levelsOf(8, 1, 6, 2, 6, 3), result.Regressed, "n15"},
		{"another model", model, levelsOf(8, 1, 12, 2), result.Unmended, "n13"},
		{"another model last night", model, levelsOf(8, 1, 5, 2), result.Unmended, "n13"},
		{"another model, mended with it", model, levelsOf(8, 1, 4, 2, 8, 1), result.NoneRegressed, ""},
		{"another model, mended later", model, levelsOf(8, 1, 8, 2, 4, 1), result.NoneRegressed, ""},
		{"another model, half mended", model, levelsOf(8, 1, 8, 2, 4, 1.5), result.Unmended, "n13"},
		{"a larger model, mended later", model, levelsOf(8, 1, 4, 2, 4, 6, 4, 3), result.NoneRegressed, ""},
		{"another model after one bad night", model, levelsOf(11, 1, 9, 2), result.Unsettled, "n13"},
		{"another model after one odd night", model, levelsOf(11, 1, 1, 2, 8, 1), result.NoneRegressed, ""},
		{"another seed", seed, levelsOf(8, 1, 12, 2), result.Unmended, "n13"},
		{"the simulator", reconfigure(bf.KeyEndpoint, "simulated"), levelsOf(8, 1, 4, 2, 8, 1), result.Unmended, "n13"},
		{"a lighter workload", workload, levelsOf(8, 1, 4, 2, 8, 0.5), result.Unmended, "n13"},
		{"a lighter workload, mended later", workload, levelsOf(8, 1, 4, 2, 4, 0.5, 4, 0.25), result.NoneRegressed, ""},
		{"a lighter workload, mended next night", workload, levelsOf(8, 1, 4, 2, 1, 0.5, 7, 0.25), result.NoneRegressed, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := during(nightsOf(bf.TPOTP50, tc.values), 0, len(tc.values), underSLO(0.95))
			during(h, 0, 12, func(p *history.Part) { p.Record(bf.Sent, "S", bf.Pair{Key: "seed", Value: "1"}) })
			assertVerdict(t, during(h, 12, len(tc.values), tc.cut), tc.why, tc.accept)
		})
	}
	t.Run("two changes", func(t *testing.T) {
		h := during(nightsOf(bf.TPOTP50, levelsOf(8, 1, 10, 2, 6, 0.5)), 12, 24, model)
		assertVerdict(t, during(h, 18, 24, workload), result.Unmended, "n13")
	})
}

func TestAnotherSLOCutsOnlyWhatRestsOnIt(t *testing.T) {
	nights := func(ratios ...float64) history.History {
		h := nightsOf(bf.TPOTP50, levelsOf(float64(len(ratios)), 1))
		for i, ratio := range ratios {
			set(&h.Runs[i].Parts[0], bf.PassRatio, ratio)
		}
		return during(during(h, 0, 8, underSLO(0.95)), 8, len(ratios), underSLO(0.9))
	}
	v := assertVerdict(t, nights(1, 1, 1, 1, 1, 1, 1, 1, .7, .7), result.NoneRegressed, "")
	var series []string
	for _, s := range v.Series {
		series = append(series, fmt.Sprint(s.Benchmark, " ", s.Metric, " ", len(s.Points), " ", s.Why.Kind))
	}
	assert.Equal(t, []string{"S tpot-p50 10 within_threshold", "S (SLO 1) slo-pass 8 replaced", "S (SLO 2) slo-pass 2 new_series"}, series)
	require.Len(t, v.Findings, 1)
	assert.Equal(t, "n9", v.Findings[0].Run)

	assertVerdict(t, nights(1, 1, 1, 1, 1, 0, 0, 0, .5, .5, .5), result.Unmended, "n9")
	assertVerdict(t, nights(1, 1, 1, 1, 1, 0, 0, 0, .5, 1, 1), result.NoneRegressed, "")
	assertVerdict(t, during(nights(1, 1, 1, 1, 1, 1, 1, 1, .7, .7, 1), 10, 11, underSLO(0.95)), result.NoneRegressed, "")
}

func TestWhatIsNoLongerMeasuredDoesNotPass(t *testing.T) {
	named := func(name string) func(*history.Part) { return func(p *history.Part) { p.Results[0].Name = name } }
	rival := func(p *history.Part) {
		p.Results = append(p.Results, bf.Result{Name: "S/config=b", Values: p.Results[0].Values})
	}
	plan := func() history.History {
		return during(nightsOf(bf.TPOTP50, levelsOf(20, 1)), 0, 20, named("S/config=a"))
	}
	v := assertVerdict(t, during(plan(), 0, 17, rival), result.NotInLastRun, "n18")
	assert.Equal(t, 3, v.Why.Count)
	assertVerdict(t, during(plan(), 0, 3, rival), result.NotInLastRun, "n4")
	assertVerdict(t, during(plan(), 14, 17, rival), result.NotInLastRun, "n18")
	assertVerdict(t, during(plan(), 14, 15, rival), result.NoneRegressed, "")
	assertVerdict(t, during(during(plan(), 0, 14, rival), 17, 20, rival), result.NoneRegressed, "")

	turns := func(until int) history.History { // each config has runs of its own
		h := plan()
		for i := 0; i < until; i += 2 {
			during(h, i, i+1, named("S/config=b"))
		}
		return h
	}
	assertVerdict(t, turns(20), result.NoneRegressed, "")
	assertVerdict(t, turns(16), result.NotInLastRun, "n16")
}

func TestUnitsThatAppearLaterLeaveATrendAlone(t *testing.T) {
	for from := 7; from < 20; from++ {
		h := during(nightsOf(bf.TPOTP50, levelsOf(20, 1)), 6, 20, reconfigure(bf.KeyModel, "other"))
		during(h, 0, 20, func(p *history.Part) { set(p, bf.Replies, 64); set(p, bf.ReplyLength, 32) })
		during(h, from, 20, func(p *history.Part) {
			p.Units = []bf.Unit{{Name: "chat:" + bf.TTFTP50, Better: bf.Lower}}
			set(p, "chat:"+bf.TTFTP50, p.Results[0].Values[0].Value)
			set(p, bf.PromptLength, 100)
			set(p, "tool-call-share", 0.5)
		})
		v := assertVerdict(t, h, result.NoneRegressed, "")
		assert.Len(t, v.Series, 3)
		assert.Len(t, v.Findings, 1, "only the other model")
	}
}

// failingNights returns steady runs of so many requests, of which a digit's worth fail in each. 0 requests are not recorded.
func failingNights(requests float64, digits string) history.History {
	h := nightsOf(bf.TPOTP50, levelsOf(float64(len(digits)), 1))
	for i, digit := range digits {
		p, failed := &h.Runs[i].Parts[0], float64(digit-'0')
		set(p, bf.Failures, failed)
		if requests > 0 {
			set(p, bf.Replies, requests-failed)
		}
	}
	return h
}

func TestTrendOfFailedRequests(t *testing.T) {
	clean := strings.Repeat("0", 11)
	for _, tc := range []struct {
		name               string
		requests           float64
		failed, thresholds string
		why                result.Kind
	}{
		{"six of nine nights", 64, clean + "330330330", "", result.Regressed},
		{"six of nine, one each", 64, clean + "110110110", "", result.Regressed},
		{"six of nine, many each", 10, clean + "990990990", "", result.Regressed},
		{"six of nine, of an unknown number", 0, clean + "110110110", "", result.Regressed},
		{"six of nine, over a limit", 64, clean + "330330330", "failed-reqs=2", result.Regressed},
		{"six of nine, within a limit", 64, clean + "330330330", "failed-reqs=3", result.NoneRegressed},
		{"six of nine, and no others", 64, "110110110", "", result.EveryRunFails},
		{"six in a row", 64, clean + "999999000", "", result.MayBeMended},
		{"mended", 64, clean + "99099099000000", "", result.NoneRegressed},
		{"one bad night", 64, clean + "9000", "", result.NoneRegressed},
		{"a bad last night", 64, clean + "4", "", result.Regressed},
		{"an old outage excuses nothing", 64, "999" + clean + "2222", "", result.Regressed},
		{"always one in a thousand", 1000, "10211030112", "", result.NoneRegressed},
		{"one in every run", 1000, "11111111", "", result.NoneRegressed},
		{"the first in a thousand", 64, clean + "1", "", result.NoneRegressed},
		{"a limit is absolute", 1000, clean + "1", "failed-reqs=0", result.Regressed},
		{"a rare failure grows common", 2000, "10211030112" + "8798", "", result.Regressed},
		{"always one in twenty", 64, "3243342", "", result.EveryRunFails},
	} {
		v, err := trendOf(t, failingNights(tc.requests, tc.failed), tc.thresholds)
		require.NoError(t, err, tc.name)
		assert.Equal(t, tc.why, v.Why.Kind, tc.name)
	}

	model := reconfigure(bf.KeyModel, "other")
	assertVerdict(t, during(failingNights(2000, clean+"8888"+"88888"), 15, 20, model), result.Unmended, "n16")
	assertVerdict(t, during(failingNights(2000, clean+"8888"+"00000"), 15, 20, model), result.NoneRegressed, "")

	older := during(failingNights(1000, "10211030112"), 0, 6, func(p *history.Part) { p.Results[0].Values = p.Results[0].Values[:2] })
	assertVerdict(t, older, result.NoneRegressed, "")

	cut := during(failingNights(1000, "11111111"), 0, 8, func(p *history.Part) { set(p, bf.ReplyLength, 32) })
	assertVerdict(t, during(cut, 6, 8, func(p *history.Part) { set(p, bf.ReplyLength, 8) }), result.LengthsChanged, "")
}
