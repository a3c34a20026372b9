package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

const (
	// earlyPercentiles ends the name of a column that lists them. Later versions keep the order and do not name it.
	earlyPercentiles = "[min, 0.1, 1, 5, 10, 25, 75, 90, 95, 99, max]"
	misaligned       = "GuideLLM before 0.7 writes the header for its first benchmark alone, so figures of the others can stand under wrong names: import its JSON instead"
)

// A guideTable is GuideLLM's CSV, with a row for each benchmark.
// Its header has three rows (group, field and statistic), or one before 0.4.
type guideTable struct {
	*textfile.Table
	path    string
	early   bool
	headers [][]string      // the rows after the first
	names   textfile.Header // each column's header cells, joined
}

func readGuideTable(path string, text []byte) (runs []Run, warnings []string, err error) {
	isEarly := func(h textfile.Header) bool {
		return h.Index("Run Id") >= 0 && h.Index("Successful Requests") >= 0 && h.Index("Successful Request latency mean") >= 0
	}
	table, err := textfile.NewTable(path, bytes.NewReader(text), func(h textfile.Header) bool {
		return isEarly(h) || h.Index("Run Info") >= 0 && h.Index("Request Counts") >= 0
	})
	if err != nil {
		return nil, nil, err
	}
	t := &guideTable{Table: table, path: path, early: isEarly(table.Header), names: slices.Clone(table.Header)}
	for !t.early && len(t.headers) < 2 && t.Next() {
		t.headers = append(t.headers, t.cells())
		for i := range t.names {
			t.names[i] += " " + t.Text(i)
		}
	}
	for t.Next() {
		if slices.ContainsFunc(t.headers, func(row []string) bool { return slices.Equal(row, t.cells()) }) || t.IsTotals(-1) {
			continue
		}
		run, err := t.run()
		err = cmp.Or(t.Err(), err)
		if err != nil {
			return nil, nil, err
		}
		runs = append(runs, run)
	}
	switch {
	case t.Err() != nil && len(runs) > 0 && !t.early:
		return nil, nil, fmt.Errorf("%w. %s", t.Err(), misaligned)
	case t.Err() == nil && len(runs) == 0:
		return nil, nil, textfile.Errorf(path, 0, "GuideLLM's header is there, but no result follows it")
	}
	return runs, nil, t.Err()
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

// object returns a cell that holds JSON. Any other cell gives an empty object.
func (t *guideTable) object(row *object, name string) *object {
	row.fields[name] = json.RawMessage(t.Text(t.names.Index(name)))
	return row.inner(name)
}

func (t *guideTable) run() (Run, error) {
	counts := map[string]float64{}
	for _, status := range []string{"Successful", "Errored", "Incomplete"} {
		column := t.column("Request Counts "+status, status+" Requests")
		if column < 0 {
			return Run{}, textfile.Errorf(t.path, 0, "the header of GuideLLM's CSV has no column for the count of %s requests", strings.ToLower(status))
		}
		counts[status] = float64(t.Count(column))
	}
	if cause := t.shifted(counts); cause != "" {
		return Run{}, textfile.Errorf(t.path, t.Line(), "the row does not line up with the header: %s. %s", cause, misaligned)
	}
	s := guideSummary(t.statistics)
	s.form, s.unlisted = asTable, "its CSV lists no requests: import its JSON"
	s.succeeded, s.failed, s.unfinished = counts["Successful"], counts["Errored"], counts["Incomplete"]
	row := &object{path: t.path, line: t.Line(), fields: map[string]json.RawMessage{}}
	run := Run{File: t.path, Line: t.Line(), Tool: guideLLM, summary: s}
	t.load(row).describe(&run)
	return run, row.err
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

func (t *guideTable) statistics(metric guideMetric) guideStatistics {
	column := func(statistic, early string) int {
		return t.column(metric.columns+statistic, "Successful"+metric.key+early)
	}
	absent := math.NaN()
	s := guideStatistics{spread{t.number(column("mean", "mean")), t.number(column("median", "median")), absent, absent}, absent}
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
	if t.early {
		return earlyGuideLoad(t.object(row, "Args"), t.object(row, "Worker"))
	}
	l := guideLoad{
		profile: t.object(row, "Run Info Profile"), backend: t.object(row, "Run Info Backend"), limits: t.object(row, "Benchmark Constraints"),
		args: t.object(row, "Runtime Info Arguments"), index: t.number(t.names.Index("Run Info Run Index")),
	}
	// The row names only the kind of its strategy. The rest is in the profile, which lists it for every benchmark.
	own := func(key string) json.RawMessage { return l.own(l.profile.fields[key]) }
	row.fields["strategy"] = own("completed_strategies")
	if row.has("strategy") {
		l.strategy = row.inner("strategy")
		return l
	}
	kind, _ := json.Marshal(t.Text(t.names.Index("Benchmark Strategy"))) // a string cannot fail
	l.strategy = row.inner("strategy")
	l.strategy.fields = map[string]json.RawMessage{"type_": kind, "rate": own("rate"), "streams": own("streams"), "max_concurrency": l.profile.fields["max_concurrency"]}
	return l
}
