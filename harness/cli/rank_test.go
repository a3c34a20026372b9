package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
)

const referenceSurface = "../internal/report/surface/testdata/reference-surface.json.gz"

// oneRequestSurface waited 100 ms, and passes only by its own TTFT limit.
const oneRequestSurface = `{"contract":{"input_tokens":1000,"output_tokens":11,"rates":[2],"requests_per_anchor":1,
"target_pass_rate":0.95,"ttft_slo_ms":100,"tpot_slos_ms":[40]},"config_results":[{"config":{"name":"a"},"loads":[
{"offered_request_rate":2,"status":"completed","trace_sha256":"t","requests":[
{"request_id":0,"wait_ms":100,"ttft_ms":200,"tpot_ms":30,"e2e_ms":500,"ttft_slo_ms":300}]}]}]}`

func runSurfaceCommand(cmd *cobra.Command, args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(args)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

func surfaceFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "surface.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ranked returns what rank --json prints, and asserts that without that flag it words the same judgement.
func ranked(t *testing.T, args ...string) *surface.Surface {
	t.Helper()
	out, _, err := runSurfaceCommand(rankCommand(), append(args, "--json")...)
	require.NoError(t, err)
	s, err := surface.Read(surfaceFile(t, out))
	require.NoError(t, err)
	screen, _, err := runSurfaceCommand(rankCommand(), args...)
	require.NoError(t, err)
	assert.Equal(t, reviewOf(s.Run), screen)
	return s
}

func reviewOf(run *result.Run) string {
	return text.Document(report.Compose(verdict.Judge(run), report.Review))
}

func TestRankFlagsReplaceLimits(t *testing.T) {
	t.Parallel()
	const holds, misses = "a", ""
	type best = map[string]string // by tier
	path := surfaceFile(t, oneRequestSurface)
	for flags, want := range map[string]best{
		"":                             {"tpot_40ms": holds},
		"--ttft-slo 299ms":             {"tpot_40ms": misses},
		"--ttft-slo 200ms+100us/token": {"tpot_40ms": holds},
		"--ttft-slo 200ms+99us/token":  {"tpot_40ms": misses},
		"--ttft-slo none":              {"tpot_40ms": holds},
		"--tpot-slo 29.5ms,30ms":       {"tpot_29.5ms": misses, "tpot_30ms": holds},
		"--tpot-slo none":              {"tpot_none": holds},
		"--e2e-slo 599ms":              {"tpot_40ms": misses},
		"--e2e-slo 600ms":              {"tpot_40ms": holds},
		"--e2e-slo none":               {"tpot_40ms": holds},
	} {
		got := best{}
		for tier, found := range ranked(t, append(strings.Fields(flags), path)...).Ranking.Best {
			got[tier.Key()] = found.Config
		}
		assert.Equal(t, want, got, flags)
	}
	assert.InDelta(t, 0.999, ranked(t, "--pass-rate", "99.9%", path).Contract.SLO.PassRate, 1e-12)
}

func TestRankRefusesBadFlags(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{
		"--ttft-slo=500", "--ttft-slo=0", "--ttft-slo=", "--tpot-slo=40", "--tpot-slo=40ms,0s", "--tpot-slo=,", "--tpot-slo=40ms,none",
		"--e2e-slo=-1s", "--e2e-slo=20", "--pass-rate=95", "--pass-rate=0", "--pass-rate=NaN", "--pass-rate=101%",
	} {
		name, value, _ := strings.Cut(flag, "=")
		_, _, err := runSurfaceCommand(rankCommand(), flag, "never-read.json")
		messagetest.Assert(t, err, name+` … "`+value+`"`)
	}
}

func TestRankPrintsAWholeSurfaceAsJSON(t *testing.T) {
	t.Parallel()
	out, warnings, err := runSurfaceCommand(rankCommand(), referenceSurface, "--json", "--tpot-slo", "100ms")
	require.NoError(t, err)
	s, err := surface.Read(surfaceFile(t, out))
	require.NoError(t, err)
	j := verdict.Judge(s.Run)
	require.Equal(t, result.TwinConfigs, j.Caveats[0].Kind)
	assert.Contains(t, warnings, text.Prose(wording.Finding(s.Run, j.Caveats[0])))
	var got struct{ Rankings map[string][]json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Len(t, got.Rankings, 1)
	assert.Len(t, got.Rankings["tpot_100ms"], 8)

	again, _, err := runSurfaceCommand(rankCommand(), filepath.Dir(surfaceFile(t, out)), "--json")
	require.NoError(t, err)
	assert.Equal(t, out, again)
}

func TestRankIsUndecidedWithoutAVerdict(t *testing.T) {
	t.Parallel()
	out, _, err := runSurfaceCommand(rankCommand(), surfaceFile(t, strings.Replace(oneRequestSurface, "completed", "invalid", 1)))
	assert.Equal(t, exitUndecided, err)
	assert.True(t, strings.HasPrefix(out, "UNDECIDED: "), out)
}
