package sim

import (
	"cmp"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/simconfig"
)

// Config describes a simulated server. The zero value is a fast batching engine. See [simconfig.Config] for its fields.
type Config = simconfig.Config

// A Fault makes some requests to the model fail. See [simconfig.Fault] for its fields.
type Fault = simconfig.Fault

// FaultKind names a way to fail.
type FaultKind = simconfig.FaultKind

func adapters(c Config) []string {
	return strings.FieldsFunc(c.Adapter, func(r rune) bool { return r == ',' })
}

func withDefaults(c Config) Config {
	c.Model = cmp.Or(c.Model, "sim")
	c.Context = cmp.Or(c.Context, min(131072, cmp.Or(c.KVTokens, simconfig.MaxCount)))
	c.StepTime = cmp.Or(c.StepTime, 2*time.Millisecond)
	c.PrefillTime = cmp.Or(c.PrefillTime, 5*time.Microsecond)
	c.DecodeTime = cmp.Or(c.DecodeTime, 30*time.Microsecond)
	c.MaxSeqs = cmp.Or(c.MaxSeqs, 64)
	c.MaxBatchedTokens = cmp.Or(c.MaxBatchedTokens, 8192)
	c.PrefixCacheTokens = cmp.Or(c.PrefixCacheTokens, 1<<20)
	return c
}
