package surface

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/plain"
)

// String returns the full ranking of a judged surface for a terminal: the contract, a table per tier, and the warnings.
func (s *Surface) String() string {
	var b strings.Builder
	b.WriteString(s.Contract.String() + "\n")
	for _, tier := range s.Contract.Tiers() {
		b.WriteString("\n" + s.Headline(tier) + "\n" + s.Table(tier).String())
	}
	if warnings := s.Warnings(); warnings != nil {
		b.WriteString("\nWarning: " + strings.Join(warnings, "\nWarning: ") + "\n")
	}
	return b.String()
}

// String states the load and the SLO, tiers apart, in two lines.
func (c Contract) String() string {
	load := fmt.Sprintf("%d tokens in, %d out", c.InputTokens, c.OutputTokens)
	if c.InputTokens == 0 || c.OutputTokens == 0 {
		load = "varied lengths"
	}
	if c.Workload != "" {
		load += " (" + plain.Line(c.Workload) + ")"
	}
	if c.PrefixCaching {
		load += ", with prefix caching"
	}
	if c.Requests > 0 {
		load += ", " + count(c.Requests, "request") + " a load"
	}
	if c.Simulated {
		load = "simulated, " + load
	}
	var rates []string
	for _, rate := range c.Rates {
		rates = append(rates, figure(rate))
	}
	slo := percent(c.SLO.PassRate) + " of requests must succeed"
	if limits := c.limits(judge.ClassSLO{TTFT: c.SLO.TTFT, E2E: c.SLO.E2E}); limits != "" {
		slo += " within " + limits
	}
	for _, class := range c.SLO.Classes {
		if limits := c.limits(class); limits != "" {
			slo += "; class " + plain.Line(class.Class) + " has " + limits
		}
	}
	return "Load: " + load + ", at " + strings.Join(rates, ", ") + " requests/s.\nSLO: " + slo + "."
}

func (c Contract) limits(of judge.ClassSLO) string {
	var limits []string
	switch {
	case of.TTFT == judge.TTFTLimit{}:
	case of.TTFT.PerToken == 0 || c.InputTokens > 0:
		limits = append(limits, "TTFT "+number(float64(of.TTFT.For(c.InputTokens)))+" ms")
	default:
		limits = append(limits, "TTFT "+of.TTFT.String())
	}
	if of.TPOT != 0 {
		limits = append(limits, Tier(of.TPOT).String())
	}
	if of.E2E != 0 {
		limits = append(limits, "E2E "+of.E2E.String())
	}
	return list(limits)
}

// Headline says in one sentence who won a tier, and what could overturn that.
func (s *Surface) Headline(tier Tier) string {
	ranks := s.Rankings[tier.Key()]
	var best, open []string
	atLeast, notSustained, nonMonotone := true, false, false
	for _, rank := range ranks {
		if rank.Place == 1 {
			best = append(best, plain.Line(rank.Config.Name))
			atLeast = atLeast && rank.atLeast()
			notSustained, nonMonotone = notSustained || rank.NotSustained, nonMonotone || rank.NonMonotone
		}
	}
	for _, rank := range ranks {
		if covered := rank.Place == 1 && atLeast; !covered && (rank.atLeast() || rank.unknown()) {
			open = append(open, plain.Line(rank.Config.Name))
		}
	}
	switch {
	case len(open) == len(ranks):
		return tier.String() + ": nothing is known, for want of valid loads."
	case best == nil && open == nil:
		return tier.String() + ": no config passed at any rate."
	case best == nil:
		return tier.String() + ": no config passed, but nothing is known of " + list(open) + "."
	}
	who := best[0] + " is best with "
	if len(best) > 1 {
		who = count(len(best), "config") + " tie for best with "
	} else if len(ranks) == 1 {
		who = best[0] + " passed "
	}
	if atLeast {
		who += "at least "
	}
	sentence := tier.String() + ": " + who + perSecond(*ranks[0].RatePerGPU) + " per GPU"
	if notSustained {
		sentence += ", on a load that was not sustained"
	}
	if nonMonotone {
		sentence += ", though a lower rate failed"
	}
	if open != nil {
		sentence += "; no limit was found for " + list(open) + ", which may be better"
	}
	return sentence + "."
}

// Table returns one tier's ranking. A shared rank is marked "=".
func (s *Surface) Table(tier Tier) plain.Table {
	table := plain.Table{Header: []string{"rank", "config", "GPUs", "req/s", "per GPU", "result"}}
	ranks := s.Rankings[tier.Key()]
	for _, rank := range ranks {
		rate, perGPU := "-", "-"
		if rank.Rate != nil {
			rate, perGPU = figure(*rank.Rate), figure(*rank.RatePerGPU)
		}
		table.Add(place(rank, ranks), rank.Config.Name, figure(rank.Config.GPUs), rate, perGPU, rank.Words)
	}
	return table
}

// Overview returns all tiers in one table of requests a second per GPU, each
// with its rank, such as "0.2 (#1=)". The first tier orders the rows, and later ones break its ties.
func (s *Surface) Overview() plain.Table {
	table := plain.Table{Header: []string{"config", "GPUs"}}
	tiers := s.Contract.Tiers()
	for _, tier := range tiers {
		table.Header = append(table.Header, tier.String())
	}
	rows := slices.Clone(s.Rankings[tiers[0].Key()])
	scores := func(row Rank) (negated []float64) {
		for _, tier := range tiers {
			negated = append(negated, -s.rankOf(row.Config.Name, tier).score())
		}
		return negated
	}
	slices.SortStableFunc(rows, func(a, b Rank) int { return slices.Compare(scores(a), scores(b)) })
	for _, row := range rows {
		cells := []string{row.Config.Name, figure(row.Config.GPUs)}
		for _, tier := range tiers {
			cells = append(cells, s.cell(s.rankOf(row.Config.Name, tier), tier))
		}
		table.Add(cells...)
	}
	return table
}

// OverviewCaption says what the cells of [Surface.Overview] hold.
const OverviewCaption = "Highest feasible requests/s per GPU, with its rank (= is a tie):"

func (s *Surface) cell(rank Rank, tier Tier) string {
	switch {
	case rank.unknown():
		return "unknown"
	case rank.Rate == nil:
		return "below " + figure(s.Contract.Rates[0]/rank.Config.GPUs)
	}
	cell := figure(*rank.RatePerGPU) + " (#" + place(rank, s.Rankings[tier.Key()]) + ")"
	if rank.atLeast() {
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

// rankOf returns the rank of one of the surface's own configs.
func (s *Surface) rankOf(name string, tier Tier) Rank {
	ranks := s.Rankings[tier.Key()]
	return ranks[slices.IndexFunc(ranks, func(r Rank) bool { return r.Config.Name == name })]
}

func place(rank Rank, among []Rank) string {
	switch {
	case rank.Place == 0:
		return "-"
	case rank.Place < len(among) && among[rank.Place].Place == rank.Place:
		return strconv.Itoa(rank.Place) + "="
	}
	return strconv.Itoa(rank.Place)
}

func (r *Result) label(load *Load) string {
	return plain.Line(r.Config.Name) + " at " + perSecond(load.Rate)
}

func figure(v float64) string       { return number(rounded(v, 5)) }
func perSecond(rate float64) string { return figure(rate) + "/s" }
func percent(share float64) string  { return figure(100*share) + "%" }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// list joins items as in a sentence, and sums up the rest of a long list.
func list(items []string) string {
	const most = 8
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), strconv.Itoa(len(items)-most+1)+" more")
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}
