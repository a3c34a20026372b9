package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// largest is the greatest value that is believed. It keeps every sum finite, as JSON needs.
const largest = 1 << 53

var errUnknownNames = errors.New("the page has no metric of vLLM, SGLang, TensorRT-LLM, TGI or llama.cpp")

// A reading is the result of one scrape. What the server did not report is NaN.
type reading [quantities]float64

func emptyReading() reading {
	var r reading
	for q := range r {
		r[q] = math.NaN()
	}
	return r
}

func (r *reading) has(q quantity) bool { return !math.IsNaN(r[q]) }

// get returns nil for what the server did not report.
func (r *reading) get(q quantity) *float64 {
	if !r.has(q) {
		return nil
	}
	return new(r[q])
}

// occupancy returns how many requests are in the server.
func (r *reading) occupancy() (n float64) {
	for _, q := range []quantity{running, waiting} {
		if r.has(q) {
			n += r[q]
		}
	}
	return n
}

func (r *reading) differs(other *reading) bool {
	for q := range quantities {
		if r.has(q) && r[q] != other[q] {
			return true
		}
	}
	return false
}

// read extracts n's quantities from a page in the Prometheus text format.
func (n *naming) read(page []byte) (reading, error) {
	r := emptyReading()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(n.wantedLines(page))
	if err != nil {
		return r, fmt.Errorf("the page is not in the Prometheus text format: %w", err)
	}
	err = errUnknownNames
	for q := range quantities {
		for _, name := range n.names[q] {
			r[q] = combine(families[n.prefix+name].GetMetric(), q)
			if r.has(q) {
				err = nil
				break
			}
		}
	}
	return r, err
}

// wantedLines keeps the samples that n names. Most of a page is histograms,
// and parsing those would take CPU from the client while it is timing replies.
// With the TYPE lines gone, every sample parses as untyped.
func (n *naming) wantedLines(page []byte) *bytes.Buffer {
	var kept bytes.Buffer
	prefix := []byte(n.prefix)
	for line := range bytes.Lines(page) {
		line = bytes.TrimSpace(line)
		rest, ok := bytes.CutPrefix(line, prefix)
		if !ok {
			continue
		}
		if end := bytes.IndexAny(rest, "{ \t"); end > 0 && n.wants(string(rest[:end])) {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	return &kept
}

func (n *naming) wants(name string) bool {
	return slices.ContainsFunc(n.names[:], func(names []string) bool { return slices.Contains(names, name) })
}

// combine sums a family's series, or averages them. It returns NaN if none has a usable value.
func combine(series []*dto.Metric, q quantity) float64 {
	var sources []string
	var values []float64
	for _, m := range series {
		v := m.GetUntyped().GetValue()
		if math.IsNaN(v) || v < 0 || v > largest || q == acceptedLength && v == 0 { // an engine shows 0 while it does not speculate
			continue
		}
		from := source(m, q)
		if i := slices.Index(sources, from); i >= 0 {
			values[i] = max(values[i], v)
		} else {
			sources, values = append(sources, from), append(values, v)
		}
	}
	if len(values) == 0 {
		return math.NaN()
	}
	if q.isRatio() {
		return stat.Mean(values, nil)
	}
	return floats.Sum(values)
}

// source identifies whose requests a series counts. SGLang's ranks of one
// engine all report the same requests, and its gauges by priority repeat their total.
func source(m *dto.Metric, q quantity) string {
	var b strings.Builder
	for _, label := range m.GetLabel() {
		switch name := label.GetName(); {
		case name == "tp_rank", name == "pp_rank", name == "moe_ep_rank":
		case name == "priority" && !q.isCounter():
		default:
			b.WriteString(name + "=" + label.GetValue() + "\x00")
		}
	}
	return b.String()
}
