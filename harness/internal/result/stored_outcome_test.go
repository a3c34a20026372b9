package result

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProbesKeepTheirStoredSpelling(t *testing.T) {
	for outcome, spelling := range map[Outcome]string{Passed: "pass", Failed: "fail", Undecided: "undecided", Measured: "measured"} {
		found := Capacity{Required: outcome, Probes: []Probe{{Verdict: outcome}}}
		data, err := json.Marshal(found)
		require.NoError(t, err)
		assert.Contains(t, string(data), `"required":"`+spelling+`"`)
		assert.Contains(t, string(data), `"verdict":"`+spelling+`"`)
		assert.Equal(t, outcome, found.Probes[0].Verdict, "writing changes nothing")

		var read Capacity
		require.NoError(t, json.Unmarshal(data, &read))
		assert.Equal(t, found, read)
	}
}

func TestASeriesWithNoSayKeepsItsSpelling(t *testing.T) {
	series := TrendSeries{Comparison: Comparison{Outcome: Unchecked}}
	text, err := json.Marshal(series)
	require.NoError(t, err)
	assert.Contains(t, string(text), `"outcome":"unjudged"`)
	var back TrendSeries
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, series, back)
}
