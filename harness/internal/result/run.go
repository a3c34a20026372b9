// Package result holds the stored model of loads and runs, and keeps a run's
// directory: it writes one as the run goes, reads it back, and prepares it for resuming.
//
// requests.jsonl is appended to as each request ends. After each load, either
// run.json is replaced atomically or a line is added to its journal. A load is listed
// only once its records are on disk, so the directory is consistent whenever the process dies.
package result

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Schema is the version of run.json and of the requests.jsonl beside it.
const Schema = "slobench-run-v1"

// The suites whose runs differ from an ordinary one.
const (
	SweepSuite         = "sweep"
	CapacitySuite      = "capacity"
	TuneSuite          = "tune"
	ReplaySuite        = "replay"
	ScenarioSuite      = "scenario"
	RegressionSuite    = "regression"
	ServingSuite       = "serving"
	GenerationSuite    = "generation"
	ServerTimingsSuite = "server-timings"
)

// Run is the content of run.json: the facts of a run, and a copy of how they were last judged. It holds no secret.
type Run struct {
	Schema   string `json:"schema"`
	Revision int    `json:"revision,omitempty"`
	Suite    string `json:"suite"`

	// These copy the judgement, for people and their scripts. Of them, only that Status is [Running] is a fact to judge by.
	Status   Outcome   `json:"status"`
	Problems []Problem `json:"problems,omitempty"` // why it did not pass
	Notes    []string  `json:"notes,omitempty"`
	Best     *Best     `json:"best,omitempty"` // of a sweep or of searches, once the run has ended

	// Events are what befell the run, beyond what its loads, searches and configs show.
	Events []Finding `json:"events,omitempty"`
	// Assertions are the failures of the test's own that belong to no load.
	Assertions []string `json:"failed_assertions,omitempty"`
	Simulated  bool     `json:"simulated"`
	// Imported names the tools that measured the run, if slobench did not.
	Imported string `json:"imported_from,omitempty"`
	// Surface marks a run that is no more than what a surface holds. It asserts nothing.
	Surface bool `json:"-"`
	// Predicted marks the run that stands for a predicted surface. Its configs and traffic need not exist in any plan.
	Predicted bool      `json:"-"`
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`

	Client   Client            `json:"client"`
	Command  string            `json:"command"` // reproduces the run, with placeholders for secrets
	Settings settings.Settings `json:"settings"`

	Configs  []*Config        `json:"configs"`
	Loads    []*Load          `json:"loads"`
	Unsent   *workload.Unsent `json:"unsent_trace_rows,omitempty"`
	Peak     *workload.Peak   `json:"trace_peak,omitempty"` // the stretch of the trace that was searched on
	Capacity []Capacity       `json:"capacity,omitempty"`
	Gate     *Gate            `json:"gate,omitempty"`
}

// Problem is one reason why a run did not pass, with its Text filled in.
type Problem struct {
	Status string `json:"status"` // its effect, as [Outcome.Stored] spells it
	Finding
}

// Record adds an event to the run, unless it has that already.
func (r *Run) Record(event Finding) { r.Events = plain.AppendNew(r.Events, event) }

// Forget removes the events of one kind.
func (r *Run) Forget(kind Kind) {
	r.Events = slices.DeleteFunc(r.Events, func(f Finding) bool { return f.Kind == kind })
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
	Server   *Server         `json:"server,omitempty"`   // nil if it never answered
	Error    string          `json:"error,omitempty"`    // why it would not start, or how it died
	Died     bool            `json:"died,omitempty"`     // under load, which no later trial or resuming undoes
	// FileHashes tell whether a file that its launch command names has changed.
	FileHashes []string `json:"files_sha256,omitempty"`
	// Ready has an entry for each time that the run started this server: how long it took to be ready.
	Ready []record.Millis `json:"ready_ms,omitempty"`
	// Predicted is set if Tune left the config out on the strength of a prediction.
	Predicted *Predicted `json:"predicted,omitempty"`
}

// NeverStarted reports whether c's server was tried, and failed before it ever answered.
func (c *Config) NeverStarted() bool {
	return c.Error != "" && !c.Died && c.Server == nil && len(c.Ready) == 0
}

// ParameterName returns the name of a config's parameter in one spelling, so that --Max-Num-Seqs is max_num_seqs.
func ParameterName(param string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimLeft(param, "-")), "-", "_")
}

// LimitsSequences reports whether a parameter is some server's name for the most requests that it runs at once.
func LimitsSequences(param string) bool {
	switch ParameterName(param) {
	case "mns", "max_sequences", "max_seqs", "max_num_seqs", "max_running_requests", "max_batch_size",
		"np", "parallel", "n_parallel", "num_parallel", "ollama_num_parallel", "slots":
		return true
	}
	return false
}

// Parameters returns c's parameters as text, in which 4, 4.0 and "4" are alike. A null one is absent.
func (c *Config) Parameters() map[string]string {
	var values map[string]any
	_ = json.Unmarshal(c.Params, &values) // it may have none
	texts := map[string]string{}
	for key, value := range values {
		switch v := value.(type) {
		case nil:
		case string:
			texts[key] = v
		case float64:
			texts[key] = plain.Number(v)
		default:
			text, _ := json.Marshal(v) // it came from JSON
			texts[key] = string(text)
		}
	}
	return texts
}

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

// ServerOf returns the server as a load met it, or nil if it never answered.
func (r *Run) ServerOf(l *Load) *Server { return cmp.Or(l.Server, r.Config(l.Config).Server) }

// Qualify puts a config's name before text, where the run has more than the default one.
func (r *Run) Qualify(config, text string) string {
	if c := r.Config(config); r.Settings.Named() || c != nil && c.Baseline {
		return config + ": " + text
	}
	return text
}

// SweptSettings reports whether r is a sweep of the rates, the workload and the SLO in its settings.
func (r *Run) SweptSettings() bool {
	return r.Suite == SweepSuite && !slices.ContainsFunc(r.Loads, func(l *Load) bool {
		return l.Class != nil || !l.SLO.Equal(r.Settings.SLO) || !slices.Contains(r.Settings.Rates, l.Rate)
	})
}

// Unlimited reports whether r was imported and has no limit to be judged by.
func (r *Run) Unlimited() bool { return r.Imported != "" && r.Settings.SLO.Limits == slo.Limits{} }

// Priceable reports whether costs can be compared in r. Imported results may lack their GPUs, or mix lengths.
func (r *Run) Priceable() bool {
	unlike := func(l *Load) bool { return l.File != "" && l.Workload != r.Loads[0].Workload }
	return !slices.Contains(r.Events, Finding{Kind: GPUsUnknown}) && !slices.ContainsFunc(r.Loads, unlike)
}

// Decided reports whether any load says something about a server.
func (r *Run) Decided() bool { return slices.ContainsFunc(r.Loads, (*Load).Decided) }
