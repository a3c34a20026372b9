package result

import "github.com/slobench/slobench/harness/internal/text/plain"

// A Condition is the state of a server while its outputs are sampled.
type Condition string

// The conditions, in the order in which they are shown.
const (
	Idle        Condition = "idle"
	UnderLoad   Condition = "under load"
	LongContext Condition = "long context"
	CacheHit    Condition = "cache hit"
	FullLength  Condition = "full length"
	OnChat      Condition = "chat" // for a workload that goes to a route without a chat template
)

// An OutputCheck is the judgement of what two sides answered. Every figure is finite.
type OutputCheck struct {
	Outcome    Outcome            `json:"outcome"`
	Reason     string             `json:"reason"` // one line
	Conditions []OutputComparison `json:"conditions,omitempty"`
	Notes      []string           `json:"notes,omitempty"`
	Findings   []OutputFinding    `json:"findings,omitempty"` // for each route and model, why it came out as it did, and then what it lacks
}

// An OutputFinding is a finding of an output check, with the part that it is about.
type OutputFinding struct {
	Finding
	Subject   string    `json:"subject,omitempty"` // the route and the model, where the workload has several
	Condition Condition `json:"condition,omitempty"`
	OtherDay  bool      `json:"other_day,omitempty"` // a date in the chat template could explain it
}

// An OutputComparison is the judgement of the replies under one condition.
type OutputComparison struct {
	Condition Condition `json:"condition"`
	// Of names the route and the model that were asked, where the workload has several.
	Of string `json:"of,omitempty"`
	// Route is "embeddings" or "rerank" if Difference, Noise and Limit are of vectors or scores, and the counts are of inputs.
	Route     string `json:"pooled,omitempty"`
	Compared  int    `json:"compared"` // prompts that both sides answered
	Identical int    `json:"identical"`

	// Weak says that a side gave no log-probabilities, so that the next four figures are 0.
	Weak       bool    `json:"weak,omitempty"`
	OutsideTop int     `json:"outside_top_five"` // replies whose first difference is outside the other side's top five
	Difference float64 `json:"mean_difference"`  // of log-probabilities, along the common prefixes
	Noise      float64 `json:"noise"`            // the same, of the baseline against itself
	Limit      float64 `json:"limit"`            // that Difference may reach

	Outcome Outcome  `json:"outcome"`
	Why     Finding  `json:"why,omitzero"` // it did not pass
	Note    string   `json:"note,omitempty"`
	Example *Parting `json:"example,omitempty"` // of a failure
}

// Label names the condition, with what was asked if that is not all.
func (c OutputComparison) Label() string {
	if c.Of == "" {
		return string(c.Condition)
	}
	return c.Of + ", " + string(c.Condition)
}

// OutputFigure formats a difference between outputs, which may be very small, to two digits.
func OutputFigure(x float64) string {
	if x > 0 && x < 1e-6 {
		return "<0.000001"
	}
	return plain.Number(plain.Round(x, 2))
}

// A Parting shows where two replies to a prompt part. Its texts come from outside, with marks in ⟦ ⟧ between the parts of a reply.
type Parting struct {
	Prompt string `json:"prompt"`
	Common string `json:"common"` // how both replies begin
	Base   string `json:"base"`   // how each goes on
	New    string `json:"new"`
	Error  string `json:"error,omitempty"` // that ended the new reply
}
