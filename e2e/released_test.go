package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A release is a copy of one folder of testdata/released: see the README there.
type release struct {
	t   *testing.T
	dir string
}

func eachRelease(t *testing.T, body func(release)) {
	t.Helper()
	stored, err := filepath.Glob("testdata/released/17ce499/runs")
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, runs := range stored {
		t.Run(filepath.Base(filepath.Dir(runs)), func(t *testing.T) {
			r := release{t, t.TempDir()}
			require.NoError(t, os.CopyFS(r.dir, os.DirFS(filepath.Dir(runs))))
			body(r)
		})
	}
}

// slobench prepares a command that runs in the release's folder, and keeps only its standard output.
func (r release) slobench(variables []string, args ...string) *job {
	j := slobench(r.t, variables, args...)
	j.Dir, j.Stderr = r.dir, r.t.Output()
	return j
}

func (r release) read(names ...string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, filepath.Join(names...)))
	require.NoError(r.t, err)
	return string(data)
}

// releasedSuites maps each suite to its folder.
var releasedSuites = map[string]string{
	"Smoke": "smoke", "Sweep": "sweep", "Concurrency": "concurrency", "Capacity": "capacity", "Replay": "replay",
	"Regression": "regression", "Serving": "serving", "Generation": "generation", "ServerTimings": "server-timings",
}

// sentences are the fields that are written for people, and may be reworded.
var sentences = []string{"summary", "reason", "note", "notes", "text", "command"}

// assertKeeps asserts that the JSON in now has every field of the JSON in was, with the same value.
func assertKeeps(t *testing.T, was, now string, mayChange ...string) {
	t.Helper()
	var compare func(path string, was, now any)
	compare = func(path string, was, now any) {
		switch was := was.(type) {
		case map[string]any:
			object, _ := now.(map[string]any)
			for key, value := range was {
				_, nested := value.(map[string]any)
				if assert.Contains(t, object, key, path) && (nested || !slices.Contains(sentences, key)) && !slices.Contains(mayChange, key) {
					compare(path+"."+key, value, object[key])
				}
			}
		case []any:
			if list, _ := now.([]any); assert.Len(t, list, len(was), path) {
				for i := range was {
					compare(fmt.Sprintf("%s[%d]", path, i), was[i], list[i])
				}
			}
		case float64:
			assert.InDelta(t, was, now, 1e-9, path)
		default:
			assert.Equal(t, was, now, path)
		}
	}
	var before, after any
	require.NoError(t, json.Unmarshal([]byte(was), &before))
	require.NoError(t, json.Unmarshal([]byte(now), &after))
	compare("", before, after)
}

func TestReleasedRunsPrintWhatTheyDid(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		for command, printed := range map[string]string{
			"rank runs/sweep --json":              "rank.json",
			"rank runs/sweep/surface.json --json": "rank.json",
			"rank runs/sweep/surface.json --json --ttft-slo 21ms --tpot-slo 9ms --pass-rate .5": "rank-strict.json",
			"fidelity --json runs/sweep runs/sweep":                                             "fidelity.json",
			"gate --json --threshold 50% runs/serving runs/regression":                          "gate.json",
			"export --format smoke runs/smoke --concurrency 4":                                  "smoke.json",
			"export --format generation runs/generation":                                        "generation.json",
			"export --format markdown-row --json runs/server-timings":                           "timings.json",
		} {
			r.t.Run(command, func(t *testing.T) {
				assertKeeps(t, r.read("printed", printed), release{t, r.dir}.slobench(nil, strings.Fields(command)...).exits(0).text())
			})
		}
	})
}

func TestReleasedRunsAreReported(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		for _, dir := range releasedSuites {
			page := r.slobench(nil, "report", "-o", "-", "runs/"+dir).exits(0).text()
			assert.Contains(r.t, page, "PASSED: slobench "+dir)
			var run storedRun
			require.NoError(r.t, json.Unmarshal([]byte(r.read("runs", dir, "run.json")), &run))
			for _, l := range run.Loads {
				assert.True(r.t, strings.Contains(page, l.Load), "the report of %s lacks %s", dir, l.Load)
			}
		}
		assert.Contains(r.t, r.slobench(nil, "report", "-o", "-", "killed").exits(0).text(), "RUNNING: slobench concurrency")
	})
}

// resume continues a stored run under the variables that it was given.
func (r release) resume(out, suite string, args ...string) (before string, j *job) {
	// The paths in run.json are those at which the release ran.
	path := filepath.Join(r.dir, out, releasedSuites[suite], "run.json")
	before = strings.ReplaceAll(r.read(out, releasedSuites[suite], "run.json"), `"/runs/`, `"`+filepath.ToSlash(r.dir)+"/")
	require.NoError(r.t, os.WriteFile(path, []byte(before), 0o644))

	var run struct {
		Settings struct {
			Given struct{ Variables map[string]string }
		}
	}
	require.NoError(r.t, json.Unmarshal([]byte(before), &run))
	variables := []string{"SLOBENCH_RESUME=1"}
	for name, value := range run.Settings.Given.Variables {
		variables = append(variables, name+"="+value)
	}
	j = r.slobench(variables, append([]string{"run", suite}, args...)...)
	j.out = filepath.Join(r.dir, out)
	return before, j.exits(0)
}

func TestReleasedRunsResumeWithNothingToSend(t *testing.T) {
	t.Parallel()
	for suite, dir := range releasedSuites {
		eachRelease(t, func(r release) {
			records := r.read("runs", dir, "requests.jsonl")
			before, j := r.resume("runs", suite)
			assert.Equal(r.t, records, j.file(dir, "requests.jsonl"), suite)
			assertKeeps(r.t, before, j.file(dir, "run.json"), "updated", "resume", "given")
		})
	}
}

func TestAReleasedRunThatWasKilledIsFinished(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		first, _, _ := strings.Cut(r.read("killed", "concurrency", "requests.jsonl"), "\n")
		_, j := r.resume("killed", "Concurrency")
		assert.Equal(r.t, "passed", j.run("concurrency").Status)
		assert.Len(r.t, j.requests("concurrency"), 12)
		assert.True(r.t, strings.HasPrefix(j.file("concurrency", "requests.jsonl"), first), "the finished load is kept")
		assert.Contains(r.t, j.file("concurrency", "discarded.jsonl"), `"concurrency=2"`)
	})
}

func TestAReleasedBaselineStillGates(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		gate := func(variables ...string) string {
			return r.slobench(append(variables, "SLOBENCH_BASELINE=runs/serving"), "run", "Regression").exits(0).file("regression", "summary.md")
		}
		const anySpeed = "SLOBENCH_THRESHOLDS=100000%,slo-pass=off"
		assert.Contains(r.t, gate("SLOBENCH_PLAN=steady.yaml", anySpeed, "SLOBENCH_OUTPUT_CHECK=0"), "tpot-p50")

		// The output check would take over a minute on that server.
		quick := strings.Replace(r.read("steady.yaml"), "ttft: 60ms, tpot: 20ms", "ttft: 3ms, tpot: 1ms", 1)
		assert.Contains(r.t, gate("SLOBENCH_PLAN="+writeFile(r.t, "quick.yaml", quick), anySpeed+","+noTPOT), "the baseline holds no outputs")
	})
}

func TestRankJudgesEveryReleasedRunAgain(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		rank := func(dir string, flags ...string) string {
			return r.slobench(nil, append([]string{"rank", "runs/" + dir}, flags...)...).exits(0).text()
		}
		for _, dir := range releasedSuites {
			if dir != "sweep" {
				assert.Contains(r.t, rank(dir), "PASSED: slobench "+dir)
				assertKeeps(r.t, r.read("runs", dir, "run.json"), rank(dir, "--json"))
			}
		}
		for _, dir := range []string{"smoke", "concurrency", "replay"} {
			assert.Contains(r.t, rank(dir, "--stall-slo", "1m"), "PASSED: slobench "+dir)
			assert.Contains(r.t, rank(dir, "--tpot-slo", "10us"), "FAILED: slobench "+dir)
		}
		assert.Contains(r.t, rank("capacity", "--stall-slo", "1m"), "PASSED: slobench capacity")
		assert.Contains(r.t, rank("capacity", "--tpot-slo", "10us"), "INVALID: slobench capacity", "the required rate is below every probe")
		assert.Contains(r.t, rank("sweep", "--stall-slo", "10us"), "no config passed at any rate")

		// The client's lag straddles this limit, which the records show and the surface does not.
		assert.Contains(r.t, rank("sweep", "--ttft-slo", "21ms", "--tpot-slo", "9ms", "--pass-rate", ".5"), "large at 10/s was invalid")
		// A limit that was never tested has not passed.
		assert.Contains(r.t, r.slobench(nil, "rank", "runs/generation", "--tpot-slo", "1s").exits(3).text(), "were not streamed")
	})
}

func TestARunThatLacksItsWorkloadIsStillRanked(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		path := filepath.Join("runs", "sweep", "run.json")
		damaged := strings.Replace(r.read(path), `"workload": [`, `"unknown": [`, 1)
		require.NotEqual(r.t, r.read(path), damaged)
		require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, path), []byte(damaged), 0o644))
		assert.Contains(r.t, r.slobench(nil, "rank", "runs/sweep").exits(0).text(), "per GPU")
	})
}
