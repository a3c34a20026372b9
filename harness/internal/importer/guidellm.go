package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A guideMetric is one of GuideLLM's distributions: its key in JSON, and the first two header cells of its columns in CSV.
type guideMetric struct{ key, columns string }

// guideSummary maps GuideLLM's metrics to slobench's, given their statistics over the successful requests.
//
// Its time_per_output_token_ms is left out. Since 0.4 that includes the time to the first token, and
// before, it divided the decoding time by one token too many. Its inter_token_latency_ms is TPOT in every version.
func guideSummary(statistics func(guideMetric) spread) *summary {
	s := &summary{
		figures: Trial{},
		prompt:  statistics(guideMetric{"prompt_token_count", "Token Metrics, Successful Input Tokens"}).mean,
		reply:   statistics(guideMetric{"output_token_count", "Token Metrics, Successful Output Tokens"}).mean,
	}
	for _, latency := range []struct {
		guideMetric
		name      string
		perSecond float64
	}{
		{guideMetric{"time_to_first_token_ms", "Time to First Token, Successful ms"}, "ttft", 1e3},
		{guideMetric{"time_to_first_output_token_ms", "Time to First Output Token, Successful ms"}, "answer", 1e3},
		{guideMetric{"inter_token_latency_ms", "Inter Token Latency, Successful ms"}, "tpot", 1e3},
		{guideMetric{"request_latency", "Request Latency, Successful Sec"}, "e2e", 1},
	} {
		found := statistics(latency.guideMetric)
		s.figures.setLatency(latency.name, found, latency.perSecond)
		if found.min == 0 && found.mean > 0 && latency.name != "tpot" { // where such a request has no weight
			s.warn("GuideLLM put 0 for the requests that have no %s, which lowers the %s figures", latency.key, latency.name)
		}
	}
	for unit, metric := range map[string]guideMetric{
		benchfile.RequestRate: {"requests_per_second", "Server Throughput, Successful Requests/Sec"},
		benchfile.OutputRate:  {"output_tokens_per_second", "Token Throughput, Successful Output Tokens/Sec"},
		benchfile.TotalRate:   {"tokens_per_second", "Token Throughput, Successful Total Tokens/Sec"},
	} {
		if rate := statistics(metric).mean; rate > 0 { // the CSV has no column for a rate of 0
			s.figures[unit] = rate
		}
	}
	return s
}

// readGuideLLM reads a report, which holds a benchmark for each load.
func readGuideLLM(report *object) (runs []Run) {
	for _, benchmark := range report.objects("benchmarks") {
		load := guideLoad{
			strategy: benchmark.inner("config.strategy"), profile: benchmark.inner("config.profile"),
			backend: benchmark.inner("config.backend"), limits: benchmark.inner("config.constraints"),
			args: report.inner("args"), index: benchmark.number("config.run_index"),
		}
		totals := benchmark.inner("metrics.request_totals")
		if benchmark.has("worker") {
			load, totals = earlyGuideLoad(benchmark.inner("args"), benchmark.inner("worker")), benchmark.inner("request_totals")
		}
		s := guideSummary(func(metric guideMetric) spread {
			d := benchmark.inner("metrics." + metric.key + ".successful")
			return spread{d.number("min"), d.number("mean"), d.number("median"), d.number("percentiles.p95"), d.number("percentiles.p99")}
		})
		s.form, s.seconds = asJSON, benchmark.number("duration")
		s.succeeded, s.failed, s.unfinished = totals.count("successful"), totals.count("errored"), totals.count("incomplete")
		listGuideRequests(benchmark, load, s)
		runs = append(runs, load.describe(s.run(report, guideLLM)))
	}
	if len(runs) == 0 {
		report.fail("GuideLLM's report holds no benchmark")
	}
	return runs
}

// A guideLoad is the settings of one benchmark, as both the JSON and the CSV hold them.
type guideLoad struct {
	strategy, profile, backend, limits *object
	args                               *object // of the whole run
	index                              float64 // among the run's benchmarks, from 0
}

// earlyGuideLoad finds the settings where they were before 0.4.
func earlyGuideLoad(args, worker *object) guideLoad {
	return guideLoad{
		strategy: args.inner("strategy"), profile: args.inner("profile"), backend: worker,
		limits: args, args: args, index: args.number("strategy_index"),
	}
}

// own returns this benchmark's value of a setting, which may list one for each benchmark.
func (l guideLoad) own(setting gjson.Result) gjson.Result {
	if setting.IsArray() {
		return setting.Get(decimal(math.Trunc(l.index)))
	}
	return setting
}

func (l guideLoad) kind() string { return strings.ToLower(strings.TrimSpace(l.strategy.text("type_"))) }

// paced reports whether requests were due at set times, whatever the replies did.
func (l guideLoad) paced() bool { return l.kind() == "constant" || l.kind() == "poisson" }

func (l guideLoad) route() string {
	return cmp.Or(l.backend.text("request_format"), l.args.text("data_request_formatter"))
}

func (l guideLoad) describe(run Run) Run {
	kind, most := l.kind(), decimal(l.strategy.number("max_concurrency"))
	run.Model = cmp.Or(l.backend.text("model", "backend_model"), l.args.text("model"))
	run.sent = present(
		pair("num_prompts", scalar(l.own(l.limits.value("max_requests.args.count", "max_requests.max_num", "max_number")))),
		pair("duration", scalar(l.own(l.limits.value("max_duration.args.seconds", "max_seconds.max_duration", "max_duration")))),
	)
	run.setup = present(pair("endpoint_type", l.route()), pair("streaming", l.backend.text("stream")))
	part := pair("rate", kind)
	switch {
	case kind == "synchronous":
		part, run.rate, run.most = pair("c", "1"), math.Inf(1), 1
	case kind == "concurrent":
		run.rate, run.most = math.Inf(1), l.strategy.number("streams")
		part = pair("c", decimal(run.most))
	case kind == "throughput":
		part.Value, run.rate, run.most = "inf", math.Inf(1), l.strategy.number("max_concurrency")
	case l.paced():
		part.Value, run.rate = decimal(l.strategy.number("rate")), orZero(l.strategy.number("rate"))
		run.sent = append(run.sent, pair("arrivals", kind))
	default:
		run.summary.warn("slobench does not know the strategy %s, so the benchmark's name gives no load, "+
			"and a verdict leaves out how long requests waited to be sent", textfile.Quote(kind))
	}
	if kind == "throughput" || l.paced() {
		run.setup = append(run.setup, present(pair("max_concurrency", most))...)
	}
	run.settings = slices.Concat(run.sent, run.setup)
	// A sweep derives its rates from what it measured, so no two sweeps have the same ones.
	if size := l.profile.text("sweep_size"); size != "" && l.paced() {
		if part.Value != "" {
			run.setup = append(run.setup, pair("rate", decimal(plain.Round(l.strategy.number("rate"), 3))))
		}
		part = pair("sweep", decimal(l.index+1)+"of"+size)
	}
	run.parts = present(part)
	return run
}

// listGuideRequests gives s the measured requests, if the benchmark lists them all.
func listGuideRequests(benchmark *object, load guideLoad, s *summary) {
	lists, from, to := benchmark.inner("requests"), benchmark.number("start_time"), benchmark.number("end_time")
	paced, tokenless := load.paced(), nonGenerative.MatchString(load.route())
	var requests, cutOff []record.Request
	for _, list := range []struct {
		status string
		total  float64
	}{{"successful", s.succeeded}, {"errored", s.failed}, {"incomplete", s.unfinished}} {
		listed := lists.objects(list.status)
		// Since 0.4 the lists keep warm-up and cool-down, and the totals count what overlaps the time between them.
		if float64(len(listed)) != list.total {
			listed = slices.DeleteFunc(listed, func(o *object) bool {
				return o.number("request_end_time") < from || o.number("request_start_time") > to
			})
		}
		if float64(len(listed)) != list.total {
			s.unlisted = fmt.Sprintf("it counts %v %s requests and lists %d: run GuideLLM without sampling them",
				list.total, list.status, len(listed))
			return
		}
		for _, o := range listed {
			r := guideRequest(o, paced)
			switch {
			case list.status == "incomplete":
				r.E2E = millis(o.number("request_end_time", "end_time") - o.number("request_start_time", "start_time")).Or(0)
				r.Status, r.TTFT = record.Cancelled, r.TTFT.Or(r.E2E)
				cutOff = append(cutOff, r)
				continue
			case list.status == "errored":
				r.Status = record.ErrorEvent
			case r.OutputTokens == 0 && !tokenless:
				r.Status = record.EmptyReply
			}
			requests = append(requests, r)
		}
	}
	s.requests, s.cutOff = requests, cutOff
}

func guideRequest(o *object, paced bool) record.Request {
	r := listedRequest(o.number("prompt_tokens"), o.number("output_tokens"))
	r.E2E = millis(o.number("request_latency"))
	if ttft := o.number("time_to_first_token_ms"); ttft > 0 {
		r.TTFT = record.Millis(ttft)
	}
	if r.OutputTokens > 1 && r.TTFT.Present() {
		r.TPOT = record.Millis(o.number("inter_token_latency_ms"))
	}
	// Later turns of a conversation wait for a reply, which is not a delay.
	if paced && !(o.number("info.turn_index") > 0) {
		due := o.number("info.timings.targeted_start", "scheduler_info.targeted_start_time")
		r.Wait = max(0, millis(o.number("request_start_time", "start_time")-due).Or(0))
	}
	r.Due = millis(o.number("request_start_time", "start_time")) - r.Wait
	return r
}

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
	return true
}

func (t *guideTable) cells() []string {
	return lo.Times(len(t.names), t.Text)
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
	row := t.file.newObject(t.Line())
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
