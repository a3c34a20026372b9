package surface

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
)

// Contract is the load that every config faced and the SLO that it is held to.
type Contract struct {
	InputTokens   int    // 0 unless every prompt has this length
	OutputTokens  int    // 0 unless every reply has this length
	Workload      string // describes lengths that vary
	PrefixCaching bool   // the workload shares prefixes, or cache hits were seen
	Rates         []float64
	Requests      int // per load; 0 where loads differ, and each gives [Load.Expected]
	SLO           judge.SLO
	Simulated     bool

	OriginUnknown bool // the file did not say whether it was simulated
}

// Tier is a TPOT limit; 0 is none.
type Tier time.Duration

// Key returns the tier's name in JSON, such as "tpot_40ms".
func (t Tier) Key() string {
	if t == 0 {
		return "tpot_none"
	}
	return "tpot_" + t.millis() + "ms"
}

// String returns the tier's name for people, such as "TPOT 40 ms".
func (t Tier) String() string {
	if t == 0 {
		return "any TPOT"
	}
	return "TPOT " + t.millis() + " ms"
}

func (t Tier) millis() string { return number(float64(record.Of(time.Duration(t)))) }

// Tiers returns the tiers in the SLO's order. There is always at least one.
func (c *Contract) Tiers() []Tier {
	var tiers []Tier
	for _, limit := range c.SLO.TPOT {
		tiers = append(tiers, Tier(limit))
	}
	if tiers == nil {
		return []Tier{0}
	}
	return tiers
}

// ttft returns the one TTFT limit of all requests, absent if there is none or it varies.
func (c *Contract) ttft() record.Millis {
	if c.InputTokens == 0 && c.SLO.TTFT.PerToken != 0 {
		return record.Absent
	}
	return c.SLO.TTFT.For(c.InputTokens)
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
	case c.SLO.E2E < 0 || slices.Min(c.Tiers()) < 0:
		return errors.New("the contract has a negative limit")
	}
	return nil
}

// contractJSON states the SLO twice: whole, and in the flat keys that other tools read and write.
type contractJSON struct {
	InputTokens   *int            `json:"input_tokens"`
	OutputTokens  *int            `json:"output_tokens"`
	Workload      string          `json:"workload,omitempty"`
	PrefixCaching bool            `json:"prefix_caching"`
	Rates         []float64       `json:"rates"`
	Requests      *int            `json:"requests_per_anchor"`
	PassRate      float64         `json:"target_pass_rate"`
	TTFT          record.Millis   `json:"ttft_slo_ms"`
	TPOT          []record.Millis `json:"tpot_slos_ms"`
	SLO           *judge.SLO      `json:"slo"`
	Simulated     *bool           `json:"simulated"`
}

// MarshalJSON implements [json.Marshaler].
func (c Contract) MarshalJSON() ([]byte, error) {
	out := contractJSON{
		InputTokens: nullIfZero(c.InputTokens), OutputTokens: nullIfZero(c.OutputTokens), Workload: c.Workload,
		PrefixCaching: c.PrefixCaching, Rates: c.Rates, Requests: nullIfZero(c.Requests),
		PassRate: c.SLO.PassRate, TTFT: c.ttft(), TPOT: []record.Millis{}, SLO: &c.SLO,
	}
	for _, limit := range c.SLO.TPOT {
		out.TPOT = append(out.TPOT, record.Of(limit))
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
	flat := judge.SLO{TTFT: judge.TTFTLimit{Base: in.TTFT.Duration()}, PassRate: in.PassRate}
	for _, limit := range in.TPOT {
		flat.TPOT = append(flat.TPOT, limit.Duration())
	}
	*c = Contract{
		InputTokens: zeroIfNull(in.InputTokens), OutputTokens: zeroIfNull(in.OutputTokens), Workload: in.Workload,
		PrefixCaching: in.PrefixCaching, Rates: in.Rates, Requests: zeroIfNull(in.Requests),
		SLO: flat, Simulated: zeroIfNull(in.Simulated), OriginUnknown: in.Simulated == nil,
	}
	if in.SLO == nil {
		// A limit that went missing must not be taken for no limit.
		if flat.TTFT.Base <= 0 || len(flat.TPOT) == 0 || slices.Min(flat.TPOT) <= 0 {
			return errors.New("ttft_slo_ms and tpot_slos_ms must hold limits above 0")
		}
		return nil
	}
	c.SLO = *in.SLO
	if c.ttft().Duration() != flat.TTFT.Base || !slices.Equal(c.SLO.TPOT, flat.TPOT) || c.SLO.PassRate != flat.PassRate {
		return errors.New("slo disagrees with ttft_slo_ms, tpot_slos_ms or target_pass_rate; to judge under other limits, use the flags of slobench rank")
	}
	return nil
}

func nullIfZero(n int) *int {
	if n == 0 {
		return nil
	}
	return &n
}

func zeroIfNull[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
