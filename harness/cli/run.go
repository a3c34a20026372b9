package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/suites"
)

// A suite is a test or a benchmark.
type suite struct {
	name      string
	test      func(*testing.T)
	benchmark func(*testing.B)
	about     string
	gates     bool // its summary is for the step of a CI job
}

func (s suite) testName() string {
	if s.test == nil {
		return "Benchmark" + s.name
	}
	return "Test" + s.name
}

func allSuites() []suite {
	return []suite{
		{name: "Smoke", test: suites.Smoke, about: "sends waves of simultaneous requests"},
		{name: "Sweep", test: suites.Sweep, about: "sends each request rate in turn, and ranks the configs"},
		{name: "Concurrency", test: suites.Concurrency, about: "keeps a fixed number of requests in flight, at each concurrency"},
		{name: "Capacity", test: suites.Capacity, about: "searches for the highest sustainable rate"},
		{name: "Tune", test: suites.Tune, about: "finds a plan's best config in little server time"},
		{name: "Replay", test: suites.Replay, about: "replays the trace in SLOBENCH_TRACE"},
		{name: "Scenario", test: suites.Scenario, about: "sends the phases of SLOBENCH_SCENARIO: a spike, a restart or a soak"},
		{name: "Regression", test: suites.Regression, gates: true, about: "compares a new version with a baseline"},
		{name: "Serving", benchmark: suites.Serving, about: "benchmark: streaming latency and throughput"},
		{name: "Generation", benchmark: suites.Generation, about: "benchmark: one fixed chat prompt, end to end"},
		{name: "ServerTimings", benchmark: suites.ServerTimings, about: "benchmark: the server's own timings"},
	}
}

type runFlags struct {
	count           int
	verbose, asJSON bool
	junit           junitFlag
}

func runCommand() *cobra.Command {
	var flags runFlags
	var list strings.Builder
	for _, s := range allSuites() {
		fmt.Fprintf(&list, "  %-14s %s\n", s.name, s.about)
	}
	cmd := &cobra.Command{
		Use:   "run SUITE[/CONFIG]",
		Short: "Run a suite, as go test would",
		Long: "Run runs one suite with no checkout and no Go toolchain:\n\n" + list.String() + `
Settings come from SLOBENCH_* variables. Without SLOBENCH_URL or SLOBENCH_PLAN,
the suite measures the built-in simulator. A pattern after a slash selects subtests,
as in go test -run. If nothing was measured, as in a dry run, the exit status is 3.

Regression leaves a summary for a pull request in regression/summary.md, and appends
it to the file that GITHUB_STEP_SUMMARY names, if that is set.

With --junit, the verdict is also written as JUnit XML for a CI system, with a test
case for each load. The file is checked before any request is sent.`,
		Example: `  SLOBENCH_URL=http://localhost:8000 SLOBENCH_RATES=1,2,4 slobench run Sweep
  SLOBENCH_PLAN=vllm slobench run Sweep/tp4_mns64_mbt8192
  slobench run Regression --junit junit.xml
  slobench run Serving --count 10`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name, _, _ := strings.Cut(args[0], "/")
			if s, err := findSuite(name); err == nil {
				name = s.testName()
			}
			if err := flags.junit.claim(cmd, name); err != nil {
				return err
			}
			return flags.junit.refuse(name, runSuite(args[0], flags))
		},
	}
	cmd.Flags().IntVar(&flags.count, "count", 1, "run it this many times, each adding a trial")
	cmd.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "show every subtest")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print run.json, and send all other output to standard error")
	flags.junit.register(cmd)
	return cmd
}

func findSuite(name string) (suite, error) {
	all := allSuites()
	bare := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(name), "test"), "benchmark")
	if i := slices.IndexFunc(all, func(s suite) bool { return strings.EqualFold(s.name, strings.ReplaceAll(bare, "-", "")) }); i >= 0 {
		return all[i], nil
	}
	names := plain.Each(all, func(s suite) string { return s.name })
	return suite{}, fmt.Errorf("there is no suite %q; choose one of %s", name, strings.Join(names, ", "))
}

// runSuite returns only for bad arguments. Otherwise it ends the process.
func runSuite(argument string, flags runFlags) error {
	name, subtests, _ := strings.Cut(argument, "/")
	s, err := findSuite(name)
	if err != nil {
		return err
	}
	if _, err := regexp.Compile(subtests); err != nil {
		return fmt.Errorf("the pattern after the slash: %w", err)
	}
	if flags.count < 1 {
		return fmt.Errorf("--count is %d, and must be at least 1", flags.count)
	}
	stdout := os.Stdout
	if flags.asJSON {
		os.Stdout = os.Stderr
	}
	pattern := s.name
	if subtests != "" {
		pattern += "/" + subtests
	}
	process.Host("slobench run "+pattern, os.Stdout)
	// All that package testing would add to a test's summary is that it failed.
	if s.test != nil && !flags.verbose {
		os.Stdout, err = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
	}

	// Package testing exits with a status of its own, so a last entry gets there first.
	const last = "Exit"
	runs := 0
	exit := func(total int) {
		runs++
		if runs == total {
			process.Finish()
			if s.gates {
				process.Summarise()
			}
			os.Exit(int(finish(flags, stdout)))
		}
	}
	var tests []testing.InternalTest
	var benchmarks []testing.InternalBenchmark
	selector := "-test.run="
	if s.test != nil {
		tests = []testing.InternalTest{{Name: s.testName(), F: s.test}, {Name: "Test" + last, F: func(*testing.T) { exit(flags.count) }}}
	} else {
		selector = "-test.bench="
		benchmarks = []testing.InternalBenchmark{
			{Name: s.testName(), F: s.benchmark}, {Name: "Benchmark" + last, F: func(*testing.B) { exit(1) }},
		}
	}
	testing.Init()
	if err := flag.CommandLine.Parse([]string{
		selector + pattern + "|" + last, "-test.count=" + strconv.Itoa(flags.count), "-test.v=" + strconv.FormatBool(flags.verbose),
	}); err != nil {
		return err
	}
	process.PrepareBenchmarks()
	testing.Main(regexp.MatchString, tests, benchmarks, nil)
	panic("package testing ends the process")
}

// untold returns the reasons for a failure that no summary has shown.
func untold(e process.Ending) []string {
	switch {
	case e.Run == nil && e.Outcome != "" && e.Outcome != result.Passed:
		return []string{e.Reason}
	case e.Run == nil || e.Dir != "":
		return nil
	}
	j := verdict.Judge(e.Run)
	return plain.Each(j.Problems, func(f result.Finding) string { return wording.Problem(e.Run, f, j.Shortfalls) })
}

// finish says what is left to say, writes what the flags ask for, and returns the exit status.
func finish(flags runFlags, stdout *os.File) exitStatus {
	for _, e := range process.Endings() {
		for _, reason := range untold(e) {
			printError(os.Stderr, reason)
		}
	}
	outcome, badInput := process.Result()
	err := flags.junit.Store(process.Tests()...)
	if endings := process.Endings(); flags.asJSON && len(endings) > 0 && endings[0].Dir != "" {
		run, errRead := result.Read(endings[0].Dir)
		err = errors.Join(err, cmp.Or(errRead, printJSON(stdout, run)))
	}
	if err != nil {
		printError(os.Stderr, err.Error())
		outcome = result.Worse(outcome, result.Undecided)
	}
	switch {
	case badInput:
		return exitBadInput
	case outcome == result.Passed:
		return exitPassed
	case outcome == result.Failed:
		return exitFailed
	}
	return exitUndecided
}
