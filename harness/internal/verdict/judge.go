// Package verdict decides what passed. [Judge] turns a run into a [Judgement], which tests, commands and reports all go by.
// It rests on one function for each smaller decision:
//
//	a trial    [Tally.Summary], by the rule [Feasible]
//	a load     [Pool], over its trials
//	a config   [Config], and [Best] among the others
//
// The package is pure: it touches neither the network nor the clock, so the same code
// judges a live run and a stored one.
package verdict

import (
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
)

// A Judgement is all that is concluded from a run. It holds values, and package report words them.
type Judgement struct {
	Run     *result.Run
	Outcome result.Outcome
	// Problems are why the run did not pass. The first is one that gives it its outcome.
	Problems []result.Finding
	// Shortfalls are those of configs that compete. They are problems only if no config is without one.
	Shortfalls []result.Finding
	// Caveats are what the outcome does not cover, and Notes are what else happened. Those of one load are in its summary.
	Caveats, Notes []result.Finding
	// Ranking is set if the run's loads differ only in their rate. In an unfinished run it has no ranks and no winner.
	Ranking *Ranking
	// Best is the one config to choose, for the target rate if there is one. It is nil if the run is unfinished or offers no choice.
	Best *result.Best
	// Costs has an entry for each tier and each config that held a load in it, the cheapest first. It is nil without a price.
	Costs []Cost
}

// Judge judges a run in any state from its facts alone, and does not change it.
func Judge(run *result.Run) *Judgement {
	j := &Judgement{Run: run, Outcome: result.Running}
	j.Problems, j.Shortfalls = Problems(run)
	if run.Status != result.Running {
		if j.Problems == nil && run.Gate == nil && len(run.Capacity) == 0 && !run.Decided() {
			j.Problems = []result.Finding{{Kind: result.NothingMeasured}}
		}
		j.Outcome = result.OutcomeOf(j.Problems)
	}
	j.Notes = slices.DeleteFunc(slices.Clone(run.Events), func(f result.Finding) bool { return !f.IsNote() || isCaveat(f) })

	goal := GoalOf(run)
	if run.Decided() && !run.Unlimited() {
		j.Ranking = Rank(run)
	}
	switch {
	case unfinished(run):
	case len(run.Capacity) > 0:
		j.Best = BestSearched(run, goal)
	case j.Ranking != nil && (run.SweptSettings() || len(run.Configs) > 1):
		j.Best = new(j.Ranking.Best[j.Ranking.Tiers[0]])
	}
	j.Costs = j.costs(goal)
	j.Caveats = append(j.caveats(), lengthCaveats(run)...)
	return j
}

// Winner returns the config that was shown to be the best of several, or "".
func (j *Judgement) Winner() string {
	if j.Best == nil || len(j.Best.Contenders) > 0 || len(j.Run.Configs) < 2 {
		return ""
	}
	return j.Best.Config
}

// OwnProblem returns the weightiest problem that the run would have against any baseline, if there is one.
// That leaves out the verdict of its gate, and some failed requests, which have a threshold in every gate.
func (j *Judgement) OwnProblem() (result.Finding, bool) {
	problems := j.Problems
	if gate := j.Run.Gate; gate != nil && gate.Why.Kind == result.ComparisonCut { // before the required rate was tested
		problems = append(slices.Clip(problems), gate.Why)
	}
	return lo.Find(problems, func(f result.Finding) bool {
		return f.Kind != result.GateFailed && f.Kind != result.GateUndecided && (f.Kind != result.RequestsFailed || f.Count == f.Of)
	})
}
