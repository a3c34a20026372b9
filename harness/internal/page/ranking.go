package page

import (
	"encoding/json"
	"slices"

	"github.com/slobench/slobench/harness/internal/surface"
)

func rankingSection(subjects []*subject) (section, error) {
	sec := section{ID: "ranking", Title: "Ranking", Intro: "Configs by their highest feasible rate per GPU. An = is a tie. " +
		"An arrow means at least this much, and an empty bar a load that was not sustained."}
	ranked := slices.DeleteFunc(slices.Clone(subjects), func(s *subject) bool { return s.Surface == nil || !s.Surface.Decided() })
	if len(ranked) > 1 && !slices.ContainsFunc(ranked, func(s *subject) bool { return !sameContract(s.Surface.Contract, ranked[0].Surface.Contract) }) {
		joint, err := merge(ranked)
		if err != nil {
			return sec, err
		}
		ranked = []*subject{{Source: Source{Surface: joint}}}
	}
	for _, s := range ranked {
		if len(s.Surface.Results) > 1 {
			sec.Blocks = append(sec.Blocks, rankingBlocks(s)...)
		}
	}
	return sec, nil
}

func sameContract(a, b surface.Contract) bool {
	return a.String() == b.String() && slices.Equal(a.Tiers(), b.Tiers()) && slices.Equal(a.Rates, b.Rates)
}

// merge ranks the configs of several sweeps together. They must have faced the same contract.
func merge(subjects []*subject) (*surface.Surface, error) {
	joint := surface.New(subjects[0].Surface.Contract)
	for _, s := range subjects {
		for _, result := range s.Surface.Results {
			params, err := json.Marshal(result.Config)
			if err != nil {
				return nil, err
			}
			added, err := joint.AddConfig(s.configName(result.Config.Name), result.Config.GPUs, params)
			if err != nil {
				return nil, err
			}
			added.Error = result.Error
			for _, load := range result.Loads {
				added.AddLoad(*load)
			}
		}
	}
	return joint, joint.Judge()
}

// rankingBlocks draws every tier on one scale.
func rankingBlocks(s *subject) (blocks []block) {
	best := 0.0
	for _, ranks := range s.Surface.Rankings {
		if top := ranks[0].RatePerGPU; top != nil {
			best = max(best, *top)
		}
	}
	x := linear(0, best*1.05)
	for _, tier := range s.Surface.Contract.Tiers() {
		b := block{Heading: s.titled(s.Surface.Headline(tier))}
		if ranks := s.Surface.Rankings[tier.Key()]; ranks[0].Rate != nil {
			b.Strips = &strips{XTitle: "Highest feasible rate (requests/s per GPU)", X: x.ticks(x.at)}
			for i, cells := range s.Surface.Table(tier).Rows {
				b.Strips.Rows = append(b.Strips.Rows, rankStrip(ranks[i], cells[0], x))
			}
		}
		blocks = append(blocks, b)
	}
	return blocks
}

func rankStrip(rank surface.Rank, place string, x scale) strip {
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
	if rank.Bound || rank.UpperCensored {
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
