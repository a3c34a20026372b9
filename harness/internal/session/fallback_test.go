package session_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

// fronted lists the model "big", and leaves each request to a function, with the number of tokens that it asks for.
func fronted(serve func(w http.ResponseWriter, tokens int)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.URL.Path == "/v1/models":
			fmt.Fprint(w, `{"data":[{"id":"big"}]}`)
		case strings.HasSuffix(r.URL.Path, "/completions"):
			serve(w, int(gjson.GetBytes(body, "max_tokens").Int()))
		default:
			http.NotFound(w, r)
		}
	})
}

// speak streams a token every 25 ms in the name of a model.
func speak(w http.ResponseWriter, model string, tokens int) {
	for range tokens {
		time.Sleep(25 * ms)
		fmt.Fprintf(w, "data: {\"model\":%q,\"choices\":[{\"text\":\" word\"}]}\n\n", model)
		_ = http.NewResponseController(w).Flush()
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"finish_reason\":%q}],\"usage\":{\"completion_tokens\":%d}}\n\ndata: [DONE]\n\n",
		map[bool]string{true: "length", false: "stop"}[tokens > 0], tokens)
}

func speaking(model string) http.Handler {
	return fronted(func(w http.ResponseWriter, tokens int) { speak(w, model, tokens) })
}

// Four slots of 200 ms serve 20 even arrivals a second.
func TestAFallbackAddsNothingToTheCapacity(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		slots := make(chan struct{}, 4)
		r.handle(nil, fronted(func(w http.ResponseWriter, tokens int) {
			select {
			case slots <- struct{}{}:
				speak(w, "big-2026-08-01", tokens)
				<-slots
			default:
				speak(w, "small", tokens)
			}
		}))
		found := r.search("ARRIVAL=even", "SEARCH_BUDGET=5m")
		assert.InEpsilon(r, 20, found.Rate, 0.1)
		run := r.stored(result.CapacitySuite)
		assert.Equal(r, result.Passed, run.Status)
		var kinds []record.Status
		for _, l := range run.Loads {
			kinds = append(kinds, failureKinds(l)...)
		}
		assert.Subset(r, []record.Status{record.WrongModel}, kinds)
		assert.NotEmpty(r, kinds)
	})
}

func TestAGateComparesTheModelsThatAnswered(t *testing.T) {
	for name, tc := range map[string]struct {
		base, next, variable string
		want                 result.Outcome
	}{
		"a fallback for every request": {"big", "small", "", result.Undecided},
		"an alias that was moved":      {"org/large", "org/small", "", result.Undecided},
		"a later date":                 {"large-2026-01-01", "org/Large-2026-08-01", "", result.Passed},
		"a name that is allowed":       {"big", "small", "MODEL_ALIASES=small", result.Passed},
		"a baseline that is named":     {"big", "small", "BASELINE_MODEL=big", result.Passed},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				r.handle(speaking(tc.base), speaking(tc.next))
				s := r.open(result.RegressionSuite, strings.Fields("OUTPUT_CHECK=0 BASELINE_URL="+baselineURL+" "+tc.variable)...)
				c, err := s.NewComparison(closedLoop(s, traffic.Shape{Concurrency: 1, Requests: 4}, result.Compared))
				require.NoError(r, err)
				s.Expect(c.Plan())
				_, err = c.Run()
				r.closeGate(s, err)
				assert.Equal(r, tc.want, r.stored(result.RegressionSuite).Status, "%v", err)
			})
		})
	}
}

// The required load takes ten seconds. The server changes in the optional one, after its 60th request.
func TestWhatBecomesOfAServerInAnOptionalLoad(t *testing.T) {
	for name, tc := range map[string]struct {
		then     func(w http.ResponseWriter, tokens int, since time.Duration)
		variable string
		want     result.Outcome
	}{
		"it gives only empty replies": {func(w http.ResponseWriter, _ int, _ time.Duration) { speak(w, "big", 0) }, "", result.Failed},
		"its gateway has no server for a while, as in a restart": {func(w http.ResponseWriter, tokens int, since time.Duration) {
			if since < 30*time.Second {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			speak(w, "big", tokens)
		}, "", result.Undecided},
		"it hangs until the time cap": {func(http.ResponseWriter, int, time.Duration) { time.Sleep(100 * time.Second) },
			"MAX_DURATION=80s", result.Undecided},
		"it is only slow at the time cap": {func(w http.ResponseWriter, tokens int, since time.Duration) {
			time.Sleep(20 * since)
			speak(w, "big", tokens)
		}, "MAX_DURATION=80s", result.Passed},
		"it fails until the token cap": {func(w http.ResponseWriter, _ int, since time.Duration) {
			if since == 0 {
				time.Sleep(2 * time.Second)
				fmt.Fprint(w, "data: {\"usage\":{\"prompt_tokens\":100000}}\n\n")
			}
		}, "MAX_TOKENS=100000", result.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				var requests atomic.Int64
				var changed atomic.Pointer[time.Time]
				r.handle(nil, fronted(func(w http.ResponseWriter, tokens int) {
					if requests.Add(1) <= 60 {
						speak(w, "big", tokens)
						return
					}
					changed.CompareAndSwap(nil, new(time.Now()))
					tc.then(w, tokens, time.Since(*changed.Load()))
				}))
				run, _ := r.sweep(append(strings.Fields("MIN_RATE=4 "+tc.variable), twoLoads...)...)
				time.Sleep(2 * time.Minute) // lets the handlers return
				assert.Equal(r, result.Feasible, run.Loads[0].Verdict())
				assert.NotNil(r, run.Loads[1].Summary)
				assert.Equal(r, tc.want, run.Status, "%v %v", verdicts(run), run.Problems)
			})
		})
	}
}
