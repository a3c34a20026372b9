package e2e_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

// running counts the processes that have the argument.
func running(t testing.TB, argument string) (n int) {
	t.Helper()
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	require.NoError(t, err)
	for _, file := range files {
		if line, err := os.ReadFile(file); err == nil && bytes.Contains(line, []byte(argument)) {
			n++
		}
	}
	return n
}

func TestLiveAPlanIsKilledHalfWayAndResumes(t *testing.T) {
	t.Parallel()
	program, model := livetest.Program(t, "llama-server"), livetest.Model(t, fixtures.Model{})
	plan := writeFile(t, "plan.yaml", fmt.Sprintf(`
rates: [2, 4]
configs:
  - name: &name np{np}
    params: {np: 1}
    launch: &launch
      command: [%q, -m, %q, --alias, tiny, --port, "{port}", -np, "{np}", -c, "4096", -t, "1", --offline]
  - {name: *name, params: {np: 4}, gpus: 2, launch: *launch}
`, program, model))
	variables := with(small, "SLOBENCH_PLAN="+plan)

	killed := slobench(t, variables, "run", "Sweep")
	killed.awaitRecords("sweep", `"config":"np4","load":"rate=2"`, 3)
	require.Equal(t, 1, running(t, model), "one server at a time")
	require.NoError(t, killed.Process.Kill())
	killed.exits(-1)
	require.Eventually(t, func() bool { return running(t, model) == 0 }, time.Minute, 50*time.Millisecond)
	assert.Equal(t, "running", killed.run("sweep").Status)
	before, log := killed.requests("sweep"), killed.file("sweep", "logs", "np1.log")

	slobench(t, with(variables, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+killed.out), "run", "Sweep").exits(0)
	assert.Equal(t, log, killed.file("sweep", "logs", "np1.log"), "np1 had finished, and is not started again")
	assert.Zero(t, running(t, model))

	after := killed.requests("sweep")
	assert.Equal(t, before[:16], after[:16])
	distinct := map[string]bool{}
	for _, r := range after {
		distinct[fmt.Sprint(r.Config, r.Load, r.Index)] = true
	}
	assert.Len(t, after, 2*2*8)
	assert.Len(t, distinct, len(after))
	best := killed.run("sweep").Best
	assert.Equal(t, []string{"np1", "np4"}, append([]string{best.Config}, best.Contenders...))
	assert.Equal(t, 4.0, best.RatePerGPU)
	assert.Regexp(t, `(?m)^PASSED: .*np1 .*np4`, slobench(t, nil, "rank", killed.out).exits(0).text())
}
