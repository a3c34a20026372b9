package surface

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

// abc returns a sweep of up to three configs, from their ladders parted by spaces.
func abc(t *testing.T, ladders string) *Surface {
	t.Helper()
	var configs []ladder
	for i, loads := range strings.Fields(ladders) {
		configs = append(configs, ladder{"abc"[i : i+1], 1, loads})
	}
	return sweep(t, []float64{1, 2, 3, 4}, configs...)
}

func TestFidelityOfRankings(t *testing.T) {
	t.Parallel()
	undefined := math.NaN()
	for _, row := range []struct {
		name, predicted, measured string
		counts                    [3]int // agreed, falsely feasible, falsely infeasible
		correlation, lost         float64
		best                      string // the predicted best configs
	}{
		{"exact", "PFFF PPFF PPPF", "PFFF PPFF PPPF", [3]int{12, 0, 0}, 1, 0, "c"},
		{"reversed", "PFFF PPFF PPPF", "PPPF PPFF PFFF", [3]int{8, 2, 2}, -1, 2.0 / 3, "c"},
		{"a tie takes the worst", "PFFF PPPF PPPF", "PFFF PPFF PPPF", [3]int{11, 1, 0}, math.Sqrt(3) / 2, 1.0 / 3, "bc"},
		{"the pick holds nothing", "PPFF PFFF", "FFFF PFFF", [3]int{6, 2, 0}, -1, 1, "a"},
		{"all predicted alike", "PFFF PFFF", "PFFF PPFF", [3]int{7, 0, 1}, undefined, 0.5, "ab"},
		{"none predicted feasible", "FFFF FFFF", "PFFF PPFF", [3]int{5, 0, 3}, undefined, undefined, ""},
		{"none measured feasible", "PFFF PPFF", "FFFF FFFF", [3]int{5, 3, 0}, undefined, undefined, "b"},
		{"the pick never ran", "PFFF PPFF", "PFFF ----", [3]int{4, 0, 0}, undefined, undefined, "b"},
		{"invalid is no disagreement", "PFFF PPFF", "PIFF PPFF", [3]int{7, 0, 0}, 1, 0, "b"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			f, err := Compare(abc(t, row.predicted), abc(t, row.measured))
			require.NoError(t, err)
			got := f.Tiers[0]
			assert.Equal(t, row.counts, [3]int{got.Agreed, got.FalseFeasible, got.FalseInfeasible})
			for figure, want := range map[**float64]float64{&got.Correlation: row.correlation, &got.CapacityLost: row.lost} {
				if math.IsNaN(want) {
					assert.Nil(t, *figure)
				} else if assert.NotNil(t, *figure) {
					assert.InDelta(t, want, **figure, 1e-9)
				}
			}
			assert.Equal(t, row.best, strings.Join(got.PredictedBest, ""))
			messagetest.Assert(t, f, "")
			_, err = json.Marshal(f)
			assert.NoError(t, err)
		})
	}
}

func TestFidelityOfLatencies(t *testing.T) {
	t.Parallel()
	measured := oneLoad(t, contract(1), 64, 64, func(r *record.Request) {
		switch {
		case r.Index < 4:
			r.Status = record.Timeout
		case r.Index%2 == 0:
			r.Wait, r.TPOT = 100, 30
		default:
			r.TPOT = 10
		}
	})
	predicted := oneLoad(t, contract(1), 64, 0, nil)
	predicted.entries[0].Loads[0].TraceHash, measured.entries[0].Loads[0].TraceHash = "t", "t"
	f, err := Compare(predicted, measured)
	require.NoError(t, err)
	assert.Equal(t, LatencyError{60, new(50.0), new(1.0 / 3), new(-50.0)}, f.TTFT)
	assert.Equal(t, LatencyError{60, new(10.0), new(0.5), new(0.0)}, f.TPOT)
	assert.Equal(t, f.TPOT, f.Tiers[0].TPOT)

	f, err = Compare(abc(t, "PPFF"), abc(t, "PFFF"))
	require.NoError(t, err)
	assert.Equal(t, new(7.5), f.TPOT.MeanAbs)
	assert.Equal(t, new(15.0), f.Tiers[0].TPOT.MeanAbs, "loads that fail on both sides are left out")
}

func TestFidelityRefusesAnotherExperiment(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*Surface){
		"output_tokens … 128 … null":                   func(s *Surface) { s.Contract.OutputTokens = 0 },
		"prefix_caching … false … true":                func(s *Surface) { s.Contract.PrefixCaching = true },
		"rates … [1 2 3 4] … [1 2]":                    func(s *Surface) { s.Contract.Rates = []float64{1, 2} },
		"requests_per_anchor … 64 … 65":                func(s *Surface) { s.Contract.Requests++ },
		"target_pass_rate … 0.95 … 1":                  func(s *Surface) { s.Contract.SLO.PassRate = 1 },
		"ttft_slo_ms … TTFT 1256 ms … TTFT 1000 ms":    func(s *Surface) { s.Contract.SLO.Limits[slo.TTFT].PerToken = 0 },
		"tpot_slos_ms … [TPOT 40 ms] … [TPOT 1000 ms]": func(s *Surface) { s.Contract.SLO.Limits[slo.TPOT].Base = time.Second },
		"none … E2E 1s":                                func(s *Surface) { s.Contract.SLO.Limits[slo.E2E].Base = time.Second },
		"none … x … E2E 1s": func(s *Surface) {
			s.Contract.SLO.Classes = []slo.Class{{Name: "x", Limits: slo.Limits{slo.E2E: {Base: time.Second}}}}
		},
		"(only predicted) config a":     func(s *Surface) { s.entries[0].Config.Name = "z" },
		"(only measured) config z":      func(s *Surface) { s.entries[0].Config.Name = "z" },
		"GPUs … 1 … 2":                  func(s *Surface) { s.entries[0].Config.GPUs = 2 },
		"mns … 64 … 32":                 func(s *Surface) { s.entries[0].Config.Params = []byte(`{"mns":32}`) },
		"trace_sha256 … 2/s … 2 … none": func(s *Surface) { s.entries[0].Loads[1].TraceHash = "" },
	} {
		predicted, measured := abc(t, "PPFF"), abc(t, "PPFF")
		predicted.entries[0].Config.Params = []byte(`{"mns":64}`)
		change(measured)
		_, err := Compare(predicted, measured)
		messagetest.Assert(t, err, want)
	}
}

func TestFidelityTakesTheSameExperimentInOtherWords(t *testing.T) {
	t.Parallel()
	predicted, err := Read(referencePath)
	require.NoError(t, err)
	measured := reread(t, predicted)
	measured.Contract.SLO.Limits[slo.TTFT] = contract().SLO.Limits[slo.TTFT]
	var keys map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(measured.entries[0].Config.Params, &keys))
	keys["gpus"], keys["mns"] = []byte("4"), []byte(`"64"`)
	delete(keys, "num_gpu_blocks")
	measured.entries[0].Config.Params, err = json.Marshal(keys)
	require.NoError(t, err)

	f, err := Compare(predicted, measured)
	require.NoError(t, err)
	messagetest.Assert(t, strings.Join(f.Notes, "\n"), "num_gpu_blocks")
	assert.Equal(t, 64, f.Tiers[1].Agreed)
	assert.Equal(t, new(1.0), f.Tiers[1].Correlation)
}
