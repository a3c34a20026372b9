package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/surface"
)

// A grid is the map of pass rates in one tier: a row for each config and a column for each size of load.
type grid struct {
	Axis    axis
	Columns []string
	Rows    []gridRow
}

type gridRow struct {
	Name  string
	Cells []cell
}

// A cell says its verdict three times: by its class's colour, by a sign, and in a word for screen readers and hovering.
type cell struct{ Class, Sign, Text, Title string }

// A column holds, of each config, the nth load of a size. Only a suite of one's own has more than one.
type column struct {
	x   float64
	nth int
}

func gridSection(all []*series) section {
	sec := section{ID: "pass-rates", Title: "Pass rates"}
	if !anyPoint(all, func(p *point) bool { return !p.probe && p.requests > 0 }) {
		return sec
	}
	tiers := allTiers(all)
	for _, along := range axes() {
		for _, tier := range tiers {
			if g := newGrid(all, along, tier); len(g.Rows)*len(g.Columns) > 1 {
				sec.Blocks = append(sec.Blocks, block{Heading: tier.String(), Grid: g, Half: len(tiers) > 1 && len(g.Columns) <= 8})
			}
		}
	}
	sec.Intro = "The share of requests that met every limit: ✓ enough, ✗ too few, ▲ enough, but the backlog kept growing (not sustained)."
	if anyPoint(all, func(p *point) bool { return p.decided() && p.sustained == judge.TooShort }) {
		sec.Intro += " ✓* is a pass that is not known to be sustained."
	}
	if anyPoint(all, func(p *point) bool { return p.state == string(judge.Invalid) }) {
		sec.Intro += " An invalid load is a fault of the measurement, and neither passes nor fails."
	}
	return sec
}

func newGrid(all []*series, along axis, tier surface.Tier) *grid {
	var columns []column
	cells := map[*series]map[column]cell{}
	for _, s := range all {
		cells[s] = map[column]cell{}
		for _, p := range s.points {
			if p.axis != along || p.probe || !slices.Contains(tiersOf(p.slo), tier) {
				continue
			}
			at := column{x: p.x}
			for cells[s][at] != (cell{}) {
				at.nth++
			}
			columns, cells[s][at] = appendNew(columns, at), p.cell(tier)
		}
	}
	slices.SortFunc(columns, func(a, b column) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.nth, b.nth)) })

	g := &grid{Axis: along}
	for _, c := range columns {
		g.Columns = append(g.Columns, short(c.x))
	}
	for _, s := range all {
		if len(cells[s]) == 0 && len(s.points) > 0 { // its loads are of another kind
			continue
		}
		row := gridRow{Name: s.name}
		for _, c := range columns {
			row.Cells = append(row.Cells, cmp.Or(cells[s][c], cell{Class: "none", Text: "not run", Title: "not run"}))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func (p *point) cell(tier surface.Tier) cell {
	result := p.tiers[tier]
	c := cell{Text: report.Percent(result.passRate), Title: p.name + ": " + p.verdict(tier)}
	switch {
	case p.state == string(judge.Invalid):
		c.Class, c.Sign, c.Text = "invalid", "?", p.state
	case !p.decided():
		c.Class, c.Text = "none", p.state
	case !result.feasible && result.passRate < 0.5:
		c.Class, c.Sign = "hopeless", "✗"
	case !result.feasible:
		c.Class, c.Sign = "missed", "✗"
	case p.sustained == judge.NotHeld:
		c.Class, c.Sign = "growing", "▲"
	case p.sustained == judge.TooShort:
		c.Class, c.Sign = "held", "✓*"
	default:
		c.Class, c.Sign = "held", "✓"
	}
	if p.reason != "" {
		c.Title += ": " + p.reason
	}
	if p.trials > 1 && result.missedTrials > 0 {
		c.Text += fmt.Sprintf(" (%d of %d trials missed)", result.missedTrials, p.trials)
	}
	return c
}

// verdict returns the word that tables use.
func (p *point) verdict(tier surface.Tier) string {
	switch {
	case !p.decided():
		return p.state
	case !p.tiers[tier].feasible:
		return string(judge.Infeasible)
	case p.sustained == judge.NotHeld:
		return "not sustained"
	}
	return string(judge.Feasible)
}
