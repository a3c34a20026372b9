package sim_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// slow gives an engine round costs: 10 ms a step, 1 ms a prompt token, 2 ms a decode.
func slow(cfg sim.Config) sim.Config {
	cfg.StepTime, cfg.PrefillTime, cfg.DecodeTime = 10*ms, ms, 2*ms
	return cfg
}

func TestTimetable(t *testing.T) {
	t.Parallel()
	fixed := func(slots int) sim.Config { return sim.Config{TTFT: 100 * ms, TPOT: 20 * ms, Slots: slots} }
	type row struct {
		call
		admitted int   // ms; -1 for never
		tokens   []int // ms
	}
	for name, tc := range map[string]struct {
		cfg  sim.Config
		rows []row
	}{
		"fixed timing ignores load": {fixed(0), []row{
			{call{body: ask("a", 900, 3)}, 0, []int{100, 120, 140}},
			{call{body: ask("b", 1, 1), after: 5 * ms}, 5, []int{105}},
		}},
		"slots are first come, first served": {fixed(2), []row{
			{call{body: ask("a", 1, 3)}, 0, []int{100, 120, 140}},
			{call{body: ask("b", 1, 1), after: 1 * ms}, 1, []int{101}},
			{call{body: ask("c", 1, 2), after: 2 * ms}, 101, []int{201, 221}},
			{call{body: ask("d", 1, 1), after: 3 * ms}, 140, []int{240}},
			{call{body: ask("e", 1, 1), after: 500 * ms}, 500, []int{600}},
		}},
		"leaving frees a slot or a place in its queue": {fixed(1), []row{
			{call{body: ask("a", 1, 99), patience: 130 * ms}, 0, []int{100, 120}},
			{call{body: ask("b", 1, 1), after: 1 * ms, patience: 50 * ms}, -1, nil},
			{call{body: ask("c", 1, 1), after: 2 * ms}, 130, []int{230}},
		}},
		"simultaneous requests share steps": {slow(sim.Config{}), []row{
			{call{body: ask("a", 20, 3)}, 0, []int{60, 74, 86}},
			{call{body: ask("b", 30, 2)}, 0, []int{60, 74}},
		}},
		"a prefill stalls decoding": {slow(sim.Config{}), []row{
			{call{body: ask("a", 10, 3)}, 0, []int{20, 132, 144}},
			{call{body: ask("b", 100, 1), after: 1 * ms}, 20, []int{132}},
		}},
		"chunks shorten the stall": {slow(sim.Config{MaxBatchedTokens: 41}), []row{
			{call{body: ask("a", 10, 5)}, 0, []int{20, 72, 124, 156, 168}},
			{call{body: ask("b", 100, 1), after: 1 * ms}, 20, []int{156}},
		}},
		"sequences beyond the limit wait": {slow(sim.Config{MaxSeqs: 1}), []row{
			{call{body: ask("a", 10, 2)}, 0, []int{20, 32}},
			{call{body: ask("b", 10, 1), after: 1 * ms}, 32, []int{52}},
		}},
		"leaving frees a place in the batch or its queue": {slow(sim.Config{MaxSeqs: 1}), []row{
			{call{body: ask("a", 10, 99), patience: 40 * ms}, 0, []int{20, 32}},
			{call{body: ask("b", 10, 1), after: 1 * ms, patience: 5 * ms}, -1, nil},
			{call{body: ask("c", 10, 1), after: 2 * ms}, 44, []int{64}},
		}},
		"a cached prefix is not computed": {slow(sim.Config{}), []row{
			{call{body: ask("a", 40, 1)}, 0, []int{50}},
			{call{body: ask("a", 40, 1), after: 100 * ms}, 100, []int{118}},
		}},
		"a sequence adds its own entry of the curve, or the last": {slow(sim.Config{DecodeCurve: millis(5)}), []row{
			{call{body: ask("a", 1, 4)}, 0, []int{11, 25, 47, 64}},
			{call{body: ask("b", 1, 3), after: 1 * ms}, 11, []int{25, 47, 64}},
			{call{body: ask("c", 1, 2), after: 2 * ms}, 11, []int{25, 47}},
		}},
		"context and attention grow with the tokens before": {slow(sim.Config{ContextTime: time.Second, AttentionTime: 40 * time.Second}), []row{
			{call{body: ask("a", 25, 3)}, 0, []int{47, 85, 124}},
		}},
		"a delay holds back only its own request": {slow(sim.Config{Delay: 5 * ms, PromptDelay: ms, BusyDelay: 20 * ms}), []row{
			{call{body: ask("a", 10, 5)}, 15, []int{35, 47, 59, 72, 84}},
			{call{body: ask("b", 1, 1), after: 30 * ms}, 59, []int{72}},
		}},
		"a full KV pool preempts the newest, which is computed again": {slow(sim.Config{KVTokens: 23}), []row{
			{call{body: ask("a", 10, 4)}, 0, []int{20, 42, 56, 68}},
			{call{body: ask("b", 10, 3), after: 1 * ms}, 20, []int{42, 56, 90}},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.cfg, func(t *testing.T, c *client) {
				var calls []call
				for _, r := range tc.rows {
					calls = append(calls, r.call)
				}
				for i, got := range c.together(calls...) {
					want, e := tc.rows[i], c.entry(i)
					require.Equal(t, millis(want.tokens...), got.tokens, "request %d", i)
					assert.Equal(t, want.after, e.Arrived.Sub(c.start))
					assert.Len(t, got.tokens, e.OutputTokens)
					assert.Zero(t, e.Late)
					if want.patience > 0 {
						assert.Equal(t, sim.Disconnected, e.Outcome)
					} else {
						assert.Equal(t, sim.Completed, e.Outcome)
					}
					if want.admitted < 0 {
						assert.Zero(t, e.Admitted)
						assert.Zero(t, e.TTFT())
						continue
					}
					assert.Equal(t, millis(want.admitted)[0], e.Admitted.Sub(c.start))
					assert.Equal(t, got.tokens[0]-want.after, e.TTFT())
					assert.Equal(t, got.tokens[len(got.tokens)-1], e.LastToken.Sub(c.start))
				}
			})
		})
	}
}

func TestDefaultEngine(t *testing.T) {
	simulate(t, sim.Config{}, func(t *testing.T, c *client) {
		c.do(call{body: ask("a", 2048, 128)})
		assert.Equal(t, 12240*time.Microsecond, c.Log()[0].TTFT())
		assert.Equal(t, 2030*time.Microsecond, c.Log()[0].TPOT())
	})
}

func TestFixedCapacityIsExact(t *testing.T) {
	simulate(t, sim.Config{TTFT: 100 * ms, TPOT: 50 * ms, Slots: 4}, func(t *testing.T, c *client) {
		c.together(slices.Repeat([]call{{body: ask("a", 1, 9)}}, 80)...)
		assert.Equal(t, 10*time.Second, time.Since(c.start), "4 slots / 0.5 s is 8 requests a second")
	})
}

func TestEveryRequestSurvivesPreemption(t *testing.T) {
	simulate(t, sim.Config{KVTokens: 200, MaxBatchedTokens: 32}, func(t *testing.T, c *client) {
		var calls []call
		for i := range 30 {
			calls = append(calls, call{body: ask(strconv.Itoa(i), 5+3*i, 100-2*i), after: time.Duration(i) * ms})
		}
		preemptions := 0
		for i, r := range c.together(calls...) {
			assert.Len(t, r.tokens, 100-2*i)
			preemptions += c.entry(i).Preemptions
		}
		assert.Positive(t, preemptions)
		m := c.metrics()
		assert.InDelta(t, preemptions, m["num_preemptions_total"], 0)
		assert.Zero(t, m["kv_cache_usage_perc"])
	})
}

func TestSlowReaderIsLateButHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	for name, cfg := range map[string]sim.Config{
		"fixed":    {TTFT: 11 * ms, TPOT: 12 * ms, Slots: 1},
		"batching": slow(sim.Config{MaxSeqs: 1}),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, cfg, func(t *testing.T, c *client) {
				resp, err := c.http.Post(c.URL+completions, "", strings.NewReader(ask("a", 1, 3)))
				require.NoError(t, err)
				defer resp.Body.Close()
				assert.Equal(t, millis(46), c.do(call{body: ask("b", 1, 1)}).tokens)
				time.Sleep(time.Second - 46*ms)
				drain(t, resp.Body)
				e := c.Log()[1]
				assert.Equal(t, time.Second-23*ms, e.Late, "the second token was due at 23 ms")
				assert.Equal(t, time.Second, e.LastToken.Sub(c.start))
			})
		})
	}
}

func TestPrefixCache(t *testing.T) {
	t.Parallel()
	a, b := ask("a", 64, 1), ask("b", 64, 1)
	for name, tc := range map[string]struct {
		cfg    sim.Config
		bodies []string
		cached int // of the last
	}{
		"the last block is computed": {sim.Config{}, []string{a, a}, 48},
		"a longer prompt":            {sim.Config{}, []string{a, ask("a", 99, 1)}, 64},
		"another first word":         {sim.Config{}, []string{a, strings.Replace(a, `"a `, `"b `, 1)}, 0},
		"another salt":               {sim.Config{}, []string{a, ask("a", 64, 1, `"cache_salt":"x"`)}, 0},
		"cache_prompt off":           {sim.Config{}, []string{a, ask("a", 64, 1, `"cache_prompt":false`)}, 0},
		"turned off":                 {sim.Config{NoPrefixCache: true}, []string{a, a}, 0},
		"the end is forgotten first": {sim.Config{PrefixCacheTokens: 96}, []string{a, b, a}, 32},
		"use keeps a prompt":         {sim.Config{PrefixCacheTokens: 128}, []string{a, b, a, ask("c", 64, 1), a}, 48},
		"fixed timing":               {sim.Config{TTFT: ms}, []string{a, a}, 48},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.cfg, func(t *testing.T, c *client) {
				var last reply
				for _, body := range tc.bodies {
					last = c.do(call{body: strings.Replace(body, `"stream":true`, `"stream":false`, 1)})
				}
				assert.Contains(t, last.body, `"cached_tokens":`+strconv.Itoa(tc.cached)+"}")
				assert.Equal(t, tc.cached, c.Log()[len(tc.bodies)-1].CachedTokens)
			})
		})
	}
}
