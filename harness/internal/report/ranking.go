package report

import (
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Ranked returns the ranking that a run's reports show: that of a sweep which has ended with some verdict. It is nil for other runs.
func Ranked(run *result.Run) *verdict.Ranking {
	if run.Status == result.Running || !run.SweptSettings() || !run.Decided() {
		return nil
	}
	return verdict.Rank(run)
}

// RankingText returns a table for each tier, for a terminal.
func RankingText(r *verdict.Ranking) string { return screen(tierBlocks(r)...) }

// PredictedText is [RankingText] for loads that were never sent.
func PredictedText(r *verdict.Ranking) string {
	blocks := tierBlocks(r)
	for i := range blocks {
		blocks[i].caption = "Predicted, not measured, for " + blocks[i].caption
	}
	return screen(blocks...)
}

func tierBlocks(r *verdict.Ranking) (blocks []block) {
	for _, tier := range r.Tiers {
		blocks = append(blocks, block{Headline(r, tier), RankTable(r, tier), Separation(r, tier)})
	}
	return blocks
}

// Headlines returns the [Headline] of each tier, followed by its [Separation].
func Headlines(r *verdict.Ranking) (lines []string) {
	for _, tier := range r.Tiers {
		lines = append(append(lines, Headline(r, tier)), Separation(r, tier)...)
	}
	return lines
}

// Separation returns a line with the command that would separate a tier's contenders, if it has any.
func Separation(r *verdict.Ranking, tier slo.Tier) []string {
	if command := r.Best[tier].Command; command != "" {
		return []string{separate + plain.Line(command)}
	}
	return nil
}

// Headline says in one sentence who won a tier or who contends for it, and what could overturn that.
func Headline(r *verdict.Ranking, tier slo.Tier) string {
	best, ranks := r.Best[tier], r.Standings[tier]
	leader, rate := ranks[0], plain.Rate(best.RatePerGPU)
	if leader.AtLeast() {
		rate = "at least " + rate
	}
	sentence := winner(best, rate)
	switch {
	case !slices.ContainsFunc(ranks, func(s verdict.Standing) bool { return !s.Unknown() }):
		sentence = "nothing is known, because too few loads were valid"
	case best.Config == "" && slices.ContainsFunc(ranks, func(s verdict.Standing) bool { return s.NotSustained }):
		sentence += "; the rates that met the SLO were not sustained"
	case best.Config == "":
	case len(ranks) == 1:
		sentence = plain.Line(best.Config) + " passed " + rate + " per GPU"
	case len(best.Contenders) == 0 && r.Load(best.Config, best.Rate).Summary.Sustained == result.TooShort:
		sentence += ", if it can sustain that"
	}
	if leader.Held > 0 && leader.NonMonotone {
		sentence += "; a lower rate failed on " + plain.Line(best.Config)
	}
	var configs []*result.Config
	for _, rank := range ranks {
		configs = append(configs, rank.Config)
	}
	return r.SLO.TierName(tier) + ": " + sentence + absent(configs, best) + "."
}

// RankTable returns one tier's ranking.
func RankTable(r *verdict.Ranking, tier slo.Tier) plain.Table {
	table := plain.Table{Header: []string{"rank", "config", "GPUs", "req/s", "per GPU", "result"}}
	for _, rank := range r.Standings[tier] {
		rate := "-"
		if rank.Held > 0 {
			rate = plain.Short(rank.Held)
		}
		table.Add(Place(rank), rank.Config.Name, plain.Short(rank.Config.GPUs), rate, PerGPU(rank), wording.Standing(rank))
	}
	return table
}

// Overview returns all tiers in one table of requests a second per GPU, each
// with its rank, such as "0.2 to 0.3 (#1-2)". The first tier orders the rows, and later ones break its ties.
func Overview(r *verdict.Ranking) plain.Table {
	table := plain.Table{Header: []string{"config", "GPUs"}}
	tiers := r.Tiers
	for _, tier := range tiers {
		table.Header = append(table.Header, r.SLO.TierName(tier))
	}
	rows := slices.Clone(r.Standings[tiers[0]])
	scores := func(row verdict.Standing) (negated []float64) {
		for _, tier := range tiers {
			negated = append(negated, -r.Of(row.Config.Name, tier).Score())
		}
		return negated
	}
	slices.SortStableFunc(rows, func(a, b verdict.Standing) int { return slices.Compare(scores(a), scores(b)) })
	for _, row := range rows {
		cells := []string{row.Config.Name, plain.Short(row.Config.GPUs)}
		for _, tier := range tiers {
			cells = append(cells, rankCell(r.Of(row.Config.Name, tier)))
		}
		table.Add(cells...)
	}
	return table
}

func rankCell(rank verdict.Standing) string {
	cell := PerGPU(rank)
	if rank.Held > 0 {
		cell += " (#" + Place(rank) + ")"
	}
	if rank.NonMonotone {
		cell += " non-monotone"
	}
	return cell
}

// PerGPU words a config's bracket in requests a second per GPU.
func PerGPU(rank verdict.Standing) string {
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

// Place formats the ranks that a config's bracket allows, such as "1" or "2-3".
func Place(rank verdict.Standing) string {
	switch from, to := rank.Range[0], rank.Range[1]; {
	case rank.Held == 0:
		return "-"
	case from == to:
		return strconv.Itoa(from)
	default:
		return strconv.Itoa(from) + "-" + strconv.Itoa(to)
	}
}
