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
