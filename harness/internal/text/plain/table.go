package plain

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Table is a grid of text that can be shown on a terminal or as Markdown.
// It escapes its cells. Columns that hold only figures are aligned right.
type Table struct {
	Header []string
	Rows   [][]string
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String returns the table in aligned columns.
func (t Table) String() string {
	var b strings.Builder
	for _, row := range t.aligned(Line) {
		b.WriteString(strings.TrimRight(strings.Join(row, "  "), " ") + "\n")
	}
	return b.String()
}

// Markdown returns the table in GitHub's dialect.
func (t Table) Markdown() string {
	rule := slices.Repeat([]string{"---"}, len(t.Header))
	for column := range rule {
		if t.numeric(column) {
			rule[column] += ":"
		}
	}
	var b strings.Builder
	for _, row := range slices.Insert(t.aligned(Markdown), 1, rule) {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return b.String()
}

// aligned returns the header and the rows, escaped and padded.
func (t Table) aligned(escape func(string) string) [][]string {
	rows := append([][]string{t.Header}, t.Rows...)
	out := make([][]string, len(rows))
	for column := range t.Header {
		width := 0
		for i, row := range rows {
			cell := ""
			if column < len(row) {
				cell = escape(row[column])
			}
			out[i] = append(out[i], cell)
			width = max(width, utf8.RuneCountInString(cell))
		}
		if !t.numeric(column) {
			width = -width // which aligns left
		}
		for _, row := range out {
			row[column] = fmt.Sprintf("%*s", width, row[column])
		}
	}
	return out
}

func (t Table) numeric(column int) bool {
	return !slices.ContainsFunc(t.Rows, func(row []string) bool {
		return column < len(row) && row[column] != "" && !strings.ContainsAny(row[column][:1], "0123456789+-")
	})
}
