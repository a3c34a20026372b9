package html

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func rankingSection(subjects []*subject) section {
	sec := section{ID: "ranking", Title: "Ranking", Intro: "Configs are ranked by the highest rate per GPU at which they held the SLO. " +
		"Where two brackets overlap, either config may be the better one, so they share a range of ranks."}
	ranked := slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return s.ranking == nil })
	if len(ranked) > 1 && !slices.ContainsFunc(ranked, func(s *subject) bool { return s.contract() != ranked[0].contract() }) {
		ranked = []*subject{merge(ranked)}
	}
	for _, s := range ranked {
		if len(s.Run.Configs) > 1 {
			sec.Blocks = append(sec.Blocks, rankingBlocks(s)...)
		}
	}
	return sec
}

// contract returns what must agree for the configs of two sweeps to be ranked together.
func (s *subject) contract() string {
	if s.Surface != nil {
		return fmt.Sprint(s.Surface.Contract, s.ranking.Tiers, s.ranking.Rates)
	}
	return fmt.Sprint(surface.ContractOf(s.Run, s.ranking), s.ranking.Tiers, s.ranking.Rates)
}

// merge ranks the configs of several sweeps together.
func merge(subjects []*subject) *subject {
	joint := &result.Run{Suite: result.SweepSuite, Settings: subjects[0].Run.Settings}
	for _, s := range subjects {
		for _, c := range s.Run.Configs {
			renamed := *c
			renamed.Name = s.configName(c.Name)
			joint.Configs = append(joint.Configs, &renamed)
		}
		for _, l := range s.Run.Loads {
			renamed := *l
			renamed.Config, renamed.SLO = s.configName(l.Config), joint.Settings.SLO // the same limits, perhaps in other words
			joint.Loads = append(joint.Loads, &renamed)
		}
	}
	ranking := verdict.Rank(joint)
	for tier, best := range ranking.Best {
		best.Command = "" // no one plan has these configs
		ranking.Best[tier] = best
	}
	return &subject{Source: Source{Source: result.Source{Run: joint}}, ranking: ranking}
}

// rankingBlocks draws every tier on one scale.
func rankingBlocks(s *subject) (blocks []block) {
	highest := 0.0
	for _, ranks := range s.ranking.Standings {
		for _, rank := range ranks {
			highest = max(highest, rank.Score(), rank.Failed/rank.Config.GPUs)
		}
	}
	x := linear(0, highest*1.05)
	for _, tier := range s.ranking.Tiers {
		b := block{Heading: s.titled(report.Headline(s.ranking, tier))}
		if ranks := s.ranking.Standings[tier]; ranks[0].Held > 0 {
			b.Strips = &strips{XTitle: "Rate (requests/s per GPU)", X: x.ticks(x.at)}
			if !slices.ContainsFunc(blocks, func(b block) bool { return b.Key != nil }) {
				b.Key = []keyEntry{
					{Label: "held the SLO", Class: "held", Line: true},
					{Label: "bracket, up to the rate that failed", Class: "bracket", Line: true},
					{Label: "no higher rate was shown to fail", Class: "pending", Shape: "onward"},
				}
			}
			for _, rank := range ranks {
				b.Strips.Rows = append(b.Strips.Rows, rankStrip(rank, x))
			}
		}
		if blocks == nil && len(s.configs) > 0 {
			b.Notes = s.limit()
		}
		b.After = paragraphs(report.Separation(s.ranking, tier), s.ranking.Best[tier].Command)
		blocks = append(blocks, b)
	}
	return blocks
}

func rankStrip(rank verdict.Standing, x scale) strip {
	row := strip{Lead: report.Place(rank), Label: rank.Config.Name, Class: "neutral", Note: report.GPUs(rank.Config.GPUs) + "; " + wording.Standing(rank)}
	if rank.Held == 0 {
		return row
	}
	lower := x.at(rank.Score())
	row.Value, row.Spans = short(rank.Score()), []span{{"bar", 0, lower}}
	if rank.Range == [2]int{1, 1} {
		row.Class = "best"
	}
	if rank.AtLeast() {
		row.Value, row.Marks = "≥ "+row.Value, []mark{{X: lower, Shape: "onward"}}
	} else {
		row.Spans = append(row.Spans, span{"range", lower, x.at(rank.Failed / rank.Config.GPUs)})
	}
	return row
}
