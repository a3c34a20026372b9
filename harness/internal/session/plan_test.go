package session_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

// printed returns the groups of a pattern that the console must hold.
func (r *rig) printed(pattern string) []string {
	found := regexp.MustCompile(pattern).FindStringSubmatch(r.console.String())
	require.NotNil(r, found, "%s\n%s", pattern, &r.console)
	return found[1:]
}

func (r *rig) number(text string) float64 {
	digits, thousands := strings.CutSuffix(strings.ReplaceAll(text, ",", ""), "k")
	n, err := strconv.ParseFloat(digits, 64)
	require.NoError(r, err)
	if thousands {
		n *= 1000
	}
	return n
}

func TestThePlanIncludesTheOutputCheck(t *testing.T) {
	for name, shape := range map[string]traffic.Shape{
		"alone": {Concurrency: 1, Requests: 8}, "closed loop": {Concurrency: 4, Requests: 8}, "open loop": {Rate: 5, Requests: 8},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 20 * ms, TPOT: 10 * ms}, func(r *rig) {
				s := r.open(result.ServingSuite, "INPUT_TOKENS=500", "OUTPUT_TOKENS=32")
				defer s.Close(false)
				specs := closedLoop(s, shape, result.Timed)
				s.Expect([]session.Planned{{Config: "default", Spec: specs[0], Times: 1}})
				e := s.Endpoint(s.Settings.Configs[0])
				defer e.Close()
				_, err := e.Measure(specs[0])
				require.NoError(r, err)

				check, err := s.NewOutputCheck()
				require.NoError(r, err)
				before, began := len(r.server.Log()), time.Now()
				require.NoError(r, check.Sample(e, specs))
				sent, tokens := r.server.Log()[before:], 8*532
				for _, entry := range sent {
					tokens += entry.PromptTokens + entry.OutputTokens
				}

				said := r.printed(`Plan: (\d+) requests, (\S+) tokens.*\nThat includes (\d+) requests and (.+) for the output check`)
				assert.Equal(r, 8+r.number(said[2]), r.number(said[0]))
				assert.InEpsilon(r, len(sent), r.number(said[2]), 0.05)
				assert.InEpsilon(r, tokens, r.number(said[1]), 0.15)
				expected, err := time.ParseDuration(strings.ReplaceAll(said[3], " ", ""))
				require.NoError(r, err)
				assert.InEpsilon(r, time.Since(began), expected, 0.15)

				r.console.Reset()
				s.DryRun()
				assert.NotContains(r, r.console.String(), "output check", "it is made once")
			})
		})
	}
}

func TestADryRunCountsChecksAndStarts(t *testing.T) {
	for variable, requests := range map[string]int{"OUTPUT_CHECK=1": 192 + 2*104, "OUTPUT_CHECK=0": 192} {
		t.Run(variable, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				s := r.open(result.RegressionSuite, r.plan(oldVersion, sameVersion), "DRY_RUN=1", variable)
				defer s.Close(false)
				c, err := s.NewComparison()
				require.NoError(r, err)
				s.Expect(c.Plan(closedLoop(s, twoAtATime, result.Compared)))
				s.DryRun()
				assert.Equal(r, []string{strconv.Itoa(requests)}, r.printed(`Expected: (\d+) requests`))
				assert.Equal(r, requests > 192, regexp.MustCompile(`old +output check +1 +104 `).Match(r.console.Bytes()), &r.console)
				assert.Contains(r, r.console.String(), "It takes 6 starts, and up to 30 if the gate stays undecided.")
			})
		})
	}
}
