package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const newSetting = "{{.Name}}: {{printf `%q against %q` .Now .Was}}"

// trendClauses holds the templates of a trend's notes.
var trendClauses = map[result.Kind]string{
	result.NamedTwice:   "Named more than once, and counted once: {{.Run}}",
	result.NotARun:      "Passed over, as holding no benchmark results: {{.Run}}",
	result.Undated:      "The runs are in the order given, because there is no date in {{.Run}}",
	result.NoBenchFile:  "{{.Run}}: it has no bench.txt",
	result.GoTestFailed: "{{.Run}}: go test failed, so its worst trials are missing",
	result.NoResults:    "{{.Run}} holds no benchmark results",
	result.Incomplete:   "{{.Run}} has the status {{printf `%q` .Name}}: only a complete, valid run can be compared",
	result.CopiedRun:    "Counted once: {{.Run}} holds the same trials as {{.Name}}",
	result.OldFormula: "Left out, with what depends on it: {{.Run}} has TPOT by the first release's formula, " +
		"which is too low for a server whose first events hold several tokens",
	result.ConfigRenamed: "The config of {{.Name}} changes its name, and its series go on: it becomes {{.Run}}",
	result.ConfigsTakeTurns: "The configs of {{.Name}} take turns, so each is a series of its own and none is held against another: " +
		"it has {{.Run}}",
	result.SetupChanged:  "{{.Run}} differs from the run before it in " + newSetting,
	result.NewSetup:      "{{.Load}} starts at {{.Run}}, and differs from setup 1 in " + newSetting,
	result.FirstMeasured: "{{.Load}} was first measured at {{.Run}}",
	result.LastMeasured:  "{{.Load}} was last measured at {{.Run}}",
	result.NotInRun:      "{{.Load}} is missing from {{.Run}}",
	result.NotInTrials:   "{{.Name}} of {{.Load}} is missing from trials of {{.Run}}",
	result.OtherLengths:  "Left out: {{.Run}}, where " + runLengths,
	result.ZeroLeftOut:   "Left out: {{.Run}}, where {{.Name}} of {{.Load}} fell to 0",
}

// trendNotes words a trend's findings. Those that are the same but for their run become one note, which lists the runs.
func trendNotes(findings []result.Finding) (notes []string) {
	unusable := []result.Kind{result.NoBenchFile, result.GoTestFailed, result.NoResults, result.Incomplete}
	single := append(unusable, result.CopiedRun, result.OldFormula, result.SetupChanged)
	for _, group := range lo.PartitionBy(findings, func(f result.Finding) result.Finding {
		if !slices.Contains(single, f.Kind) {
			f.Run, f.Config = "", ""
		}
		return f
	}) {
		f := group[0]
		f.Run = plain.List(lo.Map(group, func(each result.Finding, _ int) string {
			if f.Kind == result.ConfigRenamed || f.Kind == result.ConfigsTakeTurns {
				return fmt.Sprintf("%q at %s", each.Config, each.Run)
			}
			return each.Run
		}))
		notes = append(notes, plain.Line(lo.Ternary(slices.Contains(unusable, f.Kind), "Left out: ", "")+Clause(f)))
	}
	return notes
}

// Candidate words what a gate's stored candidate fell short of by itself.
func Candidate(g *result.Gate) string {
	return followedBy("the candidate's run did not pass by itself", g.OwnProblem)
}

// followedBy adds to a clause the problem of a stored run, as far as that is known.
func followedBy(clause string, f result.Finding) string {
	return strings.TrimSuffix(clause+": "+Clause(f), ": ")
}

// Comparison names a metric and the size of its change.
func Comparison(c result.Comparison) string {
	s := fmt.Sprintf("%s (%s to %s, threshold %s)", change(c), c.Value(c.Base), c.Value(c.ShownNew()), c.Allowed())
	if c.Note != "" {
		s += ", " + c.Note
	}
	return plain.Line(s)
}

// change is [Comparison] without the figures behind it.
func change(c result.Comparison) string {
	how := "unchanged"
	if c.Why.Kind == result.WorkShifted {
		how = strings.TrimLeft(c.Size(c.Change), "+-") + lo.Ternary(c.Change > 0, " higher", " lower")
	} else if c.Change != 0 {
		how = strings.TrimLeft(c.Size(c.Change), "+-") + lo.Ternary(c.Worse(), " worse", " better")
	}
	return c.Metric + " of " + c.Benchmark + " is " + how
}

// Change gives the size of one of a series' changes, such as "+15.0% (20 ms to 23 ms)".
func Change(s result.TrendSeries, c result.TrendChange) string {
	s.Relative = c.Relative
	return s.Size(c.Change) + " (" + s.Value(c.From) + " to " + s.Value(c.To) + ")"
}
