package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A file is one result file while it is read. Its first error sticks.
type file struct {
	path string
	text []byte

	runs     []Run
	warnings []string
	warned   map[string]bool
	ignored  ignoredText
	err      error
}

func openFile(path string) *file {
	text, err := textfile.ReadAll(path, textfile.Import)
	return &file{path: path, text: text, err: err, warned: map[string]bool{}}
}

func (f *file) fail(line int, format string, args ...any) {
	f.err = cmp.Or(f.err, textfile.Errorf(f.path, line, format, args...))
}

// warn adds a warning, once. One about a key names line 0, since all results of a file tend to have the same keys.
func (f *file) warn(line int, format string, args ...any) {
	if text := textfile.Errorf(f.path, line, format, args...).Error(); !f.warned[text] {
		f.warnings, f.warned[text] = append(f.warnings, text), true
	}
}

// readRuns reads the results of any tool, with the requests that vLLM and SGLang list if those are wanted.
func (f *file) readRuns(listed bool) {
	if len(bytes.TrimSpace(f.text)) == 0 {
		f.fail(0, "the file is empty")
	}
	if results := f.findResults(); len(results) > 0 {
		f.readObjects(results, listed)
	} else if f.err == nil {
		f.readTables()
	}
}

const whereListed = "vllm bench serve keeps it for generated text with --save-detailed, and SGLang with --output-details"

func (f *file) readObjects(objects []*object, listed bool) {
	var records []*object
	for _, o := range objects {
		switch tool := recognise(o); tool {
		case aiperfRecord:
			records = append(records, o)
		case aiperf:
			f.runs = append(f.runs, readAIPerf(o))
		case guideLLM:
			f.runs = append(f.runs, readGuideLLM(o)...)
		case llamaBench:
			f.runs = append(f.runs, readLlamaBench(o, o.numbers("samples_ns")))
		default:
			f.runs = append(f.runs, readEngineResult(o, tool, listed))
		}
	}
	if len(records) > 0 {
		f.runs = append(f.runs, readAIPerfRecords(records))
	}
}

var llamaSQL = regexp.MustCompile(`(?i)(create table|insert into) [\w ]+\(\s*build_commit`)

// top returns as much of the text as it takes to find its headers.
func (f *file) top() []byte { return f.text[:min(len(f.text), 1<<20)] }

// readTables reads a text that holds no result in JSON. Each reader reports whether the text has its tool's header.
func (f *file) readTables() {
	f.warnings, f.warned, f.ignored = nil, map[string]bool{}, ignoredText{} // that was about JSON
	tool := "llama-bench"
	switch {
	case llamaSQL.Match(f.top()):
		f.fail(0, "llama-bench's SQL is not read: run it with -o json, which also keeps each repetition, or export the table as CSV")
	case f.readLlamaTable():
	case f.readGuideTable():
		tool = "GuideLLM"
	case !f.readAIPerfTable() && !f.readLlamaMarkdown():
		f.fail(0, "not a result of vLLM (latency, throughput or serve), SGLang, llama-bench (-o json, jsonl, csv or md), "+
			"GuideLLM (JSON or CSV) or AIPerf (profile_export_aiperf.json or .csv, or profile_export.jsonl)")
	}
	if len(f.runs) == 0 {
		f.fail(0, "%s's header is there, but no result follows it", tool)
	}
	f.ignored.warn(f)
}

// table returns the table in some of the file's text, or nil if no line is a header with all the columns of any one of the sets.
func (f *file) table(text []byte, sets ...[]string) *textfile.Table {
	table, _ := textfile.NewTable(f.path, bytes.NewReader(text), func(h textfile.Header) bool { // nothing else fails in memory
		lacks := func(name string) bool { return h.Index(name) < 0 }
		return slices.ContainsFunc(sets, func(names []string) bool { return !slices.ContainsFunc(names, lacks) })
	})
	return table
}

// measurement returns a cell as a number from 0 up, or NaN for column -1.
func measurement(table *textfile.Table, column int) float64 {
	if column < 0 {
		return math.NaN()
	}
	value := table.Float(column)
	if value < 0 {
		table.Reject(column, "is negative")
	}
	return value
}

// recognise returns the tool that wrote an object, or "".
func recognise(o *object) string {
	hasAny := func(keys ...string) bool { return slices.ContainsFunc(keys, o.has) }
	serving := hasAny("mean_ttft_ms", "median_ttft_ms", "median_e2e_latency_ms", "output_throughput", "ttfts") ||
		o.has("request_rate") && o.has("request_throughput") // of embeddings or reranking
	switch {
	case o.has("avg_latency"):
		return vllmLatency
	case o.has("elapsed_time") && o.has("tokens_per_second"):
		return vllmThroughput
	case o.has("n_prompt") && o.has("n_gen"):
		return llamaBench
	case serving && hasAny("median_e2e_latency_ms", "total_output_tokens_retokenized", "random_range_ratio"):
		return sglang
	case serving:
		return vllmServe
	case strings.Contains(o.fields["benchmarks"].Raw, `"generative_benchmark"`), o.inner("metadata").has("guidellm_version"):
		return guideLLM
	case aiperfMetrics(o).inner("request_latency").has("avg"), aiperfMetrics(o).inner("error_request_count").has("avg"):
		return aiperf
	case hasAny("metrics", "error") && !o.has("responses") && o.inner("metadata").has("request_start_ns"):
		return aiperfRecord
	}
	return ""
}

var (
	objectStart = regexp.MustCompile(`\{\s*"([^"]|$)`) // not in a cell of a CSV, whose quotes are doubled
	resultKey   = regexp.MustCompile(`"(avg_latency|elapsed_time|request_rate|build_commit|avg_ns|avg_ts|benchmark_phase)"`)
)

// findResults returns the results among the log lines of a text, and warns of the rest.
//
// A broken result is an error, because the lost trial may be the worst. Of
// vLLM's offline results only the first counts: every rank of a multi-GPU run
// writes the same file, which leaves the tail of a longer object behind it.
func (f *file) findResults() (results []*object) {
	text, line := strictJSON(f.text), 1
	advance := func(n int) {
		line += bytes.Count(text[:n], []byte("\n"))
		text = text[n:]
	}
	for start := objectStart.FindIndex(text); start != nil; start = objectStart.FindIndex(text) {
		before := text[bytes.LastIndexByte(text[:start[0]], '\n')+1 : start[0]]
		f.ignored.add(line, text[:start[0]])
		advance(start[0])

		o := f.newObject(line)
		decoder := json.NewDecoder(bytes.NewReader(text))
		err := decoder.Decode(new(struct{}))
		size := int(decoder.InputOffset())
		if err == nil {
			o = o.within(gjson.ParseBytes(text[:size]))
		} else {
			first, _, _ := bytes.Cut(text, []byte("\n"))
			size = len(first)
			if size == 1 || isPunctuation(before) || resultKey.Match(first) {
				f.err = textfile.JSONError(f.path, line, text, err)
				return nil
			}
		}
		tool := recognise(o)
		if tool == "" {
			f.ignored.add(line, text[:size])
		} else {
			results = append(results, o)
		}
		advance(size)
		if tool == vllmLatency || tool == vllmThroughput {
			if len(bytes.Trim(text, "] \t\n")) > 0 {
				defer f.warn(line, "ignored what follows the first result, as other ranks of a multi-GPU run leave it")
			}
			text = nil
		}
	}
	f.ignored.add(line, text)
	f.ignored.warn(f)
	return results
}

// isPunctuation reports whether text is no more than what stands between the objects of an array.
func isPunctuation(text []byte) bool { return len(bytes.Trim(text, "[], \t\n\uFEFF")) == 0 }

// strictJSON replaces Python's bare Infinity and NaN with "inf" and null. Lines keep their numbers.
func strictJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\n':
			quoted = false // a log line may hold one quote
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\' && i+1 < len(text) && text[i+1] != '\n':
			out = append(out, b)
			i++
		case !quoted && b == 'I' && bytes.HasPrefix(text[i:], []byte("Infinity")):
			out, i = append(bytes.TrimSuffix(out, []byte("-")), `"inf"`...), i+len("Infinity")-1
			continue
		case !quoted && b == 'N' && bytes.HasPrefix(text[i:], []byte("NaN")):
			out, i = append(out, "null"...), i+len("NaN")-1
			continue
		}
		out = append(out, text[i])
	}
	return out
}

// ignoredText counts the lines of a file that are not results.
type ignoredText struct {
	lines, first int
	firstQuoted  string
}

// add takes text that starts on the given line.
func (t *ignoredText) add(line int, text []byte) {
	for part := range bytes.Lines(text) {
		if !isPunctuation(part) {
			t.lines++
			if t.lines == 1 {
				t.first, t.firstQuoted = line, textfile.Quote(string(bytes.TrimSpace(part)))
			}
		}
		line++
	}
}

func (t *ignoredText) warn(f *file) {
	if t.lines == 1 {
		f.warn(t.first, "ignored a line that is no result: %s", t.firstQuoted)
	} else if t.lines > 1 {
		f.warn(t.first, "ignored %d lines that are no results, from %s", t.lines, t.firstQuoted)
	}
}
