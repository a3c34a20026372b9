package slo_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestANonGenerativeRequestIsHeldOnlyOnE2E(t *testing.T) {
	limit := func(ms time.Duration) slo.Limit { return slo.Limit{Base: ms * time.Millisecond} }
	for name, tc := range map[string]struct {
		all, class slo.Limits
		row, want  record.Millis
	}{
		"by its own limit":                   {all: slo.Limits{slo.TTFT: limit(100), slo.E2E: limit(900)}, want: 900},
		"by that on TTFT for want of one":    {all: slo.Limits{slo.TTFT: limit(100), slo.TPOT: limit(5), slo.Stall: limit(5)}, want: 100},
		"which grows with its tokens":        {all: slo.Limits{slo.TTFT: {Base: time.Second, PerToken: time.Millisecond}}, want: 1040},
		"by its class's limit":               {all: slo.Limits{slo.E2E: limit(900)}, class: slo.Limits{slo.E2E: limit(2000)}, want: 2000},
		"by its class's tighter one on TTFT": {all: slo.Limits{slo.E2E: limit(900)}, class: slo.Limits{slo.TTFT: limit(50)}, want: 50},
		"by that of its row in a trace":      {all: slo.Limits{slo.E2E: limit(900)}, row: 70, want: 70},
	} {
		t.Run(name, func(t *testing.T) {
			r := record.New()
			r.Class, r.Inputs, r.InputTokens = "search", 4, 40
			if tc.row > 0 {
				r.TTFTLimit = tc.row
			}
			s := slo.SLO{Limits: tc.all, Classes: []slo.Class{{Name: "search", Limits: tc.class}}}
			for _, s := range []slo.SLO{s, s.ForNonGenerative()} {
				for m, bound := range s.For(&r, 0) {
					if slo.Metric(m) == slo.E2E {
						assert.InDelta(t, float64(tc.want), float64(bound), 0)
					} else {
						assert.False(t, bound.Present(), slo.Metric(m))
					}
				}
			}
		})
	}
}

func TestANonGenerativeSLOIsStoredAndSpeaksOfE2E(t *testing.T) {
	streamed := slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: time.Second}, slo.TPOT: {Base: time.Second}},
		Tiers: []time.Duration{time.Minute}, PassRate: 0.95}
	nonGenerative := streamed.ForNonGenerative()
	messagetest.Assert(t, nonGenerative, "E2E ≤ 1s … 95%")
	require.Len(t, nonGenerative.AllTiers(), 1)
	assert.Equal(t, "E2E 1s", nonGenerative.TierName(nonGenerative.AllTiers()[0]))

	text, err := json.Marshal(nonGenerative)
	require.NoError(t, err)
	var read slo.SLO
	require.NoError(t, json.Unmarshal(text, &read))
	assert.True(t, read.Equal(nonGenerative))

	text, err = json.Marshal(streamed)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "pooled", "which an older release would refuse")
}
