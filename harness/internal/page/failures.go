package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
)

func failureSection(all []*series) section {
	sec := section{ID: "failures", Title: "Failures"}
	var kinds []judge.Failure
	where := map[record.Status][]string{}
	requests, failures := 0, 0
	for _, s := range all {
		for _, p := range s.points {
			requests += p.requests
			label := p.name
			if len(all) > 1 {
				label = s.name + "/" + label
			}
			for _, f := range p.failures {
				kinds, failures, where[f.Kind] = addFailure(kinds, f), failures+f.Count, append(where[f.Kind], label)
			}
		}
	}
	if kinds == nil {
		return sec
	}
	slices.SortStableFunc(kinds, func(a, b judge.Failure) int { return cmp.Compare(b.Count, a.Count) })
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

// addFailure adds f to the count of its kind.
func addFailure(kinds []judge.Failure, f judge.Failure) []judge.Failure {
	i := slices.IndexFunc(kinds, func(k judge.Failure) bool { return k.Kind == f.Kind })
	if i < 0 {
		return append(kinds, f)
	}
	kinds[i].Count += f.Count
	return kinds
}
