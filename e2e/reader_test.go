package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// stageReadersFiles puts into dir the files that the manual's commands take the reader to have.
func stageReadersFiles(t *testing.T, dir string) {
	t.Helper()
	put := func(name, content string) {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}

	sweep := filepath.Join(slobench(t, with(tiny, "SLOBENCH_PLAN=sim"), "run", "Sweep").exits(0).out, "sweep")
	for _, name := range []string{"nightly", "vllm", "sglang", "my-run"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, "results", name, "sweep"), os.DirFS(sweep)))
	}
	put("surface.json", read(t, filepath.Join(sweep, "surface.json")))
	put("predicted.json", read(t, filepath.Join(sweep, "surface.json")))

	// Figures to compare are made up, so that no verdict depends on this machine.
	for i, name := range []string{"old.txt", "new.txt", "results/monday/bench.txt", "results/tuesday/bench.txt",
		"results/wednesday/bench.txt", "results/new/bench.txt"} {
		var lines strings.Builder
		for trial := range 10 {
			fmt.Fprintf(&lines, "BenchmarkServing/rate=2 1 0.100%d%d ttft-p95-sec 1 slo-pass-ratio\n", trial, i)
		}
		put(name, lines.String())
	}
	for i, name := range []string{"latency.json", "old/latency.json", "new/latency.json"} {
		var latencies []string
		for trial := range 10 {
			latencies = append(latencies, fmt.Sprintf("2.00%d%d", trial, i))
		}
		put(name, `{"avg_latency": 2.005, "latencies": [`+strings.Join(latencies, ", ")+`],
			"percentiles": {"10": 2.001, "25": 2.002, "50": 2.005, "75": 2.007, "90": 2.008, "99": 2.009}}`)
	}

	put("upgrade.yaml", `
requests: 2
concurrency: 2
trials: 3
input_tokens: 32
output_tokens: 32
output_check: false
thresholds: default=off,ttft-p50=10000%
configs:
  - {name: old, baseline: true, launch: &launch {command: [slobench, sim, --addr, "127.0.0.1:{port}"]}}
  - {name: new, launch: *launch}
`)
	put("plan.yaml", `
rates: [20]
requests: 4
input_tokens: 32
output_tokens: 4
ttft_slo: 1m
tpot_slo: 1m
configs:
  matrix: {tp: [1, 2], mns: [64]}
  launch:
    command: [slobench, sim, --addr, "127.0.0.1:{port}"]
`)
}
