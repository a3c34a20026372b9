package result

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

// Diagnosis is the likeliest cause of a miss. The zero value means that there is nothing to explain.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Sign names the evidence that tells the cause or, if that is unclear, what is lacking. The releases stored none.
	Sign string `json:"sign,omitempty"`
	// Text is one line of two sentences: the cause with the figures that show it, and what to try.
	Text string `json:"text"`
}
