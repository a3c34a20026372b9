package settings

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// loader loads variables that are given without SLOBENCH_ and separated by "|".
func loader(dir, variables string) func(Precedent) (Settings, error) {
	environ := strings.Split(prefix+strings.ReplaceAll(variables, "|", "|"+prefix), "|")
	return func(p Precedent) (Settings, error) { return p.Load(environ, dir, "sim-trials") }
}

func stored(t *testing.T, dir, variables string) (back Settings) {
	t.Helper()
	s, err := loader(dir, variables)(nil)
	require.NoError(t, err)
	text, err := json.Marshal(s)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &back))
	return back
}

func following(t *testing.T, dir, variables string, p Precedent) (Settings, Precedent) {
	t.Helper()
	own, err := loader(dir, variables)(nil)
	require.NoError(t, err)
	s, taken, err := own.Follow(p, loader(dir, variables))
	require.NoError(t, err)
	return s, taken
}

func TestResumingFollowsEverySettingThatIsOmitted(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"trace.jsonl", "sharegpt.json"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	needs := map[string]string{"BATCH_SIZE": "|API=rerank", "IMAGE_SIZE": "|IMAGES=1", "TRACE_FROM": "|TRACE_TO=1h"}
	for _, server := range []string{"URL=localhost:1", "LABEL=example"} {
		for _, v := range variables() {
			if v.is("neutral") || v.is("secret") || v.is("url") || strings.HasPrefix(v.name(), "SHARD") {
				continue
			}
			given := server + "|" + v.name() + "=" + v.Tag.Get("example") + needs[v.name()]
			if _, err := loader(dir, given)(nil); err != nil {
				require.Equal(t, "BASELINE", v.name(), err)
				continue
			}
			was := stored(t, dir, given)
			now, _ := following(t, dir, server, was.ForResuming("run"))
			if slices.Contains(neverFollowed, v.name()) {
				assert.NotEmpty(t, Diff(was, now), given)
				continue
			}
			assert.Empty(t, Diff(was, now), given)
			assert.Equal(t, was.Given.Names, now.Given.Names, given)
			assert.Equal(t, was.SetsRequirement(), now.SetsRequirement(), given)
		}
	}
}

func TestResumingKeepsAFormerDefaultAsADefault(t *testing.T) {
	was := stored(t, ".", "URL=localhost:1")
	_, taken := following(t, ".", "URL=localhost:1", was.ForResuming("run"))
	assert.Empty(t, taken)

	require.NoError(t, was.Arrival.UnmarshalText([]byte("gamma:3")))
	was.Requests, was.OutputCheck = 7, false
	now, taken := following(t, ".", "URL=localhost:1", was.ForResuming("run"))
	assert.Empty(t, Diff(was, now))
	assert.Equal(t, []string{"SLOBENCH_ARRIVAL=gamma:3", "SLOBENCH_OUTPUT_CHECK=false", "SLOBENCH_REQUESTS=7"}, taken.Assignments())
	assert.Equal(t, []string{"URL"}, now.Given.Names)
}

func TestWhatTheUserSetsIsNeverReplaced(t *testing.T) {
	for before, after := range map[string]string{
		"SEED=2": "SEED=3", "RATES=1,2,4": "RATES=2,4", "DURATION=5s": "REQUESTS=64", "INPUT_TOKENS=9": "WORKLOAD=chat",
	} {
		was := stored(t, ".", "URL=localhost:1|"+before)
		now, _ := following(t, ".", "URL=localhost:1|"+after, was.ForResuming("run"))
		assert.Empty(t, Diff(stored(t, ".", "URL=localhost:1|"+after), now), after)
	}
}

func TestAGateTakesTheLoadsAndRequiresNothing(t *testing.T) {
	was := stored(t, ".", "URL=old:1|RATES=2,4|MIN_RATE=4|TPOT_SLO=9ms|WORKLOAD=mixed|SEED=5|REQUESTS=9|"+
		"LABEL=old|MODEL=m|TRIALS=3|MAX_TOKENS=5|THRESHOLDS=default=1%")
	p := was.ForGating("run")
	now, taken := following(t, ".", "URL=new:1", p)
	assert.Equal(t, []string{"RATES", "REQUESTS", "SEED", "TPOT_SLO", "WORKLOAD"}, sortedKeys(taken))
	assert.Equal(t, was.Rates, now.Rates)
	assert.Equal(t, was.Workload, now.Workload)
	assert.True(t, now.SLO.Equal(was.SLO))
	assert.True(t, now.IsSet("RATES"))
	assert.False(t, now.SetsRate() || now.SetsRequirement() || now.IsSet("REQUESTS"))

	resumed, _ := following(t, ".", "URL=new:1", now.ForResuming("gate"))
	assert.Equal(t, was.Rates, resumed.Rates)
	assert.False(t, resumed.SetsRequirement())

	_, taken = following(t, ".", "URL=new:1|TTFT_SLO=1s|CONCURRENCY=2", p)
	assert.Equal(t, []string{"REQUESTS", "SEED", "WORKLOAD"}, sortedKeys(taken))
}
