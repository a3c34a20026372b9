// Package sheet writes stored runs as CSV that is safe to open in a spreadsheet.
//
// Each table is a list of columns. Text from outside is made inert, numbers are
// written plainly, and what was not measured is an empty cell.
package sheet

import (
	"cmp"
	"encoding/csv"
	"io"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Selection is the runs to write, and which of their loads.
type Selection struct {
	Sources []result.Source
	Config  string // "" is all
	Trial   int    // 0 is all
}

func (s Selection) takes(key result.Key) bool {
	return cmp.Or(s.Config, key.Config) == key.Config && cmp.Or(s.Trial, key.Trial) == key.Trial
}

// Empty reports whether the runs hold no load that is selected.
func (s Selection) Empty() bool {
	for range s.trials() {
		return false
	}
	return true
}

// A trial is one trial of a load, and where it comes from.
type trial struct {
	*result.Load
	source result.Source
}

func (t trial) config() *result.Config { return t.source.Run.Config(t.Config) }

func (t trial) server() *result.Server {
	return cmp.Or(t.source.Run.ServerOf(t.Load), &result.Server{})
}

func (s Selection) trials() iter.Seq2[trial, error] {
	return func(yield func(trial, error) bool) {
		for _, source := range s.Sources {
			for _, l := range source.Run.Loads {
				if s.takes(l.Key()) && !yield(trial{l, source}, nil) {
					return
				}
			}
		}
	}
}

// furtherTiers returns the tiers that any load reports without asserting them, from the strictest.
func (s Selection) furtherTiers() (tiers []slo.Tier) {
	for t := range s.trials() {
		tiers = plain.AppendNew(tiers, t.SLO.AllTiers()[1:]...)
	}
	slices.Sort(tiers)
	return tiers
}

// A column takes its cell from a row of type R.
type column[R any] struct {
	name string
	cell func(R) string
}

// figureColumns returns the columns of some figures, which are empty where a row has no summary.
func figureColumns[R any](prefix string, figures []figure.Figure, of func(R) *result.Summary) (columns []column[R]) {
	for _, f := range figure.Columns(figures) {
		columns = append(columns, column[R]{prefix + f.Column, func(row R) string {
			v, measured := f.Value(of(row))
			switch f.Kind {
			case figure.Count:
				return only(measured, whole(int(v)))
			case figure.Millis, figure.Seconds:
				return only(measured, millis(record.Millis(v)))
			default:
				return only(measured, number(v))
			}
		}})
	}
	return columns
}

// opening returns the columns with which every table starts, and by which the tables can be joined.
func opening[R any](schema string, of func(R) (path string, key result.Key)) []column[R] {
	key := func(row R) result.Key {
		_, key := of(row)
		return key
	}
	return []column[R]{
		{"schema", func(R) string { return schema }},
		{"run", func(row R) string {
			path, _ := of(row)
			return place(path)
		}},
		{"config", func(row R) string { return text(key(row).Config) }},
		{"load", func(row R) string { return text(key(row).Load) }},
		{"trial", func(row R) string { return whole(key(row).Trial) }},
	}
}

// inSurface matches the columns that a surface.json can fill.
var inSurface = regexp.MustCompile(`^(schema|run|config|load|suite|simulated|predicted|gpus|params|rate|state|reason|sustained|requests|failed` +
	`|index|class|turn|status|inputs|pass_rate_needed|(tpot_.*_)?(verdict|met|pass_rate)|(ttft|tpot|e2e|stall|wait|itl_max)(_[a-z0-9]+)?_ms(_per_token)?)$`)

// sparing empties the other cells in the rows of a surface, where they would show a zero for what it does not store.
func sparing[R any](columns []column[R], source func(R) result.Source) []column[R] {
	for i, c := range columns {
		if !inSurface.MatchString(c.name) {
			columns[i].cell = func(row R) string { return only(source(row).Run.Schema != "", c.cell(row)) }
		}
	}
	return columns
}

// write holds one row at a time. Without the byte order mark, Excel would not read the text as UTF-8.
func write[R any](w io.Writer, columns []column[R], rows iter.Seq2[R, error]) error {
	if _, err := io.WriteString(w, "\uFEFF"); err != nil {
		return err
	}
	out, cells := csv.NewWriter(w), make([]string, len(columns))
	defer out.Flush() // an error must not leave half a row
	for i, c := range columns {
		cells[i] = c.name
	}
	if err := out.Write(cells); err != nil {
		return err
	}
	for row, err := range rows {
		if err != nil {
			return err
		}
		for i, c := range columns {
			cells[i] = c.cell(row)
		}
		if err := out.Write(cells); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

func text[S ~string](s S) string { return plain.CSV(plain.Line(string(s))) }

func place(path string) string { return text(filepath.ToSlash(filepath.Clean(path))) }

func whole(n int) string { return strconv.Itoa(n) }

func truth(b bool) string { return strconv.FormatBool(b) }

// number keeps nine digits: more than any measurement has, and fewer than a spreadsheet would alter.
func number(v float64) string { return plain.Number(plain.Round(v, 9)) }

func millis(m record.Millis) string {
	return only(m.Present(), plain.Number(float64(m.Duration())/1e6))
}

// positive is the cell of a figure that is stored as 0 when it is unknown or does not apply.
func positive(v float64) string { return only(v > 0, number(v)) }

// counted is [positive] for a whole number.
func counted(n int) string { return only(n > 0, whole(n)) }

func only(known bool, cell string) string {
	if !known {
		return ""
	}
	return cell
}
