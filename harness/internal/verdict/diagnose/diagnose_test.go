package diagnose_test

import (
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
	idle := record.Request{TTFT: 100, TPOT: 10, InputTokens: 1000}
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
	longPrefill := record.Request{TTFT: 900, TPOT: 10}
	latency := func(sign result.Sign, m slo.Metric, idle record.Millis) result.Diagnosis {
		return result.Diagnosis{Sign: sign, Metric: m.String(), Idle: idle}
	}
	blind := func(sign result.Sign, idle record.Millis) result.Diagnosis {
		return result.Diagnosis{Sign: sign, Metric: slo.TTFT.String(), Idle: idle, KVUnseen: true}
	}
	unsure := latency(result.SignUnsurePrefill, slo.TPOT, 10)
	for _, row := range []struct {
		name     string
		change   func(r *record.Request)
		evidence diagnose.Evidence
		want     result.Diagnosis // without the estimates of the queue and of prefill
	}{
		{"a cold warm-up is not the server's best", late, seen(record.Request{TTFT: 9000, TPOT: 10}, queue), blind(result.SignServerQueue, 9000)},
		{"long prompts are not a queue", func(r *record.Request) {
			if r.Index%4 == 0 {
				r.TTFT, r.InputTokens = 2000, 20000
			}
		}, seen(idle, nil), blind(result.SignLittleAdded, 575)},
		{"prompts shorter than the warm-up's are not a queue", func(r *record.Request) {
			r.InputTokens = 10
			if r.Index%8 == 0 {
				r.TTFTLimit = 50
			}
		}, seen(idle, nil), blind(result.SignLittleAdded, 1)},
		{"limits that vary, all below an idle server's", func(r *record.Request) { r.TTFTLimit = record.Millis(50 + r.Index) },
			seen(idle, nil), latency(result.SignSlowIdle, slo.TTFT, 100)},
		{"one at a time needs no warm-up", func(r *record.Request) { r.TTFT = 600 },
			alone(diagnose.Evidence{}), latency(result.SignSlowAlone, slo.TTFT, 0)},
		{"one at a time, behind someone else's traffic", late, alone(seen(idle, queue)), blind(result.SignServerQueue, 100)},
		{"a queue that the server does not see", late, seen(idle, calm(result.Metrics{})), latency(result.SignHiddenQueue, slo.TTFT, 100)},
		{"a few errors beside a long queue", func(r *record.Request) {
			late(r)
			if r.Index < 3 {
				r.Status = record.HTTPError
			}
		}, seen(idle, nil), blind(result.SignRose, 100)},
		{"abandoned turns are not the cause", func(r *record.Request) {
			r.Status = record.Abandoned
			if r.Index < 10 {
				r.Status = record.ErrorEvent
			}
		}, diagnose.Evidence{}, result.Diagnosis{Sign: result.SignFailures, Failure: result.Failure{Kind: record.ErrorEvent, Count: 10}}},
		{"slow connections are not the cap", func(r *record.Request) { r.Wait = 1000 },
			diagnose.Evidence{Unloaded: idle, MaxInFlight: 100}, latency(result.SignSlowConnect, slo.TTFT, 0)},
		{"a client that lags now and then, too little to decide the miss", func(r *record.Request) {
			if r.Index%8 == 0 {
				r.Wait, r.Lag = 1000, 500
			}
		}, seen(idle, nil), latency(result.SignLag, slo.TTFT, 0)},
		{"one preemption does not explain forty misses", pausing,
			seen(idle, calm(result.Metrics{Preemptions: new(1.0)})), latency(result.SignOtherPauses, slo.TPOT, 10)},
		{"another replica's preemptions", pausing,
			seen(idle, calm(result.Metrics{Preemptions: new(900.0), Resets: 7})), latency(result.SignOtherPauses, slo.TPOT, 10)},
		{"paused requests", pausing,
			seen(idle, calm(result.Metrics{Paused: &result.Gauge{Mean: 2, Peak: 5}})), result.Diagnosis{Sign: result.SignPreemptions, Paused: 5}},
		{"a queue and a few preemptions", late, seen(idle, crowded(0.84, 0.86, 3)), result.Diagnosis{Sign: result.SignKVQueue, Preemptions: 3}},
		{"a queue before a cache that was full at times", late, seen(idle, crowded(0.86, 0.94, 0)), result.Diagnosis{Sign: result.SignKVQueue}},
		{"a full batch in a cache that never ran out", late, seen(idle, crowded(0.8, 0.85, 0)), latency(result.SignServerQueue, slo.TTFT, 100)},
		{"a full batch in a cache that ran out once", late, seen(idle, crowded(0.4, 0.99, 1)), latency(result.SignServerQueue, slo.TTFT, 100)},
		{"every step carries part of a prompt", evenlySlow, seen(longPrefill, nil), latency(result.SignFullSteps, slo.TPOT, 10)},
		{"prompts that the cache held, by the replies", func(r *record.Request) { evenlySlow(r); r.CachedTokens = 900 },
			seen(longPrefill, nil), unsure},
		{"prompts that the cache held, by the metrics", evenlySlow, seen(longPrefill, calm(result.Metrics{PrefixHitRate: new(0.9)})), unsure},
		{"prompts that replicas shared", evenlySlow, seen(longPrefill, calm(result.Metrics{Resets: 7})), unsure},
		{"more prompts than one server could compute", func(r *record.Request) { evenlySlow(r); r.Due /= 10 }, seen(longPrefill, nil), unsure},
		{"short prompts over a slow network", func(r *record.Request) { evenlySlow(r); r.InputTokens = 20 }, seen(longPrefill, nil), unsure},
		{"a gateway's queue before a server that is busy with prompts", func(r *record.Request) {
			r.TTFT, r.TTFTLimit, r.TPOT = 1000+record.Millis(200*r.Index), 2000, 30
		}, seen(longPrefill, calm(result.Metrics{})), latency(result.SignHiddenQueue, slo.TTFT, 900)},
		{"a limit just above an idle server's pace", func(r *record.Request) { r.TPOT = 41 },
			seen(record.Request{TTFT: 100, TPOT: 39}, nil), latency(result.SignTightLimit, slo.TPOT, 39)},
		{"unstreamed replies", func(r *record.Request) {
			r.TTFT, r.TTFTLimit, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent, 70_000
		}, diagnose.Evidence{}, latency(result.SignNoGaps, slo.E2E, 0)},
		{"stalls", func(r *record.Request) { r.MaxITL = 9000 }, diagnose.Evidence{}, latency(result.SignLongGaps, slo.Stall, 0)},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			row.evidence.Summary = judged(row.change)
			d := explain(t, row.evidence)
			d.QueueTime, d.PrefillShare = 0, 0
			assert.Equal(t, row.want, d)
		})
	}
}

func seen(unloaded record.Request, metrics *result.Metrics) diagnose.Evidence {
	return diagnose.Evidence{Load: result.Load{Metrics: metrics}, Unloaded: unloaded}
}

func alone(e diagnose.Evidence) diagnose.Evidence {
	e.Concurrency = 1
	return e
}

func TestTimeoutsAreBlamedOnAQueueOnlyIfOneWasSeen(t *testing.T) {
	t.Parallel()
	e := diagnose.Evidence{Load: result.Load{Summary: judged(func(r *record.Request) { r.Status = record.Timeout })}}
	want := result.Diagnosis{Sign: result.SignFailures, Failure: result.Failure{Kind: record.Timeout, Count: 40}}
	assert.Equal(t, want, explain(t, e))

	e.Metrics = &result.Metrics{Samples: 40, Waiting: &result.Gauge{Mean: 5, Peak: 9}}
	want.QueueTime = 5 * e.Summary.Elapsed / 40
	assert.Equal(t, want, explain(t, e))
}

func TestOnlyAWarmUpOfTheirOwnKindIsHeldAgainstEmbeddings(t *testing.T) {
	t.Parallel()
	e := diagnose.Evidence{Load: result.Load{Summary: judged(func(r *record.Request) {
		r.Inputs, r.OutputTokens, r.E2E = 2, 0, record.Millis(5000*(1+r.Index))
		r.TTFT, r.TTFTLimit, r.TPOT = record.Absent, record.Absent, record.Absent
	})}}
	e.Unloaded = record.Request{E2E: 100, InputTokens: 500}
	assert.Equal(t, result.Diagnosis{Sign: result.SignNoWarmup, Metric: slo.E2E.String(), Vectors: true}, explain(t, e))
	e.Unloaded.Inputs = 1
	assert.Equal(t, result.Diagnosis{Sign: result.SignRose, Metric: slo.E2E.String(), Vectors: true, Idle: 200}, explain(t, e))
}
