package report_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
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
	late, waited := result.Finding{Kind: result.LateReads, Count: 2, Of: 64}, result.Finding{Kind: result.Waited, Latency: 9}
	run := &result.Run{Loads: []*result.Load{
		noted("read", result.Summary{Findings: []result.Finding{late}, LateRead: 12}),
		noted("sent", result.Summary{Findings: []result.Finding{late, waited}, LateRead: 3, Wait: result.Spread{P95: 9}, Lag: result.Spread{P95: 8, Max: 20}}),
		noted("queued", result.Summary{Findings: []result.Finding{waited}, Wait: result.Spread{P95: 900}, Lag: result.Spread{P95: 8, Max: 99}}),
		noted("doubted", result.Summary{Findings: []result.Finding{late}, LateRead: 99, Tiers: []result.Tier{{Doubt: &result.Finding{Kind: result.ClientDelay}}}}),
	}}
	for _, full := range []bool{false, true} {
		assert.Equal(t, []string{
			"queued: " + wording.Clause(waited), "doubted: " + wording.Clause(late),
			"In 2 loads the client sent up to 20 ms late and read up to 12 ms late, too little to decide a pass or a miss.",
		}, report.Remarks(run, run.Loads, full))
	}
}

func TestAScreenTellsANoteOfSeveralLoadsOnce(t *testing.T) {
	run := &result.Run{Loads: []*result.Load{
		noted("a", result.Summary{Findings: remarks("3 replies ended early", "in turn 1, few passed", "in turn 2, few passed")}),
		noted("b", result.Summary{Findings: remarks("17 replies ended early")}),
	}}
	assert.Equal(t, []string{"a: 3 replies ended early; similarly in b", "a: in turn 1, few passed", "a: in turn 2, few passed"}, report.Remarks(run, run.Loads, false))
	assert.Contains(t, report.Remarks(run, run.Loads, true), "b: 17 replies ended early")
}

func remarks(texts ...string) (all []result.Finding) {
	for _, text := range texts {
		all = append(all, result.Finding{Kind: result.Remark, Text: text})
	}
	return all
}
