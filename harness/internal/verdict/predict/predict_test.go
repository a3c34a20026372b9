package predict

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

const us, ms = time.Microsecond, time.Millisecond

// truth is the server that these tests measure.
var truth = Model{
	Cost: batch.Cost{
		Step: 10 * ms, Prefill: 40 * us, Decode: []time.Duration{500 * us, 400 * us, 300 * us, 200 * us},
		Context: 50 * us, Attention: 2 * ms, Delay: 3 * ms, PromptDelay: us, BusyDelay: 20 * us,
	},
	Limits: batch.Limits{MaxSeqs: 16, MaxBatchedTokens: 2048},
}

var tight = slo.SLO{PassRate: 0.95, Limits: slo.Limits{slo.TTFT: {Base: time.Second}, slo.TPOT: {Base: 30 * ms}}}

// measure returns loads of Poisson arrivals on truth, with 3% of noise in each latency.
func measure(t *testing.T, seed uint64, rates ...float64) (loads []Load) {
	t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	noise := func() record.Millis { return record.Millis(1 + 0.03*random.NormFloat64()) }
	for _, rate := range rates {
		job := jobOf(t, "uniform:128:1024", "uniform:16:48", rate, 64)
		job.Arrival, job.Seed = &schedule.Poisson, seed
		p, err := truth.Play(job, anySLO)
		require.NoError(t, err)
		for i := range p.Records {
			r := &p.Records[i]
			r.TTFT, r.TPOT = r.TTFT*noise(), r.TPOT*noise()
			r.E2E = r.TTFT + r.TPOT*record.Millis(r.OutputTokens-1)
		}
		loads = append(loads, Load{Name: fmt.Sprint("rate=", rate), Records: p.Records})
	}
	return loads
}

func TestAFitPredictsTheCapacityUnderOtherPromptsAndLimits(t *testing.T) {
	truths := map[string]Capacity{}
	for seed := range uint64(3) {
		m, notes, err := Fit(measure(t, seed, 1, 6, 12, 18), truth.Limits)
		require.NoError(t, err)
		assert.Empty(t, notes)
		assert.False(t, m.HeldOut.Poor(), "%+v", m.HeldOut)
		for _, other := range []struct {
			prompt       string
			limits       batch.Limits
			extrapolated result.Finding // its kind and name
			below        bool
		}{
			{"512", batch.Limits{}, result.Finding{}, false},
			{"512", batch.Limits{MaxSeqs: 4}, result.Finding{}, false},
			{"512", batch.Limits{MaxBatchedTokens: 64}, result.Finding{Kind: result.OutOfRange, Name: "step"}, true},
			{"512", batch.Limits{KVTokens: 3000}, result.Finding{Kind: result.KVUnmeasured}, false},
			{"2048", batch.Limits{}, result.Finding{Kind: result.OutOfRange, Name: "prompt"}, false},
			{"128", batch.Limits{MaxSeqs: 32}, result.Finding{Kind: result.OutOfRange, Name: "batch"}, false},
		} {
			job := jobOf(t, other.prompt, "32", 0, 0)
			want, known := truths[fmt.Sprint(other)]
			if !known {
				want, err = truth.With(other.limits).Capacity(job, tight)
				require.NoError(t, err)
				truths[fmt.Sprint(other)] = want
			}
			got, err := m.With(other.limits).Capacity(job, tight)
			require.NoError(t, err)
			assert.InEpsilon(t, want.Rate, got.Rate, 0.10, "seed %d, %+v", seed, other)
			if other.extrapolated.Kind == "" {
				assert.Empty(t, got.Findings)
			} else {
				assert.True(t, slices.ContainsFunc(got.Findings, func(f result.Finding) bool {
					return f.Kind == other.extrapolated.Kind && f.Name == other.extrapolated.Name && f.Value < f.Against == other.below
				}), "%+v lacks %+v", got.Findings, other)
			}
		}
	}
}

func TestCapacityOfAKnownServer(t *testing.T) {
	// One request at a time takes 10 steps of 10 ms.
	m := Model{Cost: batch.Cost{Step: 10 * ms}, Limits: batch.Limits{MaxSeqs: 1}}
	c, err := m.Capacity(jobOf(t, "100", "10", 0, 0), tight)
	require.NoError(t, err)
	assert.InEpsilon(t, 10, c.Rate, 0.02)

	c, err = m.Capacity(jobOf(t, "100", "10", 0, 0), tight.Impose(slo.TPOT, slo.Limit{Base: 9 * ms}))
	require.NoError(t, err)
	assert.Zero(t, c.Rate, "no rate makes a step quicker")
}

func TestAPredictedCapacityIsWhatABatchLeaves(t *testing.T) {
	// The queue of the next test, of whose 7.55 requests a second the batch has 3.
	m, job := Model{Cost: batch.Cost{Step: 10 * ms}, Limits: batch.Limits{MaxSeqs: 1}}, jobOf(t, "100", "10", 0, 0)
	in, out := workload.Fixed(100), workload.Fixed(10)
	classes := []workload.Class{{Name: "a", Input: in, Output: out}, {Name: "b", Rate: 3, Input: in, Output: out}}
	mix, err := workload.NewMix(t.Context(), classes, 1)
	require.NoError(t, err)
	job.Arrival, job.Source = &schedule.Poisson, workload.Edited(mix, func(*workload.Request, int, int) {})
	c, err := m.Capacity(job, slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 510 * ms}}, PassRate: 0.95})
	require.NoError(t, err)
	assert.InDelta(t, 4.55, c.Rate, 0.45)
}

func TestCapacityIsThatOfTheLongRunUnderRandomArrivals(t *testing.T) {
	// In the queue M/D/1 with a service of 100 ms, 95% of requests wait no longer than five of those at a load of 0.755.
	m, job := Model{Cost: batch.Cost{Step: 10 * ms}, Limits: batch.Limits{MaxSeqs: 1}}, jobOf(t, "100", "10", 0, 0)
	job.Arrival = &schedule.Poisson
	c, err := m.Capacity(job, slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 510 * ms}}, PassRate: 0.95})
	require.NoError(t, err)
	assert.InEpsilon(t, 7.55, c.Rate, 0.06)
}

func TestAPredictedLoadGrowsUntilItIsDecided(t *testing.T) {
	m, job := Model{Cost: batch.Cost{Step: 10 * ms}, Limits: batch.Limits{MaxSeqs: 1}}, jobOf(t, "100", "10", 0, 0)
	job.Requests, job.Budget, job.Arrival = 64, 5*time.Minute, &schedule.Poisson
	terms := slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 510 * ms}}, PassRate: 0.95}
	light, err := m.Play(At(job, 1), terms)
	require.NoError(t, err)
	assert.Equal(t, result.Span{From: 1, To: 65}, light.Counted)
	assert.Len(t, light.Records, 66)
	terms.PassRate = 0.99 // which takes 230 requests without a miss
	strict, err := m.Play(At(job, 1), terms)
	require.NoError(t, err)
	assert.Equal(t, result.Span{From: 1, To: 257}, strict.Counted)
}

// closedLoops returns loads as a server would serve them, with its use of the KV pool if it reports that.
func closedLoops(t *testing.T, server Model, input, output string, reports bool, clients ...int) (loads []Load) {
	t.Helper()
	for _, n := range clients {
		job := jobOf(t, input, output, 0, 16+4*n)
		job.Concurrency = n
		p, err := server.Play(job, anySLO)
		require.NoError(t, err)
		l := &result.Load{Spec: result.Spec{Shape: job.Shape}, State: result.Completed, Summary: &p.Summary}
		s, err := sampleOf(LoadOf(l, p.Records))
		require.NoError(t, err)
		require.Equal(t, n, s.peak)
		if reports {
			l.Metrics = &result.Metrics{KVUse: &result.Gauge{Peak: min(0.999, float64(s.extent.Held)/float64(server.Limits.KVTokens))}}
		}
		loads = append(loads, LoadOf(l, p.Records))
	}
	return loads
}

// smallPool is slobench sim --max-seqs 32 --kv-tokens 17000, whose pool holds under 8 of the requests that are predicted.
var smallPool = Model{
	Cost:   batch.Cost{Step: 2 * ms, Prefill: 5 * us, Decode: []time.Duration{30 * us}},
	Limits: batch.Limits{MaxSeqs: 32, MaxBatchedTokens: 8192, KVTokens: 17000},
}

func TestTheKVPoolIsLearned(t *testing.T) {
	job := jobOf(t, "2048", "128", 0, 0)
	for name, loads := range map[string][]Load{
		"from a pool that was full":       closedLoops(t, smallPool, "uniform:128:1024", "uniform:32:96", true, 1, 4, 12, 32),
		"from one that was half in use":   closedLoops(t, smallPool, "uniform:128:1024", "uniform:32:96", true, 1, 4, 12),
		"from the latencies of its loads": closedLoops(t, smallPool, "uniform:128:4096", "uniform:32:96", false, 1, 4, 32),
	} {
		m, notes, err := Fit(loads, batch.Limits{})
		require.NoError(t, err, name)
		assert.InEpsilon(t, 17000, m.Limits.KVTokens, 0.03, name)
		assert.Contains(t, notes, result.Finding{Kind: result.KVLearned, Most: m.Limits.KVTokens}, name)
		c, err := m.Capacity(job, tight)
		require.NoError(t, err, name)
		assert.InEpsilon(t, 21.3, c.Rate, 0.06, name)
	}
}

func TestMoreContextThanWasSeenIsNeverSureToHold(t *testing.T) {
	m, _, err := Fit(closedLoops(t, smallPool, "2048", "128", false, 1, 2, 6), batch.Limits{})
	require.NoError(t, err)
	require.Zero(t, m.Limits.KVTokens)
	assert.InEpsilon(t, 6*(2048+128), m.Seen.Held, 0.01)
	for clients, want := range map[int]result.Verdict{6: result.Feasible, 7: result.Unsure} {
		job := jobOf(t, "2048", "128", 0, 32)
		job.Concurrency = clients
		p, err := m.Predict(job, tight)
		require.NoError(t, err)
		assert.Equal(t, want, p.Summary.Verdict)
		assert.Equal(t, want == result.Unsure, slices.ContainsFunc(p.Extrapolated, func(f result.Finding) bool { return f.Name == "held" }))
	}
	c, err := m.CapacityRange(jobOf(t, "2048", "128", 0, 0), tight)
	require.NoError(t, err)
	assert.Greater(t, c.Rate, 30.0)
	assert.InDelta(t, 18, c.Low, 3.3, "below the true 21.3")
}

func TestAVerdictThatChangesWithinTheErrorIsUnsure(t *testing.T) {
	// One request at a time takes 10 steps of 10 ms.
	m := Model{Cost: batch.Cost{Step: 10 * ms}, Limits: batch.Limits{MaxSeqs: 1}, Seen: Range{Batch: 1, Held: 110}}
	m.HeldOut = Error{BoundTTFT: 0.5, BoundTPOT: 0.1}
	for _, tc := range []struct {
		rate       float64
		ttft, tpot time.Duration
		want       result.Verdict
	}{
		{1, 16 * ms, 12 * ms, result.Feasible},
		{1, 14 * ms, 12 * ms, result.Unsure},
		{1, 7 * ms, 12 * ms, result.Unsure},
		{1, 6 * ms, 12 * ms, result.Infeasible},
		{1, 16 * ms, 10500 * us, result.Unsure},
		{1, 16 * ms, 9500 * us, result.Unsure},
		{1, 16 * ms, 9 * ms, result.Infeasible},
		{9, time.Hour, time.Hour, result.Feasible},
		{9.8, time.Hour, time.Hour, result.Unsure},
		{10.8, time.Hour, time.Hour, result.Unsure},
		{14, time.Hour, time.Hour, result.Unsustained},
	} {
		terms := slo.SLO{PassRate: 0.95, Limits: slo.Limits{slo.TTFT: {Base: tc.ttft}, slo.TPOT: {Base: tc.tpot}}}
		p, err := m.Predict(jobOf(t, "100", "10", tc.rate, 256), terms)
		require.NoError(t, err)
		assert.Equal(t, tc.want, (&result.Load{State: result.Completed, Summary: &p.Summary}).Verdict(), "%+v", tc)
	}
	c, err := m.CapacityRange(jobOf(t, "100", "10", 0, 0), tight)
	require.NoError(t, err)
	assert.InEpsilonSlice(t, []float64{10 / 1.1, 10, 11}, []float64{c.Low, c.Rate, c.High}, 0.02)
}

func TestAMissThatRestsOnALargerBatchThanWasSeenIsUnsure(t *testing.T) {
	// A step takes 14 ms with the 4 sequences that were seen, and 42 ms with 32 if the others cost as much.
	m := Model{Cost: batch.Cost{Step: 10 * ms, Decode: []time.Duration{ms}}, Seen: Range{Batch: 4}}
	job := jobOf(t, "100", "10", 0, 64)
	job.Concurrency = 32
	for limit, want := range map[time.Duration]result.Verdict{13 * ms: result.Infeasible, 15 * ms: result.Unsure} {
		p, err := m.Predict(job, tight.Impose(slo.TPOT, slo.Limit{Base: limit}))
		require.NoError(t, err)
		assert.Equal(t, want, p.Summary.Verdict, limit)
	}
}

func TestABatchOfASizeThatWasNotMeasuredMayCostMore(t *testing.T) {
	// A step takes 14 ms with 4 sequences and 74 ms with 64, so it may take 44 ms with 16, which is half way by doublings.
	m := Model{Cost: batch.Cost{Step: 10 * ms, Decode: slices.Repeat([]time.Duration{ms}, 7)}, Each: []Range{{Batch: 64}, {Batch: 4}}}
	m.Seen = Range{Batch: 64, Held: 1e6}
	for clients, want := range map[int]float64{1: 14.0 / 11, 4: 1, 16: 44.0 / 26, 64: 1, 128: 1} {
		job := jobOf(t, "100", "10", 0, clients)
		job.Concurrency = clients
		p, err := m.Predict(job, anySLO)
		require.NoError(t, err)
		assert.InEpsilon(t, want, p.Margin.High.TPOT, 0.001, clients)
	}
}

func TestPromptsThatWereNotMeasuredInSoLargeABatchMayTakeLonger(t *testing.T) {
	m := Model{Cost: batch.Cost{Step: 1, Prefill: us}, Seen: Range{Batch: 32, Held: 1e6}}
	m.Each = []Range{{Batch: 2, ShortestPrompt: 100, LongestPrompt: 100}, {Batch: 32, ShortestPrompt: 400, LongestPrompt: 800}}
	for _, tc := range []struct {
		prompt, clients int
		want            float64
	}{{100, 2, 1}, {50, 2, 2}, {100, 32, 4}, {600, 32, 1}, {2400, 2, 3}} {
		job := jobOf(t, fmt.Sprint(tc.prompt), "10", 0, tc.clients)
		job.Concurrency = tc.clients
		p, err := m.Predict(job, tight.Impose(slo.TTFT, slo.Limit{Base: time.Duration(tc.prompt*tc.clients) * us * 3 / 2}))
		require.NoError(t, err)
		assert.InEpsilon(t, tc.want, p.Margin.High.TTFT, 0.001, "%+v", tc)
		assert.Equal(t, tc.want > 1, p.Summary.Verdict == result.Unsure, "%+v", tc)
	}
}

func TestAFitFindsALongDelayASmallStepAndPlanningAhead(t *testing.T) {
	server := truth
	server.Cost.Delay, server.Cost.PlanAhead, server.Limits.MaxSeqs = 40*ms, true, 0
	m := fitOnly(t, closedLoops(t, server, "uniform:128:4096", "uniform:16:48", false, 1, 4, 12), batch.Limits{})
	assert.True(t, m.Cost.PlanAhead)
	assert.Equal(t, server.Limits, m.Limits)
	assert.InEpsilon(t, 40*ms, m.Cost.Delay, 0.25)
}

func TestARequestMissesAStepThatWasPlannedAhead(t *testing.T) {
	for ahead, want := range map[bool]record.Millis{false: 15, true: 25} {
		p, err := Model{Cost: batch.Cost{Step: 10 * ms, PlanAhead: ahead}}.Play(jobOf(t, "100", "10", 40, 2), anySLO)
		require.NoError(t, err)
		assert.Equal(t, []record.Millis{10, want}, []record.Millis{p.Records[0].TTFT, p.Records[1].TTFT})
	}
}

func TestAClosedLoopShowsAnUnstatedLimit(t *testing.T) {
	loads := closedLoops(t, truth, "64", "uniform:24:40", false, 1, 8, 32)
	m, notes, err := Fit(loads, batch.Limits{})
	require.NoError(t, err)
	assert.Equal(t, 16, m.Limits.MaxSeqs)
	assert.Equal(t, []result.Finding{{Kind: result.SeqsUnstated, Most: 16}, {Kind: result.StepUnstated, Most: usualBudget}}, notes)
}

func TestTheStatedErrorComesFromLoadsThatWereLeftOut(t *testing.T) {
	loads := measure(t, 1, 1, 4, 8)
	for i := range loads[2].Records { // only a fit that saw this load could foretell it
		loads[2].Records[i].TPOT *= 1.5
	}
	m, _, err := Fit(loads, truth.Limits)
	require.NoError(t, err)
	assert.InDelta(t, 1-1/1.5, m.HeldOut.WorstTPOT, 0.07)
}

func TestFitRefusesWithTheCause(t *testing.T) {
	each := func(change func(*record.Request)) []Load {
		loads := measure(t, 1, 1, 12)
		for _, l := range loads {
			for i := range l.Records {
				change(&l.Records[i])
			}
		}
		return loads
	}
	for cause, loads := range map[error][]Load{
		ErrTooFewLoads: measure(t, 1, 4),
		ErrAlikeLoads:  measure(t, 1, 4, 4.2),
		errUnstreamed:  each(func(r *record.Request) { r.TTFT = record.Absent }),
		errOnePiece:    each(func(r *record.Request) { r.OutputTokens, r.TPOT = 1, record.Absent }),
		errFailures:    each(func(r *record.Request) { r.Status = []record.Status{record.OK, record.Timeout}[r.Index%2] }),
		errNoLengths:   each(func(r *record.Request) { r.InputTokens, r.AskedInput = 0, 0 }),
		errFewReplies:  each(func(r *record.Request) { r.Warmup = r.Index >= fewestReplies-1 }),
	} {
		_, _, err := Fit(loads, truth.Limits)
		assert.ErrorContains(t, err, cause.Error())
	}
	_, _, err := Fit(nil, truth.Limits)
	assert.ErrorIs(t, err, ErrTooFewLoads)
	_, _, err = Fit(measure(t, 1, 1, 12), batch.Limits{KVTokens: 500})
	assert.ErrorContains(t, err, "500")
	_, _, err = Fit(measure(t, 1, 1, 12, 18), batch.Limits{MaxSeqs: 1})
	assert.ErrorIs(t, err, ErrNotBatching)
}

func TestALoadThatWasStoppedIsUsedUpToItsFirstGap(t *testing.T) {
	records := slices.Delete(measure(t, 1, 6)[0].Records, 40, 41)
	l := LoadOf(&result.Load{State: result.Stopped, Summary: &result.Summary{Requests: 63}}, records)
	require.Len(t, l.Records, 40)
	s, err := sampleOf(l)
	require.NoError(t, err)
	assert.Less(t, len(s.compared), 40)
	for _, i := range s.compared {
		assert.LessOrEqual(t, s.measured[i].Last, s.measured[39].sent)
	}
}

func TestTurnsAndSharedPrefixes(t *testing.T) {
	class := workload.Class{Input: workload.Fixed(100), Output: workload.Fixed(2), PrefixTokens: 60, Turns: 2, ThinkTime: time.Second}
	mix, err := workload.NewMix(t.Context(), []workload.Class{class}, 1)
	require.NoError(t, err)
	job := traffic.Job{Shape: traffic.Shape{Rate: 0.1, Requests: 2, Arrival: &schedule.Arrival{}}, Source: mix}
	for caches, want := range map[bool][]record.Millis{true: {110, 110, 50, 110}, false: {110, 212, 110, 212}} {
		p, err := Model{Cost: batch.Cost{Step: 10 * ms, Prefill: ms}, Caches: caches}.Play(job, anySLO)
		require.NoError(t, err)
		for i, r := range p.Records {
			assert.Equal(t, want[i], r.TTFT)
		}
		assert.EqualValues(t, 120+1000, p.Records[1].Due)
		assert.Equal(t, !caches, slices.Contains(p.Extrapolated, result.Finding{Kind: result.HitsUnmeasured}))
	}
}

func TestTheTurnsOfATraceAreDueAsInAReplay(t *testing.T) {
	trace, err := recorded.ParseTrace("t", strings.NewReader(`{"session_id":1,"timestamp":0,"input_length":100,"output_length":2}
{"session_id":1,"timestamp":40,"input_length":20,"output_length":2}
{"session_id":1,"delay":1000,"input_length":20,"output_length":2}`), recorded.Options{})
	require.NoError(t, err)
	sessions, err := workload.NewReplay(trace, 0, 0, workload.Class{}, func(int, int) bool { return true })
	require.NoError(t, err)
	job := traffic.Job{Shape: traffic.Shape{Speed: 2, Requests: 1}, Source: sessions, Replay: sessions}
	p, err := Model{Cost: batch.Cost{Step: 10 * ms, Prefill: ms}, Caches: true}.Play(job, anySLO)
	require.NoError(t, err)
	var got [][3]record.Millis
	for _, r := range p.Records {
		got = append(got, [3]record.Millis{r.Due, r.Wait, r.E2E})
	}
	assert.Equal(t, [][3]record.Millis{{0, 0, 120}, {40, 80, 40}, {160 + 1000, 0, 40}}, got, "a session keeps its own pace")
}

func TestARequestLargerThanTheKVPoolFails(t *testing.T) {
	m := truth.With(batch.Limits{KVTokens: 600})
	p, err := m.Play(jobOf(t, "uniform:128:1024", "8", 1, 64), anySLO)
	require.NoError(t, err)
	assert.False(t, p.Summary.Tiers[0].Feasible)
	for _, r := range p.Records {
		assert.Equal(t, r.InputTokens+8 <= 600, r.OK())
	}
	_, err = m.Play(jobOf(t, "1024", "8", 1, 64), anySLO)
	messagetest.Assert(t, err, "600")
}

func saved(t *testing.T, m Model, edit *strings.Replacer) string {
	t.Helper()
	var text bytes.Buffer
	require.NoError(t, m.Write(&text))
	path := filepath.Join(t.TempDir(), "model.json")
	require.NoError(t, os.WriteFile(path, []byte(edit.Replace(text.String())), 0o600))
	return path
}

func TestTheSimulatorServesASavedModelAsItWasPredicted(t *testing.T) {
	cramped := truth.With(batch.Limits{KVTokens: 4000})
	cramped.Cost.PlanAhead = true
	servesAsPredicted(t, truth)
	servesAsPredicted(t, cramped)
}

func servesAsPredicted(t *testing.T, server Model) {
	t.Helper()
	m, err := Read(saved(t, server, strings.NewReplacer()))
	require.NoError(t, err)
	require.Equal(t, server, m)
	job := jobOf(t, "uniform:128:1024", "uniform:16:48", 23, 64)
	p, err := m.Play(job, anySLO)
	require.NoError(t, err)

	synctest.Test(t, func(t *testing.T) {
		server, err := sim.StartInMemory(m.Sim(sim.Config{}))
		require.NoError(t, err)
		client := http.Client{Transport: &http.Transport{DialContext: server.Dial, DisableKeepAlives: true}}
		var sent sync.WaitGroup
		for _, r := range p.Records {
			sent.Go(func() {
				time.Sleep(traffic.Seconds(float64(r.Index) / job.Rate))
				body := fmt.Sprintf(`{"model":"sim","stream":true,"prompt":%q,"max_tokens":%d}`, strings.Repeat("a ", r.InputTokens), r.OutputTokens)
				resp, err := client.Post(server.URL+"/v1/completions", "application/json", strings.NewReader(body))
				if assert.NoError(t, err) {
					_, _ = io.Copy(io.Discard, resp.Body)
					assert.NoError(t, resp.Body.Close())
				}
			})
		}
		sent.Wait()
		require.NoError(t, server.Close())
		log := slices.SortedFunc(slices.Values(server.Log()), func(a, b sim.Entry) int { return a.Arrived.Compare(b.Arrived) })
		require.Len(t, log, 64)
		for i, e := range log {
			assert.Equal(t, p.Records[i].TTFT, record.Of(e.TTFT()), "request %d", i)
			assert.Equal(t, p.Records[i].E2E, record.Of(e.LastToken.Sub(e.Arrived)), "request %d", i)
		}
	})
}

func TestReadRefusesWhatIsNoModel(t *testing.T) {
	for cause, edit := range map[string][]string{
		"(a later format) slobench-model-v1": {"model-v1", "model-v2", `"step_ns": 10000000`, `"step_ns": "new"`},
		"(missing) decode_ns":                {"decode_ns", "other"},
		"(negative) -3ms":                    {`"delay_ns": `, `"delay_ns": -`},
		"(no number) step_ns":                {"10000000", "true"},
		"(no JSON) '<'":                      {"{", "<"},
	} {
		_, err := Read(saved(t, truth, strings.NewReplacer(edit...)))
		messagetest.Assert(t, err, cause)
	}
}

var anySLO = slo.SLO{PassRate: 0.95}

func jobOf(t *testing.T, input, output string, rate float64, requests int) traffic.Job {
	t.Helper()
	var class workload.Class
	require.NoError(t, class.Input.UnmarshalText([]byte(input)))
	require.NoError(t, class.Output.UnmarshalText([]byte(output)))
	mix, err := workload.NewMix(t.Context(), []workload.Class{class}, 1)
	require.NoError(t, err)
	return traffic.Job{Shape: traffic.Shape{Rate: rate, Requests: requests, Seed: 1, Arrival: &schedule.Arrival{}}, Source: mix}
}

// fitOnly is [Fit] without the three further fits that find the held-out error.
func fitOnly(t *testing.T, loads []Load, limits batch.Limits) Model {
	t.Helper()
	samples, notes, err := samplesOf(loads)
	require.NoError(t, err)
	require.Empty(t, notes)
	m, err := fit(samples, limits)
	require.NoError(t, err)
	return m
}

func miss(predicted, measured record.Millis) float64 {
	return math.Abs(float64(predicted/measured) - 1)
}
