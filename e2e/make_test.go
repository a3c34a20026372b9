package e2e_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

func runMake(t testing.TB, variables []string, args ...string) *job {
	t.Helper()
	return prepare(t, variables, livetest.Program(t, "make"), args...)
}

func TestLiveMakeTargetsThatWorkflowsCall(t *testing.T) {
	t.Parallel()
	endpoint := func(tpot time.Duration) []string {
		return with(tiny, "SLOBENCH_URL="+simulator(t, sim.Config{TTFT: 40 * time.Millisecond, TPOT: tpot}).URL,
			"SLOBENCH_OUTPUT_CHECK=0", "SLOBENCH_REQUIRE_LIVE=1",
			"SLOBENCH_MODEL=", "SLOBENCH_BASELINE_URL=") // a workflow passes unset inputs as empty
	}
	same, slower := endpoint(20*time.Millisecond), endpoint(30*time.Millisecond)
	base, next := filepath.Join(t.TempDir(), "baseline"), filepath.Join(t.TempDir(), "next")
	runMake(t, same, "baseline", "OUT="+base).exits(0)
	runMake(t, slower, "bench", "BENCH=Serving", "OUT="+next).exits(0)
	compared := runMake(t, nil, "compare", "BASE="+base, "NEW="+next).exits(2)
	assert.Regexp(t, `(?s)tpot-p50-sec +vs base.*\nServing/rate=50\n.*\n *tpot-p\d+ [^\n]* FAILED`, compared.text())

	summary := writeFile(t, "summary.md", "")
	passed := runMake(t, with(same, "GITHUB_STEP_SUMMARY="+summary), "gate").exits(0)
	assert.Contains(t, fmt.Sprint(junitCases(passed)["TestSweep/rate=50"].Properties), "ttft-p95-sec")

	failed := runMake(t, with(slower, "GITHUB_STEP_SUMMARY="+summary), "gate", "BASE="+base).exits(2)
	assert.Contains(t, failed.kinds("regression"), "gate_failed")
	assert.Contains(t, failed.regressed(), "Serving/rate=50 tpot")
	assert.Regexp(t, `^FAILED: .*tpot`, junitCases(failed)["TestRegression/rate=50"].Failure.Message)
	assert.Contains(t, junitCases(failed), "TestRegression/required-rate=50")
	assert.Nil(t, junitCases(failed)["TestRegression/required-rate=50"].Failure)
	assert.Equal(t, 1, strings.Count(failed.text(), "FAILED: slobench regression"), "the verdict is printed once")
	assert.NotContains(t, failed.text(), "=== ATTR")
	markdown, err := os.ReadFile(summary)
	require.NoError(t, err)
	assert.Contains(t, string(markdown), "| rate=50 ")
	assert.Contains(t, string(markdown), "| tpot-p50 ")

	refused := runMake(t, []string{"SLOBENCH_REQUIRE_LIVE=1"}, "gate").exits(2)
	assertMessage(t, "no URL where one is needed", refused.printed(`(SLOBENCH_REQUIRE_LIVE .*)`))
	assert.Contains(t, junitCases(refused)["TestSweep"].Error.Message, refused.printed(`(SLOBENCH_REQUIRE_LIVE .*)`))
}

func TestLiveMakeRefusesToRunLessThanWasAsked(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"empty BASE":         {"gate", "BASE="},
		"empty RUN":          {"gate", "RUN="},
		"misspelt RUN":       {"gate", "RUN=Sweep|Regresion"},
		"RUN in lower case":  {"gate", "RUN=^Test(Sweep|capacity)"},
		"RUN of a benchmark": {"gate", "RUN=Sweep/(a|b)|Serving"},
		"misspelt BENCH":     {"bench", "BENCH=Servng"},
	} {
		out := filepath.Join(t.TempDir(), "out")
		variable, _, _ := strings.Cut(args[1], "=")
		refused := runMake(t, tiny, append(args, "OUT="+out)...).exits(2)
		assertMessage(t, name, refused.printed(`(?m)(?:^|\*\*\* )(`+variable+` .*?)(?:\.  .*)?$`)) // without make's own words
		assert.NoDirExists(t, out)
	}
	assert.Contains(t, junitCases(runMake(t, tiny, "gate", "RUN=(?i)^test(sweep)/(tp1_mns8|other)").exits(0)), "TestSweep/tp1_mns8")
}

// sweepsOutsideTheCheckout runs an installed program in an empty folder, with no Go toolchain to be found.
func sweepsOutsideTheCheckout(t *testing.T, program, version string) {
	t.Helper()
	j := prepare(t, with(tiny, "SLOBENCH_OUT=", "PATH="), program, "run", "Sweep")
	j.Dir = t.TempDir()
	j.exits(0)
	reports, err := filepath.Glob(filepath.Join(j.Dir, "results", "*", "sweep", "report.html"))
	require.NoError(t, err)
	assert.Len(t, reports, 1)
	assert.Contains(t, prepare(t, nil, program, "--version").exits(0).text(), version)
}

// asReleased makes the go command compile as make dist does, and so find that target's work in the build cache, from any folder.
var asReleased = []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath"}

// It builds one platform of each system, which make lint has compiled. The nightly checks build them all.
func TestLiveTheReleaseArchive(t *testing.T) {
	dist := t.TempDir()
	platforms := "PLATFORMS=linux/amd64 darwin/arm64 windows/amd64 " + runtime.GOOS + "/" + runtime.GOARCH
	archives := strings.Fields(runMake(t, nil, "--no-print-directory", "dist", "DIST="+dist, "VERSION=v9.9.9", platforms).exits(0).text())
	for _, platform := range []string{"linux-amd64", "darwin-arm64", "windows-amd64"} {
		assert.Contains(t, archives, filepath.Join(dist, "slobench-v9.9.9-"+platform+".tar.gz"))
	}
	name := "slobench-v9.9.9-" + runtime.GOOS + "-" + runtime.GOARCH
	prepare(t, nil, "tar", "-C", dist, "-xzf", filepath.Join(dist, name+".tar.gz")).exits(0)
	assert.FileExists(t, filepath.Join(dist, name, "CHANGELOG.md"))
	program := filepath.Join(dist, name, "slobench")
	assert.Contains(t, prepare(t, nil, "go", "version", "-m", program).exits(0).text(), "CGO_ENABLED=0")
	sweepsOutsideTheCheckout(t, program, "v9.9.9")
}

// copyOfCheckout returns a folder with the files that git tracks or would.
func copyOfCheckout(t *testing.T) string {
	t.Helper()
	list := prepare(t, nil, livetest.Program(t, "git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard").exits(0).text()
	dir := t.TempDir()
	for name := range strings.SplitSeq(strings.TrimSuffix(list, "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(root(t), name))
		if errors.Is(err, fs.ErrNotExist) { // deleted, and not yet committed
			continue
		}
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func TestLiveGoInstallFromGit(t *testing.T) {
	t.Parallel()
	repository, bin := copyOfCheckout(t), t.TempDir()
	for _, args := range []string{"init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm release", "tag v0.9.9"} {
		prepare(t, nil, "git", append([]string{"-C", repository}, strings.Fields(args)...)...).exits(0)
	}
	// Dependencies come from this machine's module cache, and the made-up release stays out of it.
	prepare(t, nil, "go", "mod", "download").exits(0)
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	require.NoError(t, err)
	const module = "github.com/slobench/slobench"
	install := prepare(t, []string{
		"GOBIN=" + bin, "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw -trimpath", "GOSUMDB=off", "GOPRIVATE=" + module,
		"GOPROXY=file://" + filepath.ToSlash(strings.TrimSpace(string(cache))) + "/cache/download",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file", "CGO_ENABLED=0", // with -trimpath, this finds make dist's work in the build cache
	}, "go", "install", module+"/cmd/slobench@v0.9.9")
	install.Dir = t.TempDir()
	install.exits(0)
	sweepsOutsideTheCheckout(t, filepath.Join(bin, "slobench"), "v0.9.9")
}

// Leaving the suites out by name would also leave out every other test called TestReplay or TestCapacity.
func TestLiveMakeTestLeavesOutOnlyThePackagesOfTheSuites(t *testing.T) {
	t.Parallel()
	const module = "github.com/slobench/slobench"
	packages := strings.Fields(prepare(t, nil, "go", "list", "./...").exits(0).text())
	require.Contains(t, packages, module+"/suites")
	words := strings.Fields(runMake(t, nil, "--dry-run", "test").exits(0).text())
	assert.NotContains(t, words, "-skip")
	for _, name := range packages {
		assert.Equal(t, name != module && name != module+"/suites", slices.Contains(words, name), name)
	}
}

func TestLiveMakeRaceTakesTheConcurrentPackages(t *testing.T) {
	t.Parallel()
	words := strings.Fields(runMake(t, nil, "--dry-run", "race").exits(0).text())
	assert.Subset(t, words, []string{
		"-race", "./harness/", "./harness/sim/", "./harness/internal/session/", "./harness/internal/client/wire/",
	})
	for _, word := range []string{"-skip", "./", "./suites/", "./e2e/", "./harness/internal/report/"} {
		assert.NotContains(t, words, word)
	}
}
