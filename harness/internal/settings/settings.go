// Package settings reads the environment and the plan file, once, into a plain
// validated struct.
//
// A variable wins over the plan, and the plan over the default. Every fault is
// reported at once, before any request is sent. Reading prompts, datasets and
// traces is the business of package workload; starting a server, of package launch.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const prefix = "SLOBENCH_"

// Settings is everything that a run was asked to do. Paths are absolute, and a
// limit of zero is no limit. It marshals to JSON without its secrets.
//
// The tags are the one description of each variable (see [variable]), from which
// docs/settings.md is generated.
type Settings struct {
	URL         string                     `env:"URL" json:"url,omitempty" topic:"Endpoint" is:"url,noplan" example:"http://localhost:8000" doc:"The URL of the server. The scheme, '/v1' and the route are optional. If it is unset, slobench measures the [built-in simulator](suites.md#the-built-in-simulator). If it is set but empty, that is an error."`
	APIKey      string                     `env:"API_KEY" json:"-" is:"secret,noplan" example:"sk-123" doc:"The bearer token for 'SLOBENCH_URL'. It is sent to a config of a plan only if that config names this variable in 'api_key_env'."`
	RequireLive bool                       `env:"REQUIRE_LIVE" json:"require_live" is:"neutral" default:"false" example:"1" doc:"Refuses to measure the simulator. Set it in CI, so that a missing URL cannot pass."`
	Model       string                     `env:"MODEL" json:"model,omitempty" example:"Qwen/Qwen3-8B" doc:"The model to ask for. You can leave it unset if the server has only one."`
	API         string                     `env:"API" json:"api,omitempty" oneof:"completions chat responses messages embeddings rerank llamacpp ollama" example:"chat" doc:"The [route](routes.md): 'completions', 'chat', 'responses', 'messages', 'embeddings', 'rerank', 'llamacpp' or 'ollama'. If it is unset, slobench uses the route at the end of the URL, or else chooses one."`
	Timeout     time.Duration              `env:"TIMEOUT" json:"timeout_ns" default:"600s" min:"1ns" example:"2m" doc:"How long one request may take, including its whole reply."`
	GPUs        int                        `env:"GPUS" json:"gpus" default:"1" min:"1" max:"1000000" example:"8" doc:"How many GPUs the server uses. Figures per GPU are divided by it."`
	Headers     textproto.MIMEHeader       `env:"HEADERS" json:"headers,omitempty" is:"secret,noplan" example:"X-Team: serving;;X-Region: eu" doc:"Extra request headers, written as 'Name: value' and separated by ';;' or newlines. Their values are treated as [secrets](#secrets)."`
	ExtraBody   map[string]json.RawMessage `env:"EXTRA_BODY" json:"extra_body,omitempty" is:"json" example:"{\"top_k\": 1}" doc:"A JSON object whose fields are [added to every request](servers.md#changing-the-request-body)."`
	DropFields  []string                   `env:"DROP_FIELDS" json:"drop_fields,omitempty" example:"min_tokens,ignore_eos" doc:"Request fields to leave out, for a server that rejects them."`
	CAFile      string                     `env:"CA_FILE" json:"ca_file,omitempty" is:"path,neutral" example:"ca.pem" doc:"A PEM file of further certificate authorities to trust."`
	Metrics     bool                       `env:"METRICS" json:"metrics" default:"true" example:"0" doc:"Reads the server's Prometheus metrics during each load, to [explain failures](diagnosis.md)."`

	Requests    int              `env:"REQUESTS" json:"requests" topic:"Load" default:"64" min:"1" max:"10000000" example:"200" doc:"How many requests each load measures."`
	Warmup      int              `env:"WARMUP" json:"warmup" default:"1" max:"10000000" example:"4" doc:"How many unmeasured requests are sent before each load."`
	Duration    time.Duration    `env:"DURATION" json:"duration_ns,omitempty" default:"none" min:"1ns" example:"90s" doc:"How long each load sends requests. It takes the place of 'SLOBENCH_REQUESTS'."`
	Concurrency []int            `env:"CONCURRENCY" json:"concurrency" default:"1,4" min:"1" max:"1000000" example:"1,8,32" doc:"The numbers of simultaneous requests to try. Each number is one load."`
	Rates       []float64        `env:"RATES" json:"rates" default:"0.5,1,2,4,8,16,32" min:"0.00001" max:"1000000" example:"0.5,1,2.4" doc:"The rates to try, in requests a second. slobench sorts them, and adds 'SLOBENCH_MIN_RATE' if that is missing."`
	MinRate     float64          `env:"MIN_RATE" json:"min_rate" min:"0.00001" max:"1000000" example:"2.4" doc:"The rate at which the server must hold the SLO for the run to pass. If it is unset, that is the lowest rate. If you set it without 'SLOBENCH_RATES', slobench tries rates around it, each twice the one before."`
	Arrival     schedule.Arrival `env:"ARRIVAL" json:"arrival" default:"even" example:"poisson" doc:"How requests are spaced in time: 'even', 'poisson' or 'gamma:SHAPE'. A shape below 1 is burstier than Poisson."`
	MaxInFlight int              `env:"MAX_IN_FLIGHT" json:"max_in_flight,omitempty" default:"none" min:"1" max:"1000000" example:"256" doc:"The most requests that may be open at once, in a load with a rate or a replay. The time that a request is held back counts as its wait."`
	FullLadder  bool             `env:"FULL_LADDER" json:"full_ladder" is:"neutral" default:"false" example:"1" doc:"Sends every rate. By default, a sweep stops after two rates in a row at which most requests miss the SLO."`
	Seed        uint64           `env:"SEED" json:"seed" default:"1" example:"42" doc:"The seed from which lengths and arrival times are drawn."`

	Trace        string           `env:"TRACE" json:"trace,omitempty" topic:"Trace replay" is:"path" example:"trace.jsonl" doc:"The file of the [trace](traces.md) to replay. It can be in the format of Mooncake, Bailian, Azure, BurstGPT or a simulator, or be a log of your own."`
	TraceColumns recorded.Columns `env:"TRACE_COLUMNS" json:"trace_columns,omitzero" is:"pairs" example:"time=created_at,input=usage.prompt_tokens,output=usage.completion_tokens" doc:"Which columns of [your own log](traces.md#a-log-of-your-own) hold the 'time', 'input' or 'added', 'output', 'session', 'delay', 'blocks' and 'images'."`
	TraceUnit    recorded.Unit    `env:"TRACE_UNIT" json:"trace_unit,omitempty" example:"ms" doc:"The unit of the trace's times, if they are numbers: 's', 'ms', 'us' or 'ns'. If it is unset, slobench [works it out](traces.md#the-unit-of-time) or refuses the trace."`
	TraceSpeed   float64          `env:"TRACE_SPEED" json:"trace_speed" default:"1" min:"0.00001" max:"1000000" example:"2" doc:"How many times faster than recorded the trace is played."`
	TraceFrom    time.Duration    `env:"TRACE_FROM" json:"trace_from_ns,omitempty" default:"0s" example:"10m" doc:"Where the replay starts, in recorded time since the trace's first request."`
	TraceTo      time.Duration    `env:"TRACE_TO" json:"trace_to_ns,omitempty" default:"none" min:"1ns" example:"15m" doc:"Where the replay ends, counted in the same way."`

	Baseline       []string             `env:"BASELINE" json:"baseline,omitempty" topic:"Regression" is:"path" example:"results/v1,results/v1-rerun" doc:"The stored runs or benchmark files that the [gate](gating.md) compares with. Separate them with commas, not spaces. Give three or more, so that the gate can see how much runs vary."`
	BaselineURL    string               `env:"BASELINE_URL" json:"baseline_url,omitempty" is:"url,noplan" example:"http://localhost:8001" doc:"The URL of a running server to use as the baseline. Both servers get the same requests."`
	BaselineAPIKey string               `env:"BASELINE_API_KEY" json:"-" is:"secret,noplan" example:"sk-123" doc:"The bearer token for 'SLOBENCH_BASELINE_URL'."`
	BaselineModel  string               `env:"BASELINE_MODEL" json:"baseline_model,omitempty" example:"Qwen/Qwen3-8B" doc:"The model to ask that server for."`
	Trials         int                  `env:"TRIALS" json:"trials" default:"10" min:"1" max:"10000" example:"12" doc:"How many trials the baseline and the candidate each get before the gate first judges them. If it is unset, two running servers are first judged after 6."`
	MaxTrials      int                  `env:"MAX_TRIALS" json:"max_trials" default:"30" min:"1" max:"10000" example:"50" doc:"The most trials that each gets while the gate is undecided. If it is unset, it is never below 'SLOBENCH_TRIALS', and does not apply to servers that slobench restarts."`
	Starts         int                  `env:"STARTS" json:"starts,omitempty" min:"1" max:"1000" example:"5" doc:"How many times slobench starts each server of a plan, at least. The trials are spread over the starts. If it is unset, that is 3 in a gate and 1 in a benchmark."`
	MaxStarts      int                  `env:"MAX_STARTS" json:"max_starts,omitempty" is:"neutral" default:"15" min:"1" max:"1000" example:"6" doc:"The most times that it starts each server while the gate is undecided. If it is unset, it is never below 'SLOBENCH_STARTS'."`
	SideBySide     bool                 `env:"SIDE_BY_SIDE" json:"side_by_side,omitempty" default:"false" example:"1" doc:"Runs a plan's baseline and candidate at the same time and pairs their requests, instead of starting them in turn."`
	Thresholds     benchfile.Thresholds `env:"THRESHOLDS" json:"thresholds" is:"pairs" example:"ttft-p95=15%" doc:"How much worse each metric may get before the gate fails. [Gating](gating.md#thresholds) lists the metrics and their defaults."`

	OutputCheck     bool    `env:"OUTPUT_CHECK" json:"output_check" is:"neutral" default:"true" example:"0" doc:"Makes the gate compare [what the baseline and the candidate answer](outputs.md), as well as how fast. If their models have different names, it does so only if you set this to 1 yourself."`
	OutputTolerance float64 `env:"OUTPUT_TOLERANCE" json:"output_tolerance,omitempty" is:"neutral" default:"0.05" min:"0.00001" max:"100" example:"0.3" doc:"How much the log-probabilities of their replies may differ on average. Raise it if you change the quantization on purpose. The tolerances for embeddings and rerank scores grow in proportion."`

	Prompt      string        `env:"PROMPT" json:"prompt,omitempty" topic:"Fixed-prompt benchmarks" is:"verbatim" example:"Write a haiku." doc:"The prompt of 'BenchmarkGeneration' and 'BenchmarkServerTimings'. If it is unset, each uses its own."`
	PromptFile  string        `env:"PROMPT_FILE" json:"prompt_file,omitempty" is:"path,neutral" example:"prompt.txt" doc:"A file that holds that prompt."`
	Runs        int           `env:"RUNS" json:"runs" default:"5" min:"1" max:"10000000" example:"10" doc:"How many requests these benchmarks measure."`
	Temperature *float64      `env:"TEMPERATURE" json:"temperature,omitempty" max:"100" example:"0.7" doc:"Their sampling temperature. If it is unset, each uses its own."`
	IgnoreEOS   bool          `env:"IGNORE_EOS" json:"ignore_eos" default:"true" example:"0" doc:"Makes the server generate the full length, even where the model would stop. This setting applies to every suite, but 'BenchmarkGeneration' forces the length only if you set it."`
	Stop        Sequences     `env:"STOP" json:"stop,omitempty" is:"verbatim,json" example:"[\"</s>\", \"\\n\\n\"]" doc:"Their stop sequences, as one string or a JSON array of strings."`
	Attempts    int           `env:"ATTEMPTS" json:"attempts" default:"10" min:"1" max:"100000" example:"3" doc:"How many times 'BenchmarkServerTimings' tries a request that meets a [transient failure](migrating.md#server-timings)."`
	RetryDelay  time.Duration `env:"RETRY_DELAY" json:"retry_delay_ns" default:"1s" example:"5s" doc:"The pause between those tries."`

	Plan         string        `env:"PLAN" json:"plan,omitempty" topic:"Run" is:"noplan,neutral" example:"vllm" doc:"A [plan](plans.md) file, or the name of an embedded plan."`
	Label        string        `env:"LABEL" json:"label,omitempty" example:"vllm-0.11" doc:"A name for the server's software in the results. If it is unset, slobench uses the version that the server reports."`
	Out          string        `env:"OUT" json:"out,omitempty" is:"path,output,neutral" example:"results/nightly" doc:"The folder for the [results](formats.md). If it is unset, slobench makes a new one under 'results/'. It never overwrites a stored run."`
	Resume       bool          `env:"RESUME" json:"resume" is:"noplan,neutral" default:"false" example:"1" doc:"[Continues](plans.md#resuming) the run in 'SLOBENCH_OUT', and sends only the loads that it did not finish."`
	DryRun       bool          `env:"DRY_RUN" json:"dry_run" is:"noplan,neutral" default:"false" example:"1" doc:"Prints every command, every load and the expected time, and sends nothing."`
	MaxDuration  time.Duration `env:"MAX_DURATION" json:"max_duration_ns,omitempty" is:"neutral" default:"none" min:"1ns" example:"2h" doc:"A [cap](suites.md#time-and-cost) on the time of the whole run. [Tune](tune.md#budget-and-resuming) divides it among the configs."`
	MaxTokens    int64         `env:"MAX_TOKENS" json:"max_tokens,omitempty" is:"neutral" default:"none" min:"1" example:"5000000" doc:"A cap on the prompt and reply tokens of the whole run."`
	SearchBudget time.Duration `env:"SEARCH_BUDGET" json:"search_budget_ns" is:"neutral" default:"5m" min:"1ns" example:"20m" doc:"How long the [capacity search](capacity.md) may take for each config."`
	TargetRate   float64       `env:"TARGET_RATE" json:"target_rate,omitempty" is:"neutral" min:"0.00001" max:"1000000" example:"120" doc:"The requests a second that your deployment must serve. Capacity and Tune then say [how many GPUs that takes](capacity.md#sizing)."`
	GPUHourPrice float64       `env:"GPU_HOUR_PRICE" json:"gpu_hour_price,omitempty" is:"neutral" example:"2.49" doc:"The price of one GPU for one hour, from which the report works out costs."`
	ShardTimeout time.Duration `env:"SHARD_TIMEOUT" json:"shard_timeout_ns" is:"neutral" default:"2m" min:"1ns" example:"10m" doc:"How long the shards of a run on [several machines](clusters.md) wait for each other."`

	// Workload has at least one class. Lengths are unset only beside a dataset.
	Workload []workload.Class `env:"-" json:"workload"`
	SLO      slo.SLO          `env:"-" json:"slo"`
	// Configs has at least one entry. Unless [Settings.Named], it is called
	// "default" and holds URL, or the built-in simulator.
	Configs []Config `env:"-" json:"configs"`
	Shard   Shard    `env:"-" json:"shard"`
	Given   Given    `env:"-" json:"given" is:"neutral"`

	legacy        layer // what only ForGeneration may look at
	launchSecrets plain.Secrets
}

// Sequences is a list of texts that may themselves hold commas and spaces.
type Sequences []string

// Given records what was asked for, as opposed to what was defaulted.
type Given struct {
	Variables map[string]string `json:"variables,omitempty"` // from the environment, with secrets replaced
	Names     []string          `json:"names,omitempty"`     // of the settings given there or in the plan, without SLOBENCH_
	Servers   bool              `json:"servers,omitempty"`   // the test names its own
	Configs   bool              `json:"configs,omitempty"`   // they have names

	Requirement bool `json:"requirement,omitempty"` // see [Settings.SetsRequirement]
}

// IsSet reports whether a setting, named with or without SLOBENCH_, was given
// by the environment or the plan.
func (s Settings) IsSet(name string) bool {
	return slices.Contains(s.Given.Names, strings.TrimPrefix(name, prefix))
}

// TraceOptions says how a trace is to be read.
func (s Settings) TraceOptions() recorded.Options {
	return recorded.Options{Columns: s.TraceColumns, Unit: s.TraceUnit, InputOnly: !apis.Generates(workload.ForTrace(s.Workload).API)}
}

// Named reports whether the configs have names, from a plan or from the test.
func (s Settings) Named() bool { return s.Given.Configs }

// Candidates returns the configs that are measured for their own sake: all but the baseline.
func (s Settings) Candidates() []Config {
	return slices.DeleteFunc(slices.Clone(s.Configs), func(c Config) bool { return c.Baseline })
}

// BaselineConfig returns the config that is marked as the baseline, or nil.
func (s Settings) BaselineConfig() *Config {
	if i := slices.IndexFunc(s.Configs, func(c Config) bool { return c.Baseline }); i >= 0 {
		return new(s.Configs[i])
	}
	return nil
}

// CheckLive returns an error if a live endpoint is required and a config is
// simulated. Load leaves this to its caller, since [Settings.ForGeneration] may yet supply a URL.
func (s Settings) CheckLive() error {
	i := slices.IndexFunc(s.Configs, func(c Config) bool { return c.Sim != nil })
	switch {
	case !s.RequireLive || i < 0:
		return nil
	case s.Given.Servers:
		return errors.New("SLOBENCH_REQUIRE_LIVE is set, but the test names a simulated server")
	case s.Named() && s.IsSet("PLAN"):
		return fmt.Errorf("SLOBENCH_REQUIRE_LIVE is set, but the plan's config %s is simulated: give it a url or a launch command", s.Configs[i].Name)
	}
	return errors.New("SLOBENCH_REQUIRE_LIVE is set, but SLOBENCH_URL is not: name the server, for example SLOBENCH_URL=http://localhost:8000")
}

// Command returns the NAME=value assignments that repeat this run, sorted, quoted
// for a POSIX shell and with placeholders for secrets. It leaves out
// SLOBENCH_OUT and SLOBENCH_RESUME, because a repetition needs a directory of its own.
// Any further assignments come last, in place of those to the same variables.
func (s Settings) Command(further ...string) []string {
	var words []string
	for name, value := range s.Given.Variables {
		replaced := slices.ContainsFunc(further, func(word string) bool { return strings.HasPrefix(word, name+"=") })
		if !replaced && name != prefix+"OUT" && name != prefix+"RESUME" {
			words = append(words, name+"="+quote(value))
		}
	}
	slices.Sort(words)
	return append(words, further...)
}

// quote returns word as a POSIX shell must be given it.
func quote(word string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"
	if word != "" && strings.Trim(word, safe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
