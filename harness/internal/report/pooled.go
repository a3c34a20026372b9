package report

import (
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// OnlyNonGenerative reports whether some loads sent embeddings or rerank requests, and nothing else.
func OnlyNonGenerative(loads []*result.Load) bool {
	pooled := func(l *result.Load) bool { return l.SLO.NonGenerative || l.Summary.OnlyNonGenerative() }
	return slices.ContainsFunc(loads, pooled) && !slices.ContainsFunc(loads, func(l *result.Load) bool { return measured(l) && !pooled(l) })
}

// pooledTable is the load table of embeddings and rerank requests.
func pooledTable(run *result.Run, loads []*result.Load) plain.Table {
	t := plain.Table{Header: []string{"load", "req/s", "E2E p50/95/99 ms", "inputs/s", "input tok/s", "failed", "pass", "goodput", "verdict"}}
	for _, l := range loads {
		row := make([]string, len(t.Header))
		row[0], row[len(row)-1] = LoadLabel(run, l), verdictCell(l)
		if s := l.Summary; s != nil && s.NonGenerative != nil {
			copy(row[1:], []string{
				plain.Figure(s.AchievedRate), Percentiles(s.E2E), plain.Figure(s.NonGenerative.InputRate), optional(s.NonGenerative.TokenRate),
				strconv.Itoa(s.Failed), passCell(s.Tiers[0]), plain.Figure(s.Tiers[0].Goodput),
			})
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// PooledPartTable has a row for the embeddings and rerank requests of each load, unless [LoadTable] is about those.
func PooledPartTable(run *result.Run, loads []*result.Load) plain.Table {
	t := plain.Table{Header: []string{"embeddings and rerank in", "requests", "E2E p50/95/99 ms", "inputs/s", "input tok/s", "failed", "pass"}}
	if OnlyNonGenerative(loads) {
		return t
	}
	for _, l := range loads {
		if measured(l) && l.Summary.NonGenerative != nil {
			p := l.Summary.NonGenerative
			t.Add(LoadLabel(run, l), strconv.Itoa(p.Requests), Percentiles(p.E2E), plain.Figure(p.InputRate), optional(p.TokenRate),
				strconv.Itoa(p.Failed), Percent(float64(p.Requests-p.Failed-p.Late)/float64(p.Requests)))
		}
	}
	return t
}

// PooledCapacity returns a clause on how many inputs a search's rate amounts to, or "" if it sent no embeddings or rerank requests.
func PooledCapacity(run *result.Run, c result.Capacity) string {
	for i, l := range run.Probes(c) {
		if i < len(c.Probes) && c.Probes[i].Rate == c.Rate && run.Accepted(l) && l.Summary.NonGenerative != nil {
			// The probe's own rates include its drain, so they are scaled from the rate that it passed.
			p, perRequest := l.Summary.NonGenerative, c.Rate/float64(l.Summary.Requests)
			text := "; " + plain.Figure(c.Rate) + "/s is " + plain.Figure(perRequest*float64(p.Inputs)) + " inputs"
			if p.Tokens > 0 {
				text += " and " + plain.Figure(perRequest*float64(p.Tokens)) + " input tokens"
			}
			return text + " a second"
		}
	}
	return ""
}
