package html

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// restsOnLoads reports whether the loads themselves are the evidence for the answer, rather than a gate, a search or a ranking.
func (s *subject) restsOnLoads() bool {
	return s.Run.Gate == nil && len(s.Run.Capacity) == 0 && (s.ranking == nil || len(s.Run.Configs) == 1)
}

// repeats reports whether some load has several trials whose figures can be pooled, which those of unstreamed replies cannot.
func (s *subject) repeats() bool {
	return slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.Trial > 1 }) && !s.unstreamed()
}

// unstreamed reports whether some load asked for its replies whole.
func (s *subject) unstreamed() bool {
	return slices.ContainsFunc(s.loads, func(l *result.Load) bool { return measured(l) && l.Summary.Replies != nil })
}

func resultSection(subjects []*subject) section {
	sec := section{ID: "results", Title: "Results", Intro: "Each row is one load. It is feasible if enough of its requests met the SLO."}
	for _, s := range subjects {
		if !s.restsOnLoads() || !slices.ContainsFunc(s.loads, measured) {
			continue
		}
		loads := s.loads
		if s.repeats() {
			loads = nil
			for _, c := range s.Run.Configs {
				loads = append(loads, verdict.Loads(s.Run, c.Name)...)
			}
		}
		b := s.loadBlock(loads)
		if s.repeats() {
			b.Notes = append(b.Notes, "The latencies of a repeated load are the median of its trials. Its other figures cover all of them.")
		}
		if r := s.ranking; r != nil && (len(r.Tiers) > 1 || s.Run.Configs[0].GPUs != 1) { // otherwise the answer says it all
			b.Lead = paragraphs(report.Headlines(r))
		}
		b.Notes = append(b.Notes, s.limit()...)
		sec.Blocks = append(sec.Blocks, b)
	}
	return sec
}

// limit says what kept the best config of a run that passed from holding more, if that is known.
func (s *subject) limit() []string {
	for _, l := range s.troubled() {
		if s.Run.Status == result.Passed && l.Diagnosis != nil && l.Config == s.configs[0].Name {
			return []string{"Why " + report.LoadLabel(s.Run, l) + " fell short. " + l.Diagnosis.Text}
		}
	}
	return nil
}

func (s *subject) loadBlock(loads []*result.Load) block {
	if s.Surface != nil {
		return tableBlock(s, surfaceTable(s))
	}
	b := tableBlock(s, report.LoadTable(s.Run, loads))
	b.Table.leadWithVerdicts(loads)
	if slices.ContainsFunc(loads, (*result.Load).TooShort) {
		b.Notes = []string{"* This load was too short to tell whether the server can keep that rate up. Send more requests, or run Capacity."}
	}
	b.Notes = append(b.Notes, report.GoodputNote(s.Run, s.loads)...)
	return b
}

// leadWithVerdicts moves the last column of a table of loads beside their names, where a phone shows it, and colours it.
func (t *table) leadWithVerdicts(loads []*result.Load) {
	lead := func(row []tableCell) []tableCell {
		last := len(row) - 1
		return slices.Concat(row[:1], row[last:], row[1:last])
	}
	t.Header = lead(t.Header)
	for i, row := range t.Rows {
		t.Rows[i] = lead(row)
		if l := loads[i]; l.Holds() {
			t.Rows[i][1].Class = "good"
		} else if l.Decided() {
			t.Rows[i][1].Class = "bad"
		}
	}
}

// loadSection has every trial and probe that the results do not show, and every remark.
func loadSection(subjects []*subject) section {
	sec := section{ID: "loads", Title: "Remarks"}
	for _, s := range subjects {
		if slices.ContainsFunc(s.loads, measured) && (s.repeats() || !s.restsOnLoads()) {
			b := s.loadBlock(s.loads)
			if unit := "trial"; s.repeats() || len(s.Run.Capacity) > 0 {
				if len(s.Run.Capacity) > 0 {
					unit = "probe"
				}
				b.Heading, b.Folded = s.titled(fmt.Sprintf("The figures of every %s (%d)", unit, len(s.loads))), true
			}
			sec.Title, sec.Blocks = "All loads", append(sec.Blocks, b)
		}
		if s.Surface != nil {
			continue
		}
		timing := report.Timing(s.loads) // which is among the doubts
		if remarks := slices.DeleteFunc(report.Remarks(s.Run, s.loads, true), func(r string) bool { return slices.Contains(timing, r) }); len(remarks) > 0 {
			sec.Blocks = append(sec.Blocks, block{Heading: s.titled(fmt.Sprintf("What was noted in each load (%d)", len(remarks))), List: clip(remarks, mostRows), Folded: len(remarks) > openLines})
		}
	}
	return sec
}

// surfaceTable is the load table of a surface that has no run beside it.
func surfaceTable(s *subject) plain.Table {
	tiers := s.Surface.Ranking.Tiers
	t, metrics := plain.Table{Header: []string{"config", "req/s offered", "requests"}}, []slo.Metric{slo.TTFT, slo.TPOT}
	if onlyNonGenerative(s.series) {
		metrics = []slo.Metric{slo.E2E}
	}
	for _, m := range metrics {
		t.Header = append(t.Header, m.String()+" p50/95/99 ms")
	}
	for _, tier := range tiers {
		t.Header = append(t.Header, "pass, "+s.Surface.Ranking.SLO.TierName(tier))
	}
	for _, own := range s.series {
		for _, p := range own.points {
			row := []string{p.Config, short(p.x), strconv.Itoa(p.requests)}
			for _, m := range metrics {
				row = append(row, report.Percentiles(*p.Summary.Spread(m)))
			}
			for _, tier := range tiers {
				c := p.cell(tier)
				row = append(row, strings.TrimSpace(c.Text+" "+c.Sign))
			}
			t.Add(row...)
		}
	}
	return t
}
