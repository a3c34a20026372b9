package e2e_test

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

type (
	junitCase struct {
		Name       string        `xml:"name,attr"`
		Failure    *junitMessage `xml:"failure"`
		Error      *junitMessage `xml:"error"`
		Skipped    *junitMessage `xml:"skipped"`
		Properties []struct {
			Name string `xml:"name,attr"`
		} `xml:"properties>property"`
	}
	junitMessage struct {
		Message string `xml:"message,attr"`
		Type    string `xml:"type,attr"`
		Text    string `xml:",chardata"`
	}
)

func junitCases(j *job) map[string]junitCase {
	j.t.Helper()
	var report struct {
		Cases []junitCase `xml:"testsuite>testcase"`
	}
	require.NoError(j.t, xml.Unmarshal([]byte(j.file("junit.xml")), &report))
	cases := map[string]junitCase{}
	for _, c := range report.Cases {
		cases[c.Name] = c
	}
	return cases
}

// junitOutcomes says what became of each case, as a CI system would see it.
func junitOutcomes(j *job) map[string]string {
	outcomes := map[string]string{}
	for name, c := range junitCases(j) {
		outcomes[name] = "passed"
		switch {
		case c.Failure != nil:
			outcomes[name] = "failure: " + c.Failure.Type
		case c.Error != nil:
			outcomes[name] = "error: " + c.Error.Type
		case c.Skipped != nil:
			outcomes[name] = "skipped"
		}
	}
	return outcomes
}

// withJUnit prepares the program, with no Go toolchain to be found, to write junit.xml into the job's directory.
func withJUnit(t *testing.T, variables []string, args ...string) *job {
	j := slobench(t, with(with(tiny, "PATH="), variables...), args...)
	j.Args = append(j.Args, "--junit", filepath.Join(j.out, "junit.xml"))
	return j
}

func TestJUnitHoldsTheVerdictAndTheConsoleTellsItOnce(t *testing.T) {
	t.Parallel()
	type cases = map[string]string
	const failed, refused = "failure: failed", "error: bad input"
	closed := "http://" + freeAddress(t)
	one := "SLOBENCH_PLAN=" + writeFile(t, "one.yaml", "configs: [{name: a, sim: {}}]")
	two := "SLOBENCH_PLAN=" + writeFile(t, "two.yaml",
		"configs: [{name: a, sim: {}}, {name: b, sim: {faults: [{kind: wrong_length, after: 2}]}}]")
	saying := func(text string) func(*job) string { return func(*job) string { return text } }
	itsPath := func(j *job) string { return j.out }
	problem := func(suite, kind string) func(*job) string {
		return func(j *job) string {
			f := j.finding(suite, kind)
			return strings.TrimPrefix(f.Text, f.Config+": ")
		}
	}
	noServer := []string{"SLOBENCH_URL=" + closed}
	unreachable := func(suite string) func(*job) string {
		return func(j *job) string {
			detail := j.finding(suite, "server_failed").Detail
			assert.Contains(j.t, detail, closed)
			assertMessage(j.t, "no server", advice(detail))
			return advice(detail)
		}
	}
	refusal := func(name string) func(*job) string {
		return func(j *job) string {
			assertMessage(j.t, name, j.refusal())
			return j.refusal()
		}
	}
	badLoad := func(j *job) string {
		detail := j.finding("smoke", "bad_input").Detail
		assertMessage(j.t, "wave that cannot be full", detail)
		return detail
	}
	undecided := saying("UNDECIDED: slobench")
	for name, tc := range map[string]struct {
		variables []string
		args      string
		once      func(*job) string
		status    int
		want      cases
	}{
		"a config that only loses": {[]string{two}, "Sweep", saying("PASSED: slobench"), 0, cases{
			"TestSweep": "passed", "TestSweep/a": "passed", "TestSweep/a/rate=50": "passed",
			"TestSweep/b": "passed", "TestSweep/b/rate=50": "passed",
		}},
		"a missed SLO": {[]string{one, "SLOBENCH_TTFT_SLO=1ns", "SLOBENCH_RATES=50,60"}, "Sweep", problem("sweep", "missed_slo"), 1, cases{
			"TestSweep": failed, "TestSweep/a": failed, "TestSweep/a/rate=50": failed, "TestSweep/a/rate=60": "passed",
		}},
		"an assertion": {[]string{"SLOBENCH_TTFT_SLO=1ns", "SLOBENCH_CONCURRENCY=2"}, "Smoke", problem("smoke", "missed_slo"), 1, cases{
			"TestSmoke": failed, "TestSmoke/concurrency=2": failed,
		}},
		"a benchmark": {[]string{one}, "Serving --count 2", itsPath, 0, cases{
			"BenchmarkServing": "passed", "BenchmarkServing/config=a": "passed", "BenchmarkServing/config=a/rate=50": "passed",
		}},
		"a benchmark's failed requests": {[]string{two}, "Serving/config=b", itsPath, 1, cases{
			"BenchmarkServing": failed, "BenchmarkServing/config=b": failed, "BenchmarkServing/config=b/rate=50": failed,
		}},
		"configs that were not judged": {[]string{two, "SLOBENCH_RATES=50,60"}, "Sweep/a/rate=60", undecided, 3, cases{
			"TestSweep": "error: invalid", "TestSweep/a": "skipped", "TestSweep/a/rate=50": "skipped", "TestSweep/a/rate=60": "passed",
		}},
		"no server for a test": {noServer, "Capacity", unreachable("capacity"), 1, cases{"TestCapacity": failed}},
		"no server for a benchmark": {noServer, "Serving", unreachable("serving"), 1, cases{
			"BenchmarkServing": failed, "BenchmarkServing/rate=50": "skipped",
		}},
		"an undecided gate": {
			[]string{"SLOBENCH_TRIALS=2", "SLOBENCH_MAX_TRIALS=2", "SLOBENCH_OUTPUT_CHECK=0", "SLOBENCH_THRESHOLDS=" + noTPOT},
			"Regression", undecided, 3, cases{
				"TestRegression": "failure: undecided", "TestRegression/rate=50": "failure: undecided", "TestRegression/outputs": "skipped",
				"TestRegression/required-rate=50": "passed",
			},
		},
		"a bad setting":    {[]string{"SLOBENCH_RATES=x"}, "Sweep --count 3", refusal("rate that is no number"), 2, cases{"TestSweep": refused}},
		"a bad load":       {[]string{"SLOBENCH_CONCURRENCY=8"}, "Smoke", badLoad, 2, cases{"TestSmoke": refused}},
		"an unknown suite": {nil, "Swep", refusal("unknown suite"), 2, cases{"Swep": refused}},
		"nothing selected": {nil, "Sweep/nothing", problem("sweep", "nothing_measured"), 3, cases{"TestSweep": "error: invalid"}},
		"a dry run":        {[]string{"SLOBENCH_DRY_RUN=1"}, "Sweep", saying("config load trials requests"), 3, cases{"TestSweep": "skipped"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := withJUnit(t, tc.variables, strings.Fields("run "+tc.args)...).exits(tc.status)
			assert.Equal(t, tc.want, junitOutcomes(j))
			assert.Equal(t, 1, j.told(tc.once(j)), j.text())
			assert.NotRegexp(t, `\.go:\d|--- FAIL: Test`, j.text()+j.file("junit.xml"))
			if j.told("FAILED:") > 0 {
				assert.NotContains(t, j.text(), "slobench: ", "the summary has told it")
			}
			for _, c := range junitCases(j) {
				if c.Failure != nil {
					assert.Regexp(t, `^(FAILED|UNDECIDED): .*\.$`, c.Failure.Message)
					assert.Positive(t, j.told(c.Failure.Message), "%q is the answer of\n%s", c.Failure.Message, j.text())
					assert.True(t, strings.HasPrefix(c.Failure.Text, c.Failure.Message))
				}
			}
		})
	}
}

func TestVerboseOutputNamesNoSource(t *testing.T) {
	t.Parallel()
	j := slobench(t, with(tiny, "SLOBENCH_CONCURRENCY=2"), "run", "Smoke", "-v").exits(0)
	assert.Regexp(t, `(?m)^ {4,}concurrency=2: \D*4\D+4\D`, j.text(), "the subtest logs its result")
	assert.NotRegexp(t, `\.go:\d`, j.text()+slobench(t, with(tiny, "SLOBENCH_TTFT_SLO=1ns"), "run", "Smoke", "-v").exits(1).text())
}

func TestAJUnitFileIsRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	server, plan := simulator(t, sim.Config{}), writeFile(t, "plan.yaml", "configs: []")
	for path, name := range map[string]string{
		"": "JUnit path that is empty", plan: "JUnit path of a plan", t.TempDir(): "JUnit path of a folder",
		filepath.Join(plan, "junit.xml"): "JUnit path below a file",
	} {
		assertMessage(t, name, slobench(t, with(tiny, "SLOBENCH_URL="+server.URL), "run", "Smoke", "--junit", path).exits(2).refusal())
	}
	assert.Empty(t, server.Log())
	assert.Equal(t, "configs: []", read(t, plan))
}

func TestAStoppedRunLeavesNoOldPassInJUnit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send these signals")
	}
	for signal, status := range map[os.Signal]int{os.Interrupt: 3, os.Kill: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			j := withJUnit(t, []string{"SLOBENCH_REQUESTS=100000"}, "run", "Smoke")
			const oldPass = `<testsuites><testsuite><testcase name="TestSmoke"/></testsuite></testsuites>`
			require.NoError(t, os.WriteFile(filepath.Join(j.out, "junit.xml"), []byte(oldPass), 0o600))
			j.awaitRecords("smoke", `"warmup":false`, 1)
			require.NoError(t, j.Process.Signal(signal))
			assert.Equal(t, "error: interrupted", junitOutcomes(j.exits(status))["TestSmoke"])
		})
	}
}

func TestAServersTextStaysTextInJUnit(t *testing.T) {
	t.Parallel()
	endpoint := refusing(t, sim.Config{}, func(r *http.Request) string {
		return "]]></failure>&\x00 [[ATTACHMENT|a]] " + r.Header.Get("Authorization")
	})
	j := withJUnit(t, []string{"SLOBENCH_URL=" + endpoint, "SLOBENCH_API_KEY=sk-hidden-key"}, "run", "Sweep").exits(1)
	assert.Contains(t, junitCases(j)["TestSweep/rate=50"].Failure.Text, "]]></failure>&")
	assert.NotRegexp(t, `sk-hidden-key|\[\[ATTACHMENT`, j.file("junit.xml"))
}

func TestTheGateCommandWritesJUnit(t *testing.T) {
	t.Parallel()
	trials := func(slow int) string {
		var text strings.Builder
		for i := range 10 {
			fmt.Fprintf(&text, "BenchmarkSame 1 %d ns/op\nBenchmarkSlow 1 %d ns/op\n", 1000+i, slow+i)
		}
		return writeFile(t, "bench.txt", text.String())
	}
	base := trials(1000)
	j := withJUnit(t, nil, "gate", base, trials(2000)).exits(1)
	assert.Equal(t, map[string]string{"Gate": "failure: failed", "Gate/Same": "passed", "Gate/Slow": "failure: failed"}, junitOutcomes(j))
	assert.Regexp(t, `^FAILED: .*Slow`, junitCases(j)["Gate"].Failure.Message)
	assert.Equal(t, "passed", junitOutcomes(withJUnit(t, nil, "gate", base, trials(1001)).exits(0))["Gate"])
	assert.Equal(t, map[string]string{"Gate": "error: bad input"}, junitOutcomes(withJUnit(t, nil, "gate", base, base+".absent").exits(2)))
}
