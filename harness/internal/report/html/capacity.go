package html

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A search is one config's, under its name on the page.
type search struct {
	result.Capacity
	name   string
	gpus   float64
	inputs string // a clause on what its rate amounts to, for embeddings and rerank requests
}

func searchesOf(s *subject) (found []search) {
	for _, c := range s.Run.Capacity {
		own := search{c, s.configName(c.Config), 1, report.PooledCapacity(s.Run, c)}
		if config := s.Run.Config(c.Config); config != nil && config.GPUs > 0 {
			own.gpus = config.GPUs
		}
		if c.Trial > 1 {
			own.name += fmt.Sprintf(" #%d", c.Trial)
		}
		found = append(found, own)
	}
	return found
}

// words states the result.
func (s search) words() string {
	if s.Speed > 0 {
		return fmt.Sprintf("%s (%s times the trace's own speed)", s.Note+s.inputs, plain.Figure(s.Speed))
	}
	return s.Note + s.inputs
}

func capacitySection(subjects []*subject) section {
	sec := section{ID: "capacity", Title: "Capacity", Intro: "The highest rate that was both feasible and sustained. " +
		"The bracket runs from there to the lowest rate that failed or saturated the server: it is what was probed, not a confidence interval."}
	var found []search
	var tables []block
	for _, s := range subjects {
		if own := searchesOf(s); own != nil {
			found, tables = append(found, own...), append(tables, block{Heading: s.label, Table: newTable(report.CapacityTable(s.Run))})
		}
		if predicted := report.PredictedTable(s.Run); len(predicted.Rows) > 0 {
			tables = append(tables, block{Heading: s.titled("Configs that were only predicted"), Table: newTable(predicted)})
		}
	}
	if found == nil {
		return sec
	}
	slices.SortStableFunc(found, func(a, b search) int { return cmp.Compare(b.RatePerGPU, a.RatePerGPU) })
	sec.Blocks = append([]block{searchStrips(found)}, tables...)
	for _, s := range found {
		sec.Blocks = append(sec.Blocks, block{Heading: "The probes of " + s.name, Folded: len(found) > 1, Table: probeTable(s.Probes)})
	}
	return sec
}

func searchStrips(found []search) block {
	highest := 0.0
	for _, s := range found {
		highest = max(highest, s.RatePerGPU, s.Upper/s.gpus)
		for _, p := range s.Probes {
			highest = max(highest, p.Rate/s.gpus)
		}
	}
	x := linear(0, highest*1.05)
	shape := map[result.Ruling]string{result.RatePassed: "circle", result.RateFailed: "cross", result.RateUndecided: "diamond"}
	b := block{Strips: &strips{XTitle: "Rate (requests/s per GPU)", X: x.ticks(x.at)}, Key: []keyEntry{
		{Label: "probe passed", Class: "plain", Shape: shape[result.RatePassed]},
		{Label: "probe failed", Class: "plain", Shape: shape[result.RateFailed]},
		{Label: "probe undecided", Class: "plain", Shape: shape[result.RateUndecided]},
		{Label: "bracket", Class: "bracket", Line: true},
	}}
	for _, s := range found {
		lower := x.at(s.RatePerGPU)
		row := strip{Label: s.name, Class: "search", Value: short(s.RatePerGPU), Note: report.GPUs(s.gpus) + "; " + s.words(), Spans: []span{{"bar", 0, lower}}}
		switch {
		case s.Upper > 0:
			row.Spans = append(row.Spans, span{"range", lower, max(lower, x.at(s.Upper/s.gpus))})
		case s.Rate > 0:
			row.Value, row.Marks = "≥ "+row.Value, []mark{{X: lower, Shape: "onward"}}
		}
		if s.Dropped {
			row.Value = "< " + short(s.Upper/s.gpus)
		} else if s.Rate == 0 {
			row.Value = "none"
		}
		for _, p := range s.Probes {
			if p.Rate > 0 {
				row.Marks = append(row.Marks, mark{X: x.at(p.Rate / s.gpus), Shape: shape[p.Verdict], Title: short(p.Rate) + "/s: " + p.Reason})
			}
		}
		b.Strips.Rows = append(b.Strips.Rows, row)
	}
	return b
}

func probeTable(probes []result.Finding) *table {
	t := plain.Table{Header: []string{"probe", "load", "requests", "time", "verdict", "why"}}
	for i, p := range probes {
		load := "rate " + short(p.Rate) + "/s"
		if p.Concurrency > 0 {
			load = "concurrency " + strconv.Itoa(p.Concurrency)
		}
		t.Add(strconv.Itoa(i+1), load, strconv.Itoa(p.Requests), report.Time(p.Elapsed), string(p.Verdict), p.Reason)
	}
	return newTable(t)
}
