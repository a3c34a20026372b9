package result

import "github.com/slobench/slobench/harness/internal/result/record"

// Metrics is what a server said of itself during one load.
// A nil figure is one that the server does not report.
type Metrics struct {
	Server  string        `json:"server"` // whose metric names were found
	Elapsed record.Millis `json:"elapsed_ms"`
	Points  []Point       `json:"points"` // in order, at most 120

	Samples int `json:"samples"`        // successful scrapes while the load ran
	Gaps    int `json:"gaps,omitempty"` // failed scrapes
	// Resets counts the scrapes in which a counter fell: the server restarted,
	// or several replicas answer at one address.
	Resets int `json:"resets,omitempty"`

	// Before is how many requests the gauges showed when the load began.
	// Unless BusyBefore is set, they may be left over from an earlier load.
	Before     float64 `json:"requests_before,omitempty"`
	BusyBefore bool    `json:"busy_before,omitempty"`
	// Crowd is the most requests, running or waiting, that two scrapes in a row both saw.
	Crowd float64 `json:"crowd,omitempty"`

	// The gauges leave out the scrapes before and after the load.
	Running *Gauge `json:"running,omitempty"`
	Waiting *Gauge `json:"waiting,omitempty"`
	KVUse   *Gauge `json:"kv_use,omitempty"` // from 0 to 1, the mean of the engines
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
}
