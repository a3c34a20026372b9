package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A block is a table or some lines of outside text, not yet escaped.
type block struct {
	table plain.Table
	lines []string
}

// Text returns the one screen that ends a run.
func Text(run *result.Run) string {
	var b strings.Builder
	for _, part := range append(body(run, false), block{lines: slices.Concat(Outcome(run), Caveats(run))}) {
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

// Rejudged returns [Text] for a run that was judged again, after the terms that it was judged by.
func Rejudged(run *result.Run) (text string) {
	for _, line := range Setup(run) {
		text += plain.Line(line) + "\n"
	}
	if run.Gate != nil { // whose screen has no table of loads
		text += "\n" + LoadTable(run, run.Loads).String()
	}
	if ranking := verdict.Rank(run); ranking != nil && len(run.Configs) > 1 {
		text += RankingText(ranking)
	}
	if !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Use == result.Asserted }) {
		return text + Text(run) + "This run asserts no SLO, so a load that misses it does not fail the run. The table has each load's verdict.\n"
	}
	return text + Text(run)
}

// Markdown returns summary.md, which has the verdict first and leaves no load out.
func Markdown(run *result.Run) string {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s: %s\n", plain.Markdown(Title(run)), run.Outcome())
	head := []block{{lines: slices.Concat(Outcome(run)[1:], Caveats(run))}, {lines: Setup(run)}}
	for _, part := range slices.Concat(head, body(run, true), []block{{lines: []string{"To reproduce: " + run.Command}}}) {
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
func Title(run *result.Run) string {
	if run.Simulated {
		return "slobench " + run.Suite + " (simulated)"
	}
	return "slobench " + run.Suite
}

// Outcome returns the verdict in a line, and then a line for each reason why the run did not pass.
func Outcome(run *result.Run) []string {
	lines := []string{strings.ToUpper(string(run.Outcome())) + ": " + Title(run)}
	if u := run.Unsent; u != nil && u.NoTokens+u.OverContext > 0 {
		lines[0] += fmt.Sprintf(", with %d trace rows that could not be sent", u.NoTokens+u.OverContext)
	}
	if run.Status == result.Passed && bursts(run) != nil {
		lines[0] += ", but only a burst was tested"
	}
	for _, p := range run.Problems {
		lines = append(lines, strings.Split(p.Text, "\n")...)
	}
	return lines
}

// Setup says what was measured, and how.
func Setup(run *result.Run) []string {
	var lines []string
	for _, c := range run.Configs {
		if c.Server != nil {
			lines = append(lines, Server(c))
		}
	}
	lines = append(lines, starts(run)...)
	for _, l := range run.Loads {
		if l.Workload != "" {
			lines = plain.AppendNew(lines, Contract(l))
		}
	}
	return lines
}

// Server describes a config that has answered.
func Server(c *result.Config) string {
	s := c.Server
	return fmt.Sprintf("Server %s: %s at %s, model %s, route %s", c.Name, c.Runtime, s.URL, s.Model, s.Route)
}

// starts has a line for each server that was launched or restarted, with the time that each start took.
func starts(run *result.Run) (lines []string) {
	for _, c := range run.Configs {
		var times []string
		for _, ready := range c.Ready {
			times = append(times, ready.String())
		}
		if len(times) > 1 || len(times) == 1 && c.Server != nil && !c.Server.Simulated {
			lines = append(lines, fmt.Sprintf("Time to ready of %s: %s.", c.Name, strings.Join(times, ", ")))
		}
	}
	return lines
}

// Contract describes a load's requests and what is asked of them.
func Contract(l *result.Load) string {
	workload := l.Workload
	if l.Server != nil {
		workload += ", on the route " + l.Server.Route
	}
	return fmt.Sprintf("Workload: %s. SLO: %v.", workload, l.SLO)
}

// body returns the figures and the remarks on them. Unless full, it keeps to what fits a screen.
func body(run *result.Run, full bool) []block {
	loads := run.Loads
	if !full && (run.Gate != nil || len(run.Capacity) > 0 || !slices.ContainsFunc(loads, measured)) {
		loads = nil
	}
	var legend []string
	if slices.ContainsFunc(loads, (*result.Load).TooShort) {
		legend = []string{tooShortMark + " too short to tell whether it is sustained: send more requests, or run TestCapacity"}
	}
	blocks := []block{
		{table: LoadTable(run, loads), lines: legend},
		{table: PooledPartTable(run, loads)},
		groupBlock(run, loads),
		sessionBlock(run, loads),
		{lines: slices.Concat(Remarks(run, loads, full), run.Notes)},
	}
	if ranking := Ranked(run); ranking != nil {
		blocks = append(blocks, rankingBlocks(run, ranking)...)
	}
	if len(run.Capacity) > 0 {
		blocks = append(blocks, block{CapacityTable(run), capacityLines(run)}, block{table: PredictedTable(run)}, block{lines: Choice(run, run.Settings.GPUHourPrice)})
	}
	if full { // a page is read from its top, and a screen from its end
		return append(gateBlocks(run.Gate), blocks...)
	}
	return append(blocks, gateBlocks(run.Gate)...)
}

func gateBlocks(v *result.Gate) []block {
	if v == nil {
		return nil
	}
	blocks := []block{{GateTable(v), []string{"Gate: " + v.Reason}}}
	if v.Outputs != nil {
		blocks = append(blocks, block{OutputTable(v.Outputs), OutputLines(v.Outputs)})
	}
	return blocks
}

func measured(l *result.Load) bool { return l.Summary != nil }

func rankingBlocks(run *result.Run, ranking *verdict.Ranking) []block {
	lines := slices.Concat(Headlines(ranking), Faults(run, ranking), Cautions(run, ranking))
	if len(run.Configs) == 1 {
		return []block{{lines: lines}}
	}
	return []block{{lines: []string{"Requests/s per GPU, from the rate that held to the one that failed, with the ranks that this allows:"}}, {Overview(ranking), lines}}
}

func capacityLines(run *result.Run) []string {
	var lines []string
	for _, c := range run.Capacity {
		line := "Capacity of " + c.Config + ": " + c.Note + PooledCapacity(run, c)
		if c.Speed > 0 {
			line += fmt.Sprintf(". That is %s times the trace's own speed", plain.Figure(c.Speed))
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
func Remarks(run *result.Run, loads []*result.Load, full bool) []string {
	var lines []string
	missed := map[string]bool{}
	for _, l := range loads {
		add := func(text string) { lines = append(lines, LoadLabel(run, l)+": "+text) }
		if l.State != result.Completed && (full || l.State == result.Stopped) {
			add(string(l.State) + ": " + l.Reason)
		}
		if l.Summary == nil {
			continue
		}
		for _, f := range l.Summary.Failures {
			add(fmt.Sprintf("%d failed with %s: %s", f.Count, f.Kind, f.Example))
		}
		if l.State == result.Completed && !l.Decided() {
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
		if m := l.Metrics; m != nil && m.AcceptedLength != nil {
			add(fmt.Sprintf("speculative decoding had a mean accepted length of %.2f tokens a step", *m.AcceptedLength))
		}
		missed[l.Config] = missed[l.Config] || l.Verdict() == result.Infeasible
	}
	return lines
}
