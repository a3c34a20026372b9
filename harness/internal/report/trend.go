package report

import (
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Trend words the decision on a series of runs.
func Trend(v *result.Trend, detail Detail) *doc.Document {
	a := doc.Answer{Outcome: string(v.Outcome), Claim: sentence(v.Reason), Title: "Trend"}
	if len(v.Runs) > 0 && !v.Runs[0].Date.IsZero() && !v.Runs[len(v.Runs)-1].Date.IsZero() {
		a.When = v.Runs[0].Date.Format("2 Jan 2006") + " to " + v.Runs[len(v.Runs)-1].Date.Format("2 Jan 2006")
	}
	d, notes := &doc.Document{Answers: []doc.Answer{a}}, v.Notes
	if v.Simulated {
		d.Simulated = "Some or all of these figures come from a simulator. Those say nothing about a real server."
		notes = append(slices.Clip(notes), d.Simulated)
	}
	d.Sections = []doc.Section{trendSection(v, detail), {ID: "doubts", Title: "Doubts", Blocks: []doc.Block{{List: notes}}}}
	if detail == Graphic {
		return finish(d, figure.Terms)
	}
	return finish(d, figure.ColumnTerms)
}

// AddTrend opens the page of overlaid runs with their trend. They need not be meant as a series, so its verdict stays out of theirs.
func AddTrend(page *doc.Document, v *result.Trend) {
	if v.Outcome == result.Failed && v.Why.Kind != result.LastRunFailed {
		page.Tally += " Taken as a series, they got worse over time."
	}
	sec := trendSection(v, Graphic)
	own := doc.Block{Heading: "Trend " + string(v.Outcome) + ": " + v.Reason, List: v.Notes}
	sec.Blocks = slices.Insert(slices.DeleteFunc(sec.Blocks, doc.Block.Empty), 0, own)
	page.Sections = slices.Insert(page.Sections, 0, sec)
}

func trendSection(v *result.Trend, detail Detail) doc.Section {
	sec := doc.Section{ID: "trend", Title: "Over time", Blocks: []doc.Block{{Table: trendChanges(v)}, {Table: trendTable(v)}}}
	if detail < Graphic {
		return sec
	}
	runs := plain.Table{Header: []string{"run", "date", "version"}}
	for _, r := range v.Runs {
		date := ""
		if !r.Date.IsZero() {
			date = r.Date.Format("2006-01-02 15:04 UTC")
		}
		runs.Add(r.Name, date, r.Version)
	}
	// What did not pass comes first, so that the bound on charts never hides it.
	series := slices.SortedStableFunc(slices.Values(v.Series), func(a, b result.TrendSeries) int { return worstFirst(a.Outcome, b.Outcome) })
	charts, intro := chart.Trend(v.Runs, series)
	sec.Intro = intro
	sec.Blocks = slices.Concat([]doc.Block{{Heading: "Changes", Table: trendChanges(v)}}, charts, []doc.Block{
		{Heading: "All metrics", Folded: true, Table: trendTable(v)},
		{Heading: "All runs", Folded: true, Table: runs},
	})
	return sec
}

// trendTable has a row for each series, in their order.
func trendTable(v *result.Trend) plain.Table {
	table := plain.Table{Header: []string{"benchmark", "metric", "runs", "base", "now", "change", "threshold", "outcome"}}
	for _, s := range v.Series {
		outcome := loud(s.Outcome)
		if s.Since != "" {
			outcome += ", worse since " + s.Since
		}
		if s.Note != "" {
			outcome += " (" + s.Note + ")"
		}
		table.Add(s.Benchmark, s.Metric, strconv.Itoa(len(s.Points)), s.Value(s.Base), s.Value(s.New), s.Size(s.Change), s.Allowed(), outcome)
	}
	return table
}

// trendChanges has a row for each change of each series, oldest first.
func trendChanges(v *result.Trend) plain.Table {
	table := plain.Table{Header: []string{"at run", "benchmark", "metric", "change", "kind"}}
	for i, run := range v.Runs {
		for _, s := range v.Series {
			for _, c := range s.Changes {
				direction := "better"
				if c.Worse {
					direction = "worse"
				}
				if c.Run == i {
					table.Add(run.Label(), s.Benchmark, s.Metric, wording.Change(s, c), string(c.Kind)+", "+direction)
				}
			}
		}
	}
	return table
}
