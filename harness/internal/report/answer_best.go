package report

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// rankAnswer words a ladder of rates: the best of several configs, or how far one got. It reports false for a run that is no such ladder.
func rankAnswer(run *result.Run) (a answer, ranked bool) {
	if slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Rate == 0 }) {
		return a, false
	}
	r := verdict.Rank(run)
	if r == nil || len(run.Configs) == 0 {
		return a, false
	}
	best, leader := r.Best[r.Tiers[0]], r.Standings[r.Tiers[0]][0]
	if leader.Held == 0 || len(run.Configs) == 1 && (leader.NonMonotone || !run.SweptSettings()) {
		return a, false
	}
	switch {
	case len(run.Configs) == 1:
		a.claim = reach(run, r, leader)
	case leader.AtLeast():
		a.claim = choice(run, best, plain.Short(best.RatePerGPU)+" or more")
	default:
		a.claim = choice(run, best, plain.Short(best.RatePerGPU))
	}
	if len(r.Tiers) > 1 { // the others may have other winners
		a.claim = "under " + r.Tiers[0].String() + ", " + a.claim
	}
	name := leader.Config.Name
	if i := slices.IndexFunc(r.Rates, func(rate float64) bool { l := r.Load(name, rate); return l != nil && l.Required && !l.Holds() }); i >= 0 {
		a.add(name + " was not shown to hold the required " + perSecond(run, plain.Short(r.Rates[i])))
	} else if leader.NonMonotone {
		a.add(name + " missed the SLO at a lower rate")
	}
	if l := r.Load(name, leader.Held); l.TooShort() && !l.Required { // of a required one, [passed] says so
		a.add("The load at " + perSecond(run, plain.Short(leader.Held)) + " was too short to show that the server can keep it up")
	}
	return a, true
}

// reach says how far the one config of a sweep got.
func reach(run *result.Run, r *verdict.Ranking, s verdict.Standing) string {
	claim, required := subject(run, s.Config.Name)+" held the SLO at ", run.Settings.MinRate
	switch {
	case s.Held == required:
		claim += "the required " + perSecond(run, plain.Short(required))
	case s.Held > required && r.Load(s.Config.Name, required).Holds():
		claim += "the required " + perSecond(run, plain.Short(required)) + " and up to " + plain.Short(s.Held)
	default:
		claim += perSecond(run, plain.Short(s.Held))
	}
	switch {
	case s.Held == r.Rates[len(r.Rates)-1]:
		return claim + ", the highest rate tried"
	case s.AtLeast():
		return claim + ", and its limit above that is not known"
	case r.Load(s.Config.Name, s.Failed).Verdict() == result.Unsustained:
		return claim + ", but could not keep up with " + plain.Short(s.Failed)
	}
	return claim + ", but not at " + plain.Short(s.Failed)
}

// choice names the config that held the most per GPU, and says whether that makes it the best.
func choice(run *result.Run, best result.Best, perGPU string) string {
	field := plain.Count(len(run.Configs), "config")
	if absent := len(best.Unmeasured) + len(best.Predicted); absent > 0 {
		field = fmt.Sprintf("%s (of %d)", plain.Count(len(run.Configs)-absent, "measured config"), len(run.Configs))
	}
	if best.BelowRequired != nil {
		field = "the configs that were shown to hold the required rate"
	}
	rate := perSecond(run, perGPU) + " per GPU"
	switch {
	case len(best.Contenders) == 0:
		return best.Config + " is the best of " + field + ", at " + rate
	case len(run.Capacity) > 0 && best.Command == "":
		return best.Config + " leads " + field + " at " + rate + ", too close to " + rivals(best) + " to name one winner"
	}
	return best.Config + " leads " + field + " at " + rate + ", but " + rivals(best) + " may hold more"
}

func rivals(best result.Best) string {
	if len(best.Contenders) > mostNamed {
		return plain.Count(len(best.Contenders), "other")
	}
	return plain.List(best.Contenders)
}

// searchAnswer words a run of searches that passed.
func searchAnswer(run *result.Run) (a answer) {
	best := verdict.BestSearched(run, verdict.Goal{})
	switch {
	case best == nil || best.Config == "":
		found := slices.DeleteFunc(slices.Clone(run.Capacity), func(c result.Capacity) bool { return c.Rate == 0 })
		return answer{claim: fmt.Sprintf("%d of %d searches found a rate that holds the SLO", len(found), len(run.Capacity))}
	case len(run.Configs) > 1:
		a.claim = choice(run, *best, plain.Figure(best.RatePerGPU))
	default:
		a.claim = subject(run, best.Config) + " held the SLO at " + perSecond(run, plain.Figure(best.Rate)) + ceiling(run.Capacity)
		if required := run.RequiredRate(); required > 0 {
			a.add("The required rate is " + perSecond(run, plain.Short(required)))
		}
	}
	if target := run.Settings.TargetRate; target > 0 {
		size := verdict.BestSearched(run, verdict.Goal{TargetRate: target})
		a.add(fmt.Sprintf("For %s, deploy %s of %s on %s", perSecond(run, plain.Short(target)), plain.Count(size.Replicas, "replica"), subject(run, size.Config), GPUs(size.GPUs)))
	}
	if searchOf(run, best.Config, func(c result.Capacity) bool { return c.Hurried }) {
		a.add("The search had too little time to confirm that rate, so it may be too high")
	}
	return a
}

// ceiling returns a clause on the rate that was too high in every search of one config.
func ceiling(searches []result.Capacity) string {
	upper := 0.0
	for _, c := range searches {
		if c.Upper == 0 {
			return ", and no higher rate was shown to fail"
		}
		upper = max(upper, c.Upper)
	}
	return ", and its limit is at most " + plain.Figure(upper)
}

// shortSearch says how one search fell short.
func shortSearch(run *result.Run, c result.Capacity, status result.Outcome) answer {
	who, what := subject(run, c.Config), "any rate"
	if c.RequiredRate > 0 {
		what = "the required " + perSecond(run, plain.Short(c.RequiredRate))
	}
	a := answer{who + " does not sustain " + what + " within the SLO", "The search found: " + cause(c.Note)}
	if status != result.Failed {
		a.claim = "the search could not tell whether " + who + " sustains " + what + " within the SLO"
	}
	return a
}
