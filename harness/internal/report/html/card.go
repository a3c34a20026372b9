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
)

// A card opens the page with an answer, one for each source.
type card struct {
	Class, Sign string
	// The answer is "Word: Claim Rider", where the claim is its first sentence.
	Word, Claim, Rider string
	Title, When        string
	Rows               []cardRow
}

// A cardRow is what must be read with an answer. Its further lines are folded.
type cardRow struct {
	Label       string
	Lines, More []string
}

// caveats labels what a verdict does not cover.
const caveats = "Take note"

// Warns reports whether the row must stand out, even beside a pass.
func (r cardRow) Warns() bool { return r.Label == caveats }

// cardLines is how many lines of a row show until it is opened.
const cardLines = 3

func newCard(class, answer string) card {
	c := card{Class: class, Sign: cmp.Or(map[string]string{string(result.Passed): "✓", string(result.Failed): "✗", neutral: "≡"}[class], "?")}
	c.Word, c.Claim, _ = strings.Cut(answer, ": ")
	if claim, rider, more := strings.Cut(c.Claim, ". "); more {
		c.Claim, c.Rider = claim+".", rider
	}
	return c
}

// Long reports whether the claim needs smaller type to be taken in at a glance.
func (c *card) Long() bool { return len(c.Claim) > 160 }

// neutral is the class of a card that has no verdict to give.
const neutral = "neutral"

func (c *card) add(label string, lines ...string) {
	row := cardRow{Label: label, Lines: lines}
	if len(lines) > cardLines+1 {
		row.Lines, row.More = lines[:cardLines], clip(lines[cardLines:], mostRows)
	}
	if len(lines) > 0 {
		c.Rows = append(c.Rows, row)
	}
}

// openCards is the most sources whose answers all show. Of more, the passes with nothing to note are folded.
const openCards = 4

// headOf returns a document with everything that precedes the sections.
func headOf(subjects []*subject) *document {
	doc := &document{}
	var simulated, terms []string
	for _, s := range subjects {
		doc.Verdicts, terms = append(doc.Verdicts, s.card()), plain.AppendNew(terms, s.terms())
		if s.Run.Simulated {
			simulated = append(simulated, s.label)
		}
	}
	// A pass at the top must not hide a failure further down.
	last := []string{string(result.Passed), neutral}
	slices.SortStableFunc(doc.Verdicts, func(a, b card) int { return slices.Index(last, a.Class) - slices.Index(last, b.Class) })
	var titles []string
	for _, v := range doc.Verdicts {
		titles = append(titles, v.Word+": "+v.Title)
	}
	doc.Title = some(titles)
	if len(subjects) > 1 {
		doc.Tally = tally(doc.Verdicts)
	}
	if len(subjects) > openCards {
		plainPass := func(c card) bool { return c.Class == string(result.Passed) && c.Rows == nil }
		doc.Passes = slices.DeleteFunc(slices.Clone(doc.Verdicts), func(c card) bool { return !plainPass(c) })
		doc.Verdicts = slices.DeleteFunc(doc.Verdicts, plainPass)
	}
	if !slices.ContainsFunc(subjects, func(s *subject) bool { return s.Surface == nil || !s.Surface.Contract.Predicted }) {
		doc.Simulated = "These figures are predicted by a fitted model. No server was measured at these loads."
	} else if len(simulated) == len(subjects) {
		doc.Simulated = "These figures come from a simulator. They say nothing about a real server."
	} else if simulated != nil {
		doc.Simulated, doc.Mixed = "The figures of "+some(simulated)+" say nothing about a real server.", true
	}
	if len(terms) > 1 {
		doc.Caution = "These runs may differ in workload, SLO or model. Check the setup of each before comparing their figures."
	}
	return doc
}

// tally sums up the cards of several sources in a sentence.
func tally(cards []card) string {
	counts := map[string]int{}
	for _, c := range cards {
		counts[c.Class]++
	}
	var parts []string
	rest := len(cards)
	for _, status := range []result.Outcome{result.Failed, result.Passed} {
		if n := counts[string(status)]; n > 0 {
			parts, rest = append(parts, fmt.Sprintf("%d %s", n, status)), rest-n
		}
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprintf("%d neither passed nor failed", rest))
	}
	return "Of " + plain.Count(len(cards), "run") + ", " + plain.List(parts) + "."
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

func (s *subject) card() card {
	if s.Surface != nil {
		return s.surfaceCard()
	}
	run, answer := s.Run, report.Answer(s.Run)
	c := newCard(string(run.Status), answer)
	c.Title, c.When = s.titled(report.Title(run)), run.Started.UTC().Format("2 Jan 2006, 15:04 UTC")

	// A gate that failed gives its reason below its comparisons. One that is undecided says here what would decide it.
	problems := slices.DeleteFunc(report.Outcome(run)[1:], func(p string) bool {
		return strings.Contains(answer, strings.TrimSuffix(p, ".")) || compared(s) && run.Gate.Outcome == result.Failed && p == run.Gate.Reason
	})
	problems = append(problems, s.deaths()...)
	if !slices.ContainsFunc(run.Loads, measured) {
		problems = append(problems, "Nothing was measured.")
	}
	if run.Status == result.Undecided && len(problems) == 0 {
		problems = append(problems, "The run could not decide. That is neither a pass nor a failure of the server.")
	}
	c.add("Details", problems...)
	if run.Status != result.Passed { // in a pass, they only tell where the limits lie
		c.add("Diagnosis", s.diagnoses()...)
	}
	c.add(caveats, report.Caveats(run)...)
	if s.label == "" {
		var contracts []string
		for _, l := range run.Loads {
			if l.Workload != "" {
				contracts = plain.AppendNew(contracts, report.Contract(l))
			}
		}
		c.add("Tested", contracts...)
		c.add("Terms", gloss(answer+strings.Join(contracts, " "))...)
	}
	return c
}

func (s *subject) surfaceCard() card {
	c := newCard(string(result.Undecided), "UNDECIDED: no load has a verdict.")
	if r := s.ranking; r != nil {
		tier, finding, _ := strings.Cut(report.Headline(r, r.Tiers[0]), ": ")
		c = newCard(neutral, "RANKING: under "+tier+", "+finding)
		if c.Rider == "" && len(r.Tiers) > 1 {
			c.Rider = "The results under " + plain.Count(len(r.Tiers)-1, "other limit") + " on TPOT are below."
		}
	}
	c.Title = cmp.Or(s.label, filepath.Base(s.Path))
	c.add("Details", s.deaths()...)
	if s.Surface.Contract.OriginUnknown {
		c.add(caveats, "The file does not say whether it was measured or simulated.")
	}
	if contract := s.Surface.Contract.String(); s.label == "" {
		c.add("Tested", strings.Split(contract, "\n")...)
		c.add("Terms", gloss(c.Claim+contract)...)
	}
	return c
}

// deaths returns a line for each server that died, unless the run has ended with that among its problems.
func (s *subject) deaths() (lines []string) {
	for _, c := range s.Run.Configs {
		if c.Error != "" && !slices.ContainsFunc(s.Run.Problems, func(p result.Problem) bool { return p.Detail == c.Error }) {
			lines = append(lines, report.Death(c))
		}
	}
	return lines
}

// diagnoses says why the loads that explain the verdict fell short.
func (s *subject) diagnoses() (lines []string) {
	for _, l := range s.troubled() {
		if l.Diagnosis != nil {
			lines = append(lines, report.LoadLabel(s.Run, l)+": "+l.Diagnosis.Text)
		}
	}
	return lines
}

func measured(l *result.Load) bool { return l.Summary != nil }
