package importer

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// aiperfLatencies maps AIPerf's metrics to slobench's. Its inter_token_latency is one mean for each request, which is TPOT,
// and the single gaps are inter_chunk_latency. Its first token may be reasoning, as slobench's may, and its first output token may not.
var aiperfLatencies = []struct{ tag, name string }{
	{"time_to_first_token", "ttft"},
	{"ttft", "ttft"}, // in 0.1
	{"time_to_first_output_token", "answer"},
	{"inter_token_latency", "tpot"},
	{"inter_chunk_latency", "itl"},
	{"request_latency", "e2e"},
}

// aiperfPerSecond returns how many of a metric's unit of time make a second.
func aiperfPerSecond(metrics *object, tag string) float64 {
	unit := metrics.text(tag + ".unit")
	if unit == "" || perSecond[unit] == 0 {
		metrics.fail("%s has the unit %s, where ns, us, ms or sec is needed", tag, textfile.Quote(unit))
	}
	return perSecond[unit]
}

// aiperfSummary reads the metrics of the JSON or the CSV, which leave warm-up out. A count or a rate has only a mean.
func aiperfSummary(o *object) *summary {
	mean := func(tag string) float64 { return o.number(tag + ".avg") }
	s := &summary{
		figures:   Trial{},
		succeeded: orZero(mean("request_count")), failed: orZero(mean("error_request_count")), // AIPerf writes no count of 0
		prompt: mean("input_sequence_length"), reply: mean("output_sequence_length"),
		seconds:  math.NaN(),
		unlisted: "its summary lists no requests: import the whole profile_export.jsonl of the same run with it",
	}
	if duration := mean("benchmark_duration"); duration > 0 {
		s.seconds = duration / aiperfPerSecond(o, "benchmark_duration")
	}
	for _, latency := range aiperfLatencies {
		if tag := latency.tag; mean(tag) > 0 {
			found := spread{0, mean(tag), o.number(tag + ".p50"), o.number(tag + ".p95"), o.number(tag + ".p99")}
			s.figures.setLatency(latency.name, found, aiperfPerSecond(o, tag))
		}
	}
	s.figures.set(benchfile.RequestRate, mean("request_throughput"))
	s.figures.set(benchfile.OutputRate, mean("output_token_throughput"))
	s.figures.set(benchfile.TotalRate, mean("total_token_throughput"))
	s.figures.set(benchfile.Goodput, mean("goodput"))
	if s.succeeded == 0 && s.figures.has(isTime) {
		o.fail("the result has latencies and no count of requests: it may be cut short")
	}
	return s
}

// aiperfMetrics returns the object that holds the metrics of a summary, which 0.1 keeps under a key.
func aiperfMetrics(o *object) *object {
	if o.has("records") {
		return o.inner("records")
	}
	return o
}

// readAIPerf reads profile_export_aiperf.json.
func readAIPerf(o *object) Run {
	s := aiperfSummary(aiperfMetrics(o))
	listed := lo.SumBy(o.objects("error_summary"), func(cause *object) float64 { return cause.count("count") })
	s.form, s.failed, s.interrupted = asJSON, max(s.failed, listed), o.text("was_cancelled") == "true"
	run := s.run(o, aiperf)
	describeAIPerf(o.inner("input_config"), &run)
	return run
}

// describeAIPerf reads the settings, which are a list of phases in later versions and one loadgen in earlier ones.
func describeAIPerf(config *object, run *Run) {
	endpoint, load := config.inner("endpoint"), config.inner("loadgen")
	models := plain.Each(slices.Concat(endpoint.list("model_names"), config.list("models.items.#.name")), scalar)
	run.Model = strings.Join(models, ",")

	phases := slices.DeleteFunc(config.objects("phases"), func(phase *object) bool {
		return phase.text("exclude_from_results") == "true" || phase.text("kind", "name") == "warmup"
	})
	if len(phases) == 1 {
		load = phases[0]
	}
	rate, concurrency := decimal(load.number("rate", "request_rate")), decimal(load.number("concurrency"))
	run.sent = present(
		pair("num_prompts", load.text("requests", "request_count")), pair("duration", load.text("duration", "benchmark_duration")))
	if rate != "" {
		run.sent = append(run.sent, pair("arrivals", cmp.Or(load.text("type", "arrival_pattern", "request_rate_mode"), "poisson")))
	} else if load.text("type") == "fixed_schedule" || config.text("input.fixed_schedule") == "true" {
		rate = "trace"
	}
	run.rate, run.most = orZero(load.number("rate", "request_rate")), load.number("concurrency")
	if rate == "" && concurrency != "" {
		run.rate = math.Inf(1)
	}
	run.parts = present(pair("rate", rate), pair("c", concurrency))
	if len(phases) > 1 {
		run.summary.warn("the figures are of %d phases together", len(phases))
	}
	run.setup = present(pair("endpoint_type", endpoint.text("type")), pair("streaming", cmp.Or(endpoint.text("streaming"), "false")))
	run.settings = slices.Concat(run.sent, run.setup)
}

var (
	// aiperfSection matches the header of any table in AIPerf's CSV: of distributions, of single values, or of GPUs.
	aiperfSection = regexp.MustCompile(`(?im)^(.*[,;\t])?[ "\x{FEFF}]*metric[ "]*([,;\t].*)?\n`)
	aiperfLabel   = regexp.MustCompile(`^(.*?)\s*(?:\(([^()]*)\))?$`)
	// aiperfCompanions are the rows that AIPerf writes whenever it writes one of a kind. One that is absent was renamed or deleted.
	aiperfCompanions = map[*regexp.Regexp][]string{
		regexp.MustCompile(`(?i)^inter.(token|chunk)|second.token`): {"time_to_first_token", "inter_token_latency"},
		regexp.MustCompile(`(?i)^output.token`):                     {"output_token_throughput", "output_sequence_length"},
		regexp.MustCompile(`(?i)^(errors?|failed)\b`):               {"error_request_count"},
	}
)

// readAIPerfTable reads profile_export_aiperf.csv, in which a row is a metric. Its label spells the metric's tag, and then its unit.
func (f *file) readAIPerfTable() bool {
	metrics := f.newObject(0)
	wanted := []string{"request_throughput", "benchmark_duration", "input_sequence_length"}
	for _, section := range f.aiperfSections() {
		table := f.table(section, []string{"Metric", "avg"}, []string{"Metric", "Value"})
		if table == nil || table.Header.Index("GPU_Index") >= 0 {
			continue
		}
		name := table.Column("Metric")
		for table.Next() {
			label := aiperfLabel.FindStringSubmatch(table.Text(name))
			for kind, tags := range aiperfCompanions {
				if kind.MatchString(table.Text(name)) {
					wanted = append(wanted, tags...)
				}
			}
			if label == nil || aiperfTags.Index(label[1]) < 0 {
				continue
			}
			tag := aiperfTags[aiperfTags.Index(label[1])]
			if metrics.has(tag + ".avg") {
				table.Reject(name, "is there twice: keep one run in a file")
			}
			metrics.set(tag+".unit", label[2])
			readAIPerfRow(table, tag, metrics)
		}
		f.err = cmp.Or(f.err, table.Err())
	}
	if !metrics.has("request_latency.avg") && !metrics.has("error_request_count.avg") {
		return false
	}
	s := aiperfSummary(metrics)
	if lacking := slices.DeleteFunc(lo.Uniq(wanted), func(tag string) bool { return metrics.has(tag + ".avg") }); len(lacking) > 0 {
		f.warn(0, "no row has AIPerf's own label for %s, which is left out", plain.List(slices.Sorted(slices.Values(lacking))))
	}
	// Both have two decimals, so the larger is the more exact: a rate of 0.034 is written as 0.03.
	if s.seconds > s.figures[benchfile.RequestRate] {
		s.figures[benchfile.RequestRate] = s.succeeded / s.seconds
	}
	f.runs = []Run{s.run(f.newObject(1), aiperf)}
	return true
}

// aiperfTags are the metrics that [aiperfSummary] reads. Others may be negative or empty.
var aiperfTags = textfile.Header{
	"time_to_first_token", "time_to_first_output_token", "inter_token_latency", "inter_chunk_latency", "request_latency",
	"input_sequence_length", "output_sequence_length", "request_count", "error_request_count", "benchmark_duration",
	"request_throughput", "output_token_throughput", "total_token_throughput", "goodput",
}

// aiperfSections cuts a text into its tables. Blank lines after each header keep the rows on their lines.
func (f *file) aiperfSections() (sections [][]byte) {
	const most = 4 // the first table of a second run is enough to refuse it
	text, headers := f.text, aiperfSection.FindAllIndex(f.top(), most+1)
	for i, at := range headers[:min(most, len(headers))] {
		end := len(text)
		if i+1 < len(headers) {
			end = headers[i+1][0]
		}
		above := bytes.Repeat([]byte("\n"), bytes.Count(text[:at[0]], []byte("\n")))
		sections = append(sections, slices.Concat(text[at[0]:at[1]], above, text[at[1]:end]))
	}
	return sections
}

func readAIPerfRow(table *textfile.Table, tag string, metrics *object) {
	cell := func(name string) float64 { return measurement(table, table.Column(name)) }
	if table.Column("value") >= 0 {
		metrics.set(tag+".avg", decimal(cell("value")))
		return
	}
	for _, name := range []string{"avg", "p50", "p95", "p99"} {
		if value := cell(name); value < cell("min") || value > cell("max") {
			table.Reject(table.Column(name), "is not between the row's min and max, so the row does not line up with the header")
		}
		metrics.set(tag+"."+name, decimal(cell(name)))
	}
}

// readAIPerfRecords reads profile_export.jsonl, whose lines are the requests of one run, and derives the figures as AIPerf does.
func readAIPerfRecords(lines []*object) Run {
	s := &summary{form: asRecords, figures: Trial{}}
	latencies := map[string]result.Series{}
	first, last := math.Inf(1), math.Inf(-1)
	var prompts, replies float64
	for _, o := range lines {
		metadata, metrics := o.inner("metadata"), o.inner("metrics")
		if metadata.text("benchmark_phase") == "warmup" {
			continue
		}
		r := listedRequest(metrics.number("input_sequence_length.value"), metrics.number("output_sequence_length.value"))
		r.Due = record.Millis(metadata.number("request_start_ns") / 1e6)
		if o.value("error").Exists() || metadata.text("was_cancelled") == "true" {
			r.Status = record.ErrorEvent
			s.failed++
		} else {
			timeAIPerfRequest(metrics, &r, latencies)
			s.succeeded, prompts, replies = s.succeeded+1, prompts+float64(r.InputTokens), replies+float64(r.OutputTokens)
			start := metadata.positive("request_start_ns") / 1e9
			first, last = min(first, start), max(last, start+r.E2E.Seconds())
		}
		s.requests = append(s.requests, r)
	}
	for name, series := range latencies {
		all := series.Spread()
		s.figures.setLatency(name, spread{0, float64(all.Mean), float64(all.P50), float64(all.P95), float64(all.P99)}, 1e3)
	}
	s.prompt, s.reply, s.seconds = prompts/s.succeeded, replies/s.succeeded, math.NaN()
	if s.succeeded > 0 {
		s.seconds = last - first
		s.figures.set(benchfile.RequestRate, s.succeeded/s.seconds)
	}
	if replies > 0 {
		s.figures.set(benchfile.OutputRate, replies/s.seconds)
	}
	return s.run(lines[0], aiperf)
}

// timeAIPerfRequest gives a successful request its latencies, and adds them to the run's under slobench's names.
func timeAIPerfRequest(metrics *object, r *record.Request, latencies map[string]result.Series) {
	fields := map[string]*record.Millis{"ttft": &r.TTFT, "tpot": &r.TPOT, "e2e": &r.E2E, "itl": &r.MaxITL}
	for _, latency := range aiperfLatencies {
		var values []float64
		if latency.name == "itl" {
			values = metrics.numbers(latency.tag + ".value")
		} else if metrics.value(latency.tag + ".value").Exists() {
			values = append(values, metrics.number(latency.tag+".value"))
		}
		for _, value := range values {
			ms := record.Millis(value * (1e3 / aiperfPerSecond(metrics, latency.tag)))
			latencies[latency.name] = append(latencies[latency.name], ms)
			if field := fields[latency.name]; field != nil {
				*field = max(field.Or(0), ms)
			}
		}
	}
	if !r.E2E.Present() {
		metrics.fail("the request has neither an error nor a request_latency")
	}
}
