package page

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/store"
)

// A verdict is the card that opens the page, one for each source.
type verdict struct {
	Class, Sign, Word string
	Title, When       string
	Reasons           []string // why it did not pass
	Findings          []string
	Diagnoses         []string
	Warnings          []string
	Setup             []string
}

// SetupSummary returns the line that stands for a long setup until it is opened, or "" for a short one.
func (v verdict) SetupSummary() string {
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
		v := s.verdict()
		v.Reasons, v.Findings, v.Warnings = clip(v.Reasons, mostRows), clip(v.Findings, cardLines), clip(v.Warnings, mostRows)
		doc.Verdicts, terms = append(doc.Verdicts, v), appendNew(terms, s.terms())
		if s.simulated() {
			simulated = append(simulated, s.label)
		}
	}
	// A pass at the top must not hide a failure further down.
	last := []string{string(store.Passed), "neutral"}
	slices.SortStableFunc(doc.Verdicts, func(a, b verdict) int { return slices.Index(last, a.Class) - slices.Index(last, b.Class) })
	var titles []string
	for _, v := range doc.Verdicts {
		titles = append(titles, strings.ToUpper(v.Word)+": "+v.Title)
	}
	doc.Title = some(titles)
	if len(simulated) == len(subjects) {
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
	if s.Run == nil {
		return s.Surface.Contract.String()
	}
	terms := []string{s.Run.Settings.Arrival.String()}
	for _, l := range s.Run.Loads {
		if server := s.Run.Config(l.Config).Server; server != nil && l.Workload != "" {
			terms = appendNew(terms, server.Model, report.Contract(l))
		}
	}
	slices.Sort(terms)
	return strings.Join(terms, "\n")
}

func (s *subject) verdict() (v verdict) {
	if s.Run != nil {
		v = s.runVerdict()
	} else {
		v = verdict{Class: "neutral", Sign: "≡", Word: "Ranking", Title: filepath.Base(s.Path), Setup: strings.Split(s.Surface.Contract.String(), "\n")}
		if s.label != "" {
			v.Title = s.label
		}
		if !s.Surface.Decided() {
			v.Class, v.Sign, v.Word, v.Reasons = string(store.Invalid), "?", "Undecided", []string{"No load has a verdict."}
		}
		if s.Surface.Contract.OriginUnknown {
			v.Warnings = []string{"The file does not say whether it was measured or simulated."}
		}
	}
	if s.Surface == nil {
		return v
	}
	if s.Surface.Decided() {
		for _, tier := range s.Surface.Contract.Tiers() {
			v.Findings = append(v.Findings, s.Surface.Headline(tier))
		}
	}
	for _, warning := range s.Surface.Warnings() {
		if _, cause, ok := strings.Cut(warning, " failed: "); !ok || !mentioned(v.Reasons, cause) {
			v.Warnings = append(v.Warnings, warning)
		}
	}
	return v
}

func (s *subject) runVerdict() verdict {
	run := s.Run
	v := verdict{
		Class: string(run.Status), Sign: "?", Word: string(run.Status), Title: s.titled(report.Title(run)),
		When: run.Started.UTC().Format("2 Jan 2006, 15:04 UTC"), Reasons: report.Outcome(run)[1:], Setup: report.Setup(run),
		Warnings: slices.Clone(run.Notes),
	}
	switch run.Status {
	case store.Passed:
		v.Sign = "✓"
	case store.Failed:
		v.Sign = "✗"
	case store.Invalid:
		v.Reasons = append(v.Reasons, "The run could not decide. That is neither a pass nor a failure of the server.")
	default:
		v.Reasons = append(v.Reasons, "The run did not reach its end, so it has no verdict. What follows is incomplete.")
	}
	if !slices.ContainsFunc(run.Loads, func(l *store.Load) bool { return l.Summary != nil }) {
		v.Reasons = append(v.Reasons, "Nothing was measured.")
	}
	for _, l := range troubled(run) {
		if l.Diagnosis != nil {
			v.Diagnoses = append(v.Diagnoses, report.LoadLabel(run, l)+": "+l.Diagnosis.Text)
		}
	}
	shown := cardLines / 2
	if run.Status == store.Passed { // they only tell where the limits lie
		shown = 1
	}
	if more := len(v.Diagnoses) - shown; more > 1 {
		v.Diagnoses = append(v.Diagnoses[:shown], fmt.Sprintf("%d more are among the remarks under All loads.", more))
	}
	for _, c := range run.Configs {
		if c.Error != "" && s.Surface == nil && !mentioned(v.Reasons, c.Error) { // a surface has its own warning
			v.Warnings = append(v.Warnings, c.Name+" failed: "+c.Error)
		}
	}
	v.Findings = slices.DeleteFunc(s.findings(), func(f string) bool { return mentioned(v.Reasons, f) })
	return v
}

// findings returns what a run found, apart from its ranking.
func (s *subject) findings() (lines []string) {
	run := s.Run
	for _, found := range searchesOf(s) {
		lines = append(lines, "Capacity of "+found.name+": "+found.words())
	}
	if run.Gate != nil {
		lines = append(lines, run.Gate.Reason)
	}
	if lines != nil || s.Surface != nil {
		return lines
	}
	for _, l := range run.Loads {
		if !l.Decided() || l.Probe {
			continue
		}
		line := report.LoadLabel(run, l) + ": " + l.Summary.Explain()
		if replies := l.Summary.Replies; replies != nil {
			line += "; " + report.Figure(replies.EndToEndRate) + " tok/s end to end"
		}
		lines = append(lines, line)
	}
	return lines
}

func mentioned(lines []string, text string) bool {
	return strings.Contains(strings.Join(lines, "\n"), text)
}
