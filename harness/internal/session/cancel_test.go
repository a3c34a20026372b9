package session_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/study"
)

func half(p *settings.Phase) { p.Cancel = 0.5 }

func storm(rate float64, d time.Duration) []settings.Phase {
	return []settings.Phase{phase("steady", rate, d), phase("storm", rate, d, half), phase("after", rate, d)}
}

func with(config sim.Config, faults ...sim.Fault) sim.Config {
	config.Faults = faults
	return config
}

// stormed plays some phases, and returns the summary of the one named storm, which must come out the same from the records.
func (r *rig) stormed(phases []settings.Phase, variables ...string) *result.Summary {
	r.play(phases, append([]string{"TIMEOUT=100s"}, variables...)...)
	run := r.stored(result.ScenarioSuite)
	l, i, _ := lo.FindIndexOf(run.Loads, func(l *result.Load) bool { return l.Name == "storm" })
	require.Equal(r, breached(l.Summary), breached(r.again(run).Loads[i].Summary))
	return l.Summary
}

// again judges a run anew from its records.
func (r *rig) again(run *result.Run) *result.Run {
	source := result.Source{Run: run, Records: result.Records(filepath.Join(r.out, result.ScenarioSuite))}
	again, err := verdict.Again(source, verdict.Change{NewTTFT: true})
	require.NoError(r, err)
	return again.Run
}

func breached(s *result.Summary) result.Kind { return lo.FirstOrEmpty(s.Breaches).Kind }

func TestCancelledWorkMustBeLetGo(t *testing.T) {
	long(t)
	const metrics, latency = result.ByMetrics, result.ByLatency
	const noMetrics, tokens32 = "METRICS=0", "OUTPUT_TOKENS=32"
	roomy, slow := sim.Config{TTFT: 100 * ms, TPOT: 100 * ms}, sim.Config{TTFT: 500 * ms, TPOT: time.Second}
	batching := sim.Config{StepTime: 80 * ms, DecodeTime: ms, MaxSeqs: 32}
	ignores, leaks := sim.Fault{Kind: sim.FaultIgnoreCancel}, sim.Fault{Kind: sim.FaultLeakSlot}
	late, seeps := sim.Fault{Kind: sim.FaultIgnoreCancel, Delay: time.Second}, sim.Fault{Kind: sim.FaultLeakSlot, Every: 31}
	slow32, usual, restarts := storm(0.5, time.Minute), storm(4, time.Minute), storm(4, 20*time.Second)
	restarts[2].Action = settings.Action{Func: func(context.Context) error { return nil }, Shown: "nothing"}
	surge := storm(4, time.Minute)
	surge[1] = phase("storm", 8, time.Minute, half, optional)
	quick, errs := sim.Config{TTFT: 200 * ms, TPOT: 25 * ms}, sim.Fault{Kind: sim.FaultHTTP500, Every: 41, After: 20}
	few := storm(2, time.Minute)
	few[1].Duration, few[1].Cancel = 2*time.Minute, 0.05
	for name, c := range map[string]struct {
		server    sim.Config
		phases    []settings.Phase
		variables []string
		want      result.Kind
		evidence  result.ReleaseEvidence
	}{
		"healthy, short replies":  {roomy, slow32, nil, "", metrics},
		"healthy, long replies":   {slow, slow32, []string{tokens32}, "", metrics},
		"healthy, high rate":      {roomy, storm(50, 15*time.Second), nil, "", metrics},
		"healthy, batching":       {batching, usual, []string{tokens32}, "", metrics},
		"healthy, embeddings":     {roomy, usual, []string{"API=embeddings"}, "", metrics},
		"healthy, conversations":  {roomy, storm(1, time.Minute), []string{"TURNS=3"}, "", metrics},
		"healthy, alone":          {roomy, usual[1:2], nil, "", metrics},
		"healthy, long and last":  {roomy, storm(0.5, 5*time.Minute)[1:2], nil, "", metrics},
		"healthy, then an action": {roomy, restarts, nil, "", metrics},
		"healthy, by latency":     {batching, usual, []string{tokens32, noMetrics}, "", latency},
		"healthy, surge":          {batching, surge, []string{"OUTPUT_TOKENS=48", noMetrics}, "", latency},
		"a second late":           {with(roomy, late), usual, []string{"OUTPUT_TOKENS=64"}, "", metrics},
		"late for its replies":    {with(roomy, late), usual, []string{tokens32}, result.CancelledTooShort, ""},
		"too short to tell":       {with(roomy, ignores), usual, nil, result.CancelledTooShort, ""},
		"ignores, low rate":       {with(roomy, ignores), slow32, []string{tokens32}, result.CancelledServed, metrics},
		"ignores, long replies":   {with(slow, ignores), slow32, []string{tokens32}, result.CancelledServed, metrics},
		"ignores, quick streams":  {with(sim.Config{}, ignores), slow32, []string{"OUTPUT_TOKENS=128"}, result.CancelledServed, metrics},
		"ignores, batching":       {with(batching, ignores), usual, []string{tokens32}, result.CancelledServed, metrics},
		"ignores, then an action": {with(roomy, ignores), restarts, []string{"OUTPUT_TOKENS=64"}, result.CancelledServed, metrics},
		"ignores, by latency":     {with(batching, ignores), surge, []string{"OUTPUT_TOKENS=60", noMetrics}, result.SlowAfterCancel, latency},
		"ignores a few, and errs": {with(quick, errs, ignores), few, []string{"OUTPUT_TOKENS=128"}, result.CancelledTooShort, ""},
		"leaks, low rate":         {with(roomy, leaks), slow32, nil, result.CancelledHeld, metrics},
		"leaks a few":             {with(batching, seeps), usual, nil, result.CancelledHeld, metrics},
		"leaks a few, alone":      {with(roomy, seeps), usual[1:2], nil, result.CancelledHeld, metrics},
		"leaks, by latency":       {with(sixteenSlots, seeps), storm(14, 40*time.Second), []string{noMetrics}, result.SlowAfterCancel, latency},
		"leaks until it is stuck": {with(batching, leaks), usual, []string{noMetrics}, result.SlowAfterCancel, latency},
		"ends before its moment":  {with(roomy, sim.Fault{Kind: sim.FaultHTTP500, After: 30}), slow32, nil, result.TooFewCancelled, ""},
		"too brief for a latency": {roomy, append(usual[:2:2], phase("after", 4, time.Second)), []string{noMetrics}, result.ReleaseUnseen, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, c.server, func(r *rig) {
				s := r.stormed(c.phases, c.variables...)
				require.Equal(r, c.want, breached(s), "%+v", s.Release)
				require.Equal(r, c.evidence, lo.FromPtr(s.Release).Evidence)
			})
		})
	}
}

// A keepingConn is a gateway that reads some replies to their end although the client has left.
type keepingConn struct {
	net.Conn
	keepsStreams bool // or else the requests that have had no output
	streaming    atomic.Bool
}

func (c *keepingConn) Write(data []byte) (int, error) {
	c.streaming.Store(false)
	return c.Conn.Write(data)
}

func (c *keepingConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.streaming.CompareAndSwap(false, bytes.Contains(data[:n], []byte("data:")))
	return n, err
}

func (c *keepingConn) Close() error {
	if c.streaming.Load() != c.keepsStreams {
		return c.Conn.Close()
	}
	time.AfterFunc(ms, func() {
		_ = c.SetDeadline(time.Now().Add(time.Minute))
		_, _ = io.Copy(io.Discard, c.Conn)
		_ = c.Conn.Close()
	})
	return c.SetDeadline(time.Now())
}

func TestKeepingOneKindOfCancelledRequestDoesNotPass(t *testing.T) {
	long(t)
	for name, c := range map[string]struct {
		streams bool
		tpot    time.Duration
		want    result.Kind
		worked  float64
	}{
		"queued, short": {false, 20 * ms, result.CancelledTooShort, 0.73}, "queued, long": {false, 100 * ms, result.CancelledServed, 0.73},
		"streams, short": {true, 20 * ms, result.CancelledTooShort, 0.27}, "streams, long": {true, 300 * ms, result.CancelledServed, 0.27},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: c.tpot}, func(r *rig) {
				defer time.Sleep(2 * time.Minute)
				r.wrap = func(conn net.Conn) net.Conn { return &keepingConn{Conn: conn, keepsStreams: c.streams} }
				s := r.stormed(storm(0.5, 2*time.Minute), "OUTPUT_TOKENS=128")
				require.Equal(r, c.want, breached(s))
				require.InDelta(r, c.worked, s.Breaches[0].Value, 0.05)
			})
		})
	}
}

func TestCancellingWithoutEvidenceIsRefused(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.play(storm(4, time.Minute)[:2], "METRICS=0")
		require.Contains(r, found(r.stored(result.ScenarioSuite).Events), fmt.Sprint(": ", result.BadInput))
		require.Empty(r, r.served())
	})
}

func TestOtherClientsAreNotTakenForCancelledWork(t *testing.T) {
	for name, from := range map[string]time.Duration{"all along": 0, "from the storm on": 35 * time.Second} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 100 * ms}, func(r *rig) {
				ctx, stop := context.WithCancel(r.ctx)
				var others sync.WaitGroup
				client := &http.Client{Transport: &http.Transport{DialContext: r.server.Dial, DisableKeepAlives: true}}
				for range 5 {
					others.Go(func() {
						for time.Sleep(from); ctx.Err() == nil; {
							body := strings.NewReader(`{"model": "sim", "prompt": "a", "max_tokens": 30}`)
							if reply, err := client.Post(r.server.URL+"/v1/completions", "application/json", body); err == nil {
								_, _ = io.Copy(io.Discard, reply.Body)
								reply.Body.Close()
							}
						}
					})
				}
				s := r.stormed(storm(2, 30*time.Second), "OUTPUT_TOKENS=32")
				stop()
				others.Wait()
				require.Empty(r, s.Breaches)
				require.Equal(r, result.ByLatency, s.Release.Evidence)
			})
		})
	}
}

// SGLang counts no token of a request that it has lost track of.
func TestACounterThatLeavesOutCancelledWorkClearsNothing(t *testing.T) {
	inBubble(t, with(sim.Config{TTFT: 100 * ms, TPOT: 100 * ms}, sim.Fault{Kind: sim.FaultIgnoreCancel}), func(r *rig) {
		r.stormed(storm(2, 30*time.Second), "OUTPUT_TOKENS=80")
		run := r.stored(result.ScenarioSuite)
		for _, l := range run.Loads {
			l.Metrics.Server, l.Metrics.OutputTokens = "sglang", new(float64(l.Summary.OutputTokens))
		}
		require.Equal(r, result.CancelledServed, breached(r.again(run).Loads[1].Summary))
	})
}

func TestStudyOfHealthyServersThatCancel(t *testing.T) {
	long(t)
	batching := sim.Config{StepTime: 80 * ms, DecodeTime: ms, PrefillTime: ms / 2, MaxSeqs: 16}
	for name, c := range map[string]struct {
		server sim.Config
		rate   float64
		tokens string
	}{
		"quiet":         {batching, 0.5, "16:48"},
		"busy":          {batching, 3.5, "16:48"},
		"one slot":      {sim.Config{TTFT: 100 * ms, TPOT: 40 * ms, Slots: 1}, 0.5, "16:48"},
		"a second late": {with(batching, sim.Fault{Kind: sim.FaultIgnoreCancel, Delay: time.Second}), 0.5, "64:128"},
	} {
		for _, metrics := range []string{"METRICS=1", "METRICS=0"} {
			t.Run(name+"/"+metrics, func(t *testing.T) {
				var mu sync.Mutex
				tokens := "OUTPUT_TOKENS=uniform:" + c.tokens
				seeds, outcomes := study.Size(1, 50), map[result.Outcome]int{}
				t.Cleanup(func() {
					t.Log(outcomes)
					require.LessOrEqual(t, seeds-outcomes[result.Passed], seeds/50)
				})
				for seed := range seeds {
					t.Run(fmt.Sprint(seed), func(t *testing.T) {
						inBubble(t, c.server, func(r *rig) {
							s := r.stormed(storm(c.rate, time.Minute), metrics, tokens, fmt.Sprint("SEED=", seed+1))
							mu.Lock()
							defer mu.Unlock()
							outcomes[result.OutcomeOf(s.Breaches)]++
						})
					})
				}
			})
		}
	}
}
