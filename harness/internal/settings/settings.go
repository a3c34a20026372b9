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
// The tags say how each variable is read (see [variable]), and docs/settings.md what it means.
type Settings struct {
	URL         string                     `env:"URL" json:"url,omitempty" is:"url,noplan" example:"http://localhost:8000"`
	APIKey      string                     `env:"API_KEY" json:"-" is:"secret,noplan" example:"sk-123"`
	RequireLive bool                       `env:"REQUIRE_LIVE" json:"require_live" is:"neutral" default:"false" example:"1"`
	Model       string                     `env:"MODEL" json:"model,omitempty" example:"Qwen/Qwen3-8B"`
	API         string                     `env:"API" json:"api,omitempty" is:"route" example:"chat"`
	Timeout     time.Duration              `env:"TIMEOUT" json:"timeout_ns" default:"600s" min:"1ns" example:"2m"`
	GPUs        int                        `env:"GPUS" json:"gpus" default:"1" min:"1" max:"1000000" example:"8"`
	Headers     textproto.MIMEHeader       `env:"HEADERS" json:"headers,omitempty" is:"secret,headers" example:"X-Team: serving;;X-Region: eu"`
	ExtraBody   map[string]json.RawMessage `env:"EXTRA_BODY" json:"extra_body,omitempty" is:"json" example:"{\"top_k\": 1}"`
	DropFields  []string                   `env:"DROP_FIELDS" json:"drop_fields,omitempty" example:"min_tokens,ignore_eos"`
	CAFile      string                     `env:"CA_FILE" json:"ca_file,omitempty" is:"path,neutral" example:"ca.pem"`
	Metrics     bool                       `env:"METRICS" json:"metrics" default:"true" example:"0"`

	ModelAliases  []string `env:"MODEL_ALIASES" json:"model_aliases,omitempty" example:"llama-70b-eu,llama-70b-us"`
	MemoryMetric  string   `env:"MEMORY_METRIC" json:"memory_metric,omitempty" example:"container_memory_rss"`
	Replicas      []string `env:"REPLICAS" json:"-" is:"url,noplan,neutral" example:"10.0.0.1:8000,10.0.0.2:8000"`
	SessionHeader string   `env:"SESSION_HEADER" json:"session_header,omitempty" is:"session" example:"X-User-ID"`

	Requests    int              `env:"REQUESTS" json:"requests" default:"64" min:"1" max:"10000000" example:"200"`
	Warmup      int              `env:"WARMUP" json:"warmup" default:"1" max:"10000000" example:"4"`
	Duration    time.Duration    `env:"DURATION" json:"duration_ns,omitempty" default:"none" min:"1ns" example:"90s"`
	Concurrency []int            `env:"CONCURRENCY" json:"concurrency" default:"1,4" min:"1" max:"1000000" example:"1,8,32"`
	Rates       []float64        `env:"RATES" json:"rates" default:"0.5,1,2,4,8,16,32" min:"0.00001" max:"1000000" example:"0.5,1,2.4"`
	MinRate     float64          `env:"MIN_RATE" json:"min_rate" min:"0.00001" max:"1000000" example:"2.4"`
	Arrival     schedule.Arrival `env:"ARRIVAL" json:"arrival" default:"poisson" example:"even"`
	MaxInFlight int              `env:"MAX_IN_FLIGHT" json:"max_in_flight,omitempty" default:"none" min:"1" max:"1000000" example:"256"`
	FullLadder  bool             `env:"FULL_LADDER" json:"full_ladder" is:"neutral" default:"false" example:"1"`
	Seed        uint64           `env:"SEED" json:"seed" default:"1" example:"42"`

	Trace        string           `env:"TRACE" json:"trace,omitempty" is:"path" example:"trace.jsonl"`
	TraceColumns recorded.Columns `env:"TRACE_COLUMNS" json:"trace_columns,omitzero" is:"pairs" example:"time=at,input=prompt,output=reply"`
	TraceUnit    recorded.Unit    `env:"TRACE_UNIT" json:"trace_unit,omitempty" example:"ms"`
	TraceSpeed   float64          `env:"TRACE_SPEED" json:"trace_speed" default:"1" min:"0.00001" max:"1000000" example:"2"`
	TraceFrom    time.Duration    `env:"TRACE_FROM" json:"trace_from_ns,omitempty" default:"0s" example:"10m"`
	TraceTo      time.Duration    `env:"TRACE_TO" json:"trace_to_ns,omitempty" default:"none" min:"1ns" example:"15m"`

	Scenario string `env:"SCENARIO" json:"scenario,omitempty" example:"spike"`

	Baseline       []string             `env:"BASELINE" json:"baseline,omitempty" is:"path" example:"results/v1,results/v1-rerun"`
	BaselineURL    string               `env:"BASELINE_URL" json:"baseline_url,omitempty" is:"url,noplan" example:"http://localhost:8001"`
	BaselineAPIKey string               `env:"BASELINE_API_KEY" json:"-" is:"secret,noplan" example:"sk-123"`
	BaselineModel  string               `env:"BASELINE_MODEL" json:"baseline_model,omitempty" example:"Qwen/Qwen3-8B"`
	Trials         int                  `env:"TRIALS" json:"trials" default:"10" min:"1" max:"10000" example:"12"`
	MaxTrials      int                  `env:"MAX_TRIALS" json:"max_trials" default:"30" min:"1" max:"10000" example:"50"`
	Starts         int                  `env:"STARTS" json:"starts,omitempty" min:"1" max:"1000" example:"5"`
	MaxStarts      int                  `env:"MAX_STARTS" json:"max_starts,omitempty" is:"neutral" default:"15" min:"1" max:"1000" example:"6"`
	SideBySide     bool                 `env:"SIDE_BY_SIDE" json:"side_by_side,omitempty" default:"false" example:"1"`
	Thresholds     benchfile.Thresholds `env:"THRESHOLDS" json:"thresholds" is:"pairs" example:"ttft-p95=15%"`

	OutputCheck     bool    `env:"OUTPUT_CHECK" json:"output_check" is:"neutral" default:"true" example:"0"`
	OutputTolerance float64 `env:"OUTPUT_TOLERANCE" json:"output_tolerance" is:"neutral" default:"0.05" min:"0.00001" max:"100" example:"0.3"`

	Prompt      string        `env:"PROMPT" json:"prompt,omitempty" is:"verbatim" example:"Write a haiku."`
	PromptFile  string        `env:"PROMPT_FILE" json:"prompt_file,omitempty" is:"path,neutral" example:"prompt.txt"`
	Runs        int           `env:"RUNS" json:"runs" default:"5" min:"1" max:"10000000" example:"10"`
	Temperature *float64      `env:"TEMPERATURE" json:"temperature,omitempty" max:"100" example:"0.7"`
	IgnoreEOS   bool          `env:"IGNORE_EOS" json:"ignore_eos" default:"true" example:"0"`
	Stop        Sequences     `env:"STOP" json:"stop,omitempty" is:"verbatim,json" example:"[\"</s>\", \"\\n\\n\"]"`
	Attempts    int           `env:"ATTEMPTS" json:"attempts" default:"10" min:"1" max:"100000" example:"3"`
	RetryDelay  time.Duration `env:"RETRY_DELAY" json:"retry_delay_ns" default:"1s" example:"5s"`

	Plan         string        `env:"PLAN" json:"plan,omitempty" is:"noplan,neutral" example:"vllm"`
	Label        string        `env:"LABEL" json:"label,omitempty" example:"vllm-0.11"`
	Out          string        `env:"OUT" json:"out,omitempty" is:"path,output,neutral" example:"results/nightly"`
	Resume       bool          `env:"RESUME" json:"resume" is:"noplan,neutral" default:"false" example:"1"`
	DryRun       bool          `env:"DRY_RUN" json:"dry_run" is:"noplan,neutral" default:"false" example:"1"`
	MaxDuration  time.Duration `env:"MAX_DURATION" json:"max_duration_ns,omitempty" is:"neutral" default:"none" min:"1ns" example:"2h"`
	MaxTokens    int64         `env:"MAX_TOKENS" json:"max_tokens,omitempty" is:"neutral" default:"none" min:"1" example:"5000000"`
	SearchBudget time.Duration `env:"SEARCH_BUDGET" json:"search_budget_ns" is:"neutral" default:"5m" min:"1ns" example:"20m"`
	TargetRate   float64       `env:"TARGET_RATE" json:"target_rate,omitempty" is:"neutral" min:"0.00001" max:"1000000" example:"120"`
	GPUHourPrice float64       `env:"GPU_HOUR_PRICE" json:"gpu_hour_price,omitempty" is:"neutral" example:"2.49"`
	ShardTimeout time.Duration `env:"SHARD_TIMEOUT" json:"shard_timeout_ns" is:"neutral" default:"2m" min:"1ns" example:"10m"`

	// Workload has at least one class. Lengths are unset only beside a dataset.
	Workload []workload.Class `env:"-" json:"workload"`
	SLO      slo.SLO          `env:"-" json:"slo"`
	// Phases are those of the scenario, if one is named.
	Phases []Phase `env:"-" json:"phases,omitempty"`
	// Configs has at least one entry. Unless [Settings.Named], it is called
	// "default" and holds URL, or the built-in simulator.
	Configs []Config `env:"-" json:"configs"`
	Shard   Shard    `env:"-" json:"shard"`
	Given   Given    `env:"-" json:"given" is:"neutral"`

	legacy        layer // what only ForGeneration may look at
	ownWorkload   bool  // the user named or described one
	launchSecrets plain.Secrets
	imported      plain.Secrets // in the variables that the plan names
}

// Sequences is a list of texts that may themselves hold commas and spaces.
type Sequences []string

// Given records what was asked for, as opposed to what was defaulted.
type Given struct {
	Variables map[string]string `json:"variables,omitempty"` // from the environment, for settings or the plan, with secrets replaced
	Names     []string          `json:"names,omitempty"`     // of the settings given there or in the plan, without SLOBENCH_
	Followed  []string          `json:"followed,omitempty"`  // those of Names that came from a baseline instead, and require nothing
	Servers   bool              `json:"servers,omitempty"`   // the test names its own
	Configs   bool              `json:"configs,omitempty"`   // they have names

	Requirement bool `json:"requirement,omitempty"` // see [Settings.SetsRequirement]
}

// FollowsWorkload reports whether the workload was named by a baseline.
func (g Given) FollowsWorkload() bool { return slices.Contains(g.Followed, "WORKLOAD") }

// IsSet reports whether a setting, named with or without SLOBENCH_, was given
// by the environment or the plan, in this run or in a stored one that it follows.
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

// HasBaseline reports whether there is something to compare with: a stored run, a second server, or a config that is marked so.
func (s Settings) HasBaseline() bool {
	return len(s.Baseline) > 0 || s.BaselineURL != "" || s.BaselineConfig() != nil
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
		return fmt.Errorf("SLOBENCH_REQUIRE_LIVE is set, but the plan's config %s is simulated: give it a url or a launch command",
			s.Configs[i].Name)
	}
	return errors.New("SLOBENCH_REQUIRE_LIVE is set, but SLOBENCH_URL is not: name the server, " +
		"for example SLOBENCH_URL=http://localhost:8000")
}
