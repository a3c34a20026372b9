package dialect

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/livetest"
)

func TestLiveLlamaServer(t *testing.T) {
	url := livetest.LlamaServer(t, livetest.Options{})

	for _, api := range []string{"", apis.Chat, apis.LlamaCpp} {
		t.Run("exact lengths and no cache hits on route "+api, func(t *testing.T) {
			c := open(t, Options{URL: url, API: api, Timeout: time.Minute})
			s := c.Server()
			assert.Equal(t, KindLlamaCpp, s.Kind)
			assert.Equal(t, 8192, s.Context)
			assert.NotEmpty(t, s.Version)
			assert.True(t, s.ExactLengths)
			assert.Equal(t, api != apis.Chat, s.TokenIDs)
			assert.Empty(t, s.Notes)
			for range 2 { // the very same prompt
				r := send(t, c, synthetic(7, 2048, 128))
				requireOK(t, r)
				assert.Equal(t, []int{2048, 128, 0, 2048}, []int{r.InputTokens, r.OutputTokens, int(r.CachedTokens), r.ServerPrefillTokens})
				assert.Greater(t, r.E2E, r.TTFT)
				assert.Zero(t, r.Unstamped)
			}
		})
	}

	t.Run("a shared prefix meets the cache", func(t *testing.T) {
		c := open(t, Options{URL: url})
		var r record.Request
		for own := range uint64(2) {
			req := synthetic(11, 300, 2)
			req.Shared, req.Messages[0].Segments = true, []workload.Segment{{Seed: 11, Tokens: 256}, {Seed: own, Tokens: 44}}
			r = send(t, c, req)
			requireOK(t, r)
		}
		assert.EqualValues(t, 256, r.CachedTokens)
	})

	t.Run("no stream is lost to the socket closing after the one before", func(t *testing.T) {
		c := open(t, Options{URL: url, Timeout: time.Minute})
		for i := range uint64(300) {
			call := c.Prepare(synthetic(i, 8, 2), "", false)
			if i%2 == 0 {
				call.Connect(t.Context())
			}
			requireOK(t, call.Send(t.Context()).Record)
		}
	})

	t.Run("server timings cover the whole prompt", func(t *testing.T) {
		c := open(t, Options{URL: url, Need: ServerTimings, Unstreamed: true})
		for range 2 {
			r := send(t, c, textRequest("Say what a good day is.", 8))
			requireOK(t, r)
			assert.Equal(t, r.InputTokens, r.ServerPrefillTokens)
			assert.Equal(t, 8, r.ServerDecodeTokens)
			assert.Positive(t, r.ServerDecode)
		}
	})

	t.Run("a schema ends the reply", func(t *testing.T) {
		const body = `{"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": {"type": "object",
			"properties": {"answer": {"enum": ["yes", "no"]}}, "required": ["answer"], "additionalProperties": false}}}}`
		for _, bodies := range [][2]string{{`{}`, body}, {body, `{}`}} {
			c := open(t, Options{URL: url, Need: RealText, KeepReply: true, ExtraBody: fields(t, bodies[0])})
			for seed := range uint64(20) {
				r := send(t, c, withBody(t, synthetic(seed, 64, 128), bodies[1]))
				requireOK(t, r)
				var reply struct{ Answer string }
				require.NoError(t, json.Unmarshal([]byte(r.Reply), &reply), r.Reply)
				assert.Contains(t, []string{"yes", "no"}, reply.Answer)
				assert.Equal(t, "stop", r.Finish)
			}
		}
	})

	t.Run("a repeated conversation starts cold and goes on warm", func(t *testing.T) {
		c := open(t, Options{URL: url, Need: RealText})
		for scope := range uint64(2) {
			first := textRequest(strings.Repeat(" good day", 200), 4)
			first.CacheScope = 1 + scope
			out := c.Prepare(first, "", true).Send(t.Context())
			requireOK(t, out.Record)
			assert.Zero(t, out.Record.CachedTokens)

			next := textRequest("and now", 4)
			next.Shared, next.CacheScope = true, first.CacheScope
			assert.GreaterOrEqual(t, int(send(t, c, workload.Continue(first, out.Reply, next)).CachedTokens), 400)
		}
	})

	t.Run("timings of one token give no rate", func(t *testing.T) {
		c := open(t, Options{URL: url, Need: ServerTimings, Unstreamed: true})
		assert.Contains(t, send(t, c, textRequest("Say what a good day is.", 1)).Error, "no generation rate")
		assert.NoError(t, c.Ping(t.Context()))
	})

	t.Run("an unknown model is refused though the server would serve it", func(t *testing.T) {
		_, err := Open(t.Context(), Options{URL: url, Model: "huge"})
		assert.Regexp(t, `"huge".*tiny.*SLOBENCH_MODEL`, err)
	})
}

func TestLiveLlamaServerLimits(t *testing.T) {
	url := livetest.LlamaServer(t, livetest.Options{
		Model: fixtures.Model{PrefersEOS: true}, Args: []string{"-c", "1024", "--api-key", "right-key"},
	})
	_, err := Open(t.Context(), Options{URL: url, APIKey: "wrong-key"})
	require.ErrorContains(t, err, "SLOBENCH_API_KEY")
	assert.ErrorContains(t, err, "401")

	for _, api := range []string{apis.Completions, apis.Chat, apis.LlamaCpp} {
		c := open(t, Options{URL: url, APIKey: "right-key", API: api})
		require.True(t, c.Server().ExactLengths, "ignore_eos overrides a model that would stop at once")
		for output := 14; output <= 18; output++ {
			r := send(t, c, synthetic(1, 240, output))
			assert.Equal(t, c.Fits(240, output) == nil, r.OK(), "%s, 240 + %d tokens in a context of 256: %s", api, output, r.Error)
			assert.Equal(t, !r.OK(), strings.Contains(r.Error, "context"), r.Error)
		}
	}
}

func TestLiveOllama(t *testing.T) {
	url := livetest.Ollama(t, livetest.Options{})

	for _, tc := range []struct {
		o     Options
		route string
	}{
		{Options{}, "/api/generate"},
		{Options{Need: RealText}, "/api/chat"},
		{Options{API: apis.Completions}, "/v1/completions"},
		{Options{API: apis.Chat, Model: "tiny"}, "/v1/chat/completions"},
	} {
		t.Run(tc.route, func(t *testing.T) {
			tc.o.URL = url
			c := open(t, tc.o)
			s := c.Server()
			assert.Equal(t, []string{KindOllama, tc.route, "tiny:latest"}, []string{s.Kind, s.Route, s.Model})
			assert.False(t, s.ExactLengths)
			assert.Len(t, s.Notes, 1)

			r := send(t, c, synthetic(rand.Uint64(), 2048, 128))
			requireOK(t, r)
			assert.Equal(t, []int{2048, 128}, []int{r.InputTokens, r.OutputTokens})

			require.Error(t, c.Fits(s.Context+100, 4))
			want := record.HTTPError // the native routes are told not to cut
			if strings.HasPrefix(tc.route, "/v1") {
				want = record.WrongLength
			}
			for _, long := range []workload.Request{synthetic(1, s.Context+100, 4), textRequest(strings.Repeat(" good day", s.Context), 4)} {
				r = send(t, c, long)
				assert.Equal(t, want, r.Status, r.Error)
			}
		})
	}

	t.Run("messages dropped from a conversation", func(t *testing.T) {
		c := open(t, Options{URL: url, API: apis.Chat})
		requireOK(t, send(t, c, longChat(100)))
		assert.Contains(t, send(t, c, longChat(c.Server().Context+100)).Error, "dropped messages")
	})

	t.Run("a text that is too long to embed", func(t *testing.T) {
		c := open(t, Options{URL: url, API: apis.Embeddings})
		requireOK(t, send(t, c, textRequest("a good day", 0)))
		assert.Equal(t, record.WrongLength, send(t, c, textRequest(strings.Repeat(" the", c.Server().Context), 0)).Status)
	})

	t.Run("server timings", func(t *testing.T) {
		c := open(t, Options{URL: url, Need: ServerTimings, Unstreamed: true})
		first, second := send(t, c, textRequest("Say what a good day is.", 8)), send(t, c, textRequest("Say what a good day is.", 8))
		requireOK(t, first)
		assert.Equal(t, first.ServerPrefillTokens, second.ServerPrefillTokens, "the changing opening keeps its length")
		assert.Equal(t, 8, second.ServerDecodeTokens)
		assert.Positive(t, second.ServerPrefill)
	})

	t.Run("an extra option keeps the token limit", func(t *testing.T) {
		c := open(t, Options{URL: url, ExtraBody: map[string]json.RawMessage{"options": []byte(`{"num_ctx":512}`)}})
		assert.Equal(t, 512, c.Server().Context)
		assert.Equal(t, 5, send(t, c, synthetic(1, 64, 5)).OutputTokens)
	})
}

func TestLiveOllamaRepeatGuard(t *testing.T) {
	url := livetest.Ollama(t, livetest.Options{Model: fixtures.Model{Repeats: true}})
	for _, api := range []string{apis.Ollama, apis.Completions, apis.Chat} {
		for _, unstreamed := range []bool{false, true} {
			t.Run(fmt.Sprint(api, " unstreamed=", unstreamed), func(t *testing.T) {
				r := send(t, open(t, Options{URL: url, API: api, Unstreamed: unstreamed}), synthetic(1, 64, 128))
				assert.Equal(t, record.CutStream, r.Status, r.Error)
			})
		}
	}
}
