// Package slo describes what a load must achieve: the figures of a request that
// can be limited, the limits, and how they are written.
//
// [Metrics] is the one list of those figures. The variables, plan keys, flags and
// stored fields of a limit all follow from its entry. Whether a load met its SLO is
// the business of package verdict.
package slo

import (
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A Metric is a figure of one request that an SLO can limit. It indexes [Metrics].
type Metric int

// The metrics.
const (
	TTFT Metric = iota
	TPOT
	E2E
	Stall
	Count // how many there are
)

// A Definition says how a metric is read from a record and how its limit is written.
type Definition struct {
	Name  string // for people
	Key   string // as in SLOBENCH_TTFT_SLO, --ttft-slo and a class's slo
	Field string // its key in a stored request
	In    func(*record.Request) *record.Millis
	// Doubt returns how much lower and how much higher the figure may really
	// have been, because the client read late.
	Doubt func(*record.Request) (lower, higher record.Millis)

	Waits    bool // the wait before sending counts towards the limit
	Streamed bool // an unstreamed reply does not have it
	Between  bool // it lies between tokens, so a reply of one token has none to miss

	Default, Example string
}

// Metrics defines each metric.
var Metrics = [Count]Definition{
	TTFT: {
		Name: "TTFT", Key: "ttft", Field: "ttft_ms", Waits: true, Streamed: true,
		In:      func(r *record.Request) *record.Millis { return &r.TTFT },
		Doubt:   func(r *record.Request) (_, _ record.Millis) { return r.TTFTDoubt, 0 },
		Default: "1s+125us/token", Example: "500ms",
	},
	TPOT: {
		Name: "TPOT", Key: "tpot", Field: "tpot_ms", Streamed: true, Between: true,
		In: func(r *record.Request) *record.Millis { return &r.TPOT },
		Doubt: func(r *record.Request) (_, _ record.Millis) {
			gaps := record.Millis(max(1, r.OutputTokens-max(1, r.FirstTokens)))
			return r.E2EDoubt / gaps, r.TTFTDoubt / gaps
		},
		Default: "40ms", Example: "40ms,120ms",
	},
	E2E: {
		Name: "E2E", Key: "e2e", Field: "e2e_ms", Waits: true,
		In:      func(r *record.Request) *record.Millis { return &r.E2E },
		Doubt:   func(r *record.Request) (_, _ record.Millis) { return r.E2EDoubt, 0 },
		Default: None, Example: "30s",
	},
	Stall: {
		Name: "stall", Key: "stall", Field: "itl_max_ms", Streamed: true, Between: true,
		In:      func(r *record.Request) *record.Millis { return &r.MaxITL },
		Doubt:   func(r *record.Request) (_, _ record.Millis) { return r.MaxITLDoubt, 0 },
		Default: None, Example: "500ms",
	},
}

// String returns m's name.
func (m Metric) String() string { return Metrics[m].Name }

// Of returns the figure of r that m's limit applies to.
func (m Metric) Of(r *record.Request) record.Millis {
	if Metrics[m].Waits {
		return r.Wait + *Metrics[m].In(r)
	}
	return *Metrics[m].In(r)
}
