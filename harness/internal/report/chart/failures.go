package chart

import (
	"fmt"
	"slices"
	"strconv"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// mostKinds bounds the kinds of failure, which another tool's file may name freely.
const mostKinds = 1000

// Failures draws how many requests failed in each way.
func Failures(all []*Series) doc.Section {
	sec := doc.Section{ID: "failures", Title: "Failures"}
	var kinds []result.Failure
	where := map[record.Status][]string{}
	requests, failures := 0, 0
	for _, s := range all {
		for _, p := range slices.Concat(s.points, s.phases) {
			requests += p.requests
			label := p.Name
			if len(all) > 1 {
				label = s.name + "/" + label
			}
			for _, f := range p.failures {
				kinds = result.AddFailure(kinds, f)
				failures += f.Count
				where[f.Kind] = append(where[f.Kind], label)
			}
		}
	}
	if kinds == nil {
		return sec
	}
	x := counting(float64(kinds[0].Count))
	bars := newStrips("Failures (requests)", x)
	for _, f := range kinds[:min(len(kinds), mostKinds)] {
		row := doc.Strip{Label: string(f.Kind), Class: "failed", Value: strconv.Itoa(f.Count), Spans: x.span("bar", 0, float64(f.Count))}
		row.Note = "In " + plain.List(slices.Compact(where[f.Kind])) + "."
		if f.Example != "" {
			row.Note += " The first: " + f.Example
		}
		bars.Rows = append(bars.Rows, row)
	}
	sec.Intro = fmt.Sprintf("%d of %d requests failed. Each counts as a miss and is left out of the latencies.", failures, requests)
	sec.Blocks = []doc.Block{{Strips: bars}}
	return sec
}
