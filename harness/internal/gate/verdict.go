package gate

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/benchfile"
	"github.com/slobench/slobench/harness/internal/plain"
)

const schema = 1

// An Outcome is what the gate decided.
type Outcome string

// Undecided is not a pass.
const (
	Passed    Outcome = "passed"
	Failed    Outcome = "failed"
	Undecided Outcome = "undecided"
)

// A Verdict is the gate's decision with its evidence. Every figure is finite.
type Verdict struct {
	Schema       int          `json:"schema"`
	Outcome      Outcome      `json:"outcome"`
	Reason       string       `json:"reason"`                  // one line
	TrialsNeeded int          `json:"trials_needed,omitempty"` // a side, if undecided and more would help
	Alpha        float64      `json:"alpha"`                   // what a corrected p must reach; intervals are at 1 - Alpha
	Comparisons  []Comparison `json:"comparisons"`
	Uncompared   []string     `json:"uncompared,omitempty"` // benchmarks that the baseline lacks
}

// A Comparison is the judgement of one metric of one benchmark.
type Comparison struct {
	Benchmark      string `json:"benchmark"`
	Metric         string `json:"metric"` // as thresholds name it
	Unit           string `json:"unit"`
	HigherIsBetter bool   `json:"higher_is_better"`
	BaseTrials     int    `json:"base_trials"`
	NewTrials      int    `json:"new_trials"`

	// Base and New are the medians of the trials; for failed requests, the means.
	Base float64 `json:"base"`
	New  float64 `json:"new"`

	// Relative says that Change, Interval and Threshold are fractions of Base.
	// They are in Unit for the pass ratio, failed requests and a Base of zero.
	Relative  bool      `json:"relative"`
	Change    float64   `json:"change"`             // positive if NEW is higher
	Interval  *Interval `json:"interval,omitempty"` // nil without a test, or with too few trials
	Threshold float64   `json:"threshold"`          // never negative

	// P is the two-sided Mann-Whitney p-value, and CorrectedP allows for the
	// number of comparisons. They are nil for exact units and failed requests.
	P          *float64 `json:"p,omitempty"`
	CorrectedP *float64 `json:"corrected_p,omitempty"`

	Outcome      Outcome `json:"outcome"`
	Note         string  `json:"note,omitempty"`
	TrialsNeeded int     `json:"trials_needed,omitempty"`
}

// An Interval holds the plausible sizes of a change.
type Interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Table has a row for each comparison, in their order.
func (v Verdict) Table() plain.Table {
	table := plain.Table{Header: []string{
		"benchmark", "metric", "base", "new", "change", figure(100*(1-v.Alpha)) + "% interval", "threshold", "corrected p", "trials", "outcome",
	}}
	for _, c := range v.Comparisons {
		interval, p, outcome := "-", "-", string(c.Outcome)
		if c.Interval != nil {
			interval = c.size(c.Interval.Low) + " to " + c.size(c.Interval.High)
		}
		if c.CorrectedP != nil {
			p = fmt.Sprintf("%.2g", *c.CorrectedP)
		}
		if c.Outcome == Failed {
			outcome = "FAILED"
		}
		if c.Note != "" {
			outcome += " (" + c.Note + ")"
		}
		table.Add(c.Benchmark, c.Metric, c.value(c.Base), c.value(c.New), c.size(c.Change), interval, c.threshold(), p,
			fmt.Sprintf("%d+%d", c.BaseTrials, c.NewTrials), outcome)
	}
	return table
}

// Text returns the table for a terminal, with the decision as its last line.
func (v Verdict) Text() string {
	return fmt.Sprintf("%s\n%s%s: %s\n", v.Table(), v.uncompared(plain.Line), strings.ToUpper(string(v.Outcome)), plain.Line(v.Reason))
}

// Markdown returns the decision and then the table.
func (v Verdict) Markdown() string {
	return fmt.Sprintf("**Regression gate %s:** %s\n\n%s%s", v.Outcome, plain.Markdown(v.Reason), v.uncompared(plain.Markdown), v.Table().Markdown())
}

func (v Verdict) uncompared(escape func(string) string) string {
	if len(v.Uncompared) == 0 {
		return ""
	}
	return "Not in the baseline, so not compared: " + escape(strings.Join(v.Uncompared, ", ")) + "\n\n"
}

// sentence names the metric and the size of its change.
func (c Comparison) sentence() string {
	change := "is unchanged"
	if size := strings.TrimLeft(c.size(c.Change), "+-"); c.Change != 0 && (c.Change > 0) == c.HigherIsBetter {
		change = "is " + size + " better"
	} else if c.Change != 0 {
		change = "is " + size + " worse"
	}
	s := fmt.Sprintf("%s of %s %s (%s to %s, threshold %s)", c.Metric, c.Benchmark, change, c.value(c.Base), c.value(c.New), c.threshold())
	if c.Note != "" {
		s += ", " + c.Note
	}
	return plain.Line(s)
}

// size formats a figure on the scale of Change, with its sign.
func (c Comparison) size(x float64) string {
	switch {
	case c.Relative:
		return fmt.Sprintf("%+.1f%%", 100*x)
	case c.Unit == benchfile.PassRatio:
		return fmt.Sprintf("%+.1f points", 100*x)
	case x < 0:
		return c.value(x)
	}
	return "+" + c.value(x)
}

func (c Comparison) threshold() string {
	switch {
	case c.Relative:
		return figure(100*c.Threshold) + "%"
	case c.Unit == benchfile.PassRatio:
		return figure(100*c.Threshold) + " points"
	}
	return c.value(c.Threshold)
}

// value formats a figure in the metric's own unit.
func (c Comparison) value(x float64) string {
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
	return strconv.FormatFloat(x, 'g', 4, 64)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
