package html

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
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
		b.Heading = s.titled(fmt.Sprintf("A table of %d rows", len(t.Rows)))
	}
	return b
}

func groupSection(subjects []*subject) section {
	sec := section{ID: "classes", Title: "Classes and turns", Intro: "Each row is one part of a load. Cached is the share of prompt tokens that the server's prefix cache held."}
	for _, s := range subjects {
		if s.Surface != nil {
			continue
		}
		if t := report.GroupTable(s.Run, s.loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
		if t := report.PooledPartTable(s.Run, s.loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
	}
	return sec
}

func sessionSection(subjects []*subject) section {
	sec := section{ID: "sessions", Title: "Sessions", Intro: report.SessionNote}
	for _, s := range subjects {
		if t := report.SessionTable(s.Run, s.loads); len(t.Rows) > 0 {
			sec.Blocks = append(sec.Blocks, tableBlock(s, t))
		}
	}
	return sec
}

func setupSection(subjects []*subject) section {
	sec := section{ID: "setup", Title: "Setup"}
	for _, s := range subjects {
		if s.Surface != nil {
			if s.label != "" { // alone, its card has this
				sec.Blocks = append(sec.Blocks, block{Heading: s.label, List: strings.Split(s.Surface.Contract.String(), "\n")})
			}
			continue
		}
		c := s.Run.Client
		if setup := report.Setup(s.Run); len(setup) > 0 {
			sec.Blocks = append(sec.Blocks, block{Heading: s.titled("What was measured"), List: clip(setup, mostRows), Folded: len(setup) > openRows})
		}
		sec.Blocks = append(sec.Blocks, block{Heading: s.titled("To reproduce"), Lead: []paragraph{{Command: s.Run.Command}}, Notes: []string{
			fmt.Sprintf("Run by slobench %s (%s, %s/%s, %d CPUs).", c.Version, c.Go, c.OS, c.Arch, c.CPUs),
		}})
	}
	return sec
}

// more heads the folded rest of a list.
func more(n int) string { return fmt.Sprintf("Show %d more", n) }

// clip keeps at most n lines, the last of which counts the rest.
func clip(lines []string, n int) []string {
	if len(lines) <= n {
		return lines
	}
	return append(lines[:n-1:n-1], fmt.Sprintf("and %d more", len(lines)-n+1))
}

// some lists the first few names.
func some(names []string) string { return strings.Join(clip(names, 5), ", ") }
