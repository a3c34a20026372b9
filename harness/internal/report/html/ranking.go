package html

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func rankingSection(subjects []*subject) section {
	sec := section{ID: "ranking", Title: "Ranking", Intro: "Configs by their highest feasible rate per GPU. An = is a tie. " +
		"An arrow means at least this much, and an empty bar a load that was not sustained."}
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
	return &subject{Source: Source{Source: result.Source{Run: joint}}, ranking: verdict.Rank(joint)}
}

// rankingBlocks draws every tier on one scale.
func rankingBlocks(s *subject) (blocks []block) {
	best := 0.0
	for _, ranks := range s.ranking.Standings {
		if top := ranks[0].RatePerGPU; top != nil {
			best = max(best, *top)
		}
	}
	x := linear(0, best*1.05)
	for _, tier := range s.ranking.Tiers {
		b := block{Heading: s.titled(report.Headline(s.ranking, tier))}
		if ranks := s.ranking.Standings[tier]; ranks[0].Rate != nil {
			b.Strips = &strips{XTitle: "Highest feasible rate (requests/s per GPU)", X: x.ticks(x.at)}
			for _, rank := range ranks {
				b.Strips.Rows = append(b.Strips.Rows, rankStrip(rank, report.Place(rank, ranks), x))
			}
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func rankStrip(rank verdict.Standing, place string, x scale) strip {
	row := strip{Lead: place, Label: rank.Config.Name, Class: "neutral", Note: gpuCount(rank.Config.GPUs) + "; " + rank.Words}
	if rank.Rate == nil {
		return row
	}
	bar := span{Class: "bar", To: x.at(*rank.RatePerGPU)}
	row.Value = short(*rank.RatePerGPU)
	if rank.Place == 1 {
		row.Class = "best"
	}
	if rank.NotSustained {
		bar.Class = "bar hollow"
	}
	if rank.AtLeast() {
		row.Value, row.Marks = "≥ "+row.Value, []mark{{X: bar.To, Shape: "onward"}}
	}
	row.Spans = []span{bar}
	return row
}

func gpuCount(n float64) string {
	if n == 1 {
		return "1 GPU"
	}
	return short(n) + " GPUs"
}
