package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
)

func TestEachLoadThatSpeculatedGivesItsAcceptedLength(t *testing.T) {
	run := new(result.Run)
	for name, length := range map[string]*float64{"rate=1": new(2.5), "rate=2": nil} {
		run.Loads = append(run.Loads, &result.Load{
			Spec: result.Spec{Name: name}, State: result.Completed,
			Summary: &result.Summary{Verdict: result.Feasible, Tiers: []result.Tier{{}}}, Metrics: &result.Metrics{AcceptedLength: length},
		})
	}
	assert.Equal(t, []string{"rate=1: speculative decoding had a mean accepted length of 2.50 tokens a step"}, report.Remarks(run, run.Loads, false))
}

func noted(name string, s result.Summary) *result.Load {
	s.Verdict, s.Tiers = result.Feasible, append([]result.Tier{{Feasible: true}}, s.Tiers...)
	return &result.Load{Spec: result.Spec{Name: name}, State: result.Completed, Summary: &s}
}

func TestTheClientsHarmlessDelaysTakeOneLine(t *testing.T) {
	const late, waited = "TTFT is only an upper bound for 2 of 64 requests", "requests waited before they were sent: p95 9 ms"
	run := &result.Run{Loads: []*result.Load{
		noted("read", result.Summary{Notes: []string{late}, LateRead: 12}),
		noted("sent", result.Summary{Notes: []string{late, waited}, LateRead: 3, Wait: result.Spread{P95: 9}, Lag: result.Spread{P95: 8, Max: 20}}),
		noted("queued", result.Summary{Notes: []string{waited}, Wait: result.Spread{P95: 900}, Lag: result.Spread{P95: 8, Max: 99}}),
		noted("doubted", result.Summary{Notes: []string{late}, LateRead: 99, Tiers: []result.Tier{{Doubt: "it could have"}}}),
	}}
	for _, full := range []bool{false, true} {
		assert.Equal(t, []string{
			"queued: " + waited, "doubted: " + late,
			"In 2 loads the client sent up to 20 ms late and read up to 12 ms late, too little to decide a pass or a miss.",
		}, report.Remarks(run, run.Loads, full))
	}
}

func TestAScreenTellsANoteOfSeveralLoadsOnce(t *testing.T) {
	run := &result.Run{Loads: []*result.Load{
		noted("a", result.Summary{Notes: []string{"3 replies ended early", "in turn 1, few passed", "in turn 2, few passed"}}),
		noted("b", result.Summary{Notes: []string{"17 replies ended early"}}),
	}}
	assert.Equal(t, []string{"a: 3 replies ended early; similarly in b", "a: in turn 1, few passed", "a: in turn 2, few passed"}, report.Remarks(run, run.Loads, false))
	assert.Contains(t, report.Remarks(run, run.Loads, true), "b: 17 replies ended early")
}
