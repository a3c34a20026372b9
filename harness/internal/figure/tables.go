package figure

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// TooShortMark follows the verdict of a load that may or may not be sustained.
const TooShortMark = "*"

// Word returns what people are told of a verdict. Files for programs hold the verdict's own spelling.
func Word(v result.Verdict) string { return cmp.Or(words[v], string(v)) }

var words = map[result.Verdict]string{
	result.Feasible: "held", result.Infeasible: "missed", result.Unsustained: "fell behind", result.Doubtful: "undecided",
}

// A row is a load, or a part of one.
type row struct {
	names []string
	load  *result.Load
	part  summary // nil if nothing was measured
}

// table has a column for each of the figures that applies to any of the rows' loads.
func table(names []string, figures []Figure, rows []row) plain.Table {
	t := plain.Table{Header: names}
	for _, r := range rows {
		t.Add(r.names...)
	}
	for _, f := range figures {
		if !slices.ContainsFunc(rows, func(r row) bool { return f.appliesTo(r.load.Summary) && r.part.Requests > 0 }) {
			continue
		}
		t.Header = append(t.Header, f.Heading)
		always := f
		always.When = nil // that is asked of the load, and not of its part
		for i, r := range rows {
			cell := ""
			if f.appliesTo(r.load.Summary) {
				cell = always.cell(r.part)
			}
			t.Rows[i] = append(t.Rows[i], cell)
		}
	}
	return t
}

// LoadTable returns a row for each load. Its last column is the verdict.
func LoadTable(loads []*result.Load, label func(*result.Load) string) plain.Table {
	var rows []row
	var tiers []slo.Tier // every one that some load has
	for _, l := range loads {
		rows = append(rows, row{[]string{label(l)}, l, l.Summary})
		if l.Summary != nil && !unstreamed(l.Summary) {
			tiers = plain.AppendNew(tiers, l.SLO.AllTiers()...)
		}
	}
	t := table([]string{"load"}, loadTable, rows)
	add := func(heading string, cell func(*result.Load) string) {
		t.Header = append(t.Header, heading)
		for i, l := range loads {
			t.Rows[i] = append(t.Rows[i], cell(l))
		}
	}
	for _, tier := range tiers {
		heading := passRate.Heading
		if tier != 0 {
			heading += "@" + tier.Millis().Number() + "ms"
		}
		add(heading, func(l *result.Load) string { return passCell(l, slices.Index(l.SLO.AllTiers(), tier)) })
	}
	if slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Summary != nil && underLoad(l.Summary) }) {
		add(goodput.Heading, func(l *result.Load) string { return goodput.cell(l.Summary) })
	}
	add(verdictHeading, func(l *result.Load) string {
		if l.File != "" && l.SLO.Limits == (slo.Limits{}) && l.Holds() { // imported, and not yet judged
			return "no limit"
		}
		if l.TooShort() {
			return Word(l.Verdict()) + TooShortMark
		}
		return Word(l.Verdict())
	})
	return t
}

func passCell(l *result.Load, tier int) string {
	s := InTier(l.Summary, tier)
	switch {
	case s == nil:
		return ""
	case l.VerdictIn(tier) == result.Doubtful, l.VerdictIn(tier) == result.Unproven:
		return passRate.cell(s) + "?"
	}
	return passRate.cell(s)
}

// OnlyNonGenerative reports whether some loads sent embeddings or rerank requests, and nothing else.
func OnlyNonGenerative(loads []*result.Load) bool {
	only := func(l *result.Load) bool { return l.SLO.NonGenerative || l.Summary.OnlyNonGenerative() }
	other := func(l *result.Load) bool { return l.Summary != nil && !only(l) }
	return slices.ContainsFunc(loads, only) && !slices.ContainsFunc(loads, other)
}

// InTier returns the summary from which the figures of one tier are taken, or nil if s is nil or lacks the tier.
func InTier(s *result.Summary, tier int) *result.Summary {
	if s == nil || tier < 0 || tier >= len(s.Tiers) {
		return nil
	}
	return &result.Summary{Tiers: s.Tiers[tier:]}
}

// unknown stands for the failures of a group that the first release stored.
const unknown = -1

// InGroup returns the summary from which the figures of one of a load's groups are taken.
func InGroup(load *result.Summary, g result.Group) *result.Summary {
	s := part(g.Requests, g.Passed, g.Failed)
	s.InputTokens, s.CachedTokens, s.TTFT, s.TPOT = g.InputTokens, g.CachedTokens, g.TTFT, g.TPOT
	s.E2E = *cmp.Or(g.E2E, new(result.Series{}.Spread()))
	if g.E2E == nil && load.Failed > 0 {
		s.Failed = unknown
	}
	return s
}

func part(requests, passed, failed int) summary {
	tier := result.Tier{Score: result.Score{Passed: passed}, PassRate: ratio(passed, requests)}
	return &result.Summary{Requests: requests, Failed: failed, Tiers: []result.Tier{tier}}
}

// GroupTable returns a row for each class and turn of each load that has several.
// Unless all are asked for, it has only some turns of long sessions, among them the last and the weakest.
func GroupTable(loads []*result.Load, label func(*result.Load) string, all bool) plain.Table {
	var rows []row
	for _, l := range loads {
		if l.Summary == nil || len(l.Summary.Groups) < 2 {
			continue
		}
		for _, g := range l.Summary.Groups {
			if all || notable(g, l.Summary.Groups) {
				rows = append(rows, row{[]string{label(l), g.Name()}, l, InGroup(l.Summary, g)})
			}
		}
	}
	return table([]string{"load", "part"}, groupTable, rows)
}

// notable holds for turns 1, 2, 5, 10, 20, 50 and so on of a class that has more than fit a screen, and for its last and its weakest.
func notable(g result.Group, groups []result.Group) bool {
	const mostTurns = 10
	turns := slices.DeleteFunc(slices.Clone(groups), func(other result.Group) bool { return other.Class != g.Class })
	round := slices.Contains([]string{"", "1", "2", "5"}, strings.TrimRight(strconv.Itoa(g.Turn), "0"))
	return len(turns) <= mostTurns || round || g.Turn == turns[len(turns)-1].Turn || g.Turn == result.Weakest(turns).Turn
}

// NonGenerativeTable returns a row for the embeddings and rerank requests of each load that also generated text.
func NonGenerativeTable(loads []*result.Load, label func(*result.Load) string) plain.Table {
	var rows []row
	for _, l := range loads {
		if l.Summary != nil && hasNonGenerative(l.Summary) && generates(l.Summary) {
			own := l.Summary.NonGenerative
			s := part(own.Requests, own.Requests-own.Failed-own.Late, own.Failed)
			s.E2E, s.NonGenerative = own.E2E, own
			rows = append(rows, row{[]string{label(l)}, l, s})
		}
	}
	return table([]string{"embeddings and rerank in"}, nonGenerativeTable, rows)
}

// SessionTable returns a row for each load with conversations. One that was cut short has none, since its sessions were too.
func SessionTable(loads []*result.Load, label func(*result.Load) string) plain.Table {
	var rows []row
	for _, l := range loads {
		if l.State == result.Completed && hasSessions(l.Summary) {
			own := l.Summary.Sessions
			s := part(own.Count, own.Passed, own.Failed)
			s.Sessions = own
			rows = append(rows, row{[]string{label(l)}, l, s})
		}
	}
	return table([]string{"load"}, sessionTable, rows)
}
