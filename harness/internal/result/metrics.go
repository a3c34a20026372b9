package result

import (
	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Metrics is what a server, or all the replicas of a fleet, said during one load.
// A nil figure is one that the server does not report.
type Metrics struct {
	Server  string        `json:"server"` // whose metric names were found
	Elapsed record.Millis `json:"elapsed_ms"`
	Points  []Point       `json:"points"` // in order, at most 120

	Samples int `json:"samples"`        // successful scrapes while the load ran
	Gaps    int `json:"gaps,omitempty"` // failed scrapes
	// Resets counts the restarts of the server or its replicas, which set their counters back.
	Resets int `json:"resets,omitempty"`
	// Unfinished says that the server or a replica could not be read as the load began or ended, so the counters may lack a part.
	Unfinished bool `json:"unfinished,omitempty"`

	// Before is how many requests the gauges showed when the load began.
	// Unless BusyBefore is set, they may be left over from an earlier load.
	Before     float64 `json:"requests_before,omitempty"`
	BusyBefore bool    `json:"busy_before,omitempty"`
	// Crowd is the most requests, running or waiting, that two scrapes in a row both saw.
	Crowd float64 `json:"crowd,omitempty"`

	// The gauges leave out the scrapes before and after the load.
	Running *Gauge `json:"running,omitempty"`
	Waiting *Gauge `json:"waiting,omitempty"`
	KVUse   *Gauge `json:"kv_use,omitempty"` // from 0 to 1, the mean of the engines; a fleet's peak is its fullest replica's
	Paused  *Gauge `json:"paused,omitempty"` // preempted requests, from a server that keeps no count of them

	// Counters are increases over the load.
	Preemptions  *float64 `json:"preemptions,omitempty"`
	Requests     *float64 `json:"requests,omitempty"` // finished ones
	OutputTokens *float64 `json:"output_tokens,omitempty"`
	// The times are sums over the requests, by the server's own clock.
	QueueTime   *record.Millis `json:"queue_ms,omitempty"`
	PrefillTime *record.Millis `json:"prefill_ms,omitempty"`
	DecodeTime  *record.Millis `json:"decode_ms,omitempty"`

	// PrefixHitRate is the share of lookups that the prefix cache served, from
	// 0 to 1: from the counters of vLLM and SGLang, and the mean of TensorRT-LLM's gauge.
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitempty"`
	// AcceptedLength is the mean number of tokens that a step of speculative decoding gave a
	// request: the accepted ones of its draft, and the model's own one. At 1, no draft was of use.
	AcceptedLength *float64 `json:"accepted_length,omitempty"`

	// Replicas are those whose figures add up to the above, if the server is a fleet.
	Replicas []Replica `json:"replicas,omitempty"`
}

// A Replica is one server's part of the [Metrics] of a fleet.
type Replica struct {
	Name          string   `json:"name"`
	Gaps          int      `json:"gaps,omitempty"`
	Resets        int      `json:"resets,omitempty"`
	Requests      *float64 `json:"requests,omitempty"`
	OutputTokens  *float64 `json:"output_tokens,omitempty"`
	PrefixHitRate *float64 `json:"prefix_hit_rate,omitempty"`
	Waiting       *Gauge   `json:"waiting,omitempty"`
	KVUse         *Gauge   `json:"kv_use,omitempty"`
}

// Share returns a replica's share of the requests or, where those are not counted, of the tokens. It is NaN if there were none.
func (m *Metrics) Share(r Replica) float64 {
	if m.Requests != nil {
		return lo.FromPtr(r.Requests) / *m.Requests
	}
	return lo.FromPtr(r.OutputTokens) / lo.FromPtr(m.OutputTokens)
}

// Traffic holds the signs that a server had other clients. One that it did not show is zero.
type Traffic struct {
	Before   float64 `json:"before,omitempty"` // requests that it was busy with
	InFlight Excess  `json:"in_flight,omitzero"`
	Requests Excess  `json:"requests,omitzero"`
	Tokens   Excess  `json:"output_tokens,omitzero"`
}

// An Excess is a count of the server's that is well above what the load accounts for.
type Excess struct {
	Server float64 `json:"server"`
	Ours   int     `json:"ours"`
}

// Gauge describes one gauge over the scrapes of a load.
type Gauge struct {
	Mean float64 `json:"mean"`
	Peak float64 `json:"peak"`
	// Queued is the mean weighted by the requests waiting at each scrape: what
	// the gauge read for the typical waiting request. It is 0 if none waited.
	Queued float64 `json:"while_queued,omitempty"`
}

// Point holds the highest values of the scrapes from At until the next point.
// One without any value is a gap.
type Point struct {
	At          record.Millis `json:"at_ms"` // from the first scrape
	Running     *float64      `json:"running,omitempty"`
	Waiting     *float64      `json:"waiting,omitempty"`
	KVUse       *float64      `json:"kv_use,omitempty"`
	Preemptions *float64      `json:"preemptions,omitempty"` // since the load began
	// Surplus is how many more requests the server had than the client had open, at At alone. Only a scenario that cancels has it.
	Surplus *float64 `json:"surplus,omitempty"`
}
