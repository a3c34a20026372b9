package surface

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
)

// Judge fills every verdict, hash and ranking from the requests. It refuses a
// surface that contradicts itself, such as one that holds a request twice.
func (s *Surface) Judge() error {
	c := &s.Contract
	if err := c.check(); err != nil {
		return err
	}
	slices.Sort(c.Rates)
	c.Rates = slices.Compact(c.Rates)
	c.SLO.TPOT = distinct(c.SLO.TPOT)
	seen := map[string]bool{}
	for _, result := range s.Results {
		name := result.Config.Name
		if seen[name] {
			return fmt.Errorf("two configs are named %q", name)
		}
		seen[name] = true
		slices.SortFunc(result.Loads, func(a, b *Load) int { return cmp.Compare(a.Rate, b.Rate) })
		for _, load := range result.Loads {
			if result.at(load.Rate) != load {
				return fmt.Errorf("config %q has two loads at %s", name, perSecond(load.Rate))
			}
			if err := c.judge(load); err != nil {
				return fmt.Errorf("config %q at %s: %w", name, perSecond(load.Rate), err)
			}
			load.RatePerGPU = load.Rate / result.Config.GPUs
		}
	}
	s.Rankings = map[string][]Rank{}
	for _, tier := range c.Tiers() {
		s.Rankings[tier.Key()] = s.rank(tier)
	}
	return nil
}

// Rejudge judges the requests under another SLO. Each keeps its own TTFT limit
// unless newTTFT is set, and then gets what slo gives its length and class.
func (s *Surface) Rejudge(slo judge.SLO, newTTFT bool) error {
	s.Contract.SLO = slo
	if newTTFT {
		for _, result := range s.Results {
			for _, load := range result.Loads {
				for i := range load.Requests {
					load.Requests[i].ttftLimit = record.Absent
				}
			}
		}
	}
	return s.Judge()
}

func (c *Contract) judge(load *Load) error {
	load.Sustained = cmp.Or(load.Sustained, SustainedUnknown)
	slices.SortFunc(load.Requests, inOrder)
	if err := c.checkLoad(load); err != nil {
		return err
	}
	load.MetricsHash = metricsHash(load.Requests)

	tiers := c.Tiers()
	scores := make([]judge.Score, len(tiers))
	for i := range load.Requests {
		r := &load.Requests[i]
		r.ttftLimit = r.ttftLimit.Or(c.SLO.TTFTFor(r.kind.Value().class, cmp.Or(int(r.inputTokens), c.InputTokens)))
		facts := r.Record()
		for t := range scores {
			scores[t].Add(facts.Class, c.SLO.LimitsFor(&facts, t).Met(&facts))
		}
	}

	total := max(1, len(load.Requests), c.expected(load))
	load.SLOs = map[string]Verdict{}
	for t, tier := range tiers {
		verdict := Verdict{Passed: scores[t].Passed, PassRate: float64(scores[t].Passed) / float64(total)}
		if load.decided() {
			verdict.Feasible = new(len(load.Requests) == total && scores[t].Meets(total, c.SLO.PassRate))
		}
		load.SLOs[tier.Key()] = verdict
	}
	return nil
}

// checkLoad needs the requests in order.
func (c *Contract) checkLoad(load *Load) error {
	switch {
	case !slices.Contains(c.Rates, load.Rate):
		return errors.New("the contract does not list this rate")
	case load.Status == "":
		return errors.New("the load has no status")
	case load.Expected < 0:
		return errors.New("expected_requests is negative")
	case !slices.Contains([]Sustained{SustainedYes, SustainedNo, SustainedUnknown}, load.Sustained):
		return fmt.Errorf("sustained is %q; want yes, no or unknown", load.Sustained)
	}
	for i, r := range load.Requests {
		if i > 0 && inOrder(load.Requests[i-1], r) == 0 {
			return fmt.Errorf("request %d is there twice", r.id)
		}
		// Without a status, a gap could be a failure as well as a reply of one token.
		if r.bare && (!r.ttft.Present() || !r.e2e.Present() || (!r.tpot.Present() && c.OutputTokens != 1)) {
			return fmt.Errorf("request %d lacks ttft_ms, tpot_ms or e2e_ms, and has no status that says why", r.id)
		}
	}
	return nil
}

func (c *Contract) expected(load *Load) int { return cmp.Or(load.Expected, c.Requests) }

// distinct drops repeated tiers, which would share a key, and keeps the order.
func distinct(limits []time.Duration) (kept []time.Duration) {
	for _, limit := range limits {
		if !slices.Contains(kept, limit) {
			kept = append(kept, limit)
		}
	}
	return kept
}
