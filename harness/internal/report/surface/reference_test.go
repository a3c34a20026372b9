package surface

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
)

const referencePath = "testdata/reference-surface.json.gz"

// object is JSON seen without this package's types, as a tool downstream sees it.
type object = map[string]any

func parseObject(t *testing.T, data []byte) (o object) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &o))
	return o
}

func loadsOf(o object) (loads []object) {
	for _, result := range o["config_results"].([]any) {
		for _, load := range result.(object)["loads"].([]any) {
			loads = append(loads, load.(object))
		}
	}
	return loads
}

// requireKept checks that got holds all of want, in order. It may have more keys.
func requireKept(t *testing.T, want, got any, path string) {
	switch want := want.(type) {
	case object:
		for key, value := range want {
			kept, ok := got.(object)[key]
			require.True(t, ok, "%s.%s is missing", path, key)
			if key != "schema" && key != "request_metrics_sha256" {
				requireKept(t, value, kept, path+"."+key)
			}
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i := range want {
			requireKept(t, want[i], got.([]any)[i], path)
		}
	default:
		require.Equal(t, want, got, path)
	}
}

func TestReferenceIsReproducedFromItsRequestsAlone(t *testing.T) {
	t.Parallel()
	data, err := textfile.ReadAll(referencePath, textfile.Surface)
	require.NoError(t, err)
	want, stripped := parseObject(t, data), parseObject(t, data)
	verdicts := 0
	for _, load := range loadsOf(stripped) {
		verdicts += len(load["slos"].(object))
		delete(load, "slos")
		delete(load, "request_rate_per_gpu")
	}
	require.Equal(t, 256, verdicts)
	require.Len(t, stripped["rankings"], 4)
	delete(stripped, "rankings")
	data, err = json.Marshal(stripped)
	require.NoError(t, err)

	s, err := decode(data)
	require.NoError(t, err)
	got := parseObject(t, []byte(written(t, s)))
	requireKept(t, want, got, "")
	assert.Equal(t, Schema, got["schema"])
	assert.Equal(t, want["schema"], got["source_schema"])
	assert.Nil(t, got["contract"].(object)["simulated"], "the reference does not say")
}

func TestSchedulesGiveTheReferenceTraceHashes(t *testing.T) {
	t.Parallel()
	s, err := Read(referencePath)
	require.NoError(t, err)
	c, checked := s.Contract, 0
	for _, e := range s.entries {
		for _, load := range e.Loads {
			hash, n := schedule.NewHash(), 0
			for at := range (schedule.Arrival{}).Times(load.Rate, 1) {
				hash.Add(at, c.InputTokens, c.OutputTokens, float64(c.ttft()))
				n++
				if n == c.Requests {
					break
				}
			}
			assert.Equal(t, load.TraceHash, hash.Sum(), e.label(load))
			checked++
		}
	}
	assert.Equal(t, 64, checked)
}

func TestReferenceInWords(t *testing.T) {
	t.Parallel()
	s, err := Read(referencePath)
	require.NoError(t, err)
	golden.Assert(t, printed(s), "reference.txt")
}
