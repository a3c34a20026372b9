package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Remarks returns the failures, doubts, diagnoses and notes of the loads, and last a line on the client's timing.
//
// Unless full, an optional load has its diagnosis and notes only if it is valid and no earlier one missed the SLO, and
// where configs compete, only the leader's has its diagnosis. A note that several loads have is then told once.
func Remarks(run *result.Run, loads []*result.Load, full bool) []string {
	var all remarks
	missed, leader := map[string]bool{}, ""
	if r := Ranked(run); !full && r != nil {
		leader = r.Best[r.Tiers[0]].Config
	}
	for _, l := range loads {
		label := LoadLabel(run, l)
		if l.State != result.Completed && (full || l.State == result.Stopped) {
			all.add(label, string(l.State)+": "+l.Reason)
		}
		if l.Summary == nil {
			continue
		}
		for _, f := range l.Summary.Failures {
			all.add(label, fmt.Sprintf("%d failed with %s: %s", f.Count, f.Kind, f.Example))
		}
		invalid := l.State == result.Completed && !l.Decided()
		if invalid && (full || !isProblem(run, l) && !all.join(label, wording.Summary(l.Summary))) {
			all.add(label, wording.Summary(l.Summary))
		}
		if full || l.Required || !missed[l.Config] && !invalid {
			if l.Diagnosis != nil && (leader == "" || l.Config == leader || l.Required) {
				all.add(label, l.Diagnosis.Text)
			}
			for _, note := range l.Summary.Notes() {
				if !verdict.Harmless(l, note) && (full || !all.join(label, wording.Clause(note))) {
					all.add(label, wording.Clause(note))
				}
			}
		}
		if m := l.Metrics; m != nil && m.AcceptedLength != nil {
			all.add(label, fmt.Sprintf("speculative decoding had a mean accepted length of %.2f tokens a step", *m.AcceptedLength))
		}
		missed[l.Config] = missed[l.Config] || l.Verdict() == result.Infeasible
	}
	return append(all.lines(), Timing(loads)...)
}

// isProblem reports whether what became of a load is among the reasons why the run did not pass.
func isProblem(run *result.Run, l *result.Load) bool {
	return slices.ContainsFunc(run.Problems, func(p result.Problem) bool { return p.Key() == l.Key() })
}

// A remark is about one load. Others may have one that differs only in its figures.
type remark struct {
	label, text, shape string
	others             []string
}

type remarks []remark

var figures = regexp.MustCompile(`[\d.]*\d`)

func shapeOf(text string) string { return figures.ReplaceAllString(text, "#") }

func (all *remarks) add(label, text string) {
	*all = append(*all, remark{label: label, text: text, shape: shapeOf(text)})
}

// join adds a load to another load's remark of the same shape, and reports whether there is one.
func (all *remarks) join(label, text string) bool {
	shape := shapeOf(text)
	i := slices.IndexFunc(*all, func(r remark) bool { return r.shape == shape && r.label != label })
	if i >= 0 {
		(*all)[i].others = plain.AppendNew((*all)[i].others, label)
	}
	return i >= 0
}

func (all *remarks) lines() (lines []string) {
	for _, r := range *all {
		line := r.label + ": " + r.text
		if len(r.others) > mostNamed {
			line += "; similarly in " + plain.Count(len(r.others), "more load")
		} else if len(r.others) > 0 {
			line += "; similarly in " + plain.List(r.others)
		}
		lines = append(lines, line)
	}
	return lines
}

// Timing sums up the notes on the client's own timing that could not have changed a verdict.
func Timing(loads []*result.Load) []string {
	var sent, read record.Millis
	noted := 0
	for _, l := range loads {
		if measured(l) && slices.ContainsFunc(l.Summary.Findings, func(note result.Finding) bool { return verdict.Harmless(l, note) }) {
			noted, sent, read = noted+1, max(sent, l.Summary.Lag.Max.Or(0)), max(read, l.Summary.LateRead)
		}
	}
	if noted == 0 {
		return nil
	}
	var sizes []string
	if sent > 0 {
		sizes = append(sizes, fmt.Sprintf("sent up to %v late", sent))
	}
	if read > 0 {
		sizes = append(sizes, fmt.Sprintf("read up to %v late", read))
	}
	return []string{"In " + plain.Count(noted, "load") + " the client " + strings.Join(sizes, " and ") + ", too little to decide a pass or a miss."}
}

// GoodputNote returns a line on why goodput is above the offered rate, if it is so in any of the loads.
func GoodputNote(run *result.Run, loads []*result.Load) []string {
	for _, l := range loads {
		if !measured(l) || !l.OpenLoop() || len(l.Summary.Tiers) == 0 {
			continue
		}
		offered := l.Summary.AchievedRate
		if l.Rate > 0 {
			offered = min(offered, l.Rate)
		}
		if plain.Round(l.Summary.Tiers[0].Goodput, 3) <= plain.Round(offered, 3) {
			continue
		}
		why := "a short load can end sooner than its rate implies."
		if l.Summary.Sessions != nil {
			why = "the rate counts sessions, while goodput counts each of their turns."
		}
		return []string{"Goodput is above the offered rate in " + LoadLabel(run, l) + " only because " + why}
	}
	return nil
}
