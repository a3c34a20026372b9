package accuracy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A load is a closed loop or an open one, of a fixed length.
type load struct {
	requests      int
	concurrency   int      // 0 in an open loop
	rate          int      // a second; 0 in a closed loop
	input, output int      // tokens
	settings      []string // further ones for slobench
}

// An account is what a client used, and what it says happened.
type account struct {
	cost
	startUp time.Duration    // CPU time that is left out of the time a token
	claims  map[int]claim    // by the index of the request; nil if it measures nothing
	index   func(string) int // finds that index in an X-Request-Id, or returns -1
	lags    []float64        // in milliseconds
	verdict string
}

// A claim is a client's word on one request, in milliseconds.
type claim struct {
	ttft, tpot float64
	doubt      float64 // how much too long it admits that ttft may be
}

func slobenchIndex(id string) (index int) {
	if _, err := fmt.Sscanf(id, "slobench-%x-%d-1", new(uint64), &index); err != nil {
		return -1
	}
	return index
}

func vllmIndex(id string) (index int) {
	if _, err := fmt.Sscanf(id, "vllm-%d", &index); err != nil {
		return -1
	}
	return index
}

func (l lab) runFloor(b *testing.B, s *server, ld load) account {
	cmd := command(b, l.floor, "-addr", strings.TrimPrefix(s.url, "http://"), fmt.Sprint("-requests=", ld.requests),
		fmt.Sprint("-concurrency=", ld.concurrency), fmt.Sprint("-rate=", ld.rate), fmt.Sprint("-tokens=", ld.output))
	return account{cost: l.run(b, cmd, nil, 0)}
}

// Exit statuses of slobench that come with a verdict.
const passed, failed, undecided = 0, 1, 3

// suite returns "slobench run" for a suite, and the run directory that it will write.
func (l lab) suite(b *testing.B, s *server, name string, settings ...string) (cmd *exec.Cmd, dir string) {
	cmd = command(b, l.slobench, "run", name)
	for _, setting := range append(settings, "URL="+s.url, "CA_FILE="+s.cert, "OUT="+cmd.Dir) {
		cmd.Env = append(cmd.Env, "SLOBENCH_"+setting)
	}
	return cmd, filepath.Join(cmd.Dir, strings.ToLower(name))
}

func (l lab) suiteFor(b *testing.B, s *server, ld load) (cmd *exec.Cmd, dir string) {
	name, shape := "Concurrency", fmt.Sprint("CONCURRENCY=", ld.concurrency)
	if ld.rate > 0 {
		name, shape = "Sweep", fmt.Sprint("RATES=", ld.rate)
	}
	return l.suite(b, s, name, append(ld.settings, shape, fmt.Sprint("REQUESTS=", ld.requests),
		fmt.Sprint("INPUT_TOKENS=", ld.input), fmt.Sprint("OUTPUT_TOKENS=", ld.output))...)
}

// verdict returns that of a run's only load, in which every request must have succeeded.
func verdict(b *testing.B, dir string, ld load) string {
	run := readJSON[struct {
		Loads []struct {
			Summary struct {
				Verdict          string
				Requests, Failed int
			}
		}
	}](b, filepath.Join(dir, "run.json"))
	require.Len(b, run.Loads, 1)
	summary := run.Loads[0].Summary
	require.Equal(b, ld.requests, summary.Requests)
	require.Zero(b, summary.Failed)
	return summary.Verdict
}

// A record is a line of requests.jsonl.
type record struct {
	Index  int
	Warmup bool
	Lag    float64 `json:"lag_ms"`
	TTFT   float64 `json:"ttft_ms"`
	TPOT   float64 `json:"tpot_ms"`
	Doubt  float64 `json:"ttft_doubt_ms"`
}

func (l lab) runSlobench(b *testing.B, s *server, ld load) account {
	cmd, dir := l.suiteFor(b, s, ld)
	a := account{cost: l.run(b, cmd, nil, passed, failed, undecided), claims: map[int]claim{}, index: slobenchIndex}
	a.verdict = verdict(b, dir, ld)
	for r := range jsonLines[record](b, filepath.Join(dir, "requests.jsonl")) {
		if !r.Warmup {
			a.claims[r.Index], a.lags = claim{r.TTFT, r.TPOT, r.Doubt}, append(a.lags, r.Lag)
		}
	}
	return a
}

// vllmVariable names a command that takes the flags of "vllm bench serve", and brings its own tokenizer.
const vllmVariable = "VLLM_BENCH"

// runVLLM leaves out the CPU that Python needs to start, which a longer run would dilute.
func (l lab) runVLLM(b *testing.B, s *server, ld load) account {
	words := strings.Fields(os.Getenv(vllmVariable))
	if len(words) == 0 {
		b.Skipf("set %s to compare with vLLM's client", vllmVariable)
	}
	shape := []string{fmt.Sprint("--max-concurrency=", ld.concurrency)}
	if ld.rate > 0 {
		shape = []string{fmt.Sprint("--request-rate=", ld.rate), "--burstiness=1000000"} // all but even gaps
	}
	cmd := command(b, words[0], append(words[1:], shape...)...)
	cmd.Args = append(cmd.Args, "--base-url", s.url, "--model=sim", "--dataset-name=random", "--ignore-eos", "--disable-tqdm",
		fmt.Sprint("--num-prompts=", ld.requests), fmt.Sprint("--random-input-len=", ld.input), fmt.Sprint("--random-output-len=", ld.output),
		"--request-id-prefix=vllm-", "--save-result", "--save-detailed", "--result-filename=result.json")

	// It sends one request ahead of the load. Start-up ends when the server has logged that.
	a := account{claims: map[int]claim{}, index: vllmIndex}
	a.cost = l.run(b, cmd, func() {
		if log, err := os.Stat(filepath.Join(s.cmd.Dir, truthFile)); err == nil && log.Size() == 0 {
			a.startUp = cpuSoFar(b, cmd.Process.Pid)
		}
	}, 0)

	result := readJSON[struct {
		Completed int
		TTFTs     []float64   // in seconds
		ITLs      [][]float64 // likewise
	}](b, filepath.Join(cmd.Dir, "result.json"))
	require.Equal(b, ld.requests, result.Completed)
	for i, ttft := range result.TTFTs {
		var decode float64
		for _, gap := range result.ITLs[i] {
			decode += gap
		}
		a.claims[i] = claim{ttft: 1000 * ttft, tpot: 1000 * decode / float64(ld.output-1)}
	}
	return a
}
