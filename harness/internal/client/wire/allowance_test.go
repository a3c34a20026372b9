package wire

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
)

func TestWhichHeadersGiveAnAllowance(t *testing.T) {
	for _, name := range []string{
		"x-ratelimit-remaining-requests", "x-ratelimit-remaining-tokens", "anthropic-ratelimit-input-tokens-remaining",
		"ratelimit-remaining", "x-ratelimit-remaining-minute", "x-rate-limit-remaining",
	} {
		header := http.Header{"X-Ratelimit-Limit": {"60"}}
		header.Set(name, "59")
		assert.Equal(t, &record.Allowance{name: 59}, allowanceIn(header))
	}
	for _, value := range []string{`"default";r=50;t=30`, "limit=100, remaining=50, reset=5"} {
		assert.Equal(t, &record.Allowance{"ratelimit": 50}, allowanceIn(http.Header{"Ratelimit": {value}}))
	}
	for _, value := range []string{"-1", "", "NaN", "Inf", "6m0s"} {
		assert.Nil(t, allowanceIn(http.Header{"X-Ratelimit-Remaining": {value}, "Ratelimit": {value}}), value)
	}
	plain := http.Header{"Content-Type": {"text/event-stream"}, "Content-Length": {"7"}}
	assert.Zero(t, testing.AllocsPerRun(10, func() { allowanceIn(plain) }))
}
