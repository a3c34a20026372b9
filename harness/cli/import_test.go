package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/importer"
	"github.com/slobench/slobench/internal/messagetest"
)

const detailedServeResult = "../internal/importer/testdata/vllm-serve-detailed.json"

func execConverter(cmd *cobra.Command, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(args)
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

func converterInput(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestImportJudges(t *testing.T) {
	stdout, stderr, err := execConverter(importCommand(), "--ttft-slo", "105ms", detailedServeResult)
	assert.Equal(t, exitFailed, err)
	assert.Contains(t, stdout, "0.6666666666666666 slo-pass-ratio")
	messagetest.Assert(t, stderr, "FAILED")
	assert.Contains(t, stderr, "Serving/c=4 "+importer.Verdict{Passed: 8, Requests: 12, Needed: 12}.String())

	stdout, _, err = execConverter(importCommand(), "--json", "--ttft-slo", "105ms", "--pass-rate", "60%", detailedServeResult)
	require.NoError(t, err)
	var result struct{ Runs []importer.Run }
	require.NoError(t, json.Unmarshal([]byte(stdout), &result))
	assert.Equal(t, &importer.Verdict{Requests: 12, Passed: 8, Needed: 8, Feasible: true}, result.Runs[0].Verdict)

	stdout, stderr, err = execConverter(importCommand(), detailedServeResult)
	require.NoError(t, err)
	assert.NotContains(t, stdout, "slo-pass-ratio")
	assert.Empty(t, stderr)
}

func TestImportBadInputPrintsNothing(t *testing.T) {
	for want, args := range map[string][]string{
		`--tpot-slo … "40"`:      {"--tpot-slo", "40"},
		`--e2e-slo … ""`:         {"--e2e-slo", ""},
		`--ttft-slo … "0s"`:      {"--ttft-slo", "0s"},
		"(two tiers) --tpot-slo": {"--tpot-slo", "40ms,80ms"},
		`--pass-rate … "95"`:     {"--pass-rate", "95"},
		"(only a summary)":       {"--tpot-slo", "40ms", converterInput(t, `{"avg_latency": 1}`)},
		"(unknown tool)":         {converterInput(t, "hello")},
	} {
		stdout, _, err := execConverter(importCommand(), append([]string{detailedServeResult}, args...)...)
		messagetest.Assert(t, err, want)
		assert.Empty(t, stdout)
	}
}

func TestImportFeedsTheGate(t *testing.T) {
	side := func(ns int) string {
		var samples []string
		for i := range 12 {
			samples = append(samples, fmt.Sprint(ns+i*1000))
		}
		input := converterInput(t, `{"n_prompt": 8, "n_gen": 8, "samples_ns": [`+strings.Join(samples, ",")+`]}`)
		stdout, _, err := execConverter(importCommand(), input)
		require.NoError(t, err)
		return converterInput(t, stdout)
	}
	quick, slow := side(1e9), side(2e9)
	_, _, err := execConverter(gateCommand(), quick, slow)
	assert.Equal(t, exitFailed, err)
	_, _, err = execConverter(gateCommand(), slow, quick)
	assert.NoError(t, err)
}
