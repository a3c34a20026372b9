package harness

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/junit"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/internal/gotool"
)

// Main is the TestMain of a package with benchmarks. It makes each result line
// one whole trial whatever -benchtime says, keeps the lines comparable across
// machines, and exits non-zero if any repetition failed. Tests alone do not need it.
//
// It also adds the flag -slobench.junit FILE, which writes the runs' verdicts as "slobench run --junit" does,
// and the flag -slobench.gate for "make gate". That fails if nothing was measured, and adds the summaries to $GITHUB_STEP_SUMMARY.
// Unless -run is given, it selects TestRegression if the settings name a baseline, and otherwise TestSweep.
func Main(m *testing.M) {
	var file junit.File
	flag.Func("slobench.junit", "write the runs' verdicts to `file` as JUnit XML", func(path string) error {
		file = junit.File(path)
		return file.Claim(report.Unended("TestMain"))
	})
	gate := flag.Bool("slobench.gate", false, "run the suite that the settings call for, as a step of CI")
	flag.Parse()
	gotool.DefeatCache()
	if *gate {
		process.SelectGate()
	}
	process.PrepareBenchmarks()
	code := m.Run()
	process.Finish()
	if *gate && !process.ConcludeGate() {
		code = max(code, 1)
	}
	outcome, _ := process.Result()
	tests := process.Tests()
	if outcome != "" && outcome != result.Passed {
		code = max(code, 1)
	} else if code != 0 {
		tests = append(tests, report.WithoutRun("TestMain", result.Failed, "a test failed outside any run; see the output of go test."))
	}
	if err := file.Store(tests...); err != nil {
		fmt.Fprintln(os.Stderr, "slobench:", err)
		code = 1
	}
	os.Exit(code)
}
