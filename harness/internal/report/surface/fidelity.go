package surface

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Fidelity says how well a predicted surface foretold a measured one.
type Fidelity struct {
	Schema  string         `json:"schema"`
	Loads   int            `json:"loads_compared"` // those with a verdict on both sides
	LeftOut int            `json:"loads_left_out"`
	Tiers   []TierFidelity `json:"tiers"`
	TTFT    LatencyError   `json:"ttft_error"` // over all compared loads; it includes the wait, as judging does
	TPOT    LatencyError   `json:"tpot_error"`
	Notes   []string       `json:"notes"`
}

// TierFidelity is the part of a [Fidelity] that depends on the tier. A nil figure is undefined, and a note says why.
type TierFidelity struct {
	Key             string   `json:"tier"`
	Agreed          int      `json:"agreed"`
	Agreement       *float64 `json:"agreement"`
	FalseFeasible   int      `json:"false_feasible"`   // predicted to pass, and failed
	FalseInfeasible int      `json:"false_infeasible"` // predicted to fail, and passed
	// Correlation is Spearman's, over rates per GPU, with ties at their mean rank.
	Correlation   *float64 `json:"rank_correlation"`
	PredictedBest []string `json:"predicted_best"`
	MeasuredBest  []string `json:"measured_best"`
	// CapacityLost is the share of the best measured rate per GPU that the worst of PredictedBest gives up.
	CapacityLost *float64 `json:"capacity_lost"`
	// The errors cover the loads that hold on either side, since overload would drown them.
	TTFT LatencyError `json:"ttft_error"`
	TPOT LatencyError `json:"tpot_error"`

	tier slo.Tier
}

// Compare holds a judged prediction against a judged measurement. It refuses
// surfaces whose contracts, configs or trace hashes differ, naming the differences.
func Compare(predicted, measured *Surface) (*Fidelity, error) {
	if figure.OnlyNonGenerative(measured.Run.Loads) || figure.OnlyNonGenerative(predicted.Run.Loads) {
		return nil, errors.New("fidelity compares TTFT and TPOT, which embeddings and rerank requests do not have")
	}
	var m match
	m.contracts(predicted.Contract, measured.Contract)
	if m.differences == nil {
		m.results(predicted, measured) // under differing contracts every hash differs, which says nothing new
	}
	if err := m.err(); err != nil {
		return nil, err
	}
	var pairs []loadPair
	var ttft, tpot errorSums
	for e, l := range predicted.loads() {
		if other := measured.entry(e.Config.Name).at(l.Rate); l.decided() && other.decided() {
			pair := pairLoads(l, other)
			pairs = append(pairs, pair)
			ttft, tpot = ttft.plus(pair.ttft), tpot.plus(pair.tpot)
		}
	}
	f := &Fidelity{
		Schema: "slobench-fidelity-v1", Loads: len(pairs), LeftOut: len(measured.entries)*len(measured.Contract.Rates) - len(pairs),
		TTFT: ttft.mean(), TPOT: tpot.mean(), Notes: []string{},
	}
	if measured.Contract.Predicted {
		f.note("The measured surface is itself predicted: the prediction comes first, and the measurement second.")
	} else if measured.Contract.Simulated {
		f.note("The measured surface is itself simulated.")
	}
	f.Notes = plain.AppendNew(f.Notes, slices.Concat(predicted.Run.Notes, measured.Run.Notes)...)
	if f.LeftOut > 0 {
		f.note("Left out for want of a verdict on both sides: %s.", plain.Count(f.LeftOut, "load"))
	}
	if m.oneSided != nil {
		f.note("Not compared, because only one side gives them: %s.", plain.List(m.oneSided))
	}
	for _, tier := range measured.Ranking.Tiers {
		t := agreement(pairs, tier)
		f.correlate(&t, predicted, measured)
		f.loss(&t, predicted, measured)
		f.Tiers = append(f.Tiers, t)
	}
	return f, nil
}

func (f *Fidelity) note(format string, args ...any) {
	f.Notes = append(f.Notes, plain.Line(fmt.Sprintf(format, args...)))
}

func agreement(pairs []loadPair, tier slo.Tier) TierFidelity {
	t := TierFidelity{Key: tier.Key(), tier: tier}
	var ttft, tpot errorSums
	for _, pair := range pairs {
		p, q := pair.predicted.SLOs[t.Key].Feasible, pair.measured.SLOs[t.Key].Feasible
		if p == nil || q == nil { // the client's lag left this tier without a verdict
			continue
		}
		predicted, measured := *p, *q
		switch {
		case predicted == measured:
			t.Agreed++
		case predicted:
			t.FalseFeasible++
		default:
			t.FalseInfeasible++
		}
		if predicted || measured {
			ttft, tpot = ttft.plus(pair.ttft), tpot.plus(pair.tpot)
		}
	}
	t.Agreement = ratio(float64(t.Agreed), float64(t.compared()))
	t.TTFT, t.TPOT = ttft.mean(), tpot.mean()
	return t
}

func (t TierFidelity) compared() int { return t.Agreed + t.FalseFeasible + t.FalseInfeasible }

func (f *Fidelity) correlate(t *TierFidelity, predicted, measured *Surface) {
	var x, y []float64
	var unknown, bounds []string
	for _, p := range predicted.Ranking.Standings[t.tier] {
		q := measured.Ranking.Of(p.Config.Name, t.tier)
		if p.Unknown() || q.Unknown() {
			unknown = append(unknown, p.Config.Name)
			continue
		}
		if p.AtLeast() || q.AtLeast() {
			bounds = append(bounds, p.Config.Name)
		}
		x, y = append(x, p.Score()), append(y, q.Score())
	}
	if unknown != nil {
		f.note("%s: one side has no result for %s, which the rank correlation leaves out.", t.tier, plain.List(unknown))
	}
	if bounds != nil {
		f.note("%s: the ranks and the capacity lost rest on mere lower bounds for %s.", t.tier, plain.List(bounds))
	}
	switch {
	case len(x) < 2:
		f.note("%s: rank correlation is undefined for fewer than two configs.", t.tier)
	case slices.Min(x) == slices.Max(x):
		f.note("%s: rank correlation is undefined, because all configs tie in the prediction.", t.tier)
	case slices.Min(y) == slices.Max(y):
		f.note("%s: rank correlation is undefined, because all configs tie in the measurement.", t.tier)
	default:
		t.Correlation = new(plain.Round(stat.Correlation(meanRanks(x), meanRanks(y), nil), 12))
	}
}

// meanRanks replaces each value by its rank, giving equal values the mean of theirs.
func meanRanks(values []float64) []float64 {
	ranks := make([]float64, len(values))
	for i, v := range values {
		for _, other := range values {
			if other < v {
				ranks[i]++
			} else if other == v {
				ranks[i] += 0.5
			}
		}
	}
	return ranks
}

func (f *Fidelity) loss(t *TierFidelity, predicted, measured *Surface) {
	t.PredictedBest, t.MeasuredBest = predicted.winners(t.tier), measured.winners(t.tier)
	if len(t.PredictedBest) == 0 {
		f.note("%s: capacity lost is undefined, because no config holds in the prediction.", t.tier)
		return
	}
	if len(t.MeasuredBest) == 0 {
		f.note("%s: capacity lost is undefined, because no config holds in the measurement.", t.tier)
		return
	}
	best := measured.Ranking.Standings[t.tier][0]
	worst := best
	for _, name := range t.PredictedBest {
		pick := measured.Ranking.Of(name, t.tier)
		if pick.Unknown() {
			f.note("%s: capacity lost is undefined, because %s, a predicted best, has no measured result.", t.tier, name)
			return
		}
		if pick.Score() < worst.Score() {
			worst = pick
		}
	}
	t.CapacityLost = new(plain.Round(1-worst.Score()/best.Score(), 9))
	if *t.CapacityLost == 0 {
		return
	}
	pick := "the predicted best"
	if len(t.PredictedBest) > 1 {
		pick = "the worst of " + strconv.Itoa(len(t.PredictedBest)) + " tied for predicted best"
	}
	f.note("%s: %s, %s, held %s per GPU where %s held %s.", t.tier, worst.Config.Name, pick,
		plain.Rate(worst.Score()), best.Config.Name, plain.Rate(best.Score()))
}

func (s *Surface) winners(tier slo.Tier) []string {
	names := []string{}
	for _, rank := range s.Ranking.Standings[tier] {
		if rank.Place == 1 {
			names = append(names, rank.Config.Name)
		}
	}
	return names
}

// String returns f for a terminal.
func (f *Fidelity) String() string {
	table := plain.Table{Header: []string{
		"tier", "agreement", "wrongly held", "wrongly missed", "rank correlation", "capacity lost", "TTFT error", "TPOT error",
	}}
	for _, t := range f.Tiers {
		table.Add(t.tier.String(), fmt.Sprintf("%d of %d", t.Agreed, t.compared()),
			strconv.Itoa(t.FalseFeasible), strconv.Itoa(t.FalseInfeasible),
			defined("%.2f", 1, t.Correlation), defined("%.1f%%", 100, t.CapacityLost),
			defined("%.1f%%", 100, t.TTFT.Relative), defined("%.1f%%", 100, t.TPOT.Relative))
	}
	lines := []string{
		table.String(),
		"A tier's errors cover the loads that hold on either side. Over all loads:",
		"TTFT error: " + f.TTFT.String(), "TPOT error: " + f.TPOT.String(),
	}
	if len(f.Notes) > 0 {
		lines = append(append(lines, ""), f.Notes...)
	}
	return strings.Join(lines, "\n") + "\n"
}

func defined(format string, scale float64, v *float64) string {
	if v == nil {
		return "undefined"
	}
	return fmt.Sprintf(format, scale**v)
}
