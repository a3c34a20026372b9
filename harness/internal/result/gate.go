package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A Design says what one sample of a comparison is, and so what its verdict covers.
type Design string

// The designs. A gate of the first release names none, and is of OneRun.
const (
	OneRun     Design = "one-run"      // trials, against those of one or two stored runs
	StoredRuns Design = "stored-runs"  // runs, against three or more stored ones
	LivePair   Design = "live-pair"    // pairs of trials on two servers that keep running
	InTurn     Design = "in-turn"      // pairs of starts, one server after the other
	SideBySide Design = "side-by-side" // pairs of starts, both servers at once
)

// Sample returns the word for one sample.
func (d Design) Sample() string {
	switch d {
	case StoredRuns:
		return "run"
	case InTurn, SideBySide:
		return "start"
	}
	return "trial"
}

// A Gate is the gate's decision with its evidence. Every figure is finite.
// Package wording fills its sentences, and those of its parts, from their findings. The releases stored only the sentences.
type Gate struct {
	Schema       int          `json:"schema"`
	Outcome      Outcome      `json:"outcome"`
	Reason       string       `json:"reason"` // one line
	Design       Design       `json:"design,omitempty"`
	TrialsNeeded int          `json:"trials_needed,omitempty"` // samples a side, if undecided and more would help
	Alpha        float64      `json:"alpha"`                   // what a corrected p must reach
	Confidence   float64      `json:"confidence,omitempty"`    // of the intervals; in the first release, 1 - Alpha
	Comparisons  []Comparison `json:"comparisons"`
	Uncompared   []string     `json:"uncompared,omitempty"` // benchmarks that the baseline lacks
	Caveats      []string     `json:"caveats,omitempty"`    // a line for each of Differences
	Outputs      *OutputCheck `json:"outputs,omitempty"`    // nil if neither side was sampled

	// Why is the reason for the outcome on speed: that of the gravest comparison, or a doubt about the sides.
	Why         Finding   `json:"why,omitzero"`
	Limits      []Finding `json:"limits,omitempty"`      // why no more samples were taken, and what the design does not cover
	Differences []Finding `json:"differences,omitempty"` // what else differs between the sides
	// OwnProblem is what a stored candidate fell short of in its own run, whatever the baseline.
	OwnProblem Finding `json:"own_problem,omitzero"`
}

// Decider returns the comparison on which g's reason rests, or nil if that is the output check or a doubt about the sides.
// For a gate that passed, it is the one nearest to its threshold.
func (g *Gate) Decider() *Comparison {
	i := Gravest(g.Comparisons)
	if i < 0 || g.Comparisons[i].Outcome != g.Outcome || g.Outputs != nil && g.Outputs.Outcome == Failed {
		return nil
	}
	return &g.Comparisons[i]
}

// Gravest returns the index of the comparison with the worst outcome that used most of its threshold, or -1 if there is none.
func Gravest(comparisons []Comparison) int {
	_, gravest := lo.MaxIndexBy(comparisons, func(a, b Comparison) bool {
		used := cmp.Compare(a.thresholdUsed(), b.thresholdUsed()) // 0/0 sorts lowest
		return cmp.Or(cmp.Compare(a.Outcome.Severity(), b.Outcome.Severity()), used) > 0
	})
	return gravest
}

// LoadOf returns the first trial of the load that a benchmark of r is named after, or nil.
func (r *Run) LoadOf(benchmark string) *Load {
	_, config, rest := benchfile.SplitConfig(benchmark)
	if !r.Settings.Named() || slices.ContainsFunc(r.Configs, func(c *Config) bool { return c.Baseline }) {
		rest = config + rest // its benchmarks name no config, so this is how the load's name begins
	}
	if i := slices.IndexFunc(r.Loads, func(l *Load) bool { return "/"+benchfile.Written(l.Name) == rest }); i >= 0 {
		return r.Loads[i]
	}
	return nil
}

// A Comparison is the judgement of one metric of one benchmark.
type Comparison struct {
	Benchmark      string `json:"benchmark"`
	Metric         string `json:"metric"` // as thresholds name it
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higher_is_better"`
	BaseTrials     int    `json:"base_trials"`
	NewTrials      int    `json:"new_trials"`
	// BaseStarts and NewStarts count the samples, where those are starts or runs.
	BaseStarts int `json:"base_starts,omitempty"`
	NewStarts  int `json:"new_starts,omitempty"`

	// Base and New are each side's typical figure. They never differ in another direction than Change says.
	Base float64 `json:"base"`
	New  float64 `json:"new"`

	// Relative says that Change, Interval and Threshold are fractions of Base.
	// They are in Unit for the pass ratio, failed requests and a Base of zero.
	Relative  bool      `json:"relative"`
	Change    float64   `json:"change"`             // positive if NEW is higher
	Interval  *Interval `json:"interval,omitempty"` // nil without a test, or with too few trials
	Threshold float64   `json:"threshold"`          // never negative

	// P is the p-value: one-sided, but for the design OneRun. CorrectedP allows for
	// the number of comparisons. They are nil for exact units and failed requests.
	P          *float64 `json:"p,omitempty"`
	CorrectedP *float64 `json:"corrected_p,omitempty"`

	Outcome      Outcome `json:"outcome"`
	Why          Finding `json:"why,omitzero"`
	Note         string  `json:"note,omitempty"`
	TrialsNeeded int     `json:"trials_needed,omitempty"`
}

// An Interval holds the plausible sizes of a change.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// thresholdUsed returns the change for the worse as a multiple of the threshold.
func (c Comparison) thresholdUsed() float64 {
	switch {
	case c.Unit == benchfile.Failures: // the baseline's failures excuse none
		return c.New / c.Threshold
	case c.HigherIsBetter:
		return -c.Change / c.Threshold
	}
	return c.Change / c.Threshold
}

// ShownNew is the figure to print beside Base and Change. Two medians can point the
// other way from the differences between their trials, and it is then Base moved by Change.
func (c Comparison) ShownNew() float64 {
	switch {
	case cmp.Compare(c.New, c.Base) == cmp.Compare(c.Change, 0):
		return c.New
	case c.Relative:
		return c.Base + c.Change*math.Abs(c.Base)
	}
	return c.Base + c.Change
}

// Size formats a figure on the scale of Change, with its sign.
func (c Comparison) Size(x float64) string {
	switch {
	case c.Relative:
		return fmt.Sprintf("%+.1f%%", 100*x)
	case c.Unit == benchfile.PassRatio:
		return fmt.Sprintf("%+.1f points", 100*x)
	case x < 0:
		return c.Value(x)
	}
	return "+" + c.Value(x)
}

// Allowed formats the threshold.
func (c Comparison) Allowed() string {
	switch {
	case c.Relative:
		return figure(100*c.Threshold) + "%"
	case c.Unit == benchfile.PassRatio:
		return figure(100*c.Threshold) + " points"
	}
	return c.Value(c.Threshold)
}

// Value formats a figure in the metric's own unit.
func (c Comparison) Value(x float64) string {
	switch {
	case c.Unit == benchfile.PassRatio:
		return figure(100*x) + "%"
	case c.Unit == benchfile.Failures:
		return figure(x) + " a trial"
	case strings.HasSuffix(c.Unit, "tok/s"):
		return figure(x) + " tok/s"
	case !strings.HasSuffix(c.Unit, "-sec") && c.Unit != "sec/op":
		return figure(x)
	}
	for _, unit := range []string{" s", " ms", " µs"} {
		if x == 0 || math.Abs(x) >= 1 {
			return figure(x) + unit
		}
		x *= 1000
	}
	return figure(x) + " ns"
}

// figure formats x to four significant digits, or as a whole number if it is longer.
func figure(x float64) string {
	if size := math.Abs(x); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x+0, 'g', 4, 64) // adding 0 takes the sign off a negative zero
}
