package html

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	// mostRows bounds a table or a list, so that the page stays small however many loads a run has.
	mostRows = 1000
	// openRows is the longest table that is not folded.
	openRows = 32
)

type table struct {
	Header []tableCell
	Rows   [][]tableCell
	Cut    int // rows left out
}

// tableCell has the class "n" in a column of figures, and "prose" in one of sentences.
type tableCell struct{ Class, Text string }

// newTable returns nil if t has no rows.
func newTable(t plain.Table) *table {
	if len(t.Rows) == 0 {
		return nil
	}
	rows := t.Rows[:min(len(t.Rows), mostRows)]
	out := &table{Rows: make([][]tableCell, len(rows)), Cut: len(t.Rows) - len(rows)}
	for column, name := range t.Header {
		class := "n"
		for _, row := range rows {
			if text := row[column]; len(text) > 36 {
				class = "prose"
			} else if class == "n" && text != "" && (column == 0 || !strings.ContainsAny(text[:1], "0123456789+-")) {
				class = ""
			}
		}
		out.Header = append(out.Header, tableCell{class, name})
		for i, row := range rows {
			out.Rows[i] = append(out.Rows[i], tableCell{class, row[column]})
		}
	}
	return out
}

// tableBlock folds a long table.
func tableBlock(s *subject, t plain.Table) block {
	b := block{Heading: s.label, Table: newTable(t), Folded: len(t.Rows) > openRows}
	if b.Folded {
		b.Heading = s.titled(fmt.Sprintf("%d rows", len(t.Rows)))
	}
	return b
}

func groupSection(subjects []*subject) section {
	sec := section{ID: "classes", Title: "Classes and turns", Intro: "The parts of each load. Cached is the share of prompt tokens that the server's prefix cache held."}
	for _, s := range subjects {
		if s.Surface != nil {
			continue
		}
		if t := report.GroupTable(s.Run, s.Run.Loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
		if t := report.PooledPartTable(s.Run, s.Run.Loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
	}
	return sec
}

func sessionSection(subjects []*subject) section {
	sec := section{ID: "sessions", Title: "Sessions", Intro: report.SessionNote}
	for _, s := range subjects {
		if t := report.SessionTable(s.Run, s.Run.Loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
	}
	return sec
}

func loadSection(subjects []*subject) section {
	sec := section{ID: "loads", Title: "All loads"}
	for _, s := range subjects {
		if s.Surface != nil {
			sec.Blocks = append(sec.Blocks, tableBlock(s, surfaceTable(s)))
			continue
		}
		if slices.ContainsFunc(s.Run.Loads, func(l *result.Load) bool { return l.Summary != nil }) {
			b := tableBlock(s, report.LoadTable(s.Run, s.Run.Loads))
			if slices.ContainsFunc(s.Run.Loads, (*result.Load).TooShort) {
				b.Notes = []string{"* Too short to tell whether it is sustained: send more requests, or run TestCapacity."}
			}
			sec.Blocks = append(sec.Blocks, b)
		}
		if remarks := report.Remarks(s.Run, s.Run.Loads, true); remarks != nil {
			sec.Blocks = append(sec.Blocks, block{Heading: s.titled("Remarks"), List: clip(remarks, mostRows), Folded: len(remarks) > cardLines})
		}
	}
	return sec
}

// surfaceTable is the load table of a surface that has no run beside it.
func surfaceTable(s *subject) plain.Table {
	tiers := s.Surface.Ranking.Tiers
	t, metrics := plain.Table{Header: []string{"config", "req/s offered", "requests"}}, []slo.Metric{slo.TTFT, slo.TPOT}
	if onlyPooled(s.series) {
		metrics = []slo.Metric{slo.E2E}
	}
	for _, m := range metrics {
		t.Header = append(t.Header, m.String()+" p50/95/99 ms")
	}
	for _, tier := range tiers {
		t.Header = append(t.Header, "pass, "+s.Surface.Ranking.SLO.TierName(tier))
	}
	for _, own := range s.series {
		for _, p := range own.points {
			row := []string{p.Config, short(p.x), strconv.Itoa(p.requests)}
			for _, m := range metrics {
				row = append(row, report.Percentiles(*p.Summary.Spread(m)))
			}
			for _, tier := range tiers {
				c := p.cell(tier)
				row = append(row, strings.TrimSpace(c.Text+" "+c.Sign))
			}
			t.Add(row...)
		}
	}
	return t
}

func commandSection(subjects []*subject) section {
	sec := section{ID: "reproduce", Title: "Reproduce"}
	for _, s := range subjects {
		if s.Surface == nil {
			c := s.Run.Client
			sec.Blocks = append(sec.Blocks, block{Heading: s.label, Command: s.Run.Command, Notes: []string{
				fmt.Sprintf("Run by slobench %s (%s, %s/%s, %d CPUs).", c.Version, c.Go, c.OS, c.Arch, c.CPUs),
			}})
		}
	}
	return sec
}

// clip keeps at most n lines, the last of which counts the rest.
func clip(lines []string, n int) []string {
	if len(lines) <= n {
		return lines
	}
	return append(lines[:n-1:n-1], fmt.Sprintf("and %d more", len(lines)-n+1))
}

// some lists the first few names.
func some(names []string) string { return strings.Join(clip(names, 5), ", ") }
