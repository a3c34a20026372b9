package dialect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

type gate = func(http.ResponseWriter, *query) bool

func when(applies func(*query) bool, reply func(http.ResponseWriter, *query)) gate {
	return func(w http.ResponseWriter, q *query) bool {
		if !applies(q) {
			return false
		}
		reply(w, q)
		return true
	}
}

func always(reply func(http.ResponseWriter, *query)) gate {
	return when(func(*query) bool { return true }, reply)
}

func refusing(code int, fields ...string) gate {
	return when(func(q *query) bool { return slices.ContainsFunc(fields, q.has) }, status(code, `{"error":"bad request"}`))
}

func retryAfter(code int, value string) func(http.ResponseWriter, *query) {
	return func(w http.ResponseWriter, _ *query) {
		w.Header().Set("Retry-After", value)
		w.WriteHeader(code)
	}
}

func with(pages map[string]string, path, body string) map[string]string {
	pages[path] = body
	return pages
}

func TestProbingAdapts(t *testing.T) {
	const everything = "ignore_eos max_tokens min_tokens model prompt return_token_ids stream stream_options temperature"
	type found struct {
		Kind, Version, Route string
		Context              int
		Exact, IDs           bool
		Dropped, Sent        string
	}
	for name, tc := range map[string]struct {
		mock *mock
		o    Options
		want found
	}{
		"llama.cpp has its cache bypassed": {
			&mock{pages: models("llamacpp")},
			Options{}, found{KindLlamaCpp, "", "/v1/completions", 0, true, true, "min_tokens return_token_ids",
				"cache_prompt ignore_eos max_tokens model prompt stream stream_options temperature"}},
		"Ollama gets its native route": {
			&mock{pages: ollamaPages()},
			Options{}, found{KindOllama, "0.24.0", "/api/generate", 256, false, false, "", "model options prompt raw shift stream truncate"}},
		"a server that ignores the older limit": {
			&mock{gate: func(_ http.ResponseWriter, q *query) bool {
				if q.has("max_tokens") {
					q.output = 100
				}
				return false
			}},
			Options{API: apis.Chat}, found{KindUnknown, "", "/v1/chat/completions", 0, true, false, "",
				"ignore_eos max_completion_tokens messages min_tokens model return_token_ids stream stream_options temperature"}},
		"a gateway that answers a field with status 500": {
			&mock{gate: refusing(500, "ignore_eos"), stopsAt: 10},
			Options{}, found{KindUnknown, "", "/v1/completions", 0, false, true, "ignore_eos", strings.TrimPrefix(everything, "ignore_eos ")}},
		"a gateway that swallows ignore_eos": {
			&mock{gate: func(_ http.ResponseWriter, q *query) bool {
				q.output = min(q.output, 10)
				return false
			}},
			Options{}, found{KindUnknown, "", "/v1/completions", 0, false, true, "", everything}},
		"a server that takes no token ids": {
			&mock{gate: when(func(q *query) bool { return q.text == "" }, status(400, ""))},
			Options{}, found{KindUnknown, "", "/v1/completions", 0, true, false, "", everything}},
		"the user's own fields": {
			&mock{},
			Options{DropFields: []string{"min_tokens", "ignore_eos", "model"},
				ExtraBody: object{"top_k": []byte("1")}, Seed: new(int64(3)), Stop: []string{"x"}},
			found{KindUnknown, "", "/v1/completions", 0, false, true, "ignore_eos min_tokens model",
				"max_tokens prompt return_token_ids seed stop stream stream_options temperature top_k"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := open(t, served(t, tc.mock, tc.o))
				r := send(t, c, synthetic(1, 100, 50))
				requireOK(t, r)
				assert.Equal(t, 100, r.InputTokens)
				s, q := c.Server(), tc.mock.last()
				assert.Equal(t, tc.want, found{s.Kind, s.Version, s.Route, s.Context, s.ExactLengths, s.TokenIDs,
					strings.Join(s.Dropped, " "), strings.Join(slices.Sorted(maps.Keys(q.fields)), " ")})
				assert.Equal(t, q.output, r.OutputTokens, "the real length is reported")
				messagetest.Assert(t, s.Notes, "")
				assert.Equal(t, []string{"test", "gzip"}, []string{q.Header.Get("X-Request-Id"), q.Header.Get("Accept-Encoding")})
			})
		})
	}
}

func TestAStrayFailureIsNotTakenForAMissingFeature(t *testing.T) {
	for name, fault := range map[string]func(http.ResponseWriter, *query){
		"status 400": status(400, ""),
		"status 429": status(429, ""),
		"cut stream": script(step{0, sse(word)}),
		"wrong length": func(w http.ResponseWriter, q *query) {
			q.output /= 2
			answer(w, q)
		},
		"hang": script(step{time.Hour, ""}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var seen atomic.Int32
				healthy := &mock{}
				open(t, served(t, healthy, Options{}))
				m := &mock{gate: when(func(*query) bool { return seen.Add(1) == 1 }, fault)}
				s := open(t, served(t, m, Options{Timeout: time.Second})).Server()
				assert.True(t, s.ExactLengths && s.TokenIDs)
				assert.Empty(t, s.Dropped)
				assert.LessOrEqual(t, int(seen.Load()), len(healthy.queries)+1, "it costs at most one more probe")
			})
		})
	}
}

func TestDoubtsAreNoted(t *testing.T) {
	hidden := `{"usage":{"prompt_tokens":8,"completion_tokens":16,"completion_tokens_details":{"reasoning_tokens":15}}}`
	for name, stream := range map[string]string{
		"no usage":                   sse(word, finish("length")),
		"one count for every prompt": sse(word, finish("length"), usage(8, 16)),
		"too many tokens":            sse(word, finish("stop"), usage(8, 500)),
		"hidden reasoning":           sse(word, finish("length"), hidden),
	} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, served(t, &mock{gate: always(script(step{0, stream}))}, Options{API: apis.Chat}))
			assert.NotEmpty(t, c.Server().Notes, name)
			messagetest.Assert(t, c.Server().Notes, "", name)
		})
	}
}

func TestAnUnusualTokenizerIsNotedAndItsCountsAreKept(t *testing.T) {
	m := &mock{gate: func(_ http.ResponseWriter, q *query) bool {
		q.input = len(q.text)
		return false
	}}
	c := open(t, served(t, m, Options{API: apis.Chat}))
	messagetest.Assert(t, fmt.Sprint(c.Server().Notes), "(one token a byte)")
	r := send(t, c, synthetic(1, 100, 2))
	requireOK(t, r)
	assert.Equal(t, len(m.last().text), r.InputTokens)
}

func TestAConstantPromptCountIsIgnored(t *testing.T) {
	for _, api := range []string{apis.Completions, apis.Chat} {
		m := &mock{gate: func(_ http.ResponseWriter, q *query) bool {
			q.input = 500
			return false
		}}
		r := send(t, open(t, served(t, m, Options{API: api})), synthetic(1, 600, 2))
		requireOK(t, r)
		assert.Zero(t, r.InputTokens, api)
		assert.InDelta(t, 600, parseLength(m.last()), 1, "the prompt is not shortened by a template that does not exist")
	}
}

// parseLength returns the true length of q's prompt.
func parseLength(q *query) int {
	var ids []int
	_ = json.Unmarshal(q.fields["prompt"], &ids) // it may be text
	return len(ids) + len(strings.Fields(q.text))
}

func TestOpenGivesCauseAndFix(t *testing.T) {
	two := map[string]string{"/v1/models": `{"data":[{"id":"a"},{"id":"b"}]}`}
	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for name, tc := range map[string]struct {
		server http.Handler
		o      Options
		about  string
	}{
		"no key":         {&mock{gate: always(status(401, `{"error":"no key"}`))}, Options{}, "401 Unauthorized: no key … SLOBENCH_API_KEY"},
		"a wrong key":    {&mock{gate: always(status(403, ""))}, Options{APIKey: "wrong-one"}, "403 … SLOBENCH_API_KEY"},
		"several models": {&mock{pages: two}, Options{}, "2 … a, b … SLOBENCH_MODEL"},
		"an unknown model": {&mock{pages: two, gate: always(status(404, "no such deployment"))}, Options{Model: "c"},
			`"c" … a, b … POST /v1/completions: HTTP 404 Not Found: no such deployment … SLOBENCH_MODEL`},
		"one that llama.cpp would serve": {&mock{pages: models("llamacpp")},
			Options{Model: "c"}, `"c" … SLOBENCH_MODEL`},
		"one that Ollama lacks": {&mock{pages: ollamaPages()},
			Options{Model: "c"}, `"c" … SLOBENCH_MODEL`},
		"a wrong key and an unlisted model": {&mock{gate: always(status(401, ""))},
			Options{Model: "c", APIKey: "wrong-one"}, "401 … SLOBENCH_API_KEY"},
		"a spent quota": {&mock{gate: always(retryAfter(429, "3600"))},
			Options{}, "429 Too Many Requests … 1h0m0s"},
		"no model list": {http.NotFoundHandler(), Options{}, "/v1/models … HTTP 404 … SLOBENCH_URL"},
		"no route":      {http.NotFoundHandler(), Options{Model: "m"}, "POST /v1/completions: HTTP 404 … SLOBENCH_API"},
		"a refused field": {&mock{gate: always(status(400, `{"error":"stop is not allowed"}`))},
			Options{}, "stop is not allowed … SLOBENCH_DROP_FIELDS"},
		"still loading": {&mock{gate: always(status(503, `{"error":"Loading model"}`))},
			Options{}, "Loading model"},
		"silence":        {silent, Options{}, "10s … SLOBENCH_TIMEOUT"},
		"a bad URL":      {&mock{}, Options{URL: "ftp://server"}, "http://localhost:8000"},
		"an unknown API": {&mock{}, Options{API: "grpc"}, `"grpc" … completions, chat`},
		"two routes": {&mock{},
			Options{URL: "server/completion", API: apis.Chat}, "llamacpp … SLOBENCH_API … chat"},
		"a bad header": {&mock{}, Options{Headers: http.Header{"A": {"b\r\nC: d"}}}, "A"},
		"a replaced field": {&mock{},
			Options{ExtraBody: object{"stream": []byte("false")}}, `"stream"`},
		"a bad CA file": {&mock{}, Options{CAFile: "options.go"}, "options.go … PEM"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				_, err := Open(t.Context(), served(t, tc.server, tc.o))
				messagetest.Assert(t, err, tc.about)
				assert.LessOrEqual(t, time.Since(start), 10*time.Second)
			})
		})
	}
}

func TestDialling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := served(t, &mock{}, Options{})
		network, delay, refusal := o.Dial, time.Hour, error(nil)
		o.Dial = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			if refusal != nil {
				return nil, refusal
			}
			return network(ctx, kind, addr)
		}
		start := time.Now()
		_, err := Open(t.Context(), o)
		messagetest.Assert(t, err, "(no answer) SLOBENCH_URL")
		assert.Equal(t, dialTimeout, time.Since(start), "an address that never answers fails within seconds")

		delay = 30 * ms
		c := open(t, o)
		start = time.Now()
		out := c.Prepare(synthetic(1, 20, 5), "", false).Send(t.Context())
		assert.Equal(t, []time.Duration{delay, delay, 0}, []time.Duration{out.Connecting, out.Sent.Sub(start), out.Record.TTFT.Duration()})

		call := c.Prepare(synthetic(1, 20, 5), "", false)
		call.Connect(t.Context())
		assert.Zero(t, call.Send(t.Context()).Connecting)

		refusal = errors.New("connection refused")
		call = c.Prepare(synthetic(1, 20, 5), "", false)
		call.Connect(t.Context())
		out = call.Send(t.Context())
		assert.Equal(t, record.Refused, out.Record.Status)
		assert.Equal(t, time.Now(), out.Sent)
		assert.Zero(t, out.Record.End)
	})
}

func TestALoadingServerIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(5500 * ms)
		loading := &mock{gate: when(func(*query) bool { return time.Now().Before(ready) }, status(503, ""))}
		o := served(t, loading, Options{Attempts: 3, RetryDelay: time.Second})
		_, err := Open(t.Context(), o)
		require.ErrorContains(t, err, "503")
		o.Attempts = 10
		open(t, o)
		assert.Equal(t, 500*ms, time.Since(ready))
	})
}

func TestFits(t *testing.T) {
	c := open(t, served(t, &mock{pages: ollamaPages()}, Options{}))
	require.NoError(t, c.Fits(200, 56))
	messagetest.Assert(t, c.Fits(200, 57), "256 … SLOBENCH_INPUT_TOKENS")
	assert.NoError(t, open(t, served(t, &mock{}, Options{})).Fits(1e6, 1e6), "an unknown context refuses nothing")
}

func TestAPromptCutByOllamaFails(t *testing.T) {
	m := &mock{pages: ollamaPages(), gate: func(_ http.ResponseWriter, q *query) bool {
		q.input = min(q.input, 256)
		return false
	}}
	c := open(t, served(t, m, Options{API: apis.Chat}))
	requireOK(t, send(t, c, textRequest(strings.Repeat("a ", 200), 2)))
	assert.Equal(t, record.WrongLength, send(t, c, textRequest(strings.Repeat("a ", 300), 2)).Status)
}

// longChat returns a conversation whose first message alone has that many words.
func longChat(words int) workload.Request {
	req := textRequest(strings.Repeat(" good", words), 2)
	req.Messages = append(req.Messages, workload.Message{Role: workload.Assistant, Text: "yes"},
		workload.Message{Role: workload.User, Text: "and now"})
	return req
}

func TestMessagesDroppedByOllamaFail(t *testing.T) {
	m := &mock{pages: ollamaPages(), gate: func(_ http.ResponseWriter, q *query) bool {
		if q.input > 256 {
			q.input = 10
		}
		return false
	}}
	c := open(t, served(t, m, Options{API: apis.Chat}))
	requireOK(t, send(t, c, longChat(200)))
	messagetest.Assert(t, send(t, c, longChat(300)).Error, "10 … OLLAMA_CONTEXT_LENGTH")
}

func TestARealPromptGetsANewOpeningOnOllama(t *testing.T) {
	m := &mock{pages: ollamaPages()}
	c := open(t, served(t, m, Options{Need: RealText, API: apis.Chat}))
	send(t, c, textRequest("the same prompt", 2))
	first := m.last().text
	send(t, c, textRequest("the same prompt", 2))
	assert.True(t, strings.HasSuffix(first, "the same prompt"))
	assert.NotEqual(t, first, m.last().text, "its cache can be neither bypassed nor seen")
}

func TestAConversationRepeatsItsFirstMessage(t *testing.T) {
	m := &mock{}
	c := open(t, served(t, m, Options{Need: RealText}))
	assert.Equal(t, mockTemplate, c.Server().TemplateTokens)
	req := synthetic(1, 40, 2)
	out := c.Prepare(req, "", true).Send(t.Context())
	first := m.last().text

	req.InputTokens, req.Shared = 0, true
	req.Messages = append(req.Messages, workload.Message{Role: workload.Assistant, Text: out.Reply}, synthetic(2, 10, 2).Messages[0])
	r := send(t, c, req)
	requireOK(t, r)
	assert.True(t, strings.HasPrefix(m.last().text, first+" word word"))
	assert.Equal(t, 40+2+10, r.InputTokens)
}

func TestTheCacheIsBypassedUnlessItIsMeantToBeMet(t *testing.T) {
	m := &mock{}
	c := open(t, served(t, m, Options{Need: RealText}))
	req := textRequest("the same \"prompt\"\n", 2)
	send(t, c, req)
	first := m.last()
	send(t, c, req)
	assert.Equal(t, req.Messages[0].Text, first.text)
	assert.JSONEq(t, "false", string(first.fields["cache_prompt"]))
	assert.NotEqual(t, first.fields["cache_salt"], m.last().fields["cache_salt"])

	req.Shared = true
	send(t, c, req)
	assert.False(t, m.last().has("cache_salt") || m.last().has("cache_prompt"))
}

func TestServerTimings(t *testing.T) {
	timed := Options{Need: ServerTimings, Unstreamed: true}
	t.Run("a server without them says so", func(t *testing.T) {
		for _, m := range []*mock{{pages: models("vllm")}, {gate: always(status(404, ""))}} {
			_, err := Open(t.Context(), served(t, m, timed))
			assert.ErrorIs(t, err, ErrNoTimings)
		}
	})
	t.Run("on Ollama each prompt opens differently", func(t *testing.T) {
		m := &mock{pages: ollamaPages()}
		c := open(t, served(t, m, timed))
		r := send(t, c, textRequest("fixed prompt", 4))
		requireOK(t, r)
		assert.Equal(t, []record.Millis{5, 9}, []record.Millis{r.ServerPrefill, r.ServerDecode})
		first := strings.Fields(m.last().text)
		send(t, c, textRequest("fixed prompt", 4))
		assert.NotEqual(t, first[0], strings.Fields(m.last().text)[0])
		assert.Equal(t, []string{"fixed", "prompt"}, first[len(first)-2:])
	})
	t.Run("a prefill served from llama.cpp's cache fails", func(t *testing.T) {
		m := &mock{pages: models("llamacpp"), reply: func(w http.ResponseWriter, _ *query) {
			_, _, body := capture(t, "llama.cpp/completion_repeat")
			fmt.Fprint(w, body)
		}}
		r := send(t, open(t, served(t, m, timed)), textRequest("fixed prompt", 4))
		assert.Equal(t, record.WrongLength, r.Status)
		messagetest.Assert(t, r.Error, "1 … 59")
	})
}

func TestAnExtraObjectAddsToTheOwnOne(t *testing.T) {
	m := &mock{pages: ollamaPages()}
	c := open(t, served(t, m, Options{ExtraBody: map[string]json.RawMessage{"options": []byte(`{"num_ctx":9}`)}, Seed: new(int64(3))}))
	send(t, c, synthetic(1, 20, 5))
	assert.JSONEq(t, `{"num_ctx":9,"num_predict":5,"seed":3,"temperature":0}`, string(m.last().fields["options"]))
}

func TestProbingWaitsAsLongAsItIsAsked(t *testing.T) {
	for name, tc := range map[string]struct {
		code  int
		value string
		want  time.Duration
	}{
		"seconds":             {429, "10", 10 * time.Second},
		"a date":              {429, "Sat, 01 Jan 2000 00:00:20 GMT", 20 * time.Second},
		"no header":           {429, "", 15 * time.Second},
		"an unreadable one":   {429, "soon", 15 * time.Second},
		"while it is loading": {503, "12", 12 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, m := time.Now(), &mock{}
				limited := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if time.Since(start) < 10*time.Second {
						retryAfter(tc.code, tc.value)(w, nil)
					} else {
						m.ServeHTTP(w, r)
					}
				})
				s := open(t, served(t, limited, Options{})).Server()
				assert.Equal(t, tc.want, time.Since(start))
				assert.Equal(t, tc.code == 429, strings.Contains(fmt.Sprint(s.Notes), fmt.Sprint("HTTP ", tc.code)))
				messagetest.Assert(t, s.Notes, "")
			})
		})
	}
}

func TestARateLimitThatNeverLiftsEndsTheProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := Open(t.Context(), served(t, &mock{gate: always(retryAfter(429, "2"))}, Options{}))
		messagetest.Assert(t, err, "HTTP 429 … 2s")
		assert.Equal(t, 12*time.Second, time.Since(start))
	})
}

func TestAnUnlistedModelIsLeftToTheProbe(t *testing.T) {
	m := &mock{gate: when(func(q *query) bool { return string(q.fields["model"]) != `"m:nitro"` }, status(404, ""))}
	s := open(t, served(t, m, Options{Model: "m:nitro"})).Server()
	assert.JSONEq(t, `"m:nitro"`, string(m.last().fields["model"]))
	assert.Len(t, s.Notes, 1)
	messagetest.Assert(t, s.Notes, "m:nitro")
}

func TestAzureDeployments(t *testing.T) {
	const deployment = "/openai/deployments/mine"
	for _, path := range []string{deployment, deployment + "/chat/completions"} {
		for key, want := range map[string]string{"plain-key": "plain-key", "a.signed.token": ""} {
			m := &mock{gate: when(func(q *query) bool { return q.URL.Path != deployment+"/chat/completions" }, status(400, "not supported"))}
			c := open(t, served(t, m, Options{URL: "http://server" + path + "?api-version=2024-10-21", APIKey: key}))
			requireOK(t, send(t, c, synthetic(1, 20, 5)))
			q := m.last()
			assert.Equal(t, []string{"mine", "api-version=2024-10-21", want, "Bearer " + key},
				[]string{c.Server().Model, q.URL.RawQuery, q.Header.Get("Api-Key"), q.Header.Get("Authorization")})
		}
	}
}

func TestAzuresOtherRoutesGetItsKeyHeader(t *testing.T) {
	for path, want := range map[string]string{
		"/openai/responses": "plain-key", "/openai/v1": "plain-key", "/team/openai/v1/responses": "plain-key", "/v1/responses": "",
	} {
		m := &mock{gate: func(w http.ResponseWriter, q *query) bool {
			q.URL.Path = "/v1/responses"
			return everyRoute("").gate(w, q)
		}}
		open(t, served(t, m, Options{URL: "http://server" + path, APIKey: "plain-key", Model: "m", API: apis.Responses}))
		assert.Equal(t, want, m.last().Header.Get("Api-Key"), path)
	}
}

func TestLiteLLMIsProbedAndLoadedWithoutItsFallbacks(t *testing.T) {
	// Only the fallback takes token ids.
	m := &mock{gate: func(w http.ResponseWriter, q *query) bool {
		w.Header().Set("X-Litellm-Version", "1.82.6")
		return q.fields["prompt"][0] == '[' && refusing(500, disableFallbacks)(w, q)
	}}
	c := open(t, served(t, m, Options{}))
	assert.False(t, c.Server().TokenIDs)
	send(t, c, synthetic(1, 20, 5))
	assert.JSONEq(t, "true", string(m.last().fields[disableFallbacks]))
}

func TestLiteLLMsRateLimitIsCountedByTheMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pages := map[string]string{"/model_group/info": `{"data": [{"model_group": "m", "rpm": 2}, {"model_group": "other", "rpm": 9}]}`}
		m := &mock{pages: pages, gate: func(w http.ResponseWriter, _ *query) bool {
			w.Header().Set("X-Litellm-Version", "1.82.6")
			return false
		}}
		o := served(t, m, Options{Model: "m"})
		assert.Nil(t, send(t, open(t, o), synthetic(1, 20, 5)).Allowance, "it is not enforced")
		pages["/health/readiness"] = `{"success_callbacks": ["ModelRateLimitingCheck"]}`
		c := open(t, o)
		time.Sleep(time.Minute)
		for _, left := range []float64{1, 0, 0} {
			assert.Equal(t, &record.Allowance{"rpm": left}, send(t, c, synthetic(1, 20, 5)).Allowance)
		}
	})
}

func TestAWaitInMillisecondsWins(t *testing.T) {
	for value, want := range map[string]time.Duration{"250": 250 * ms, "1500.5": 1500*ms + ms/2, "soon": 2 * time.Second} {
		m := &mock{reply: func(w http.ResponseWriter, q *query) {
			w.Header().Set("Retry-After-Ms", value)
			retryAfter(429, "2")(w, q)
		}}
		assert.Equal(t, want, open(t, served(t, m, Options{})).Prepare(synthetic(1, 20, 5), "", false).Send(t.Context()).RetryAfter, value)
	}
}

func TestSGLangKeepsTwoTokensOfItsContext(t *testing.T) {
	c := open(t, served(t, &mock{pages: map[string]string{
		"/v1/models": `{"data":[{"id":"m","owned_by":"sglang","max_model_len":256}]}`, "/get_server_info": `{"version":"0.5"}`,
	}}, Options{}))
	assert.Equal(t, "0.5", c.Server().Version, "from the page of older releases")
	require.NoError(t, c.Fits(200, 54))
	messagetest.Assert(t, c.Fits(200, 55), "--context-length … 2")
}

func TestAPromptCountedAsCachedInWholeBlocksIsFoundOut(t *testing.T) {
	const system = 1000 // tokens that a gateway adds, and the cache really holds
	for ignored, cached := range map[bool]func(input int) int{
		true:  func(input int) int { return input / 128 * 128 },
		false: func(int) int { return system },
	} {
		m := &mock{gate: always(func(w http.ResponseWriter, q *query) {
			fmt.Fprint(w, strings.Repeat(sse(word), q.output), sse(finish("length"), fmt.Sprintf(
				`{"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`,
				system+q.input, q.output, cached(system+q.input))))
		})}
		r := send(t, open(t, served(t, m, Options{})), synthetic(1, 2000, 2))
		requireOK(t, r)
		assert.Equal(t, ignored, r.CachedTokens == record.Unknown)
	}
}

func TestAConversationKeepsToItsScope(t *testing.T) {
	first := textRequest("the same prompt", 2)
	first.CacheScope = 7
	second := workload.Continue(first, "yes", first)
	second.Shared = true

	m := &mock{pages: models("llamacpp")}
	c := open(t, served(t, m, Options{Need: RealText}))
	send(t, c, first)
	assert.True(t, m.last().has(cachePrompt), "llama.cpp has no salt, so the first turn must not look in its cache")
	send(t, c, second)
	assert.False(t, m.last().has(cachePrompt))

	m = &mock{pages: ollamaPages()}
	c = open(t, served(t, m, Options{Need: RealText, API: apis.Chat}))
	send(t, c, first)
	opened := m.last().text
	assert.NotEqual(t, "the same prompt", opened)
	send(t, c, second)
	assert.True(t, strings.HasPrefix(m.last().text, opened), "on Ollama all turns get the same opening")
}
