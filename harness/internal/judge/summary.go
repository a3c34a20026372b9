package judge

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/record"
)

// Verdict is what a load showed.
type Verdict string

// An invalid load is neither the server's pass nor its failure.
const (
	Feasible   Verdict = "feasible"
	Infeasible Verdict = "infeasible"
	Invalid    Verdict = "invalid"
)

// Summary holds a load's figures and verdict. Warm-up is left out of all of
// them, and failed requests are left out of the latencies.
type Summary struct {
	Verdict   Verdict  `json:"verdict"` // in the first tier
	Sustained Sustain  `json:"sustained,omitempty"`
	Doubts    []string `json:"doubts,omitempty"` // why the load is invalid
	Notes     []string `json:"notes,omitempty"`  // what else the reader should know

	Requests int       `json:"requests"`
	Failed   int       `json:"failed"`
	Failures []Failure `json:"failures,omitempty"` // the commonest first
	Needed   int       `json:"needed"`             // passing requests, to be feasible
	Tiers    []Tier    `json:"tiers"`
	Misses   Misses    `json:"misses"`

	// Elapsed runs from when the first request was due until the last had ended.
	Elapsed record.Millis `json:"elapsed_ms"`
	// AchievedRate is the rate of sending in an open loop, and RequestRate otherwise.
	AchievedRate float64 `json:"achieved_rate"`
	RequestRate  float64 `json:"request_rate"`             // successful requests a second of Elapsed
	OutputRate   float64 `json:"output_tokens_per_second"` // their output tokens, likewise

	TTFT   Spread `json:"ttft_ms"`
	TPOT   Spread `json:"tpot_ms"`
	E2E    Spread `json:"e2e_ms"`
	Answer Spread `json:"answer_ms"`
	ITL    Spread `json:"itl_ms"`     // of each request's mean gap between events
	MaxITL Spread `json:"itl_max_ms"` // of each request's longest gap
	Wait   Spread `json:"wait_ms"`    // failed requests included
	Lag    Spread `json:"lag_ms"`     // likewise

	// Token counts are sums over the successful requests.
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	CachedTokens int `json:"cached_tokens"`

	Groups  []Group  `json:"groups,omitempty"` // by class and turn, where there are several
	Replies *Replies `json:"unstreamed,omitempty"`
}

// Failure counts the requests that failed in one way.
type Failure struct {
	Kind    record.Status `json:"kind"`
	Count   int           `json:"count"`
	Example string        `json:"example"` // the first one's error
}

// Tier is the result under one TPOT limit.
type Tier struct {
	TPOT record.Millis `json:"tpot_slo_ms"`
	Score
	PassRate float64 `json:"pass_rate"`
	Low      float64 `json:"pass_rate_low"` // with High, the 95% Wilson interval
	High     float64 `json:"pass_rate_high"`
	Goodput  float64 `json:"goodput"` // passing requests a second
	// ShortClass describes a class of a mix that missed by itself.
	ShortClass string `json:"short_class,omitempty"`
	Feasible   bool   `json:"feasible"`
}

// Misses tells which limits of the first tier the successful requests missed.
type Misses struct {
	TTFT  Miss `json:"ttft"` // wait included
	TPOT  Miss `json:"tpot"`
	E2E   Miss `json:"e2e"`   // wait included
	Worst int  `json:"worst"` // the index of the request furthest over a limit; -1 if none is over
}

// Miss counts the requests over one limit.
type Miss struct {
	Count int           `json:"count"`
	Limit record.Millis `json:"limit_ms"` // absent if there is none, or it varies by request
}

// Group holds the figures of one class, one turn, or both.
type Group struct {
	Class        string `json:"class,omitempty"`
	Turn         int    `json:"turn,omitempty"`
	Requests     int    `json:"requests"`
	Passed       int    `json:"passed"`
	InputTokens  int    `json:"input_tokens"`
	CachedTokens int    `json:"cached_tokens"`
	TTFT         Spread `json:"ttft_ms"`
	TPOT         Spread `json:"tpot_ms"`
}

// Name returns the group's class and turn in words.
func (g Group) Name() string {
	if g.Turn == 0 {
		return g.Class
	}
	return strings.TrimSpace(fmt.Sprintf("%s turn %d", g.Class, g.Turn))
}

// Holds reports whether the load was feasible and not shown to be unsustained.
func (s *Summary) Holds() bool { return s.Verdict == Feasible && s.Sustained != NotHeld }

// Hopeless reports whether most requests missed even the loosest tier, so that
// a heavier load would only waste endpoint time.
func (s *Summary) Hopeless() bool {
	for _, tier := range s.Tiers {
		if tier.Feasible || tier.PassRate >= 0.5 {
			return false
		}
	}
	return s.Verdict == Infeasible
}

// Explain says in one line what an operator needs to know about the verdict.
func (s *Summary) Explain() string {
	if s.Verdict == Invalid {
		return "invalid, so neither a pass nor a failure of the server: " + strings.Join(s.Doubts, "; ")
	}
	parts := []string{fmt.Sprintf("%d of %d requests met the SLO, %d needed", s.Tiers[0].Passed, s.Requests, s.Needed)}
	if tier := s.Tiers[0]; tier.ShortClass != "" && tier.Passed >= s.Needed {
		parts = append(parts, "but "+tier.ShortClass)
	}
	for _, f := range s.Failures {
		parts = append(parts, fmt.Sprintf("%d failed with %s (%s)", f.Count, f.Kind, f.Example))
	}
	parts = s.Misses.TTFT.explain(parts, "TTFT", s.TTFT, s.Wait)
	parts = s.Misses.TPOT.explain(parts, "TPOT", s.TPOT, Spread{})
	parts = s.Misses.E2E.explain(parts, "E2E", s.E2E, s.Wait)
	if s.Misses.Worst >= 0 {
		parts = append(parts, fmt.Sprintf("worst: #%d", s.Misses.Worst))
	}
	if s.Sustained == NotHeld {
		parts = append(parts, "not sustained: the backlog kept growing, so a longer load would fare worse")
	}
	return strings.Join(parts, "; ")
}

// explain appends the plainest true statement of the miss, if there was one.
func (m Miss) explain(parts []string, name string, spread, wait Spread) []string {
	switch {
	case m.Count == 0:
		return parts
	case spread.P95 > m.Limit:
		return append(parts, fmt.Sprintf("%s p95 %v > %v", name, spread.P95, m.Limit))
	}
	text := fmt.Sprintf("%d over their %s limit", m.Count, name)
	if m.Limit.Present() {
		text = fmt.Sprintf("%d over the %s limit of %v", m.Count, name, m.Limit)
	}
	text += fmt.Sprintf(" (%s p95 %v, max %v", name, spread.P95, spread.Max)
	if wait.Max > spread.Max/20 {
		text += fmt.Sprintf(", after a wait of up to %v", wait.Max)
	}
	return append(parts, text+")")
}
