package surface

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Contract is the load that every config faced and the SLO that it is held to.
type Contract struct {
	InputTokens   int    // 0 unless every prompt has this length
	OutputTokens  int    // 0 unless every reply has this length
	Workload      string // describes lengths that vary
	PrefixCaching bool   // the workload shares prefixes, or cache hits were seen
	Rates         []float64
	Requests      int              // per load; 0 where loads differ, and each gives its own
	Arrival       schedule.Arrival // even where a file does not say, and for a trace
	SLO           slo.SLO
	Simulated     bool
	Predicted     bool // by a model that was fitted to measurements; it is also simulated

	OriginUnknown bool // the file did not say whether it was simulated
}

// ContractOf returns the contract of a run with its ranking.
func ContractOf(run *result.Run, ranking *verdict.Ranking) Contract {
	c := Contract{Rates: ranking.Rates, SLO: run.Settings.SLO, Simulated: run.Simulated}
	classes, requests := run.Settings.Workload, run.Settings.Requests
	if run.Settings.Duration > 0 {
		requests = 0
	}
	for _, l := range run.Loads {
		if l.Rate > 0 && l.Class != nil {
			classes = l.Class.Over(run.Settings.Workload)
		}
		if l.Rate > 0 && l.Confirms == "" {
			c.SLO, requests = l.SLO, l.Requests
		}
		if l.Rate > 0 && l.Speed == 0 {
			c.Arrival = *cmp.Or(l.Arrival, &run.Settings.Arrival)
		}
	}
	if slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Grows() }) {
		requests = 0
	}
	if class, ok := workload.Plain(classes); ok {
		c.InputTokens, c.OutputTokens, c.Requests = class.Input.Constant(), class.Output.Constant(), requests
	}
	for _, l := range run.Loads {
		c.PrefixCaching = c.PrefixCaching || l.Shared || l.Summary != nil && l.Summary.CachedTokens > 0
		if c.InputTokens == 0 || c.OutputTokens == 0 || l.Shared {
			c.Workload = cmp.Or(c.Workload, l.Workload)
		}
	}
	return c
}

// ttft returns the one TTFT limit of all requests, absent if there is none or it varies.
func (c *Contract) ttft() record.Millis {
	if c.InputTokens == 0 && c.SLO.Limits[slo.TTFT].PerToken != 0 {
		return record.Absent
	}
	return c.SLO.Limits[slo.TTFT].For(c.InputTokens)
}

func (c *Contract) check() error {
	switch {
	case len(c.Rates) == 0:
		return errors.New("the contract has no rates")
	case !(slices.Min(c.Rates) > 0):
		return errors.New("the contract's rates must be above 0")
	case !(c.SLO.PassRate > 0 && c.SLO.PassRate <= 1):
		return fmt.Errorf("the pass rate is %v; it must be above 0 and at most 1", c.SLO.PassRate)
	case min(c.InputTokens, c.OutputTokens, c.Requests) < 0:
		return errors.New("the contract has a negative count")
	case slices.Min(c.SLO.AllTiers()) < 0 || slices.ContainsFunc(c.SLO.Limits[:], func(l slo.Limit) bool { return l.Base < 0 }):
		return errors.New("the contract has a negative limit")
	}
	return nil
}

// contractJSON states the SLO twice: whole, and in the flat keys that other tools read and write.
type contractJSON struct {
	InputTokens   count            `json:"input_tokens"`
	OutputTokens  count            `json:"output_tokens"`
	Workload      string           `json:"workload,omitempty"`
	PrefixCaching bool             `json:"prefix_caching"`
	Rates         []float64        `json:"rates"`
	Requests      count            `json:"requests_per_anchor"`
	Arrival       schedule.Arrival `json:"arrival,omitzero"`
	PassRate      float64          `json:"target_pass_rate"`
	TTFT          record.Millis    `json:"ttft_slo_ms"`
	TPOT          []record.Millis  `json:"tpot_slos_ms"`
	SLO           *slo.SLO         `json:"slo"`
	Simulated     *bool            `json:"simulated"`
	Predicted     bool             `json:"predicted,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (c Contract) MarshalJSON() ([]byte, error) {
	out := contractJSON{
		InputTokens: count(c.InputTokens), OutputTokens: count(c.OutputTokens), Workload: c.Workload,
		PrefixCaching: c.PrefixCaching, Rates: c.Rates, Requests: count(c.Requests), Arrival: c.Arrival,
		PassRate: c.SLO.PassRate, TTFT: c.ttft(), TPOT: []record.Millis{}, SLO: &c.SLO, Predicted: c.Predicted,
	}
	for _, limit := range c.SLO.AllTiers() {
		if limit != 0 {
			out.TPOT = append(out.TPOT, limit.Millis())
		}
	}
	if !c.OriginUnknown {
		out.Simulated = &c.Simulated
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Contract) UnmarshalJSON(data []byte) error {
	in := contractJSON{TTFT: record.Absent}
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	flat := slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: in.TTFT.Duration()}}, PassRate: in.PassRate}
	for i, limit := range in.TPOT {
		if i == 0 {
			flat.Limits[slo.TPOT].Base = limit.Duration()
		} else if !slices.Contains(in.TPOT[:i], limit) { // a repeated tier would share its key
			flat.Tiers = append(flat.Tiers, limit.Duration())
		}
	}
	*c = Contract{
		InputTokens: int(in.InputTokens), OutputTokens: int(in.OutputTokens), Workload: in.Workload,
		PrefixCaching: in.PrefixCaching, Rates: in.Rates, Requests: int(in.Requests), Arrival: in.Arrival,
		SLO: flat, Simulated: in.Predicted || in.Simulated != nil && *in.Simulated, Predicted: in.Predicted, OriginUnknown: in.Simulated == nil,
	}
	if in.SLO == nil {
		// A limit that went missing must not be taken for no limit.
		if !(in.TTFT > 0) || slices.Min(flat.AllTiers()) <= 0 {
			return errors.New("ttft_slo_ms and tpot_slos_ms must hold limits above 0")
		}
		return nil
	}
	c.SLO = *in.SLO
	if c.ttft().Duration() != in.TTFT.Duration() || !slices.Equal(c.SLO.AllTiers(), flat.AllTiers()) || c.SLO.PassRate != flat.PassRate {
		return errors.New("slo disagrees with ttft_slo_ms, tpot_slos_ms or target_pass_rate; " +
			"to judge under other limits, use the flags of slobench rank")
	}
	return nil
}

// A count is null in the file where it is 0.
type count int

func (n count) String() string {
	if n == 0 {
		return "null"
	}
	return strconv.Itoa(int(n))
}

// MarshalJSON implements [json.Marshaler].
func (n count) MarshalJSON() ([]byte, error) { return []byte(n.String()), nil }
