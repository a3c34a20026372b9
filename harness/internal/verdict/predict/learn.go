package predict

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/floats"

	"github.com/slobench/slobench/harness/internal/batch"
)

const (
	// A server's use of its KV pool tells the size from tellingUse up, and from fullUse the pool may have run out.
	tellingUse, fullUse = 0.1, 0.9
	// A trait that nobody stated is believed if it leaves less than this share of the loss.
	clearly = 0.8
)

// fit returns a model that lacks its held-out error, and leaves the samples as it plays them. It learns the limits that are not stated.
func fit(samples []*sample, stated batch.Limits) (Model, error) {
	m := Model{Limits: Over(stated, batch.Limits{MaxBatchedTokens: usualBudget}), Loads: len(samples)}
	for _, s := range samples {
		m.Seen.extend(s.extent)
		m.Each = append(m.Each, s.extent)
		m.Caches = m.Caches || slices.ContainsFunc(s.measured, func(c call) bool { return c.Cached > c.Prompt/10 })
	}
	if stated.KVTokens > 0 && m.Seen.LongestContext > stated.KVTokens {
		return m, fmt.Errorf("a request of %d tokens was served, so the KV pool cannot be of %d", m.Seen.LongestContext, stated.KVTokens)
	}
	fullest := lo.MaxBy(samples, func(a, b *sample) bool { return a.kvUse > b.kvUse })
	if stated.KVTokens == 0 && fullest.kvUse >= tellingUse {
		m.Limits.KVTokens = max(int(float64(fullest.extent.Held)/fullest.kvUse), m.Seen.Held)
	}
	kvOpen := m.Limits.KVTokens == 0

	m, loss := m.solve(samples)
	other := m
	other.delayed = true
	if other, own := other.solve(samples); own < loss {
		m, loss = other, own
	}
	try := func(other Model) {
		if other, own := other.solve(samples); own < clearly*loss {
			m, loss = other, own
		}
	}
	if stated.KVTokens == 0 && fullest.kvUse >= fullUse {
		m, loss = m.shrunk(samples).solve(samples)
	}
	// Requests that waited while no more were decoding may have met a limit, or only long prompts ahead of them.
	if slices.ContainsFunc(samples, func(s *sample) bool { return s.peak > s.extent.Batch+1 }) {
		open := m
		if stated.MaxSeqs == 0 {
			try(m.With(batch.Limits{MaxSeqs: m.Seen.Batch}))
		}
		if kvOpen {
			try(open.With(batch.Limits{KVTokens: m.Seen.Held}))
		}
		if kvOpen && m.Limits != open.Limits && stated.MaxSeqs == 0 {
			try(m.With(batch.Limits{MaxSeqs: m.Seen.Batch, KVTokens: m.Seen.Held}))
		}
		if kvOpen && m.Limits.KVTokens > 0 {
			m, loss = m.shrunk(samples).solve(samples)
		}
	}
	plain, ahead := m, m
	ahead.Cost.PlanAhead = true
	try(ahead)
	if stated.MaxBatchedTokens == 0 {
		try(plain.With(batch.Limits{MaxBatchedTokens: smallBudget}))
		try(ahead.With(batch.Limits{MaxBatchedTokens: smallBudget}))
	}

	m.Seen.StepTokens, m.Seen.KVTokens = m.Limits.MaxBatchedTokens, m.Limits.KVTokens
	m.misses(samples)
	return m, nil
}

// shrunk returns m with the KV pool that suits the samples best, of those from its own down to half of that.
// A preempted request looks to the client as if it still held its tokens, so a pool that ran out is smaller than it seems.
func (m Model) shrunk(samples []*sample) Model {
	best, least := m, floats.Norm(m.misses(samples), 2)
	for percent := 99; percent >= 50; percent-- {
		smaller := m.With(batch.Limits{KVTokens: max(m.Limits.KVTokens*percent/100, m.Seen.LongestContext)})
		if own := floats.Norm(smaller.misses(samples), 2); own < least {
			best, least = smaller, own
		}
	}
	return best
}
