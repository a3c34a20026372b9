package sheet

import (
	"io"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A line is one trial in a benchmark file.
type line struct {
	benchfile.Result
	file  *benchfile.File
	trial int
}

// Benchmarks writes a row for each result line, with a column for each setting and each unit that any of them has.
func Benchmarks(w io.Writer, files []benchfile.File) error {
	var lines []line
	var keys, units []string
	for _, f := range files {
		trials := map[string]int{}
		for _, r := range f.Results {
			trials[r.Name]++
			lines = append(lines, line{r, &f, trials[r.Name]})
			for _, pair := range slices.Concat(f.Config, r.Config) {
				keys = plain.AppendNew(keys, pair.Key)
			}
			for _, v := range r.Values {
				units = plain.AppendNew(units, v.Unit)
			}
		}
	}
	columns := []column[line]{
		{"schema", func(line) string { return "slobench-benchmarks-v1" }},
		{"run", func(l line) string { return place(l.file.Source) }},
		{"load", func(l line) string { return text(l.Name) }},
		{"trial", func(l line) string { return whole(l.trial) }},
	}
	for _, key := range keys {
		columns = append(columns, column[line]{text(key), func(l line) string { return text(l.file.Setting(l.Result, key)) }})
	}
	for _, unit := range units {
		columns = append(columns, column[line]{text(unit), func(l line) string {
			if i := slices.IndexFunc(l.Values, func(v benchfile.Value) bool { return v.Unit == unit }); i >= 0 {
				return number(l.Values[i].Value)
			}
			return ""
		}})
	}
	return write(w, columns, lines)
}
