package verdict_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestProbesThatAreJudgedAgainSayWhy(t *testing.T) {
	const requests = 200
	run := &result.Run{Configs: []*result.Config{{Name: "a", GPUs: 1}}, Capacity: []result.Capacity{{Config: "a", Trial: 1, Rate: 4}}}
	var records []record.Request
	for i, was := range []result.Outcome{result.Passed, result.Undecided, result.Passed} {
		rate := float64(int(1) << i)
		spec := result.Spec{Name: fmt.Sprint("rate=", rate), SLO: terms.SLO, Probe: true, Shape: traffic.Shape{Rate: rate}}
		run.Loads = append(run.Loads, &result.Load{
			Config: "a", Trial: 1, Spec: spec, State: result.Completed, Summary: &result.Summary{Requests: requests},
		})
		run.Capacity[0].Probes = append(run.Capacity[0].Probes, result.Probe{Rate: rate, Verdict: was})
		for n := range requests {
			r := record.New()
			r.Config, r.Load, r.Trial, r.Index, r.Status, r.Due = "a", spec.Name, 1, n, record.OK, record.Millis(1000*float64(n)/rate)
			r.TTFT, r.TPOT, r.OutputTokens, r.Events, r.Bursts = 100, record.Millis(10*rate), 11, 11, 11
			r.E2E = r.TTFT + 10*r.TPOT
			r.End = r.E2E
			records = append(records, r)
		}
	}
	source := result.Source{Run: run, Records: func(yield func(*record.Request, error) bool) {
		for i := range records {
			if !yield(&records[i], nil) {
				return
			}
		}
	}}
	judged, err := verdict.Again(source, verdict.Change{Apply: func(s slo.SLO) slo.SLO {
		s.Limits[slo.TPOT].Base = 30 * time.Millisecond
		return s
	}})
	require.NoError(t, err)

	found := judged.Run.Capacity[0]
	assert.Equal(t, result.Finding{Kind: result.ProbeHeld, Count: requests, Of: requests}, found.Probes[0].Why)
	assert.Equal(t, result.ProbeTooShort, found.Probes[1].Why.Kind)
	assert.Equal(t, result.MissedSLO, found.Probes[2].Why.Kind)
	assert.Equal(t, []result.Finding{{Kind: result.Bracketed, Value: 1, Against: 4}, {Kind: result.OtherSLO}}, found.Findings)
}
