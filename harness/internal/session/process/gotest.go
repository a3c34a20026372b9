package process

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slobench/slobench/internal/gotool"
)

func setFlag(name, value string) {
	_ = flag.Set(name, value) // it fails only outside a test binary, where there is nothing to change
}

// procs is GOMAXPROCS as it was before PrepareBenchmarks had it lowered, or 0 if it has not.
var procs atomic.Int64

// PrepareBenchmarks makes each result line one whole trial, in a form that
// compares across machines and with bench.txt. It is called before the tests start.
func PrepareBenchmarks() {
	if gotool.Flag("test.bench") == "" {
		return
	}
	// Package testing prints its pkg and cpu lines before the first benchmark
	// only, and they would split benchstat's tables. This one takes their turn.
	setFlag("test.benchtime", "1x")
	testing.Benchmark(func(*testing.B) {})
	// Only with -cpu 1 do names lack the -GOMAXPROCS suffix. AllCores undoes its other effect.
	if gotool.Flag("test.cpu") == "" {
		procs.Store(int64(runtime.GOMAXPROCS(0)))
		setFlag("test.cpu", "1")
	}
}

// AllCores gives back the cores that PrepareBenchmarks took, until restore is called.
func AllCores() (restore func()) {
	if procs.Load() == 0 {
		return func() {}
	}
	was := runtime.GOMAXPROCS(int(procs.Load()))
	return func() { runtime.GOMAXPROCS(was) }
}

// Repetitions returns the value of -count.
func Repetitions() int {
	n, _ := strconv.Atoi(gotool.Flag("test.count")) // 0 outside a test binary
	return max(1, n)
}

func patternFor(name string) string {
	if strings.HasPrefix(name, "Benchmark") {
		return gotool.Flag("test.bench")
	}
	return gotool.Flag("test.run")
}

// Selected reports whether go test will run the subtest of that full name. It
// serves forecasts only: package testing makes the real choice.
func Selected(name string) bool {
	skip := gotool.Flag("test.skip")
	return matches(patternFor(name), name, true) && (skip == "" || !matches(skip, name, false))
}

// AskedFor reports whether the user's pattern names this test, as opposed to matching everything.
func AskedFor(name string) bool {
	kind := "Test"
	if strings.HasPrefix(name, "Benchmark") {
		kind = "Benchmark"
	}
	return !matches(patternFor(name), kind+"0", true)
}

// matches follows go test: alternatives at the top level, each with an unanchored expression for each level of the name.
func matches(pattern, name string, partial bool) bool {
	levels := strings.Split(name, "/")
alternatives:
	for _, alternative := range splitOutsideBrackets(pattern, '|') {
		parts := splitOutsideBrackets(alternative, '/')
		for i, part := range parts[:min(len(parts), len(levels))] {
			if ok, _ := regexp.MatchString(part, levels[i]); !ok { // go test has refused a bad expression already
				continue alternatives
			}
		}
		if partial || len(parts) <= len(levels) {
			return true
		}
	}
	return false
}

func splitOutsideBrackets(s string, separator byte) []string {
	var parts []string
	depth, start := 0, 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		case separator:
			if depth <= 0 {
				parts, start = append(parts, s[start:i]), i+1
			}
		}
	}
	return append(parts, s[start:])
}

// invocation returns the command that runs the named test again.
func invocation(testName string) string {
	if command := host(); command != "" {
		return command
	}
	top, _, _ := strings.Cut(testName, "/")
	pattern := strings.TrimPrefix(strings.TrimPrefix(top, "Test"), "Benchmark")
	if given := patternFor(top); strings.Contains(given, "/") {
		pattern = "'" + strings.ReplaceAll(given, "'", `'\''`) + "'"
	}
	if strings.HasPrefix(top, "Benchmark") {
		return "go test -run '^$' -bench " + pattern
	}
	return "go test -run " + pattern
}

// startDir returns where relative paths start: under go test at the module's
// root, so that they mean the same from every package, and otherwise the working directory.
func startDir() string {
	cwd, err := os.Getwd()
	if err != nil || gotool.WorkDir() == "" || host() != "" {
		return cwd
	}
	for dir := cwd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return cwd
}

// OneTrialPerLine reports whether package testing calls a benchmark once for each result line.
func OneTrialPerLine() bool { return gotool.Flag("test.benchtime") == "1x" }
