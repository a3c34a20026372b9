package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A block is a table with its caption and the lines below it. Any part may be empty. It holds outside text, not yet escaped.
type block struct {
	caption string
	table   plain.Table
	lines   []string
}

func (b block) text() (text string) {
	if len(b.table.Rows) > 0 {
		text = b.table.String()
		if b.caption != "" {
			text = Prose(b.caption) + text
		}
	}
	return text + Prose(b.lines...)
}

func (b block) markdown() (text string) {
	if len(b.table.Rows) > 0 {
		text = "\n" + b.table.Markdown()
		if b.caption != "" {
			text = "\n" + plain.Markdown(b.caption) + "\n" + text
		}
	}
	if len(b.lines) > 0 {
		text += "\n"
	}
	for _, line := range b.lines {
		text += "- " + plain.Markdown(line) + "\n"
	}
	return text
}

// Prose returns paragraphs of outside text for a terminal, each ended by a line break.
func Prose(paragraphs ...string) string {
	var b strings.Builder
	for _, p := range paragraphs {
		b.WriteString(wrap(p) + "\n")
	}
	return b.String()
}

// wrap leaves a command in one line, so that it can be copied, and likewise an indented quotation, in which spaces matter.
func wrap(paragraph string) string {
	if strings.HasPrefix(paragraph, separate) || strings.HasPrefix(paragraph, " ") {
		return plain.Line(paragraph)
	}
	return plain.Wrap(paragraph, plain.Width)
}

// packed puts as many whole sentences into each paragraph as fit one line.
func packed(sentences []string) (lines []string) {
	for _, s := range sentences {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(s) <= plain.Width {
			lines[last] += " " + s
		} else {
			lines = append(lines, s)
		}
	}
	return lines
}

// screen joins blocks for a terminal, with a blank line between them.
func screen(blocks ...block) string {
	var parts []string
	for _, b := range blocks {
		if text := b.text(); text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

// Text returns the screen that ends a run: the answer, the evidence, and last the line that scripts look for.
func Text(run *result.Run) string { return text(run, nil) }

func text(run *result.Run, more []block) string {
	answer := Answer(run)
	blocks := slices.Concat([]block{{lines: []string{answer}}}, findings(run, false), loadBlocks(run, false), more)
	outcome := Outcome(run)
	return screen(append(blocks, block{lines: slices.Concat(packed(starts(run)), packed(Terms(tablesOf(blocks)...)))},
		block{lines: slices.Concat(outcome[:1], unsaid(outcome[1:], answer), Caveats(run))})...)
}

// unsaid returns the problems that an answer does not quote in full.
func unsaid(problems []string, answer string) []string {
	return slices.DeleteFunc(slices.Clone(problems), func(p string) bool { return strings.Contains(answer, strings.TrimSuffix(p, ".")) })
}

// Rejudged returns [Text] for a run that was judged again, with the terms that it was judged by.
func Rejudged(run *result.Run) string {
	var more []block
	if run.Gate != nil { // whose screen has no table of loads
		more = append(more, block{table: LoadTable(run, run.Loads)})
	}
	if ranking := verdict.Rank(run); ranking != nil && len(run.Configs) > 1 {
		more = append(more, tierBlocks(ranking)...)
	}
	setup := slices.Concat(servers(run), contracts(run))
	if !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Use == result.Asserted }) {
		setup = append(setup, "This run asserts no SLO, so a load that misses it does not fail the run. The table has each load's verdict.")
	}
	return text(run, append(more, block{lines: setup}))
}

// Markdown returns summary.md, which has the answer first and leaves no load out.
func Markdown(run *result.Run) string {
	var b strings.Builder
	answer := Answer(run)
	fmt.Fprintf(&b, "# %s: %s\n\n%s\n", plain.Markdown(Title(run)), run.Status, plain.Markdown(answer))
	section := func(title string, blocks ...block) {
		var text strings.Builder
		for _, part := range blocks {
			text.WriteString(part.markdown())
		}
		if text.Len() > 0 && title != "" {
			b.WriteString("\n## " + title + "\n")
		}
		b.WriteString(text.String())
	}
	found, loads := findings(run, true), loadBlocks(run, true)
	section("", found...)
	section("Problems", block{lines: unsaid(Outcome(run)[1:], answer)})
	section("What the verdict does not cover", block{lines: Caveats(run)})
	section("Loads", loads...)
	section("Setup", block{lines: append(Setup(run), "To reproduce: "+run.Command)})
	section("Terms", block{lines: Terms(tablesOf(slices.Concat(found, loads))...)})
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
	lines := []string{strings.ToUpper(string(run.Status)) + ": " + Title(run)}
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

// findings returns what the answer rests on: a gate's comparisons, a ranking, or what searches found.
func findings(run *result.Run, full bool) []block {
	blocks := gateBlocks(run, full)
	if ranking := Ranked(run); ranking != nil {
		blocks = append(blocks, rankingBlock(run, ranking, full))
	}
	if len(run.Capacity) > 0 {
		blocks = append(blocks, block{table: CapacityTable(run), lines: Choice(run, run.Settings.GPUHourPrice)},
			block{table: PredictedTable(run)}, block{lines: capacityLines(run, full)})
	}
	return blocks
}

func gateBlocks(run *result.Run, full bool) []block {
	v := run.Gate
	if v == nil {
		return nil
	}
	blocks := []block{{table: GateTable(v)}}
	if !full {
		blocks = comparisonBlocks(v)
	}
	if !slices.ContainsFunc(run.Problems, func(p result.Problem) bool { return strings.HasSuffix(p.Text, v.Reason) }) {
		blocks = append(blocks, block{lines: []string{"Gate: " + v.Reason}})
	}
	return append(blocks, outputBlocks(v.Outputs)...)
}

// rankingBlock has a table if configs compete. On a screen, a tier has no headline of its own if the answer says the same.
func rankingBlock(run *result.Run, r *verdict.Ranking, full bool) (b block) {
	if len(run.Configs) > 1 {
		b = block{caption: "Requests/s per GPU, from the highest rate that held to the one that failed, and the rank (#) that this allows:", table: Overview(r)}
	}
	b.lines = Headlines(r)
	if best := r.Best[r.Tiers[0]]; !full && run.Status == result.Passed && len(best.Contenders)+len(best.Unmeasured) == 0 {
		if _, answered := rankAnswer(run); answered && (len(run.Configs) > 1 || run.Configs[0].GPUs == 1) {
			b.lines = b.lines[1:]
		}
	}
	b.lines = slices.Concat(b.lines, deaths(run), Cautions(run, r)) // [Remarks] tells of the invalid loads
	return b
}

// capacityLines says in words what each search found. Of many searches, a screen has those that the choice is between.
func capacityLines(run *result.Run, full bool) []string {
	var lines []string
	for _, c := range byRatePerGPU(run.Capacity) {
		if best := run.Best; !full && len(run.Capacity) > mostNamed && best != nil && best.Config != "" &&
			c.Config != best.Config && !slices.Contains(best.Contenders, c.Config) {
			continue
		}
		line := "Capacity of " + c.Config + ": " + c.Note + PooledCapacity(run, c)
		if c.Speed > 0 {
			line += fmt.Sprintf(". That is %s times the trace's own speed", plain.Figure(c.Speed))
		}
		lines = append(lines, line)
	}
	for _, l := range run.Loads {
		if measured(l) && l.Summary.Failed > 0 {
			f := l.Summary.Failures[0]
			return append(lines, fmt.Sprintf("Requests failed during the search, first in %s: %d with %s (%s).", LoadLabel(run, l), f.Count, f.Kind, f.Example))
		}
	}
	return lines
}

func measured(l *result.Load) bool { return l.Summary != nil }

// loadBlocks returns the figures of the loads and the remarks on them. Unless full, it keeps to what fits a screen.
func loadBlocks(run *result.Run, full bool) []block {
	loads := run.Loads
	if !full && (run.Gate != nil || len(run.Capacity) > 0 || !slices.ContainsFunc(loads, measured)) {
		loads = nil
	}
	caption := ""
	if r := Ranked(run); !full && r != nil && len(run.Configs) > 1 {
		loads, caption = deciding(r, loads), "The loads that decide this ranking (summary.md has every load, and the likely cause of each miss):"
	}
	var legend []string
	if slices.ContainsFunc(loads, (*result.Load).TooShort) {
		legend = []string{tooShortMark + " This load was too short to tell whether the server can keep that rate up. Send more requests, or run Capacity."}
	}
	remarks := block{lines: slices.Concat(Remarks(run, loads, full), run.Notes)}
	if !full && slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Use == result.Compared }) {
		return []block{remarks} // of a gate that could not finish
	}
	return []block{
		{caption, LoadTable(run, loads), append(legend, GoodputNote(run, loads)...)},
		{table: PooledPartTable(run, loads)},
		groupBlock(run, loads),
		sessionBlock(run, loads),
		remarks,
	}
}

// deciding returns the loads that bound each config in the first tier, and any that is amiss, the leader's first.
func deciding(r *verdict.Ranking, loads []*result.Load) (kept []*result.Load) {
	for _, s := range r.Standings[r.Tiers[0]] {
		for _, l := range loads {
			bounds := (l.Rate == s.Held || l.Rate == s.Failed) && (l.Confirms == "" || !l.Holds())
			amiss := l.State != result.Skipped && (!l.Decided() || l.Summary.Failed > 0 || l.Rate < s.Held && !l.Holds())
			if l.Config == s.Config.Name && (bounds || amiss) {
				kept = append(kept, l)
			}
		}
	}
	return kept
}
