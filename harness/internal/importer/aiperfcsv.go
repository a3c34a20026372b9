package importer

import (
	"bytes"
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

var (
	// aiperfSection matches the header of any table in AIPerf's CSV: of distributions, of single values, or of GPUs.
	aiperfSection = regexp.MustCompile(`(?im)^(.*[,;\t])?[ "\x{FEFF}]*metric[ "]*([,;\t].*)?\n`)
	aiperfLabel   = regexp.MustCompile(`^(.*?)\s*(?:\(([^()]*)\))?$`)
)

// readAIPerfTable reads profile_export_aiperf.csv, in which a row is a metric. Its label spells the metric's tag, and then its unit.
func (f *file) readAIPerfTable() bool {
	var labels textfile.Header
	var metrics []aiperfMetric
	for _, section := range f.aiperfSections() {
		table := f.table(section, []string{"Metric", "avg"}, []string{"Metric", "Value"})
		if table == nil || table.Header.Index("GPU_Index") >= 0 {
			continue
		}
		name := table.Column("Metric")
		for table.Next() {
			label := aiperfLabel.FindStringSubmatch(table.Text(name))
			if label == nil || aiperfTags.Index(label[1]) < 0 {
				continue
			}
			if labels.Index(label[1]) >= 0 {
				table.Reject(name, "is there twice: keep one run in a file")
			}
			labels, metrics = append(labels, label[1]), append(metrics, aiperfMetric{aiperfRow(table), label[2]})
		}
		f.err = cmp.Or(f.err, table.Err())
	}
	if labels.Index("request_latency") < 0 && labels.Index("error_request_count") < 0 {
		return false
	}
	s := aiperfSummary(&object{file: f}, func(tag string) aiperfMetric {
		if i := labels.Index(tag); i >= 0 {
			return metrics[i]
		}
		return aiperfMetric{spread: spread{mean: math.NaN()}}
	})
	// Both have two decimals, so the larger is the more exact: a rate of 0.034 is written as 0.03.
	if s.seconds > s.figures[benchfile.RequestRate] {
		s.figures[benchfile.RequestRate] = s.succeeded / s.seconds
	}
	f.runs = []Run{s.run(&object{file: f, line: 1}, aiperf)}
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

func aiperfRow(table *textfile.Table) spread {
	cell := func(name string) float64 {
		if column := table.Column(name); column >= 0 {
			return measurement(table, column)
		}
		return math.NaN()
	}
	if table.Column("value") >= 0 {
		return spread{mean: cell("value")}
	}
	for _, name := range []string{"avg", "p50", "p95", "p99"} {
		if value := cell(name); value < cell("min") || value > cell("max") {
			table.Reject(table.Column(name), "is not between the row's min and max, so the row does not line up with the header")
		}
	}
	return spread{cell("min"), cell("avg"), cell("p50"), cell("p95"), cell("p99")}
}
