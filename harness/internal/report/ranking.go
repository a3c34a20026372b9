package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const rankingIntro = "Configs are ranked by the highest rate per GPU at which they held the SLO. " +
	"Where two brackets overlap, either config may be the better one, so they share a range of ranks."

func (s *subject) leader() verdict.Standing { return s.Ranking.Standings[s.Ranking.Tiers[0]][0] }

// rankClaim words a ladder of rates: the best of several configs, or how far one got.
func (s *subject) rankClaim() statement {
	r, leader := s.Ranking, s.leader()
	said, name := statement{s.choice(*s.Best, 0)}, leader.Config.Name
	if !s.compares() && !s.Run.Surface {
		said[0] = s.reach(leader)
	}
	if len(s.tiers()) > 1 || s.Run.Surface { // the others may have other winners
		said[0] = "under " + s.tierName(r.Tiers[0]) + ", " + said[0]
	}
	if leader.Held == 0 {
		return said
	}
	if i := slices.IndexFunc(r.Rates, func(rate float64) bool {
		l := r.Load(name, rate)
		return l != nil && l.Required && !l.Holds()
	}); i >= 0 {
		said = append(said, name+" was not shown to hold the required "+s.rate(r.Rates[i]))
	} else if leader.NonMonotone {
		said = append(said, name+" missed the SLO at a lower rate")
	}
	if l := r.Load(name, leader.Held); l.TooShort() && !l.Required { // a required one is a burst
		said = append(said, "The load at "+s.rate(leader.Held)+" was too short to show the long run")
	}
	return said
}

// reach says how far the one config of a sweep got.
func (s *subject) reach(own verdict.Standing) string {
	r, required := s.Ranking, s.Run.Settings.MinRate
	text := s.who(own.Config.Name) + " held the SLO at "
	switch {
	case own.Held == required:
		text += "the required " + s.rate(required)
	case own.Held > required && r.Load(own.Config.Name, required).Holds():
		text += "the required " + s.rate(required) + " and up to " + plain.Short(own.Held)
	default:
		text += s.rate(own.Held)
	}
	switch {
	case own.Held == slices.Max(r.Rates):
		return text + ", the highest rate tried"
	case own.AtLeast():
		return text + ", and its limit above that is not known"
	case r.Load(own.Config.Name, own.Failed).Verdict() == result.Unsustained:
		text += ", but could not keep up with " + plain.Short(own.Failed)
	default:
		text += ", but not at " + plain.Short(own.Failed)
	}
	if own.Undecided != nil {
		text += ", and is undecided at " + span(plain.Each(own.Undecided, plain.Short))
	}
	return text
}

// ranks has each tier's choice, with its standings where configs compete. A screen has one table for all tiers.
func (s *subject) ranks() (blocks []doc.Block) {
	if !s.ranked() {
		return nil
	}
	r, brief := s.Ranking, doc.Block{}
	highest := 0.0 // so that all tiers are on one scale
	for _, standings := range r.Standings {
		for _, rank := range standings {
			highest = max(highest, rank.Score(), rank.Failed/rank.Config.GPUs)
		}
	}
	for i, tier := range s.tiers() {
		headline := doc.Paragraph{Text: "Under " + s.tierName(tier) + ", " + s.choice(r.Best[tier], slices.Index(r.Tiers, tier)) + "."}
		b := doc.Block{Heading: headline.Text, Text: s.aboutChoice(r.Best[tier])}
		answered := i == 0 && s.Best.Config != "" && s.compares()
		if !s.compares() { // the answer has its rate, though not per GPU
			answered = i == 0 && (s.Best.Config == "" || s.configs[0].GPUs == 1)
		}
		if !answered {
			brief.Text = append(brief.Text, headline)
		}
		brief.Text = append(brief.Text, b.Text...)
		if s.detail < Graphic {
			b.Table = standingsTable(r.Standings[tier])
			if answered && len(r.Tiers) == 1 {
				b.Heading = ""
			}
		} else {
			b.Strips, b.Key = chart.Brackets(standingRows(r.Standings[tier]), highest)
		}
		if i > 0 {
			b.Key = nil
		}
		blocks = append(blocks, b)
	}
	switch {
	case s.detail == Screen && s.compares():
		brief.Heading = "Requests/s per GPU, from the highest rate that held to the next that did not, and the rank (#) that this allows:"
		brief.Table = s.overview()
		return []doc.Block{brief}
	case !s.compares() && s.detail != Review:
		return []doc.Block{brief}
	}
	blocks[0].Notes = s.limit()
	return blocks
}

func standingsTable(standings []verdict.Standing) plain.Table {
	t := plain.Table{Header: []string{"rank", "config", "GPUs", "per GPU", "result"}}
	for _, rank := range standings {
		t.Add(place(rank), rank.Config.Name, plain.Short(rank.Config.GPUs), perGPU(rank), wording.Standing(rank))
	}
	return t
}

func standingRows(standings []verdict.Standing) (rows []chart.Bracket) {
	for _, rank := range standings {
		c := rank.Config
		row := doc.Strip{Lead: place(rank), Label: c.Name, Class: "neutral", Note: gpus(c.GPUs) + "; " + wording.Standing(rank)}
		if rank.Held > 0 && rank.Range == [2]int{1, 1} {
			row.Class = "best"
		}
		rows = append(rows, chart.Bracket{Strip: row, Held: rank.Score(), Limit: rank.Failed / c.GPUs})
	}
	return rows
}

// overview has all tiers in one table, with cells such as "0.2 to 0.3 (#1-2)".
func (s *subject) overview() plain.Table {
	t := plain.Table{Header: []string{"config", "GPUs"}}
	tiers := s.tiers()
	for _, tier := range tiers {
		t.Header = append(t.Header, s.tierName(tier))
	}
	for _, c := range s.configs {
		cells := []string{c.Name, plain.Short(c.GPUs)}
		for _, tier := range tiers {
			rank := s.Ranking.Of(c.Name, tier)
			cell := perGPU(rank)
			if rank.Place > 0 {
				cell += " (#" + place(rank) + ")"
			} else if rank.Held > 0 {
				cell += " (died)"
			}
			if rank.NonMonotone {
				cell += " non-monotone"
			}
			cells = append(cells, cell)
		}
		t.Add(cells...)
	}
	return t
}

// perGPU words a config's bracket in requests a second per GPU.
func perGPU(rank verdict.Standing) string {
	lower, upper := plain.Short(rank.Score()), plain.Short(rank.Failed/rank.Config.GPUs)
	switch {
	case rank.Config.NeverStarted():
		return "never started"
	case rank.Unknown():
		return "unknown"
	case rank.Held == 0:
		return "below " + upper
	case rank.AtLeast():
		return "at least " + lower
	}
	return lower + " to " + upper
}

// place formats the ranks that a config's bracket allows, such as "1" or "2-3".
func place(rank verdict.Standing) string {
	switch from, to := rank.Range[0], rank.Range[1]; {
	case rank.Place == 0:
		return "-"
	case from == to:
		return strconv.Itoa(from)
	default:
		return fmt.Sprintf("%d-%d", from, to)
	}
}
