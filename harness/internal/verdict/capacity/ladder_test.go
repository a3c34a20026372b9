package capacity_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

func TestOnlyALadderOfLikeLoadsEndsEarly(t *testing.T) {
	load := func(rate float64, verdict result.Verdict, change func(*result.Load)) *result.Load {
		l := &result.Load{Config: "a", Trial: 1, Workload: "short", State: result.Completed, Spec: result.Spec{Shape: traffic.Shape{Rate: rate}}}
		l.Summary = &result.Summary{Verdict: verdict, Tiers: []result.Tier{{Feasible: verdict == result.Feasible}}}
		if change != nil {
			change(l)
		}
		return l
	}
	hopeless := func(rate float64) *result.Load { return load(rate, result.Infeasible, nil) }
	required := func(l *result.Load) { l.Required = true }
	two := []*result.Load{hopeless(4), hopeless(8)}
	for _, row := range []struct {
		name    string
		earlier []*result.Load
		rate    float64
		change  func(*result.Load)
		beyond  bool
	}{
		{"two hopeless rates below", two, 16, nil, true},
		{"a lower rate is still worth trying", two, 2, nil, false},
		{"two loads at one rate are one rate", []*result.Load{hopeless(1), hopeless(1)}, 2, nil, false},
		{"a good rate came between", []*result.Load{hopeless(1), load(2, result.Feasible, nil), hopeless(4)}, 8, nil, false},
		{"another workload", two, 16, func(l *result.Load) { l.Workload = "shorter" }, false},
		{"another SLO", two, 16, func(l *result.Load) { l.SLO.PassRate = 0.5 }, false},
		{"another config", two, 16, func(l *result.Load) { l.Config = "b" }, false},
		{"a required load above optional ones", two, 16, required, false},
		{"a required load above required ones", []*result.Load{load(4, result.Infeasible, required), hopeless(8)}, 16, required, true},
	} {
		assert.Equal(t, row.beyond, capacity.Beyond(row.earlier, load(row.rate, "", row.change)), row.name)
	}
}
