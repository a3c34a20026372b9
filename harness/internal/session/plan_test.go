package session_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

func TestThePlanIncludesTheOutputCheck(t *testing.T) {
	for name, shape := range map[string]traffic.Shape{
		"alone": {Concurrency: 1, Requests: 8}, "closed loop": {Concurrency: 4, Requests: 8}, "open loop": {Rate: 5, Requests: 8},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 20 * ms, TPOT: 10 * ms}, func(r *rig) {
				s := r.open(result.ServingSuite, "INPUT_TOKENS=500", "OUTPUT_TOKENS=32")
				defer s.Close(false)
				specs := closedLoop(s, shape, result.Timed)
				once := []session.Planned{{Config: "default", Spec: specs[0], Times: 1}}
				s.Expect(once)
				e := s.Endpoint(s.Settings.Configs[0])
				defer e.Close()
				_, err := e.Measure(specs[0])
				require.NoError(r, err)

				s.Expect(once) // as before the load
				plan := e.Forecast()
				var told bytes.Buffer
				report.NewLive(report.Console{Out: &told}, s.Run()).Plan(plan)
				_, lines, _ := strings.Cut(told.String(), "\n") // after the title
				assert.Contains(r, r.console.String(), lines)

				check, err := s.NewOutputCheck()
				require.NoError(r, err)
				before, began := len(r.server.Log()), time.Now()
				require.NoError(r, check.Sample(e, specs))
				sent, tokens := r.server.Log()[before:], 8*532
				for _, entry := range sent {
					tokens += entry.PromptTokens + entry.OutputTokens
				}

				total, checking := plan.Cost(), plan.Checking()
				assert.Equal(r, 8+checking.Requests, total.Requests)
				assert.InEpsilon(r, len(sent), checking.Requests, 0.05)
				assert.InEpsilon(r, tokens, total.Tokens, 0.15)
				assert.InEpsilon(r, time.Since(began), checking.Time, 0.15)
				assert.Empty(r, e.Forecast().Checks, "it is made once")
			})
		})
	}
}

func TestADryRunCountsChecksAndStarts(t *testing.T) {
	for variable, file := range map[string]string{"OUTPUT_CHECK=1": "dry-run-checked.txt", "OUTPUT_CHECK=0": "dry-run-unchecked.txt"} {
		t.Run(variable, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				s := r.open(result.RegressionSuite, r.plan(oldVersion, sameVersion), "DRY_RUN=1", variable)
				defer s.Close(false)
				c, err := s.NewComparison(closedLoop(s, twoAtATime, result.Compared))
				require.NoError(r, err)
				s.Expect(c.Plan())
				s.DryRun()
				golden.Assert(r, r.console.String(), file)
			})
		})
	}
}
