package accuracy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkTune holds Tune against a search of all twelve simulated configs, over real sockets and in real time.
func BenchmarkTune(b *testing.B) {
	l, out := newLab(b), b.TempDir()
	choose := func(suite string) (ratePerGPU, seconds, probing float64) {
		began := time.Now()
		l.runOn(b, suite, out, "PLAN=sim-tune")
		seconds = time.Since(began).Seconds()
		data, err := os.ReadFile(filepath.Join(out, strings.ToLower(suite), "run.json"))
		require.NoError(b, err)
		var run struct {
			Capacity []struct {
				Elapsed time.Duration `json:"elapsed_ns"`
			}
			Best struct {
				Config     string
				RatePerGPU float64 `json:"rate_per_gpu"`
				Contenders []string
			}
		}
		require.NoError(b, json.Unmarshal(data, &run))
		require.Positive(b, run.Best.RatePerGPU)
		for _, c := range run.Capacity {
			probing += c.Elapsed.Seconds()
		}
		b.Logf("%s: %+v in %.0f s, with %d starts", suite, run.Best, seconds, len(run.Capacity))
		return run.Best.RatePerGPU, seconds, probing
	}
	tuned, tuning, tuneProbes := choose("Tune")
	searched, searching, allProbes := choose("Capacity")
	b.ReportMetric(tuneProbes/allProbes, "server-time-ratio")
	b.ReportMetric(tuning/searching, "wall-time-ratio")
	b.ReportMetric(tuned/searched, "rate-ratio")
}
