package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

const (
	// earlyPercentiles ends the name of a column that lists them. Later versions keep the order and do not name it.
	earlyPercentiles = "[min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]"
	misaligned       = "GuideLLM before 0.7 writes the header for its first benchmark alone, " +
		"so figures of the others can stand under wrong names: import its JSON instead"
)

// A guideTable is GuideLLM's CSV, with a row for each benchmark.
// Its header has three rows (group, field and statistic), or one before 0.4.
type guideTable struct {
	*textfile.Table
	file    *file
	early   bool
	headers [][]string      // the rows after the first
	names   textfile.Header // each column's header cells, joined
}

func (f *file) readGuideTable() bool {
	early := []string{"Run Id", "Successful Requests", "Successful Request latency mean"}
	table := f.table(f.text, []string{"Run Info", "Request Counts"}, early)
	if table == nil {
		return false
	}
	t := &guideTable{Table: table, file: f, early: table.Header.Index("Successful Requests") >= 0, names: slices.Clone(table.Header)}
	for !t.early && len(t.headers) < 2 && t.Next() {
		t.headers = append(t.headers, t.cells())
		for i := range t.names {
			t.names[i] += " " + t.Text(i)
		}
	}
	for f.err == nil && t.Next() {
		if !slices.ContainsFunc(t.headers, func(row []string) bool { return slices.Equal(row, t.cells()) }) && !t.IsTotals(-1) {
			f.runs = append(f.runs, t.run())
			f.err = cmp.Or(t.Err(), f.err)
		}
	}
	if t.Err() != nil && len(f.runs) > 0 && !t.early {
		f.err = cmp.Or(f.err, fmt.Errorf("%w. %s", t.Err(), misaligned))
	}
	f.err = cmp.Or(f.err, t.Err())
	f.needRuns("GuideLLM")
	return true
}

func (t *guideTable) cells() []string {
	cells := make([]string, len(t.names))
	for i := range cells {
		cells[i] = t.Text(i)
	}
	return cells
}

// column returns the place of a column by its name since 0.4 and before, or -1.
func (t *guideTable) column(name, early string) int {
	if t.early {
		name = early
	}
	return t.names.Index(name)
}

func (t *guideTable) number(column int) float64 {
	if t.Text(column) == "" {
		return math.NaN()
	}
	return measurement(t.Table, column)
}

func (t *guideTable) run() Run {
	counts := map[string]float64{}
	for _, status := range []string{"Successful", "Errored", "Incomplete"} {
		column := t.column("Request Counts "+status, status+" Requests")
		if column < 0 {
			t.file.fail(0, "the header of GuideLLM's CSV has no column for the count of %s requests", strings.ToLower(status))
			return Run{}
		}
		counts[status] = float64(t.Count(column))
	}
	if cause := t.shifted(counts); cause != "" {
		t.file.fail(t.Line(), "the row does not line up with the header: %s. %s", cause, misaligned)
		return Run{}
	}
	s := guideSummary(t.statistics)
	s.form, s.unlisted = asTable, "its CSV lists no requests: import its JSON"
	s.succeeded, s.failed, s.unfinished = counts["Successful"], counts["Errored"], counts["Incomplete"]
	row := &object{file: t.file, line: t.Line()}
	return t.load(row).describe(s.run(row, guideLLM))
}

// shifted says how a row with the header's number of cells shows that they are not the header's, or returns "".
func (t *guideTable) shifted(counts map[string]float64) string {
	if t.early { // whose rows all have the same columns
		return ""
	}
	for i, field := range t.headers[0] {
		status, _, ofMetric := strings.Cut(field, " ")
		isStatistic := ofMetric && strings.EqualFold(t.headers[1][i], "Mean")
		if count, ok := counts[status]; ok && isStatistic && count == 0 && t.Text(i) != "" {
			return fmt.Sprintf("it counts no %s request and has a figure under %s", strings.ToLower(status), textfile.Quote(t.names[i]))
		}
	}
	// A spreadsheet fills a short row up with empty cells.
	if last := t.names.Index("Scheduler Metrics Processed Delay Avg Sec"); last >= 0 && t.Text(last) == "" {
		return "it ends before the header does"
	}
	return ""
}

func (t *guideTable) statistics(metric guideMetric) spread {
	column := func(statistic, early string) int {
		return t.column(metric.columns+statistic, "Successful"+metric.key+early)
	}
	absent := math.NaN()
	s := spread{absent, t.number(column("mean", "mean")), t.number(column("median", "median")), absent, absent}
	if list := column("percentiles", earlyPercentiles); t.Text(list) != "" {
		var values []float64
		if json.Unmarshal([]byte(t.Text(list)), &values) != nil || len(values) != 11 {
			t.Reject(list, "is not a list of 11 percentiles")
			return s
		}
		s.min, s.p95, s.p99 = values[0], values[8], values[9]
	}
	return s
}

func (t *guideTable) load(row *object) guideLoad {
	cell := func(name string) *object { // any but one of JSON is an empty object
		if text := t.Text(t.names.Index(name)); json.Valid([]byte(text)) {
			return row.within(gjson.Parse(text))
		}
		return row
	}
	if t.early {
		return earlyGuideLoad(cell("Args"), cell("Worker"))
	}
	l := guideLoad{
		profile: cell("Run Info Profile"), backend: cell("Run Info Backend"), limits: cell("Benchmark Constraints"),
		args: cell("Runtime Info Arguments"), index: t.number(t.names.Index("Run Info Run Index")),
	}
	// The row names only the kind of its strategy. The rest is in the profile, which lists it for every benchmark.
	own := func(key string) gjson.Result { return l.own(l.profile.value(key)) }
	l.strategy = row.within(own("completed_strategies"))
	if !own("completed_strategies").Exists() {
		l.strategy.fields = map[string]gjson.Result{
			"type_": {Type: gjson.String, Str: t.Text(t.names.Index("Benchmark Strategy"))},
			"rate":  own("rate"), "streams": own("streams"), "max_concurrency": l.profile.value("max_concurrency"),
		}
	}
	return l
}
