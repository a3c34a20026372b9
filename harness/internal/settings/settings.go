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
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	URL         string                     `env:"URL" json:"url,omitempty" topic:"Endpoint" is:"url,noplan" example:"http://localhost:8000" doc:"The server, with or without scheme, '/v1' or the full route. Unset, the built-in simulated endpoint is used. Set but empty is an error."`
	APIKey      string                     `env:"API_KEY" json:"-" is:"secret,noplan" example:"sk-123" doc:"Bearer token for 'SLOBENCH_URL'. A plan's config gets it only by naming it in 'api_key_env'."`
	RequireLive bool                       `env:"REQUIRE_LIVE" json:"require_live" is:"neutral" default:"false" example:"1" doc:"Refuse to measure the built-in endpoint. Set it in CI."`
	Model       string                     `env:"MODEL" json:"model,omitempty" example:"Qwen/Qwen3-8B" doc:"The model to ask for. Unset, the only one served."`
	API         string                     `env:"API" json:"api,omitempty" oneof:"completions chat responses messages embeddings rerank llamacpp ollama" example:"chat" doc:"The route: 'completions', 'chat', 'responses', 'messages', 'embeddings', 'rerank', 'llamacpp' or 'ollama'. Unset, it is the one that the URL ends in, or else the server is probed."`
	Timeout     time.Duration              `env:"TIMEOUT" json:"timeout_ns" default:"600s" min:"1ns" example:"2m" doc:"Time limit for one whole request."`
	GPUs        int                        `env:"GPUS" json:"gpus" default:"1" min:"1" max:"1000000" example:"8" doc:"Divisor for per-GPU figures."`
	Headers     http.Header                `env:"HEADERS" json:"headers,omitempty" is:"secret,noplan" example:"X-Team: serving;;X-Region: eu" doc:"Extra request headers as 'Name: value', separated by ';;' or newlines. The values are kept secret."`
	ExtraBody   map[string]json.RawMessage `env:"EXTRA_BODY" json:"extra_body,omitempty" is:"json" example:"{\"top_k\": 1}" doc:"A JSON object whose fields are added to every request."`
	DropFields  []string                   `env:"DROP_FIELDS" json:"drop_fields,omitempty" example:"min_tokens,ignore_eos" doc:"Request fields to leave out, for a server that rejects them."`
	CAFile      string                     `env:"CA_FILE" json:"ca_file,omitempty" is:"path,neutral" example:"ca.pem" doc:"PEM file of certificate authorities to trust."`
	Metrics     bool                       `env:"METRICS" json:"metrics" default:"true" example:"0" doc:"Scrape the server's Prometheus metrics during each load."`

	Requests    int              `env:"REQUESTS" json:"requests" topic:"Load" default:"64" min:"1" max:"10000000" example:"200" doc:"Measured requests in each load."`
	Warmup      int              `env:"WARMUP" json:"warmup" default:"1" max:"10000000" example:"4" doc:"Unmeasured requests before each load."`
	Duration    time.Duration    `env:"DURATION" json:"duration_ns,omitempty" default:"none" min:"1ns" example:"90s" doc:"Length of each load in time, in place of a request count."`
	Concurrency []int            `env:"CONCURRENCY" json:"concurrency" default:"1,4" min:"1" max:"1000000" example:"1,8,32" doc:"Numbers of simultaneous requests, for waves and the closed loop."`
	Rates       []float64        `env:"RATES" json:"rates" default:"0.5,1,2,4,8,16,32" min:"0.00001" max:"1000000" example:"0.5,1,2.4" doc:"Request rates, per second. They are sorted, and the required rate is added."`
	MinRate     float64          `env:"MIN_RATE" json:"min_rate" min:"0.00001" max:"1000000" example:"2.4" doc:"The rate that the endpoint is required to hold. Unset, the lowest rate. Set alone, it moves the default ladder around itself."`
	Arrival     schedule.Arrival `env:"ARRIVAL" json:"arrival" default:"even" example:"poisson" doc:"Gaps between requests: 'even', 'poisson' or 'gamma:SHAPE' (below 1 is burstier)."`
	MaxInFlight int              `env:"MAX_IN_FLIGHT" json:"max_in_flight,omitempty" default:"none" min:"1" max:"1000000" example:"256" doc:"Cap on open requests in rate-driven loads. Time spent behind it counts as wait."`
	FullLadder  bool             `env:"FULL_LADDER" json:"full_ladder" is:"neutral" default:"false" example:"1" doc:"Run every rate, instead of stopping after two hopeless ones."`
	Seed        uint64           `env:"SEED" json:"seed" default:"1" example:"42" doc:"Fixes lengths and arrival times."`

	Trace        string           `env:"TRACE" json:"trace,omitempty" topic:"Trace replay" is:"path" example:"trace.jsonl" doc:"A [trace](traces.md): Mooncake, Bailian, Azure, BurstGPT, a simulator's, or a log of your own."`
	TraceColumns recorded.Columns `env:"TRACE_COLUMNS" json:"trace_columns,omitzero" is:"pairs" example:"time=created_at,input=usage.prompt_tokens,output=usage.completion_tokens" doc:"Where a log of your own has its 'time', 'input' or 'added', 'output', 'session', 'delay', 'blocks' and 'images'."`
	TraceUnit    recorded.Unit    `env:"TRACE_UNIT" json:"trace_unit,omitempty" example:"ms" doc:"What the trace's times count, where they are numbers: 's', 'ms', 'us' or 'ns'. Unset, it follows from the file, or the trace is refused."`
	TraceSpeed   float64          `env:"TRACE_SPEED" json:"trace_speed" default:"1" min:"0.00001" max:"1000000" example:"2" doc:"How many times faster than recorded the trace is played."`
	TraceFrom    time.Duration    `env:"TRACE_FROM" json:"trace_from_ns,omitempty" default:"0s" example:"10m" doc:"Start of the part to play, on the trace's own clock."`
	TraceTo      time.Duration    `env:"TRACE_TO" json:"trace_to_ns,omitempty" default:"none" min:"1ns" example:"15m" doc:"End of the part to play."`

	Baseline       []string             `env:"BASELINE" json:"baseline,omitempty" topic:"Regression" is:"path" example:"results/v1,results/v1-rerun" doc:"Stored runs or benchmark files to compare with, separated by commas only. Give three or more, so that the gate can see how runs differ."`
	BaselineURL    string               `env:"BASELINE_URL" json:"baseline_url,omitempty" is:"url,noplan" example:"http://localhost:8001" doc:"A second live endpoint to compare with, request by request."`
	BaselineAPIKey string               `env:"BASELINE_API_KEY" json:"-" is:"secret,noplan" example:"sk-123" doc:"Bearer token for that endpoint."`
	BaselineModel  string               `env:"BASELINE_MODEL" json:"baseline_model,omitempty" example:"Qwen/Qwen3-8B" doc:"The model to ask that endpoint for."`
	Trials         int                  `env:"TRIALS" json:"trials" default:"10" min:"1" max:"10000" example:"12" doc:"Trials for each side, at least. Unless it is set, two running servers are first judged after 6."`
	MaxTrials      int                  `env:"MAX_TRIALS" json:"max_trials" default:"30" min:"1" max:"10000" example:"50" doc:"Trials for each side, at most, while the gate is undecided. The default rises to 'SLOBENCH_TRIALS', and does not bound launched servers."`
	Starts         int                  `env:"STARTS" json:"starts,omitempty" min:"1" max:"1000" example:"5" doc:"Starts of each launched server, at least. The trials are spread over them. Unset, 3 in a comparison and 1 in a benchmark."`
	MaxStarts      int                  `env:"MAX_STARTS" json:"max_starts,omitempty" is:"neutral" default:"15" min:"1" max:"1000" example:"6" doc:"Starts of each launched server, at most, while the gate is undecided. The default rises to 'SLOBENCH_STARTS'."`
	SideBySide     bool                 `env:"SIDE_BY_SIDE" json:"side_by_side,omitempty" default:"false" example:"1" doc:"Run two launched versions at once and pair their requests, instead of starting them in turn."`
	Thresholds     benchfile.Thresholds `env:"THRESHOLDS" json:"thresholds" is:"pairs" example:"ttft-p95=15%" doc:"How much worse each metric may get."`

	OutputCheck     bool    `env:"OUTPUT_CHECK" json:"output_check" is:"neutral" default:"true" example:"0" doc:"Compare [what the two sides answer](outputs.md), as well as how fast. Set to 1, also where their models have different names."`
	OutputTolerance float64 `env:"OUTPUT_TOLERANCE" json:"output_tolerance,omitempty" is:"neutral" default:"0.05" min:"0.00001" max:"100" example:"0.3" doc:"The mean difference in log-probability that their replies may show. Raise it to change quantization on purpose. The limits for vectors and scores grow in proportion."`

	Prompt      string        `env:"PROMPT" json:"prompt,omitempty" topic:"Fixed-prompt benchmarks" is:"verbatim" example:"Write a haiku." doc:"The prompt. Unset, the benchmark's own."`
	PromptFile  string        `env:"PROMPT_FILE" json:"prompt_file,omitempty" is:"path,neutral" example:"prompt.txt" doc:"A file that holds the prompt."`
	Runs        int           `env:"RUNS" json:"runs" default:"5" min:"1" max:"10000000" example:"10" doc:"Measured requests."`
	Temperature *float64      `env:"TEMPERATURE" json:"temperature,omitempty" max:"100" example:"0.7" doc:"Sampling temperature. Unset, the benchmark's own."`
	IgnoreEOS   bool          `env:"IGNORE_EOS" json:"ignore_eos" default:"true" example:"0" doc:"Generate the full length even where the model would stop. It applies to every suite."`
	Stop        Sequences     `env:"STOP" json:"stop,omitempty" is:"verbatim,json" example:"[\"</s>\", \"\\n\\n\"]" doc:"Stop sequences: one string, or a JSON array of them."`
	Attempts    int           `env:"ATTEMPTS" json:"attempts" default:"10" min:"1" max:"100000" example:"3" doc:"Tries for a request that meets a transient failure."`
	RetryDelay  time.Duration `env:"RETRY_DELAY" json:"retry_delay_ns" default:"1s" example:"5s" doc:"Pause between those tries."`

	Plan         string        `env:"PLAN" json:"plan,omitempty" topic:"Run" is:"noplan,neutral" example:"vllm" doc:"A [plan](plans.md) file, or the name of an embedded plan."`
	Label        string        `env:"LABEL" json:"label,omitempty" example:"vllm-0.11" doc:"Names the runtime in results. Unset, the server's version."`
	Out          string        `env:"OUT" json:"out,omitempty" is:"path,output,neutral" example:"results/nightly" doc:"The run directory. Unset, a new folder under 'results/'. One that holds a run is never overwritten."`
	Resume       bool          `env:"RESUME" json:"resume" is:"noplan,neutral" default:"false" example:"1" doc:"Redo only the unfinished loads of the run in 'SLOBENCH_OUT'."`
	DryRun       bool          `env:"DRY_RUN" json:"dry_run" is:"noplan,neutral" default:"false" example:"1" doc:"Print every command and load and the expected time, and send nothing."`
	MaxDuration  time.Duration `env:"MAX_DURATION" json:"max_duration_ns,omitempty" is:"neutral" default:"none" min:"1ns" example:"2h" doc:"Cap on the time of the whole run. [Tune](tune.md#budget-and-resuming) shares it out among the configs."`
	MaxTokens    int64         `env:"MAX_TOKENS" json:"max_tokens,omitempty" is:"neutral" default:"none" min:"1" example:"5000000" doc:"Cap on the tokens of the whole run."`
	SearchBudget time.Duration `env:"SEARCH_BUDGET" json:"search_budget_ns" is:"neutral" default:"5m" min:"1ns" example:"20m" doc:"Time that the capacity search may spend on each config."`
	TargetRate   float64       `env:"TARGET_RATE" json:"target_rate,omitempty" is:"neutral" min:"0.00001" max:"1000000" example:"120" doc:"Requests a second that a deployment must serve. Capacity and Tune then [size it](capacity.md#sizing)."`
	GPUHourPrice float64       `env:"GPU_HOUR_PRICE" json:"gpu_hour_price,omitempty" is:"neutral" example:"2.49" doc:"Price of one GPU for one hour, for cost figures."`
	ShardTimeout time.Duration `env:"SHARD_TIMEOUT" json:"shard_timeout_ns" is:"neutral" default:"2m" min:"1ns" example:"10m" doc:"How long the clients of a distributed run wait for each other."`

	// Workload has at least one class. Lengths are unset only beside a dataset.
	Workload []workload.Class `env:"-" json:"workload"`
	SLO      slo.SLO          `env:"-" json:"slo"`
	// Configs has at least one entry. Unless [Settings.Named], it is called
	// "default" and holds URL, or the built-in endpoint.
	Configs []Config `env:"-" json:"configs"`
	Shard   Shard    `env:"-" json:"shard"`
	Given   Given    `env:"-" json:"given" is:"neutral"`

	legacy  layer         // what only ForGeneration may look at
	ambient plain.Secrets // in the environment that launched servers inherit
}

// Sequences is a list of texts that may themselves hold commas and spaces.
type Sequences []string

// Given records what was asked for, as opposed to what was defaulted.
type Given struct {
	Variables map[string]string `json:"variables,omitempty"` // from the environment, with secrets replaced
	Names     []string          `json:"names,omitempty"`     // of the settings given there or in the plan, without SLOBENCH_
	Servers   bool              `json:"servers,omitempty"`   // the test names its own
	Configs   bool              `json:"configs,omitempty"`   // they have names
}

// IsSet reports whether a setting, named with or without SLOBENCH_, was given
// by the environment or the plan.
func (s Settings) IsSet(name string) bool {
	return slices.Contains(s.Given.Names, strings.TrimPrefix(name, prefix))
}

// TraceOptions says how a trace is to be read.
func (s Settings) TraceOptions() recorded.Options {
	return recorded.Options{Columns: s.TraceColumns, Unit: s.TraceUnit, InputOnly: workload.Pooled(workload.ForTrace(s.Workload).API)}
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
	return errors.New("SLOBENCH_REQUIRE_LIVE is set, but SLOBENCH_URL is not: name the endpoint, for example SLOBENCH_URL=http://localhost:8000")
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
