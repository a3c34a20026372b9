package diagnose_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/diagnose"
	"github.com/slobench/slobench/harness/sim"
)

const (
	ms = time.Millisecond
	us = time.Microsecond
)

// A scene is a server and a load under which it misses its SLO for one known reason.
type scene struct {
	server          sim.Config
	input, output   int
	requests        int
	rate            float64
	concurrency     int
	maxInFlight     int
	ttft, tpot, e2e time.Duration
	busyClient      time.Duration // how long the client takes to build a request
	strangers       int           // concurrency of someone else's load
}

// play warms the server up and sends the load, in virtual time. It also returns what Foreign said.
func (c scene) play(t *testing.T) (e diagnose.Evidence, foreign string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		server, err := sim.StartInMemory(c.server)
		require.NoError(t, err)
		defer server.Close()
		client, err := dialect.Open(t.Context(), dialect.Options{URL: server.URL, Dial: server.Dial, Timeout: time.Minute})
		require.NoError(t, err)
		defer client.Close()
		scraper, err := metrics.Open(t.Context(), client.Get)
		require.NoError(t, err)

		e = diagnose.Evidence{OpenLoop: c.rate > 0, Rate: c.rate, Concurrency: c.concurrency, MaxInFlight: c.maxInFlight}
		for r := range drive.Start(t.Context(), client, drive.Load{Count: 1, Concurrency: 1, Script: c.script(0)}).Records {
			e.Unloaded = diagnose.Unloaded{TTFT: r.TTFT, TPOT: r.TPOT, InputTokens: r.InputTokens}
		}

		terms := slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: c.ttft}, slo.TPOT: {Base: c.tpot}, slo.E2E: {Base: c.e2e}}, PassRate: 0.95}
		tally := verdict.NewTally(verdict.Terms{SLO: terms, OpenLoop: e.OpenLoop})
		if c.strangers > 0 {
			theirs := drive.Start(t.Context(), client, drive.Load{Script: c.script(1000), Count: 200, Concurrency: c.strangers})
			defer func() {
				for range theirs.Records {
					theirs.Stop()
				}
			}()
			time.Sleep(time.Second)
		}
		stop := scraper.Watch(t.Context())
		var sent atomic.Int64
		load := c.load()
		load.Admit = func(workload.Request) bool { return sent.Add(1) > 0 }
		var ours metrics.Ours
		for r := range drive.Start(t.Context(), client, load).Records {
			ours.PeakInFlight = max(ours.PeakInFlight, int(sent.Load())-ours.Requests)
			ours.Requests++
			ours.OutputTokens += r.AskedOutput
			r.TTFTLimit = terms.Limits[slo.TTFT].For(c.input)
			tally.Add(&r)
		}
		e.Summary, e.Metrics = new(tally.Summary()), stop()
		ours.Failed = e.Summary.Failed
		foreign = metrics.Foreign(e.Metrics, ours)
	})
	return e, foreign
}

func (c scene) script(first int) func(int) workload.Script {
	return func(index int) workload.Script {
		time.Sleep(c.busyClient)
		prompt := workload.Message{Role: workload.User, Segments: []workload.Segment{{Seed: uint64(first + index), Tokens: c.input}}}
		return workload.Script{Turns: []workload.Request{{Messages: []workload.Message{prompt}, InputTokens: c.input, OutputTokens: c.output}}}
	}
}

func (c scene) load() drive.Load {
	load := drive.Load{Script: c.script(1), Count: c.requests, Concurrency: c.concurrency, MaxInFlight: c.maxInFlight}
	if c.rate > 0 {
		load.Times = func(yield func(int, time.Duration) bool) {
			for i := 0; yield(i, time.Duration(float64(i)/c.rate*float64(time.Second))); {
				i++
			}
		}
	}
	return load
}

func TestEachCauseOnAServerSetUpToHaveIt(t *testing.T) {
	t.Parallel()
	fourSlots := sim.Config{TTFT: 100 * ms, TPOT: 30 * ms, Slots: 4} // 31 tokens take 1 s
	busyWithPrompts := sim.Config{StepTime: 11 * ms, PrefillTime: 54 * us, DecodeTime: 500 * us, MaxBatchedTokens: 2048, MaxSeqs: 256}
	failing := func(kind sim.FaultKind) scene {
		return scene{
			server: sim.Config{Faults: []sim.Fault{{Kind: kind, After: 20, Every: 4}}},
			input:  64, output: 8, requests: 60, rate: 10, ttft: time.Second,
		}
	}
	for _, row := range []struct {
		name  string
		scene scene
		want  result.Cause
		sign  string
		shows string       // a figure or a setting
		blind result.Cause // without metrics, where that differs
	}{
		{name: "a load that holds", scene: scene{server: fourSlots, input: 64, output: 31, requests: 30, rate: 3, ttft: 500 * ms}},
		{
			name:  "more arrivals than slots",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, ttft: 500 * ms},
			want:  result.Queueing, sign: "server_queue", shows: "4",
		},
		{
			name: "more users than the batch holds",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, MaxSeqs: 4},
				input:  64, output: 32, requests: 48, concurrency: 12, ttft: 300 * ms, tpot: 40 * ms,
			},
			want: result.Queueing, sign: "server_queue", shows: "8",
		},
		{
			name:  "a backlog that has not yet broken the SLO",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, ttft: time.Minute},
			want:  result.Queueing, sign: "server_queue",
		},
		{
			name:  "a queue under a limit on E2E alone",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, e2e: 2 * time.Second},
			want:  result.Queueing, sign: "server_queue",
		},
		{
			name: "prompts arrive faster than they are computed",
			scene: scene{
				server: sim.Config{PrefillTime: 500 * us, MaxBatchedTokens: 512},
				input:  512, output: 2, requests: 60, rate: 6, ttft: time.Second,
			},
			want: result.Queueing, sign: "server_queue",
		},
		{
			name: "prompts that arrive together and share a step",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us},
				input:  512, output: 32, requests: 32, concurrency: 8, ttft: 500 * ms,
			},
			want: result.Queueing, sign: "simultaneous_prompts",
		},
		{
			name: "steps that grow with the batch",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 3 * ms},
				input:  64, output: 32, requests: 48, concurrency: 16, ttft: time.Second, tpot: 40 * ms,
			},
			want: result.SlowDecode, sign: "even_gaps", shows: "13 ms",
		},
		{
			name: "slow steps, with a stall now and then",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 4 * ms, PrefillTime: 100 * us},
				input:  512, output: 100, requests: 48, rate: 2.2, ttft: 2 * time.Second, tpot: 40 * ms,
			},
			want: result.SlowDecode, sign: "even_gaps",
		},
		{
			name: "slow steps under a limit on E2E alone",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 3 * ms},
				input:  64, output: 32, requests: 48, concurrency: 16, e2e: time.Second,
			},
			want: result.SlowDecode, sign: "even_gaps", shows: "16",
		},
		{
			name: "long prompts computed in one step",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us},
				input:  1024, output: 48, requests: 30, rate: 2.2, ttft: 2 * time.Second, tpot: 20 * ms,
			},
			want: result.PrefillStalls, sign: "prefill_pauses",
		},
		{
			name: "long prompts computed in chunks that are still too large",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us, MaxBatchedTokens: 256},
				input:  1024, output: 48, requests: 30, rate: 2.2, ttft: 2 * time.Second, tpot: 20 * ms,
			},
			want: result.PrefillStalls, sign: "prefill_pauses",
		},
		{
			name:  "long prompts that fill every step",
			scene: scene{server: busyWithPrompts, input: 2048, output: 64, requests: 64, rate: 8, ttft: 1256 * ms, tpot: 40 * ms},
			want:  result.PrefillStalls, sign: "prompts_fill_steps",
		},
		{
			name:  "first tokens that wait for a step full of prompts",
			scene: scene{server: busyWithPrompts, input: 2048, output: 64, requests: 64, rate: 7, ttft: 200 * ms},
			want:  result.Queueing, sign: "prompts_fill_steps",
		},
		{
			name: "replies that outgrow the cache",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, KVTokens: 640},
				input:  32, output: 96, requests: 32, concurrency: 8, ttft: 10 * time.Second, tpot: 22 * ms,
			},
			want: result.KVPressure, sign: "kv_metrics", blind: result.Unclear,
		},
		{
			name: "prompts that wait for room in the cache",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, KVTokens: 1400},
				input:  512, output: 32, requests: 32, concurrency: 8, ttft: 500 * ms, tpot: 40 * ms,
			},
			want: result.KVPressure, sign: "kv_metrics", blind: result.Queueing,
		},
		{
			name: "a queue before a cache that holds eight requests, few of which are preempted",
			scene: scene{
				server: sim.Config{StepTime: 11 * ms, PrefillTime: 50 * us, DecodeTime: 300 * us, KVTokens: 2400},
				input:  256, output: 64, requests: 64, rate: 11, ttft: 500 * ms,
			},
			want: result.KVPressure, sign: "kv_metrics", blind: result.Queueing,
		},
		{name: "status 500", scene: failing(sim.FaultHTTP500), want: result.Errors, sign: "http_error"},
		{name: "status 429", scene: failing(sim.FaultHTTP429), want: result.Errors, sign: "rate_limited"},
		{name: "hung requests", scene: failing(sim.FaultHang), want: result.Errors, sign: "timeout", shows: "SLOBENCH_TIMEOUT"},
		{name: "a crash", scene: failing(sim.FaultDie), want: result.Errors, sign: "refused"},
		{name: "short replies", scene: failing(sim.FaultWrongLength), want: result.Errors, sign: "wrong_length"},
		{
			name:  "the client's cap",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 30, rate: 3, maxInFlight: 2, ttft: 500 * ms},
			want:  result.ClientFault, sign: "in_flight_cap", shows: "2",
		},
		{
			name:  "a cap that the server could not fill either",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 8, maxInFlight: 12, ttft: 500 * ms},
			want:  result.Queueing, sign: "server_queue",
		},
		{
			name:  "a client short of CPU",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 20, rate: 2, ttft: 500 * ms, busyClient: time.Second},
			want:  result.ClientFault, sign: "lag",
		},
		{
			name:  "a TTFT limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 30, rate: 6, ttft: 80 * ms},
			want:  result.Unreachable, sign: "slow_alone", shows: "100 ms",
		},
		{
			name:  "a TPOT limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 20, concurrency: 2, tpot: 20 * ms},
			want:  result.Unreachable, sign: "slow_alone", shows: "30 ms",
		},
		{
			name:  "an E2E limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 20, concurrency: 2, e2e: 900 * ms},
			want:  result.Unreachable, sign: "slow_alone", shows: "1000 ms",
		},
		{
			name: "a gateway that buffers",
			scene: scene{
				server: sim.Config{TTFT: 100 * ms, TPOT: 30 * ms, Faults: []sim.Fault{{Kind: sim.FaultBuffer}}},
				input:  64, output: 31, requests: 20, concurrency: 2, ttft: 500 * ms,
			},
			want: result.Unclear, sign: "invalid_load",
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			e, foreign := row.scene.play(t)
			assert.Empty(t, foreign)

			seeing := diagnose.Explain(e)
			assert.Equal(t, row.want, seeing.Cause, "%+v", e.Summary.Misses)
			assert.Equal(t, row.sign, seeing.Sign, seeing.Text)
			assert.Contains(t, seeing.Text, row.shows)
			readable(t, seeing)

			e.Metrics = nil
			blind := diagnose.Explain(e)
			if row.blind == "" {
				assert.Equal(t, row.want, blind.Cause, "without metrics: "+blind.Text)
			} else {
				assert.Equal(t, row.blind, blind.Cause, "without metrics: "+blind.Text)
				assert.Contains(t, blind.Text, "KV", "it must say what it could not see")
			}
			readable(t, blind)

			e.Unloaded = diagnose.Unloaded{}
			bare := diagnose.Explain(e)
			if row.want != result.Unreachable {
				assert.Contains(t, []result.Cause{blind.Cause, result.Unclear}, bare.Cause, "less evidence must not give another cause")
			}
			readable(t, bare)
		})
	}
}

func TestSomeoneElsesLoad(t *testing.T) {
	t.Parallel()
	e, foreign := scene{
		server: sim.Config{StepTime: 20 * ms, MaxSeqs: 4}, strangers: 8,
		input: 64, output: 32, requests: 10, concurrency: 1, ttft: 300 * ms,
	}.play(t)
	for _, sign := range []string{"already had 8", "held 9 requests at once", "where we sent 10", "where ours account for 320"} {
		assert.Contains(t, foreign, sign)
	}
	assert.Equal(t, result.Queueing, diagnose.Explain(e).Cause, "one at a time is not alone on the server")
}

// readable checks that d is at most two sentences, and shows no figure that was not measured.
func readable(t *testing.T, d result.Diagnosis) {
	t.Helper()
	assert.LessOrEqual(t, strings.Count(d.Text, ". "), 1, d.Text)
	assert.NotRegexp(t, `NaN|Inf|%!|\n| -[ ,.)]`, d.Text)
}
