package accuracy

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// BenchmarkHolds makes a default search on vLLM, and then sends the rate that it quoted for ten minutes.
// Those arrivals are a plain Poisson draw of their own, played as a trace, so they share nothing with the search's.
func BenchmarkHolds(b *testing.B) {
	l := newLab(b)
	for seed := range uint64(3) {
		b.Run(fmt.Sprint("seed=", seed+1), func(b *testing.B) {
			out, url := b.TempDir(), livetest.VLLM(b, livetest.Options{})
			l.runOn(b, "Capacity", out, "URL="+url, "SEED="+strconv.FormatUint(seed+1, 10))
			found := readJSON[struct {
				Capacity []struct{ Rate, Upper float64 }
			}](b, filepath.Join(out, "capacity", "run.json")).Capacity[0]
			require.Positive(b, found.Rate)

			var trace strings.Builder
			random := rand.New(rand.NewPCG(seed, 1000))
			for at := 0.0; at < 600; at += random.ExpFloat64() / found.Rate {
				fmt.Fprintf(&trace, `{"timestamp": %.3f, "input_length": 2048, "output_length": 128}`+"\n", 1000*at)
			}
			path := filepath.Join(out, "poisson.jsonl")
			require.NoError(b, os.WriteFile(path, []byte(trace.String()), 0o600))
			l.runOn(b, "Replay", out, "URL="+url, "TRACE="+path, "TRACE_UNIT=ms")
			sent := readJSON[struct {
				Loads []struct {
					Summary struct {
						Verdict  string
						Requests float64
						Tiers    []struct{ Passed float64 }
					}
				}
			}](b, filepath.Join(out, "replay", "run.json")).Loads[0].Summary
			b.ReportMetric(found.Rate, "quoted-req/s")
			b.ReportMetric(found.Upper, "upper-req/s")
			b.ReportMetric(sent.Requests, "requests")
			b.ReportMetric(100*sent.Tiers[0].Passed/sent.Requests, "slo-pass-%")
			require.Equal(b, "feasible", sent.Verdict)
		})
	}
}
