package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// TrendTable has a row for each series, in their order.
func TrendTable(v *result.Trend) plain.Table {
	table := plain.Table{Header: []string{"benchmark", "metric", "runs", "base", "now", "change", "threshold", "outcome"}}
	for _, s := range v.Series {
		table.Add(s.Benchmark, s.Metric, strconv.Itoa(len(s.Points)), s.Value(s.Base), s.Value(s.New), s.Size(s.Change), s.Allowed(), TrendOutcome(s))
	}
	return table
}

// TrendOutcome words the outcome of one series.
func TrendOutcome(s result.TrendSeries) string {
	outcome := string(s.Outcome)
	if s.Outcome == result.Failed {
		outcome = "FAILED"
	}
	if s.Since != "" {
		outcome += ", worse since " + s.Since
	}
	if s.Note != "" {
		outcome += " (" + s.Note + ")"
	}
	return outcome
}

// TrendChanges has a row for each change of each series, oldest first.
func TrendChanges(v *result.Trend) plain.Table {
	type entry struct {
		series *result.TrendSeries
		result.TrendChange
	}
	var entries []entry
	for i, s := range v.Series {
		for _, c := range s.Changes {
			entries = append(entries, entry{&v.Series[i], c})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.Run, b.Run) })
	table := plain.Table{Header: []string{"at run", "benchmark", "metric", "change", "kind"}}
	for _, e := range entries {
		direction := "better"
		if e.Worse {
			direction = "worse"
		}
		table.Add(v.Runs[e.Run].Label(), e.series.Benchmark, e.series.Metric, e.series.Words(e.TrendChange), string(e.Kind)+", "+direction)
	}
	return table
}

// TrendText returns the decision for a terminal, and then the changes, the series and the notes.
func TrendText(v *result.Trend) string {
	var notes []string
	for _, note := range trendNotes(v) {
		notes = append(notes, "note: "+note)
	}
	decision := strings.ToUpper(string(v.Outcome)) + ": " + v.Reason
	return screen(block{lines: []string{decision}}, block{table: TrendChanges(v)}, block{table: TrendTable(v)}, block{lines: notes})
}

// TrendMarkdown returns the decision, and then the changes, the series and the notes.
func TrendMarkdown(v *result.Trend) string {
	var b strings.Builder
	fmt.Fprintf(&b, "**Trend %s:** %s\n", v.Outcome, plain.Markdown(v.Reason))
	for _, table := range []plain.Table{TrendChanges(v), TrendTable(v)} {
		if len(table.Rows) > 0 {
			b.WriteString("\n" + table.Markdown())
		}
	}
	for _, note := range trendNotes(v) {
		b.WriteString("\nNote: " + plain.Markdown(note) + "\n")
	}
	return b.String()
}

func trendNotes(v *result.Trend) []string {
	if v.Simulated {
		return append(slices.Clip(v.Notes), "Some figures come from a simulator, and say nothing about a real server")
	}
	return v.Notes
}
