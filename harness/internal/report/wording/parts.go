package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// StoreSearch words a search and its probes. What a release stored without findings keeps its sentences.
func StoreSearch(c *result.Capacity) {
	if c.Findings != nil {
		clauses := Clauses(c.Findings)
		if i := slices.IndexFunc(c.Findings, func(f result.Finding) bool { return f.Kind == result.SearchTimeSpent }); i >= 0 {
			clauses[i] = Spent(*c)
		}
		c.Note = strings.Join(clauses, "; ")
	}
	for i, p := range c.Probes {
		if p.Why.Kind != "" {
			c.Probes[i].Reason = Clause(p.Why)
		}
	}
}

// Spent says what a search ran out of, and what to raise.
func Spent(c result.Capacity) string {
	if c.Capped {
		return "the run's cap on time or tokens ended the search, so raise that"
	}
	return Clause(result.Finding{Kind: result.SearchTimeSpent})
}

// StoreGate words a gate that has just been judged, with its comparisons and its output check.
func StoreGate(g *result.Gate) {
	for i := range g.Comparisons {
		storeComparison(&g.Comparisons[i])
	}
	g.Caveats = nil
	for _, f := range g.Differences {
		g.Caveats = append(g.Caveats, plain.Line(Clause(f)))
	}
	g.Reason = plain.Line(strings.Join(append([]string{speed(g)}, Clauses(g.Limits)...), "; "))
	var first []string
	if g.OwnProblem.Kind != "" {
		first = append(first, plain.Line(Candidate(g)))
	}
	if check := g.Outputs; check != nil {
		storeOutputs(check)
		if check.Outcome == result.Failed || check.Outcome == result.Undecided && g.Why.Effect() == result.Passed {
			first = append(first, check.Reason)
		}
	}
	if first != nil {
		g.Reason = fmt.Sprintf("%s. Speed %s: %s", strings.Join(first, ". "), g.Why.Effect(), g.Reason)
	}
}

func storeComparison(c *result.Comparison) {
	if c.Why.Kind != result.WithinThreshold && c.Why.Kind != result.Regressed { // the figures say as much
		c.Note = Clause(c.Why)
	}
}

// speed says why a gate's comparisons came out as they did.
func speed(g *result.Gate) string {
	i := result.Gravest(g.Comparisons)
	if i < 0 || g.Comparisons[i].Why != g.Why {
		return Clause(g.Why)
	}
	worst := g.Comparisons[i]
	if worst.Outcome == result.Passed {
		text := "no regression in " + plain.Count(len(g.Comparisons), "comparison")
		if largest := Largest(g); largest != "" {
			return text + "; the largest proven change: " + largest
		}
		return text + ", and no proven change"
	}
	text := Comparison(worst) + others(g.Comparisons, worst.Outcome)
	if g.TrialsNeeded > worst.TrialsNeeded && !slices.ContainsFunc(g.Comparisons, func(c result.Comparison) bool { return hopeless(c.Why) }) {
		text += ", needing up to " + plain.Count(g.TrialsNeeded, g.Design.Sample()) + " a side"
	}
	return text
}

// others counts the comparisons with an outcome, beside the one that was named.
func others(all []result.Comparison, outcome result.Outcome) string {
	alike := slices.DeleteFunc(slices.Clone(all), func(c result.Comparison) bool { return c.Outcome != outcome })
	if len(alike) < 2 {
		return ""
	}
	return fmt.Sprintf("; %d more %s", len(alike)-1, outcome)
}

// StoreTrend words a trend and its series.
func StoreTrend(t *result.Trend) {
	var all []result.Comparison
	for i := range t.Series {
		storeComparison(&t.Series[i].Comparison)
		all = append(all, t.Series[i].Comparison)
	}
	text := Clause(t.Why)
	if t.DecidedBy != nil {
		text = series(t.Series[*t.DecidedBy]) + others(all, t.Outcome) + accepting(t.Series[*t.DecidedBy])
	}
	switch {
	case t.LastRun.Kind == "":
	case t.Why.Kind == result.LastRunFailed, t.Why.Kind == result.LastRunUnusable:
		text = followedBy(text, t.LastRun)
	case !t.LastRun.IsNote():
		text += "; " + followedBy("the last run did not pass by itself", t.LastRun)
	}
	t.Reason, t.Notes = plain.Line(text), trendNotes(t.Findings)
}

// accepting says how to accept what keeps a series from passing, where waiting may not help.
func accepting(s result.TrendSeries) string {
	switch {
	case s.AcceptFrom != "":
		return "; to accept that, name only the runs from " + s.AcceptFrom + " on"
	case s.Unit == benchfile.Failures && (s.Outcome == result.Failed || s.Why.Kind == result.EveryRunFails):
		return "; to accept that, allow a number for each trial with the threshold " + benchfile.Failures + "=N"
	}
	return ""
}

func series(s result.TrendSeries) string {
	switch {
	case s.Since != "":
		return "since " + s.Since + ", " + Comparison(s.Comparison)
	case s.Why.Kind == result.TooFewRuns || s.Outcome == result.Undecided && s.Change == 0:
		return s.Metric + " of " + s.Benchmark + ": " + s.Note
	}
	return Comparison(s.Comparison)
}

// storeOutputs gives a check the reason of each route and model that fared worst. What was not compared is a note.
func storeOutputs(check *result.OutputCheck) {
	var lines []string
	for _, f := range check.Findings {
		switch {
		case f.Kind == result.OneSided || f.Kind == result.OtherDay:
			check.Notes = plain.AppendNew(check.Notes, string(f.Condition)+": "+Clause(f.Finding))
		case f.Effect() == check.Outcome:
			lines = append(lines, outputFinding(f))
		case f.Effect() == result.Unchecked:
			check.Notes = plain.AppendNew(check.Notes, outputFinding(f))
		}
	}
	check.Reason = strings.Join(lines, "; ")
	for i, c := range check.Conditions {
		check.Conditions[i].Note = Clause(c.Why)
		if c.Weak && c.Compared > 0 {
			check.Notes = plain.AppendNew(check.Notes, "a side gave no log-probabilities, so only agreement, length and repetition "+
				"were compared; that is weaker, and misses subtle damage")
		}
	}
}

func outputFinding(f result.OutputFinding) string {
	text := Clause(f.Finding)
	if f.OtherDay {
		text += "; the baseline is from another day, which alone can do that if the chat template holds the date"
	}
	switch f.Effect() {
	case result.Passed:
		text = "outputs agree: " + text
	case result.Unchecked:
		text = "outputs were not compared: " + text
	case result.Failed:
		text = fmt.Sprintf("outputs changed (%s): %s", f.Condition, text)
	default:
		text = "outputs could not be compared: " + prefix(string(f.Condition), ", ") + text + "; SLOBENCH_OUTPUT_CHECK=0 gates on speed alone"
	}
	return prefix(f.Subject, ": ") + prefix(f.Config, ": ") + text
}

func prefix(name, separator string) string {
	if name == "" {
		return ""
	}
	return name + separator
}
