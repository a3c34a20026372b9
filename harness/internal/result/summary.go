package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Verdict is what a load showed.
type Verdict string

// A doubtful load is neither the server's pass nor its failure.
const (
	Feasible   Verdict = "feasible"
	Infeasible Verdict = "infeasible"
	Doubtful   Verdict = "invalid"
	// Unsustained is what [Load.Verdict] makes of a feasible load whose backlog kept growing.
	Unsustained Verdict = "not sustained"
	// Breached is what it makes of a feasible phase that went over a limit of its own.
	Breached Verdict = "over a limit"
	// Unproven is what it makes of a load that grew to the end of its budget, and still did not show the long run.
	Unproven Verdict = "undecided"
	// Unsure is a predicted load whose verdict changes within its [Margin].
	Unsure Verdict = "unsure"
	NotRun Verdict = "not run"
)

// Feasible reports whether enough requests met the SLO, whether or not the load was sustained.
func (v Verdict) Feasible() bool { return v == Feasible || v == Unsustained || v == Breached }

// Decided reports whether v says something about the server.
func (v Verdict) Decided() bool { return v.Feasible() || v == Infeasible }

// Sustain says whether a server kept up with a load's arrivals.
type Sustain string

const (
	// KeptUp means that the server was in a steady state.
	KeptUp Sustain = "yes"
	// FellBehind means that the backlog grew steadily, by more than chance explains.
	FellBehind Sustain = "no"
	// TooShort means that only a longer load can tell: arrivals lasted under three request
	// durations, or the backlog, a latency or a rate limit's allowance had not settled.
	TooShort Sustain = "unknown"
)

// Summary holds a load's figures and verdict. Warm-up is left out of all of
// them, and failed requests are left out of the latencies.
type Summary struct {
	Verdict   Verdict `json:"verdict"` // in the first tier
	Sustained Sustain `json:"sustained,omitempty"`
	// Findings are why the load has no verdict, and what else bears on reading it. The texts are copies of them in words.
	Findings   []Finding `json:"findings,omitempty"`
	DoubtTexts []string  `json:"doubts,omitempty"`
	NoteTexts  []string  `json:"notes,omitempty"`

	Requests int       `json:"requests"`
	Failed   int       `json:"failed"`
	Missing  int       `json:"missing,omitempty"`  // of Requests, those that another tool's file lacks
	Failures []Failure `json:"failures,omitempty"` // the commonest first
	Needed   int       `json:"needed"`             // passing requests, in the first of [Score.Pools]
	Tiers    []Tier    `json:"tiers"`
	Misses   Misses    `json:"misses"`
	// LateTurns counts the turns of a trace's sessions whose time came before the last reply had ended.
	LateTurns int `json:"late_turns,omitempty"`
	// LateRead is the most by which the client may have read the first or the last token of a reply late.
	LateRead record.Millis `json:"late_read_ms,omitempty"`
	// Stalled counts the replies that froze in mid-stream and had no limit on stalls.
	Stalled int `json:"stalled,omitempty"`
	// Outage is the longest, if there was one. It and Cut, the streams that broke, also cover the requests that do not count.
	Outage *Outage `json:"outage,omitempty"`
	Cut    int     `json:"cut,omitempty"`
	// These are a phase's. The requests that it cancelled are in no other figure.
	// Breaches are the limits of its own that it went over, or could not be shown to keep.
	Cancelled int       `json:"cancelled,omitempty"`
	Release   *Release  `json:"release,omitempty"`
	Lent      int       `json:"lent,omitempty"`      // of Requests, those that a later phase took over, and so has the records of
	CutLater  int       `json:"cut_later,omitempty"` // of Cut, those that broke in a later phase, which counts them too
	Recovery  *Recovery `json:"recovery,omitempty"`
	Breaches  []Finding `json:"breaches,omitempty"`
	// Growth is that of a soak: of the memory if it was followed, and of each latency.
	Growth []Growth `json:"growth,omitempty"`
	// Thin says that its requests have latencies and no more, as in a surface.
	Thin   bool `json:"-"`
	Trials int  `json:"-"` // how many were pooled; 0 in a trial's own summary

	// Elapsed runs from when the first request was due until the last had ended.
	// In the steady part of a load that grew, it covers the arrivals.
	Elapsed record.Millis `json:"elapsed_ms"`
	// Began is when that first request was due, in a load of which only a part counts.
	Began record.Millis `json:"began_ms,omitempty"`
	// Throttled is the share of arrivals that were refused for their rate, while any were.
	Throttled float64 `json:"-"`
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
	// UntimedTokens counts the output tokens that the server sent together with a reply's first, and so are in no TPOT.
	UntimedTokens int `json:"untimed_tokens,omitempty"`
	// UnservedTokens counts the output tokens that were asked for and did not come. A reply that was free to end by itself lacks none.
	UnservedTokens int `json:"unserved_tokens,omitempty"`

	Content Content `json:"content,omitzero"`

	Drift *Drift `json:"drift,omitempty"`

	// Blamed is the class of a mix that a miss or a growing backlog is put down to.
	Blamed *Part `json:"blamed,omitempty"`
	// Pools are the parts that were judged by themselves, if a class has a pass rate of its own. Only a fresh tally has them.
	Pools []Part `json:"-"`

	Groups        []Group        `json:"groups,omitempty"`  // by class and turn, where there are several
	Classes       []Group        `json:"classes,omitempty"` // over all turns, where Groups splits several classes by turn
	NonGenerative *NonGenerative `json:"pooled,omitempty"`
	Sessions      *Sessions      `json:"sessions,omitempty"`
	Replies       *Replies       `json:"unstreamed,omitempty"`
}

// Main returns the summary of the first pool, which is s itself unless a class has a pass rate of its own.
func (s *Summary) Main() *Summary {
	if len(s.Pools) == 0 {
		return s
	}
	return s.Pools[0].Summary
}

// Doubts returns the findings that leave the load without a verdict.
func (s *Summary) Doubts() []Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), Finding.IsNote)
}

// Notes returns its other findings.
func (s *Summary) Notes() []Finding {
	return slices.DeleteFunc(slices.Clone(s.Findings), func(f Finding) bool { return !f.IsNote() })
}

// Content adds up what a load's successful replies held, and how they ended.
type Content struct {
	NaturalEnds    int `json:"natural_ends,omitempty"`
	ToolEnds       int `json:"tool_ends,omitempty"`
	ToolCallers    int `json:"replies_with_tool_calls,omitempty"`
	TextBytes      int `json:"text_bytes,omitempty"`
	ReasoningBytes int `json:"reasoning_bytes,omitempty"`
	SquaredTokens  int `json:"squared_output_tokens,omitempty"`
}

// Breach returns the finding of some kind among the breaches of s, or nil.
func (s *Summary) Breach(kind Kind) *Finding {
	if i := slices.IndexFunc(s.Breaches, func(f Finding) bool { return f.Kind == kind }); i >= 0 {
		return &s.Breaches[i]
	}
	return nil
}

// NotableOutage returns the length of s's outage if that was unusual or over its limit, and otherwise 0. s may be nil.
func (s *Summary) NotableOutage() record.Millis {
	if s == nil || s.Outage == nil || !s.Outage.Unusual && s.Breach(OutageTooLong) == nil {
		return 0
	}
	return s.Outage.Length()
}

// ByClass returns a group for each class, or nil unless there are several.
func (s *Summary) ByClass() []Group {
	if s.Classes != nil || len(s.Groups) < 2 || slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Turn > 0 }) {
		return s.Classes
	}
	return s.Groups
}

// Drift is a latency that kept rising during a load.
type Drift struct {
	Metric  string          `json:"metric"`
	Medians []record.Millis `json:"medians_ms"` // of each tenth of the requests, in the order in which they ended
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
	PassRate float64 `json:"pass_rate"`     // of the first of [Score.Pools]
	Low      float64 `json:"pass_rate_low"` // with High, the 95% Wilson interval
	High     float64 `json:"pass_rate_high"`
	Goodput  float64 `json:"goodput"` // passing requests a second
	Feasible bool    `json:"feasible"`
	Unsure   bool    `json:"unsure,omitempty"` // of a predicted load, which is then not Feasible
	// ShortClass is a class of a mix that missed by itself, and Doubt is why Feasible cannot be trusted. Each has a copy in words.
	ShortClass     *Finding `json:"short_class_finding,omitempty"`
	ShortClassText string   `json:"short_class,omitempty"`
	Doubt          *Finding `json:"doubt_finding,omitempty"`
	DoubtText      string   `json:"doubt,omitempty"`
	// Unproven is why an open loop was too short to show that the long run would have the same result. It is nil if it showed that.
	Unproven *Finding `json:"unproven,omitempty"`
	// Clustering is how many of an open loop's requests are worth one independent trial.
	Clustering float64 `json:"clustering,omitempty"`
	// Weakest is the evidence for the pass rate of an open loop, or for that of a class if it is weaker.
	Weakest      Evidence `json:"-"`
	MissedTrials int      `json:"-"` // of a pooled load
}

// Group holds the figures of one class, one turn, or both.
type Group struct {
	Class        string  `json:"class,omitempty"`
	Turn         int     `json:"turn,omitempty"`
	Requests     int     `json:"requests"`
	Passed       int     `json:"passed"`
	InputTokens  int     `json:"input_tokens"`
	CachedTokens int     `json:"cached_tokens"`
	TTFT         Spread  `json:"ttft_ms"`
	TPOT         Spread  `json:"tpot_ms"`
	E2E          *Spread `json:"e2e_ms,omitempty"` // nil in a run that is older than this field
	Failed       int     `json:"failed,omitempty"`
}

// NonGenerative holds the figures of a load's embeddings and rerank requests.
type NonGenerative struct {
	Requests int    `json:"requests"`
	Failed   int    `json:"failed"`
	Late     int    `json:"late"` // succeeded, but over their limit
	E2E      Spread `json:"e2e_ms"`

	// These count the successful requests, and the rates are over the whole load's Elapsed.
	Inputs    int     `json:"inputs"`
	Tokens    int     `json:"input_tokens"` // 0 if the server counts none
	InputRate float64 `json:"inputs_per_second"`
	TokenRate float64 `json:"input_tokens_per_second"`
}

// OnlyNonGenerative reports whether every request went to an embeddings or a rerank route. s may be nil.
func (s *Summary) OnlyNonGenerative() bool {
	return s != nil && s.NonGenerative != nil && s.NonGenerative.Requests == s.Requests-s.Missing
}

// Generating returns how many of a load's requests asked for text, and how many of those succeeded.
func (s *Summary) Generating() (requests, succeeded int) {
	requests, succeeded = s.Requests, s.Requests-s.Failed
	if p := s.NonGenerative; p != nil {
		return requests - p.Requests, succeeded - (p.Requests - p.Failed)
	}
	return requests, succeeded
}

// Sessions holds the figures of a load's conversations of two turns or more.
type Sessions struct {
	Count  int `json:"count"`
	Failed int `json:"failed"` // one of their turns failed
	Passed int `json:"passed"` // every turn met the SLO
	Turns  int `json:"turns"`  // of all of them together
	// Time runs from when the first turn was due until the last had ended, with the pauses between them. Failed sessions are left out.
	Time Spread `json:"time_ms"`
}

// Name returns the group's class and turn in words.
func (g Group) Name() string {
	if g.Turn == 0 {
		return g.Class
	}
	return strings.TrimSpace(fmt.Sprintf("%s turn %d", g.Class, g.Turn))
}

// Weakest returns the first of some groups with the lowest share of passing requests.
func Weakest(groups []Group) Group {
	return slices.MinFunc(groups, func(a, b Group) int { return cmp.Compare(a.Passed*b.Requests, b.Passed*a.Requests) })
}

// Hopeless reports whether most requests missed even the loosest tier, so that
// a heavier load would only waste endpoint time.
func (s *Summary) Hopeless() bool {
	return s.Verdict == Infeasible && !slices.ContainsFunc(s.Tiers, func(tier Tier) bool { return tier.Feasible || tier.PassRate >= 0.5 })
}

// Spread returns where s keeps the spread of a metric, which leaves out the wait.
func (s *Summary) Spread(m slo.Metric) *Spread {
	return [slo.Count]*Spread{slo.TTFT: &s.TTFT, slo.TPOT: &s.TPOT, slo.E2E: &s.E2E, slo.Stall: &s.MaxITL}[m]
}

// Replies holds the figures of unstreamed requests, which have no TTFT or TPOT.
type Replies struct {
	// EndToEndRate is the median of each reply's tokens over its whole request.
	// It includes prefill, so it is not the speed of decoding.
	EndToEndRate float64 `json:"end_to_end_tokens_per_second"`

	// Means of what the server says of itself; 0 if it says nothing.
	PrefillRate float64       `json:"server_prefill_tokens_per_second,omitempty"`
	DecodeRate  float64       `json:"server_decode_tokens_per_second,omitempty"`
	DecodeTime  record.Millis `json:"server_decode_ms,omitempty"`

	ReasoningOnly int `json:"reasoning_only,omitempty"` // replies without answer text
}

// AddFailure adds f to the count of its kind, and keeps the commonest kind first.
func AddFailure(kinds []Failure, f Failure) []Failure {
	if i := slices.IndexFunc(kinds, func(k Failure) bool { return k.Kind == f.Kind }); i >= 0 {
		kinds[i].Count += f.Count
	} else {
		kinds = append(kinds, f)
	}
	slices.SortFunc(kinds, func(a, b Failure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Kind, b.Kind)) })
	return kinds
}

// Evidence says that so many requests are worth so many independent trials, and how many of those missed.
type Evidence struct {
	Requests   int
	Missed, Of float64
}
