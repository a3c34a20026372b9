package html

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	if !anyPoint(all, func(p *point) bool { return !p.Probe && p.requests > 0 }) {
		return sec
	}
	tiers := allTiers(all)
	for _, along := range axes() {
		for _, tier := range tiers {
			if g := newGrid(all, along, tier); len(g.Rows)*len(g.Columns) > 1 {
				sec.Blocks = append(sec.Blocks, block{Heading: tierName(all, tier), Grid: g, Half: len(tiers) > 1 && len(g.Columns) <= 8})
			}
		}
	}
	sec.Intro = "Each cell is the share of requests that met every limit. ✓ means enough, and ✗ too few."
	if anyPoint(all, func(p *point) bool {
		return slices.ContainsFunc(tiers, func(t slo.Tier) bool { return p.in(t) == result.Unsustained })
	}) {
		sec.Intro += " ▲ means enough, but the backlog kept growing, so the rate is not sustained."
	}
	if anyPoint(all, func(p *point) bool { return p.Decided() && p.Summary.Sustained == result.TooShort }) {
		sec.Intro += " ✓* is a pass that is not known to be sustained."
	}
	if anyPoint(all, func(p *point) bool {
		return slices.ContainsFunc(tiers, func(t slo.Tier) bool { return p.in(t) == result.Doubtful })
	}) {
		sec.Intro += " An invalid load is a fault of the measurement, and neither passes nor fails."
	}
	return sec
}

func newGrid(all []*series, along axis, tier slo.Tier) *grid {
	var columns []column
	cells := map[*series]map[column]cell{}
	for _, s := range all {
		cells[s] = map[column]cell{}
		for _, p := range s.points {
			if p.axis != along || p.Probe || !slices.Contains(p.SLO.AllTiers(), tier) {
				continue
			}
			at := column{x: p.x}
			for cells[s][at] != (cell{}) {
				at.nth++
			}
			columns, cells[s][at] = plain.AppendNew(columns, at), p.cell(tier)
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

func (p *point) cell(tier slo.Tier) cell {
	v := p.in(tier)
	c := cell{Class: "none", Text: string(v), Title: p.Name + ": " + string(v)}
	if v == result.Doubtful {
		c.Class, c.Sign, c.Title = "invalid", "?", c.Title+": "+cmp.Or(wording.Optional(p.tier(tier).Doubt), strings.Join(wording.Clauses(p.Summary.Doubts()), "; "))
	} else if p.Reason != "" {
		c.Title += ": " + p.Reason
	}
	if !v.Decided() {
		return c
	}
	figures := p.tier(tier)
	c.Text = report.Percent(figures.PassRate)
	switch {
	case v == result.Infeasible && figures.PassRate < 0.5:
		c.Class, c.Sign = "hopeless", "✗"
	case v == result.Infeasible:
		c.Class, c.Sign = "missed", "✗"
	case v == result.Unsustained:
		c.Class, c.Sign = "growing", "▲"
	case p.Summary.Sustained == result.TooShort:
		c.Class, c.Sign = "held", "✓*"
	default:
		c.Class, c.Sign = "held", "✓"
	}
	if p.Summary.Trials > 1 && figures.MissedTrials > 0 {
		c.Text += fmt.Sprintf(" (%d of %d trials missed)", figures.MissedTrials, p.Summary.Trials)
	}
	return c
}
