// Package sheet writes stored runs as CSV that is safe to open in a spreadsheet.
//
// Each table is a list of columns. Text from outside is made inert, numbers are
// written plainly, and what was not measured is an empty cell.
package sheet

import (
	"cmp"
	"encoding/csv"
	"io"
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
func (s Selection) Empty() bool { return len(s.trials()) == 0 }

// A trial is one trial of a load, and where it comes from.
type trial struct {
	*result.Load
	source result.Source
}

func (t trial) origin() origin { return origin{t.source, t.Key()} }

func (t trial) config() *result.Config { return t.source.Run.Config(t.Config) }

func (t trial) server() *result.Server {
	return cmp.Or(t.source.Run.ServerOf(t.Load), &result.Server{})
}

func (s Selection) trials() (trials []trial) {
	for _, source := range s.Sources {
		for _, l := range source.Run.Loads {
			if s.takes(l.Key()) {
				trials = append(trials, trial{l, source})
			}
		}
	}
	return trials
}

// furtherTiers returns the tiers that any load reports without asserting them, from the strictest.
func (s Selection) furtherTiers() (tiers []slo.Tier) {
	for _, t := range s.trials() {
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

// An origin is the load of a run that a row comes from.
type origin struct {
	source result.Source
	key    result.Key
}

// inSurface matches the columns that a surface.json can fill.
var inSurface = regexp.MustCompile(`^(suite|simulated|predicted|gpus|params|rate|state|reason|sustained|requests|failed` +
	`|index|class|turn|status|inputs|pass_rate_needed|(tpot_.*_)?(verdict|met|pass_rate)|.*_slo_ms(_per_token)?` +
	`|(ttft|tpot|e2e|stall|wait|itl_max)(_[a-z0-9]+)?_ms)$`)

// runColumns puts the columns by which all tables of runs can be joined before a table's own.
// In the rows of a surface it empties the cells that would show a zero for what a surface does not store.
func runColumns[R any](schema string, from func(R) origin, own []column[R]) []column[R] {
	columns := []column[R]{
		{"schema", func(R) string { return schema }},
		{"run", func(row R) string { return place(from(row).source.Path) }},
		{"config", func(row R) string { return text(from(row).key.Config) }},
		{"load", func(row R) string { return text(from(row).key.Load) }},
	}
	trial := column[R]{"trial", func(row R) string { return whole(from(row).key.Trial) }}
	for _, c := range slices.Insert(own, 0, trial) {
		if cell := c.cell; !inSurface.MatchString(c.name) {
			c.cell = func(row R) string { return only(from(row).source.Run.Schema != "", cell(row)) }
		}
		columns = append(columns, c)
	}
	return columns
}

// A table writes one row at a time.
type table[R any] struct {
	out     *csv.Writer
	columns []column[R]
}

// newTable writes the header. Without the byte order mark, Excel would not read the text as UTF-8.
func newTable[R any](w io.Writer, columns []column[R]) (table[R], error) {
	names := plain.Each(columns, func(c column[R]) string { return c.name })
	t := table[R]{csv.NewWriter(w), columns}
	_, err := io.WriteString(w, "\uFEFF")
	return t, cmp.Or(err, t.out.Write(names))
}

func (t table[R]) add(row R) error {
	cells := plain.Each(t.columns, func(c column[R]) string { return c.cell(row) })
	return t.out.Write(cells)
}

// end writes the rest even after an error, which must not leave half a row. It returns the first error.
func (t table[R]) end(err error) error {
	t.out.Flush()
	return cmp.Or(err, t.out.Error())
}

func write[R any](w io.Writer, columns []column[R], rows []R) error {
	t, err := newTable(w, columns)
	for _, row := range rows {
		err = cmp.Or(err, t.add(row))
	}
	return t.end(err)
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
