package html

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func failureSection(all []*series) section {
	sec := section{ID: "failures", Title: "Failures"}
	var kinds []result.Failure
	where := map[record.Status][]string{}
	requests, failures := 0, 0
	for _, s := range all {
		for _, p := range s.points {
			requests += p.requests
			label := p.Name
			if len(all) > 1 {
				label = s.name + "/" + label
			}
			for _, f := range p.failures {
				kinds, failures, where[f.Kind] = result.AddFailure(kinds, f), failures+f.Count, append(where[f.Kind], label)
			}
		}
	}
	if kinds == nil {
		return sec
	}
	x := counting(float64(kinds[0].Count))
	bars := &strips{XTitle: "Failures (requests)", X: x.ticks(x.at)}
	for _, f := range kinds[:min(len(kinds), mostRows)] {
		note := "In " + some(slices.Compact(where[f.Kind])) + "."
		if f.Example != "" {
			note += " The first: " + f.Example
		}
		bars.Rows = append(bars.Rows, strip{
			Label: string(f.Kind), Class: "failed", Value: strconv.Itoa(f.Count), Note: note, Spans: []span{{"bar", 0, x.at(float64(f.Count))}},
		})
	}
	sec.Intro = fmt.Sprintf("%d of %d requests failed. Each counts as a miss and is left out of the latencies.", failures, requests)
	sec.Blocks = []block{{Strips: bars}}
	return sec
}
