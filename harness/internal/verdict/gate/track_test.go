package gate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
)

// set gives the first trial of a night a figure.
func set(p *history.Part, unit string, value float64) {
	r := &p.Results[0]
	for i := range r.Values {
		if r.Values[i].Unit == unit {
			r.Values[i].Value = value
			return
		}
	}
	r.Values = append(r.Values, bf.Value{Value: value, Unit: unit})
}

func TestTrendComparesOnlyEqualWork(t *testing.T) {
	type edit = func(*history.Part)
	type change struct {
		from, to int // the runs to edit, of 20
		edit     edit
	}
	record := func(kind bf.Condition, key, value string) edit {
		return func(p *history.Part) { p.Record(kind, "S", bf.Pair{Key: key, Value: value}) }
	}
	seed := func(n string) edit { return record(bf.Sent, "seed", n) }
	gpus := func(n string) edit { return record(bf.Setup, "gpus", n) }
	times := func(factor float64) edit { return func(p *history.Part) { p.Results[0].Values[0].Value *= factor } }
	replies := func(n, length float64) edit {
		return func(p *history.Part) { set(p, bf.Replies, n); set(p, bf.ReplyLength, length) }
	}
	imported := func(length float64, rounded int) edit {
		return func(p *history.Part) {
			p.Config = []bf.Pair{{Key: bf.KeyWorkload, Value: fmt.Sprintf("about 100 tokens in, %d out", rounded)}}
			p.Comments = []bf.Pair{bf.WorkloadFromLengths}
			replies(100, length)(p)
		}
	}
	config := func(name string) edit {
		return func(p *history.Part) { p.Results[0].Name = "S/config=" + name + "/c=1" }
	}
	rival := func(p *history.Part) {
		p.Results = append(p.Results, bf.Result{Name: "S/config=rival/c=1",
			Values: []bf.Value{{Value: 2 * p.Results[0].Values[0].Value, Unit: bf.TPOTP50}}})
	}
	failing := func(p *history.Part) { set(p, bf.Failures, 3) }
	for _, tc := range []struct {
		name    string
		changes []change
		why     result.Kind
		series  int
		moves   int
		names   string // the run or the setting that the verdict must name
	}{
		{"another seed", []change{{0, 10, seed("1")}, {10, 20, seed("2")}, {10, 20, times(1.3)}}, result.NoneRegressed, 2, 0, "n11"},
		{"a seed that the first runs did not record", []change{{10, 20, seed("2")}, {10, 20, times(1.3)}}, result.Regressed, 1, 1, "n11"},
		{"two seeds after none", []change{{5, 10, seed("1")}, {10, 18, seed("2")}}, result.NoneRegressed, 2, 0, "n11"},
		{"other GPUs", []change{{0, 9, gpus("8")}, {10, 20, gpus("4")}, {10, 20, times(1.3)}}, result.Regressed, 1, 1, "gpus"},
		{"a config named after its version", []change{{0, 10, config("v1")}, {10, 20, config("v2")}, {10, 20, times(1.3)}}, result.Regressed, 1,
			1, "v2"},
		{"configs that take turns", []change{{0, 20, config("a")}, {5, 10, config("b")}, {5, 10, times(2)}}, result.NoneRegressed, 2, 0, "n6"},
		{"two configs a night", []change{{0, 20, config("a")}, {10, 20, rival}}, result.NoneRegressed, 2, 0, "n11"},
		{"replies cut short", []change{{0, 10, replies(64, 32)}, {10, 20, replies(64, 8)}, {10, 20, times(0.5)}}, result.LengthsChanged, 1, 0,
			"n11"},
		{"cut short last night", []change{{0, 19, replies(64, 32)}, {19, 20, replies(64, 8)}}, result.LengthsChanged, 1, 0, "n20"},
		{"cut short and mended", []change{{0, 20, replies(64, 32)}, {8, 14, replies(64, 8)}, {8, 14, times(0.5)}}, result.NoneRegressed, 1, 0,
			"n9"},
		{"cut by less than one run can show", []change{{0, 10, replies(4, 32)}, {10, 20, replies(4, 23)}, {10, 20, times(0.8)}},
			result.LengthsChanged, 1, 0, "n11"},
		{"much shorter, perhaps by chance", []change{{0, 19, replies(4, 32)}, {19, 20, replies(4, 20)}}, result.LastLengthsUnlike, 1, 0, "n20"},
		{"a worsening that cut replies would hide", []change{{0, 15, replies(64, 32)}, {10, 15, times(1.3)}, {15, 20, replies(64, 8)}},
			result.Regressed, 1, 1, "n11"},
		{"failures are the finding", []change{{0, 19, replies(64, 32)}, {19, 20, replies(64, 8)}, {19, 20, failing}}, result.Regressed, 2, 1,
			"n20"},
		{"a time falls to 0", []change{{10, 20, times(0)}}, result.FellToZero, 1, 0, "n11"},
		{"a time was 0 for a week", []change{{6, 13, times(0)}}, result.NoneRegressed, 1, 0, "n7"},
		{"workloads rounded apart", []change{{0, 20, imported(204.5, 200)}, {10, 18, imported(205.4, 210)}, {10, 20, times(1.3)}},
			result.Regressed, 1, 1, "n11"},
		{"another imported workload", []change{{0, 10, imported(204.5, 200)}, {10, 20, imported(20, 20)}, {10, 20, times(1.3)}},
			result.NoneRegressed, 2, 0, "workload"},
		{"undecided runs", []change{{10, 20, times(1.3)}, {10, 20, func(p *history.Part) {
			p.Comments = []bf.Pair{{Key: bf.KeyStatus, Value: string(result.Undecided)}}
		}}}, result.Regressed, 1, 1, "n11"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := nightsOf(bf.TPOTP50, levelsOf(20, 1))
			for _, c := range tc.changes {
				for _, run := range h.Runs[c.from:c.to] {
					c.edit(&run.Parts[0])
				}
			}
			v, err := trendOf(t, h, "")
			require.NoError(t, err)
			assert.Equal(t, tc.why, v.Why.Kind)
			assert.Len(t, v.Series, tc.series)
			moves, named := 0, []string{v.Why.Run}
			for _, f := range v.Findings {
				named = append(named, f.Run, f.Config, f.Name)
			}
			for _, s := range v.Series {
				moves, named = moves+len(s.Changes), append(named, s.Since)
			}
			assert.Equal(t, tc.moves, moves)
			assert.Contains(t, named, tc.names)
		})
	}
}

func TestARunWithSeveralStartsIsOnePoint(t *testing.T) {
	h := nightsOf(bf.TPOTP50, levelsOf(6, 1))
	last := &h.Runs[5].Parts[0]
	last.Results = nil
	for start, value := range []float64{0.9, 1.02, 1.3} {
		last.Results = append(last.Results, bf.Result{Name: "S", Start: start + 1, Values: []bf.Value{{Value: value, Unit: bf.TPOTP50}}})
	}
	v, err := trendOf(t, h, "")
	require.NoError(t, err)
	require.Len(t, v.Series[0].Points, 6)
	assert.InDelta(t, math.Cbrt(0.9*1.02*1.3), v.Series[0].Points[5].Value, 1e-12)
}

func TestChanceInLengthsLeavesATrendWhole(t *testing.T) {
	t.Parallel()
	const months, nights = 100, 30
	rng := rand.New(rand.NewPCG(1, 1))
	leftOut, undecided := 0, 0
	for month := range months {
		trials, replies := []int{1, 5}[month%2], []int{64, 16}[month%2]
		h := nightsOf(bf.TPOTP50, levelsOf(nights, 1))
		for _, run := range h.Runs {
			p := &run.Parts[0]
			speed := p.Results[0].Values[0]
			p.Results = nil
			for range trials {
				sum := 0.0
				for range replies {
					sum += 1 + 30*rng.ExpFloat64()
				}
				p.Results = append(p.Results, bf.Result{Name: "S", Values: []bf.Value{
					speed, {Value: float64(replies), Unit: bf.Replies}, {Value: sum / float64(replies), Unit: bf.ReplyLength},
				}})
			}
		}
		v, err := trendOf(t, h, "")
		require.NoError(t, err)
		require.Len(t, v.Series, 1)
		if len(v.Series[0].Points) < nights {
			leftOut++
		}
		if v.Outcome != result.Passed {
			undecided++
		}
	}
	t.Logf("of %d months, %d lose a run and %d do not pass", months, leftOut, undecided)
	assert.LessOrEqual(t, leftOut, 3)
	assert.LessOrEqual(t, undecided, 2)
}
