package surface

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// makeRun turns what a file holds into a run that is yet to be judged. It refuses a file that contradicts itself.
func (s *Surface) makeRun() error {
	c := &s.Contract
	if err := c.check(); err != nil {
		return err
	}
	c.Rates = slices.Compact(slices.Sorted(slices.Values(c.Rates)))
	s.Run = &result.Run{Suite: result.SweepSuite, Surface: true, Simulated: c.Simulated, Predicted: c.Predicted}
	s.Run.Settings.Rates, s.Run.Settings.SLO, s.Run.Settings.Arrival = c.Rates, c.SLO, c.Arrival
	s.Run.Settings.Given.Configs = true
	s.Records = s.records
	if s.unfinished {
		s.Run.Record(result.Finding{Kind: result.RunInterrupted, Detail: "the sweep did not reach its end"})
	}
	if c.InputTokens > 0 && c.OutputTokens > 0 { // for the command that separates contenders
		s.Run.Settings.Given.Variables = map[string]string{
			"SLOBENCH_INPUT_TOKENS": strconv.Itoa(c.InputTokens), "SLOBENCH_OUTPUT_TOKENS": strconv.Itoa(c.OutputTokens),
		}
	}
	for _, e := range s.entries {
		if e.Config.Config == nil || slices.Contains(e.Loads, nil) {
			return errors.New("config_results: an entry lacks its config, or has a null load")
		}
		name := e.Config.Name
		if s.Run.Config(name) != nil {
			return fmt.Errorf("two configs are named %q", name)
		}
		e.Config.Error, e.Config.Died = e.Error, e.Error != "" && !e.NeverStarted
		s.Run.Configs = append(s.Run.Configs, e.Config.Config)
		slices.SortFunc(e.Loads, func(a, b *load) int { return cmp.Compare(a.Rate, b.Rate) })
		for i, l := range e.Loads {
			if i > 0 && e.Loads[i-1].Rate == l.Rate {
				return fmt.Errorf("config %q has two loads at %s", name, plain.Rate(l.Rate))
			}
			l.Sustained = cmp.Or(l.Sustained, result.TooShort)
			slices.SortFunc(l.Requests, inOrder)
			if err := c.checkLoad(l); err != nil {
				return fmt.Errorf("config %q at %s: %w", name, plain.Rate(l.Rate), err)
			}
			s.Run.Loads = append(s.Run.Loads, c.stored(name, l))
		}
	}
	return nil
}

func (l *load) name() string { return "rate=" + plain.Number(l.Rate) }

// stored returns l with only those facts that its requests cannot show.
func (c *Contract) stored(config string, l *load) *result.Load {
	stored := &result.Load{
		Config: config, Trial: 1, Spec: result.Spec{Name: l.name(), Shape: traffic.Shape{Rate: l.Rate}, SLO: c.SLO},
		State: result.State(l.Status), Reason: l.Reason, ScheduleHash: l.TraceHash, Workload: c.workload(),
		Summary: &result.Summary{Thin: true, Requests: cmp.Or(l.Expected, c.Requests), Sustained: l.Sustained},
	}
	stored.Speed, stored.Classes, stored.Beside, stored.Margin = l.Speed, l.Classes, l.Beside, l.Margin
	if l.Grown {
		stored.Budget = time.Nanosecond // the file does not say how long it had
	}
	for _, r := range l.Requests { // trials do not overlap
		stored.Requests = max(stored.Requests, min(len(l.Requests), int(r.id)+1))
	}
	if l.Status == string(result.Doubtful) {
		stored.State, stored.Reason, stored.Summary.Findings = result.Completed, "", []result.Finding{{Kind: result.OtherDoubt, Text: l.Reason}}
	}
	for _, limit := range c.SLO.AllTiers() {
		tier := result.Tier{TPOT: limit.Millis()}
		if text := l.SLOs[limit.Key()].Doubt; text != "" {
			tier.Doubt = &result.Finding{Kind: result.ClientDelay, Text: text}
		}
		stored.Summary.Tiers = append(stored.Summary.Tiers, tier)
	}
	return stored
}

// records yields the requests of all trials as those of one.
func (s *Surface) records(yield func(*record.Request, error) bool) {
	var r record.Request
	for e, l := range s.loads() {
		name := l.name()
		for i := range l.Requests {
			r = l.Requests[i].record(&s.Contract)
			r.Config, r.Load, r.Trial = e.Config.Name, name, 1
			if !yield(&r, nil) {
				return
			}
		}
	}
}

// checkLoad needs the requests in order.
func (c *Contract) checkLoad(l *load) error {
	switch {
	case !slices.Contains(c.Rates, l.Rate):
		return errors.New("the contract does not list this rate")
	case l.Status == "" || result.Verdict(l.Status).Decided():
		return errors.New("the load has no status, such as completed")
	case l.Expected < 0:
		return errors.New("expected_requests is negative")
	case l.Margin != nil && min(l.Margin.High.TTFT, l.Margin.High.TPOT) < 1:
		return errors.New("the high end of its margin is below 1")
	case l.Speed < 0:
		return errors.New("trace_speed is negative")
	case !slices.Contains([]result.Sustain{result.KeptUp, result.FellBehind, result.TooShort}, l.Sustained):
		return fmt.Errorf("sustained is %q; want yes, no or unknown", l.Sustained)
	}
	for i, r := range l.Requests {
		if i > 0 && inOrder(l.Requests[i-1], r) == 0 {
			return fmt.Errorf("request %d is there twice", r.id)
		}
		// Without a status, a gap could be a failure, unless the reply ended with its first token.
		f := r.figures
		oneToken := c.OutputTokens == 1 || f[slo.TTFT] > 0 && f[slo.E2E] == f[slo.TTFT]
		if r.kind.Value().bare && (!f[slo.TTFT].Present() || !f[slo.E2E].Present() || !f[slo.TPOT].Present() && !oneToken) {
			return fmt.Errorf("request %d lacks ttft_ms, tpot_ms or e2e_ms, and has no status that says why", r.id)
		}
	}
	return nil
}
