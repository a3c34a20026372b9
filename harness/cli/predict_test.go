// These fits share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// predictable returns a surface with one config of the reference, at three of its rates.
func predictable(t *testing.T) string {
	t.Helper()
	s, err := surface.Read(referenceSurface)
	require.NoError(t, err)
	source, run := s.Source, *s.Run
	source.Run, run.Configs, run.Loads, run.Settings.Rates = &run, run.Configs[:1], nil, []float64{0.4, 1.2, 3.2}
	for _, i := range []int{2, 4, 7} {
		run.Loads = append(run.Loads, s.Run.Loads[i])
	}
	small, err := surface.Of(source)
	require.NoError(t, err)
	small.Contract, small.Contract.Rates = s.Contract, run.Settings.Rates
	path := filepath.Join(t.TempDir(), "measured.json")
	require.NoError(t, result.WriteFile(path, small.Write))
	return path
}

func TestPredict(t *testing.T) {
	t.Parallel()
	measured := predictable(t)
	predict := func(t *testing.T, args ...string) (*surface.Surface, string) {
		out, _, err := runSurfaceCommand(predictCommand(), append(args, "--json")...)
		require.NoError(t, err)
		path := surfaceFile(t, out)
		s, err := surface.Read(path)
		require.NoError(t, err)
		return s, path
	}

	t.Run("other commands take it, and say what it is", func(t *testing.T) {
		_, path := predict(t, referenceSurface, "--config", "tp4_mns64_mbt8192", "--rates", "0.4,1.2,3.2")
		again, _, err := runSurfaceCommand(rankCommand(), path, "--json")
		require.NoError(t, err)
		run := ranked(t, surfaceFile(t, again)).Run
		require.True(t, run.Predicted)
		assert.Contains(t, again, "held_out_error")

		page, _, err := runSurfaceCommand(reportCommand(), path, "-o", "-")
		require.NoError(t, err)
		assert.Contains(t, page, report.Compose(verdict.Judge(run), report.Graphic).Simulated)
		assert.Contains(t, page, run.Notes[0])

		text, _, err := runSurfaceCommand(fidelityCommand(), path, measured, "--json")
		require.NoError(t, err)
		var f surface.Fidelity
		require.NoError(t, json.Unmarshal([]byte(text), &f))
		assert.Equal(t, 3, f.Loads)
		assert.Subset(t, f.Notes, run.Notes)
		for i, agreed := range []int{3, 2, 3, 2} { // the others are unsure
			assert.Equal(t, [3]int{agreed}, [3]int{f.Tiers[i].Agreed, f.Tiers[i].FalseFeasible, f.Tiers[i].FalseInfeasible}, f.Tiers[i].Key)
		}

		// At 1.2/s the slowest TPOT is 129 ms, and the model's error is under 10%.
		for limit, want := range map[string]result.Verdict{"110ms": result.Infeasible, "132ms": result.Unsure, "150ms": result.Feasible} {
			again, _, err := runSurfaceCommand(rankCommand(), path, "--json", "--tpot-slo", limit)
			require.NoError(t, err)
			assert.Equal(t, want, ranked(t, surfaceFile(t, again)).Ranking.Load("tp4_mns64_mbt8192", 1.2).Verdict())
			feasible := gjson.Get(again, "config_results.0.loads.1.slos.*.feasible").Raw
			assert.Equal(t, map[result.Verdict]string{result.Infeasible: "false", result.Unsure: "null", result.Feasible: "true"}[want], feasible)
		}

		_, _, err = runSurfaceCommand(predictCommand(), path)
		messagetest.Assert(t, err, "(a predicted input)")
	})

	t.Run("other lengths and limits", func(t *testing.T) {
		s, _ := predict(t, measured, "--rates", "1", "--input-tokens", "4096", "--max-seqs", "8")
		c := s.Run.Configs[0]
		assert.Equal(t, "tp4_mns64_mbt8192+max_seqs=8", c.Name)
		assert.Equal(t, "8", c.Parameters()["mns"])
		assert.Equal(t, 4096, s.Contract.InputTokens)
		assert.Greater(t, s.Run.Loads[0].Summary.TTFT.P50.Duration(), 10*time.Second, "8 sequences serve about 0.5/s")
		longer := result.Finding{Kind: result.OutOfRange, Name: "prompt", Value: 4096, Against: 2048}
		assert.Contains(t, strings.Join(s.Run.Notes, "\n"), wording.Clause(longer))
	})

	t.Run("a workload", func(t *testing.T) {
		s, _ := predict(t, measured, "--rates", "0.5", "--workload", "mixed", "--requests", "20", "--arrival", "poisson")
		assert.Contains(t, s.Contract.Workload, "chat")
		arrivals := 0
		for r, err := range s.Records {
			require.NoError(t, err)
			if r.Turn <= 1 {
				arrivals++
			}
		}
		assert.Equal(t, 20, arrivals, "a conversation arrives once")
	})

	t.Run("a trace at its own pace", func(t *testing.T) {
		trace := converterInput(t, "arrived_at,num_prefill_tokens,num_decode_tokens\n0,2000,16\n1,2000,8\n4,2000,24\n")
		s, _ := predict(t, measured, "--trace", trace)
		assert.Equal(t, []float64{0.5}, s.Contract.Rates)
		assert.Equal(t, 3, s.Run.Loads[0].Summary.Requests)
	})

	t.Run("a trace's capacity must be sustained, under the limit that is asked for", func(t *testing.T) {
		rows := "arrived_at,num_prefill_tokens,num_decode_tokens,slo_ttft_ms\n"
		for i := range 400 {
			rows += fmt.Sprintf("%d,2048,128,600000\n", i)
		}
		capacity := func(args ...string) float64 {
			args = append(args, measured, "--json", "--capacity", "--name", "it", "--tpot-slo", "1s", "--max-seqs", "4", "--rates", "1")
			out, _, err := runSurfaceCommand(predictCommand(), args...)
			require.NoError(t, err)
			var s struct{ Models map[string]fitted }
			require.NoError(t, json.Unmarshal([]byte(out), &s))
			return s.Models["it"].Capacity.Rate
		}
		trace := converterInput(t, rows)
		assert.InEpsilon(t, capacity("--ttft-slo", "10m"), capacity("--trace", trace), 0.05)
		assert.Zero(t, capacity("--trace", trace, "--ttft-slo", "1ms"))
	})

	t.Run("a short trace gives only a bound on the capacity", func(t *testing.T) {
		capacity := func(n int) (string, error) {
			rows := "arrived_at,num_prefill_tokens,num_decode_tokens\n"
			for i := range n {
				rows += fmt.Sprintf("%d,128,128\n", i)
			}
			out, _, err := runSurfaceCommand(predictCommand(), measured, "--capacity", "--tpot-slo", "1s", "--trace", converterInput(t, rows))
			return out, err
		}
		out, err := capacity(40)
		require.NoError(t, err)
		first, _, _ := strings.Cut(out, "\n\n")
		messagetest.Assert(t, regexp.MustCompile(`\d+\.\d+`).ReplaceAllString(first, "N"), "(a lower bound) tp4_mns64_mbt8192")
		_, err = capacity(3)
		messagetest.Assert(t, err, "(three rows) --capacity")
	})

	t.Run("limits that were not measured are extrapolation", func(t *testing.T) {
		s, _ := predict(t, measured, "--rates", "0.4", "--max-batched-tokens", "64", "--kv-tokens", "5000")
		for _, f := range []result.Finding{{Kind: result.KVUnmeasured}, {Kind: result.OutOfRange, Name: "step", Value: 64, Against: 8192}} {
			assert.Contains(t, strings.Join(s.Run.Notes, "\n"), wording.Clause(f))
		}
	})

	t.Run("no command is offered for configs that may not exist", func(t *testing.T) {
		out, _, err := runSurfaceCommand(predictCommand(), referenceSurface, "--rates", "0.1", "--requests", "4", "--max-seqs", "8", "--json")
		require.NoError(t, err)
		var got struct{ Best map[string]result.Best }
		require.NoError(t, json.Unmarshal([]byte(out), &got))
		assert.NotEmpty(t, got.Best["tpot_120ms"].Contenders)
		assert.Empty(t, got.Best["tpot_120ms"].Command)
	})

	t.Run("text, and a model for the simulator", func(t *testing.T) {
		model := filepath.Join(t.TempDir(), "model.json")
		text, _, err := runSurfaceCommand(predictCommand(), referenceSurface, "--config", "tp4_mns64_mbt8192", "--rates", "0.4,8",
			"--requests", "128", "--max-seqs", "128", "--name", "a\x1b[2Jb", "--capacity", "--tpot-slo", "150ms", "--save", model)
		require.NoError(t, err)
		assert.Regexp(t, `^.* 1\.\d+/.*\n\nRANKING: `, text)
		assert.Regexp(t, `2Jb +8 +\d+\.\d%`, text, "the errors of the model")
		assert.Regexp(t, `rate=0\.4 .* `+figure.Word(result.Feasible)+`\n.*rate=8 .* `+figure.Word(result.Infeasible), text)
		assert.NotContains(t, text, "\x1b")

		cfg, err := simOptions{fitted: model, config: sim.Config{MaxBatchedTokens: 512}}.resolve()
		require.NoError(t, err)
		assert.InEpsilon(t, 90*time.Millisecond, cfg.StepTime, 0.1)
		assert.Equal(t, []int{128, 512}, []int{cfg.MaxSeqs, cfg.MaxBatchedTokens})
		_, err = simOptions{fitted: model, config: sim.Config{TPOT: time.Second}}.resolve()
		messagetest.Assert(t, err, "--fitted")
		_, err = simOptions{fitted: measured}.resolve()
		messagetest.Assert(t, err, "--fitted … slobench-surface-v1")
	})

	t.Run("bad input", func(t *testing.T) {
		text, err := os.ReadFile(measured)
		require.NoError(t, err)
		otherArrivals := surfaceFile(t, strings.ReplaceAll(string(text), `"trace_sha256":"`, `"trace_sha256":"0`))
		for cause, args := range map[string][]string{
			"--rates … [NaN]":             {measured, "--rates", "NaN"},
			"100":                         {measured, "--rates", "1" + strings.Repeat(",1", 100)},
			"--requests … 100001":         {measured, "--requests", "100001"},
			"--concurrency … [0]":         {measured, "--concurrency", "0"},
			"--rates … --concurrency":     {measured, "--rates", "1", "--concurrency", "1"},
			"--max-seqs … 0":              {measured, "--max-seqs", "0"},
			"(trace and lengths) --trace": {measured, "--trace", "t", "--input-tokens", "5"},
			"--workload":                  {measured, "--workload", "none-such"},
			"tp4":                         {measured, "--config", "tp2"},
			"--config":                    {referenceSurface, "--save", "model.json"},
			"(saving over a run)":         {measured, "--save", measured},
			"(too many tokens) 100":       {measured, "--output-tokens", "200000", "--requests", "1000"},
			"(one load) 2":                {surfaceFile(t, oneRequestSurface)},
			"trace_sha256":                {otherArrivals},
		} {
			_, _, err := runSurfaceCommand(predictCommand(), args...)
			messagetest.Assert(t, err, cause)
		}
	})
}

func TestAnotherToolsResultsArePredictedOnceImported(t *testing.T) {
	t.Parallel()
	const folder = "testdata/vllm-detailed"
	paths := []string{folder + "/rate1.json", folder + "/rate8.json"}
	for _, args := range [][]string{{folder}, paths[:1], paths} {
		_, _, err := runSurfaceCommand(predictCommand(), args...)
		messagetest.Assert(t, err, "slobench import --out DIR "+args[0])
	}
	dir := filepath.Join(t.TempDir(), "run")
	_, _, err := runSurfaceCommand(importCommand(), append(paths, "--out", dir)...)
	require.NoError(t, err)

	args := []string{dir, "--concurrency", "1,50,500", "--tpot-slo", "150ms"}
	out, _, err := runSurfaceCommand(predictCommand(), append(args, "--json")...)
	require.NoError(t, err)
	var got struct{ Loads []result.Load }
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	require.Len(t, got.Loads, 3)
	for i, want := range []result.Verdict{result.Feasible, result.Unsure, result.Infeasible} {
		l := got.Loads[i]
		assert.Equal(t, want, l.Summary.Verdict, l.Name)
		assert.Equal(t, want == result.Feasible, l.Summary.Tiers[0].Feasible, l.Name)
		assert.InEpsilon(t, l.Concurrency, l.Summary.RequestRate*l.Summary.E2E.Mean.Seconds(), 0.1, "by Little's law")
	}
	assert.InEpsilon(t, 20, float64(got.Loads[0].Summary.TPOT.P50), 0.1, "as measured at 1/s, where requests do not overlap")
	assert.NotEmpty(t, gjson.Get(out, "loads.2.extrapolated").Array())

	text, _, err := runSurfaceCommand(predictCommand(), args...)
	require.NoError(t, err)
	assert.Regexp(t, `concurrency=50 .* `+figure.Word(result.Unsure)+`\n`, text)

	out, _, err = runSurfaceCommand(predictCommand(), dir, "--concurrency", "1,4", "--input-tokens", "100000", "--json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, 40*time.Millisecond, got.Loads[0].SLO.Limits[slo.TPOT].Base, "a run with no limit gets the default ones")
	assert.False(t, got.Loads[1].Summary.Tiers[0].Feasible)
}

func TestTheSurfaceOfADefaultSweepCanBeFitted(t *testing.T) {
	t.Parallel()
	truth := predict.Model{Cost: batch.Cost{Step: 10 * time.Millisecond, Prefill: 40 * time.Microsecond, Decode: []time.Duration{1e6}}}
	truth.Seen = predict.Range{Batch: 1000, Held: 1e6}
	set, err := settings.Load([]string{"SLOBENCH_INPUT_TOKENS=512", "SLOBENCH_OUTPUT_TOKENS=32"}, ".", "")
	require.NoError(t, err)
	asked := sweep{classes: set.Workload, rates: []float64{1, 4, 8}, slo: set.SLO}
	asked.job.Shape = traffic.Shape{Requests: set.Requests, Budget: set.SearchBudget, Seed: 7, Arrival: &set.Arrival}
	asked.job.Source, err = workload.NewMix(t.Context(), set.Workload, 7)
	require.NoError(t, err)
	measured, err := predictSurface([]fitted{{config: &result.Config{Name: "a", GPUs: 1}, Model: truth}}, asked, nil)
	require.NoError(t, err)
	measured.Contract.Predicted = false
	path := filepath.Join(t.TempDir(), "measured.json")
	require.NoError(t, result.WriteFile(path, measured.Write))

	out, _, err := runSurfaceCommand(predictCommand(), path, "--json")
	require.NoError(t, err)
	predicted, err := surface.Read(surfaceFile(t, out))
	require.NoError(t, err)
	assert.Equal(t, set.Arrival, predicted.Contract.Arrival)
	for _, rate := range asked.rates {
		want, got := measured.Ranking.Load("a", rate), predicted.Ranking.Load("a", rate)
		assert.True(t, got.Grows(), rate)
		assert.InEpsilon(t, float64(want.Summary.TPOT.P50), float64(got.Summary.TPOT.P50), 0.1, rate)
	}
}
