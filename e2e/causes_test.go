package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type storedCause struct {
	Kind, Name     string
	Value, Against float64
}

// causes returns what a gate says of why one metric failed.
func (j *job) causes(metric string) (causes []storedCause) {
	j.t.Helper()
	var run struct {
		Gate struct{ Causes []storedCause }
	}
	require.NoError(j.t, json.Unmarshal([]byte(j.file("regression", "run.json")), &run))
	for _, c := range run.Gate.Causes {
		if c.Name == metric {
			causes = append(causes, c)
		}
	}
	require.NotEmpty(j.t, causes, j.text())
	return causes
}

func TestTheInstalledProgramAddsAGateToTheStepSummaryOnce(t *testing.T) {
	t.Parallel()
	const secret = "sk-of-the-candidate"
	summarised := func(status int, next string, variables ...string) (*job, string) {
		plan := writeFile(t, "plan.yaml", "configs: [{name: old, baseline: true, sim: {ttft: 1ms, tpot: 1ms}}, {name: new, "+next+"}]")
		summary := writeFile(t, "summary.md", "")
		variables = with(tiny, with(variables, "SLOBENCH_PLAN="+plan, "SLOBENCH_OUTPUT_CHECK=0", "GITHUB_STEP_SUMMARY="+summary)...)
		j := slobench(t, variables, "run", "Regression", "--count", "2").exits(status)
		return j, strings.TrimSpace(read(t, summary))
	}

	// The candidate cannot meet this SLO, so it fails however noisy the machine is.
	j, summary := summarised(1, "sim: {ttft: 200ms, tpot: 1ms, api_key: "+secret+"}", "SLOBENCH_TTFT_SLO=20ms", "SLOBENCH_MAX_STARTS=3",
		"SLOBENCH_TRIALS=3", "SLOBENCH_API_KEY="+secret)
	assert.Equal(t, strings.TrimSpace(j.file("regression", "summary.md")), summary)
	assert.Regexp(t, `(?s)new \(simulated.*old \(simulated.*1ms.*200ms.*<details>`, summary)
	assert.NotContains(t, j.everythingWritten()+summary, secret)

	j, summary = summarised(1, `launch: {command: [no-such-program, "{port}"]}`)
	assert.Equal(t, strings.TrimSpace(j.file("regression", "summary.md")), summary)
	assert.Regexp(t, `(?s)no-such-program.*<details>`, summary)

	_, summary = summarised(2, "sim: {}", "SLOBENCH_TRIALS=many")
	assert.Equal(t, 1, strings.Count(summary, "REFUSED"), summary)
	assert.Contains(t, summary, "many")
}
