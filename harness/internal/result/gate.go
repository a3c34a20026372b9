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
	"github.com/slobench/slobench/harness/internal/settings"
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

	Baseline  Build `json:"baseline,omitzero"`
	Candidate Build `json:"candidate,omitzero"`
	// Changed is what differs between the two builds.
	Changed []Finding `json:"changed,omitempty"`
	// Causes explain the failed comparisons of speed, the likeliest first. Their Load is a benchmark, and their Name a metric.
	Causes []Finding `json:"causes,omitempty"`
}

// A Build is what one side of a gate ran, as far as that is known.
type Build struct {
	Config   string `json:"config,omitempty"`  // if the user named it
	Runtime  string `json:"runtime,omitempty"` // its label, or else its kind and version
	Source   string `json:"source,omitempty"`  // its URL, or where its results are stored
	Launched bool   `json:"launched,omitempty"`
}

// BuildOf describes one of r's configs.
func (r *Run) BuildOf(c *Config) Build {
	given := r.Given(c)
	b := Build{Runtime: c.Runtime, Source: settings.PublicURL(given.URL), Launched: given.Launch != nil || given.Sim != nil}
	if r.Settings.Named() {
		b.Config = c.Name
	} else if c.Baseline {
		b.Source = settings.PublicURL(r.Settings.BaselineURL)
	}
	return b
}

// Given returns c as the user described it, which may hold secrets. It is zero for a baseline that was named by its URL alone.
func (r *Run) Given(c *Config) settings.Config {
	given, _ := lo.Find(r.Settings.Configs, func(given settings.Config) bool { return given.Name == c.Name })
	return given
}

// CausesOf returns the causes of one comparison.
func (g *Gate) CausesOf(c Comparison) []Finding {
	return lo.Filter(g.Causes, func(f Finding, _ int) bool { return f.Load == c.Benchmark && f.Name == c.Metric })
}

// ProvenChanges returns the comparisons whose change noise does not explain, the largest first.
func ProvenChanges(comparisons []Comparison) []Comparison {
	proven := lo.Filter(comparisons, func(c Comparison, _ int) bool { return c.proven() })
	slices.SortStableFunc(proven, func(a, b Comparison) int { return cmp.Compare(math.Abs(b.Change), math.Abs(a.Change)) })
	return proven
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
	_, gravest := lo.MaxIndexBy(comparisons, func(a, b Comparison) bool { return GravestFirst(a, b) < 0 })
	return gravest
}

// GravestFirst orders comparisons as [Gravest] chooses among them.
func GravestFirst(a, b Comparison) int {
	used := cmp.Compare(b.thresholdUsed(), a.thresholdUsed()) // 0/0 sorts last
	return cmp.Or(cmp.Compare(b.Outcome.Severity(), a.Outcome.Severity()), used)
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
	// They are in Unit for the pass ratio, failed requests, the incidents of a phase and a Base of zero.
	Relative  bool      `json:"relative"`
	Change    float64   `json:"change"`             // positive if NEW is higher
	Interval  *Interval `json:"interval,omitempty"` // nil without a test, or with too few trials
	Threshold float64   `json:"threshold"`          // never negative
	// Floor says that the threshold is the least that the metric may always move, in place of a share of Base.
	Floor bool `json:"floor,omitempty"`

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

func (c Comparison) isShare() bool {
	return c.Unit == benchfile.PassRatio || slices.Contains(benchfile.Shares, c.Unit)
}

// Worse reports whether the change is for the worse.
func (c Comparison) Worse() bool { return c.Change != 0 && (c.Change > 0) != c.HigherIsBetter }

// proven reports whether c shows a change that is clear of the noise, and large enough to speak of.
func (c Comparison) proven() bool {
	if benchfile.OfIncident(c.Unit) {
		return c.Why.Kind == Improved || c.Why.Kind == Regressed
	}
	least := 0.01
	if c.Floor {
		least = c.Threshold
	}
	distinct := c.Why.Kind == ExactWithin || c.Interval != nil && (c.Interval.Low > 0 || c.Interval.High < 0)
	return distinct && math.Abs(c.Change) >= least && (c.Relative || c.Unit == benchfile.PassRatio)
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
	case c.isShare():
		return fmt.Sprintf("%+.1f points", 100*x)
	case x < 0:
		return c.Value(x)
	}
	return "+" + c.Value(x)
}

// Allowed formats the threshold.
func (c Comparison) Allowed() string {
	switch {
	case c.Relative && c.Floor:
		return c.Value(c.Threshold * math.Abs(c.Base))
	case c.Relative:
		return figure(100*c.Threshold) + "%"
	case c.isShare():
		return figure(100*c.Threshold) + " points"
	}
	return c.Value(c.Threshold)
}

// Value formats a figure in the metric's own unit.
func (c Comparison) Value(x float64) string {
	switch {
	case c.isShare():
		return figure(100*x) + "%"
	case c.Unit == benchfile.Failures:
		return figure(x) + " a trial"
	case c.Unit == benchfile.Leak:
		return figure(x/1e6) + " MB/h"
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
