package html

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A search is one config's, under its name on the page.
type search struct {
	result.Capacity
	name   string
	gpus   float64
	chosen bool   // the answer names it
	winner bool   // and no other config may beat it
	inputs string // a clause on what its rate amounts to, for embeddings and rerank requests
}

// searchesOf returns the searches of the config that the answer names, and then the others by their rate per GPU.
func searchesOf(s *subject) (found []search) {
	best := verdict.BestSearched(s.Run, verdict.Goal{})
	for _, c := range s.Run.Capacity {
		own := search{Capacity: c, name: s.configName(c.Config), gpus: 1, inputs: report.PooledCapacity(s.Run, c)}
		if best != nil && best.Config == c.Config && s.label == "" && s.Run.Status != result.Running && s.Run.Status != result.Interrupted {
			own.chosen, own.winner = true, len(best.Contenders) == 0 && len(s.Run.Configs) > 1
		}
		if config := s.Run.Config(c.Config); config != nil && config.GPUs > 0 {
			own.gpus = config.GPUs
		}
		if c.Trial > 1 {
			own.name += fmt.Sprintf(" #%d", c.Trial)
		}
		found = append(found, own)
	}
	slices.SortStableFunc(found, bestFirst)
	return found
}

func bestFirst(a, b search) int {
	switch {
	case a.chosen == b.chosen:
		return cmp.Compare(b.RatePerGPU, a.RatePerGPU)
	case a.chosen:
		return -1
	}
	return 1
}

// words states the result.
func (s search) words() string {
	if s.Speed > 0 {
		return fmt.Sprintf("%s (%s times the trace's own speed)", s.Note+s.inputs, plain.Figure(s.Speed))
	}
	return s.Note + s.inputs
}

func capacitySection(subjects []*subject) section {
	sec := section{ID: "capacity", Title: "Capacity", Intro: "Each bar ends at the highest rate that the server kept up within the SLO. " +
		"The bracket runs from there to the lowest rate that failed or saturated the server."}
	var found []search
	var rest []block
	for _, s := range subjects {
		own := searchesOf(s)
		if own != nil {
			found, rest = append(found, own...), append(rest, choiceBlocks(s)...)
		}
		if predicted := report.PredictedTable(s.Run); len(predicted.Rows) > 0 {
			rest = append(rest, block{Heading: s.titled("Configs that were only predicted"), Table: newTable(predicted)})
		}
		if own != nil {
			rest = append(rest, block{Heading: s.titled("The searches as a table"), Folded: true, Table: newTable(report.CapacityTable(s.Run))})
		}
	}
	if found == nil {
		return sec
	}
	slices.SortStableFunc(found, bestFirst)
	sec.Blocks = append([]block{searchStrips(found)}, rest...)
	if probes := probeTable(found); probes != nil {
		sec.Blocks = append(sec.Blocks, block{Heading: "Every probe, and why it passed or failed", Folded: true, Table: probes})
	}
	return sec
}

// choiceBlocks says which config to take, how much of it, and what limits it.
func choiceBlocks(s *subject) []block {
	var commands []string
	for _, goal := range []verdict.Goal{{}, {TargetRate: s.Run.Settings.TargetRate}} {
		if best := verdict.BestSearched(s.Run, goal); best != nil {
			commands = append(commands, best.Command)
		}
	}
	b := block{Heading: s.label, Lead: paragraphs(report.Choice(s.Run, cmp.Or(s.GPUHourPrice, s.Run.Settings.GPUHourPrice)), commands...), Notes: s.limit()}
	if b.Lead == nil && b.Notes == nil {
		return nil
	}
	return []block{b}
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
	shape := map[result.Outcome]string{result.Passed: "circle", result.Failed: "cross", result.Undecided: "diamond"}
	b := block{Strips: &strips{XTitle: "Rate (requests/s per GPU)", X: x.ticks(x.at)}, Key: []keyEntry{
		{Label: "probe passed", Class: "plain", Shape: shape[result.Passed]},
		{Label: "probe failed", Class: "plain", Shape: shape[result.Failed]},
		{Label: "probe undecided", Class: "plain", Shape: shape[result.Undecided]},
		{Label: "bracket", Class: "bracket", Line: true},
	}}
	for _, s := range found {
		lower := x.at(s.RatePerGPU)
		row := strip{Label: s.name, Class: "search", Value: short(s.RatePerGPU), Note: report.GPUs(s.gpus) + "; " + s.words(), Spans: []span{{"bar", 0, lower}}}
		if s.winner {
			row.Class += " winner"
		}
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

func probeTable(found []search) *table {
	t := plain.Table{Header: []string{"config", "probe", "load", "requests", "time", "verdict", "why"}}
	for _, s := range found {
		for i, p := range s.Probes {
			load := "rate " + short(p.Rate) + "/s"
			if p.Concurrency > 0 {
				load = "concurrency " + strconv.Itoa(p.Concurrency)
			}
			t.Add(s.name, strconv.Itoa(i+1), load, strconv.Itoa(p.Requests), report.Time(p.Elapsed), string(p.Verdict), p.Reason)
		}
	}
	return newTable(t)
}
