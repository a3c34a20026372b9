package result

import "github.com/slobench/slobench/harness/internal/result/record"

// Cause is why a load missed its SLO. The values are stored, so they never change.
type Cause string

// The causes. Each is described in docs/diagnosis.md.
const (
	Queueing      Cause = "queueing"
	SlowDecode    Cause = "slow_decode"
	PrefillStalls Cause = "prefill_stalls"
	Stalls        Cause = "stalls"
	KVPressure    Cause = "kv_pressure"
	Errors        Cause = "errors"
	LateTurns     Cause = "late_turns" // replies outlasted the gaps in a trace's sessions
	ClientFault   Cause = "client"
	Unreachable   Cause = "slo_unreachable" // even a request alone on the server misses it
	Unclear       Cause = "unclear"
)

// A Sign is a cause, and the evidence that tells it or, if it is unclear, what is lacking. The releases stored no name.
type Sign struct {
	Cause Cause  `json:"cause"`
	Name  string `json:"sign,omitempty"`
}

// The signs. Their names are stored, so they never change.
var (
	SignFailures      = Sign{Errors, "failures"}
	SignLongGaps      = Sign{Stalls, "long_gaps"}
	SignOutage        = Sign{Stalls, "outage"}
	SignSlowIdle      = Sign{Unreachable, "slow_idle"}
	SignSlowAlone     = Sign{Unreachable, "slow_alone"}
	SignLag           = Sign{ClientFault, "lag"}
	SignInFlightCap   = Sign{ClientFault, "in_flight_cap"}
	SignLateTurns     = Sign{LateTurns, "late_turns"}
	SignPreemptions   = Sign{KVPressure, "preemptions"}
	SignKVQueue       = Sign{KVPressure, "kv_queue"}
	SignServerQueue   = Sign{Queueing, "server_queue"}
	SignSimultaneous  = Sign{Queueing, "simultaneous_prompts"}
	SignBehindPrompts = Sign{Queueing, "behind_prompts"}
	SignBacklog       = Sign{Queueing, "backlog"}
	SignRose          = Sign{Queueing, "rose"}
	SignPrefillPauses = Sign{PrefillStalls, "prefill_pauses"}
	SignFullSteps     = Sign{PrefillStalls, "prompts_fill_steps"}
	SignTightLimit    = Sign{SlowDecode, "tight_limit"}
	SignEvenGaps      = Sign{SlowDecode, "even_gaps"}
	SignUnmeasured    = Sign{Unclear, "unmeasured"}
	SignSlowConnect   = Sign{Unclear, "slow_connect"}
	SignHiddenQueue   = Sign{Unclear, "hidden_queue"}
	SignLittleAdded   = Sign{Unclear, "little_added"}
	SignNoWarmup      = Sign{Unclear, "no_warmup"}
	SignNoGaps        = Sign{Unclear, "no_gaps"}
	SignUnsurePrefill = Sign{Unclear, "unsure_prefill"}
	SignBusyNoWarmup  = Sign{Unclear, "prompts_but_no_warmup"}
	SignPauseNoWarmup = Sign{Unclear, "pauses_but_no_warmup"}
	SignOtherPauses   = Sign{Unclear, "other_pauses"}
	SignNoKVMetrics   = Sign{Unclear, "no_kv_metrics"}
)

// Diagnosis is the likeliest cause of a miss, with the figures that the load's summary and metrics do not hold.
// A figure is 0 if it is unknown or does not bear on the sign.
type Diagnosis struct {
	Sign
	Class        string        `json:"class,omitempty"`         // of a mix, whose figures it rests on
	Metric       string        `json:"metric,omitempty"`        // the name of the latency that was too high
	Vectors      bool          `json:"vectors,omitempty"`       // it is that of the embeddings and rerank requests
	Idle         record.Millis `json:"idle_ms,omitempty"`       // the same latency on an idle server
	Prefill      record.Millis `json:"prefill_ms,omitempty"`    // of one prompt
	PrefillShare float64       `json:"prefill_share,omitempty"` // of the server's time
	QueueTime    record.Millis `json:"queue_ms,omitempty"`      // of one request, in the server
	Preemptions  float64       `json:"preemptions,omitempty"`   // if they are to blame
	Paused       float64       `json:"paused,omitempty"`        // likewise, the most requests that were paused at once
	KVUnseen     bool          `json:"kv_unseen,omitempty"`     // the metrics would not have shown a full cache
	Failure      Failure       `json:"failure,omitzero"`        // the kind that is to blame
	MaxInFlight  int           `json:"max_in_flight,omitempty"` // the client's cap
	HighestHeld  float64       `json:"highest_held,omitempty"`  // of the lower rates on this config

	// Text is one line of two sentences: the cause with the figures that show it, and what to try.
	Text string `json:"text"`
}
