package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/diagnose"
)

// judged tallies 40 requests, a second apart, that would pass but for what change does to them.
func judged(change func(r *record.Request)) *result.Summary {
	terms, sample := slo.SLO{Limits: slo.Limits{slo.TPOT: {Base: 40 * ms}, slo.E2E: {Base: time.Minute}, slo.Stall: {Base: 5 * time.Second}},
		PassRate: 0.95}, record.Request{}
	change(&sample)
	if !sample.TTFTLimit.Present() { // as in a suite that does not stream
		terms.Limits = slo.Limits{slo.E2E: terms.Limits[slo.E2E]}
	}
	tally := verdict.NewTally(verdict.Terms{SLO: terms})
	for i := range 40 {
		r := record.New()
		r.Index, r.Status, r.Due = i, record.OK, record.Millis(1000*i)
		r.TTFT, r.TTFTLimit, r.TPOT, r.InputTokens, r.OutputTokens = 100, 500, 10, 1000, 101
		change(&r)
		r.ITL, r.MaxITL, r.E2E = r.TPOT, r.MaxITL.Or(r.TPOT), r.E2E.Or(r.TTFT+100*r.TPOT)
		r.End = r.E2E
		tally.Add(&r)
	}
	return new(tally.Summary())
}

// TestEvidenceThatMisleads covers what the simulator cannot be set up to do.
func TestEvidenceThatMisleads(t *testing.T) {
	t.Parallel()
	idle := diagnose.Unloaded{TTFT: 100, TPOT: 10, InputTokens: 1000}
	late := func(r *record.Request) { r.TTFT += record.Millis(50 * r.Index) }
	pausing := func(r *record.Request) { r.TPOT, r.MaxITL = 50, 4000 }
	calm := func(s result.Metrics) *result.Metrics {
		s.Samples, s.Waiting, s.KVUse = 40, &result.Gauge{}, &result.Gauge{Mean: 0.2, Peak: 0.3}
		return &s
	}
	queue := &result.Metrics{Samples: 40, Crowd: 20, Waiting: &result.Gauge{Mean: 5, Peak: 9}}
	// The gauges of a vLLM with room for eight requests, read while some had just left.
	crowded := func(queued, peak, preemptions float64) *result.Metrics {
		return &result.Metrics{
			Samples: 8, Preemptions: &preemptions, Waiting: &result.Gauge{Mean: 6, Peak: 13},
			Running: &result.Gauge{Peak: 8, Queued: 7.5}, KVUse: &result.Gauge{Peak: peak, Queued: queued},
		}
	}
	evenlySlow := func(r *record.Request) { r.TTFT, r.TTFTLimit, r.TPOT = 1000, 2000, 50 }
	longPrefill := diagnose.Unloaded{TTFT: 900, TPOT: 10}
	for _, row := range []struct {
		name     string
		change   func(r *record.Request)
		evidence diagnose.Evidence
		want     result.Cause
		sign     string
		shows    string // a figure, or a name from outside
	}{
		{"a cold warm-up is not the server's best", late,
			diagnose.Evidence{Unloaded: diagnose.Unloaded{TTFT: 9000, TPOT: 10}, Metrics: queue}, result.Queueing, "server_queue", "9"},
		{"long prompts are not a queue", func(r *record.Request) {
			if r.Index%4 == 0 {
				r.TTFT, r.InputTokens = 2000, 20000
			}
		}, diagnose.Evidence{Unloaded: idle}, result.Unclear, "little_added", ""},
		{"prompts shorter than the warm-up's are not a queue", func(r *record.Request) {
			r.InputTokens = 10
			if r.Index%8 == 0 {
				r.TTFTLimit = 50
			}
		}, diagnose.Evidence{Unloaded: idle}, result.Unclear, "little_added", ""},
		{"limits that vary, all below an idle server's", func(r *record.Request) { r.TTFTLimit = record.Millis(50 + r.Index) },
			diagnose.Evidence{Unloaded: idle}, result.Unreachable, "slow_alone", ""},
		{"one at a time needs no warm-up", func(r *record.Request) { r.TTFT = 600 },
			diagnose.Evidence{Concurrency: 1}, result.Unreachable, "slow_alone", "600 ms"},
		{"one at a time, behind someone else's traffic", late,
			diagnose.Evidence{Concurrency: 1, Unloaded: idle, Metrics: queue}, result.Queueing, "server_queue", ""},
		{"a queue that the server does not see", late,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(result.Metrics{})}, result.Unclear, "hidden_queue", ""},
		{"a few errors beside a long queue", func(r *record.Request) {
			late(r)
			if r.Index < 3 {
				r.Status = record.HTTPError
			}
		}, diagnose.Evidence{Unloaded: idle}, result.Queueing, "rose", ""},
		{"timeouts in a queue", func(r *record.Request) { r.Status = record.Timeout },
			diagnose.Evidence{Metrics: queue}, result.Errors, "timeout", "9"},
		{"abandoned turns are not the cause", func(r *record.Request) {
			r.Status = record.Abandoned
			if r.Index < 10 {
				r.Status = record.ErrorEvent
			}
		}, diagnose.Evidence{}, result.Errors, "error_event", "10"},
		{"no descriptors", func(r *record.Request) { r.Status = record.ClientLimit }, diagnose.Evidence{}, result.ClientFault, "descriptors",
			"ulimit"},
		{"slow connections are not the cap", func(r *record.Request) { r.Wait = 1000 },
			diagnose.Evidence{Unloaded: idle, OpenLoop: true, MaxInFlight: 100}, result.Unclear, "slow_connect", ""},
		{"one preemption does not explain forty misses", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(result.Metrics{Preemptions: new(1.0)})}, result.Unclear, "other_pauses", ""},
		{"another replica's preemptions", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(result.Metrics{Preemptions: new(900.0), Resets: 7})}, result.Unclear, "other_pauses",
			""},
		{"paused requests", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(result.Metrics{Paused: &result.Gauge{Mean: 2, Peak: 5}})}, result.KVPressure,
			"kv_metrics", "5"},
		{"a queue and a few preemptions", late,
			diagnose.Evidence{Unloaded: idle, Metrics: crowded(0.84, 0.86, 3)}, result.KVPressure, "kv_metrics", "13"},
		{"a queue before a cache that was full at times", late,
			diagnose.Evidence{Unloaded: idle, Metrics: crowded(0.86, 0.94, 0)}, result.KVPressure, "kv_metrics", "86%"},
		{"a full batch in a cache that never ran out", late,
			diagnose.Evidence{Unloaded: idle, Metrics: crowded(0.8, 0.85, 0)}, result.Queueing, "server_queue", "8"},
		{"a full batch in a cache that ran out once", late,
			diagnose.Evidence{Unloaded: idle, Metrics: crowded(0.4, 0.99, 1)}, result.Queueing, "server_queue", "8"},
		{"every step carries part of a prompt", evenlySlow,
			diagnose.Evidence{Unloaded: longPrefill}, result.PrefillStalls, "prompts_fill_steps", ""},
		{"prompts that the cache held, by the replies", func(r *record.Request) { evenlySlow(r); r.CachedTokens = 900 },
			diagnose.Evidence{Unloaded: longPrefill}, result.Unclear, "unsure_prefill", ""},
		{"prompts that the cache held, by the metrics", evenlySlow,
			diagnose.Evidence{Unloaded: longPrefill, Metrics: calm(result.Metrics{PrefixHitRate: new(0.9)})}, result.Unclear, "unsure_prefill", ""},
		{"prompts that replicas shared", evenlySlow,
			diagnose.Evidence{Unloaded: longPrefill, Metrics: calm(result.Metrics{Resets: 7})}, result.Unclear, "unsure_prefill", ""},
		{"more prompts than one server could compute", func(r *record.Request) { evenlySlow(r); r.Due /= 10 },
			diagnose.Evidence{Unloaded: longPrefill}, result.Unclear, "unsure_prefill", ""},
		{"short prompts over a slow network", func(r *record.Request) { evenlySlow(r); r.InputTokens = 20 },
			diagnose.Evidence{Unloaded: longPrefill}, result.Unclear, "unsure_prefill", ""},
		{"a gateway's queue before a server that is busy with prompts", func(r *record.Request) {
			r.TTFT, r.TTFTLimit, r.TPOT = 1000+record.Millis(200*r.Index), 2000, 30
		}, diagnose.Evidence{Unloaded: longPrefill, Metrics: calm(result.Metrics{})}, result.Unclear, "hidden_queue", ""},
		{"a limit just above an idle server's pace", func(r *record.Request) { r.TPOT = 41 },
			diagnose.Evidence{Unloaded: diagnose.Unloaded{TTFT: 100, TPOT: 39}}, result.SlowDecode, "tight_limit", ""},
		{"unstreamed replies", func(r *record.Request) {
			r.TTFT, r.TTFTLimit, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent, 70_000
		}, diagnose.Evidence{}, result.Unclear, "no_gaps", ""},
		{"unstreamed replies under a TTFT limit", func(r *record.Request) { r.TTFT, r.TPOT, r.E2E = record.Absent, record.Absent, 900 },
			diagnose.Evidence{}, result.Unclear, "invalid_load", ""},
		{"stalls", func(r *record.Request) { r.MaxITL = 9000 }, diagnose.Evidence{}, result.Stalls, "long_gaps", "9000 ms"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			row.evidence.Summary = judged(row.change)
			d := diagnose.Explain(row.evidence)
			assert.Equal(t, row.want, d.Cause, d.Text)
			assert.Equal(t, row.sign, d.Sign, d.Text)
			assert.Contains(t, d.Text, row.shows)
			readable(t, d)
		})
	}
}

func TestAdviceNamesOnlyARateThatHeld(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(r *record.Request){
		"a queue":      func(r *record.Request) { r.TTFT += record.Millis(50 * r.Index) },
		"slow decode":  func(r *record.Request) { r.TPOT = 50 },
		"a rate limit": func(r *record.Request) { r.Status = record.RateLimited },
	} {
		e := diagnose.Evidence{Summary: judged(change), Unloaded: diagnose.Unloaded{TTFT: 100, TPOT: 10}, OpenLoop: true, Rate: 125}
		for _, held := range []float64{0, 43.5} {
			e.HighestHeld = held
			d := diagnose.Explain(e)
			assert.Equal(t, held > 0, strings.Contains(d.Text, "43.5"), name)
			assert.NotContains(t, d.Text, "125", name)
			readable(t, d)
		}
	}
}

func TestNothingToExplain(t *testing.T) {
	t.Parallel()
	assert.Zero(t, diagnose.Explain(diagnose.Evidence{}))
	assert.Zero(t, diagnose.Explain(diagnose.Evidence{Summary: judged(func(*record.Request) {})}))
}
