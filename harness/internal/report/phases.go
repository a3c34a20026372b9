package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func isPhase(l *result.Load) bool { return l.Phase != nil }

// noun returns what one of some loads is called.
func noun(loads []*result.Load) string {
	return lo.Ternary(len(loads) > 0 && lo.EveryBy(loads, isPhase), "phase", "load")
}

// named names one load within a sentence.
func (s *subject) named(l *result.Load) string {
	return "the " + noun([]*result.Load{l}) + " " + s.loadLabel(l)
}

// limitsKept says how the phases kept each kind of limit. Of many, it tells of the one that came nearest to it.
func (s *subject) limitsKept() (said statement) {
	outage, cut := s.worstDisruptions()
	toldElsewhere := map[*wording.Limit]*result.Load{wording.OutageLimit: outage, wording.CutLimit: cut}
	clauses := map[*result.Load][]string{}
	for _, limit := range wording.Limits {
		limited := lo.Filter(s.loads, func(l *result.Load, _ int) bool {
			return isPhase(l) && l.State == result.Completed && limit.Applies(l)
		})
		among := ""
		if len(limited) > mostNamed {
			among = fmt.Sprintf(" (the worst of %d)", len(limited))
			limited = []*result.Load{lo.MaxBy(limited, func(a, b *result.Load) bool { return limit.Used(a) > limit.Used(b) })}
		}
		for _, l := range lo.Without(limited, toldElsewhere[limit]) {
			clauses[l] = append(clauses[l], limit.Words(l)+among)
		}
	}
	for _, l := range s.loads {
		if clauses[l] != nil {
			said = append(said, "In "+s.named(l)+", "+strings.Join(clauses[l], "; "))
		}
	}
	return said
}

func (s *subject) tone(l *result.Load) string {
	if l.Holds() {
		return "good"
	}
	return lo.Ternary(result.OutcomeOf(verdict.Uncontested(verdict.Trial(s.Run, l))) == result.Failed, "bad", "")
}

// phases has the table of phases. A terminal gets the rows and the columns that it has room for.
func (s *subject) phases() []doc.Block {
	const mostOnScreen = 60
	var b doc.Block
	phases := lo.Filter(s.loads, func(l *result.Load, _ int) bool { return isPhase(l) })
	if !slices.ContainsFunc(phases, measured) {
		return nil
	}
	if all := len(phases); all > mostOnScreen && s.detail == Screen {
		phases = slices.DeleteFunc(phases, func(l *result.Load) bool { return l.Holds() || !measured(l) })
		b.Notes = []string{fmt.Sprintf("Of %d phases, those that held or were skipped are only in summary.md.", all)}
	}
	b.Table, b.Tones = figure.PhaseTable(phases, s.loadLabel), plain.Each(phases, s.tone)
	b.Table.Header[1] = s.rateHeading()
	for _, heading := range []string{"action", "length", "TPOT p95 ms"} {
		tooWide := slices.ContainsFunc(strings.Split(b.Table.String(), "\n"), func(line string) bool { return len(line) > plain.Width })
		if column := slices.Index(b.Table.Header, heading); s.detail < Full && tooWide && column >= 0 {
			b.Table = withoutColumn(b.Table, column)
		}
	}
	if slices.ContainsFunc(phases, func(l *result.Load) bool { return l.Phase.Recovers() }) {
		b.Notes = append(b.Notes, "Where a phase has time to recover, its pass rate, latencies and failures are those after that time.")
	}
	return []doc.Block{b}
}

// scenarios draws each time that a scenario was sent, or as many as a page has room for, starting with those that fell short.
func (all subjects) scenarios(sources []result.Source) (doc.Section, error) {
	sec := doc.Section{ID: "scenarios", Title: "Phases over time", Intro: "The phases stand above each chart: " +
		"green if they held, red if they failed, and otherwise grey. A request is drawn at the time at which it was due."}
	for i, s := range all {
		sent := lo.Filter(s.loads, func(l *result.Load, _ int) bool { return isPhase(l) && measured(l) && l.Phase.To > l.Phase.From })
		scenarios := lo.PartitionBy(sent, func(l *result.Load) result.Key { return result.Key{Config: l.Config, Trial: l.Trial} })
		short, rest := lo.FilterReject(scenarios, func(phases []*result.Load, _ int) bool {
			return slices.ContainsFunc(phases, func(l *result.Load) bool { return verdict.Trial(s.Run, l) != nil })
		})
		drawn := lo.Slice(append(short, rest...), 0, max(2, mostTimelines/len(all)))
		blocks, err := chart.Scenarios(sources[i], drawn, s.tone)
		if err != nil {
			return sec, err
		}
		for n, b := range blocks {
			if first := drawn[n][0]; len(scenarios) > 1 {
				b.Heading = s.Run.Qualify(first.Config, fmt.Sprint("trial ", first.Trial))
			}
			b.Heading = s.titled(b.Heading)
			sec.Blocks = append(sec.Blocks, b)
		}
		if more := len(scenarios) - len(drawn); more > 0 {
			sec.Blocks = append(sec.Blocks, doc.Block{Notes: []string{s.titled("Only the table has " + plain.Count(more, "more trial") + ".")}})
		}
	}
	return sec, nil
}
