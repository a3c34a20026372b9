package workload_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

// withDataset returns c with a dataset of these lines.
func withDataset(t *testing.T, c workload.Class, lines ...string) workload.Class {
	c.Dataset = filepath.Join(t.TempDir(), "d.jsonl")
	require.NoError(t, os.WriteFile(c.Dataset, []byte(strings.Join(lines, "\n")), 0o600))
	return c
}

func textsOf(r workload.Request) (texts []string) {
	for _, m := range r.Messages {
		texts = append(texts, m.Text)
	}
	return texts
}

func TestAnEntrysFieldsGoWithItsRequest(t *testing.T) {
	const line = `{"id": 1, "category": "a", "prompt": "q", "model": "m", "tools": [{}], "output_tokens": 900}`
	m := mix(t, 1, withDataset(t, workload.Class{}, line))
	assert.Equal(t, []workload.Request{{
		Messages: []workload.Message{{Role: workload.User, Text: "q"}}, OutputTokens: 900,
		Fields: map[string]json.RawMessage{"model": []byte(`"m"`), "tools": []byte("[{}]")},
	}}, m.Script(0, 0).Turns)
	assert.True(t, m.Traits().Structured)
	assert.Equal(t, []workload.Destination{{}}, m.Traits().Destinations)
	assert.Len(t, m.Traits().Notes, 2)
	messagetest.Assert(t, m.Traits().Notes, `"category" … "id" … "m"`)

	r := mix(t, 1, withDataset(t, workload.Class{Model: "lora"}, line)).Script(0, 0).Turns[0]
	assert.Equal(t, "lora", r.To.Model)
	assert.NotContains(t, r.Fields, "model")
}

func TestATranscriptWithToolsKeepsItsRecordedHistory(t *testing.T) {
	const line = `{"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "call", "tool_calls": [{"id": "c"}]},
		{"role": "tool", "tool_call_id": "c", "content": "result"}, {"role": "assistant", "content": "twelve bytes"},
		{"role": "user", "content": "r"}, {"role": "assistant", "content": "last"}]}`
	whole := []string{"q", "call", "result", "twelve bytes", "r"}
	for turns, want := range map[int][][]string{0: {whole}, 2: {whole[:3], whole}, 9: {whole[:1], whole[:3], whole}} {
		var sent [][]string
		var r workload.Request
		for i, turn := range mix(t, 1, withDataset(t, workload.Class{Turns: turns}, line)).Script(0, 0).Turns {
			if i > 0 {
				turn = workload.Continue(r, "a real reply", turn)
			}
			r, sent = turn, append(sent, textsOf(turn))
		}
		assert.Equal(t, want, sent, turns)
		assert.JSONEq(t, `{"role": "tool", "tool_call_id": "c", "content": "result"}`, string(r.Messages[2].Raw))
		assert.Equal(t, 1, r.OutputTokens)
	}
}

func TestEachLineOfABatchFileGoesToItsOwnRoute(t *testing.T) {
	m := mix(t, 1, withDataset(t, workload.Class{Output: workload.Fixed(7)},
		`{"url": "/v1/chat/completions", "body": {"messages": [{"role": "user", "content": "q"}]}}`,
		`{"url": "/v1/messages", "body": {"messages": [{"role": "user", "content": "q"}]}}`,
		`{"url": "/v1/rerank", "body": {"query": "q", "documents": ["a", "b"]}}`))
	byRoute := map[string]workload.Request{}
	for i := range 3 {
		r := m.Script(0, i).Turns[0]
		byRoute[r.To.API] = r
	}
	assert.Equal(t, map[string]workload.Request{
		"": {Messages: []workload.Message{{Role: workload.User, Text: "q"}}, OutputTokens: 7},
		apis.Messages: {
			To: workload.Destination{API: apis.Messages}, Native: true, OutputTokens: 7,
			Messages: []workload.Message{{Role: workload.User, Text: "q", Raw: []byte(`{"content":"q","role":"user"}`)}},
		},
		apis.Rerank: {
			To: workload.Destination{API: apis.Rerank}, Fields: map[string]json.RawMessage{"query": []byte(`"q"`)},
			Messages: []workload.Message{{Role: workload.User, Text: "a"}, {Role: workload.User, Text: "b"}},
		},
	}, byRoute)
	assert.Equal(t, []workload.Destination{{}, {API: apis.Messages}, {API: apis.Rerank}}, m.Traits().Destinations)
	assert.Contains(t, m.Traits().Description, "of 3 entries with requests for messages and rerank / 7 out")
}

func TestPromptsAreBatchedOnANonGenerativeRoute(t *testing.T) {
	nonGenerative := workload.Class{API: apis.Embeddings, Batch: 2}
	m := mix(t, 1, withDataset(t, nonGenerative, `{"prompt": "a"}`, `{"prompt": "b", "max_tokens": 5}`, `{"prompt": "c"}`,
		`{"conversations": [{"from": "system", "value": "s"}, {"from": "human", "value": `+
			`"d"}, {"from": "gpt", "value": "x"}, {"from": "human", "value": "y"}]}`))
	first, second := m.Script(0, 0).Turns[0], m.Script(0, 1).Turns[0]
	assert.ElementsMatch(t, []string{"a", "b", "c", "d"}, append(textsOf(first), textsOf(second)...))
	assert.Zero(t, first.OutputTokens+second.OutputTokens)

	for want, lines := range map[string][]string{
		"2":                     {`{"input": ["a", "b"]}`},
		"(entries with fields)": {`{"input": "a", "dimensions": 8}`, `{"input": "b"}`},
		"rerank":                {`{"query": "q", "documents": ["a"]}`},
		"embeddings":            {`{"prompt": "q", "tools": [{}]}`},
	} {
		_, err := workload.NewMix(t.Context(), []workload.Class{withDataset(t, nonGenerative, lines...)}, 1)
		messagetest.Assert(t, err, want)
	}
}

func TestTheNonceOpensWhatIsReallySent(t *testing.T) {
	for line, want := range map[string]string{
		`{"messages": [{"role": "user", "name": "a", "content": "q"}]}`: "" +
			`^{"content":"\w{8}\\nq","name":"a","role":"user"}$`,
		`{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`: "" +
			`^{"content":\[{"type":"text","text":"\w{8}\\n"},{"type":"image_url"}\],"role":"user"}$`,
		`{"input": [{"type": "reasoning"}, {"role": "user", "content": [{"type": "image"}]}]}`: "" +
			`^{"content":\[{"type":"input_text","text":"\w{8}\\n"},{"type":"image"}\],"role":"user"}$`,
	} {
		m := mix(t, 1, withDataset(t, workload.Class{Nonce: true}, line))
		last := func(index int) string {
			messages := m.Script(1, index).Turns[0].Messages
			return string(messages[len(messages)-1].Raw)
		}
		assert.NotEqual(t, last(0), last(1))
		assert.Regexp(t, want, last(2))
	}
	inputs := textsOf(mix(t, 1, withDataset(t, workload.Class{Nonce: true}, `{"input": ["a", "a"]}`)).Script(1, 0).Turns[0])
	assert.NotEqual(t, inputs[0], inputs[1])
}
