package e2e_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/sim"
)

// The folders of testdata/released: see the README there.
const (
	firstRelease  = "17ce499"
	secondRelease = "56bdb89"
)

// A pinnedRun is a run directory that a release wrote.
type pinnedRun struct {
	release, dir string
	status       string // as stored
	rankStatus   int    // the exit status of rank
	count        int    // the --count with which it is resumed, if not 1
	unfinished   bool   // resuming it sends requests
	// corrected are the keys in which the release stored a wrong judgement, which rank does not repeat.
	corrected []string
}

// separation are the keys that say how far configs were told apart. The releases did that on loads that were too short.
var separation = []string{"contenders", "rank_range"}

var pinnedRuns = []pinnedRun{
	{release: firstRelease, dir: "runs/capacity", status: "passed"},
	{release: firstRelease, dir: "runs/concurrency", status: "passed"},
	{release: firstRelease, dir: "runs/generation", status: "passed"},
	{release: firstRelease, dir: "runs/regression", status: "passed"},
	{release: firstRelease, dir: "runs/replay", status: "passed"},
	{release: firstRelease, dir: "runs/server-timings", status: "passed"},
	{release: firstRelease, dir: "runs/serving", status: "passed"},
	{release: firstRelease, dir: "runs/smoke", status: "passed"},
	{release: firstRelease, dir: "runs/sweep", status: "passed"},
	{release: firstRelease, dir: "killed/concurrency", status: "running", unfinished: true},

	{release: secondRelease, dir: "runs/capacity", status: "passed"},
	{release: secondRelease, dir: "runs/concurrency", status: "passed"},
	{release: secondRelease, dir: "runs/embeddings", status: "passed"},
	{release: secondRelease, dir: "runs/failed", status: "failed"},
	{release: secondRelease, dir: "runs/gate-failed", status: "failed"},
	{release: secondRelease, dir: "runs/gate-passed", status: "passed"},
	{release: secondRelease, dir: "runs/gate-undecided", status: "invalid"},
	{release: secondRelease, dir: "runs/gate-unstarted", status: "failed", rankStatus: 3, unfinished: true, corrected: []string{"status"}},
	{release: secondRelease, dir: "runs/generation", status: "passed"},
	{release: secondRelease, dir: "runs/interrupted", status: "interrupted", unfinished: true, corrected: []string{"best", "rankings"}},
	{release: secondRelease, dir: "runs/invalid", status: "invalid", rankStatus: 3, unfinished: true},
	{release: secondRelease, dir: "runs/killed", status: "running", count: 17, unfinished: true},
	{release: secondRelease, dir: "runs/mix", status: "passed"},
	{release: secondRelease, dir: "runs/other-traffic", status: "passed"},
	{release: secondRelease, dir: "runs/replay", status: "passed"},
	{release: secondRelease, dir: "runs/rerank", status: "passed"},
	{release: secondRelease, dir: "runs/resumed", status: "passed", corrected: separation},
	{release: secondRelease, dir: "runs/server-timings", status: "passed"},
	{release: secondRelease, dir: "runs/serving", status: "passed", count: 6},
	{release: secondRelease, dir: "runs/serving-embeddings", status: "passed"},
	{release: secondRelease, dir: "runs/smoke", status: "passed"},
	{release: secondRelease, dir: "runs/sweep", status: "passed", corrected: separation},
	{release: secondRelease, dir: "runs/tune", status: "passed", unfinished: true}, // it left two configs to unchecked predictions
}

// releasedSuites maps each suite to its folder.
var releasedSuites = map[string]string{
	"Smoke": "smoke", "Sweep": "sweep", "Concurrency": "concurrency", "Capacity": "capacity", "Replay": "replay",
	"Regression": "regression", "Serving": "serving", "Generation": "generation", "ServerTimings": "server-timings",
}

// A release is a copy of one folder of testdata/released.
type release struct {
	t   *testing.T
	dir string
}

func inRelease(t *testing.T, name string, body func(release)) {
	t.Helper()
	r := release{t, t.TempDir()}
	require.NoError(t, os.CopyFS(r.dir, os.DirFS(filepath.Join("testdata", "released", name))))
	body(r)
}

func eachRelease(t *testing.T, body func(release)) {
	t.Helper()
	for _, name := range []string{firstRelease, secondRelease} {
		t.Run(name, func(t *testing.T) { inRelease(t, name, body) })
	}
}

// eachPinnedRun gives every run a subtest, and a copy of its release.
func eachPinnedRun(t *testing.T, body func(release, pinnedRun)) {
	t.Helper()
	for _, p := range pinnedRuns {
		t.Run(path.Join(p.release, p.dir), func(t *testing.T) {
			t.Parallel()
			inRelease(t, p.release, func(r release) { body(r, p) })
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

func (r release) write(name, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o644))
}

// prints returns the standard output of a command that must end with that exit status.
func (r release) prints(status int, command string) string {
	r.t.Helper()
	return r.slobench(nil, strings.Fields(command)...).exits(status).output.String()
}

// A jsonObject holds every stored key, whether or not today's program knows it.
type jsonObject = map[string]any

func parseJSON[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func parseJSONLines(t *testing.T, text string) (objects []jsonObject) {
	t.Helper()
	for line := range strings.Lines(text) {
		objects = append(objects, parseJSON[jsonObject](t, line))
	}
	return objects
}

// wholeRun returns a run.json with its journal applied, as docs/formats.md tells a script to do it.
func (r release) wholeRun(dir string) string {
	stored := r.read(dir, "run.json")
	if _, err := os.Stat(filepath.Join(r.dir, dir, "journal.jsonl")); err != nil {
		return stored
	}
	run := parseJSON[jsonObject](r.t, stored)
	saved := run["updated"]
	for _, entry := range parseJSONLines(r.t, r.read(dir, "journal.jsonl")) {
		for key, value := range entry {
			switch key {
			case "schema":
			case "follows":
				require.Equal(r.t, saved, value)
			case "loads":
				run[key] = append(run[key].([]any), value.([]any)...)
			case "configs": // the pinned journal has a single one
				was, now := run[key].([]any)[0].(jsonObject), value.([]any)[0].(jsonObject)
				now["ready_ms"] = append(was["ready_ms"].([]any), now["ready_ms"].([]any)...)
				run[key] = value
			default:
				run[key] = value
			}
		}
	}
	whole, err := json.Marshal(run)
	require.NoError(r.t, err)
	return string(whole)
}

// sentences are the fields that are written for people, and may be reworded.
var sentences = []string{"summary", "reason", "note", "notes", "text", "command", "caveats", "warnings"}

// retiredField held a second tally of a load by the first release's formula, which nothing uses any more.
const retiredField = "as_first_released"

// assertKeeps asserts that the JSON in now has every field of the JSON in was, with the same value.
func assertKeeps(t *testing.T, was, now string, mayChange ...string) {
	t.Helper()
	assertKeepsValue(t, "", parseJSON[any](t, was), parseJSON[any](t, now), mayChange)
}

func assertKeepsValue(t *testing.T, path string, was, now any, mayChange []string) {
	t.Helper()
	switch was := was.(type) {
	case jsonObject:
		object, _ := now.(jsonObject)
		for key, value := range was {
			if key == retiredField {
				continue
			}
			kept, found := object[key]
			_, nested := value.(jsonObject)
			free := slices.Contains(mayChange, key) || !nested && slices.Contains(sentences, key)
			if assert.True(t, found, "%s.%s is lost", path, key) && !free {
				assertKeepsValue(t, path+"."+key, value, kept, mayChange)
			}
		}
	case []any:
		list, _ := now.([]any)
		if assert.Equal(t, len(was), len(list), "the length of %s", path) {
			for i := range was {
				assertKeepsValue(t, fmt.Sprintf("%s[%d]", path, i), was[i], list[i], mayChange)
			}
		}
	case float64:
		assert.InDelta(t, was, now, 1e-9, path)
	default:
		assert.Equal(t, was, now, path)
	}
}

func TestTheTableHoldsEveryPinnedRun(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/released/*/*/*/run.json")
	require.NoError(t, err)
	var listed []string
	for _, p := range pinnedRuns {
		listed = append(listed, filepath.Join("testdata", "released", p.release, p.dir, "run.json"))
	}
	assert.ElementsMatch(t, files, listed)

	exitCodes := map[string]int{"passed": 0, "failed": 1, "invalid": 3, "interrupted": 3, "running": 137}
	eachPinnedRun(t, func(r release, p pinnedRun) {
		assert.Equal(r.t, p.status, parseJSON[storedRun](r.t, r.read(p.dir, "run.json")).Status)
		if p.release != firstRelease {
			stored := parseJSON[map[string]int](r.t, r.read("exit-codes.json"))
			assert.Subset(r.t, stored, map[string]int{path.Base(p.dir): exitCodes[p.status]})
		}
	})
}

func TestPinnedRunsAreRankedAsTheyWereStored(t *testing.T) {
	t.Parallel()
	eachPinnedRun(t, func(r release, p pinnedRun) {
		stored := r.wholeRun(p.dir)
		if parseJSON[struct{ Suite string }](r.t, stored).Suite == "sweep" {
			stored = r.read(p.dir, "surface.json")
		}
		assertKeeps(r.t, stored, r.prints(p.rankStatus, "rank --json "+p.dir), p.corrected...)
	})
}

func TestPinnedRunsAreReported(t *testing.T) {
	t.Parallel()
	eachPinnedRun(t, func(r release, p pinnedRun) {
		page := html.UnescapeString(r.prints(0, "report -o - "+p.dir))
		for _, l := range parseJSON[storedRun](r.t, r.wholeRun(p.dir)).Loads {
			assert.True(r.t, strings.Contains(page, l.Config) && strings.Contains(page, l.Load), "the report lacks %s/%s", l.Config, l.Load)
		}
	})
}

// notInCSV are the keys of a record that have no column. Rank judges by them, and a resumed run keeps them.
var notInCSV = []string{
	"bursts", "e2e_doubt_ms", "events", "first_event_tokens", "itl_max_doubt_ms", "natural_end", "reply", "streamed_token_ids",
	"ttft_doubt_ms",
}

func TestPinnedRunsAreExportedWhole(t *testing.T) {
	t.Parallel()
	eachPinnedRun(t, func(r release, p pinnedRun) {
		dir := filepath.Join(r.dir, p.dir)
		stored, loads := parseJSON[storedRun](r.t, r.wholeRun(p.dir)).Loads, exported(r.t, dir)
		require.Len(r.t, loads, len(stored))
		for i, l := range stored {
			assert.Subset(r.t, loads[i], map[string]string{"config": l.Config, "load": l.Load, "state": l.State})
			requireCell(r.t, float64(l.Trial), loads[i]["trial"], l.Load)
			requireCell(r.t, float64(l.Summary.Requests), loads[i]["requests"], l.Load)
			requireCell(r.t, float64(l.Summary.Failed), loads[i]["failed"], l.Load)
		}

		records, rows := parseJSONLines(r.t, r.read(p.dir, "requests.jsonl")), exported(r.t, "--by", "request", dir)
		require.Len(r.t, rows, len(records))
		for i, record := range records {
			for key, value := range record {
				if !slices.Contains(notInCSV, key) {
					require.Contains(r.t, rows[i], key)
					requireCell(r.t, value, rows[i][key], fmt.Sprintf("%s in line %d", key, i+1))
				}
			}
		}
	})
}

// requireCell requires that a cell of a CSV file holds a JSON value. An empty cell stands for null, or for a zero.
func requireCell(t *testing.T, value any, cell, place string) {
	t.Helper()
	switch value := value.(type) {
	case nil:
		require.Empty(t, cell, place)
	case float64:
		number, err := strconv.ParseFloat(cmp.Or(cell, "0"), 64)
		require.NoError(t, err, place)
		require.InDelta(t, value, number, 1e-6, place)
	default:
		require.Equal(t, fmt.Sprint(value), cell, place)
	}
}

func TestPinnedRunsPrintWhatTheyDid(t *testing.T) {
	t.Parallel()
	const gate = "gate --json --threshold 50% "
	for _, tc := range []struct {
		release, printed, command string
		status                    int
	}{
		{firstRelease, "printed/rank.json", "rank runs/sweep --json", 0},
		{firstRelease, "printed/rank.json", "rank runs/sweep/surface.json --json", 0},
		{firstRelease, "printed/rank-strict.json", "rank runs/sweep/surface.json --json --ttft-slo 21ms --tpot-slo 9ms --pass-rate .5", 0},
		{firstRelease, "printed/fidelity.json", "fidelity --json runs/sweep runs/sweep", 0},
		{firstRelease, "printed/gate.json", gate + "runs/serving runs/regression", 0},
		{firstRelease, "printed/smoke.json", "export --format smoke runs/smoke --concurrency 4", 0},
		{firstRelease, "printed/generation.json", "export --format generation runs/generation", 0},
		{firstRelease, "printed/timings.json", "export --format markdown-row --json runs/server-timings", 0},

		{secondRelease, "printed/gate-passed.json", gate + "runs/gate-passed/baseline.txt runs/gate-passed/bench.txt", 0},
		{secondRelease, "printed/gate-failed.json", gate + "runs/serving runs/gate-failed", 1},
		{secondRelease, "printed/predict.json", "rank printed/predict.json --json", 0},
		{secondRelease, "printed/smoke.json", "export --format smoke runs/smoke --concurrency 4", 0},
		{secondRelease, "printed/generation.json", "export --format generation runs/generation", 0},
		{secondRelease, "printed/timings.json", "export --format markdown-row --json --host-cpu cpu runs/server-timings", 0},
	} {
		t.Run(tc.release+"/"+tc.command, func(t *testing.T) {
			t.Parallel()
			inRelease(t, tc.release, func(r release) { assertKeeps(t, r.read(tc.printed), r.prints(tc.status, tc.command)) })
		})
	}
}

func TestNoWinnerRestsOnAPinnedLoadThatWasTooShort(t *testing.T) {
	t.Parallel()
	inRelease(t, secondRelease, func(r release) {
		for _, surface := range []string{"runs/sweep/surface.json", "runs/resumed/surface.json"} {
			ranked := r.prints(0, "rank --json "+surface)
			assertKeeps(t, r.read(surface), ranked, separation...)
			best := parseJSON[struct{ Best map[string]jsonObject }](t, ranked).Best["tpot_60ms"]
			assert.Equal(t, []any{"slow", "large"}, best["contenders"], surface)
		}
	})
}

// prepareResume puts a run where it was written, and returns its run.json and the command that continues it.
func (r release) prepareResume(p pinnedRun) (before string, j *job) {
	type resumable struct {
		Suite    string
		Settings struct {
			Out   string
			Given struct{ Variables map[string]string }
		}
	}
	// The paths and the URL in run.json are those at which the release ran.
	moved := []string{`"/runs/`, `"` + filepath.ToSlash(r.dir) + "/"}
	if url := parseJSON[resumable](r.t, r.read(p.dir, "run.json")).Settings.Given.Variables["SLOBENCH_URL"]; url != "" {
		moved = append(moved, url, simulator(r.t, sim.Config{}).URL)
	}
	r.write(filepath.Join(p.dir, "run.json"), strings.NewReplacer(moved...).Replace(r.read(p.dir, "run.json")))
	before = r.wholeRun(p.dir)

	run := parseJSON[resumable](r.t, before)
	from, to := filepath.Join(r.dir, p.dir), filepath.Join(run.Settings.Out, run.Suite)
	if from != to {
		require.NoError(r.t, os.CopyFS(to, os.DirFS(from)))
	}
	variables := []string{"SLOBENCH_RESUME=1", "PATH=" + filepath.Dir(binary(r.t))} // a plan launches slobench sim
	for name, value := range run.Settings.Given.Variables {
		variables = append(variables, name+"="+value)
	}
	for suite, dir := range releasedSuites {
		if dir == run.Suite {
			j = r.slobench(variables, "run", suite, "--count", strconv.Itoa(max(1, p.count)))
		}
	}
	if run.Suite == "tune" { // the first release had none
		j = r.slobench(with(variables, "SLOBENCH_SEARCH_BUDGET=1s"), "run", "Tune")
	}
	j.out = to
	return before, j
}

func TestPinnedRunsAreResumed(t *testing.T) {
	t.Parallel()
	eachPinnedRun(t, func(r release, p pinnedRun) {
		records := r.read(p.dir, "requests.jsonl")
		before, j := r.prepareResume(p)
		if p.unfinished {
			_ = j.Run() // the verdict on the new loads depends on the machine's speed
			assertFinishes(r.t, j, before, records)
			assert.Empty(r.t, j.run(".").Best.Predicted)
			return
		}
		outputs, errOutputs := os.ReadFile(filepath.Join(j.out, "outputs.json"))
		j.exits(map[string]int{"failed": 1, "invalid": 3}[p.status])
		assert.Equal(r.t, records, j.file("requests.jsonl"), "nothing is sent again")
		mayChange := with(p.corrected, "updated", "resume", "given")
		if p.dir == "runs/replay" { // it ran on the built-in simulator, whose plan has a budget
			mayChange = append(mayChange, "search_budget_ns")
		}
		assertKeeps(r.t, before, j.file("run.json"), mayChange...)
		if errOutputs == nil {
			assert.JSONEq(r.t, string(outputs), j.file("outputs.json"))
		}
	})
}

// assertFinishes asserts that j has kept each load that had a verdict with its records, and has sent the others again.
func assertFinishes(t *testing.T, j *job, before, records string) {
	type loads struct{ Loads []jsonObject }
	key := func(o jsonObject) string { return fmt.Sprint(o["config"], "/", o["load"], "#", o["trial"]) }
	now := map[string]jsonObject{}
	for _, l := range parseJSON[loads](t, j.file("run.json")).Loads {
		now[key(l)] = l
	}
	kept := map[string]bool{}
	for _, l := range parseJSON[loads](t, before).Loads {
		if l["state"] == "completed" && l["summary"].(jsonObject)["verdict"] != "invalid" {
			kept[key(l)] = true
			assertKeepsValue(t, key(l), l, now[key(l)], nil)
		}
	}
	var keptRecords, discarded strings.Builder
	for line := range strings.Lines(records) {
		load := key(parseJSON[jsonObject](t, line))
		assert.Equal(t, "completed", now[load]["state"], load)
		if kept[load] {
			keptRecords.WriteString(line)
		} else {
			discarded.WriteString(line)
		}
	}
	assert.True(t, strings.HasPrefix(j.file("requests.jsonl"), keptRecords.String()), "the records of finished loads are kept")
	assert.Equal(t, discarded.String(), j.file("discarded.jsonl"))
	assert.NotContains(t, []string{"running", "interrupted"}, j.run(".").Status)
	assert.NoFileExists(t, filepath.Join(j.out, "journal.jsonl"))
}

func TestPinnedBaselinesStillGate(t *testing.T) {
	t.Parallel()
	// On the plans' own servers, the output check could take over a minute.
	for _, tc := range []struct{ release, plan, quicker, outputs string }{
		{firstRelease, "steady.yaml", "eos_after: 2, ttft: 3ms", "skipped"}, // it stored none
		{secondRelease, "terse.yaml", "ttft: 3ms", "passed"},
	} {
		t.Run(tc.release, func(t *testing.T) {
			t.Parallel()
			inRelease(t, tc.release, func(r release) {
				r.write("quick.yaml", strings.Replace(r.read(tc.plan), "ttft: 60ms", tc.quicker, 1))
				const anySpeed = "SLOBENCH_THRESHOLDS=100000%,slo-pass=off," + noTPOT
				j := r.slobench([]string{"SLOBENCH_BASELINE=runs/serving", "SLOBENCH_PLAN=quick.yaml", anySpeed}, "run", "Regression")
				_ = j.Run() // its status is checked below
				status := j.ProcessState.ExitCode()
				if tc.release == firstRelease && strings.Contains(j.file("regression", "bench.txt"), "# first-events:") {
					assert.Equal(t, 2, status, "a busy machine has joined first tokens, for which that release had another formula")
					return
				}
				require.Equal(t, 0, status, j.text())
				type comparison struct{ Metric string }
				type gate struct {
					Comparisons []comparison
					Outputs     storedOutputs
				}
				found := parseJSON[struct{ Gate gate }](t, j.file("regression", "run.json")).Gate
				assert.Contains(t, found.Comparisons, comparison{"ttft-p50"})
				assert.Equal(t, tc.outputs, found.Outputs.Outcome)
			})
		})
	}
}

func TestPinnedVectorsAreComparedWithAServers(t *testing.T) {
	t.Parallel()
	inRelease(t, secondRelease, func(r release) {
		r.write("quick.yaml", strings.Replace(r.read("steady.yaml"), "ttft: 60ms", "ttft: 3ms", 1))
		variables := []string{"SLOBENCH_BASELINE=runs/serving-embeddings", "SLOBENCH_PLAN=quick.yaml", "SLOBENCH_API=embeddings"}
		found := r.slobench(with(variables, "SLOBENCH_TRIALS=2", "SLOBENCH_MAX_TRIALS=2"), "run", "Regression").outputs()
		assert.Equal(t, "passed", found.Outcome, found.Reason)

		type sample struct{ Cases []struct{ Condition string } }
		stored, compared := map[string]int{}, map[string]int{}
		for _, c := range parseJSON[struct{ Samples []sample }](t, r.read("runs/serving-embeddings/outputs.json")).Samples[0].Cases {
			stored[c.Condition]++
		}
		for _, c := range found.Conditions {
			compared[c.Condition] = c.Compared
		}
		assert.Equal(t, stored, compared)
	})
}

// fittedFigures move a little with the point from which a fit starts, since the terms of a model can stand in for each other.
var fittedFigures = []string{
	"prefill_ns", "decode_ns", "context_ns", "attention_ns", "delay_ns", "prompt_delay_ns", "step_ns", "held_out_error",
	"elapsed_seconds", "request_metrics_sha256", "ttft_ms", "tpot_ms", "e2e_ms", "itl_max_ms",
}

// assertPredictsAlike asserts that two predictions have the same verdicts, and each request's latencies within 2%.
func assertPredictsAlike(t *testing.T, was, now string) {
	t.Helper()
	assertKeeps(t, was, now, fittedFigures...)
	latencies := func(text string) (all []float64) {
		type surface struct {
			Configs []struct {
				Loads []struct{ Requests []jsonObject }
			} `json:"config_results"`
		}
		for _, l := range parseJSON[surface](t, text).Configs[0].Loads {
			for _, r := range l.Requests {
				all = append(all, r["ttft_ms"].(float64), r["tpot_ms"].(float64))
			}
		}
		require.NotEmpty(t, all)
		return all
	}
	assert.InEpsilonSlice(t, latencies(was), latencies(now), 0.02)
}

func TestThePinnedModelIsFittedAgainAndTimesASimulator(t *testing.T) {
	t.Parallel()
	inRelease(t, secondRelease, func(r release) {
		stored := r.read("printed", "model.json")
		predicted := r.prints(0, "predict runs/concurrency --rates 2,8 --requests 8 --json --save again.json")
		assertKeeps(t, stored, r.read("again.json"), fittedFigures...)
		assert.JSONEq(t, "[true, null]", gjson.Get(predicted, "config_results.0.loads.#.slos.*.feasible").Raw, "the heavy load is unsure")
		// That release allowed for no error.
		r.write("exact.json", strings.ReplaceAll(predicted, `"margin":`, `"unread":`))
		assertPredictsAlike(t, r.read("printed", "predict.json"), r.prints(0, "rank exact.json --json"))

		server := r.slobench(nil, "sim", "--addr", "127.0.0.1:0", "--fitted", "printed/model.json")
		server.Stdout = nil
		stdout, err := server.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		t.Cleanup(func() { _ = server.Wait() }) // the end of the test kills it
		url, err := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, err)

		const prompt = 400
		j := slobench(t, with(loose, "SLOBENCH_URL="+strings.TrimSpace(url), fmt.Sprint("SLOBENCH_INPUT_TOKENS=", prompt),
			"SLOBENCH_OUTPUT_TOKENS=2", "SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=1"), "run", "Smoke").exits(0)
		type cost struct {
			Step    time.Duration `json:"step_ns"`
			Prefill time.Duration `json:"prefill_ns"`
		}
		model := parseJSON[struct{ Cost cost }](t, stored).Cost
		// A slow machine only adds to this, and the simulator's own timing is a fourteenth of it.
		assert.Greater(t, j.requests("smoke")[0].TTFT, 1000*(model.Step+prompt*model.Prefill).Seconds())
	})
}

func TestRankJudgesPinnedRunsUnderOtherLimits(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		status := func(dir, limit string) string {
			return parseJSON[storedRun](r.t, r.prints(0, "rank --json runs/"+dir+" "+limit)).Status
		}
		for _, dir := range []string{"smoke", "concurrency", "replay"} {
			assert.Equal(r.t, "passed", status(dir, "--stall-slo 1m"), dir)
			assert.Equal(r.t, "failed", status(dir, "--tpot-slo 10us"), dir)
		}
		searched := func(limit string) storedRun {
			return parseJSON[storedRun](r.t, r.prints(0, "rank --json runs/capacity "+limit))
		}
		met, missed := searched("--stall-slo 1m"), searched("--tpot-slo 10us")
		assert.Equal(r.t, []string{"feasible", "infeasible"}, []string{met.Loads[3].Summary.Verdict, missed.Loads[3].Summary.Verdict})
		assert.Equal(r.t, "invalid", met.Status, "its only probe at a rate was too short to show the long run")
		assert.Equal(r.t, "invalid", missed.Status, "the required rate is below every probe")
		assert.Less(r.t, missed.Capacity[0].Upper, met.Capacity[0].Upper, "a probe that missed bounds the capacity")
		// A limit that was never tested has not passed: these replies were not streamed.
		r.prints(3, "rank runs/generation --tpot-slo 1s")
	})
}

func TestRankJudgesAPinnedSweepUnderOtherLimits(t *testing.T) {
	t.Parallel()
	inRelease(t, firstRelease, func(r release) {
		ranking := parseJSON[rankedSweep](t, r.prints(0, "rank --json runs/sweep --stall-slo 10us")).Rankings["tpot_40ms"]
		assert.Equal(t, []rankedConfig{{Failed: 10}, {Failed: 10}}, ranking)

		// The client's lag straddles this limit, which the records show and the surface does not.
		sweep := parseJSON[rankedSweep](t, r.prints(0, "rank --json runs/sweep --ttft-slo 21ms --tpot-slo 9ms --pass-rate .5"))
		assert.Equal(t, "invalid", sweep.Configs[1].Loads[0].Status, "large at 10 requests a second")
	})
}

type (
	rankedSweep struct {
		Rankings map[string][]rankedConfig
		Configs  []struct{ Loads []struct{ Status string } } `json:"config_results"`
	}
	rankedConfig struct {
		Held   float64 `json:"held_request_rate"`
		Failed float64 `json:"failed_request_rate"`
	}
)

func TestARunThatLacksItsWorkloadIsStillRanked(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(r release) {
		const stored, command = "runs/sweep/run.json", "rank --json runs/sweep"
		whole := parseJSON[rankedSweep](r.t, r.prints(0, command))
		require.NotEmpty(r.t, whole.Rankings)
		damaged := strings.Replace(r.read(stored), `"workload": [`, `"unknown": [`, 1)
		require.NotEqual(r.t, r.read(stored), damaged)
		r.write(stored, damaged)
		assert.Equal(r.t, whole, parseJSON[rankedSweep](r.t, r.prints(0, command)))
	})
}
