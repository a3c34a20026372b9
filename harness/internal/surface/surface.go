// Package surface keeps the result of a sweep, config by rate by SLO tier, and
// ranks the configs by the request rate that each holds per GPU.
//
// A [Surface] is built with [New], [Surface.AddConfig], [Result.AddLoad] and
// [Load.Add], then judged with [Surface.Judge]; or it is read from surface.json.
// Verdicts always come from the requests, never from a file's own verdicts.
// Apart from [Read] the package is pure.
package surface

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/record"
)

// FileName is what a surface is called in a run directory.
const FileName = "surface.json"

// Surface is every load of a sweep with its verdicts.
type Surface struct {
	Contract Contract
	Results  []*Result
	// Rankings holds each tier's configs, best first, under [Tier.Key]. [Surface.Judge] fills it.
	Rankings map[string][]Rank

	provenance map[string]json.RawMessage // a file's other top-level keys, written back untouched
	altered    []string                   // loads whose requests did not match their stored hash
}

// Result is what one config did.
type Result struct {
	Config Config `json:"config"`
	// Error says why the server would not start or died. Loads that ended before then still count.
	Error string  `json:"error,omitempty"`
	Loads []*Load `json:"loads,omitempty"` // by rate, once judged
}

// Status says whether a load has a verdict. Only a completed one has; that
// goes for any other word in a simulator's file, too.
type Status string

// The statuses that slobench writes.
const (
	Completed Status = "completed"
	Invalid   Status = "invalid" // the measurement was at fault, not the server
	Skipped   Status = "skipped"
)

// Sustained says whether completions kept up with arrivals. Empty means unknown.
type Sustained string

// The answers to whether a load was sustained.
const (
	SustainedYes     Sustained = "yes"
	SustainedNo      Sustained = "no"
	SustainedUnknown Sustained = "unknown"
)

// Load is one config at one rate.
type Load struct {
	Rate      float64   `json:"offered_request_rate"` // requests a second; one of the contract's
	Status    Status    `json:"status"`
	Reason    string    `json:"reason,omitempty"` // why it is invalid or was skipped
	Sustained Sustained `json:"sustained"`
	Elapsed   float64   `json:"elapsed_seconds"`
	TraceHash string    `json:"trace_sha256"`
	// Expected is how many requests the load should hold, over all its trials; 0 means the contract's number.
	Expected int `json:"expected_requests,omitempty"`

	// [Surface.Judge] fills these.
	RatePerGPU  float64            `json:"request_rate_per_gpu"`
	MetricsHash string             `json:"request_metrics_sha256"`
	SLOs        map[string]Verdict `json:"slos"` // under [Tier.Key]

	Requests []Request `json:"requests,omitempty"`
}

// Verdict is how one load fared in one tier.
type Verdict struct {
	Passed   int     `json:"passed"`
	PassRate float64 `json:"pass_rate"` // missing requests count against it
	Feasible *bool   `json:"feasible"`  // nil unless the load was completed
}

// New returns a surface without configs.
func New(contract Contract) *Surface {
	contract.Rates = slices.Clone(contract.Rates) // judging sorts them
	return &Surface{Contract: contract}
}

// AddConfig appends a config. GPUs of 0 default to the parameter tp, or to 1.
// Its free parameters are a JSON object, or empty.
func (s *Surface) AddConfig(name string, gpus float64, params json.RawMessage) (*Result, error) {
	config, err := newConfig(name, gpus, params)
	if err != nil {
		return nil, fmt.Errorf("config %q: %w", name, err)
	}
	result := &Result{Config: config}
	s.Results = append(s.Results, result)
	return result, nil
}

// AddLoad appends a load and returns it, to be fed its requests.
func (r *Result) AddLoad(load Load) *Load {
	r.Loads = append(r.Loads, &load)
	return &load
}

// Add appends a request, in any order. Warm-up requests are left out.
func (l *Load) Add(r *record.Request) {
	if !r.Warmup {
		l.Requests = append(l.Requests, compact(r))
	}
}

// at returns the load at a rate, or nil.
func (r *Result) at(rate float64) *Load {
	for _, load := range r.Loads {
		if load.Rate == rate {
			return load
		}
	}
	return nil
}

// decided reports whether there is such a load and it has a verdict.
func (l *Load) decided() bool { return l != nil && l.Status == Completed }

func (l *Load) feasible(tier Tier) bool { return l.decided() && *l.SLOs[tier.Key()].Feasible }

// Decided reports whether any load has a verdict.
func (s *Surface) Decided() bool {
	return slices.ContainsFunc(s.Results, func(r *Result) bool { return slices.ContainsFunc(r.Loads, (*Load).decided) })
}
