package e2e_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// loose is an SLO that no machine is too slow for.
var loose = []string{"SLOBENCH_TTFT_SLO=5m", "SLOBENCH_TPOT_SLO=1m"}

// tiny adds loads that take next to no time.
var tiny = append([]string{
	"SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=4", "SLOBENCH_RATES=50", "SLOBENCH_RUNS=2",
}, loose...)

// playedOnce leaves no time to play a short trace again.
const playedOnce = "SLOBENCH_SEARCH_BUDGET=1ms"

func with(base []string, more ...string) []string { return slices.Concat(base, more) }

// A job is a command with a run directory of its own, unless its variables name one.
type job struct {
	*exec.Cmd
	t      testing.TB
	out    string
	output bytes.Buffer
}

// prepare returns a command that runs at the module's root.
func prepare(t testing.TB, variables []string, program string, args ...string) *job {
	t.Helper()
	j := &job{Cmd: exec.CommandContext(t.Context(), program, args...), t: t, out: t.TempDir()}
	j.Dir, j.Env = root(t), environ(with([]string{"SLOBENCH_OUT=" + j.out}, variables...)...)
	j.Stdout, j.Stderr = &j.output, &j.output
	return j
}

func slobench(t testing.TB, variables []string, args ...string) *job {
	t.Helper()
	return prepare(t, variables, binary(t), args...)
}

func goTest(t testing.TB, variables []string, args ...string) *job {
	t.Helper()
	return prepare(t, variables, "go", append([]string{"test", "-vet=off"}, args...)...)
}

// exits runs j to its end, and requires that exit status.
func (j *job) exits(status int) *job {
	j.t.Helper()
	if j.Process == nil {
		require.NoError(j.t, j.Start())
	}
	if err := j.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		require.NoError(j.t, err)
	}
	require.Equal(j.t, status, j.ProcessState.ExitCode(), "%v\n%s", j.Args, j.text())
	return j
}

// text returns the output, with each paragraph that was wrapped in one line again.
func (j *job) text() string {
	var lines []string
	previous := 0 // characters
	for line := range strings.SplitSeq(j.output.String(), "\n") {
		if m := continued.FindStringSubmatch(line); m != nil && previous > 0 && previous <= 120 && previous+1+utf8.RuneCountInString(m[2]) > 120 {
			lines[len(lines)-1] += " " + line[len(m[1]):]
		} else {
			lines = append(lines, line)
		}
		previous = utf8.RuneCountInString(line)
	}
	return strings.Join(lines, "\n")
}

// continued matches the indent and the first word of a line that may continue a paragraph.
var continued = regexp.MustCompile(`^((?:#  )?  )(\S+)`)

// The stored files are read with types of their own, as a user's script would.
type (
	storedRun struct {
		Schema           string
		Status           string
		Simulated        bool
		Problems, Events []storedProblem
		Configs          []struct{ Name, Error string }
		Loads            []struct {
			Config, Load, State string
			Trial               int
			Summary             struct {
				Requests, Failed int
				Verdict          string
			}
			Memory struct {
				Source string
				Cache  float64 `json:"cache_bytes"`
				Points []struct{ Bytes float64 }
			} `json:"server_memory"`
		}
		Capacity []struct {
			Config             string
			Rate, Lower, Upper float64
			Elapsed            time.Duration `json:"elapsed_ns"`
		}
		Best struct {
			Config                string
			RatePerGPU            float64 `json:"rate_per_gpu"`
			Contenders, Predicted []string
		}
	}
	storedProblem struct{ Kind, Config, Load string }
	storedRequest struct {
		Config, Load, Status string
		Trial, Index, Turn   int
		Warmup               bool
		Due                  float64 `json:"due_ms"`
		Wait                 float64 `json:"wait_ms"`
		TTFT                 float64 `json:"ttft_ms"`
		TPOT                 float64 `json:"tpot_ms"`
		Input                int     `json:"input_tokens"`
		Output               int     `json:"output_tokens"`
		Cached               int     `json:"cached_tokens"`
		Class                string
		Allowance            map[string]float64
		Inputs               int
		Finish               string `json:"finish_reason"`
	}
)

func (j *job) file(names ...string) string {
	j.t.Helper()
	data, err := os.ReadFile(filepath.Join(j.out, filepath.Join(names...)))
	require.NoError(j.t, err, j.text())
	return string(data)
}

func (j *job) run(suite string) (run storedRun) {
	j.t.Helper()
	require.NoError(j.t, json.Unmarshal([]byte(j.file(suite, "run.json")), &run))
	return run
}

// requests returns a suite's measured requests.
func (j *job) requests(suite string) (requests []storedRequest) {
	j.t.Helper()
	for in := json.NewDecoder(bytes.NewBufferString(j.file(suite, "requests.jsonl"))); in.More(); {
		var r storedRequest
		require.NoError(j.t, in.Decode(&r))
		if !r.Warmup {
			requests = append(requests, r)
		}
	}
	return requests
}

// awaitRecords starts j, and returns once the log of a suite holds text n times.
func (j *job) awaitRecords(suite, text string, n int) {
	j.t.Helper()
	require.NoError(j.t, j.Start())
	require.Eventually(j.t, func() bool {
		data, _ := os.ReadFile(filepath.Join(j.out, suite, "requests.jsonl")) // it may not exist yet
		return bytes.Count(data, []byte(text)) >= n
	}, 3*time.Minute, 10*time.Millisecond)
}

// everythingWritten returns j's output and the content of all its files.
func (j *job) everythingWritten() string {
	j.t.Helper()
	all := j.text()
	require.NoError(j.t, filepath.WalkDir(j.out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all += string(data)
		return err
	}))
	return all
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// regressed returns the comparisons in which a job's gate found a regression, each as its benchmark and its metric on a line.
func (j *job) regressed() (lines string) {
	j.t.Helper()
	type comparison struct {
		Benchmark, Metric string
		Why               storedProblem
	}
	var run struct {
		Gate struct{ Comparisons []comparison }
	}
	require.NoError(j.t, json.Unmarshal([]byte(j.file("regression", "run.json")), &run))
	for _, c := range run.Gate.Comparisons {
		if c.Why.Kind == "regressed" {
			lines += c.Benchmark + " " + c.Metric + "\n"
		}
	}
	return lines
}
