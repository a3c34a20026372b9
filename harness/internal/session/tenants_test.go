package session_test

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

const (
	chatKey, batchKey = "chat-4f9a1c", "batch-77d0be"
	chatClass         = "name: chat, api_key: " + chatKey
	batchClass        = "name: batch, rate: 2, api_key: " + batchKey
	// A batch's prompts have another length than the rig's, by which the simulator's log tells them.
	batchInput = 200
)

// ownLengths lets the classes set their lengths, in place of the rig's.
var ownLengths = []string{"INPUT_TOKENS=", slowTokens}

func (r *rig) tenants(batch string, variables ...string) []string {
	classes := r.workload(chatClass+", input_tokens: 64", batchClass+", input_tokens: 200"+batch)
	return append(append([]string{classes}, ownLengths...), variables...)
}

// A tenantGateway knows two keys. It refuses with 429 those of a key's measured requests for which its rule says so.
type tenantGateway struct {
	refuse map[string]func(n int) bool
	behind map[string]*sim.Server // in place of the rig's

	mu    sync.Mutex
	sent  map[string]int
	tiers map[string]string // the header X-Tier that came with each key
}

func everyNth(n int) func(int) bool { return func(i int) bool { return i%n == 0 } }

func (g *tenantGateway) before(r *rig) http.Handler {
	g.sent, g.tiers = map[string]int{}, map[string]string{}
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		key, id := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), req.Header.Get("X-Request-Id")
		measured := strings.Count(id, "-") == 3 && !strings.Contains(id, "warmup")
		g.mu.Lock()
		g.tiers[key] = req.Header.Get("X-Tier")
		g.sent[key] += lo.Ternary(measured, 1, 0)
		refused := measured && g.refuse[key] != nil && g.refuse[key](g.sent[key])
		g.mu.Unlock()
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case key != chatKey && key != batchKey:
			http.Error(w, "no such key: "+key, http.StatusUnauthorized)
		case refused:
			http.Error(w, "over the quota of "+key, http.StatusTooManyRequests)
		default:
			(&httputil.ReverseProxy{
				Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", req.Host },
				Transport: &http.Transport{DialContext: cmp.Or(g.behind[key], r.server).Dial, DisableKeepAlives: true},
			}).ServeHTTP(w, req)
		}
	})
}

func (r *rig) through(g *tenantGateway) *tenantGateway {
	r.handle(nil, g.before(r))
	return g
}

// arrivedRates returns the requests a second of chat and of the batch that reached the simulator in a stretch of the load.
func (r *rig) arrivedRates(from, to time.Duration) (chat, batch float64) {
	start := r.start()
	for _, e := range r.served() {
		if at := e.Arrived.Sub(start); from <= at && at < to {
			*lo.Ternary(e.PromptTokens == batchInput, &batch, &chat) += 1 / (to - from).Seconds()
		}
	}
	return chat, batch
}

func TestAClassKeepsItsRateBesideThatOfTheLoad(t *testing.T) {
	for _, arrival := range []string{"poisson", "even"} {
		t.Run(arrival, func(t *testing.T) {
			inBubble(t, sixteenSlots, func(r *rig) {
				run := r.mustSweep(r.tenants("", "RATES=8", "DURATION=60s", "ARRIVAL="+arrival, "GPU_HOUR_PRICE=3.6")...)
				chat, batch := r.arrivedRates(0, time.Minute)
				assert.InDelta(r, 8, chat, 0.15)
				assert.InDelta(r, 2, batch, 0.15)
				assert.InDelta(r, 10, run.Loads[0].Summary.AchievedRate, 0.1)
				// 0.001 a second buys 10 replies of 8 tokens.
				assert.InDelta(r, 12.5, verdict.Judge(run).Costs[0].CostPerMillionOutput, 0.01)
				surface, err := files.Read(r.path("surface.json"))
				require.NoError(r, err)
				assert.Equal(r, 2.0, surface[0].Run.Loads[0].Beside)
			})
		})
	}
}

func TestASpikeAndARampLeaveTheBatchAsItIs(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{TTFT: 20 * ms, TPOT: ms}, func(r *rig) {
		const d = 40 * time.Second
		ramp := func(p *settings.Phase) { p.Rate, p.FinalRate = 0, 16 }
		r.play([]settings.Phase{phase("calm", 2, d), phase("spike", 20, d), phase("ramp", 8, 4*d, ramp)}, r.tenants("")...)
		for i, want := range []float64{2, 20, 2, 6, 10, 14} {
			chat, batch := r.arrivedRates(time.Duration(i)*d, time.Duration(i+1)*d)
			assert.InEpsilon(r, want, chat, lo.Ternary(i < 2, 0.08, 0.3), i)
			assert.InEpsilon(r, 2, batch, lo.Ternary(i < 2, 0.08, 0.3), i)
		}
	})
}

func TestACapacityIsWhatTheBatchLeaves(t *testing.T) {
	long(t)
	inBubble(t, sixteenSlots, func(r *rig) {
		r.through(&tenantGateway{refuse: map[string]func(int) bool{batchKey: everyNth(3)}})
		// Of the 20 requests a second that the server can finish, the batch gets two thirds of its 9.
		found := r.search(r.workload(chatClass, "name: batch, rate: 9, pass_rate: 50%, api_key: "+batchKey), slowTokens)
		assertSafe(r, 14, found)
	})
}

func TestOnlyTheClosedLoopsThatASuiteChoosesTakeAClassWithARate(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.baseline = r.serve(sixteenSlots)
		run := r.regression(r.tenants("", "BASELINE_URL="+baselineURL, "REQUESTS=8", "TRIALS=5", "MAX_IN_FLIGHT=16")...)
		assert.Equal(r, result.Passed, run.Gate.Outcome)
		assert.Len(r, run.Loads[0].Summary.Groups, 2)

		s := r.open(result.SweepSuite, r.tenants("", "TRACE="+r.write("t.csv", tinyTrace))...)
		defer s.Close(true)
		for want, shape := range map[string]traffic.Shape{"batch at 2/s": {Concurrency: 2, Requests: 2}, "trace … chat": {Speed: 1}} {
			_, err := s.Resolve(result.Spec{Name: "mine", Shape: shape, SLO: s.Settings.SLO})
			messagetest.Assert(r.T, err, want)
		}
	})
}

const tinyTrace = "arrived_at,num_prefill_tokens,num_decode_tokens\n0,8,8\n1,8,8\n"

func TestEachClassSendsItsOwnCredentialsAndNoFileHoldsThem(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		g := r.through(&tenantGateway{refuse: map[string]func(int) bool{batchKey: everyNth(4)}})
		const tier = "bulk-tier-9"
		r.mustSweep(r.tenants(", headers: {x-tier: "+tier+"}", "RATES=4", "REQUESTS=30", "HEADERS=X-Tier: a;;Authorization: Bearer old")...)
		assert.Equal(r, map[string]string{chatKey: "a", batchKey: tier}, g.tiers)
		classes := lo.CountValuesBy(r.records(result.SweepSuite), func(rec record.Request) string { return rec.Class })
		assert.Equal(r, map[string]int{chatKey: classes["chat"], batchKey: classes["batch"]}, g.sent)

		all := r.console.String()
		require.NoError(r, filepath.WalkDir(r.out, func(path string, _ fs.DirEntry, err error) error {
			text, _ := os.ReadFile(path) // a folder has none
			all += string(text)
			return err
		}))
		assert.Contains(r, all, "over the quota of")
		for _, secret := range []string{chatKey, batchKey, tier} {
			assert.False(r, strings.Contains(all, secret), secret)
		}
	})
}

func TestAWrongKeyOfAClassIsBadInputBeforeAnyLoad(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.through(&tenantGateway{})
		_, err := r.sweep(r.workload(chatClass, "name: batch, api_key: stale-key"), "RATES=4")
		r.requireStopped(err, result.BadInput)
		messagetest.Assert(r.T, err, "401 … class batch")
		assert.Empty(r, r.served())
	})
}

func TestABaselineURLGetsNoCredentialsOfAClass(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		base, next := new(tenantGateway), new(tenantGateway)
		r.handle(base.before(r), next.before(r))
		r.regression(r.workload("name: chat", "name: batch, headers: {X-Tier: bulk}, api_key: "+batchKey), "API_KEY="+chatKey, "METRICS=0",
			"BASELINE_URL="+baselineURL, "BASELINE_API_KEY="+chatKey, "CONCURRENCY=4", "REQUESTS=4", "TRIALS=5", "MAX_TRIALS=5")
		assert.Equal(r, map[string]string{chatKey: ""}, base.tiers)
		assert.Equal(r, map[string]string{chatKey: "", batchKey: "bulk"}, next.tiers)
	})
}

func TestAClassWithAPassRateIsJudgedByItself(t *testing.T) {
	for name, c := range map[string]struct {
		chat, batch int // every how many requests one is refused
		passRate    string
		missed      string
	}{
		"a lenient class fails no other":   {chat: 1e6, batch: 3, passRate: "50%"},
		"a lenient class excuses no other": {chat: 7, batch: 1e6, passRate: "50%", missed: "chat"},
		"a lenient class has its limit":    {chat: 1e6, batch: 2, passRate: "80%", missed: "batch"},
		"a strict class is held to that":   {chat: 1e6, batch: 25, passRate: "99%", missed: "batch"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sixteenSlots, func(r *rig) {
				r.through(&tenantGateway{refuse: map[string]func(int) bool{chatKey: everyNth(c.chat), batchKey: everyNth(c.batch)}})
				run := r.mustSweep(r.workload(chatClass, "name: batch, rate: 6, api_key: "+batchKey+", pass_rate: "+c.passRate), "RATES=2", slowTokens)
				l, want := run.Loads[0], lo.Ternary(c.missed == "", result.Feasible, result.Infeasible)
				require.Equal(r, want, l.Verdict(), r.console.String())
				assert.Equal(r, want, verdict.Pool([]*result.Load{l, l}).Verdict())
				for _, path := range []string{r.path(""), r.path("surface.json")} {
					source, err := files.Read(path)
					require.NoError(r, err)
					again, err := verdict.Again(source[0].Source, verdict.Change{Apply: func(s slo.SLO) slo.SLO {
						return s.Impose(slo.E2E, slo.Limit{Base: time.Hour})
					}})
					require.NoError(r, err)
					assert.Equal(r, want, again.Run.Loads[0].Verdict(), path)
				}
				if c.missed == "" {
					return
				}
				own := lo.Filter(r.records(result.SweepSuite), func(rec record.Request, _ int) bool { return rec.Class == c.missed && l.Counts(&rec) })
				refused := lo.CountBy(own, func(rec record.Request) bool { return !rec.OK() })
				miss := verdict.Misses(l)[0]
				assert.Equal(r, []any{c.missed, len(own) - refused, len(own)}, []any{miss.Name, miss.Count, miss.Of})
				d := l.Diagnosis
				assert.Equal(r, []any{c.missed, record.RateLimited, refused}, []any{d.Class, d.Failure.Kind, d.Failure.Count})
			})
		})
	}
}

func TestTheBacklogOfABatchIsItsOwn(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		slow := sixteenSlots
		slow.Slots = 1
		r.through(&tenantGateway{behind: map[string]*sim.Server{batchKey: r.serve(slow)}})
		l := r.mustSweep(r.tenants(", pass_rate: 50%, slo: {ttft: 5m}", "RATES=10", "DURATION=60s", "METRICS=0")...).Loads[0]
		assert.Equal(r, result.Unsustained, l.Verdict())
		assert.Equal(r, []any{"batch", result.SignBacklog}, []any{l.Diagnosis.Class, l.Diagnosis.Sign})
	})
}

func TestTheMissesThatABatchMayHaveDoNotHastenARecovery(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		const refused = 40 // which take chat 10 s
		r.through(&tenantGateway{refuse: map[string]func(int) bool{chatKey: func(n int) bool { return n <= refused }, batchKey: everyNth(4)}})
		j := r.play([]settings.Phase{phase("after", 4, time.Minute, within(5*time.Second))},
			r.workload(chatClass, "name: batch, rate: 10, pass_rate: 50%, api_key: "+batchKey), slowTokens)
		missed := lo.Filter(r.records(result.ScenarioSuite), func(rec record.Request, _ int) bool { return rec.Class == "chat" && !rec.OK() })
		last := lo.MaxBy(missed, func(a, b record.Request) bool { return a.Due > b.Due })
		assert.InDelta(r, float64(last.Due), float64(j.Run.Loads[0].Summary.Recovery.Took), 1)
		assert.Equal(r, result.Failed, j.Outcome)
	})
}

func TestTheDiagnosisRestsOnTheClassThatMissed(t *testing.T) {
	// A prompt of the batch takes 400 ms, in which nothing else moves.
	server := sim.Config{StepTime: 10 * ms, PrefillTime: 50 * time.Microsecond}
	for name, c := range map[string]struct {
		chat, batch string
		class       string
		cause       result.Cause
		metric      slo.Metric
	}{
		"chat is paused":       {"{ttft: 5s, tpot: 15ms}", "{ttft: 1m, tpot: 1s}", "chat", result.PrefillStalls, slo.TPOT},
		"chat starts late":     {"{ttft: 100ms, tpot: 1s}", "{ttft: 1m, tpot: 1s}", "chat", result.Queueing, slo.TTFT},
		"a batch starts late":  {"{ttft: 5s, tpot: 1s}", "{ttft: 480ms, tpot: 1s}", "batch", result.Queueing, slo.TTFT},
		"a batch cannot start": {"{ttft: 5s, tpot: 1s}", "{ttft: 200ms, tpot: 1s}", "batch", result.Unreachable, slo.TTFT},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, server, func(r *rig) {
				classes := r.workload("name: chat, input_tokens: 64, slo: "+c.chat, "name: batch, rate: 1.5, input_tokens: 8000, slo: "+c.batch)
				l := r.mustSweep(classes, "INPUT_TOKENS=", "OUTPUT_TOKENS=32", "RATES=6", "DURATION=30s").Loads[0]
				d := l.Diagnosis
				require.NotNil(r, d)
				assert.Equal(r, []any{c.class, c.cause, c.metric.String()}, []any{d.Class, d.Cause, d.Metric}, d.Text)
				var ttft result.Series
				for _, e := range r.served() {
					if (e.PromptTokens == 8000) == (c.class == "batch") {
						ttft.Add(record.Of(e.FirstToken.Sub(e.Arrived)))
					}
				}
				assert.InDelta(r, float64(ttft.Spread().P95), float64(l.Summary.Blamed.Summary.TTFT.P95), 1)
			})
		})
	}
}

func TestALenientClassNeitherHidesAnOutageNorMakesOne(t *testing.T) {
	const batch = "name: batch, rate: 10, pass_rate: 40%, api_key: " + batchKey
	t.Run("chat is down for 10 s", func(t *testing.T) {
		inBubble(t, sixteenSlots, func(r *rig) {
			r.through(&tenantGateway{refuse: map[string]func(int) bool{chatKey: func(n int) bool { return 20 < n && n <= 60 }}})
			j := r.play([]settings.Phase{phase("rollout", 4, 30*time.Second, optional, maxOutage(2*time.Second))},
				r.workload(chatClass, batch), slowTokens)
			require.Equal(r, []string{"rollout: " + string(result.OutageTooLong)}, found(j.Problems))
			assert.InDelta(r, 9.5, j.Problems[0].Latency.Seconds(), 2)
		})
	})
	t.Run("the batch is over its quota while chat is idle", func(t *testing.T) {
		inBubble(t, sixteenSlots, func(r *rig) {
			r.through(&tenantGateway{refuse: map[string]func(int) bool{batchKey: func(n int) bool { return n%200 > 100 }}})
			j := r.play([]settings.Phase{phase("night", 0.2, time.Minute, maxOutage(2*time.Second))}, r.workload(chatClass, batch), slowTokens)
			assert.Empty(r, found(j.Problems))
			assert.Zero(r, j.Run.Loads[0].Summary.NotableOutage())
		})
	})
}

func TestTheMissesThatABatchMayHaveAreNoTroubleToRecoverFrom(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.through(&tenantGateway{refuse: map[string]func(int) bool{batchKey: func(n int) bool { return n <= 3 || n%4 == 0 }}})
		j := r.play([]settings.Phase{phase("after", 2, time.Minute, within(5*time.Second))},
			r.workload(chatClass, "name: batch, rate: 0.4, pass_rate: 50%, api_key: "+batchKey), slowTokens)
		assert.Empty(r, found(j.Problems))
		assert.Zero(r, j.Run.Loads[0].Summary.Recovery.Took)
	})
}

func TestAFewMissesOfARareClassDoNotFailALoadThatGrows(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.through(&tenantGateway{refuse: map[string]func(int) bool{batchKey: func(n int) bool { return n <= 4 }}})
		run := r.mustSweep(r.workload(chatClass, "name: batch, rate: 0.2, pass_rate: 50%, api_key: "+batchKey), "RATES=4", slowTokens)
		assert.Equal(r, result.Feasible, run.Loads[0].Verdict())
	})
}
