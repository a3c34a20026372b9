package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/gotool"
)

// scratch lasts as long as the tests do.
var scratch string

func TestMain(m *testing.M) {
	gotool.DefeatCache() // the go command cannot see what the programs that we start depend on
	// These tests spend half of their time waiting for a simulated server, whereas a real one needs a core. -parallel overrides this.
	if os.Getenv("LIVE_TESTS") != "1" {
		_ = flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))) // package testing has defined it
	}
	var err error
	scratch, err = os.MkdirTemp("", "slobench-e2e")
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// root returns the module's root.
func root(t testing.TB) string {
	t.Helper()
	dir, err := filepath.Abs("..")
	require.NoError(t, err)
	return dir
}

var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-ldflags=-w", "-o", scratch+string(filepath.Separator), "../cmd/slobench").CombinedOutput()
})

// binary returns the path of the slobench program, built from this checkout.
func binary(t testing.TB) string {
	t.Helper()
	out, err := build()
	require.NoError(t, err, "%s", out)
	return filepath.Join(scratch, "slobench")
}

// environ returns this process's environment and extra, without anything that
// could point a run at an endpoint or change what it does.
func environ(extra ...string) []string {
	foreign := []string{
		"SLOBENCH_", "OPENAI_", "SLURM_", "JOB_COMPLETION_INDEX", "GITHUB_STEP_SUMMARY", "MAKEFLAGS", "MAKELEVEL", "GOGC=",
		"SMOKE_MODEL=", "REQUEST_TIMEOUT=", "WARMUP_RUNS=", "MEASURED_RUNS=", "MAX_TOKENS=",
	}
	own := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(foreign, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return append(own, extra...)
}

// simulator starts a server that lasts as long as the test.
func simulator(t testing.TB, config sim.Config) *sim.Server {
	t.Helper()
	server, err := sim.Start(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}
