// These fits share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package predict

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/internal/corpus"
)

// Three rates are well spread if there is one from each third of the eight.
func TestThreeRatesOfTheReferencePredictTheOtherFive(t *testing.T) {
	s, err := surface.Read(corpus.Path(t, "data/reference-surface.json"))
	require.NoError(t, err)
	all, err := LoadsOf(s.Source)
	require.NoError(t, err)
	var worstTTFT, worstTPOT float64
	agreed, verdicts, fewest := 0, 0, 20
	for _, name := range []string{"tp4_mns64_mbt8192", "tp8_mns64_mbt8192"} { // the other six repeat these, request by request
		loads := all[name]
		for i := range 18 {
			chosen := []int{i % 3, 3 + i/3%2, 5 + i/6}
			m := fitOnly(t, []Load{loads[chosen[0]], loads[chosen[1]], loads[chosen[2]]}, LimitsOf(s.Run, s.Run.Config(name)))
			before := agreed
			for j, rate := range s.Contract.Rates {
				if slices.Contains(chosen, j) {
					continue
				}
				p, err := m.Play(jobOf(t, "2048", "128", rate, 64), s.Contract.SLO)
				require.NoError(t, err)
				want := s.Ranking.Load(name, rate).Summary
				ttft, tpot := miss(p.Summary.TTFT.P50, want.TTFT.P50), miss(p.Summary.TPOT.P50, want.TPOT.P50)
				assert.LessOrEqual(t, tpot, 0.10, "TPOT of %s at %v from %v", name, rate, chosen)
				assert.LessOrEqual(t, ttft, 0.15, "TTFT of %s at %v from %v", name, rate, chosen)
				worstTTFT, worstTPOT = max(worstTTFT, ttft), max(worstTPOT, tpot)
				for tier := range want.Tiers {
					verdicts++
					if want.Tiers[tier].Feasible == p.Summary.Tiers[tier].Feasible {
						agreed++
					}
				}
			}
			fewest = min(fewest, agreed-before)
		}
	}
	t.Logf("worst median: TPOT %.1f%%, TTFT %.1f%%; %d of %d verdicts agree, and at least %d of 20 in each fit", 100*worstTPOT,
		100*worstTTFT, agreed, verdicts, fewest)
	assert.GreaterOrEqual(t, fewest, 19)
}

// A gpuLoad is a row of the table with a constant rate.
type gpuLoad struct {
	input, output, place int // place counts the rates of one shape, from 0 to 7
	rate, seconds        float64
	ttft, tpot           record.Millis
}

func gpuLoads(t *testing.T) (loads []gpuLoad) {
	file, err := os.Open(corpus.Path(t, "data/gpu/llama-3.1-8b-vllm.csv"))
	require.NoError(t, err)
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	require.NoError(t, err)
	for _, row := range rows {
		if row[2] != "constant" {
			continue
		}
		number := func(column string) float64 {
			v, err := strconv.ParseFloat(row[slices.Index(rows[0], column)], 64)
			require.NoError(t, err)
			return v
		}
		loads = append(loads, gpuLoad{
			int(number("input_tokens")), int(number("output_tokens")), len(loads) % 8, number("offered_rate"), number("seconds"),
			record.Millis(number("ttft_p50_ms")), record.Millis(number("tpot_p50_ms")),
		})
	}
	return loads
}

// play returns the requests that would have ended in time. A load of short replies is steady long before its end, and is cut there.
func (g gpuLoad) play(t *testing.T, m Model) (sent, inTime []record.Request) {
	spread := func(n int) string { return fmt.Sprintf("uniform:%d:%d", n/2, n*3/2) }
	job := jobOf(t, spread(g.input), spread(g.output), g.rate, 0)
	job.Duration = min(traffic.Seconds(g.seconds), time.Duration(g.output)*300*time.Millisecond)
	p, err := m.Play(job, anySLO)
	require.NoError(t, err)
	return p.Records, slices.DeleteFunc(slices.Clone(p.Records), func(r record.Request) bool { return r.Finished() > record.Of(job.Duration) })
}

// The table has no records, so each request of a fitted load is given the load's medians.
// The loads were chosen by rule before any fit: the table's four corners and two middle shapes, each at its 2nd and 6th rate.
func TestTwelveLoadsOfARealGPUPredictTheOthers(t *testing.T) {
	shapes := [][2]int{{64, 64}, {64, 4096}, {4096, 64}, {4096, 4096}, {256, 1024}, {1024, 256}}
	var fitted []Load
	var others []gpuLoad
	for _, g := range gpuLoads(t) {
		if !slices.Contains(shapes, [2]int{g.input, g.output}) || g.place != 1 && g.place != 5 {
			others = append(others, g)
			continue
		}
		records, _ := g.play(t, Model{Cost: batch.Cost{Step: time.Microsecond}})
		for i := range records {
			r := &records[i]
			r.TTFT, r.TPOT, r.E2E = g.ttft, g.tpot, g.ttft+g.tpot*record.Millis(r.OutputTokens-1)
		}
		fitted = append(fitted, Load{Records: records, Partial: true})
	}
	require.Len(t, fitted, 12)
	require.Len(t, others, 116)
	m := fitOnly(t, fitted, batch.Limits{MaxSeqs: 512}) // the most that the table ever has in flight

	var ttft, tpot, busyTTFT, busyTPOT []float64
	for _, g := range others {
		_, records := g.play(t, m)
		var first, later []float64
		for _, r := range records {
			first, later = append(first, float64(r.TTFT)), append(later, float64(r.TPOT))
		}
		ttft, tpot = append(ttft, miss(record.Millis(middle(first)), g.ttft)), append(tpot, miss(record.Millis(middle(later)), g.tpot))
		if g.place >= 6 {
			busyTTFT, busyTPOT = append(busyTTFT, ttft[len(ttft)-1]), append(busyTPOT, tpot[len(tpot)-1])
		}
	}
	t.Logf("median error: TPOT %.1f%%, TTFT %.1f%%; at the two highest rates %.1f%% and %.1f%%; worst %.0f%% and %.0f%%",
		100*middle(tpot), 100*middle(ttft), 100*middle(busyTPOT), 100*middle(busyTTFT), 100*slices.Max(tpot), 100*slices.Max(ttft))
	assert.LessOrEqual(t, middle(tpot), 0.08)
	assert.LessOrEqual(t, middle(ttft), 0.15)
}

func middle(values []float64) float64 { return median(slices.Sorted(slices.Values(values))) }
