package metrics

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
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

var errUnknownNames = errors.New("the page has no metric of vLLM, SGLang, TensorRT-LLM, TGI, TEI, Dynamo or llama.cpp")

// A reading is the result of one scrape: what the server reported, or nil if the scrape failed.
type reading map[quantity]float64

// get returns nil for what the server did not report.
func (r reading) get(q quantity) *float64 {
	if v, ok := r[q]; ok {
		return &v
	}
	return nil
}

// occupancy returns how many requests are in the server.
func (r reading) occupancy() float64 { return r[running] + r[waiting] }

// read extracts n's quantities from a page in the Prometheus text format.
func (n *naming) read(page []byte) (reading, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(n.wantedLines(page))
	if err != nil {
		return nil, fmt.Errorf("the page is not in the Prometheus text format: %w", err)
	}
	r := reading{}
	for q, names := range n.names {
		for _, name := range names {
			if values := usable(families[n.prefix+name].GetMetric(), q); len(values) > 0 {
				r[q] = q.combine(values)
				break
			}
		}
	}
	if len(r) == 0 {
		return nil, errUnknownNames
	}
	if n.front && r.get(running) != nil {
		r[running] = max(0, r[running]-r[waiting])
	}
	return r, nil
}

// wantedLines keeps the samples that n names. Most of a page is histograms,
// and parsing those would take CPU from the client while it is timing replies.
// With the TYPE lines gone, every sample parses as untyped.
func (n *naming) wantedLines(page []byte) *bytes.Buffer {
	var kept bytes.Buffer
	prefix, wanted := []byte(n.prefix), slices.Concat(slices.Collect(maps.Values(n.names))...)
	for line := range bytes.Lines(page) {
		line = bytes.TrimSpace(line)
		rest, ok := bytes.CutPrefix(line, prefix)
		if end := bytes.IndexAny(rest, "{ \t"); ok && end > 0 && slices.Contains(wanted, string(rest[:end])) {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	return &kept
}

// usable returns a value for each source of a family's series that has one which can be believed.
func usable(series []*dto.Metric, q quantity) (values []float64) {
	var sources []string
	for _, m := range series {
		v := m.GetUntyped().GetValue()
		if math.IsNaN(v) || v < 0 || v > largest || q == acceptedLength && v == 0 { // an engine shows 0 while it does not speculate
			continue
		}
		if slices.ContainsFunc(m.GetLabel(), otherStage) && q == prefillTime {
			continue
		}
		from := source(m, q)
		if i := slices.Index(sources, from); i >= 0 {
			values[i] = max(values[i], v)
		} else {
			sources, values = append(sources, from), append(values, v)
		}
	}
	return values
}

func otherStage(label *dto.LabelPair) bool {
	return label.GetName() == "stage" && label.GetValue() != prefillStage
}

// combine averages a ratio over engines, takes the first start, and sums anything else.
func (q quantity) combine(values []float64) float64 {
	if q == started {
		return slices.Min(values)
	}
	if q == kvUse || q == hitRate || q == acceptedLength {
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
