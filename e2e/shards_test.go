package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// A sharedRun is a server and the settings with which several clients measure it.
type sharedRun struct {
	server *sim.Server
	suite  string
	out    string
	env    []string
}

const sharedKey = "sk-not-for-the-shared-directory"

// newSharedRun has requests of many lengths, and an SLO that any machine meets.
func newSharedRun(t *testing.T, extra ...string) *sharedRun {
	t.Helper()
	r := &sharedRun{
		server: simulator(t, sim.Config{TTFT: 50 * time.Millisecond, TPOT: time.Millisecond, APIKey: sharedKey}), suite: "Sweep",
		out: t.TempDir(),
	}
	r.env = append([]string{
		"SLOBENCH_URL=" + r.server.URL, "SLOBENCH_API_KEY=" + sharedKey, "SLOBENCH_OUT=" + r.out,
		"SLOBENCH_RATES=20", "SLOBENCH_REQUESTS=31", "SLOBENCH_ARRIVAL=poisson", "SLOBENCH_TTFT_SLO=1m", "SLOBENCH_TPOT_SLO=10s",
		"SLOBENCH_INPUT_TOKENS=uniform:20:200", "SLOBENCH_OUTPUT_TOKENS=uniform:2:8",
	}, extra...)
	return r
}

// longAndWatchful makes a load outlast any test, and a dead shard be noticed in 5 s.
func longAndWatchful() []string {
	return []string{"SLOBENCH_RATES=10", "SLOBENCH_REQUESTS=3000", "SLOBENCH_SHARD_TIMEOUT=20s"}
}

// A shardProcess is a client under way, or srun.
type shardProcess struct {
	*exec.Cmd
	output bytes.Buffer
}

func startShardProcess(t *testing.T, env []string, program string, args ...string) *shardProcess {
	t.Helper()
	p := &shardProcess{Cmd: exec.CommandContext(t.Context(), program, args...)}
	p.Env, p.Dir, p.Stdout, p.Stderr = environ(env...), t.TempDir(), &p.output, &p.output
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		p.exit()
		if t.Failed() {
			t.Logf("%v:\n%s", p.Args, &p.output)
		}
	})
	return p
}

func (p *shardProcess) exit() int {
	_ = p.Wait() // ProcessState has the outcome
	return p.ProcessState.ExitCode()
}

func (r *sharedRun) start(t *testing.T, index, count int, extra ...string) *shardProcess {
	t.Helper()
	place := []string{"SLOBENCH_SHARD=" + strconv.Itoa(index), "SLOBENCH_SHARDS=" + strconv.Itoa(count)}
	return startShardProcess(t, slices.Concat(r.env, place, extra), binary(t), "run", r.suite)
}

func (r *sharedRun) startThree(t *testing.T, extra ...string) []*shardProcess {
	t.Helper()
	return []*shardProcess{r.start(t, 0, 3, extra...), r.start(t, 1, 3, extra...), r.start(t, 2, 3, extra...)}
}

func shardExits(shards ...*shardProcess) (statuses []int) {
	for _, p := range shards {
		statuses = append(statuses, p.exit())
	}
	return statuses
}

type sharedResult struct {
	Status   string
	Problems []storedFinding
	Events   []storedFinding
	Loads    []struct {
		State, Reason string
		Hash          string    `json:"schedule_sha256"`
		Skew          []float64 `json:"clock_skew_ms"`
		Summary       struct {
			Requests int
			Verdict  string
			Findings []storedFinding
		}
	}
}

func (r *sharedRun) file(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(r.out, strings.ToLower(r.suite), name))
	require.NoError(t, err)
	return data
}

func (r *sharedRun) result(t *testing.T) (result sharedResult) {
	t.Helper()
	require.NoError(t, json.Unmarshal(r.file(t, "run.json"), &result))
	return result
}

var measuredRequestID = regexp.MustCompile(`^slobench-[0-9a-f]{16}-(\d+-\d+)$`)

// served returns the index, turn and lengths of each measured request in the server's log, sorted.
func (r *sharedRun) served() (requests []string) {
	for _, e := range r.server.Log() {
		if m := measuredRequestID.FindStringSubmatch(e.RequestID); m != nil {
			requests = append(requests, fmt.Sprintf("%s: %d in, %d out", m[1], e.PromptTokens, e.OutputTokens))
		}
	}
	slices.Sort(requests)
	return requests
}

// due returns when each measured request in requests.jsonl was due, in whole microseconds, sorted.
func (r *sharedRun) due(t *testing.T) (requests []string) {
	t.Helper()
	for line := range bytes.Lines(r.file(t, "requests.jsonl")) {
		var record struct {
			Index, Turn int
			Warmup      bool
			Due         float64 `json:"due_ms"`
		}
		require.NoError(t, json.Unmarshal(line, &record))
		if !record.Warmup && record.Turn <= 1 {
			requests = append(requests, fmt.Sprintf("%d at %.3f", record.Index, record.Due))
		}
	}
	slices.Sort(requests)
	return requests
}

func (r *sharedRun) awaitServed(t *testing.T, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return len(r.served()) >= n }, 2*time.Minute, 20*time.Millisecond)
}

// assertSentAsAlone runs the same settings in one process, and compares. A starved
// machine may make either run invalid, but that changes nothing about what is sent.
func (r *sharedRun) assertSentAsAlone(t *testing.T, extra ...string) {
	t.Helper()
	alone := newSharedRun(t, extra...)
	alone.suite = r.suite
	alone.start(t, 0, 1).exit()
	want, got := alone.result(t).Loads[0], r.result(t).Loads[0]
	require.Equal(t, "completed", got.State, got.Reason)
	require.Len(t, alone.served(), want.Summary.Requests)
	require.NotEmpty(t, want.Hash)
	assert.Equal(t, alone.served(), r.served())
	assert.Equal(t, alone.due(t), r.due(t))
	for _, e := range r.server.Log() {
		if measuredRequestID.MatchString(e.RequestID) {
			assert.Equal(t, 1, bytes.Count(r.file(t, "requests.jsonl"), []byte(`"request_id":"`+e.RequestID+`"`)), e.RequestID)
		}
	}
	assert.Equal(t, want.Hash, got.Hash)
	assert.Equal(t, want.Summary.Requests, got.Summary.Requests)
	assert.Len(t, got.Skew, 2)
	for _, f := range got.Summary.Findings {
		assert.NotEqual(t, "other_traffic", f.Kind)
	}
	assert.Contains(t, r.result(t).Events, storedFinding{Kind: "clock_skew", Count: 3})
}

// assertExits expects one status of all, or else 3 where a starved machine has made the required load invalid.
func (r *sharedRun) assertExits(t *testing.T, want int, shards ...*shardProcess) {
	t.Helper()
	exits := shardExits(shards...)
	if required := r.result(t).Loads[0]; required.State == "completed" && required.Summary.Verdict == "invalid" {
		want = 3
	}
	assert.Equal(t, slices.Repeat([]int{want}, len(shards)), exits)
}

// whyInvalid returns the detail of the first problem of a run that must be invalid.
func (r *sharedRun) whyInvalid(t *testing.T) string {
	t.Helper()
	result := r.result(t)
	assert.Equal(t, "invalid", result.Status)
	require.NotEmpty(t, result.Problems)
	first := result.Problems[0]
	assert.Contains(t, first.Text, first.Detail)
	return first.Detail
}

func (r *sharedRun) assertLost(t *testing.T, shard int) {
	t.Helper()
	assertMessage(t, "lost shard", strings.Replace(r.whyInvalid(t), fmt.Sprintf(" %d ", shard), " INDEX ", 1), "INDEX")
}

func TestShardsSendTheSingleProcessSchedule(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		suite string
		env   []string
		exit  int
	}{
		"a rate":         {suite: "Sweep"},
		"a missed SLO":   {suite: "Sweep", env: []string{"SLOBENCH_TTFT_SLO=1ms"}, exit: 1},
		"a time, capped": {suite: "Sweep", env: []string{"SLOBENCH_DURATION=1s", "SLOBENCH_MAX_IN_FLIGHT=4"}},
		"a trace": {
			suite: "Replay",
			env:   []string{"SLOBENCH_TRACE=" + filepath.Join(root(t), "fixtures/traces/example.jsonl"), "SLOBENCH_TRACE_SPEED=10", playedOnce},
		},
		"an idle shard": {suite: "Sweep", env: []string{"SLOBENCH_REQUESTS=2"}},
		"a tight cap":   {suite: "Sweep", env: []string{"SLOBENCH_INPUT_TOKENS=96", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_MAX_TOKENS=3200"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSharedRun(t, c.env...)
			r.suite = c.suite
			r.assertExits(t, c.exit, r.startThree(t)...)
			r.assertSentAsAlone(t, c.env...)
		})
	}
}

func TestShardKilledThenResumed(t *testing.T) {
	t.Parallel()
	// The required rate is over before the kill, so only an optional load is hit.
	r := newSharedRun(t, "SLOBENCH_RATES=10,11", "SLOBENCH_DURATION=3s", "SLOBENCH_ARRIVAL=even", "SLOBENCH_SHARD_TIMEOUT=20s")
	shards := r.startThree(t)
	r.awaitServed(t, 31)
	require.NoError(t, shards[2].Process.Kill())
	assert.Equal(t, []int{3, 3}, shardExits(shards[:2]...))
	r.assertLost(t, 2)
	assert.Equal(t, "invalid", r.result(t).Loads[1].Summary.Verdict)

	journals := 0
	require.NoError(t, filepath.WalkDir(r.out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		journals += strings.Count(path, ".shards")
		data, err := os.ReadFile(path)
		assert.NotContains(t, string(data), sharedKey, path)
		return err
	}))
	assert.Equal(t, 3, journals, "the resumed launch meets those of the first")

	assert.Equal(t, []int{2, 2, 2}, shardExits(r.startThree(t)...), "a run is never overwritten")
	r.assertExits(t, 0, r.startThree(t, "SLOBENCH_RESUME=1")...)
	assert.Equal(t, "completed", r.result(t).Loads[1].State)
	assert.Len(t, r.due(t), 30+33)
}

func TestShardZeroEnds(t *testing.T) {
	t.Parallel()
	for status, signal := range map[string]os.Signal{"invalid": os.Kill, "interrupted": os.Interrupt} {
		t.Run(status, func(t *testing.T) {
			t.Parallel()
			r := newSharedRun(t, longAndWatchful()...)
			shards := r.startThree(t)
			r.awaitServed(t, 3)
			require.NoError(t, shards[0].Process.Signal(signal))
			assert.Equal(t, []int{3, 3}, shardExits(shards[1:]...))
			assert.Equal(t, status, r.result(t).Status)
			assert.Less(t, len(r.served()), 1000, "the followers stopped short of their shares")
		})
	}
}

func TestShardMissing(t *testing.T) {
	t.Parallel()
	r := newSharedRun(t, "SLOBENCH_SHARD_TIMEOUT=1s")
	assert.Equal(t, 3, r.start(t, 0, 2).exit())
	assertMessage(t, "missing shard", r.whyInvalid(t), "1", "2", "1s", "SLOBENCH_SHARDS=1")
	assert.Equal(t, 2, r.start(t, 1, 2).exit(), "it comes too late")
	assert.Empty(t, r.server.Log())
}

func TestShardsDisagree(t *testing.T) {
	t.Parallel()
	r := newSharedRun(t)
	assert.Equal(t, []int{3, 3}, shardExits(r.start(t, 0, 2), r.start(t, 1, 2, "SLOBENCH_SEED=2")))
	assertMessage(t, "shards that disagree", r.whyInvalid(t), "seed: 1 → 2")
	assert.Empty(t, r.served())
}

func TestShardsHoldTheTokenCap(t *testing.T) {
	t.Parallel()
	// The cap has room for the first load with its warm-up, and for a part of the second.
	r := newSharedRun(t, "SLOBENCH_RATES=20,30", "SLOBENCH_INPUT_TOKENS=96", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_MAX_TOKENS=6300")
	r.assertExits(t, 0, r.startThree(t)...)
	assert.Contains(t, r.result(t).Loads[1].Reason, "SLOBENCH_MAX_TOKENS")
	assert.Greater(t, len(r.served()), 31)
	assert.LessOrEqual(t, 100*(len(r.served())+2), 6300)
}
