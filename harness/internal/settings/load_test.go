package settings

import (
	"encoding/json"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

const ms = time.Millisecond

// files maps relative paths to contents.
type files map[string]string

func (all files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range all {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
	}
	return dir
}

// environ adds the prefix to each assignment, except to those marked with "!".
func environ(assignments ...string) []string {
	var all []string
	for _, a := range assignments {
		bare, marked := strings.CutPrefix(a, "!")
		if !marked {
			bare = prefix + a
		}
		all = append(all, bare)
	}
	return all
}

func load(t *testing.T, dir string, assignments ...string) Settings {
	t.Helper()
	s, err := Load(environ(assignments...), dir, "")
	require.NoError(t, err)
	return s
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	s := load(t, ".", "!HOME=/home/a", "MODEL=", "RATES= ", "LEFT_OUT=")
	assert.Equal(t, Settings{
		Timeout: 10 * time.Minute, GPUs: 1, Metrics: true, Requests: 64, Warmup: 1, Concurrency: []int{1, 4},
		Rates: []float64{0.5, 1, 2, 4, 8, 16, 32}, MinRate: 0.5, Seed: 1, TraceSpeed: 1, Trials: 10, MaxTrials: 30, MaxStarts: 15,
		Arrival: schedule.Poisson, OutputCheck: true, OutputTolerance: 0.05,
		Runs: 5, IgnoreEOS: true, Attempts: 10, RetryDelay: time.Second, SearchBudget: 5 * time.Minute, ShardTimeout: 2 * time.Minute,
		Workload: []workload.Class{{Input: workload.Fixed(2048), Output: workload.Fixed(128)}},
		SLO: slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: time.Second, PerToken: 125 * time.Microsecond},
			slo.TPOT: {Base: 40 * ms}}, PassRate: 0.95},
		Configs: []Config{{Name: "default", GPUs: 1, Sim: &sim.Config{}}},
		Shard:   Shard{Count: 1}, Given: Given{Variables: map[string]string{}}, legacy: layer{},
	}, s)
	assert.False(t, s.Named())
}

func TestVariables(t *testing.T) {
	t.Parallel()
	dir := files{"runs/a b": "", "c": "", "prompt.txt": "\ufeffone\r\ntwo "}.write(t)
	s := load(t, dir, "URL= localhost:8000/v1 ", "API_KEY=key\n", "API=Chat", "GPUS=8", "MODEL=m", "METRICS=off",
		"CONCURRENCY=8, 2 8,", "ARRIVAL=poisson", "TPOT_SLO=120ms 40ms,120ms", "PASS_RATE=99.9%", "E2E_SLO=1m 30s",
		"BASELINE=runs/a b, c", "OUT=new/run", "PROMPT_FILE=prompt.txt", "TEMPERATURE=0", "TRIALS=40", "WARMUP=0",
		"HEADERS=x-a: 1;;X-A: b;c\r\nX-B: d:e\n", `EXTRA_BODY={"top_k": 1}`, "DROP_FIELDS=a b", "SEED=18446744073709551615")
	assert.Equal(t, []Config{{Name: "default", GPUs: 8, Model: "m", URL: "localhost:8000/v1", APIKey: "key"}}, s.Configs)
	assert.Equal(t, "chat", s.API)
	assert.False(t, s.Metrics)
	assert.Equal(t, []int{2, 8}, s.Concurrency)
	assert.Equal(t, schedule.Poisson, s.Arrival)
	assert.Equal(t, []slo.Tier{slo.Tier(120 * ms), slo.Tier(40 * ms)}, s.SLO.AllTiers(), "the first tier is the asserted one")
	assert.Equal(t, 0.999, s.SLO.PassRate)
	assert.Equal(t, 90*time.Second, s.SLO.Limits[slo.E2E].Base)
	assert.Equal(t, []string{filepath.Join(dir, "runs", "a b"), filepath.Join(dir, "c")}, s.Baseline)
	assert.Equal(t, filepath.Join(dir, "new", "run"), s.Out)
	assert.Equal(t, "one\ntwo ", s.Prompt)
	assert.Equal(t, new(0.0), s.Temperature)
	assert.Equal(t, 40, s.MaxTrials)
	assert.Zero(t, s.Warmup)
	assert.Equal(t, textproto.MIMEHeader{"X-A": {"1", "b;c"}, "X-B": {"d:e"}}, s.Headers)
	assert.Equal(t, map[string]json.RawMessage{"top_k": []byte("1")}, s.ExtraBody)
	assert.Equal(t, []string{"a", "b"}, s.DropFields)
	assert.Equal(t, uint64(1<<64-1), s.Seed)
	assert.True(t, s.IsSet("WARMUP") && s.IsSet("SLOBENCH_WARMUP"))
	assert.False(t, s.IsSet("RATES"))
}

func TestStop(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]Sequences{"\n": {"\n"}, "a, b": {"a, b"}, "[INST]": {"[INST]"}, `["a", "\n"]`: {"a", "\n"}} {
		assert.Equal(t, want, load(t, ".", "STOP="+text).Stop)
	}
}

func TestRates(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		env     []string
		rates   []float64
		minRate float64
	}{
		"sorted and unique":           {[]string{"RATES=4 0.25,4"}, []float64{0.25, 4}, 0.25},
		"the required rate is added":  {[]string{"RATES=1,4", "MIN_RATE=2.4"}, []float64{1, 2.4, 4}, 2.4},
		"ladder around a high rate":   {[]string{"MIN_RATE=100"}, []float64{12.5, 25, 50, 100, 200, 400, 800}, 100},
		"no steps slower than before": {[]string{"MIN_RATE=1.2"}, []float64{0.6, 1.2, 2.4, 4.8, 9.6, 19.2, 38.4}, 1.2},
		"ladder above a low rate":     {[]string{"MIN_RATE=0.1"}, []float64{0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4}, 0.1},
	} {
		t.Run(name, func(t *testing.T) {
			s := load(t, ".", c.env...)
			assert.Equal(t, c.rates, s.Rates)
			assert.Equal(t, c.minRate, s.MinRate)
		})
	}
}

func TestBadVariables(t *testing.T) {
	t.Parallel()
	dir := files{"empty": " \n"}.write(t)
	for assignments, want := range map[string]string{
		"URL=":                       "SLOBENCH_URL",
		"URL=ftp://host":             "http://",
		"URL=http://":                "",
		"URL=host:99999":             "",
		"URL=two words":              "URL",
		"API=grpc":                   "completions, chat, responses, messages, embeddings, rerank, llamacpp, ollama",
		"TIMEOUT=30":                 `SLOBENCH_TIMEOUT="30" … SLOBENCH_TIMEOUT=2m`,
		"TIMEOUT=-1s":                "0",
		"TIMEOUT=none":               "",
		"THINK_TIME=-1s":             "0",
		"TPOT_SLO=40":                "",
		"TPOT_SLO=40ms,0s":           "0",
		"TTFT_SLO=0":                 "0",
		"TTFT_SLO=1000":              "",
		"E2E_SLO=0s":                 "0",
		"PASS_RATE=95":               "",
		"PASS_RATE=NaN":              "0 … 1",
		"RATES=1,NaN":                `"NaN"`,
		"RATES=inf":                  "",
		"RATES=0,5":                  "",
		"RATES=,":                    "",
		"MIN_RATE=-1":                "",
		"REQUESTS=10000001":          "10000000",
		"REQUESTS=1.5":               "",
		"GPUS=99999999999999999999":  "",
		"TEMPERATURE=-1":             "0",
		"SEED=-1":                    "0",
		"RESUME=maybe":               "1 … 0",
		"RESUME=1":                   "SLOBENCH_RESUME",
		"INPUT_TOKENS=0":             "SLOBENCH_INPUT_TOKENS=",
		"ARRIVAL=bursty":             "SLOBENCH_ARRIVAL … poisson … SHAPE",
		"THRESHOLDS=ttft-p95=15":     "SLOBENCH_THRESHOLDS … 5%",
		"EXTRA_BODY=[1]":             "JSON",
		"EXTRA_BODY={top_k: 1}":      "JSON",
		`STOP=['a']`:                 "JSON",
		"HEADERS=A: b;;c":            "2",
		"TRACE=gone.csv":             filepath.Join(dir, "gone.csv"),
		"PROMPT_FILE=empty":          "",
		"PROMPT=a|PROMPT_FILE=empty": "SLOBENCH_PROMPT … SLOBENCH_PROMPT_FILE",
		"TRIALS=12|MAX_TRIALS=11":    "SLOBENCH_MAX_TRIALS … 11 … 12",
		"TRACE_FROM=2m|TRACE_TO=1m":  "SLOBENCH_TRACE_FROM",
		"PREFIX_TOKENS=2048":         "2048",
		"WORKLOAD=chta":              "agent, chat, code, mixed, rag, reasoning, summarize",
		"PLAN=vlm":                   "llamacpp, sglang",
		"PLAN=sim|URL=host":          "SLOBENCH_URL … sim",
		"PLAN=llamacpp":              "{model} … SLOBENCH_MODEL",
		"RATE=1":                     "SLOBENCH_RATE … SLOBENCH_RATES",
		"BANANA=1":                   "SLOBENCH_BANANA",
		"OUTRAGE=1":                  "SLOBENCH_OUTRAGE",
		"QPS=1":                      "SLOBENCH_QPS",
		"ULR=h":                      "SLOBENCH_URL",
		"TPOT=1ms":                   "SLOBENCH_TPOT_SLO",
		"concurency=1":               "SLOBENCH_CONCURRENCY",
	} {
		t.Run(assignments, func(t *testing.T) {
			_, err := Load(environ(strings.Split(assignments, "|")...), dir, "")
			messagetest.Assert(t, err, want)
		})
	}
}

func TestFaultsComeAllAtOnce(t *testing.T) {
	t.Parallel()
	dir := files{"plan.yaml": "rats: 1\n"}.write(t)
	_, err := Load(environ("RATES=\x1b[2J", "GPUS=0", "OUTPUT_TOKENS=x", "TPOT_SLO=1", "URLL=a", "PLAN=plan.yaml", "WORKLOAD=mixed"),
		dir, "")
	require.Error(t, err)
	assert.Len(t, strings.Split(err.Error(), "\n"), 6, err)
	assert.NotContains(t, err.Error(), "\x1b")
}

func TestCheckLive(t *testing.T) {
	t.Parallel()
	for assignments, want := range map[string]string{
		"REQUIRE_LIVE=0":                         "",
		"REQUIRE_LIVE=1|URL=host":                "",
		"REQUIRE_LIVE=1|PLAN=vllm":               "",
		"REQUIRE_LIVE=1":                         "SLOBENCH_URL",
		"REQUIRE_LIVE=1|!OPENAI_BASE_URL=host":   "SLOBENCH_URL",
		"REQUIRE_LIVE=1|BASELINE_URL=other-host": "SLOBENCH_URL",
		"REQUIRE_LIVE=1|PLAN=sim":                "simulated",
	} {
		for _, fallback := range []string{"", "sim"} {
			s, err := Load(environ(strings.Split(assignments, "|")...), ".", fallback)
			require.NoError(t, err)
			if want == "" {
				assert.NoError(t, s.CheckLive(), assignments)
			} else {
				messagetest.Assert(t, s.CheckLive(), want, assignments, fallback)
			}
		}
	}
}

func TestFallbackPlan(t *testing.T) {
	t.Parallel()
	with := func(assignments ...string) Settings {
		s, err := Load(environ(assignments...), ".", "sim")
		require.NoError(t, err)
		return s
	}
	assert.Equal(t, load(t, ".", "PLAN=sim").Configs, with().Configs)
	assert.False(t, with("URL=host").Named())
	assert.Equal(t, "vllm", with("PLAN=vllm").Plan)
	assert.Equal(t, []float64{1, 2}, with("RATES=1,2").Rates, "its required rate must not join the user's")
	assert.Equal(t, load(t, ".", "MIN_RATE=3").Rates, with("MIN_RATE=3").Rates)
}

func TestShard(t *testing.T) {
	t.Parallel()
	const srun = "!SLURM_JOB_ID=77|!SLURM_STEP_ID=0|!SLURM_PROCID=2|!SLURM_STEP_NUM_TASKS=4"
	for name, c := range map[string]struct {
		env   string
		want  Shard
		fault string
	}{
		"srun step":             {env: srun, want: Shard{2, 4}},
		"srun step, turned off": {env: srun + "|SHARDS=1", want: Shard{Count: 1}},
		"srun step of one task": {env: "!SLURM_PROCID=0|!SLURM_STEP_NUM_TASKS=1", want: Shard{Count: 1}},
		"sbatch script":         {env: "!SLURM_JOB_ID=77|!SLURM_PROCID=0|!SLURM_NTASKS=4", want: Shard{Count: 1}},
		"indexed job":           {env: "!JOB_COMPLETION_INDEX=1|!HOSTNAME=load-1|SHARDS=3", want: Shard{1, 3}},
		"indexed job, no count": {env: "!JOB_COMPLETION_INDEX=1", want: Shard{Count: 1}},
		"by hand":               {env: "SHARD=0|SHARDS=2", want: Shard{Count: 2}},
		"no index":              {env: "SHARDS=2", fault: "SLOBENCH_SHARDS"},
		"no count":              {env: "SHARD=1", fault: "SLOBENCH_SHARD"},
		"index too high":        {env: "SHARD=2|SHARDS=2", fault: `SLOBENCH_SHARD="2" … 0 … 1`},
		"index is no number":    {env: "!JOB_COMPLETION_INDEX=x|SHARDS=2", fault: `JOB_COMPLETION_INDEX="x"`},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := Load(environ(strings.Split("URL=host|OUT=run|"+c.env, "|")...), ".", "")
			if c.fault != "" {
				messagetest.Assert(t, err, c.fault)
			} else if assert.NoError(t, err) {
				assert.Equal(t, c.want, s.Shard)
			}
		})
	}
	_, err := Load(environ("SHARD=0", "SHARDS=2"), ".", "")
	assert.ErrorContains(t, err, "SLOBENCH_OUT=")
	assert.ErrorContains(t, err, "SLOBENCH_URL=")
}

func TestForGeneration(t *testing.T) {
	t.Parallel()
	legacy := []string{"!OPENAI_BASE_URL=http://old/v1", "!OPENAI_API_KEY=old-key", "!SMOKE_MODEL=old", "!REQUEST_TIMEOUT=1.5",
		"!WARMUP_RUNS=0", "!MEASURED_RUNS=7", "!MAX_TOKENS=9"}
	generation := func(assignments ...string) Settings {
		s, err := load(t, ".", assignments...).ForGeneration()
		require.NoError(t, err)
		return s
	}
	type figures struct {
		timeout              time.Duration
		warmup, runs, output int
	}
	figuresOf := func(s Settings) figures { return figures{s.Timeout, s.Warmup, s.Runs, s.Workload[0].Output.Max()} }
	assert.Equal(t, figures{300 * time.Second, 1, 5, 256}, figuresOf(generation()))

	others := load(t, ".", legacy...)
	s, err := others.ForGeneration()
	require.NoError(t, err)
	assert.Equal(t, []Config{{Name: "default", GPUs: 1, Model: "old", URL: "http://old/v1", APIKey: "old-key"}}, s.Configs)
	assert.Equal(t, figures{1500 * ms, 0, 7, 9}, figuresOf(s))
	assert.Contains(t, s.Command(), "OPENAI_API_KEY='[redacted]'")
	assert.Contains(t, s.Secrets(), "old-key")
	assert.Empty(t, Diff(load(t, "."), others), "other suites see none of it")
	assert.Empty(t, others.Command())
	assert.NoError(t, generation(append(legacy, "REQUIRE_LIVE=1")...).CheckLive())

	s = generation(append(legacy, "URL=new", "MODEL=new", "TIMEOUT=2s", "WARMUP=3", "RUNS=4", "OUTPUT_TOKENS=5")...)
	assert.Equal(t, []Config{{Name: "default", GPUs: 1, Model: "new", URL: "new"}}, s.Configs, "the old key goes to the old URL alone")
	assert.Equal(t, figures{2 * time.Second, 3, 4, 5}, figuresOf(s))
	assert.Empty(t, generation("!OPENAI_API_KEY=old-key").APIKey)

	_, err = load(t, ".", "!MAX_TOKENS=lots", "!REQUEST_TIMEOUT=5s").ForGeneration()
	assert.ErrorContains(t, err, `MAX_TOKENS="lots"`)
	assert.ErrorContains(t, err, "REQUEST_TIMEOUT=120")
}

func TestARequirementCountsWhereverItIsSet(t *testing.T) {
	t.Parallel()
	dir := files{
		"bare.yaml":     "requests: 8",
		"limit.yaml":    "tpot_slo: 40ms",
		"required.yaml": "configs: {name: a, url: host, required: true}",
		"inline.yaml":   "workload: [{name: a}, {name: b, slo: {e2e: 9s}}]",
		"class.yaml":    "slo: {tpot: 40ms}", // as the default is
	}.write(t)
	for assignment, want := range map[string]bool{
		"SEED=2": false, "PLAN=bare.yaml": false, "WORKLOAD=chat": false, "URL=host": false,
		"TTFT_SLO=1s": true, "STALL_SLO=1s": true, "PASS_RATE=0.95": true, "RATES=1,2": true, "MIN_RATE=2": true, "WORKLOAD=mixed": true,
		"PLAN=limit.yaml": true, "PLAN=required.yaml": true, "PLAN=inline.yaml": true, "WORKLOAD=class.yaml": true,
	} {
		for _, example := range []string{"", "sim"} {
			s, err := Load(environ(assignment), dir, example)
			require.NoError(t, err)
			stored, _ := roundTrip(t, s)
			assert.Equal(t, want, stored.SetsRequirement(), "%s beside the example %q", assignment, example)
		}
	}
}

func TestADefaultGivesWayToWhatWasSet(t *testing.T) {
	t.Parallel()
	for variables, want := range map[string][4]int{
		"MAX_TRIALS=6":          {6, 6, 0, 15},
		"MAX_TRIALS=12":         {10, 12, 0, 15},
		"TRIALS=40|STARTS=20":   {40, 40, 20, 20},
		"TRIALS=4|MAX_TRIALS=6": {4, 6, 0, 15},
		"MAX_STARTS=2":          {10, 30, 0, 2},
	} {
		was := stored(t, ".", "URL=h|"+variables)
		assert.Equal(t, want, [4]int{was.Trials, was.MaxTrials, was.Starts, was.MaxStarts}, variables)
		resumed, _ := following(t, ".", "URL=h", was.ForResuming("run"))
		assert.Empty(t, Diff(was, resumed), variables)
	}
	assert.Equal(t, 6, loadPlan(t, "max_trials: 6").Trials)
}
