// These fits share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package predict

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/importer"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A grid is the closed loops of one deployment, by the length of their prompts and then by their concurrency.
type grid struct {
	name string
	rows [][]Load
}

// gridsOf imports a folder of Scicom-AI-Enterprise-Organization/llm-benchmaq, whose checkout BENCHMAQ_DIR names.
func gridsOf(t *testing.T, folder string) (grids []grid) {
	root := os.Getenv("BENCHMAQ_DIR")
	if root == "" {
		t.Skip("BENCHMAQ_DIR is unset: this study reads real files that are not in the repository")
	}
	paths, err := filepath.Glob(filepath.Join(root, "benchmarks", "vllm", folder, "*.json"))
	require.NoError(t, err)
	options := importer.Options{Requests: true}
	imported, err := importer.Import(paths, options)
	require.NoError(t, err)
	run, records, err := imported.AsRun(anySLO, options)
	require.NoError(t, err)
	for _, c := range run.Configs {
		loads := lo.FilterMap(run.Loads, func(l *result.Load, i int) (Load, bool) { return LoadOf(l, records[i]), l.Config == c.Name })
		if rows := lo.PartitionBy(loads, promptOf); len(rows[0]) > 1 { // a variant of Llama was measured at one concurrency alone
			grids = append(grids, grid{filepath.Base(folder) + " " + c.Name, rows})
		}
	}
	return grids
}

func promptOf(l Load) int { return l.Records[0].InputTokens }

// at returns the load at so many quarters of the way along the lengths and along the concurrencies.
func (g grid) at(length, concurrency int) Load {
	row := g.rows[length*(len(g.rows)-1)/4]
	return row[concurrency*(len(row)-1)/4]
}

func corners(g grid) []Load {
	return []Load{g.at(0, 0), g.at(0, 4), g.at(2, 2), g.at(4, 0), g.at(4, 4)}
}

func drawn(seed uint64) func(grid) []Load {
	return func(g grid) []Load {
		all := lo.Flatten(g.rows)
		return lo.Map(rand.New(rand.NewPCG(seed, 0)).Perm(len(all))[:5], func(i, _ int) Load { return all[i] })
	}
}

func closedLoop(t *testing.T, l Load) traffic.Job {
	source, err := l.Source(workload.Class{})
	require.NoError(t, err)
	return traffic.Job{Shape: traffic.Shape{Concurrency: l.Concurrency, Requests: len(l.Records)}, Source: source}
}

// A score is how the predictions of some loads fared. Each load has a verdict under each of 48 SLOs.
type score struct {
	ttft, tpot                             []float64 // signed errors of the median
	withinTTFT, withinTPOT                 int
	verdicts, unsure, wrongRed, wrongGreen int
}

func (s score) plus(o score) score {
	return score{
		slices.Concat(s.ttft, o.ttft), slices.Concat(s.tpot, o.tpot), s.withinTTFT + o.withinTTFT, s.withinTPOT + o.withinTPOT,
		s.verdicts + o.verdicts, s.unsure + o.unsure, s.wrongRed + o.wrongRed, s.wrongGreen + o.wrongGreen,
	}
}

func typical(errors []float64) float64 {
	return middle(lo.Map(errors, func(e float64, _ int) float64 { return math.Abs(e) }))
}

func (s score) String() string {
	n := float64(len(s.ttft))
	return fmt.Sprintf("%.0f loads: TPOT %.1f%%, TTFT %.1f%% (signed %+.0f%%); within %.0f%% and %.0f%%; "+
		"of %d verdicts %.0f%% unsure, %d wrong misses, %d wrong passes", n, 100*typical(s.tpot), 100*typical(s.ttft), 100*middle(s.ttft),
		100*float64(s.withinTPOT)/n, 100*float64(s.withinTTFT)/n, s.verdicts, 100*float64(s.unsure)/float64(s.verdicts), s.wrongRed, s.wrongGreen)
}

// scoreOf fits a model to some loads of a grid, and predicts the others.
func scoreOf(t *testing.T, g grid, fitted []Load) (m Model, s score) {
	m, _, err := Fit(fitted, batch.Limits{})
	require.NoError(t, err, g.name)
	for _, l := range lo.Flatten(g.rows) {
		if slices.ContainsFunc(fitted, func(f Load) bool { return f.Name == l.Name }) {
			continue
		}
		p, err := m.Predict(closedLoop(t, l), anySLO)
		require.NoError(t, err)
		measured := Prediction{Records: l.Records, Job: p.Job}
		measured.judge(anySLO)
		compare := func(errors *[]float64, within *int, got, want record.Millis, stated float64) {
			*errors = append(*errors, float64(got/want)-1)
			*within += lo.Ternary(float64(max(got/want, want/got)) <= 1+stated, 1, 0)
		}
		compare(&s.ttft, &s.withinTTFT, p.Summary.TTFT.P50, measured.Summary.TTFT.P50, m.HeldOut.BoundTTFT)
		compare(&s.tpot, &s.withinTPOT, p.Summary.TPOT.P50, measured.Summary.TPOT.P50, m.HeldOut.BoundTPOT)
		for _, ttft := range []time.Duration{100 * ms, 200 * ms, 500 * ms, 1000 * ms, 2000 * ms, 5000 * ms, 10000 * ms, 30000 * ms} {
			terms := slo.SLO{PassRate: 0.95, Limits: slo.Limits{slo.TTFT: {Base: ttft}, slo.TPOT: {Base: 10 * ms}}}
			terms.Tiers = []time.Duration{20 * ms, 30 * ms, 50 * ms, 100 * ms, 200 * ms}
			p.judge(terms)
			measured.judge(terms)
			for i, got := range p.Summary.Tiers {
				s.verdicts++
				switch want := measured.Summary.Tiers[i].Feasible; {
				case got.Unsure:
					s.unsure++
				case got.Feasible && !want:
					s.wrongGreen++
				case !got.Feasible && want:
					s.wrongRed++
				}
			}
		}
	}
	t.Logf("  %s: %v; stated %.0f%% and %.0f%%; %+v, planning ahead: %t", g.name, s, 100*m.HeldOut.BoundTPOT, 100*m.HeldOut.BoundTTFT,
		m.Limits, m.Cost.PlanAhead)
	return m, s
}

func TestFiveLoadsOnH100sPredictTheOthers(t *testing.T) {
	var grids []grid
	for _, model := range []string{"Llama-3.1-70B", "Qwen3-8B", "Qwen3-14B", "Qwen3-32B"} {
		grids = append(grids, gridsOf(t, "runpod_h100sxm/"+model)...)
	}
	for _, choice := range []struct {
		name string
		five func(grid) []Load
	}{
		{"corners", corners},
		{"diagonal", func(g grid) []Load { return lo.Times(5, func(i int) Load { return g.at(i, i) }) }},
		{"drawn 1", drawn(1)},
		{"drawn 2", drawn(2)},
	} {
		t.Run(choice.name, func(t *testing.T) {
			var all score
			for _, g := range grids {
				_, s := scoreOf(t, g, choice.five(g))
				all = all.plus(s)
			}
			t.Log(all)
			assert.LessOrEqual(t, typical(all.tpot), 0.10)
			assert.LessOrEqual(t, typical(all.ttft), 0.25)
			assert.GreaterOrEqual(t, 5*min(all.withinTPOT, all.withinTTFT), 4*len(all.ttft))
			assert.Zero(t, all.wrongGreen)
			assert.Less(t, 2*all.unsure, all.verdicts)
		})
	}
}

// These servers run out of KV cache, of which their hybrid models also take a fixed part for each sequence. The model lacks that.
// A capacity is held against the most requests a second that any closed loop got.
func TestLoadsOnL40SPredictTheCapacity(t *testing.T) {
	var grids []grid
	for _, model := range []string{"Qwen3.6-27B", "Qwen3.6-27B-PP2", "Qwen3.6-35B-A3B", "Qwen3.6-35B-A3B-PP2"} {
		grids = append(grids, gridsOf(t, "tm-l40s/"+model)...)
	}
	light := func(g grid) []Load {
		return lo.Filter(lo.Flatten(g.rows), func(l Load, _ int) bool { return l.Concurrency <= 10 })
	}
	for name, choose := range map[string]func(grid) []Load{"corners": corners, "light": light} {
		t.Run(name, func(t *testing.T) {
			var all score
			var errors []float64
			within := 0
			for _, g := range grids {
				m, s := scoreOf(t, g, choose(g))
				all = all.plus(s)
				for _, row := range g.rows {
					most := lo.Max(lo.Map(row, func(l Load, _ int) float64 {
						measured := Prediction{Records: l.Records, Job: closedLoop(t, l)}
						measured.judge(anySLO)
						return measured.Summary.RequestRate
					}))
					c, err := m.CapacityRange(jobOf(t, fmt.Sprint(promptOf(row[0])), "128", 0, 0), anySLO)
					require.NoError(t, err)
					t.Logf("    %d tokens: %.2f/s (%.2f to %.2f) for %.2f", promptOf(row[0]), c.Rate, c.Low, c.High, most)
					errors, within = append(errors, c.Rate/most-1), within+lo.Ternary(c.Low <= most && most <= c.High, 1, 0)
				}
			}
			t.Logf("%v; capacity %+.0f%% to %+.0f%%, %d in range", all, 100*slices.Min(errors), 100*slices.Max(errors), within)
			assert.Len(t, errors, within)
			assert.Zero(t, all.wrongGreen)
		})
	}
}
