package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// searches returns those of the chosen config, and then the others by their rate per GPU.
func (s *subject) searches() []result.Capacity {
	order := func(c result.Capacity) float64 {
		if s.Best != nil && c.Config == s.Best.Config {
			return math.Inf(1)
		}
		return c.RatePerGPU
	}
	return slices.SortedStableFunc(slices.Values(s.Run.Capacity), func(a, b result.Capacity) int { return cmp.Compare(order(b), order(a)) })
}

// searchClaim words a run of searches that passed.
func (s *subject) searchClaim() statement {
	best, searches := s.Best, s.Run.Capacity
	if best == nil || best.Config == "" {
		found := slices.DeleteFunc(slices.Clone(searches), func(c result.Capacity) bool { return c.Rate == 0 })
		return claim("%d of %d searches found a rate that holds the SLO", len(found), len(searches))
	}
	said := statement{s.choice(*best, 0)}
	if len(s.configs) == 1 {
		limit := "no higher rate was shown to be too much"
		if !slices.ContainsFunc(searches, func(c result.Capacity) bool { return c.Upper == 0 }) {
			highest := slices.MaxFunc(searches, func(a, b result.Capacity) int { return cmp.Compare(a.Upper, b.Upper) })
			limit = plain.Figure(highest.Upper) + " is too much"
		}
		said = claim("%s held the SLO at %s%s; %s", s.who(best.Config), s.perSecond(plain.Figure(best.Rate)), s.evidence(best.Rate), limit)
		if required := s.Run.RequiredRate(); required > 0 {
			said = append(said, "The required rate is "+s.rate(required))
		}
	}
	if best.TargetRate > 0 {
		said = append(said, s.sizing())
	}
	return said
}

// evidence continues a sentence with the probe that a search's rate rests on.
func (s *subject) evidence(rate float64) (text string) {
	for _, c := range s.Run.Capacity {
		for _, p := range c.Probes {
			if p.Long && p.Verdict == result.Passed && p.Rate == rate {
				text = " in a long probe of " + plain.Count(p.Requests, "request")
			}
		}
	}
	return text
}

// shortSearch says how one search fell short.
func (s *subject) shortSearch(f result.Finding) statement {
	if f.Kind == result.CapacityTooLow {
		return claim("%s did not hold the SLO %s", s.who(f.Config), s.requirement())
	}
	said := claim("the search could not tell whether %s holds the SLO %s", s.who(f.Config), s.requirement())
	for _, c := range s.Run.Capacity {
		rejudged := slices.Contains(c.Findings, result.Finding{Kind: result.OtherSLO})
		if c.Config == f.Config && c.Trial == f.Trial && c.BudgetSpent && !rejudged {
			said = append(said, capital(wording.Spent(c)))
		}
	}
	return said
}

// capacity draws the searches of all subjects on one scale, and then has what each subject found.
func (all subjects) capacity() doc.Section {
	sec := all.section("capacity", "Capacity", "Each bar ends at the rate that was shown to hold. "+
		"The bracket runs from there to the lowest rate that was shown to be too much.", (*subject).found)
	var rows []chart.Bracket
	for _, s := range all {
		for _, c := range s.searches() {
			n := s.Run.Config(c.Config).GPUs
			row := doc.Strip{Label: s.searchName(c), Class: "search", Note: gpus(n) + "; " + s.searchNote(c)}
			if s.label == "" && c.Config == s.Winner() {
				row.Class += " winner"
			}
			rows = append(rows, chart.Bracket{Strip: row, Held: c.RatePerGPU, Limit: c.Upper / n, GPUs: n, Probes: c.Probes})
		}
	}
	if all[0].detail == Graphic && rows != nil {
		if len(all) > 1 {
			slices.SortStableFunc(rows, func(a, b chart.Bracket) int { return cmp.Compare(b.Held, a.Held) })
		}
		strips, key := chart.Brackets(rows, 0)
		sec.Blocks = slices.Insert(sec.Blocks, 0, doc.Block{Strips: strips, Key: key})
	}
	return sec
}

func (s *subject) searchName(c result.Capacity) string {
	if c.Trial > 1 {
		return fmt.Sprintf("%s #%d", s.configName(c.Config), c.Trial)
	}
	return s.configName(c.Config)
}

// searchNote says what a search found, and what that amounts to for a trace, or for embeddings and rerank requests.
func (s *subject) searchNote(c result.Capacity) string {
	text := c.Note
	for i, l := range s.Run.Probes(c) {
		if i < len(c.Probes) && c.Probes[i].Rate == c.Rate && s.Run.Accepted(l) && l.Summary.NonGenerative != nil {
			// The probe's own rates include its drain, so they are scaled from the rate that it held.
			part, perRequest := l.Summary.NonGenerative, (c.Rate+l.Beside)/float64(l.Summary.Requests)
			text = c.Note + "; " + plain.Figure(c.Rate) + "/s is " + plain.Figure(perRequest*float64(part.Inputs)) + " inputs"
			if part.Tokens > 0 {
				text += " and " + plain.Figure(perRequest*float64(part.Tokens)) + " input tokens"
			}
			text += " a second"
		}
	}
	if c.Speed > 0 {
		text += ". That is " + plain.Figure(c.Speed) + " times the trace's own speed"
	}
	return text
}

// found has the searches, what the choice among them leaves open, and the configs that were only predicted.
func (s *subject) found() []doc.Block {
	searches := doc.Block{Table: plain.Table{Header: []string{"config", s.rateHeading(), "per GPU", "bound above", "probes", "time"}}}
	probes := plain.Table{Header: []string{"config", "probe", "load", "requests", "time", "outcome", "why"}}
	for _, c := range s.searches() {
		rate, perGPU := "-", "-"
		if c.Known() {
			rate, perGPU = plain.Figure(c.Rate), plain.Figure(c.RatePerGPU)
		}
		searches.Table.Add(s.searchName(c), rate, perGPU, optional(c.Upper), strconv.Itoa(len(c.Probes)), plain.Time(c.Elapsed))
		// Of many searches, a screen tells of those that the choice is between.
		contends := s.Best == nil || s.Best.Config == "" || s.Best.Config == c.Config || slices.Contains(s.Best.Contenders, c.Config)
		if contends || s.detail > Screen || len(s.Run.Capacity) <= mostNamed {
			searches.Notes = append(searches.Notes, "Capacity of "+c.Config+": "+s.searchNote(c))
		}
		for i, p := range c.Probes {
			load := "rate " + plain.Figure(p.Rate) + "/s"
			if p.Concurrency > 0 {
				load = "concurrency " + strconv.Itoa(p.Concurrency)
			}
			if p.Long {
				load += ", long"
			}
			outcome := cmp.Or(probeWords[p.Verdict], string(p.Verdict))
			probes.Add(s.searchName(c), strconv.Itoa(i+1), load, strconv.Itoa(p.Requests), plain.Time(p.Elapsed), outcome, p.Reason)
		}
	}
	choice := doc.Block{}
	if s.Best != nil && len(s.Run.Capacity) > 0 {
		choice.Text, choice.Notes = append(s.aboutChoice(*s.Best), s.effort()...), s.limit()
	}
	if s.detail < Graphic {
		return []doc.Block{searches, choice, {Table: s.predictedTable()}}
	}
	return []doc.Block{
		choice,
		{Heading: "Configs that were only predicted", Table: s.predictedTable()},
		{Heading: "The searches as a table", Folded: true, Table: searches.Table},
		{Heading: "Every probe, and why it held or did not", Folded: true, Table: probes},
	}
}

var probeWords = map[result.Outcome]string{result.Passed: "held", result.Failed: "did not hold"}

// predictedTable has a row for each config that was only predicted, the most per GPU first.
func (s *subject) predictedTable() plain.Table {
	configs := slices.DeleteFunc(slices.Clone(s.configs), func(c *result.Config) bool { return c.Predicted == nil })
	slices.SortStableFunc(configs, func(a, b *result.Config) int { return cmp.Compare(b.Predicted.Rate/b.GPUs, a.Predicted.Rate/a.GPUs) })
	t := plain.Table{Header: []string{"not measured", "predicted " + s.rateHeading(), "per GPU", "predicted from"}}
	for _, c := range configs {
		t.Add(c.Name, plain.Figure(c.Predicted.Rate), plain.Figure(c.Predicted.Rate/c.GPUs), c.Predicted.From)
	}
	return t
}

// effort says how much of a plan Tune measured, and how long that took.
func (s *subject) effort() []doc.Paragraph {
	if s.Run.Suite != result.TuneSuite {
		return nil
	}
	var searching, starting time.Duration
	starts, searched := 0, 0
	for _, c := range s.Run.Capacity {
		searching += c.Elapsed
		if c.Elapsed > 0 {
			searched++
		}
	}
	for _, c := range s.configs {
		for _, ready := range c.Ready {
			starts++
			starting += ready.Duration()
		}
	}
	text := fmt.Sprintf("Of %d configs, Tune measured %d and only predicted %d. That took %s of probes, and %s for %s.",
		len(s.Run.Settings.Candidates()), searched, len(s.Best.Predicted),
		plain.Time(searching), plain.Time(starting), plain.Count(starts, "start"))
	return []doc.Paragraph{{Text: text}}
}
