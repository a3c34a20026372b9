package session

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

// The concurrency of a saturating load lies between these. The first is the least that is above the default loads.
const leastSaturating, mostConcurrency = 8, 1024

// Saturating returns a closed loop as the load that saturates a baseline at some concurrency.
// Until that is known, the concurrency is 0, and the load stands for the least that it can be.
func (s *Session) Saturating(spec result.Spec, concurrency int) result.Spec {
	spec.Name, spec.Saturates = benchfile.Saturation+strconv.Itoa(concurrency), true
	if concurrency == 0 {
		spec.Name, concurrency = "saturation", leastSaturating
	}
	spec.Concurrency, spec.Duration = concurrency, 0
	spec.Requests = max(2*concurrency, s.Settings.Requests/2) // so that requests also join a batch that is under way
	return spec
}

func unsurveyed(spec result.Spec) bool {
	return spec.Saturates && benchfile.SaturatedAt(spec.Name) == 0
}

// settleSaturation gives the saturating load the concurrency that is known already, or leaves it out if it cannot be compared.
func (c *Comparison) settleSaturation() {
	s, i := c.s, slices.IndexFunc(c.specs, unsurveyed)
	if i < 0 {
		return
	}
	var names []string
	for _, f := range c.plan.Stored {
		for _, r := range f.Results {
			names = append(names, r.Name)
		}
	}
	for _, l := range s.run.Loads { // of a run that is repeated or resumed
		names = append(names, l.Name)
	}
	for _, name := range names {
		if concurrency := benchfile.SaturatedAt(name); concurrency > 0 && concurrency <= mostConcurrency {
			c.specs[i] = s.Saturating(c.specs[i], concurrency)
			return
		}
	}
	gated := gate.GatesThroughput(c.plan.Thresholds, !c.specs[i].SLO.NonGenerative)
	if gated && c.plan.Stored != nil {
		s.Record(result.Finding{Kind: result.Unsaturated})
	}
	if !gated || c.plan.Stored != nil {
		c.specs = slices.Delete(c.specs, i, i+1)
	}
}

// sayUnsurveyed tells what a plan cannot know yet.
func (c *Comparison) sayUnsurveyed() {
	if slices.ContainsFunc(c.specs, unsurveyed) {
		c.s.live.Say(fmt.Sprintf("The load that saturates the baseline is found first. The plan counts it at its least, "+
			"but on a large server it has up to %d requests a trial.", 2*c.s.mostConcurrency()))
	}
}

func (s *Session) mostConcurrency() int {
	return min(mostConcurrency, cmp.Or(s.Settings.MaxInFlight, mostConcurrency))
}

// saturate settles the saturating load on the baseline, if that is still to be done.
func (c *Comparison) saturate(baseline *Endpoint) error {
	s, i := c.s, slices.IndexFunc(c.specs, unsurveyed)
	if i < 0 {
		return nil
	}
	concurrency, err := (&survey{Endpoint: baseline, like: c.specs[i]}).run()
	if err != nil {
		return err
	}
	if concurrency < leastSaturating {
		c.specs = slices.Delete(c.specs, i, i+1)
		s.agenda.plan = slices.DeleteFunc(s.agenda.plan, func(p planned) bool { return p.Spec.Saturates })
		return nil
	}
	c.specs[i] = s.Saturating(c.specs[i], concurrency)
	s.planSaturation(c.specs[i])
	s.live.Say(fmt.Sprintf("To load the baseline, each trial also sends %d requests at a concurrency of %d.",
		c.specs[i].Requests, concurrency))
	if plan := baseline.remaining(); len(plan.Items) > 0 && concurrency > leastSaturating {
		plan.Checks = s.remainingChecks(baseline.client, &baseline.unloaded)
		s.live.Plan(plan)
	}
	return nil
}

func (s *Session) planSaturation(spec result.Spec) {
	for i, p := range s.agenda.plan {
		if p.Spec.Saturates {
			s.agenda.plan[i].Spec = spec
		}
	}
}
