package result

import "github.com/slobench/slobench/harness/internal/result/record"

// A Margin is how far a predicted load may be off. A verdict that changes within it is [Unsure].
type Margin struct {
	Low  Stretch `json:"low"`
	High Stretch `json:"high"`
	// Sustained says whether the server keeps up at both ends, at neither, or that this is not known.
	Sustained Sustain `json:"sustained"`
}

// A Stretch holds factors for the time until a reply's first token, and for the time after it.
type Stretch struct {
	TTFT float64 `json:"ttft"`
	TPOT float64 `json:"tpot"`
}

// Of returns r with the latencies that can have a limit stretched.
func (s Stretch) Of(r *record.Request) record.Request {
	out, first, later := *r, record.Millis(s.TTFT), record.Millis(s.TPOT)
	out.TTFT, out.E2E = r.TTFT*first, r.TTFT*first+(r.E2E-r.TTFT)*later
	out.TPOT, out.MaxITL = r.TPOT*later, r.MaxITL*later
	return out
}
