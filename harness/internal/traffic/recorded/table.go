package recorded

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// missing counts the columns for the time and the two lengths that a header lacks.
func (f format) missing(header textfile.Header) int {
	needed := []string{f.columns[timeField], f.columns[inputField], f.columns[outputField]}
	return lo.CountBy(needed, func(name string) bool { return name != "" && header.Index(name) < 0 })
}

// readTable adds the rows of a table. Its header tells the format.
func readTable(name string, text io.Reader, b *builder) error {
	formats := tableFormats(b.options.Columns)
	var closest format
	// A header that lacks one column is taken too, so that the error can name it.
	table, err := textfile.NewTable(name, text, func(header textfile.Header) bool {
		closest = slices.MinFunc(formats, func(a, b format) int { return a.missing(header) - b.missing(header) })
		return closest.missing(header) <= 1
	})
	if errors.Is(err, textfile.ErrNoHeader) {
		return unknownTrace(name, formats)
	} else if err != nil {
		return err
	}
	if err := b.use(closest); err != nil {
		return err
	}
	b.noteUnread(func(column string) bool { return table.Header.Index(column) >= 0 })
	row := &tableCells{table: table}
	for f, column := range b.columns {
		row.columns[f] = -1
		for _, other := range b.otherNames(field(f)) {
			if table.Header.Index(column) < 0 {
				column, b.columns[f] = other, other
			}
		}
		if column != "" {
			row.columns[f] = table.Column(column)
		}
		switch {
		case row.columns[f] >= 0:
		case b.named[f]:
			return textfile.Errorf(name, table.Line(), "the header lacks the column %s, which SLOBENCH_TRACE_COLUMNS names", column)
		case b.needs(field(f)):
			return textfile.Errorf(name, table.Line(), "the header of this %s trace lacks the column %s; %s", b.name, column, howToName)
		default:
			b.columns[f] = ""
		}
	}
	for table.Next() {
		if !table.IsTotals(row.columns[timeField]) {
			b.add(row)
		}
	}
	return table.Err()
}

func unknownTrace(name string, formats []format) error {
	if f := formats[0]; f.name == Log {
		return textfile.Errorf(name, 0, "no header has the columns %s and %s, which SLOBENCH_TRACE_COLUMNS names",
			f.columns[timeField], f.columns[inputField])
	}
	known := lo.Map(formats, func(f format, _ int) string {
		return f.columns[timeField] + ", " + f.columns[inputField] + " and " + f.columns[outputField] + " (" + f.name + ")"
	})
	return textfile.Errorf(name, 0, "not a trace: expected the columns %s; %s", strings.Join(known, "; or "), howToName)
}

// tableCells are the cells of a table's current row.
type tableCells struct {
	table   *textfile.Table
	columns [fields]int
}

func (t *tableCells) present(f field) bool         { return t.columns[f] >= 0 }
func (t *tableCells) text(f field) string          { return t.table.Text(t.columns[f]) }
func (t *tableCells) number(f field) float64       { return t.table.Float(t.columns[f]) }
func (t *tableCells) count(f field) int32          { return t.table.Count(t.columns[f]) }
func (t *tableCells) reject(f field, cause string) { t.table.Reject(t.columns[f], cause) }
func (t *tableCells) line() int                    { return t.table.Line() }
