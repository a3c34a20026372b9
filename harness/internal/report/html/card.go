package html

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A card opens the page with a verdict, one for each source.
type card struct {
	Class, Sign, Word string
	Title, When       string
	Reasons           []string // why it did not pass
	Findings          []string
	Diagnoses         []string
	Warnings          []string
	Setup             []string
}

// SetupSummary returns the line that stands for a long setup until it is opened, or "" for a short one.
func (v card) SetupSummary() string {
	if len(v.Setup) <= cardLines/2 {
		return ""
	}
	return v.Setup[len(v.Setup)-1] // the workload and its SLO
}

// cardLines is how many lines of one kind a card shows.
const cardLines = 8

// headOf returns a document with everything that precedes the sections.
func headOf(subjects []*subject) *document {
	doc := &document{}
	var simulated, terms []string
	for _, s := range subjects {
		v := s.card()
		v.Reasons, v.Findings, v.Warnings = clip(v.Reasons, mostRows), clip(v.Findings, cardLines), clip(v.Warnings, mostRows)
		doc.Verdicts, terms = append(doc.Verdicts, v), plain.AppendNew(terms, s.terms())
		if s.Run.Simulated {
			simulated = append(simulated, s.label)
		}
	}
	// A pass at the top must not hide a failure further down.
	last := []string{string(result.Passed), "neutral"}
	slices.SortStableFunc(doc.Verdicts, func(a, b card) int { return slices.Index(last, a.Class) - slices.Index(last, b.Class) })
	var titles []string
	for _, v := range doc.Verdicts {
		titles = append(titles, strings.ToUpper(v.Word)+": "+v.Title)
	}
	doc.Title = some(titles)
	if !slices.ContainsFunc(subjects, func(s *subject) bool { return s.Surface == nil || !s.Surface.Contract.Predicted }) {
		doc.Simulated = "These figures are predicted by a fitted model. No server was measured at these loads."
	} else if len(simulated) == len(subjects) {
		doc.Simulated = "These figures come from a simulator. They say nothing about a real server."
	} else if simulated != nil {
		doc.Simulated, doc.Mixed = "The figures of "+some(simulated)+" say nothing about a real server.", true
	}
	if len(terms) > 1 {
		doc.Caution = "These sources may differ in workload, SLO or model. Check the setup of each before comparing their figures."
	}
	return doc
}

// terms returns what must agree for two subjects to be comparable.
func (s *subject) terms() string {
	if s.Surface != nil {
		return s.Surface.Contract.String()
	}
	terms := []string{s.Run.Settings.Arrival.String()}
	for _, l := range s.Run.Loads {
		if server := s.Run.Config(l.Config).Server; server != nil && l.Workload != "" {
			terms = plain.AppendNew(terms, server.Model, report.Contract(l))
		}
	}
	slices.Sort(terms)
	return strings.Join(terms, "\n")
}

func (s *subject) card() (v card) {
	if s.Surface == nil {
		v = s.runCard()
	} else {
		v = card{Class: "neutral", Sign: "≡", Word: "Ranking", Title: cmp.Or(s.label, filepath.Base(s.Path)), Setup: strings.Split(s.Surface.Contract.String(), "\n")}
		if !s.Run.Decided() {
			v.Class, v.Sign, v.Word, v.Reasons = string(result.Invalid), "?", "Undecided", []string{"No load has a verdict."}
		}
		if s.Surface.Contract.OriginUnknown {
			v.Warnings = []string{"The file does not say whether it was measured or simulated."}
		}
	}
	v.Warnings = append(v.Warnings, s.Run.Notes...)
	for _, c := range s.Run.Configs {
		// A run that has ended has its deaths among its problems.
		if c.Error != "" && !slices.Contains(s.Run.Problems, result.Problem{Status: result.Failed, Text: s.Run.Qualify(c.Name, c.Error)}) {
			v.Warnings = append(v.Warnings, report.Death(c))
		}
	}
	if s.ranking != nil {
		v.Findings = append(v.Findings, report.Headlines(s.ranking)...)
		v.Warnings = slices.Concat(v.Warnings, report.LoadFaults(s.Run, s.ranking), report.Cautions(s.Run, s.ranking))
	}
	return v
}

func (s *subject) runCard() card {
	run := s.Run
	v := card{
		Class: string(run.Status), Sign: "?", Word: string(run.Outcome()), Title: s.titled(report.Title(run)),
		When: run.Started.UTC().Format("2 Jan 2006, 15:04 UTC"), Reasons: slices.Concat(report.Outcome(run)[1:], report.Caveats(run)), Setup: report.Setup(run),
	}
	switch run.Status {
	case result.Passed:
		v.Sign = "✓"
	case result.Failed:
		v.Sign = "✗"
	case result.Invalid:
		v.Reasons = append(v.Reasons, "The run could not decide. That is neither a pass nor a failure of the server.")
	default:
		v.Reasons = append(v.Reasons, "The run did not reach its end, so it has no verdict. What follows is incomplete.")
	}
	if !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Summary != nil }) {
		v.Reasons = append(v.Reasons, "Nothing was measured.")
	}
	for _, l := range troubled(run) {
		if l.Diagnosis != nil {
			v.Diagnoses = append(v.Diagnoses, report.LoadLabel(run, l)+": "+l.Diagnosis.Text)
		}
	}
	shown := cardLines / 2
	if run.Status == result.Passed { // they only tell where the limits lie
		shown = 1
	}
	if more := len(v.Diagnoses) - shown; more > 1 {
		v.Diagnoses = append(v.Diagnoses[:shown], fmt.Sprintf("%d more are among the remarks under All loads.", more))
	}
	v.Findings = s.findings()
	return v
}

// findings returns what a run found, apart from its ranking.
func (s *subject) findings() (lines []string) {
	run := s.Run
	lines = report.Choice(run, cmp.Or(s.GPUHourPrice, run.Settings.GPUHourPrice))
	for _, found := range searchesOf(s) {
		lines = append(lines, "Capacity of "+found.name+": "+found.words())
	}
	if run.Gate != nil && run.Problems == nil { // otherwise it is among the reasons
		lines = append(lines, run.Gate.Reason)
	}
	if lines != nil || run.Gate != nil || s.ranking != nil {
		return lines
	}
	for _, l := range run.Loads {
		f, _ := verdict.Trial(run, l)
		if !l.Decided() || l.Probe || slices.ContainsFunc(run.Problems, func(p result.Problem) bool { return p.Text == f.Text }) {
			continue
		}
		line := report.LoadLabel(run, l) + ": " + l.Summary.Explain()
		if replies := l.Summary.Replies; replies != nil {
			line += "; " + plain.Figure(replies.EndToEndRate) + " tok/s end to end"
		}
		if pooled := l.Summary.Pooled; pooled != nil {
			line += "; " + plain.Figure(pooled.InputRate) + " inputs/s"
		}
		lines = append(lines, line)
	}
	return lines
}
