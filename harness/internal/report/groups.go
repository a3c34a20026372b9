package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// mostTurns is how many turns of a class are all shown on a screen.
const mostTurns = 10

const someTurnsNote = "Of long sessions, only some turns are shown, among them the last and the one with the lowest pass rate. report.html and run.json have them all."

// GroupTable returns a row for each class and turn of each load that has several.
func GroupTable(run *result.Run, loads []*result.Load) plain.Table {
	return groupTable(run, loads, func(groups []result.Group) []result.Group { return groups })
}

// groupBlock is [GroupTable] with only some turns of long sessions.
func groupBlock(run *result.Run, loads []*result.Load) block {
	b := block{table: groupTable(run, loads, someTurns)}
	if len(b.table.Rows) < len(GroupTable(run, loads).Rows) {
		b.lines = []string{someTurnsNote}
	}
	return b
}

// someTurns keeps turns 1, 2, 5, 10, 20, 50 and so on of a class that has many, with its last and its weakest.
func someTurns(groups []result.Group) (kept []result.Group) {
	for len(groups) > 0 {
		n := slices.IndexFunc(groups, func(g result.Group) bool { return g.Class != groups[0].Class })
		if n < 0 {
			n = len(groups)
		}
		weakest := result.Weakest(groups[:n])
		for i, g := range groups[:n] {
			round := slices.Contains([]string{"", "1", "2", "5"}, strings.TrimRight(strconv.Itoa(g.Turn), "0"))
			if n <= mostTurns || round || i == n-1 || g.Turn == weakest.Turn {
				kept = append(kept, g)
			}
		}
		groups = groups[n:]
	}
	return kept
}

func groupTable(run *result.Run, loads []*result.Load, choose func([]result.Group) []result.Group) plain.Table {
	loads = slices.DeleteFunc(slices.Clone(loads), func(l *result.Load) bool { return !measured(l) || len(l.Summary.Groups) < 2 })
	streamed := !OnlyNonGenerative(loads)
	pooled := slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Summary.NonGenerative != nil })
	sessions := slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Summary.Sessions != nil })
	type column struct {
		name  string
		shown bool
		cell  func(result.Group) string
	}
	columns := slices.DeleteFunc([]column{
		{"part", true, result.Group.Name},
		{"requests", true, func(g result.Group) string { return strconv.Itoa(g.Requests) }},
		{"mean prompt", sessions, meanPrompt},
		{"TTFT p50/95/99 ms", streamed, func(g result.Group) string { return Percentiles(g.TTFT) }},
		{"TPOT p50/95/99 ms", streamed, func(g result.Group) string { return Percentiles(g.TPOT) }},
		{"E2E p50/95/99 ms", pooled, groupE2E},
		{"cached", streamed, cachedShare},
		{"pass", true, func(g result.Group) string { return Percent(float64(g.Passed) / float64(g.Requests)) }},
	}, func(c column) bool { return !c.shown })

	t := plain.Table{Header: []string{"load"}}
	for _, c := range columns {
		t.Header = append(t.Header, c.name)
	}
	for _, l := range loads {
		for _, g := range choose(l.Summary.Groups) {
			row := []string{LoadLabel(run, l)}
			for _, c := range columns {
				row = append(row, c.cell(g))
			}
			t.Add(row...)
		}
	}
	return t
}

func meanPrompt(g result.Group) string {
	if g.InputTokens == 0 {
		return "-"
	}
	return strconv.Itoa(g.InputTokens / max(1, g.Requests-g.Failed))
}

func groupE2E(g result.Group) string {
	if g.E2E == nil {
		return "-"
	}
	return Percentiles(*g.E2E)
}

func cachedShare(g result.Group) string {
	if g.CachedTokens == 0 { // a server that reports no hits may still have had some
		return "-"
	}
	return Percent(float64(g.CachedTokens) / float64(max(1, g.InputTokens)))
}

// SessionNote says what [SessionTable] holds.
const SessionNote = "A session lasts from when its first turn is due until its last has ended, pauses included. It passes if every turn does. One with a failed turn is left out of the times."

// SessionTable returns a row for each load with conversations. One that was cut short has none, since its sessions were too.
func SessionTable(run *result.Run, loads []*result.Load) plain.Table {
	t := plain.Table{Header: []string{"load", "sessions", "mean turns", "session p50/95/99 s", "longest s", "failed", "pass"}}
	for _, l := range loads {
		if l.State != result.Completed || l.Summary.Sessions == nil {
			continue
		}
		s := l.Summary.Sessions
		seconds := result.Spread{P50: s.Time.P50 / 1000, P95: s.Time.P95 / 1000, P99: s.Time.P99 / 1000, Max: s.Time.Max / 1000}
		t.Add(LoadLabel(run, l), strconv.Itoa(s.Count), plain.Short(float64(s.Turns)/float64(s.Count)), Percentiles(seconds), seconds.Max.Number(),
			strconv.Itoa(s.Failed), Percent(float64(s.Passed)/float64(s.Count)))
	}
	return t
}

func sessionBlock(run *result.Run, loads []*result.Load) block {
	b := block{table: SessionTable(run, loads)}
	if len(b.table.Rows) > 0 {
		b.lines = []string{SessionNote}
	}
	return b
}
