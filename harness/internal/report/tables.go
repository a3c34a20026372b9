package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// restsOnLoads reports whether the loads themselves are the evidence for the answer, rather than a gate, a search or a ranking.
func (s *subject) restsOnLoads() bool {
	return s.Run.Gate == nil && len(s.Run.Capacity) == 0 && !s.compares()
}

// repeats reports whether some load has several trials whose figures can be pooled, which those of unstreamed replies cannot.
func (s *subject) repeats() bool {
	return slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.Trial > 1 && l.Phase == nil }) &&
		!slices.ContainsFunc(s.loads, func(l *result.Load) bool { return measured(l) && l.Summary.Replies != nil })
}

// results has the table of loads. A page has it here only if the answer rests on it, and pools the trials.
func (s *subject) results() []doc.Block {
	if s.detail < Graphic {
		b := s.loadBlock(s.shown)
		if len(s.shown) < len(s.loads) && s.compares() {
			b.Heading = "The loads that decide this ranking (a run's summary.md has every load, and the likely cause of each miss):"
		}
		return []doc.Block{b}
	}
	if !s.restsOnLoads() {
		return nil
	}
	b := s.loadBlock(s.loads)
	if s.repeats() {
		pooled := lo.FlatMap(s.configs, func(c *result.Config, _ int) []*result.Load { return verdict.Loads(s.Run, c.Name) })
		b = s.loadBlock(pooled)
		b.Notes = append(b.Notes, "The latencies of a repeated load are the median of its trials. Its other figures cover all of them.")
	}
	b.Notes = append(b.Notes, s.limit()...)
	return []doc.Block{b}
}

// allLoads has every trial and probe that the results on a page do not show.
func (s *subject) allLoads() []doc.Block {
	if s.detail < Graphic || s.restsOnLoads() && !s.repeats() {
		return nil
	}
	b := s.loadBlock(s.loads)
	if len(s.Run.Capacity) > 0 {
		b.Heading, b.Folded = fmt.Sprintf("The figures of every probe (%d)", len(s.loads)), true
	} else if s.repeats() {
		b.Heading, b.Folded = fmt.Sprintf("The figures of every trial (%d)", len(s.loads)), true
	}
	return []doc.Block{b}
}

func (s *subject) loadBlock(loads []*result.Load) (b doc.Block) {
	loads = slices.DeleteFunc(slices.Clone(loads), isPhase)
	if !slices.ContainsFunc(loads, measured) {
		return b
	}
	var applied []*result.Load
	for _, l := range loads {
		tone := ""
		if l.Holds() {
			tone = "good"
		} else if l.Verdict().Decided() {
			tone = "bad"
		}
		applied, b.Tones = append(applied, s.Run.Applied(l)), append(b.Tones, tone)
	}
	b.Table = figure.LoadTable(applied, s.loadLabel)
	if slices.ContainsFunc(loads, (*result.Load).TooShort) {
		b.Notes = []string{figure.TooShortMark +
			" This load had a fixed length, and was too short to show the long run."}
	}
	if i := slices.IndexFunc(loads, goodputAboveRate); i >= 0 {
		why := "its time ends with the last reply, and not a whole gap after the last arrival."
		if loads[i].Summary.Sessions != nil {
			why = "the rate counts sessions, while goodput counts each of their turns."
		}
		b.Notes = append(b.Notes, "Goodput is above the offered rate in "+s.loadLabel(loads[i])+" only because "+why)
	}
	return b
}

// goodputAboveRate compares the figures as they are shown.
func goodputAboveRate(l *result.Load) bool {
	if !measured(l) || !l.OpenLoop() || l.Summary.Thin || len(l.Summary.Tiers) == 0 || l.Grows() && l.Summary.Sessions == nil {
		return false
	}
	offered := min(l.Summary.AchievedRate, cmp.Or(l.Offered(), l.Summary.AchievedRate))
	return plain.Round(l.Summary.Tiers[0].Goodput, 3) > plain.Round(offered, 3)
}

// classes has the parts of each load. Only a page has every turn of a long session.
func (s *subject) classes() []doc.Block {
	groups := doc.Block{Table: figure.GroupTable(s.shown, s.loadLabel, s.detail == Graphic)}
	if len(groups.Table.Rows) < len(figure.GroupTable(s.shown, s.loadLabel, true).Rows) {
		groups.Notes = []string{"Of long sessions, only some turns are shown, among them the last and the one with the lowest pass rate. " +
			"report.html and run.json have them all."}
	}
	return []doc.Block{{Table: figure.NonGenerativeTable(s.shown, s.loadLabel)}, groups}
}

func (s *subject) sessions() []doc.Block {
	return []doc.Block{{Table: figure.SessionTable(s.shown, s.loadLabel)}}
}

func withoutColumn(t plain.Table, column int) plain.Table {
	t.Header = slices.Delete(t.Header, column, column+1)
	for i, row := range t.Rows {
		t.Rows[i] = slices.Delete(row, column, column+1)
	}
	return t
}
