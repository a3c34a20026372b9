package accuracy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

// gatePlan launches llama-server with each of two models.
const gatePlan = `
version: 1
side_by_side: true
concurrency: 1
output_check: false # the models differ on purpose
requests: 40
trials: 6
input_tokens: 32
output_tokens: 16
configs:
  - name: old
    baseline: true
    params: {file: %q}
    launch: &launch
      command: [%q, --model, "{file}", --alias, tiny, --host, 127.0.0.1, --port, "{port}",
        --ctx-size, "2048", --threads, "1", --cache-ram, "0", --offline]
  - name: new
    params: {file: %q}
    launch: *launch
`

// BenchmarkGate counts the verdicts of whole side-by-side gates on a real server, while the machine is disturbed.
func BenchmarkGate(b *testing.B) {
	server, l := livetest.Program(b, "llama-server"), newLab(b)
	old := livetest.Model(b, fixtures.Model{Blocks: 8})
	for _, layers := range []int{8, 9} {
		b.Run(fmt.Sprintf("layers=%d", layers), func(b *testing.B) {
			plan := filepath.Join(b.TempDir(), "plan.yaml")
			text := fmt.Sprintf(gatePlan, old, server, livetest.Model(b, fixtures.Model{Blocks: layers}))
			require.NoError(b, os.WriteFile(plan, []byte(text), 0o600))
			go takeACoreNowAndThen(b.Context().Done())

			outcomes, longest := map[string]float64{}, time.Duration(0)
			for seed := 1; b.Loop(); seed++ {
				began := time.Now()
				gate := l.gate(b, plan, seed)
				outcomes[gate.Outcome]++
				longest = max(longest, time.Since(began))
				fmt.Printf("# %v, %d starts, %s: %s\n", time.Since(began).Round(time.Second), gate.Comparisons[0].Starts, gate.Outcome, gate.Reason)
			}
			b.ReportMetric(longest.Seconds(), "longest-sec")
			for _, outcome := range []string{"passed", "failed", "undecided"} {
				b.ReportMetric(outcomes[outcome], outcome)
			}
		})
	}
}

type storedGate struct {
	Outcome, Reason string
	Comparisons     []struct {
		Starts int `json:"new_starts"`
	}
}

func (l lab) gate(b *testing.B, plan string, seed int) storedGate {
	cmd, dir := command(b, l.slobench, "run", "Regression"), b.TempDir()
	cmd.Env = append(cmd.Env, "SLOBENCH_PLAN="+plan, "SLOBENCH_OUT="+dir, fmt.Sprint("SLOBENCH_SEED=", seed))
	output, _ := cmd.CombinedOutput() // any verdict will do
	data, err := os.ReadFile(filepath.Join(dir, "regression", "run.json"))
	require.NoError(b, err, "%s", output)
	var run struct{ Gate storedGate }
	require.NoError(b, json.Unmarshal(data, &run))
	require.NotEmpty(b, run.Gate.Comparisons, "%s", output)
	return run.Gate
}

// takeACoreNowAndThen works and rests in turn, for 1 to 5 s each. It sweeps through memory, so that it also takes the caches.
func takeACoreNowAndThen(done <-chan struct{}) {
	random, memory := rand.New(rand.NewPCG(1, 1)), make([]byte, 64<<20)
	spell := func() time.Duration { return time.Second + time.Duration(random.Int64N(int64(4*time.Second))) }
	for {
		for until := time.Now().Add(spell()); time.Now().Before(until); {
			copy(memory, memory[len(memory)/2:])
		}
		select {
		case <-time.After(spell()):
		case <-done:
			return
		}
	}
}
