package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/surface"
)

// A block is a table or some lines of outside text, not yet escaped.
type block struct {
	table plain.Table
	lines []string
}

// Text returns the one screen that ends a run. ranking is nil unless the run is a sweep.
func Text(run *store.Run, ranking *surface.Surface, dir string) string {
	var b strings.Builder
	for _, part := range append(body(run, ranking, false), block{lines: append(Outcome(run), "Results: "+dir)}) {
		if len(part.table.Rows) > 0 {
			b.WriteString("\n" + part.table.String())
		} else if len(part.lines) > 0 {
			b.WriteString("\n")
		}
		for _, line := range part.lines {
			b.WriteString(plain.Line(line) + "\n")
		}
	}
	return b.String()
}

// Markdown returns summary.md, which has the verdict first and leaves no load out.
func Markdown(run *store.Run, ranking *surface.Surface) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s: %s\n", plain.Markdown(Title(run)), run.Status)
	head := []block{{lines: Outcome(run)[1:]}, {lines: Setup(run)}}
	for _, part := range slices.Concat(head, body(run, ranking, true), []block{{lines: []string{"To reproduce: " + run.Command}}}) {
		if len(part.table.Rows) > 0 {
			b.WriteString("\n" + part.table.Markdown())
		}
		if len(part.lines) > 0 {
			b.WriteString("\n")
		}
		for _, line := range part.lines {
			b.WriteString("- " + plain.Markdown(line) + "\n")
		}
	}
	return b.String()
}

// Title names the run, and says so if it was simulated.
func Title(run *store.Run) string {
	if run.Simulated {
		return "slobench " + run.Suite + " (simulated)"
	}
	return "slobench " + run.Suite
}

// Outcome returns the verdict in a line, and then a line for each reason why the run did not pass.
func Outcome(run *store.Run) []string {
	lines := []string{strings.ToUpper(string(run.Status)) + ": " + Title(run)}
	if u := run.Unsent; u != nil && u.NoTokens+u.OverContext > 0 {
		lines[0] += fmt.Sprintf(", without the %d trace rows that could not be sent", u.NoTokens+u.OverContext)
	}
	for _, p := range run.Problems {
		lines = append(lines, strings.Split(p.Text, "\n")...)
	}
	return lines
}

// Setup says what was measured, and how.
func Setup(run *store.Run) []string {
	var lines []string
	for _, c := range run.Configs {
		if c.Server != nil {
			lines = append(lines, Server(c))
		}
	}
	for _, l := range run.Loads {
		if line := Contract(l); l.Workload != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Server describes a config that has answered.
func Server(c *store.Config) string {
	s := c.Server
	return fmt.Sprintf("Server %s: %s at %s, model %s, route %s", c.Name, c.Runtime, s.URL, s.Model, s.Route)
}

// Contract describes a load's requests and what is asked of them.
func Contract(l *store.Load) string { return fmt.Sprintf("Workload: %s. SLO: %v.", l.Workload, l.SLO) }

// body returns the figures and the remarks on them. Unless full, it keeps to what fits a screen.
func body(run *store.Run, ranking *surface.Surface, full bool) []block {
	loads := run.Loads
	if !full && (run.Gate != nil || len(run.Capacity) > 0 || !slices.ContainsFunc(loads, measured)) {
		loads = nil
	}
	var legend []string
	if slices.ContainsFunc(loads, (*store.Load).TooShort) {
		legend = []string{tooShortMark + " too short to tell whether it is sustained: send more requests, or run TestCapacity"}
	}
	blocks := []block{
		{table: LoadTable(run, loads), lines: legend},
		{table: GroupTable(run, loads)},
		{lines: slices.Concat(Remarks(run, loads, full), run.Notes)},
	}
	if ranking != nil && ranking.Decided() {
		blocks = append(blocks, rankingBlocks(ranking)...)
	}
	if len(run.Capacity) > 0 {
		blocks = append(blocks, block{CapacityTable(run), capacityLines(run)})
	}
	if run.Gate != nil {
		blocks = append(blocks, block{run.Gate.Table(), []string{"Gate: " + run.Gate.Reason}})
	}
	return blocks
}

func measured(l *store.Load) bool { return l.Summary != nil }

func rankingBlocks(ranking *surface.Surface) []block {
	var lines []string
	for _, tier := range ranking.Contract.Tiers() {
		lines = append(lines, ranking.Headline(tier))
	}
	lines = append(lines, ranking.Warnings()...)
	if len(ranking.Results) == 1 {
		return []block{{lines: lines}}
	}
	return []block{{lines: []string{surface.OverviewCaption}}, {ranking.Overview(), lines}}
}

func capacityLines(run *store.Run) []string {
	var lines []string
	for _, c := range run.Capacity {
		line := "Capacity of " + c.Config + ": " + c.Note
		if c.Speed > 0 {
			line += fmt.Sprintf(" That is %s times the trace's own speed.", Figure(c.Speed))
		}
		lines = append(lines, line)
	}
	for _, l := range run.Loads {
		if measured(l) && l.Summary.Failed > 0 {
			f := l.Summary.Failures[0]
			return append(lines, fmt.Sprintf("Requests failed during the search, first in %s: %d with %s (%s).", LoadLabel(run, l), f.Count, f.Kind, f.Example), bracketNote)
		}
	}
	return append(lines, bracketNote)
}

const bracketNote = "The bracket is what was probed, not a confidence interval."

// Remarks returns the failures, doubts, diagnoses and notes of the loads. Unless
// full, notes are left out above a config's first load that did not hold.
func Remarks(run *store.Run, loads []*store.Load, full bool) []string {
	var lines []string
	missed := map[string]bool{}
	for _, l := range loads {
		add := func(text string) { lines = append(lines, LoadLabel(run, l)+": "+text) }
		if l.State != store.Completed && (full || l.State == store.Stopped) {
			add(string(l.State) + ": " + l.Reason)
		}
		if l.Summary == nil {
			continue
		}
		for _, f := range l.Summary.Failures {
			add(fmt.Sprintf("%d failed with %s: %s", f.Count, f.Kind, f.Example))
		}
		if l.State == store.Completed && !l.Decided() {
			add(l.Summary.Explain())
		}
		if full || l.Required || !missed[l.Config] {
			if l.Diagnosis != nil {
				add(l.Diagnosis.Text)
			}
			for _, note := range l.Summary.Notes {
				add(note)
			}
		}
		missed[l.Config] = missed[l.Config] || l.Decided() && !l.Summary.Tiers[0].Feasible
	}
	return lines
}
