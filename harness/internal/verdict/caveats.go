package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// caveats returns what the outcome and the choice do not cover.
func (j *Judgement) caveats() []result.Finding {
	run := j.Run
	all := slices.Concat(disruptions(run), loadCaveats(run), gateCaveats(run.Gate))
	all = append(all, slices.DeleteFunc(slices.Clone(run.Events), func(f result.Finding) bool { return !isCaveat(f) })...)
	if u := run.Unsent; u != nil && u.NoTokens+u.OverContext > 0 {
		all = append(all, result.Finding{Kind: result.UnsentRows, Count: u.NoTokens + u.OverContext})
	}
	if j.Best != nil && slices.ContainsFunc(run.Capacity, func(c result.Capacity) bool { return c.Hurried && c.Config == j.Best.Config }) {
		all = append(all, result.Finding{Kind: result.HurriedSearch, Config: j.Best.Config})
	}
	if j.Ranking != nil {
		all = slices.Concat(all, twins(run), idleLimits(run), shortEvidence(j.Ranking))
	}
	return all
}

// isCaveat reports whether an event limits what the outcome covers.
func isCaveat(event result.Finding) bool {
	return event.Kind == result.Unsaturated || event.Kind == result.GPUsUnknown
}

// disruptions returns each outage and each load's cut streams, unless they went over a limit and so are problems.
func disruptions(run *result.Run) (all []result.Finding) {
	for _, l := range run.Loads {
		s := l.Summary
		if s == nil {
			continue
		}
		if s.NotableOutage() > 0 && s.Breach(result.OutageTooLong) == nil {
			all = append(all, result.Finding{Kind: result.HadOutage, Latency: s.Outage.Length()}.About(l))
		}
		if s.Cut > 0 && s.Breach(result.TooManyCut) == nil {
			all = append(all, result.Finding{Kind: result.CutStreams, Count: s.Cut}.About(l))
		}
	}
	return all
}

func loadCaveats(run *result.Run) (all []result.Finding) {
	stalls := result.Finding{Kind: result.Stalled}
	for _, l := range run.Loads {
		if !l.Decided() {
			continue
		}
		s := l.Summary
		if l.Required && l.Confirms == "" && (l.Use == result.Asserted || l.Use == result.Observed) && l.TooShort() {
			all = append(all, result.Finding{Kind: result.OnlyBurst}.About(l))
		}
		if l.Holds() && !l.Probe && s.Drift != nil {
			all = append(all, result.Finding{Kind: result.Drifted}.About(l))
		}
		if s.Missing > 0 {
			all = append(all, result.Finding{Kind: result.MissingRows, Count: s.Missing, Of: s.Requests}.About(l))
		}
		// A load that missed its SLO may well stall, and passes for nothing.
		if s.Stalled > 0 && (l.Holds() || l.Required) && !frozeInOutage(run, l) {
			stalls.Count += s.Stalled
			if stalls.Load == "" || s.MaxITL.Max > stalls.Latency {
				stalls.Latency = s.MaxITL.Max.Or(0)
				stalls = stalls.About(l)
			}
		}
	}
	if stalls.Count > 0 {
		all = append(all, stalls)
	}
	return all
}

// frozeInOutage reports whether an outage, which has a finding of its own, accounts for the stalls of a load:
// none was longer, and they are no more than the replies that were under way at one time.
func frozeInOutage(run *result.Run, l *result.Load) bool {
	const margin = 1.25 // a reply also waits for its turn when the server wakes
	usual := l.Summary.AchievedRate * l.Summary.E2E.Mean.Seconds()
	if float64(l.Summary.Stalled) > cmp.Or(float64(l.Concurrency), 1+usual+3*math.Sqrt(usual)) {
		return false
	}
	loads := []*result.Load{l}
	if l.Phase != nil {
		loads = run.Phases(l)
	}
	return slices.ContainsFunc(loads, func(other *result.Load) bool { return l.Summary.MaxITL.Max <= margin*other.Summary.NotableOutage() })
}

func gateCaveats(gate *result.Gate) (all []result.Finding) {
	if gate == nil {
		return nil
	}
	if len(gate.Uncompared) > 0 {
		all = append(all, result.Finding{Kind: result.Uncompared, Name: strings.Join(gate.Uncompared, ", ")})
	}
	for _, caveat := range gate.Caveats {
		all = append(all, result.Finding{Kind: result.SidesDiffer, Detail: caveat})
	}
	switch check := gate.Outputs; {
	case check == nil:
	case check.Outcome == result.Unchecked:
		all = append(all, result.Finding{Kind: result.SpeedOnly})
	case slices.ContainsFunc(check.Conditions, func(c result.OutputComparison) bool { return c.Weak && c.Compared > 0 }):
		all = append(all, result.Finding{Kind: result.WeakOutputs})
	}
	return all
}

// twins finds configs whose loads all took exactly as long as another's, as happens in a simulation.
func twins(run *result.Run) []result.Finding {
	var order, alike []string
	groups := map[string][]string{}
	measured := 0
	for _, c := range run.Configs {
		var times []byte
		for _, l := range run.Loads {
			if l.Config == c.Name && l.Decided() && l.Summary.E2E.Mean.Present() {
				times = fmt.Appendf(times, "%g %#v %#v %#v\n", l.Rate, l.Summary.TTFT, l.Summary.TPOT, l.Summary.E2E)
			}
		}
		if key := string(times); key != "" {
			measured++
			order = plain.AppendNew(order, key)
			groups[key] = append(groups[key], c.Name)
		}
	}
	for _, key := range order {
		if len(groups[key]) > 1 {
			alike = append(alike, plain.List(groups[key]))
		}
	}
	if alike == nil {
		return nil
	}
	return []result.Finding{{Kind: result.TwinConfigs, Count: len(order), Of: measured, Name: strings.Join(alike, "; ")}}
}

// idleLimits finds limits on running sequences that the loads were too small to reach.
func idleLimits(run *result.Run) []result.Finding {
	var idle []string
	largest := 0
	for _, c := range run.Configs {
		requests := 0
		for _, l := range run.Loads {
			if l.Config == c.Name && l.State == result.Completed {
				requests = max(requests, cmp.Or(l.Requests, l.Summary.Requests))
			}
		}
		params := c.Parameters()
		for _, key := range slices.Sorted(maps.Keys(params)) {
			if limit, err := strconv.Atoi(params[key]); err == nil && result.LimitsSequences(key) && requests > 0 && requests <= limit {
				largest = max(largest, requests)
				idle = plain.AppendNew(idle, key+"="+params[key])
			}
		}
	}
	if idle == nil || len(run.Configs) < 2 {
		return nil
	}
	return []result.Finding{{Kind: result.IdleLimit, Count: largest, Name: plain.List(idle)}}
}

// shortEvidence counts the loads that give competing configs their rates, and do not show the long run.
func shortEvidence(r *Ranking) []result.Finding {
	loads := map[*result.Load]bool{}
	for _, standings := range r.Standings {
		for _, s := range standings {
			if s.Shown < s.Held && len(standings) > 1 {
				loads[r.Load(s.Config.Name, s.Held)] = true
			}
		}
	}
	if len(loads) == 0 {
		return nil
	}
	return []result.Finding{{Kind: result.ShortEvidence, Count: len(loads)}}
}
