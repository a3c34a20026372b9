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

	"github.com/slobench/slobench/harness/internal/report"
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
		outcome                result.Outcome
		changes, reason        string
	}{
		{name: "steady", values: levelsOf(30, 1), outcome: result.Passed, reason: "in 1 metric over 30 runs"},
		{name: "too few", values: levelsOf(2, 1), outcome: result.Undecided, reason: "needs 3 more runs"},
		{name: "a step", values: levelsOf(10, 1, 5, 1.15), outcome: result.Failed, changes: "step n11 +15", reason: "since n11, tpot-p50 of S is 15."},
		{name: "a step in six runs", values: levelsOf(3, 1, 3, 1.3), outcome: result.Failed, changes: "step n4 +30"},
		{name: "a step within the threshold", thresholds: "20%", values: levelsOf(10, 1, 5, 1.15), outcome: result.Passed, changes: "step n11 +15"},
		{name: "higher is better", unit: bf.OutputRate, values: levelsOf(10, 100, 5, 80), outcome: result.Failed, changes: "step n11 -20"},
		{name: "an improvement", values: levelsOf(10, 1, 5, 0.8), outcome: result.Passed, changes: "step n11 -20"},
		{name: "an improvement lost", values: levelsOf(9, 1, 9, 0.8, 9, 1), outcome: result.Failed, changes: "step n10 -20, step n19 +25", reason: "since n19"},
		{name: "two lucky nights", values: levelsOf(9, 1, 2, 0.8, 9, 1), outcome: result.Passed, changes: "step n10 -20, step n12 +25"},
		{name: "mended", values: levelsOf(10, 1, 5, 1.25, 2, 1), outcome: result.Passed, changes: "step n11 +25, step n16 -20"},
		{name: "half mended", values: levelsOf(10, 1, 5, 1.5, 5, 1.2), outcome: result.Failed, changes: "step n11 +50, step n16 -20", reason: "since n11"},
		{name: "mended last night", values: levelsOf(10, 1, 5, 1.25, 1, 1), outcome: result.Undecided, changes: "step n11 +25, outlier n16 -20", reason: "look better again"},
		{name: "one bad night", values: levelsOf(10, 1, 1, 2, 5, 1), outcome: result.Passed, changes: "outlier n11 +100"},
		{name: "a bad last night", values: levelsOf(10, 1, 1, 2), outcome: result.Undecided, changes: "outlier n11 +100", reason: "needs at least 1 more run"},
		{name: "small steps add up", values: levelsOf(20, 1, 40, 1.04, 20, 1.08), outcome: result.Failed, changes: "step n21 +5, step n61 +5", reason: "since n61"},
		{name: "creep", values: creep, outcome: result.Failed, changes: "drift n1 +10", reason: "gradual"},
		{name: "too noisy", values: noisy[:10], outcome: result.Undecided, reason: "too noisy"},
		{name: "hundreds of runs", values: levelsOf(400, 1, 3, 1.2, 300, 1), outcome: result.Passed, changes: "step n401 +20, step n404 -15"},
		{name: "no variance", unit: bf.PassRatio, values: flat(9, 1), outcome: result.Passed},
		{name: "a step without variance", unit: bf.PassRatio, values: append(flat(9, 1), .9, .9), outcome: result.Failed, changes: "step n10 -10", reason: "10.0 points"},
		{name: "dips are noise", unit: bf.PassRatio, values: []float64{1, .96, 1, 1, .97, 1, 1, .96, 1, 1, .97, .97}, outcome: result.Passed},
		{name: "from zero", unit: "allocs/op", values: append(flat(9, 0), 1, 1), outcome: result.Failed, changes: "step n10 +100"},
		{name: "requests begin to fail", unit: bf.Failures, values: []float64{0, 0, 2}, outcome: result.Failed, changes: "step n3 +200", reason: "since n3"},
		{name: "requests failed once", unit: bf.Failures, values: []float64{0, 2, 0}, outcome: result.Passed, changes: "step n2 +200, step n3 -200"},
		{name: "requests always fail", unit: bf.Failures, values: []float64{1, 2}, outcome: result.Undecided, reason: "every run"},
		{name: "as many requests always fail", unit: bf.Failures, values: []float64{3, 3}, outcome: result.Undecided, reason: ": requests fail in every run"},
		{name: "requests may fail", unit: bf.Failures, thresholds: "failed-reqs=2", values: []float64{0, 2}, outcome: result.Passed},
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
			assert.Equal(t, tc.outcome, v.Outcome, v.Reason)
			assert.Equal(t, tc.changes, strings.Join(changes, ", "))
			assert.Contains(t, v.Reason, tc.reason)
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
	for _, tc := range []struct {
		name     string
		from, to int // the runs to edit, of 12
		edit     func(*history.Part)
		outcome  result.Outcome
		says     string
	}{
		{"an interrupted night", 4, 5, interrupt, result.Passed, `Left out: n5 has the status "interrupted"`},
		{"an interrupted last night", 11, 12, interrupt, result.Undecided, "the last run cannot be judged"},
		{"only interrupted nights", 0, 12, interrupt, result.Undecided, "needs 5 more runs"},
		{"a night without results", 4, 5, func(p *history.Part) { p.Results = nil }, result.Passed, "n5 holds no benchmark results"},
		{"another model", 6, 12, remodel, result.Passed, `S (setup 2) starts at n7, and differs from setup 1 in model: "big" against ""`},
		{"another model of late", 10, 12, remodel, result.Undecided, "needs 3 more runs"},
		{"another model for a night", 4, 5, remodel, result.Passed, "S (setup 1) is missing from n5"},
		{"a benchmark added", 10, 12, add, result.Passed, "T was first measured at n11"},
		{"a benchmark dropped", 0, 8, add, result.Passed, "T was last measured at n8"},
		{"a benchmark lost last night", 0, 11, add, result.Undecided, "missing from the last run"},
		{"another machine", 6, 12, func(p *history.Part) { p.Results[0].Name += "-8" }, result.Passed, "in 1 metric over 12 runs"},
		{"an exact unit", 11, 12, func(p *history.Part) {
			p.Units, p.Results[0].Values[0].Value = []bf.Unit{{Name: bf.TPOTP50, Exact: true}}, 1.2
		}, result.Failed, "since n12"},
		{"a copy", 3, 5, func(p *history.Part) {
			p.Results = []bf.Result{{Name: "S", Values: []bf.Value{{Value: 1, Unit: bf.TPOTP50}}}, {Name: "S", Values: []bf.Value{{Value: 1.01, Unit: bf.TPOTP50}}}}
		}, result.Passed, "n5 holds the same trials as n4"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := nightsOf(bf.TPOTP50, levelsOf(12, 1))
			for _, run := range h.Runs[tc.from:tc.to] {
				tc.edit(&run.Parts[0])
			}
			v, err := trendOf(t, h, "")
			require.NoError(t, err)
			assert.Equal(t, tc.outcome, v.Outcome, v.Reason)
			assert.Contains(t, strings.ReplaceAll(report.TrendText(&v), "\n  ", " "), tc.says)
		})
	}
}

func TestTrendRefuses(t *testing.T) {
	for _, tc := range []struct {
		unit, thresholds, want string
		value                  float64
	}{
		{bf.TPOTP50, "", "no measurement", math.NaN()},
		{bf.TPOTP50, "tpot-p5=5%", `"tpot-p5"`, 1},
		{bf.TPOTP50, "default=off", "nothing to follow", 1},
		{"hits", "hits=5%", "which way is better", 1},
	} {
		_, err := trendOf(t, nightsOf(tc.unit, []float64{1, tc.value}), tc.thresholds)
		assert.ErrorContains(t, err, tc.want)
	}
}

func TestTrendOfAnyFiguresIsFinite(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		figure := rapid.OneOf(rapid.Float64Range(-largest, largest), rapid.Float64Range(0, 2), rapid.SampledFrom([]float64{0, 1, 2}))
		unit := rapid.SampledFrom([]string{bf.TTFTP50, bf.OutputRate, bf.PassRatio, bf.Failures}).Draw(r, "unit")
		h := nightsOf(unit, append(rapid.SliceOfN(figure, 0, 30).Draw(r, "values"), 1))
		v, err := trendOf(t, h, rapid.SampledFrom([]string{"", "0%"}).Draw(r, "thresholds"))
		require.NoError(r, err)
		_, err = json.Marshal(v)
		require.NoError(r, err)
	})
}
