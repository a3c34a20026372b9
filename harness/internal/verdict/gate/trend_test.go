package gate

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
)

// levelsOf returns so many runs at a level, for each pair of a count and a level, with a wobble of 1%.
func levelsOf(pairs ...float64) (values []float64) {
	for pair := range slices.Chunk(pairs, 2) {
		for range int(pair[0]) {
			values = append(values, pair[1]*(1+0.01*math.Sin(2.4*float64(len(values)))))
		}
	}
	return values
}

// nightsOf returns a run for each value, with one trial of the benchmark S. They are named from n1.
func nightsOf(unit string, values []float64) (h history.History) {
	for i, v := range values {
		name := fmt.Sprint("n", i+1)
		f := bf.File{Source: name, Results: []bf.Result{{Name: "S", Values: []bf.Value{{Value: v, Unit: unit}}}}}
		h.Runs = append(h.Runs, history.Run{Name: name, Parts: []history.Part{{File: f}}})
	}
	return h
}

func trendOf(t *testing.T, h history.History, thresholds string) (result.Trend, error) {
	var parsed bf.Thresholds
	require.NoError(t, parsed.UnmarshalText([]byte(thresholds)))
	return Trend(h, parsed)
}

func TestTrendOfOneMetric(t *testing.T) {
	var creep, noisy []float64
	for i, v := range levelsOf(30, 100) {
		creep, noisy = append(creep, v+0.4*float64(i)), append(noisy, 100+30*(v-100))
	}
	flat := func(n int, v float64) []float64 { return slices.Repeat([]float64{v}, n) }
	for _, tc := range []struct {
		name, unit, thresholds string
		values                 []float64
		why                    result.Kind
		needs                  int
		since, changes         string
	}{
		{name: "steady", values: levelsOf(30, 1), why: result.WithinThreshold},
		{name: "too few", values: levelsOf(2, 1), why: result.TooFewRuns, needs: 3},
		{name: "a step", values: levelsOf(10, 1, 5, 1.15), why: result.Regressed, since: "n11", changes: "step n11 +15"},
		{name: "a step in six runs", values: levelsOf(3, 1, 3, 1.3), why: result.Regressed, since: "n4", changes: "step n4 +30"},
		{name: "a step within the threshold", thresholds: "20%", values: levelsOf(10, 1, 5, 1.15), why: result.WithinThreshold,
			changes: "step n11 +15"},
		{name: "higher is better", unit: bf.OutputRate, values: levelsOf(10, 100, 5, 80), why: result.Regressed, since: "n11",
			changes: "step n11 -20"},
		{name: "an improvement", values: levelsOf(10, 1, 5, 0.8), why: result.WithinThreshold, changes: "step n11 -20"},
		{name: "an improvement lost", values: levelsOf(9, 1, 9, 0.8, 9, 1), why: result.Regressed, since: "n19",
			changes: "step n10 -20, step n19 +25"},
		{name: "two lucky nights", values: levelsOf(9, 1, 2, 0.8, 9, 1), why: result.WithinThreshold, changes: "step n10 -20, step n12 +25"},
		{name: "mended", values: levelsOf(10, 1, 5, 1.25, 2, 1), why: result.WithinThreshold, changes: "step n11 +25, step n16 -20"},
		{name: "half mended", values: levelsOf(10, 1, 5, 1.5, 5, 1.2), why: result.Regressed, since: "n11",
			changes: "step n11 +50, step n16 -20"},
		{name: "mended last night", values: levelsOf(10, 1, 5, 1.25, 1, 1), why: result.MayBeMended, needs: 1, since: "n11",
			changes: "step n11 +25, outlier n16 -20"},
		{name: "one bad night", values: levelsOf(10, 1, 1, 2, 5, 1), why: result.WithinThreshold, changes: "outlier n11 +100"},
		{name: "a bad last night", values: levelsOf(10, 1, 1, 2), why: result.MayBeChance, needs: 1, since: "n11", changes: "outlier n11 +100"},
		{name: "worse since the second night", values: levelsOf(1, 1, 19, 1.5), why: result.OnlyFirstRun, since: "n2",
			changes: "outlier n1 -35"},
		{name: "worse since the second of five", values: levelsOf(1, 1, 4, 1.5), why: result.OnlyFirstRun, since: "n2",
			changes: "outlier n1 -35"},
		{name: "a bad first night", values: levelsOf(1, 1.5, 19, 1), why: result.WithinThreshold, changes: "outlier n1 +50"},
		{name: "small steps add up", values: levelsOf(20, 1, 40, 1.04, 20, 1.08), why: result.Regressed, since: "n61",
			changes: "step n21 +5, step n61 +5"},
		{name: "creep", values: creep, why: result.DriftWorse, since: "n1", changes: "drift n1 +10"},
		{name: "too noisy", values: noisy[:10], why: result.NoisySeries},
		{name: "hundreds of runs", values: levelsOf(400, 1, 3, 1.2, 300, 1), why: result.WithinThreshold,
			changes: "step n401 +20, step n404 -15"},
		{name: "no variance", unit: bf.PassRatio, values: flat(9, 1), why: result.WithinThreshold},
		{name: "a step without variance", unit: bf.PassRatio, values: append(flat(9, 1), .9, .9), why: result.Regressed, since: "n10",
			changes: "step n10 -10"},
		{name: "dips are noise", unit: bf.PassRatio, values: []float64{1, .96, 1, 1, .97, 1, 1, .96, 1, 1, .97, .97},
			why: result.WithinThreshold},
		{name: "from zero", unit: "allocs/op", values: append(flat(9, 0), 1, 1), why: result.Regressed, since: "n10", changes: "step n10 +100"},
		{name: "requests begin to fail", unit: bf.Failures, values: []float64{0, 0, 2}, why: result.Regressed, since: "n3",
			changes: "step n3 +200"},
		{name: "requests failed once", unit: bf.Failures, values: []float64{0, 2, 0}, why: result.WithinThreshold,
			changes: "step n2 +200, step n3 -200"},
		{name: "requests always fail", unit: bf.Failures, values: []float64{1, 2}, why: result.EveryRunFails},
		{name: "as many requests always fail", unit: bf.Failures, values: []float64{3, 3}, why: result.EveryRunFails},
		{name: "requests may fail", unit: bf.Failures, thresholds: "failed-reqs=2", values: []float64{0, 2}, why: result.WithinThreshold},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if tc.unit == "" {
				tc.unit = bf.TPOTP50
			}
			v, err := trendOf(t, nightsOf(tc.unit, tc.values), tc.thresholds)
			require.NoError(t, err)
			var changes []string
			for _, c := range v.Series[0].Changes {
				changes = append(changes, fmt.Sprintf("%s %s %+.0f", c.Kind, c.Name, 5*math.Round(20*c.Change))) // to the nearest 5%
			}
			s := v.Series[0]
			assert.Equal(t, tc.why, s.Why.Kind)
			assert.Equal(t, s.Why.Effect(), v.Outcome)
			assert.Equal(t, tc.since, s.Since)
			assert.Equal(t, tc.changes, strings.Join(changes, ", "))
			if tc.why != result.NoisySeries {
				assert.Equal(t, tc.needs, v.RunsNeeded)
			}
		})
	}
}

func TestTrendOfAnUnevenHistory(t *testing.T) {
	interrupt := func(p *history.Part) { p.Comments = []bf.Pair{{Key: bf.KeyStatus, Value: "interrupted"}} }
	remodel := func(p *history.Part) {
		p.Config, p.Results[0].Values[0].Value = []bf.Pair{{Key: bf.KeyModel, Value: "big"}}, 2*p.Results[0].Values[0].Value
	}
	add := func(p *history.Part) {
		p.Results = append(p.Results, bf.Result{Name: "T", Values: p.Results[0].Values})
	}
	at := func(kind result.Kind, load, run string) result.Finding {
		return result.Finding{Kind: kind, Load: load, Run: run}
	}
	interrupted := func(run string) result.Finding {
		return result.Finding{Kind: result.Incomplete, Run: run, Name: "interrupted"}
	}
	remodelled := func(run string) result.Finding {
		return result.Finding{Kind: result.NewSetup, Load: "S (setup 2)", Run: run, Name: bf.KeyModel, Now: "big"}
	}
	for _, tc := range []struct {
		name     string
		from, to int // the runs to edit, of 12
		edit     func(*history.Part)
		why      result.Kind
		noted    result.Finding
	}{
		{"an interrupted night", 4, 5, interrupt, result.NoneRegressed, interrupted("n5")},
		{"an interrupted last night", 11, 12, interrupt, result.LastRunUnusable, interrupted("n12")},
		{"only interrupted nights", 0, 12, interrupt, result.NoSeries, interrupted("n1")},
		{"a night without results", 4, 5, func(p *history.Part) { p.Results = nil }, result.NoneRegressed, at(result.NoResults, "", "n5")},
		{"a night whose go test failed", 4, 5, func(p *history.Part) { p.Results, p.Lost = nil, result.GoTestFailed }, result.NoneRegressed,
			at(result.GoTestFailed, "", "n5")},
		{"another model", 6, 12, remodel, result.NoneRegressed, remodelled("n7")},
		{"another model of late", 10, 12, remodel, result.TooFewRuns, remodelled("n11")},
		{"another model for a night", 4, 5, remodel, result.NoneRegressed, at(result.NotInRun, "S (setup 1)", "n5")},
		{"a benchmark added", 10, 12, add, result.NoneRegressed, at(result.FirstMeasured, "T", "n11")},
		{"a benchmark dropped", 0, 8, add, result.NotInLastRun, at(result.LastMeasured, "T", "n8")},
		{"a benchmark lost last night", 0, 11, add, result.NotInLastRun, at(result.LastMeasured, "T", "n11")},
		{"another machine", 6, 12, func(p *history.Part) { p.Results[0].Name += "-8" }, result.NoneRegressed, result.Finding{}},
		{"an exact unit", 11, 12, func(p *history.Part) {
			p.Units, p.Results[0].Values[0].Value = []bf.Unit{{Name: bf.TPOTP50, Exact: true}}, 1.2
		}, result.ExactWorse, result.Finding{}},
		{"a copy", 3, 5, func(p *history.Part) {
			p.Results = []bf.Result{{Name: "S", Values: []bf.Value{{Value: 1, Unit: bf.TPOTP50}}},
				{Name: "S", Values: []bf.Value{{Value: 1.01, Unit: bf.TPOTP50}}}}
		}, result.NoneRegressed, result.Finding{Kind: result.CopiedRun, Run: "n5", Name: "n4"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := nightsOf(bf.TPOTP50, levelsOf(12, 1))
			for _, run := range h.Runs[tc.from:tc.to] {
				tc.edit(&run.Parts[0])
			}
			v, err := trendOf(t, h, "")
			require.NoError(t, err)
			assert.Equal(t, tc.why, v.Why.Kind)
			assert.Equal(t, v.Why.Effect(), v.Outcome)
			if tc.noted.Kind == "" {
				assert.Empty(t, v.Findings)
			} else {
				assert.Contains(t, v.Findings, tc.noted)
			}
		})
	}
}

func TestATrendIsNoBetterThanItsLastRun(t *testing.T) {
	steady, missed := levelsOf(12, 1), result.MissedSLO
	for _, tc := range []struct {
		name      string
		values    []float64
		night     int
		status    string
		own, want result.Kind
	}{
		{"it missed an SLO", steady, 11, "failed", missed, result.LastRunFailed},
		{"its server died", steady, 11, "interrupted", result.ServerFailed, result.LastRunFailed},
		{"it lost only a comparison", steady, 11, "failed", bf.None, result.NoneRegressed},
		{"it lost one, and its required rate has no verdict", steady, 11, "failed", result.ClientDelay, result.LastRunUnusable},
		{"an earlier run missed an SLO", steady, 10, "failed", missed, result.NoneRegressed},
		{"more runs would not mend it", steady[:2], 1, "failed", missed, result.LastRunFailed},
		{"a regression is named first", levelsOf(8, 1, 4, 2), 11, "failed", missed, result.Regressed},
	} {
		h := nightsOf(bf.TPOTP50, tc.values)
		part := &h.Runs[tc.night].Parts[0]
		part.File = ended(part.File, tc.status, tc.own)
		v, err := trendOf(t, h, "")
		require.NoError(t, err, tc.name)
		assert.Equal(t, tc.want, v.Why.Kind, tc.name)
		assert.Equal(t, v.Why.Effect(), v.Outcome, tc.name)
		assert.Equal(t, tc.want != result.NoneRegressed, v.LastRun.Kind == tc.own, tc.name)
	}
}

func TestTrendRefuses(t *testing.T) {
	for _, tc := range []struct {
		unit, thresholds string
		want             error
		value            float64
	}{
		{bf.TPOTP50, "", ErrUnusable, math.NaN()},
		{bf.TPOTP50, "tpot-p5=5%", ErrThresholds, 1},
		{bf.TPOTP50, "default=off", ErrThresholds, 1},
		{"hits", "hits=5%", ErrThresholds, 1},
	} {
		_, err := trendOf(t, nightsOf(tc.unit, []float64{1, tc.value}), tc.thresholds)
		assert.ErrorIs(t, err, tc.want)
	}
}

func TestTrendOfAnyFiguresIsFinite(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		figure := rapid.OneOf(rapid.Float64Range(-largest, largest), rapid.Float64Range(0, 2), rapid.SampledFrom([]float64{0, 1, 2}))
		unit := rapid.SampledFrom([]string{bf.TTFTP50, bf.OutputRate, bf.PassRatio, bf.Failures}).Draw(r, "unit")
		h := nightsOf(unit, append(rapid.SliceOfN(figure, 0, 30).Draw(r, "values"), 1))
		if rapid.Bool().Draw(r, "sized") {
			for _, run := range h.Runs {
				set(&run.Parts[0], bf.Replies, figure.Draw(r, "replies"))
			}
		}
		v, err := trendOf(t, h, rapid.SampledFrom([]string{"", "0%"}).Draw(r, "thresholds"))
		require.NoError(r, err)
		_, err = json.Marshal(v)
		require.NoError(r, err)
	})
}
