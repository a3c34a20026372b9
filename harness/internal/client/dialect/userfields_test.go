package dialect

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func fields(t *testing.T, text string) (body object) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &body))
	return body
}

func withBody(t *testing.T, req workload.Request, text string) workload.Request {
	req.Body = fields(t, text)
	return req
}

func TestEndsNaturally(t *testing.T) {
	for body, want := range map[string]bool{
		`{"response_format": {"type": "json_object"}}`: true,
		`{"response_format": {"type": "json_schema"}}`: true,
		`{"json_schema": {}}`:                          true,
		`{"grammar": "root ::= \"a\""}`:                true,
		`{"structured_outputs": {"choice": ["a"]}}`:    true,
		`{"guided_regex": "a+"}`:                       true,
		`{"tools": [{"type": "function"}]}`:            true,
		`{"stop": " "}`:                                true,
		`{"options": {"stop": ["a"]}}`:                 true,
		`{"format": "json"}`:                           true,
		`{"ignore_eos": false}`:                        true,

		`{}`:                                    false,
		`{"response_format": {"type": "text"}}`: false,
		`{"stop": [ ], "grammar": "", "tools": null}`:   false,
		`{"tools": [{}], "tool_choice": "none"}`:        false,
		`{"guided_decoding_backend": "xgrammar"}`:       false,
		`{"ignore_eos": true, "options": {"top_k": 1}}`: false,
	} {
		assert.Equal(t, want, EndsNaturally(fields(t, body)), body)
	}
}

func TestCheckBody(t *testing.T) {
	require.NoError(t, CheckBody(nil))
	require.NoError(t, CheckBody(fields(t, `{"model": "other", "top_k": 1}`)))
	messagetest.Assert(t, CheckBody(fields(t, `{"messages": []}`)), `"messages"`)
	messagetest.Assert(t, CheckBody(object{"top_k": []byte("{")}), `"top_k" … JSON`)
	_, err := Open(t.Context(), served(t, &mock{}, Options{DropFields: []string{"stream"}}))
	messagetest.Assert(t, err, `"stream"`)
}

func TestARequestsFieldsGoOverTheRuns(t *testing.T) {
	m := &mock{}
	c := open(t, served(t, m, Options{ExtraBody: fields(t, `{"top_k": 1, "top_p": 0.5, "kwargs": {"a": 1, "b": 1}}`)}))
	requireOK(t, send(t, c, withBody(t, synthetic(1, 20, 5), `{"top_k": 2, "kwargs": {"b": 2}}`)))
	sent := m.last().fields
	assert.Equal(t, `2 0.5 {"a":1,"b":2} true`,
		string(sent["top_k"])+" "+string(sent["top_p"])+" "+string(sent["kwargs"])+" "+string(sent[ignoreEOS]))

	requireOK(t, send(t, c, synthetic(1, 20, 5)))
	assert.JSONEq(t, `{"a":1,"b":1}`, string(m.last().fields["kwargs"]), "the next request is untouched")

	r := send(t, c, withBody(t, synthetic(1, 20, 5), `{"max_completion_tokens": 9}`))
	requireOK(t, r)
	assert.False(t, r.NaturalEnd)
	assert.Equal(t, []int{9, 9}, []int{r.AskedOutput, r.OutputTokens})
}

func TestABodyThatEndsTheReplyIsNotForced(t *testing.T) {
	const schema = `{"guided_regex": "( word)+"}`
	for name, tc := range map[string]struct {
		run, request string
		output       int
	}{
		"the request's":             {`{}`, schema, 10},
		"the run's":                 {schema, `{}`, 10},
		"unless the user forces it": {`{"ignore_eos": true}`, schema, 50},
	} {
		t.Run(name, func(t *testing.T) {
			m := &mock{stopsAt: 10}
			c := open(t, served(t, m, Options{ExtraBody: fields(t, tc.run)}))
			r := send(t, c, withBody(t, synthetic(1, 20, 50), tc.request))
			requireOK(t, r)
			assert.Equal(t, tc.output, r.OutputTokens)
			assert.True(t, r.NaturalEnd)
			assert.False(t, m.last().has(minTokens))
			assert.Empty(t, c.Server().Notes)
		})
	}
}

func TestToolsMayLengthenAPromptButNoBodyExcusesACutOne(t *testing.T) {
	added := 0
	m := &mock{gate: when(func(q *query) bool {
		q.input += added
		return false
	}, nil)}
	c := open(t, served(t, m, Options{API: apis.Chat}))
	req := withBody(t, synthetic(1, 100, 5), `{"tools": [{}]}`)
	added = 80
	requireOK(t, send(t, c, req))
	added = -50
	assert.Equal(t, record.WrongLength, send(t, c, req).Status)
}

func TestAKeptReplyIsRedacted(t *testing.T) {
	m := &mock{reply: script(step{0, sse(delta(`"content":"it is sk-secret"`), finish("stop"), done)})}
	call := open(t, served(t, m, Options{APIKey: "sk-secret", NaturalEnd: true})).Prepare(synthetic(1, 20, 5), "", false)
	call.KeepReply = true
	assert.Equal(t, "it is [redacted]", call.Send(t.Context()).Record.Reply)
}

func TestSeveralRepliesToOneRequestAreRefused(t *testing.T) {
	require.NoError(t, CheckBody(fields(t, `{"n": 1, "best_of": null}`)))
	for _, body := range []string{`{"n": 2}`, `{"n": "2"}`, `{"best_of": 3}`, `{"n_cmpl": 2}`} {
		m := &mock{}
		_, err := Open(t.Context(), served(t, m, Options{ExtraBody: fields(t, body)}))
		require.ErrorIs(t, err, ErrBadInput, body)
		messagetest.Assert(t, err, "1", body)
		assert.Empty(t, m.queries)
	}
}
