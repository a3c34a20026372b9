package diagnose_test

import (
	"encoding/json"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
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
	strangers       int // concurrency of someone else's load
}

// play warms the server up and sends the load, in virtual time. It also returns the doubts that the metrics raise.
func (c scene) play(t *testing.T) (e diagnose.Evidence, doubts []result.Finding) {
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

		e.Rate, e.Concurrency, e.MaxInFlight = c.rate, c.concurrency, c.maxInFlight
		for r := range drive.Start(t.Context(), client, drive.Load{Count: 1, Concurrency: 1, Script: c.script(0)}).Records {
			e.Unloaded = r
		}

		terms := slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: c.ttft}, slo.TPOT: {Base: c.tpot}, slo.E2E: {Base: c.e2e}}, PassRate: 0.95}
		tally := verdict.NewTally(verdict.Terms{SLO: terms, OpenLoop: e.OpenLoop()})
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
		doubts = metrics.Doubts(e.Metrics, ours, e.Summary.CachedTokens)
	})
	return e, doubts
}

func (c scene) script(first int) func(int) workload.Script {
	return func(index int) workload.Script {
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
		name    string
		scene   scene
		want    result.Sign
		idle    record.Millis // if it is checked
		failure record.Status
		blind   result.Cause // without metrics, where that differs
	}{
		{
			name:  "more arrivals than slots",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, ttft: 500 * ms},
			want:  result.SignServerQueue,
		},
		{
			name: "more users than the batch holds",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, MaxSeqs: 4},
				input:  64, output: 32, requests: 48, concurrency: 12, ttft: 300 * ms, tpot: 40 * ms,
			},
			want: result.SignServerQueue,
		},
		{
			name:  "a backlog that has not yet broken the SLO",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, ttft: time.Minute},
			want:  result.SignServerQueue,
		},
		{
			name:  "a queue under a limit on E2E alone",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 6, e2e: 2 * time.Second},
			want:  result.SignServerQueue,
		},
		{
			name: "prompts arrive faster than they are computed",
			scene: scene{
				server: sim.Config{PrefillTime: 500 * us, MaxBatchedTokens: 512},
				input:  512, output: 2, requests: 60, rate: 6, ttft: time.Second,
			},
			want: result.SignServerQueue,
		},
		{
			name: "prompts that arrive together and share a step",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us},
				input:  512, output: 32, requests: 32, concurrency: 8, ttft: 500 * ms,
			},
			want: result.SignSimultaneous,
		},
		{
			name: "steps that grow with the batch",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 3 * ms},
				input:  64, output: 32, requests: 48, concurrency: 16, ttft: time.Second, tpot: 40 * ms,
			},
			want: result.SignEvenGaps, idle: 13,
		},
		{
			name: "slow steps, with a stall now and then",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 4 * ms, PrefillTime: 100 * us},
				input:  512, output: 100, requests: 48, rate: 2.2, ttft: 2 * time.Second, tpot: 40 * ms,
			},
			want: result.SignEvenGaps,
		},
		{
			name: "slow steps under a limit on E2E alone",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, DecodeTime: 3 * ms},
				input:  64, output: 32, requests: 48, concurrency: 16, e2e: time.Second,
			},
			want: result.SignEvenGaps,
		},
		{
			name: "long prompts computed in one step",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us},
				input:  1024, output: 48, requests: 30, rate: 2.2, ttft: 2 * time.Second, tpot: 20 * ms,
			},
			want: result.SignPrefillPauses,
		},
		{
			name: "long prompts computed in chunks that are still too large",
			scene: scene{
				server: sim.Config{StepTime: 10 * ms, PrefillTime: 300 * us, MaxBatchedTokens: 256},
				input:  1024, output: 48, requests: 30, rate: 2.2, ttft: 2 * time.Second, tpot: 20 * ms,
			},
			want: result.SignPrefillPauses,
		},
		{
			name:  "long prompts that fill every step",
			scene: scene{server: busyWithPrompts, input: 2048, output: 64, requests: 64, rate: 8, ttft: 1256 * ms, tpot: 40 * ms},
			want:  result.SignFullSteps,
		},
		{
			name:  "first tokens that wait for a step full of prompts",
			scene: scene{server: busyWithPrompts, input: 2048, output: 64, requests: 64, rate: 7, ttft: 200 * ms},
			want:  result.SignBehindPrompts,
		},
		{
			name: "replies that outgrow the cache",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, KVTokens: 640},
				input:  32, output: 96, requests: 32, concurrency: 8, ttft: 10 * time.Second, tpot: 22 * ms,
			},
			want: result.SignPreemptions, blind: result.Unclear,
		},
		{
			name: "prompts that wait for room in the cache",
			scene: scene{
				server: sim.Config{StepTime: 20 * ms, KVTokens: 1400},
				input:  512, output: 32, requests: 32, concurrency: 8, ttft: 500 * ms, tpot: 40 * ms,
			},
			want: result.SignKVQueue, blind: result.Queueing,
		},
		{
			name: "a queue before a cache that holds eight requests, few of which are preempted",
			scene: scene{
				server: sim.Config{StepTime: 11 * ms, PrefillTime: 50 * us, DecodeTime: 300 * us, KVTokens: 2400},
				input:  256, output: 64, requests: 64, rate: 11, ttft: 500 * ms,
			},
			want: result.SignKVQueue, blind: result.Queueing,
		},
		{name: "status 500", scene: failing(sim.FaultHTTP500), want: result.SignFailures, failure: record.HTTPError},
		{name: "status 429", scene: failing(sim.FaultHTTP429), want: result.SignFailures, failure: record.RateLimited},
		{name: "hung requests", scene: failing(sim.FaultHang), want: result.SignFailures, failure: record.Timeout},
		{name: "a crash", scene: failing(sim.FaultDie), want: result.SignFailures, failure: record.Refused},
		{name: "short replies", scene: failing(sim.FaultWrongLength), want: result.SignFailures, failure: record.WrongLength},
		{
			name:  "the client's cap",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 30, rate: 3, maxInFlight: 2, ttft: 500 * ms},
			want:  result.SignInFlightCap,
		},
		{
			name:  "a cap that the server could not fill either",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 60, rate: 8, maxInFlight: 12, ttft: 500 * ms},
			want:  result.SignServerQueue,
		},
		{
			name:  "a TTFT limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 30, rate: 6, ttft: 80 * ms},
			want:  result.SignSlowIdle, idle: 100,
		},
		{
			name:  "a TPOT limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 20, concurrency: 2, tpot: 20 * ms},
			want:  result.SignSlowIdle, idle: 30,
		},
		{
			name:  "an E2E limit below an idle server's",
			scene: scene{server: fourSlots, input: 64, output: 31, requests: 20, concurrency: 2, e2e: 900 * ms},
			want:  result.SignSlowIdle, idle: 1000,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			e, doubts := row.scene.play(t)
			assert.Empty(t, doubts)

			seeing := explain(t, e)
			assert.Equal(t, row.want, seeing.Sign, "%+v", e.Summary.Misses)
			assert.Equal(t, row.failure, seeing.Failure.Kind)
			if row.idle > 0 {
				assert.InDelta(t, float64(row.idle), float64(seeing.Idle), 0.5)
			}
			if row.want == result.SignInFlightCap {
				assert.Equal(t, row.scene.maxInFlight, seeing.MaxInFlight)
			}

			e.Metrics = nil
			blind := explain(t, e)
			if row.blind == "" {
				assert.Equal(t, row.want.Cause, blind.Cause, "without metrics: %+v", blind)
			} else {
				assert.Equal(t, row.blind, blind.Cause, "without metrics: %+v", blind)
				assert.True(t, blind.KVUnseen || blind.Sign == result.SignNoKVMetrics, "it must say what it could not see")
			}

			e.Unloaded = record.New()
			bare := explain(t, e)
			if row.want.Cause != result.Unreachable {
				assert.Contains(t, []result.Cause{blind.Cause, result.Unclear}, bare.Cause, "less evidence must not give another cause")
			}
		})
	}
}

func TestSomeoneElsesLoad(t *testing.T) {
	t.Parallel()
	e, doubts := scene{
		server: sim.Config{StepTime: 20 * ms, MaxSeqs: 4}, strangers: 8,
		input: 64, output: 32, requests: 10, concurrency: 1, ttft: 300 * ms,
	}.play(t)
	require.Len(t, doubts, 1)
	other := doubts[0].Traffic
	assert.Equal(t, []float64{8, 9}, []float64{other.Before, other.InFlight.Server})
	assert.Equal(t, []int{10, 320}, []int{other.Requests.Ours, other.Tokens.Ours})
	assert.Equal(t, result.Queueing, explain(t, e).Cause, "one at a time is not alone on the server")
}

// explain also checks that the diagnosis can be stored, and worded without a figure that was not measured.
func explain(t *testing.T, e diagnose.Evidence) result.Diagnosis {
	t.Helper()
	require.NotEqual(t, result.Doubtful, e.Summary.Verdict, "an undecided load gets no diagnosis: %+v", e.Summary.Findings)
	d := diagnose.Explain(e)
	e.Diagnosis = new(d)
	wording.StoreLoad(&e.Load)
	assert.NotContains(t, []string{"", string(d.Cause)}, e.Diagnosis.Text, "%+v", d)
	assert.NotRegexp(t, `NaN|Inf|%!|\n| -[ ,.)]`, e.Diagnosis.Text)
	_, err := json.Marshal(d)
	assert.NoError(t, err)
	return d
}
