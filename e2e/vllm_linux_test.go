package e2e_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// vLLM takes some 10 s to start, so each test here shares a server among its subtests.
// Its steps are sleeps: a slow machine adds to them, and so only deepens the overloads below.

// brief adds one short load.
var brief = with(small, "SLOBENCH_OUTPUT_TOKENS=16", "SLOBENCH_REQUESTS=4", "SLOBENCH_CONCURRENCY=2")

// sharedPrefix makes three quarters of each prompt a prefix, in whole blocks of the cache.
var sharedPrefix = []string{"SLOBENCH_INPUT_TOKENS=128", "SLOBENCH_PREFIX_TOKENS=96"}

func TestLiveVLLMWithItsDefaults(t *testing.T) {
	url := livetest.VLLM(t, livetest.Options{})
	server := []string{"SLOBENCH_URL=" + url}
	variables := with(brief, server...)

	t.Run("every suite", func(t *testing.T) {
		trace := writeFile(t, "trace.csv", "arrived_at,num_prefill_tokens,num_decode_tokens\n0,100,16\n0.3,300,8\n0.5,60,24\n")
		// The output check is slow at this server's step time. TestLiveOutputsOnVLLM runs it on a quicker one.
		const noOutputs = "SLOBENCH_OUTPUT_CHECK=0"
		for suite, more := range map[string][]string{
			"Smoke": nil, "Concurrency": nil, "Generation": nil, "Capacity": nil,
			"Serving": {noOutputs},
			"Sweep":   {"SLOBENCH_RATES=2,4"},
			"Replay":  {"SLOBENCH_TRACE=" + trace, playedOnce},
			// A shared machine is noisy, and this is about the plumbing.
			"Regression": {"SLOBENCH_BASELINE_URL=" + url, asCanary, "SLOBENCH_THRESHOLDS=default=90%", noOutputs},
		} {
			t.Run(suite, func(t *testing.T) {
				j := slobench(t, with(variables, more...), "run", suite)
				if suite == "Capacity" {
					j.searches("capacity")
				} else {
					j.exits(0)
				}
				requests := j.requests(strings.ToLower(suite))
				require.NotEmpty(t, requests)
				for _, r := range requests {
					assert.Equal(t, "ok", r.Status)
				}
				assert.Contains(t, j.text(), "vllm 0.10.2")
				assert.NotContains(t, j.kinds(strings.ToLower(suite)), "other_traffic")
			})
		}
		assert.Regexp(t, ` /completion .* /api/generate`, slobench(t, variables, "run", "ServerTimings").exits(2).text(), "where timings are")
	})

	for api, route := range map[string]string{"completions": "/v1/completions", "chat": "/v1/chat/completions"} {
		t.Run(api+" keeps exact lengths and misses the cache", func(t *testing.T) {
			j := slobench(t, with(variables, "SLOBENCH_API="+api, "SLOBENCH_OUTPUT_TOKENS=64"), "run", "Smoke").exits(0)
			assert.Equal(t, route, j.answered("smoke").Route)
			requests := j.requests("smoke")
			require.Len(t, requests, 4)
			for _, r := range requests {
				assert.Equal(t, []int{128, 64}, []int{r.Input, r.Output})
			}
			assert.Equal(t, new(0.0), j.onlyLoad("smoke").Metrics.HitRate)
			assert.NotContains(t, j.kinds("smoke"), "unreported_hits")
		})
	}

	t.Run("random arrivals", func(t *testing.T) { holdsRandomArrivalsForAsLongAsItTakes(t, server) })

	t.Run("cancelled work is let go", func(t *testing.T) { letsCancelledWorkGo(t, url) })

	lacks(t, server, "messages", "embeddings", "rerank")

	t.Run("hits that no reply reports come from the metrics", func(t *testing.T) {
		j := slobench(t, with(variables, sharedPrefix...), "run", "Concurrency").exits(0)
		load := j.onlyLoad("concurrency")
		assert.Zero(t, load.Summary.Cached)
		assert.Equal(t, new(0.75), load.Metrics.HitRate)
		hits := j.tells("concurrency", "unreported_hits")
		assert.Equal(t, "vllm", hits.Name)
		assert.Contains(t, j.file("concurrency", "summary.md"), hits.Text)
	})

	t.Run("a candidate with its prefix cache off fails, and the cache is named", func(t *testing.T) {
		uncached := livetest.VLLM(t, livetest.Options{Args: []string{"--no-enable-prefix-caching"}})
		j := slobench(t, with(loose, "SLOBENCH_URL="+uncached, "SLOBENCH_BASELINE_URL="+url, "SLOBENCH_OUTPUT_CHECK=0",
			"SLOBENCH_INPUT_TOKENS=2048", "SLOBENCH_PREFIX_TOKENS=1536", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=4",
			"SLOBENCH_CONCURRENCY=1"), "run", "Regression").exits(1)
		causes := j.causes("ttft-p50")
		require.Len(t, causes, 2, j.text())
		assert.Equal(t, storedCause{Kind: "fewer_cache_hits", Name: "ttft-p50", Against: 0.75}, causes[0])
		assert.Equal(t, "longer_prefill", causes[1].Kind)
		assert.Greater(t, causes[1].Value, 2048*0.05, "what the stand-in sleeps for the whole prompt")
		assert.Regexp(t, `(?s)75%.*\b0%.*<details>`, j.file("regression", "summary.md"))
	})

	t.Run("TPOT agrees with its histogram", func(t *testing.T) {
		const sum, count = "vllm:time_per_output_token_seconds_sum", "vllm:time_per_output_token_seconds_count"
		sumBefore, countBefore := vllmMetric(t, url, sum), vllmMetric(t, url, count)
		// In replies this long, neither the probes nor a late first token can move a mean by much.
		long := with(variables, "SLOBENCH_OUTPUT_TOKENS=1000", "SLOBENCH_CONCURRENCY=4", "SLOBENCH_WARMUP=0")
		j := slobench(t, long, "run", "Concurrency").exits(0)
		theirs := 1000 * (vllmMetric(t, url, sum) - sumBefore) / (vllmMetric(t, url, count) - countBefore)
		ours := j.onlyLoad("concurrency").Summary.TPOT.Mean
		t.Logf("mean TPOT %.3f ms, and %.3f ms by vLLM's histogram", ours, theirs)
		assert.InEpsilon(t, theirs, ours, 0.03)
	})

	t.Run("prompts that fill every step", func(t *testing.T) {
		j := slobench(t, with(server, "SLOBENCH_INPUT_TOKENS=2048", "SLOBENCH_OUTPUT_TOKENS=64", "SLOBENCH_RATES=8", "SLOBENCH_REQUESTS=64",
			"SLOBENCH_TTFT_SLO=5m", "SLOBENCH_WARMUP=3"), "run", "Sweep").exits(1)
		assert.Equal(t, "prefill_stalls", j.onlyLoad("sweep").Diagnosis.Cause, j.text())
	})

	t.Run("last of all, its engine is killed", func(t *testing.T) { killsTheEngineInAnOptionalLoad(t, url) })
}

func TestLiveVLLMWithAKeyAndASmallCache(t *testing.T) {
	t.Parallel()
	const key = "sk-for-the-stand-in"
	url := livetest.VLLM(t, livetest.Options{Args: []string{
		"--api-key", key, "--enable-prompt-tokens-details", "--num-gpu-blocks-override", "160", "--max-model-len", "2048",
	}, Env: []string{"VLLM_CPU_EMBED=1", "VLLM_CPU_REPLY=inf"}}) // on /v1/responses, vLLM cannot be made to go on past a reply's end
	server := []string{"SLOBENCH_URL=" + url, "SLOBENCH_API_KEY=" + key}
	variables := with(brief, server...)

	streamsOn(t, server, "responses")
	poolsOn(t, server, "embeddings", "rerank")

	t.Run("rerank under /v2", func(t *testing.T) {
		j := slobench(t, with(with(nonGenerativeLoad, server...), "SLOBENCH_URL="+url+"/v2/rerank"), "run", "Concurrency").exits(0)
		assert.Regexp(t, `vllm 0\.\d+`, j.text())
		server := j.answered("concurrency")
		assert.Equal(t, []string{"tiny", "/v2/rerank"}, []string{server.Model, server.Route})
	})

	t.Run("the key", func(t *testing.T) {
		assert.NotContains(t, slobench(t, variables, "run", "Smoke").exits(0).everythingWritten(), key)
		for _, wrong := range []string{"", "sk-of-someone-else"} {
			text := slobench(t, with(variables, "SLOBENCH_API_KEY="+wrong), "run", "Smoke").exits(1).text()
			assert.Contains(t, text, "401")
			assert.Contains(t, text, "SLOBENCH_API_KEY")
		}
	})

	for _, api := range []string{"completions", "chat"} {
		t.Run(api+" reports a shared prefix", func(t *testing.T) {
			j := slobench(t, with(with(variables, sharedPrefix...), "SLOBENCH_API="+api), "run", "Concurrency").exits(0)
			requests := j.requests("concurrency")
			require.Len(t, requests, 4)
			for _, r := range requests {
				assert.Equal(t, []int{128, 96}, []int{r.Input, r.Cached})
			}
			hits := j.tells("concurrency", "cache_hits")
			assert.Equal(t, []int{4 * 96, 4 * 128}, []int{hits.Count, hits.Of})
			assert.NotContains(t, j.kinds("concurrency"), "unreported_hits")
		})
	}

	t.Run("a load that grows finds every prefix cached", func(t *testing.T) {
		grows := with(with(variables, sharedPrefix...), "SLOBENCH_PREFIX_GROUPS=6", "SLOBENCH_REQUESTS=", "SLOBENCH_OUTPUT_TOKENS=2",
			"SLOBENCH_RATES=16", "SLOBENCH_SEARCH_BUDGET=2s")
		j := slobench(t, grows, "run", "Sweep")
		_ = j.Run() // whether the server is steady depends on this machine
		requests := j.requests("sweep")
		require.GreaterOrEqual(t, len(requests), 64, j.text())
		for _, r := range requests {
			assert.Equal(t, []int{128, 96}, []int{r.Input, r.Cached})
		}
	})

	t.Run("conversations", func(t *testing.T) {
		const block = 16
		turns := slobench(t, with(variables, "SLOBENCH_TURNS=3", "SLOBENCH_CONCURRENCY=1"), "run", "Concurrency").exits(0).requests("concurrency")
		require.Len(t, turns, 12)
		for i, r := range turns {
			assert.Equal(t, i%3+1, r.Turn)
			if r.Turn == 1 {
				assert.Zero(t, r.Cached)
				continue
			}
			history := turns[i-1].Input + turns[i-1].Output
			assert.Greater(t, r.Input, history, "it carries the reply")
			assert.GreaterOrEqual(t, r.Cached, history-block, "and the server finds it in its cache")
		}
	})

	t.Run("the sessions of a trace", func(t *testing.T) {
		const block = 16
		trace := writeFile(t, "sessions.jsonl", `{"session_id": "a", "timestamp": 0, "input_length": 400, "output_length": 32}
{"session_id": "a", "delay": 50, "input_length": 100, "output_length": 32}
{"session_id": "a", "timestamp": 600, "input_length": 100, "output_length": 32}
{"session_id": "b", "timestamp": 100, "input_length": 300, "output_length": 32}
{"session_id": "b", "delay": 50, "input_length": 100, "output_length": 32}`)
		j := slobench(t, with(variables, "SLOBENCH_TRACE="+trace, playedOnce), "run", "Replay").exits(0)
		assert.Regexp(t, `(?m)^[^\d\n]+ 5 [^\d\n]+ 2 `, j.text(), "its requests and its sessions")
		turns := j.requests("replay")
		require.Len(t, turns, 5)
		before := map[int]storedRequest{}
		for _, r := range turns {
			t.Logf("session %d, turn %d: %d of %d prompt tokens were cached", r.Index, r.Turn, r.Cached, r.Input)
			if last := before[r.Index]; r.Turn == 1 {
				assert.Zero(t, r.Cached)
			} else {
				assert.InDelta(t, last.Input+last.Output+100+block, r.Input, block, "it adds the reply, its own tokens, and some of the template")
				// A reply's text does not always split into the tokens that it was made of, so the hit may end within it.
				assert.GreaterOrEqual(t, r.Cached, last.Input/block*block, "the server finds all of the last prompt in its cache")
				assert.LessOrEqual(t, r.Cached, last.Input+last.Output+block)
			}
			before[r.Index] = r
		}
	})

	t.Run("a context overflow", func(t *testing.T) {
		slobench(t, with(variables, "SLOBENCH_INPUT_TOKENS=2032", "SLOBENCH_CONCURRENCY=1"), "run", "Smoke").exits(0)
		text := slobench(t, with(variables, "SLOBENCH_INPUT_TOKENS=2033"), "run", "Smoke").exits(1).text()
		assert.Regexp(t, `\b2048\D+SLOBENCH_INPUT_TOKENS`, text)

		// Only the server can tell how long a dataset's prompt is.
		prompts := strings.Repeat(`{"prompt": "the value"}`+"\n", 3) + fmt.Sprintf(`{"prompt": %q}`, strings.Repeat(" the", 3000))
		dataset := writeFile(t, "prompts.jsonl", prompts)
		j := slobench(t, with(variables, "SLOBENCH_INPUT_TOKENS=", "SLOBENCH_DATASET="+dataset), "run", "Concurrency").exits(1)
		assert.Contains(t, j.tellsFailures("concurrency", "http_error", 1).Example, "maximum context length is 2048")
		assert.Positive(t, j.told("maximum context length is 2048"), j.text())
	})

	t.Run("KV pressure", func(t *testing.T) {
		j := slobench(t, with(variables, "SLOBENCH_INPUT_TOKENS=256", "SLOBENCH_OUTPUT_TOKENS=64", "SLOBENCH_RATES=11", "SLOBENCH_REQUESTS=64",
			"SLOBENCH_TTFT_SLO=500ms"), "run", "Sweep").exits(1)
		load := j.onlyLoad("sweep")
		assert.Equal(t, "kv_pressure", load.Diagnosis.Cause, j.text())
		assert.Equal(t, []float64{64, 64 * 64}, []float64{load.Metrics.Requests, load.Metrics.OutputTokens})
	})
}

func TestLiveVLLMPlanLeavesNoProcess(t *testing.T) {
	t.Parallel()
	path := "PATH=" + filepath.Dir(livetest.VLLMProgram(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
	variables := with(brief, path, "SLOBENCH_PLAN=vllm", "SLOBENCH_RATES=4")
	j := slobench(t, variables, "run", "Sweep/^(tp4_mns64_mbt8192|tp8_mns128_mbt16384)$").exits(0)
	assert.Len(t, j.requests("sweep"), 2*4)
	best := j.run("sweep").Best
	assert.Equal(t, []string{"tp4_mns64_mbt8192", "tp8_mns128_mbt16384"}, append([]string{best.Config}, best.Contenders...),
		"both passed the only rate")
	assert.Equal(t, 1.0, best.RatePerGPU)
	assert.Regexp(t, `(?m)^PASSED: .*tp4_mns64_mbt8192 .*tp8_mns128_mbt16384`, j.text())

	for config, parsed := range map[string][]string{
		"tp4_mns64_mbt8192": {
			"'tensor_parallel_size': 4", "'max_num_seqs': 64", "'max_num_batched_tokens': 8192", "'enable_prefix_caching': False",
		},
		"tp8_mns128_mbt16384": {
			"'tensor_parallel_size': 8", "'max_num_seqs': 128", "'max_num_batched_tokens': 16384", "'enable_expert_parallel': True",
		},
	} {
		log := j.file("sweep", "logs", config+".log")
		for _, argument := range parsed {
			assert.Contains(t, log, argument)
		}
		pids := regexp.MustCompile(`(?s)APIServer pid=(\d+).*EngineCore\w* pid=(\d+)`).FindStringSubmatch(log)
		require.NotNil(t, pids, log)
		for _, p := range processes(t) {
			assert.False(t, p.group == pids[1] || p.id == pids[1] || p.id == pids[2], "%s left %+v", config, p)
		}
	}
}

// explainedLoad is what run.json holds about a load's figures and their causes.
type explainedLoad struct {
	Summary struct {
		Cached int                    `json:"cached_tokens"`
		TPOT   struct{ Mean float64 } `json:"tpot_ms"`
	}
	Metrics struct {
		Requests     float64
		OutputTokens float64  `json:"output_tokens"`
		HitRate      *float64 `json:"prefix_hit_rate"`
	} `json:"server_metrics"`
	Diagnosis struct{ Cause string }
}

func (j *job) onlyLoad(suite string) explainedLoad {
	j.t.Helper()
	var run struct{ Loads []explainedLoad }
	require.NoError(j.t, json.Unmarshal([]byte(j.file(suite, "run.json")), &run))
	require.Len(j.t, run.Loads, 1)
	return run.Loads[0]
}

// vllmMetric returns the value of a sample that has one series.
func vllmMetric(t testing.TB, url, name string) float64 {
	t.Helper()
	response, err := http.Get(url + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	samples := regexp.MustCompile(`(?m)^`+name+`\{.*\} (\S+)$`).FindAllStringSubmatch(string(page), -1)
	require.Len(t, samples, 1, name)
	value, err := strconv.ParseFloat(samples[0][1], 64)
	require.NoError(t, err)
	return value
}

type process struct{ id, group, command string }

// processes lists those that have not ended.
func processes(t testing.TB) (all []process) {
	t.Helper()
	dirs, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	for _, dir := range dirs {
		stat, _ := os.ReadFile(dir + "/stat") // both are empty if it has just ended
		command, _ := os.ReadFile(dir + "/cmdline")
		// After the name come the state, the parent and the group.
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 2 && fields[0] != "Z" {
			all = append(all, process{filepath.Base(dir), fields[2], strings.ReplaceAll(string(command), "\x00", " ")})
		}
	}
	require.NotEmpty(t, all)
	return all
}
