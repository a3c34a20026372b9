// Package html prints a document as report.html: one file that needs no network and no JavaScript.
// Package html/template makes all the markup, so no text from outside is ever spliced into it.
//
// Charts are inline SVG whose positions are percentages and whose colours come
// from the style sheet. That lets one drawing fit any width, in light and dark,
// with text of a constant size, which libraries that draw in pixels do not give.
package html

import (
	"bufio"
	"embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// FileName is what a report is called in a run directory.
const FileName = "report.html"

// signature opens every report, and its version is that of the format.
const signature = "<!doctype html>\n<!-- slobench-report-v"

// mostRows bounds a table or a list, so that the page stays small however many loads a run has.
const mostRows = 1000

//go:embed templates
var templates embed.FS

// Write writes the page.
func Write(w io.Writer, d *document.Document) error {
	t, err := template.New("").Funcs(template.FuncMap{"fold": fold, "table": newTable}).ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	var markup strings.Builder
	if err := t.ExecuteTemplate(&markup, "page.html", d); err != nil {
		return err
	}
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	_, _ = out.WriteString(signature + "1 -->\n")
	// The template has escaped markup. Control and direction characters are spelled out here, for all text at once.
	for line := range strings.Lines(markup.String()) {
		if line := strings.TrimSpace(plain.Line(line)); line != "" {
			_, _ = out.WriteString(line + "\n")
		}
	}
	return out.Flush()
}

// IsReport reports whether r starts as the files of [Write] do.
func IsReport(r io.Reader) bool {
	start := make([]byte, len(signature))
	_, err := io.ReadFull(r, start)
	return err == nil && string(start) == signature
}

// A folded is a list whose further lines show only when it is opened.
type folded struct {
	Open, More []string
	Cut        int // lines left out
}

func fold(open int, lines []string) folded {
	if len(lines) <= open+1 {
		return folded{Open: lines}
	}
	kept := min(len(lines), mostRows)
	return folded{lines[:open], lines[open:kept], len(lines) - kept}
}

type table struct {
	Header []cell
	Rows   [][]cell
	Cut    int // rows left out
}

// A cell has the class "n" in a column of figures, and "prose" in one of sentences.
type cell struct{ Class, Text string }

func newTable(b document.Block) table {
	rows := b.Table.Rows[:min(len(b.Table.Rows), mostRows)]
	t := table{Rows: make([][]cell, len(rows)), Cut: len(b.Table.Rows) - len(rows)}
	for column, name := range b.Table.Header {
		class := "n"
		for _, row := range rows {
			if text := row[column]; len(text) > 36 {
				class = "prose"
			} else if class == "n" && text != "" && (column == 0 || !strings.ContainsAny(text[:1], "0123456789+-")) {
				class = ""
			}
		}
		// Verdicts move beside the names of their rows, where a phone shows them.
		at, verdicts := column, b.Tones != nil && column == len(b.Table.Header)-1
		if verdicts {
			at = 1
		}
		t.Header = slices.Insert(t.Header, at, cell{class, name})
		for i, row := range rows {
			if verdicts {
				class = b.Tones[i]
			}
			t.Rows[i] = slices.Insert(t.Rows[i], at, cell{class, row[column]})
		}
	}
	return t
}
