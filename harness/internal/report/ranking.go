package report

import (
	"slices"
	"strconv"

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
func RankingText(r *verdict.Ranking) (text string) {
	for _, tier := range r.Tiers {
		text += "\n" + Headline(r, tier) + "\n" + RankTable(r, tier).String()
	}
	return text
}

// Headlines returns the [Headline] of each tier.
func Headlines(r *verdict.Ranking) (lines []string) {
	for _, tier := range r.Tiers {
		lines = append(lines, Headline(r, tier))
	}
	return lines
}

// Headline says in one sentence who won a tier, and what could overturn that.
func Headline(r *verdict.Ranking, tier slo.Tier) string {
	ranks := r.Standings[tier]
	var best, open []string
	atLeast, notSustained, nonMonotone := true, false, false
	for _, rank := range ranks {
		if rank.Place == 1 {
			best = append(best, plain.Line(rank.Config.Name))
			atLeast = atLeast && rank.AtLeast()
			notSustained, nonMonotone = notSustained || rank.NotSustained, nonMonotone || rank.NonMonotone
		}
	}
	for _, rank := range ranks {
		if covered := rank.Place == 1 && atLeast; !covered && (rank.AtLeast() || rank.Unknown()) {
			open = append(open, plain.Line(rank.Config.Name))
		}
	}
	switch {
	case len(open) == len(ranks):
		return tier.String() + ": nothing is known, for want of valid loads."
	case best == nil && open == nil:
		return tier.String() + ": no config passed at any rate."
	case best == nil:
		return tier.String() + ": no config passed, but nothing is known of " + plain.List(open) + "."
	}
	who := best[0] + " is best with "
	if len(best) > 1 {
		who = plain.Count(len(best), "config") + " tie for best with "
	} else if len(ranks) == 1 {
		who = best[0] + " passed "
	}
	if atLeast {
		who += "at least "
	}
	sentence := tier.String() + ": " + who + plain.Rate(*ranks[0].RatePerGPU) + " per GPU"
	if notSustained {
		sentence += ", on a load that was not sustained"
	}
	if nonMonotone {
		sentence += ", though a lower rate failed"
	}
	if open != nil {
		sentence += "; no limit was found for " + plain.List(open) + ", which may be better"
	}
	return sentence + "."
}

// RankTable returns one tier's ranking. A shared rank is marked "=".
func RankTable(r *verdict.Ranking, tier slo.Tier) plain.Table {
	table := plain.Table{Header: []string{"rank", "config", "GPUs", "req/s", "per GPU", "result"}}
	ranks := r.Standings[tier]
	for _, rank := range ranks {
		rate, perGPU := "-", "-"
		if rank.Rate != nil {
			rate, perGPU = plain.Short(*rank.Rate), plain.Short(*rank.RatePerGPU)
		}
		table.Add(Place(rank, ranks), rank.Config.Name, plain.Short(rank.Config.GPUs), rate, perGPU, rank.Words)
	}
	return table
}

// Overview returns all tiers in one table of requests a second per GPU, each
// with its rank, such as "0.2 (#1=)". The first tier orders the rows, and later ones break its ties.
func Overview(r *verdict.Ranking) plain.Table {
	table := plain.Table{Header: []string{"config", "GPUs"}}
	tiers := r.Tiers
	for _, tier := range tiers {
		table.Header = append(table.Header, tier.String())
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
			cells = append(cells, rankCell(r, r.Of(row.Config.Name, tier), tier))
		}
		table.Add(cells...)
	}
	return table
}

func rankCell(r *verdict.Ranking, rank verdict.Standing, tier slo.Tier) string {
	switch {
	case rank.Unknown():
		return "unknown"
	case rank.Rate == nil:
		return "below " + plain.Short(r.Rates[0]/rank.Config.GPUs)
	}
	cell := plain.Short(*rank.RatePerGPU) + " (#" + Place(rank, r.Standings[tier]) + ")"
	if rank.AtLeast() {
		cell = "at least " + cell
	}
	if rank.NotSustained {
		cell += " not sustained"
	}
	if rank.NonMonotone {
		cell += " non-monotone"
	}
	return cell
}

// Place formats a rank among the others of its tier, with "=" for a tie.
func Place(rank verdict.Standing, among []verdict.Standing) string {
	switch {
	case rank.Place == 0:
		return "-"
	case rank.Place < len(among) && among[rank.Place].Place == rank.Place:
		return strconv.Itoa(rank.Place) + "="
	}
	return strconv.Itoa(rank.Place)
}
