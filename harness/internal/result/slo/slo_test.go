package slo_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestTTFTLimitText(t *testing.T) {
	var l slo.Limit
	require.NoError(t, l.UnmarshalText([]byte("1s + 125us/token")))
	assert.Equal(t, record.Millis(1256), l.For(2048))
	assert.Equal(t, "1s+125us/token", l.String())
	for _, bad := range []string{"500", "-1s", "1s+2ms", "1s+x/token"} {
		assert.Error(t, l.UnmarshalText([]byte(bad)), bad)
	}
}

func TestSet(t *testing.T) {
	const ms = time.Millisecond
	for _, row := range []struct {
		metric slo.Metric
		text   string
		want   time.Duration
	}{
		{slo.TTFT, " 500 ms ", 500 * ms},
		{slo.TPOT, "40ms, 120ms 40ms", 40 * ms},
		{slo.E2E, "20s", 20 * time.Second},
		{slo.Stall, "1.5s", 1500 * ms},
		{slo.TPOT, "None", 0},
	} {
		s := slo.SLO{PassRate: 0.95}
		require.NoError(t, s.Set(row.metric, row.text))
		var want slo.Limits
		want[row.metric].Base = row.want
		assert.Equal(t, want, s.Limits, row.text)
		messagetest.Assert(t, s, "95%", row.text)
	}
}

func TestSetRefusesBadText(t *testing.T) {
	for text, metric := range map[string]slo.Metric{
		"40ms,none": slo.TPOT, ",": slo.TPOT, "0s": slo.Stall, "500": slo.Stall, "1s+1ms/token": slo.E2E,
	} {
		var s slo.SLO
		messagetest.Assert(t, s.Set(metric, text), "", text)
		assert.True(t, s.Equal(slo.SLO{}), "an error changes nothing")
	}
}

func mixed(t *testing.T) (s slo.SLO) {
	require.NoError(t, json.Unmarshal([]byte(stored), &s))
	return s
}

const stored = `{"classes":[{"class":"code","stall_ns":5000000,"tpot_ns":7000000,"ttft":"1ms"}],` +
	`"e2e_ns":9000000000,"pass_rate":0.9,"tpot_ns":[40000000,80000000],"ttft":"1s+1ms/token"}`

func TestStoredForm(t *testing.T) {
	data, err := json.Marshal(mixed(t))
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(data))
	messagetest.Assert(t, json.Unmarshal([]byte(`{"answer_ns":1}`), new(slo.SLO)), "(a newer limit) answer")
}

func TestBoundsOfARequest(t *testing.T) {
	bounds := func(s slo.SLO, class string, tier int) string {
		r := record.New()
		r.Class, r.AskedInput = class, 10
		return fmt.Sprint(s.For(&r, tier))
	}
	s := mixed(t)
	assert.Equal(t, "[1010 ms 40 ms 9000 ms -]", bounds(s, "chat", 0))
	assert.Equal(t, "[1010 ms 80 ms 9000 ms -]", bounds(s, "chat", 1))
	assert.Equal(t, "[1 ms 7 ms 9000 ms 5 ms]", bounds(s, "code", 1))
	assert.Equal(t, "[3 ms 7 ms 9000 ms -]",
		bounds(s.Impose(slo.TTFT, slo.Limit{Base: 3 * time.Millisecond}).Impose(slo.Stall, slo.Limit{}), "code", 0))
	assert.True(t, s.Equal(mixed(t)), "imposing leaves the original alone")
}
