package diagnose_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/diagnose"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/metrics"
	"github.com/slobench/slobench/harness/internal/record"
)

// judged tallies 40 requests, a second apart, that would pass but for what change does to them.
func judged(change func(r *record.Request)) *judge.Summary {
	tally := judge.NewTally(judge.Terms{SLO: judge.SLO{TPOT: []time.Duration{40 * ms}, E2E: time.Minute, PassRate: 0.95}})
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
	calm := func(s metrics.Series) *metrics.Series {
		s.Samples, s.Waiting, s.KVUse = 40, &metrics.Gauge{}, &metrics.Gauge{Mean: 0.2, Peak: 0.3}
		return &s
	}
	queue := &metrics.Series{Samples: 40, Crowd: 20, Waiting: &metrics.Gauge{Mean: 5, Peak: 9}}
	for _, row := range []struct {
		name     string
		change   func(r *record.Request)
		evidence diagnose.Evidence
		want     diagnose.Cause
		text     string
	}{
		{"a cold warm-up is not the server's best", late,
			diagnose.Evidence{Unloaded: diagnose.Unloaded{TTFT: 9000, TPOT: 10}, Metrics: queue}, diagnose.Queueing, "up to 9 requests waited"},
		{"long prompts are not a queue", func(r *record.Request) {
			if r.Index%4 == 0 {
				r.TTFT, r.InputTokens = 2000, 20000
			}
		}, diagnose.Evidence{Unloaded: idle}, diagnose.Unclear, "longest prompts"},
		{"prompts shorter than the warm-up's are not a queue", func(r *record.Request) {
			if r.InputTokens = 10; r.Index%8 == 0 {
				r.TTFTLimit = 50
			}
		}, diagnose.Evidence{Unloaded: idle}, diagnose.Unclear, "added little"},
		{"limits that vary, all below an idle server's", func(r *record.Request) { r.TTFTLimit = record.Millis(50 + r.Index) },
			diagnose.Evidence{Unloaded: idle}, diagnose.Unreachable, "their own limits"},
		{"one at a time needs no warm-up", func(r *record.Request) { r.TTFT = 600 },
			diagnose.Evidence{Concurrency: 1}, diagnose.Unreachable, "one request at a time"},
		{"one at a time, behind someone else's traffic", late,
			diagnose.Evidence{Concurrency: 1, Unloaded: idle, Metrics: queue}, diagnose.Queueing, "waited in the server"},
		{"a queue that the server does not see", late,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(metrics.Series{})}, diagnose.Unclear, "gateway"},
		{"a few errors beside a long queue", func(r *record.Request) {
			if late(r); r.Index < 3 {
				r.Status = record.HTTPError
			}
		}, diagnose.Evidence{Unloaded: idle}, diagnose.Queueing, "waited for their turn"},
		{"timeouts in a queue", func(r *record.Request) { r.Status = record.Timeout },
			diagnose.Evidence{Metrics: queue}, diagnose.Errors, "up to 9 waiting"},
		{"abandoned turns are not the cause", func(r *record.Request) {
			if r.Status = record.Abandoned; r.Index < 10 {
				r.Status = record.ErrorEvent
			}
		}, diagnose.Evidence{}, diagnose.Errors, "10 of them with error_event"},
		{"no descriptors", func(r *record.Request) { r.Status = record.ClientLimit }, diagnose.Evidence{}, diagnose.Client, "ulimit"},
		{"slow connections are not the cap", func(r *record.Request) { r.Wait = 1000 },
			diagnose.Evidence{Unloaded: idle, OpenLoop: true, MaxInFlight: 100}, diagnose.Unclear, "waited to connect"},
		{"one preemption does not explain forty misses", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(metrics.Series{Preemptions: new(1.0)})}, diagnose.Unclear, "neither prefill nor KV"},
		{"another replica's preemptions", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(metrics.Series{Preemptions: new(900.0), Resets: 7})}, diagnose.Unclear, "streams paused"},
		{"paused requests", pausing,
			diagnose.Evidence{Unloaded: idle, Metrics: calm(metrics.Series{Paused: &metrics.Gauge{Mean: 2, Peak: 5}})}, diagnose.KVPressure, "5 requests paused"},
		{"every step carries part of a prompt", func(r *record.Request) { r.TTFT, r.TTFTLimit, r.TPOT = 1000, 2000, 50 },
			diagnose.Evidence{Unloaded: diagnose.Unloaded{TTFT: 900, TPOT: 10}}, diagnose.Unclear, "short prompts"},
		{"a limit just above an idle server's pace", func(r *record.Request) { r.TPOT = 41 },
			diagnose.Evidence{Unloaded: diagnose.Unloaded{TTFT: 100, TPOT: 39}}, diagnose.SlowDecode, "almost no room"},
		{"unstreamed replies", func(r *record.Request) {
			r.TTFT, r.TTFTLimit, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent, 70_000
		}, diagnose.Evidence{}, diagnose.Unclear, "streamed replies"},
		{"unstreamed replies under a TTFT limit", func(r *record.Request) { r.TTFT, r.TPOT, r.E2E = record.Absent, record.Absent, 900 },
			diagnose.Evidence{}, diagnose.Unclear, "not measured"},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			row.evidence.Summary = judged(row.change)
			d := diagnose.Explain(row.evidence)
			assert.Equal(t, row.want, d.Cause, d.Text)
			assert.Contains(t, d.Text, row.text)
			readable(t, d)
		})
	}
}

func TestNothingToExplain(t *testing.T) {
	t.Parallel()
	assert.Zero(t, diagnose.Explain(diagnose.Evidence{}))
	assert.Zero(t, diagnose.Explain(diagnose.Evidence{Summary: judged(func(*record.Request) {})}))
}
