package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// legend explains the signs that need it.
var legend = map[string]string{
	"▲":  " ▲ means enough, but the backlog kept growing, so the load did not hold.",
	"✓*": " ✓* held, but was too short to show the long run.",
	"?":  " ? is undecided: the measurement had a fault, or its time ran out before it showed the long run.",
}

// PassRates draws a grid of pass rates for each tier.
func PassRates(all []*Series) doc.Section {
	sec := doc.Section{ID: "pass-rates", Title: "Pass rates"}
	if !anyPoint(all, func(p *point) bool { return !p.Probe && p.requests > 0 }) {
		return sec
	}
	intro := []string{"Each cell is the share of requests that met every limit. ✓ means enough, and ✗ too few."}
	var tiers []slo.Tier
	names := map[slo.Tier][]string{}
	for _, s := range all {
		for _, p := range s.points {
			for _, tier := range p.SLO.AllTiers() {
				tiers = plain.AppendNew(tiers, tier)
				names[tier] = plain.AppendNew(names[tier], s.run.TierName(p.Load, tier))
				intro = plain.AppendNew(intro, legend[p.cell(tier).Sign])
			}
		}
	}
	for _, along := range axes {
		for _, tier := range tiers {
			if g := newGrid(all, along, tier); len(g.Rows)*len(g.Columns) > 1 {
				b := doc.Block{Heading: strings.Join(names[tier], ", "), Grid: g, Half: len(tiers) > 1 && len(g.Columns) <= 8}
				sec.Blocks = append(sec.Blocks, b)
			}
		}
	}
	sec.Intro = strings.Join(intro, "")
	return sec
}

// A column holds, of each config, the nth load of a size. Only a suite of one's own has more than one.
type column struct {
	x   float64
	nth int
}

func newGrid(all []*Series, along axis, tier slo.Tier) *doc.Grid {
	var columns []column
	cells := map[*Series]map[column]doc.Cell{}
	for _, s := range all {
		cells[s] = map[column]doc.Cell{}
		for _, p := range s.points {
			if p.axis != along || p.Probe || !slices.Contains(p.SLO.AllTiers(), tier) {
				continue
			}
			at := column{x: p.x}
			for cells[s][at] != (doc.Cell{}) {
				at.nth++
			}
			columns = plain.AppendNew(columns, at)
			cells[s][at] = p.cell(tier)
		}
	}
	slices.SortFunc(columns, func(a, b column) int { return cmp.Or(cmp.Compare(a.x, b.x), cmp.Compare(a.nth, b.nth)) })

	g := &doc.Grid{Axis: string(along)}
	for _, c := range columns {
		g.Columns = append(g.Columns, short(c.x))
	}
	for _, s := range all {
		if len(cells[s]) == 0 && len(s.points) > 0 { // its loads are of another kind
			continue
		}
		row := doc.GridRow{Name: s.name}
		for _, c := range columns {
			row.Cells = append(row.Cells, cmp.Or(cells[s][c], doc.Cell{Class: "none", Text: "not run", Title: "not run"}))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

func (p *point) cell(tier slo.Tier) doc.Cell {
	v := p.in(tier)
	c := doc.Cell{Class: "none", Text: figure.Word(v), Title: p.Name + ": " + figure.Word(v)}
	if p.State != result.Completed {
		c.Title = wording.Load(p.Load)
		return c
	}
	index := slices.Index(p.SLO.AllTiers(), tier)
	figures := p.Summary.Tiers[index]
	switch {
	case v == result.Doubtful:
		c.Class, c.Sign = "undecided", "?"
		c.Title += ": " + cmp.Or(wording.Optional(figures.Doubt), strings.Join(wording.Clauses(p.Summary.Doubts()), "; "))
		return c
	case v == result.Unproven:
		c.Class, c.Sign = "undecided", "?"
		c.Title += ": " + wording.Optional(figures.Unproven)
	case v == result.Infeasible && figures.PassRate < 0.5:
		c.Class, c.Sign = "hopeless", "✗"
	case v == result.Infeasible:
		c.Class, c.Sign = "missed", "✗"
	case v == result.Unsustained:
		c.Class, c.Sign = "growing", "▲"
	case !p.Shows(index):
		c.Class, c.Sign = "held", "✓*"
	default:
		c.Class, c.Sign = "held", "✓"
	}
	c.Text = figure.Percent(figures.PassRate)
	if p.Summary.Trials > 1 && figures.MissedTrials > 0 {
		c.Text += fmt.Sprintf(" (%d of %d trials missed)", figures.MissedTrials, p.Summary.Trials)
	}
	return c
}
