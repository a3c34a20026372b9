// Package store keeps a run directory: it writes one as the run goes, reads it
// back, and prepares it for resuming.
//
// requests.jsonl is appended to as each request ends, and run.json is replaced
// atomically after each load. A load is listed in run.json only once its
// records are on disk, so the directory is consistent whenever the process dies.
package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/dialect"
	"github.com/slobench/slobench/harness/internal/gate"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/study"
	"github.com/slobench/slobench/harness/internal/workload"
)

// Schema is the version of run.json and of the requests.jsonl beside it.
const Schema = "slobench-run-v1"

// Status is the outcome of a run.
type Status string

// Invalid means that the run could not decide. It is not a pass.
const (
	Running     Status = "running"
	Passed      Status = "passed"
	Invalid     Status = "invalid"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// Worse returns whichever of two outcomes must be reported.
func Worse(a, b Status) Status {
	order := []Status{"", Running, Passed, Invalid, Failed, Interrupted}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// Run is the content of run.json. It holds no secret.
type Run struct {
	Schema    string    `json:"schema"`
	Suite     string    `json:"suite"`
	Status    Status    `json:"status"`
	Problems  []Problem `json:"problems,omitempty"` // why it did not pass
	Notes     []string  `json:"notes,omitempty"`
	Simulated bool      `json:"simulated"`
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`

	Client   Client            `json:"client"`
	Command  string            `json:"command"` // reproduces the run, with placeholders for secrets
	Settings settings.Settings `json:"settings"`

	Configs  []*Config        `json:"configs"`
	Loads    []*Load          `json:"loads"`
	Unsent   *workload.Unsent `json:"unsent_trace_rows,omitempty"`
	Capacity []Capacity       `json:"capacity,omitempty"`
	Gate     *gate.Verdict    `json:"gate,omitempty"`
}

// Problem is one reason why a run did not pass.
type Problem struct {
	Status Status `json:"status"`
	Text   string `json:"text"`
}

// Client describes the machine and the version that measured.
type Client struct {
	Version string `json:"version"`
	Go      string `json:"go"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	CPUs    int    `json:"cpus"`
}

// Config is one server that the run measured, or tried to.
type Config struct {
	Name     string          `json:"name"`
	GPUs     float64         `json:"gpus"`
	Params   json.RawMessage `json:"params,omitempty"`
	Baseline bool            `json:"baseline,omitempty"` // the other side of a comparison
	Runtime  string          `json:"runtime,omitempty"`  // its label in results
	Server   *dialect.Server `json:"server,omitempty"`   // nil if it never answered
	Error    string          `json:"error,omitempty"`    // why it would not start, or how it died
}

// Capacity is the result of one config's search.
type Capacity struct {
	Config     string  `json:"config"`
	Trial      int     `json:"trial"`
	RatePerGPU float64 `json:"rate_per_gpu"`
	Speed      float64 `json:"speed,omitempty"`  // for a trace, the speed factor that Rate amounts to
	Capped     bool    `json:"capped,omitempty"` // the user's cap on time or tokens ended it
	study.Capacity
}

// Known reports whether the search got far enough for Rate to mean anything.
func (c Capacity) Known() bool { return c.Rate > 0 || c.Upper > 0 && !c.BudgetSpent }

// Config returns the config of that name, or nil.
func (r *Run) Config(name string) *Config {
	if i := slices.IndexFunc(r.Configs, func(c *Config) bool { return c.Name == name }); i >= 0 {
		return r.Configs[i]
	}
	return nil
}

// Load returns the load with that key, or nil.
func (r *Run) Load(key Key) *Load {
	if i := slices.IndexFunc(r.Loads, func(l *Load) bool { return l.Key() == key }); i >= 0 {
		return r.Loads[i]
	}
	return nil
}
