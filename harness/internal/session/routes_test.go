package session_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// A sent is a measured request, as it reached the server.
type sent struct {
	path   string
	fields map[string]json.RawMessage
}

// A tap keeps all that is written to a connection.
type tap struct {
	net.Conn
	written bytes.Buffer
}

func (t *tap) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.written.Write(p[:n])
	return n, err
}

// tapped runs a sweep, and returns it with the requests that the server was sent for it.
func (r *rig) tapped(variables ...string) (run *result.Run, requests []sent) {
	var (
		mu   sync.Mutex
		taps []*tap
	)
	o := r.options(result.SweepSuite, variables...)
	o.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := r.server.Dial(ctx, network, addr)
		mu.Lock()
		defer mu.Unlock()
		taps = append(taps, &tap{Conn: conn})
		return taps[len(taps)-1], err
	}
	s, err := session.Open(r.ctx, o)
	require.NoError(r, err)
	run, err = r.table(s, result.SweepSuite, rateSpecs(s))
	require.NoError(r, err)
	served := r.served()
	for _, tap := range taps {
		for stream := bufio.NewReader(&tap.written); stream.Buffered()+tap.written.Len() > 0; {
			req, err := http.ReadRequest(stream)
			require.NoError(r, err)
			body, err := io.ReadAll(req.Body)
			require.NoError(r, err)
			if slices.ContainsFunc(served, func(e sim.Entry) bool { return e.RequestID == req.Header.Get("X-Request-Id") }) {
				requests = append(requests, sent{path: req.URL.Path})
				require.NoError(r, json.Unmarshal(body, &requests[len(requests)-1].fields))
			}
		}
	}
	return run, requests
}

// saved writes a file, and returns its path.
func (r *rig) saved(name, text string) string {
	path := filepath.Join(r.TempDir(), name)
	require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryStreamingRouteGivesTheTrueFigures(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		tokensPerEvent int
		ttft           record.Millis
	}{"a token an event": {1, 190}, "two tokens an event": {2, 220}} {
		for _, api := range []string{"completions", "chat", "responses", "messages", "llamacpp"} {
			t.Run(name+"/"+api, func(t *testing.T) {
				config := twentyASecond
				config.TokensPerEvent = tc.tokensPerEvent
				inBubble(t, config, func(r *rig) {
					_, err := r.sweep("API="+api, "RATES=5", "REQUESTS=4", "PREFIX_TOKENS=40")
					require.NoError(r, err)
					records, log := r.records(result.SweepSuite), r.served()
					require.Len(r, records, 4)
					for i, rec := range records {
						require.Equal(r, record.OK, rec.Status, rec.Error)
						assert.Equal(r, []record.Millis{tc.ttft, 30, 400}, []record.Millis{rec.TTFT, rec.TPOT, rec.E2E})
						assert.Equal(r, []int{64, 8, log[i].CachedTokens}, []int{rec.InputTokens, rec.OutputTokens, int(rec.CachedTokens)})
						assert.Equal(r, 64, log[i].PromptTokens)
					}
					assert.GreaterOrEqual(r, log[3].CachedTokens, 32, "the routes count cached tokens differently, so there must be some")
				})
			})
		}
	}
}

func TestEachRoutePassesALooseSLOAndFailsAnImpossibleOne(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"responses", "messages", "embeddings", "rerank"} {
		for by, choice := range map[string]string{"name": "API=" + api, "URL": "URL=http://127.0.0.1:1/v1/" + api} {
			for limit, want := range map[string]string{"1s": "feasible", "189ms": "infeasible"} {
				t.Run(api+" by "+by+" within "+limit, func(t *testing.T) {
					inBubble(t, twentyASecond, func(r *rig) {
						run, err := r.sweep(choice, "E2E_SLO="+limit, "RATES=5", "REQUESTS=4")
						require.NoError(r, err)
						assert.Equal(r, []string{want}, verdicts(run))
						assert.Empty(r, run.Loads[0].Summary.Failures)
						require.Len(r, r.served(), 4)
						for _, e := range r.served() {
							assert.Equal(r, "/v1/"+api, e.Route)
						}
					})
				})
			}
		}
	}
}

func TestAnUnsupportedRouteIsBadInput(t *testing.T) {
	t.Parallel()
	for _, choice := range []string{
		"API=ollama", "URL=http://127.0.0.1:1/v2/responses", "URL=http://127.0.0.1:1/v2/messages",
		"URL=http://127.0.0.1:1/v2/embeddings", "URL=http://127.0.0.1:1/v2/rerank",
		"URL=http://127.0.0.1:1/v1/audio/transcriptions", "URL=http://127.0.0.1:1/v1/images/generations",
		"URL=http://127.0.0.1:1/v1/messages API=chat",
	} {
		t.Run(choice, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				run, err := r.sweep(append(strings.Fields(choice), "MODEL=sim", "RATES=5")...)
				var problem *session.Error
				require.ErrorAs(r, err, &problem)
				assert.Equal(r, result.BadInput, problem.Kind, problem.Detail)
				assert.Equal(r, result.Undecided, run.Status)
			})
		})
	}
}

// toolEntries are a dataset. Each has a temperature of its own, by which its request is known.
var toolEntries = []string{
	`{"temperature":0.25,"model":"tuned","top_p":0.9,"seed":9007199254740993,"parallel_tool_calls":false,"tool_choice":"required",
	"tools":[{"type":"function","function":{"name":"hours","description":"When a <site> is open.","strict":true,
		"parameters":{"type":"object","properties":{"site":{"type":"string"}},"required":["site"]}}}],
	"messages":[{"role":"system","content":"Be brief."},{"role":"user","name":"ann","content":"Is the depot open?"},
		{"role":"assistant","content":null,
			"tool_calls":[{"id":"call_1","type":"function","function":{"name":"hours","arguments":"{\"site\":\"depot\"}"}}]},
		{"role":"tool","tool_call_id":"call_1","content":"9 to 5"}]}`,
	`{"temperature":0.5,"response_format":{"type":"json_schema","json_schema":{"name":"sign",
		"schema":{"type":"object","properties":{"open":{"type":"boolean"}},"required":["open"]}}},
	"messages":[{"role":"user","content":[{"type":"text","text":"What does the sign say?"},
		{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA","detail":"low"}}]}]}`,
}

func (r *rig) toolDataset() string {
	oneLine := strings.NewReplacer("\n", "", "\t", "")
	return "DATASET=" + r.saved("tools.jsonl", oneLine.Replace(toolEntries[0])+"\n"+oneLine.Replace(toolEntries[1])+"\n")
}

func TestAToolCallingDatasetArrivesFieldForField(t *testing.T) {
	inBubble(t, sim.Config{Adapter: "tuned"}, func(r *rig) {
		run, requests := r.tapped(r.toolDataset(), "MODEL=sim", "OUTPUT_TOKENS=32", "RATES=5", "REQUESTS=2")
		assert.Equal(r, []string{"feasible"}, verdicts(run))
		require.Len(r, requests, 2)
		for _, entry := range toolEntries {
			var want map[string]json.RawMessage
			require.NoError(r, json.Unmarshal([]byte(entry), &want))
			i := slices.IndexFunc(requests, func(s sent) bool { return bytes.Equal(s.fields["temperature"], want["temperature"]) })
			require.GreaterOrEqual(r, i, 0, "no request has the temperature %s", want["temperature"])
			assert.Equal(r, "/v1/chat/completions", requests[i].path)
			for name, value := range want {
				assert.JSONEq(r, string(value), string(requests[i].fields[name]), name)
			}
			assert.Equal(r, want["seed"], requests[i].fields["seed"], "to the last digit, which a float would lose")
		}
	})
}

// The simulator counts a prompt alike in each route's form, so a part that was lost in translation would show.
func TestAToolCallingDatasetIsJudgedAlikeOnEveryRoute(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"chat", "responses", "messages"} {
		for fault, want := range map[sim.FaultKind]record.Status{sim.FaultBuffer: record.OK, sim.FaultOffSchema: record.OffSchema} {
			t.Run(api+"/"+string(fault), func(t *testing.T) {
				inBubble(t, sim.Config{Adapter: "tuned", Faults: []sim.Fault{{Kind: fault}}}, func(r *rig) {
					_, err := r.sweep(r.toolDataset(), "API="+api, "MODEL=sim", "OUTPUT_TOKENS=32", "RATES=5", "REQUESTS=2", "WARMUP=0")
					require.NoError(r, err)
					for _, rec := range r.records(result.SweepSuite) {
						assert.Equal(r, want, rec.Status, rec.Error)
					}
					prompts := map[string]int{}
					for _, e := range r.served() {
						prompts[e.Model] = e.PromptTokens
					}
					assert.Equal(r, map[string]int{"tuned": 5*3 + 2 + 14 + 2 + 4 + 3 + 3, "sim": 3 + 2 + 5 + 256}, prompts)
				})
			})
		}
	}
}

func TestABatchWithTheWrongNumbersFails(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"embeddings", "rerank"} {
		for _, fault := range []sim.FaultKind{sim.FaultWrongCount, sim.FaultNotFinite} {
			t.Run(api+"/"+string(fault), func(t *testing.T) {
				inBubble(t, sim.Config{TTFT: 10 * ms, Faults: []sim.Fault{{Kind: fault, Every: 2, After: 8}}}, func(r *rig) {
					run, err := r.sweep("API="+api, "BATCH_SIZE=3", "E2E_SLO=1s", "RATES=5", "REQUESTS=4", "WARMUP=8")
					require.NoError(r, err)
					assert.Equal(r, []string{"infeasible"}, verdicts(run))
					records, log := r.records(result.SweepSuite), r.served()
					require.Len(r, records, 4)
					for i, rec := range records {
						assert.Equal(r, log[i].Fault == "", rec.OK(), rec.Error)
						assert.Equal(r, []int{3, 3}, []int{rec.Inputs, log[i].Inputs})
					}
				})
			})
		}
	}
}

const fleet = `
- {name: legal, model: law, api: chat, extra_body: {top_k: 1}}
- {name: medical, model: med, api: messages, extra_body: {top_k: 2}}
- {name: search, api: embeddings, batch_size: 3, extra_body: {dimensions: 8}, slo: {e2e: 1s}}
`

func TestEachClassOfAMixGoesToItsOwnModelAndRoute(t *testing.T) {
	inBubble(t, sim.Config{Adapter: "law,med"}, func(r *rig) {
		run, requests := r.tapped("WORKLOAD="+r.saved("fleet.yaml", fleet), "MODEL=sim", "RATES=5", "REQUESTS=30")
		assert.Equal(r, []string{"feasible"}, verdicts(run))
		r.assertCommentary("commentary-mix.txt")
		r.says(result.SweepSuite, report.Server(run.Configs[0]))
		type destination struct{ path, model, topK, dimensions string }
		destinations := map[string]destination{
			"legal":   {"/v1/chat/completions", `"law"`, "1", ""},
			"medical": {"/v1/messages", `"med"`, "2", ""},
			"search":  {"/v1/embeddings", `"sim"`, "", "8"},
		}
		want, got := map[destination]int{}, map[destination]int{}
		for _, rec := range r.records(result.SweepSuite) {
			assert.Equal(r, record.OK, rec.Status, rec.Error)
			assert.Equal(r, map[string]int{"search": 3}[rec.Class], rec.Inputs)
			want[destinations[rec.Class]]++
		}
		for _, s := range requests {
			got[destination{s.path, string(s.fields["model"]), string(s.fields["top_k"]), string(s.fields["dimensions"])}]++
		}
		assert.Len(r, want, 3)
		assert.Equal(r, want, got)
	})
}

func TestTheBuiltInEndpointServesTheModelsOfAMix(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		plan := r.saved(configsFile, "version: 1\nconfigs: [{name: default, sim: {}}]")
		run, err := r.sweep("PLAN="+plan, "WORKLOAD="+r.saved("fleet.yaml", fleet), "RATES=5", "REQUESTS=12")
		require.NoError(r, err)
		assert.Equal(r, []string{"feasible"}, verdicts(run))
	})
}

func TestARepeatedEntryMeetsNoCacheOnANonGenerativeRoute(t *testing.T) {
	t.Parallel()
	for _, api := range []string{"embeddings", "rerank"} {
		t.Run(api, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				dataset := r.saved("one.jsonl", `{"prompt":"`+strings.Repeat("tide ", 64)+`"}`)
				_, err := r.sweep("API="+api, "DATASET="+dataset, "RATES=5", "REQUESTS=3")
				require.NoError(r, err)
				require.Len(r, r.served(), 3)
				for _, e := range r.served() {
					assert.Zero(r, e.CachedTokens)
				}
			})
		})
	}
}

func TestGenerationTakesTheRouteThatItsURLNames(t *testing.T) {
	t.Parallel()
	for ending, want := range map[string]string{"": "/v1/chat/completions", "/v1/messages": "/v1/messages"} {
		t.Run(want, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				s := r.open(result.GenerationSuite, "URL=http://127.0.0.1:1"+ending)
				_, err := r.table(s, result.GenerationSuite, []result.Spec{
					{Name: "one", SLO: s.Settings.SLO, Shape: traffic.Shape{Concurrency: 1, Requests: 1}},
				})
				require.NoError(r, err)
				require.Len(r, r.served(), 1)
				assert.Equal(r, want, r.served()[0].Route)
			})
		})
	}
}

func TestAnUnknownModelOfAClassIsBlamedOnTheClass(t *testing.T) {
	inBubble(t, sim.Config{Adapter: "law"}, func(r *rig) {
		_, err := r.sweep("WORKLOAD="+r.saved("fleet.yaml", fleet), "MODEL=sim", "RATES=5")
		messagetest.Assert(r, err, `"med"`)
		assert.True(r, isBadInput(err))
	})
}

func isBadInput(err error) bool {
	stop, ok := errors.AsType[*session.Error](err)
	return ok && stop.Kind == result.BadInput
}

func TestEntriesThatNameTheirModels(t *testing.T) {
	t.Parallel()
	const law, med, hidden, typo = `{"prompt":"a","model":"law"}`, `{"prompt":"b","model":"med"}`, `{"prompt":"c","model":"hidden"}`,
		`{"prompt":"d","model":"lwa"}`
	for name, tc := range map[string]struct {
		entries, variable string
		served            []string
		refusal           string
		badInput          bool
	}{
		"need no other":          {entries: law + med, served: []string{"law", "med"}},
		"on two routes":          {entries: law + `{"input":"e","model":"med"}`, served: []string{"law", "med"}},
		"one that is not listed": {entries: law + hidden, served: []string{"law", "sim"}}, // for which that is an alias
		"all overridden":         {entries: typo + law, variable: `EXTRA_BODY={"model":"med"}`, served: []string{"med", "med"}},
		"the first misspelt":     {entries: typo + law, refusal: `"lwa"`, badInput: true},
		"a later one misspelt": {
			entries: law + typo, refusal: `"lwa" … sim, law, med … HTTP 404`, badInput: true,
		},
		"all but one": {entries: law + `{"prompt":"e"}`, refusal: "SLOBENCH_MODEL"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{Adapter: "law,med", Alias: "hidden"}, func(r *rig) {
				_, err := r.sweep("DATASET="+r.saved("entries.jsonl", tc.entries), "RATES=5", "REQUESTS=2", cmp.Or(tc.variable, "EXTRA_BODY="))
				if tc.refusal != "" {
					messagetest.Assert(r, err, tc.refusal)
					assert.Equal(r, tc.badInput, isBadInput(err))
					assert.Empty(r, r.served())
					return
				}
				require.NoError(r, err)
				var served []string
				for _, e := range r.served() {
					served = append(served, e.Model)
				}
				assert.ElementsMatch(r, tc.served, served)
			})
		})
	}
}

// Like vLLM, the simulator ignores ignore_eos on this route.
func TestAReplyThatEndsByItselfOnTheMessagesRouteIsNoFailure(t *testing.T) {
	inBubble(t, sim.Config{EOSAfter: 100}, func(r *rig) {
		run, err := r.sweep("API=messages", "OUTPUT_TOKENS=120", "RATES=1", "REQUESTS=2")
		require.NoError(r, err)
		assert.Equal(r, []string{"feasible"}, verdicts(run))
		assert.Equal(r, 100, r.records(result.SweepSuite)[0].OutputTokens)
	})
}

func TestADryRunSaysWhatADatasetWillNotSend(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		s := r.open(result.SweepSuite, "DATASET="+r.saved("entries.jsonl", `{"prompt":"a","topic":"b"}{"prompt":" "}`), "RATES=1,2", "DRY_RUN=1")
		var plan []session.Planned
		for _, spec := range rateSpecs(s) {
			plan = append(plan, session.Planned{Config: "default", Spec: spec, Times: 1})
		}
		s.Expect(plan)
		s.DryRun()
		s.Close(false)
		assert.Equal(r, 1, strings.Count(r.console.String(), `"topic"`), "once, though there are two loads")
		golden.Assert(r, r.console.String(), "dry-run-dataset.txt")
	})
}
