// Package report words the judgement of a run. [Compose] is the one place that chooses what to say, and it takes the outcome,
// the winner, the doubts and the costs from [verdict.Judge] alone. The packages text, markdown, html and junit print what it returns.
package report

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Detail is how much a document holds. The answer and the doubts are the same at every level.
type Detail int

// Each level has more than the one before it.
const (
	Brief   Detail = iota // the answer, the doubts and the remarks
	Screen                // what ends a run
	Review                // also the whole ranking and the terms that it was judged by
	Full                  // every load
	Graphic               // charts too
)

// Compose words a judgement of a run in any state.
func Compose(j *verdict.Judgement, detail Detail) *doc.Document {
	return subjects{newSubject(j, "", detail)}.compose(doc.Section{}, doc.Section{})
}

// Page is [Compose] with charts, and with timelines from the records. It judges at least one run, and overlays several.
// Only the last elements of their paths are shown, to tell them apart.
func Page(sources ...result.Source) (*doc.Document, error) {
	var all subjects
	for i, label := range labels(sources) {
		all = append(all, newSubject(verdict.Judge(sources[i].Run), label, Graphic))
	}
	timelines, err := all.timelines(sources)
	if err != nil {
		return nil, err
	}
	scenarios, err := all.scenarios(sources)
	if err != nil {
		return nil, err
	}
	return all.compose(timelines, scenarios), nil
}

func (all subjects) compose(timelines, scenarios doc.Section) *doc.Document {
	d, detail := all.head(), all[0].detail
	doubts := all.section("doubts", "Doubts", "", (*subject).doubts)
	remarks := all.section("remarks", "Remarks", "", (*subject).remarks)
	if detail == Brief {
		d.Sections = []doc.Section{doubts, remarks}
		return finish(d, figure.ColumnTerms)
	}
	if detail == Full && all[0].gated() {
		d.Digest = all[0].digest(d.Answers[0])
	}
	var series []*chart.Series
	changes := all.section("gate", "Changes", changesIntro, (*subject).changes)
	outputs := all.section("outputs", "Outputs", outputsIntro, (*subject).outputs)
	if detail == Graphic {
		series = all.series()
		if slices.ContainsFunc(all, (*subject).outputsDecide) {
			changes, outputs = outputs, changes
		}
	}
	d.Sections = []doc.Section{
		// What the answer rests on, and what could overturn it.
		changes,
		outputs,
		all.capacity(),
		all.merged().section("ranking", "Ranking", rankingIntro, (*subject).ranks),
		all.section("phases", "Phases", "", (*subject).phases),
		scenarios,
		all.section("results", "Results", "", (*subject).results),
		chart.Failures(series),
		doubts,
		// The rest, from the whole down to single requests.
		all.section("cost", "Cost", costIntro, (*subject).costs),
		chart.Latency(series),
		chart.PassRates(series),
		all.section("classes", "Classes and turns", "Each row is one part of a load.", (*subject).classes),
		all.section("sessions", "Sessions", "", (*subject).sessions),
		all.section("replicas", "Replicas", replicasIntro, (*subject).replicas),
		chart.Throughput(series),
		timelines,
		all.section("loads", "All loads", "", (*subject).allLoads),
		remarks,
		all.section("setup", "Setup", "", (*subject).setup),
	}
	if detail == Graphic && slices.ContainsFunc(all, func(s *subject) bool { return !figure.OnlyNonGenerative(s.loads) }) {
		return finish(d, figure.Terms) // its charts show more than its tables
	}
	return finish(d, figure.ColumnTerms)
}

// section has the blocks of each subject, under its label.
func (all subjects) section(id, title, intro string, of func(*subject) []doc.Block) doc.Section {
	sec := doc.Section{ID: id, Title: title, Intro: intro}
	for _, s := range all {
		for _, b := range of(s) {
			b.Heading = s.titled(b.Heading)
			sec.Blocks = append(sec.Blocks, b)
		}
	}
	return sec
}

// finish drops what is empty, and explains the terms that are left.
func finish(d *doc.Document, terms func(...plain.Table) []figure.Term) *doc.Document {
	var tables []plain.Table
	for i, sec := range d.Sections {
		d.Sections[i].Blocks = slices.DeleteFunc(sec.Blocks, doc.Block.Empty)
		for _, b := range d.Sections[i].Blocks {
			tables = append(tables, b.Table)
		}
	}
	d.Sections = slices.DeleteFunc(d.Sections, func(sec doc.Section) bool { return len(sec.Blocks) == 0 })
	for _, term := range terms(tables...) {
		d.Terms = append(d.Terms, doc.Term(term))
	}
	return d
}
