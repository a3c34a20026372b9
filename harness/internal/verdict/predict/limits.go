package predict

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
)

// These stand in for a limit on a step's tokens that nobody stated. They are vLLM's on large GPUs and on others.
const usualBudget, smallBudget = 8192, 2048

// BlockTokens is the size of a block of vLLM's KV pool.
const BlockTokens = 16

// Over returns the first limits, with the second for those that are 0.
func Over(first, second batch.Limits) batch.Limits {
	return batch.Limits{
		MaxSeqs:          cmp.Or(first.MaxSeqs, second.MaxSeqs),
		MaxBatchedTokens: cmp.Or(first.MaxBatchedTokens, second.MaxBatchedTokens),
		KVTokens:         cmp.Or(first.KVTokens, second.KVTokens),
	}
}

// Limit returns the limit that a config's parameter sets and what one of its units counts for, or nil.
func Limit(limits *batch.Limits, param string) (limit *int, unit int) {
	if result.LimitsSequences(param) {
		return &limits.MaxSeqs, 1
	}
	switch result.ParameterName(param) {
	case "mbt", "max_batched_tokens", "max_num_batched_tokens", "chunked_prefill_size", "max_num_tokens":
		return &limits.MaxBatchedTokens, 1
	case "kv_tokens", "max_total_tokens":
		return &limits.KVTokens, 1
	case "num_gpu_blocks", "num_gpu_blocks_override":
		return &limits.KVTokens, BlockTokens
	}
	return nil, 0
}

// LimitsOf returns the limits that a config's parameters state, or that the run started its server with. The others are 0.
func LimitsOf(run *result.Run, c *result.Config) (limits batch.Limits) {
	set := func(name, value string) {
		limit, unit := Limit(&limits, name)
		if n, err := strconv.Atoi(value); limit != nil && err == nil && n > 0 && n <= 1<<30/unit {
			*limit = n * unit
		}
	}
	params := c.Parameters()
	for _, key := range slices.Sorted(maps.Keys(params)) {
		set(key, params[key])
	}
	config, _ := lo.Find(run.Settings.Configs, func(s settings.Config) bool { return s.Name == c.Name })
	if launch := config.Launch; launch != nil {
		words := slices.Concat(launch.Env, launch.Command)
		for i, word := range words {
			if name, value, joined := strings.Cut(word, "="); joined {
				set(name, value)
			} else if strings.HasPrefix(word, "--") && i+1 < len(words) { // a short flag may be another program's, as in mpirun -np 8
				set(word, words[i+1])
			}
		}
	}
	if s := config.Sim; s != nil {
		limits = Over(batch.Limits{MaxSeqs: cmp.Or(s.MaxSeqs, s.Slots), MaxBatchedTokens: s.MaxBatchedTokens, KVTokens: s.KVTokens}, limits)
	}
	return limits
}
