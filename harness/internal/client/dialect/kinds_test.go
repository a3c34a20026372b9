package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func withAdapter(m *mock, owner string) *mock {
	m.pages = map[string]string{"/v1/models": fmt.Sprintf(
		`{"data":[{"id":"org/base","owned_by":%q,"max_model_len":4096},{"id":"sql","owned_by":%[1]q,"parent":"org/base"}]}`, owner)}
	return m
}

// A naming is a place in which a user can name a model.
type naming struct {
	o   Options
	req workload.Request
}

func namings(model string) map[string]naming {
	base, field := Options{Model: "org/base"}, object{"model": encode(model)}
	class, body, entry := textRequest("hi", 2), textRequest("hi", 2), textRequest("hi", 2)
	class.To.Model, body.Body, entry.Fields = model, field, field
	return map[string]naming{
		"the run":        {Options{Model: model}, textRequest("hi", 2)},
		"its extra body": {Options{Model: base.Model, ExtraBody: field}, textRequest("hi", 2)},
		"a class":        {base, class},
		"its body":       {base, body},
		"an entry":       {base, entry},
	}
}

func TestAnAdapterIsSentAsItsServerSelectsIt(t *testing.T) {
	for _, tc := range []struct{ owner, given, sent string }{
		{"sglang", "sql", "org/base:sql"},
		{"sglang", "org/base:sql", "org/base:sql"},
		{"sglang", "org/base", "org/base"},
		{"vllm", "sql", "sql"},
		{"vllm", "org/base:sql", "sql"},
	} {
		for where, n := range namings(tc.given) {
			m := withAdapter(&mock{}, tc.owner)
			c := open(t, served(t, m, n.o))
			require.NoError(t, c.Reach(t.Context(), one(n.req)), "%v in %s", tc, where)
			requireOK(t, send(t, c, n.req))
			assert.Equal(t, tc.sent, object(m.last().fields).get("model").Str, "%v in %s", tc, where)
			assert.Error(t, c.For(n.req.To).Fits(4096, 1), "it has its base's context")
		}
	}
	_, err := Open(t.Context(), served(t, withAdapter(&mock{}, "sglang"), Options{Model: "org/base:other"}))
	messagetest.Assert(t, err, `"org/base:other" … org/base, sql`)
}

func TestAnAdapterIsRefusedOnARouteThatWouldServeItsBase(t *testing.T) {
	for where, n := range namings("sql") {
		n.o.API = apis.Responses
		c, err := Open(t.Context(), served(t, withAdapter(everyRoute(""), "sglang"), n.o))
		if err == nil {
			err = c.Reach(t.Context(), one(n.req))
			c.Close()
		}
		require.ErrorIs(t, err, ErrBadInput, where)
		messagetest.Assert(t, err, `responses … "sql" … SLOBENCH_API`)
	}
}

// sglangRouter is SGLang behind sgl-model-gateway (src/routers/router_manager.rs), which lists no adapters. Only what follows
// a colon is checked. A reply echoes the name that was asked for, or else gives the one that is passed here.
func sglangRouter(named string) *mock {
	return &mock{
		pages: map[string]string{"/v1/models": `{"data":[{"id":"org/base","object":"model","owned_by":"local"}]}`},
		gate: always(func(w http.ResponseWriter, q *query) {
			asked := object(q.fields).get("model").Str
			if _, adapter, ok := strings.Cut(asked, ":"); ok && adapter != "sql" {
				status(400, "Got LoRA adapter that has never been loaded")(w, q)
				return
			}
			token := fmt.Sprintf(`{"model":%q,"choices":[{"text":" word"}]}`, cmp.Or(named, asked))
			fmt.Fprint(w, strings.Repeat(sse(token), q.output), sse(finish("length"), usage(q.input, q.output)))
		}),
	}
}

func TestAnUnlistedNameIsRefusedWhereAnyWouldDo(t *testing.T) {
	reach := func(m *mock, n naming) error {
		c, err := Open(t.Context(), served(t, m, n.o))
		if err != nil {
			return err
		}
		defer c.Close()
		return c.Reach(t.Context(), one(n.req))
	}
	for _, where := range []string{"the run", "a class", "an entry"} {
		messagetest.Assert(t, reach(sglangRouter(""), namings("sql")[where]), `"sql" … org/base … base:adapter`)
		assert.NoError(t, reach(sglangRouter(""), namings("org/base:sql")[where]), where)
		assert.NoError(t, reach(sglangRouter("org/base"), namings("an-alias")[where]), "%s: its replies say who answered", where)
	}
}

func TestOnlyTensorRTListsAFolderByItsLastName(t *testing.T) {
	for _, name := range []string{"/models/m", "/models/m/", "./m", "m"} {
		assert.Equal(t, "m", open(t, served(t, &mock{pages: models("tensorrt_llm")}, Options{Model: name})).Server().Model)
	}
	for owner, name := range map[string]string{"tensorrt_llm": "/models/n", "vllm": "/models/m"} {
		_, err := Open(t.Context(), served(t, &mock{pages: models(owner)}, Options{Model: name}))
		messagetest.Assert(t, err, name+" … SLOBENCH_MODEL")
	}
}

func TestVLLMsRustFrontendIsVLLM(t *testing.T) {
	s := open(t, served(t, &mock{pages: with(models("vllm-frontend-rs"), "/version", `{"version":"0.27"}`)}, Options{})).Server()
	assert.Equal(t, []string{KindVLLM, "0.27"}, []string{s.Kind, s.Version})
}

func TestAChatIsNotForcedPastItsEnd(t *testing.T) {
	const end = 30 // beyond any probe
	token := `{"choices":[{"delta":{"content":" word"},"token_ids":[7]}]}`
	m := &mock{pages: models("vllm"), gate: always(func(w http.ResponseWriter, q *query) {
		if q.output > end && q.has(ignoreEOS) && !q.has(minTokens) {
			fmt.Fprint(w, strings.Repeat(sse(token), end), sse(`{"error":{"message":"Unexpected token 200002"}}`, done))
			return
		}
		fmt.Fprint(w, strings.Repeat(sse(token), q.output), sse(finish("length"), usage(q.input, q.output)))
	})}
	r := send(t, open(t, served(t, m, Options{API: apis.Chat})), synthetic(1, 20, 50))
	requireOK(t, r)
	assert.Equal(t, 50, r.OutputTokens)

	r = send(t, open(t, served(t, m, Options{API: apis.Chat, DropFields: []string{minTokens}})), synthetic(1, 20, 50))
	assert.Equal(t, record.ErrorEvent, r.Status)
	messagetest.Assert(t, r.Error, "200002 … SLOBENCH_IGNORE_EOS=0")
}

func TestSGLangIsSentNoIDBeyondItsVocabulary(t *testing.T) {
	for vocabulary, highest := range map[int]int{6000: 4999, 29999: 24997, 32000: 29999} {
		m := &mock{pages: models("sglang"), gate: when(func(q *query) bool { return q.has("logit_bias") && vocabulary <= 29999 },
			status(400, fmt.Sprintf(`{"message":"logit_bias must has keys in [0, %d], got 29999."}`, vocabulary-1)))}
		requireOK(t, send(t, open(t, served(t, m, Options{})), synthetic(1, 500, 2)))
		var sent []int
		for _, q := range m.queries {
			var ids []int
			_ = json.Unmarshal(q.fields["prompt"], &ids) // it may be text
			sent = append(sent, ids...)
		}
		assert.Equal(t, highest, slices.Max(sent))
		assert.False(t, m.last().has("logit_bias"))
	}
}

// tei serves a reranker or an embedding model, which cuts a text to 512 tokens. It adds two to each text, and a reranker its query too.
func tei(reranker bool) *mock {
	info := `{"model_id":"/data","served_model_name":"bge","max_input_length":512,"tokenization_workers":4,"version":"1.9.3"}`
	return &mock{pages: map[string]string{"/v1/models": "", "/info": info}, gate: always(func(w http.ResponseWriter, q *query) {
		fields, tokens := object(q.fields), 0
		var items []string
		for i, text := range append(fields.get("texts").Array(), fields.get("input").Array()...) {
			tokens += min(512, 2+len(strings.Fields(fields.get("query").Str+" "+text.Str)))
			items = slices.Insert(items, 0, fmt.Sprintf(`{"index":%d,"score":0.5,"embedding":[1,2]}`, i))
		}
		w.Header().Set("X-Compute-Tokens", fmt.Sprint(tokens))
		switch path := q.URL.Path; {
		case path == "/rerank" && !q.has("texts"):
			status(422, "missing field `texts`")(w, q)
		case path == "/rerank" && reranker:
			fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
		case path == "/rerank":
			status(424, `{"error":"model is not a re-ranker model","error_type":"Backend"}`)(w, q)
		case path != "/v1/embeddings":
			status(404, "")(w, q)
		case reranker:
			status(424, `{"message":"Model is not an embedding model","code":424,"type":"Backend"}`)(w, q)
		default:
			fmt.Fprintf(w, `{"data":[%s],"usage":{"prompt_tokens":%d}}`, strings.Join(items, ","), tokens)
		}
	})}
}

func TestTEI(t *testing.T) {
	type found struct {
		Kind, Version, Model, Route string
		Context                     int
	}
	hidden := tei(true)
	delete(hidden.pages, "/info")
	reranker := found{KindTEI, "1.9.3", "bge", "/rerank", 512}
	for name, tc := range map[string]struct {
		mock *mock
		o    Options
		want found
	}{
		"rerank":                {tei(true), Options{API: apis.Rerank}, reranker},
		"by its URL and its id": {tei(true), Options{URL: "server/rerank", Model: "/data"}, reranker},
		"for the best only":     {tei(true), Options{API: apis.Rerank, ExtraBody: object{"top_n": encode(1)}}, reranker},
		"behind a gateway":      {hidden, Options{URL: "server/rerank", Model: "bge"}, found{KindUnknown, "", "bge", "/rerank", 0}},
		"embeddings":            {tei(false), Options{API: apis.Embeddings}, found{KindTEI, "1.9.3", "bge", "/v1/embeddings", 512}},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, served(t, tc.mock, tc.o))
			s := c.Server()
			assert.Equal(t, tc.want, found{s.Kind, s.Version, s.Model, s.Route, s.Context})
			assert.Empty(t, s.Notes)
			req := synthetic(1, 100, 0)
			req.Messages = append(req.Messages, synthetic(2, 60, 0).Messages...)
			r := send(t, c, req)
			requireOK(t, r)
			assert.Equal(t, []int{2, 160}, []int{r.Inputs, r.InputTokens})
			assert.Equal(t, s.Route == "/rerank", string(tc.mock.last().fields["truncate"]) == "false")
		})
	}
	for api, m := range map[string]*mock{apis.Rerank: tei(false), apis.Embeddings: tei(true)} {
		_, err := Open(t.Context(), served(t, m, Options{API: api}))
		assert.ErrorIs(t, err, ErrBadInput, "its model is of the other kind than %s needs", api)
	}
}

func TestATextThatTEICutsFails(t *testing.T) {
	texts := func(words ...int) (req workload.Request) {
		for _, n := range words {
			req.Messages = append(req.Messages, textRequest(strings.Repeat(" good", n), 0).Messages...)
		}
		return req
	}
	c := open(t, served(t, tei(false), Options{API: apis.Embeddings}))
	for _, whole := range []workload.Request{texts(509), texts(500, 500), synthetic(1, 512, 0)} {
		requireOK(t, send(t, c, whole))
	}
	for _, cut := range []workload.Request{texts(511), texts(511, 512), texts(100, 520, 100)} {
		r := send(t, c, cut)
		assert.Equal(t, record.WrongLength, r.Status)
		messagetest.Assert(t, r.Error, "512")
	}

	refusing := tei(false)
	refusing.pages["/info"] = strings.Replace(refusing.pages["/info"], "{", `{"auto_truncate":false,`, 1)
	requireOK(t, send(t, open(t, served(t, refusing, Options{API: apis.Embeddings})), texts(510)))
}
