package sim

import (
	"bytes"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"
)

// totals are the counters that requests add to as they go.
type totals struct {
	promptTokens, outputTokens atomic.Int64
	endedByEOS, endedByLimit   atomic.Int64
	queued, prefill, decode    atomic.Int64 // nanoseconds, of the requests that ended
}

// memory returns the bytes that the server pretends to hold.
func (s *Server) memory() float64 {
	const atStart = 1e9
	s.mu.Lock()
	defer s.mu.Unlock()
	cached := min(s.requests, s.cfg.CacheEntries)
	return atStart + float64(s.requests)*float64(s.cfg.LeakBytes) + float64(cached)*float64(s.cfg.CacheEntryBytes)
}

// metrics answers in Prometheus's text format, under vLLM's names.
func (s *Server) metrics(x *exchange) {
	var text bytes.Buffer
	sample := func(name, labels string, value float64) {
		fmt.Fprintf(&text, "vllm:%s{%smodel_name=%q} %s\n", name, labels, s.cfg.Model, strconv.FormatFloat(value, 'f', -1, 64))
	}
	family := func(name, kind, help string) {
		fmt.Fprintf(&text, "# HELP vllm:%s %s\n# TYPE vllm:%s %s\n", name, help, name, kind)
	}
	const memory = "process_resident_memory_bytes"
	fmt.Fprintf(&text, "# HELP %[1]s Simulated memory.\n# TYPE %[1]s gauge\n%[1]s %.0[2]f\n", memory, s.memory())
	g := s.engine.gauges()
	queries, hits := s.cache.counts()
	for _, m := range []struct {
		name, kind, help string
		value            float64
	}{
		{"num_requests_running", "gauge", "Requests being served.", float64(g.running)},
		{"num_requests_waiting", "gauge", "Requests in the queue.", float64(g.waiting)},
		{"kv_cache_usage_perc", "gauge", "Share of the KV pool in use, from 0 to 1.", g.kvUse},
		{"num_preemptions_total", "counter", "Sequences sent back to the queue.", float64(g.preemptions)},
		{"prefix_cache_queries_total", "counter", "Prompt tokens looked up in the prefix cache.", float64(queries)},
		{"prefix_cache_hits_total", "counter", "Prompt tokens found in the prefix cache.", float64(hits)},
		{"prompt_tokens_total", "counter", "Prompt tokens processed.", float64(s.totals.promptTokens.Load())},
		{"generation_tokens_total", "counter", "Output tokens generated.", float64(s.totals.outputTokens.Load())},
	} {
		family(m.name, m.kind, m.help)
		sample(m.name, "", m.value)
	}
	const success = "request_success_total"
	family(success, "counter", "Requests whose last token was generated.")
	sample(success, `finished_reason="length",`, float64(s.totals.endedByLimit.Load()))
	sample(success, `finished_reason="stop",`, float64(s.totals.endedByEOS.Load()))
	ended := float64(s.totals.endedByLimit.Load() + s.totals.endedByEOS.Load())
	histogram := func(phase string, total *atomic.Int64) {
		name := "request_" + phase + "_time_seconds"
		family(name, "histogram", "Time that requests spent in "+phase+".")
		sample(name+"_bucket", `le="+Inf",`, ended)
		sample(name+"_sum", "", time.Duration(total.Load()).Seconds())
		sample(name+"_count", "", ended)
	}
	histogram("queue", &s.totals.queued)
	histogram("prefill", &s.totals.prefill)
	histogram("decode", &s.totals.decode)

	x.w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = text.WriteTo(x.w) // a client that has left needs no answer
}
