package record_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
)

func TestWhatWasNotMeasuredStaysAbsentThroughJSON(t *testing.T) {
	r := record.New()
	r.Status, r.TTFT = record.CutStream, 12.5
	line, err := json.Marshal(r)
	require.NoError(t, err)
	assert.Contains(t, string(line), `"ttft_ms":12.5,"tpot_ms":null`)
	assert.Contains(t, string(line), `"cached_tokens":null`)

	var back record.Request
	require.NoError(t, json.Unmarshal(line, &back))
	assert.Equal(t, record.Millis(12.5), back.TTFT)
	assert.False(t, back.TPOT.Present())
	assert.Equal(t, record.Unknown, back.CachedTokens)
	assert.False(t, back.OK())
}

func TestMillisForPeople(t *testing.T) {
	for want, m := range map[string]record.Millis{
		"1256 ms": 1256.4, "40 ms": 40, "12.3 ms": 12.34, "2.03 ms": 2.031, "0.001 ms": record.Of(time.Microsecond), "-": record.Absent,
	} {
		assert.Equal(t, want, m.String())
	}
}
