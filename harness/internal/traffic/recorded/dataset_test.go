package recorded

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

func datasetOf(t *testing.T, text string) (*Dataset, error) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return ReadDataset(t.Context(), path)
}

func texts(pairs ...string) (messages []Message) {
	for pair := range slices.Chunk(pairs, 2) {
		messages = append(messages, Message{Role: pair[0], Text: pair[1]})
	}
	return messages
}

func fieldsOf(t *testing.T, object string) (all map[string]json.RawMessage) {
	require.NoError(t, json.Unmarshal([]byte(object), &all))
	return all
}

const textEntries = `{"prompt": "one\ntwo", "max_tokens": 12}
{"messages": [{"role": "developer", "content": "s"}, {"role": "user", "content": "q"},` +
	` {"role": "assistant", "content": "a", "tool_calls": null},` +
	` {"role": "user", "content": [{"type": "text", "text": "r"}]}], "max_completion_tokens": 5.0}
{"Messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a", "weight": 1}],` +
	` "max_tokens": null, "tools": null, "seed": "a text"}
{"id": 7, "model": "gpt-4", "conversations": [{"from": "system", "value": "s"},` +
	` {"from": "Human", "value": "q"}, {"from": "gpt", "value": "a"}, {"from": "human", "value": "r"}]}
{"conversations": []}
{"conversations": [{"from": "gpt", "value": "a"}, {"from": "human", "value": "q"}]}
{"messages": [{"role": "system", "content": "s"}]}
{"prompt": " "}
`

func TestDatasetEntries(t *testing.T) {
	d, err := datasetOf(t, textEntries)
	require.NoError(t, err)
	twoTurns := texts(System, "s", User, "q", Assistant, "a", User, "r")
	assert.Equal(t, []Entry{
		{Messages: texts(User, "one\ntwo"), MaxTokens: 12, Form: &Form{}},
		{Messages: twoTurns, MaxTokens: 5, Form: &Form{}},
		{Messages: twoTurns[1:3], Recorded: true, Form: &Form{}},
		{Messages: twoTurns, Recorded: true, Form: &Form{}},
	}, d.Entries)
	messagetest.Assert(t, d.SkippedText(), fmt.Sprintf("2 %s … 1 %s … 1 %s", outOfTurn, blankText, noPrompt))
	assert.Equal(t, []string{"id", "messages.weight", "model", "seed"}, d.LeftOut)
	assert.Equal(t, "68a3187079921fa945d17658d7a14cc6047a6bd76b7400f79c7b885902352ddf", d.SHA256, "stored baselines are matched by it")
}

func TestAnEntryIsKeptAsItIs(t *testing.T) {
	const (
		tools  = `[{"type":"function","function":{"name":"hours","parameters":{"type":"object","properties":{"z":{},"a":{}}}}}]`
		call   = `{"content":null,"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"hours","arguments":"{}"}}]}`
		result = `{"content":"<closed>","role":"tool","tool_call_id":"c"}`
		image  = `{"content":[{"type":"text","text":"q"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}],"role":"user"}`
		ask    = `{"content":"q","role":"user"}`
		output = `{"call_id":"c","output":"9","type":"function_call_output"}`
	)
	batch := func(url, body string) string {
		return `{"custom_id": "a", "method": "POST", "url": "` + url + `", "body": ` + body + `}`
	}
	raw := func(role, text, whole string) Message { return Message{role, text, json.RawMessage(whole)} }
	q, toolTurns := texts(User, "q"), append(texts(User, "q"), raw(Assistant, "", call), raw(Tool, "<closed>", result))
	for name, tc := range map[string]struct {
		text        string
		want        Entry
		api, fields string
		leftOut     []string
	}{
		"fields": {
			text: `{"id": 1, "prompt": "q", "model": "m", "Temperature": 0.7, "seed": 12345678901234567890, ` +
				`"n": 1, "response_format": {"type": "json_object"}, "stream": false, "extra_body": {"own": [1, 2]}}`,
			want: Entry{Messages: q}, leftOut: []string{"id", "stream"},
			fields: `{"model":"m","temperature":0.7,"seed":12345678901234567890,"n":1,"response_format":{"type":"json_object"},"own":[1,2]}`,
		},
		"another name for the length": {text: `{"prompt": "q", "output_tokens": 900}`, want: Entry{Messages: q, MaxTokens: 900}},
		"two lengths": {text: `{"prompt": "q", "output_tokens": 900, "max_tokens": 3}`,
			want: Entry{Messages: q, MaxTokens: 3}, leftOut: []string{"output_tokens"}},
		"a system prompt apart": {text: `{"system": "s", "prompt": "q"}`, want: Entry{Messages: texts(System, "s", User, "q")}},
		"it ends with a tool's result": {
			text: `{"messages": [` + ask + `,` + call + `,` + result + `], "tools": ` + tools + `, "tool_choice": "required"}`,
			want: Entry{Messages: toolTurns, Tools: true}, fields: `{"tools":` + tools + `,"tool_choice":"required"}`,
		},
		"it ends with a call": {text: `{"messages": [` + ask + `,` + call + `]}`,
			want: Entry{Messages: toolTurns[:2], Tools: true, Recorded: true}},
		"tools as text": {text: `{"prompt": "q", "tools": ` + strconv.Quote(tools) + `}`,
			want: Entry{Messages: q, Tools: true}, fields: `{"tools":` + tools + `}`},
		"an image": {
			text: `{"messages": [{"role": "developer", "content": "s"}, ` + image + `]}`,
			want: Entry{Messages: []Message{raw(System, "s", `{"content":"s","role":"developer"}`), raw(User, "q", image)}},
		},
		"a batch line has no bookkeeping, and may end with the opening of a reply": {
			text: batch("/v1/chat/completions",
				`{"messages": [`+ask+`, {"role": "assistant", "content": "a"}], "max_tokens": 20, "own": 1, "stream_options": {}}`),
			want:   Entry{Messages: texts(User, "q", Assistant, "a"), MaxTokens: 20},
			fields: `{"own":1}`, leftOut: []string{"custom_id", "stream_options"},
		},
		"completions": {
			text: batch("/v1/completions", `{"prompt": ["q"], "suffix": "s"}`),
			want: Entry{Messages: q}, api: apis.Completions, fields: `{"suffix":"s"}`, leftOut: []string{"custom_id"},
		},
		"responses": {
			text: batch("/v1/responses", `{"instructions": "s", "input": [`+ask+`,`+output+`], "max_output_tokens": 16}`),
			want: Entry{Messages: []Message{raw(User, "q", ask), raw("", "", output)}, MaxTokens: 16},
			api:  apis.Responses, fields: `{"instructions":"s"}`, leftOut: []string{"custom_id"},
		},
		"responses outside a batch": {text: `{"input": "q", "instructions": "s"}`,
			want: Entry{Messages: q}, api: apis.Responses, fields: `{"instructions":"s"}`},
		"an input to answer": {text: `{"input": "q", "temperature": 1}`,
			want: Entry{Messages: q}, api: apis.Responses, fields: `{"temperature":1}`},
		"messages": {
			text: batch("/v1/messages", `{"system": "s", "messages": [`+ask+`], "max_tokens": 8}`),
			want: Entry{Messages: []Message{raw(User, "q", ask)}, MaxTokens: 8},
			api:  apis.Messages, fields: `{"system":"s"}`, leftOut: []string{"custom_id"},
		},
		"embeddings": {
			text: batch("/v1/embeddings", `{"input": ["a", "b"], "dimensions": 8}`),
			want: Entry{Messages: texts(User, "a", User, "b")}, api: apis.Embeddings, fields: `{"dimensions":8}`, leftOut: []string{"custom_id"},
		},
		"one input": {text: `{"input": "q"}`, want: Entry{Messages: q}, api: apis.Embeddings},
		"rerank": {
			text: `{"query": "q", "documents": ["a", {"text": "b"}], "top_n": 1}`,
			want: Entry{Messages: texts(User, "a", User, "b")}, api: apis.Rerank, fields: `{"query":"q","top_n":1}`,
		},
		"a table": {
			text: "Our prompts\r\n\r\nID;Prompt;Max tokens;Temperature;Ignore EOS;Stop\r\n" +
				"1;\"a; \"\"b\"\"\r\nc\";8;0,5;TRUE;\"[\"\"x\"\"]\"\r\n;;;;;\r\n",
			want:   Entry{Messages: texts(User, "a; \"b\"\nc"), MaxTokens: 8},
			fields: `{"temperature":0.5,"ignore_eos":true,"stop":["x"]}`, leftOut: []string{"id"},
		},
		"a prompt that looks like JSON": {text: "prompt\n[1]", want: Entry{Messages: texts(User, "[1]")}},
		"messages in a table": {text: "messages\tmodel\n\"[" + strings.ReplaceAll(ask, `"`, `""`) + "]\"\t7",
			want: Entry{Messages: q}, fields: `{"model":"7"}`},
	} {
		t.Run(name, func(t *testing.T) {
			d, err := datasetOf(t, tc.text)
			require.NoError(t, err)
			tc.want.Form = &Form{API: tc.api, Fields: fieldsOf(t, cmp.Or(tc.fields, "null"))}
			assert.Equal(t, []Entry{tc.want}, d.Entries)
			assert.Equal(t, tc.leftOut, d.LeftOut)
		})
	}
}

func TestEntriesThatCannotBeSent(t *testing.T) {
	for text, want := range map[string]unusable{
		`{"prompt": "q", "n": 2}`: severalReplies,
		`{"url": "/v1/completions", "body": {"prompt": "q", "best_of": 3}}`: severalReplies,
		`{"url": "/v1/completions", "body": {"prompt": ["a", "b"]}}`:        notText,
		`{"url": "/v1/moderations", "body": {"input": "q"}}`:                otherRoute,
		`{"input": [1, 2]}`:     notText,
		`{"input": ["a", " "]}`: blankText,
		`{"instruction": "Add.", "input": "1, 2", "output": "3"}`:                  noPrompt,
		`{"image": "a.jpg", "conversations": [{"from": "human", "value": "q"}]}`:   mediaOutside,
		`{"messages": [{"role": "user", "content": "q", "images": ["AAAA"]}]}`:     mediaOutside,
		`{"messages": [{"role": "critic", "content": "q"}]}`:                       otherRole,
		`{"messages": [{"role": "tool", "content": "x"}]}`:                         outOfTurn,
		`{"messages": [{"role": "user", "content": null}]}`:                        blankText,
		`{"messages": [{"role": "user"}]}`:                                         blankText,
		`{"messages": [{"role": "assistant", "tool_calls": [{}]}], "tools": [{}]}`: outOfTurn,
	} {
		_, err := datasetOf(t, text)
		assert.ErrorContains(t, err, "1 "+string(want), text)
	}
}

func TestOnlyAFewEntriesMayBeSkipped(t *testing.T) {
	const (
		good  = `{"conversations": [{"from": "human", "value": "q"}]}` + "\n"
		bad   = `{"prompt": "q", "n": 2}` + "\n"
		piece = `{"conversations": [{"from": "gpt", "value": "a"}, {"from": "human", "value": "q"}]}` + "\n"
	)
	for _, tc := range []struct {
		good, bad, pieces int
		refusal           string
	}{
		{4, 8, 0, "(the first on line 5) 8 … 12 … 5"},
		{10, 2, 0, ""}, {10, 3, 0, "3 … 13"}, {1, 2, 0, "2 … 3"},
		{490, 10, 0, ""}, {489, 11, 0, "11 … 500"},
		{60, 1, 39, ""}, {4, 0, 8, "8 … 12"},
	} {
		d, err := datasetOf(t, strings.Repeat(good, tc.good)+strings.Repeat(bad, tc.bad)+strings.Repeat(piece, tc.pieces))
		if tc.refusal != "" {
			messagetest.Assert(t, err, tc.refusal)
		} else if assert.NoError(t, err, tc) {
			assert.Len(t, d.Entries, tc.good)
		}
	}
}

func TestAnInlineImageIsCopiedOnce(t *testing.T) {
	const entries, size = 16, 1 << 20
	line := `{"url": "/v1/chat/completions", "body": {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "` +
		strings.Repeat("A", size) + `"}}]}]}}`
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, bytes.Repeat([]byte(line), entries), 0o644))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d, err := ReadDataset(t.Context(), path)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Greater(t, len(d.Entries[entries-1].Messages[0].Raw), size)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(entries*size*3/2), "garbage included")
}

func TestEntriesOutliveTheBufferThatTheyWereReadFrom(t *testing.T) {
	const first = `{"url": "/v1/completions", "note": 1, "body": {"prompt": "a", "top_k": 2}}
{"system": "b", "messages": [{"role": "user", "content": "c"}]}
`
	d, err := datasetOf(t, first+strings.Repeat(`{"prompt": "`+strings.Repeat("z", 1000)+"\"}\n", 500))
	require.NoError(t, err)
	assert.Equal(t, &Form{API: "completions", Fields: map[string]json.RawMessage{"top_k": []byte("2")}}, d.Entries[0].Form)
	assert.Equal(t, texts(User, "a"), d.Entries[0].Messages)
	assert.Equal(t, texts(System, "b", User, "c"), d.Entries[1].Messages)
	assert.Equal(t, []string{"note"}, d.LeftOut)
}

func TestDatasetHashFollowsTheContentOnly(t *testing.T) {
	hash := func(text string) string {
		d, err := datasetOf(t, text)
		require.NoError(t, err)
		return d.SHA256
	}
	clean := hash(`{"prompt":"é"}`)
	assert.Equal(t, clean, hash("\uFEFF[\r\n{\"id\": 1, \"prompt\": \"\\u00e9\"}\r\n]"))
	assert.Equal(t, clean, hash("id,prompt\n1,é"))
	assert.Equal(t, hash(`{"prompt":"é","top_k":1,"stop":["a"]}`), hash(`{"stop": [ "a" ], "top_k": "1", "prompt": "é"}`))
	seen := map[string]bool{clean: true}
	for _, text := range []string{
		`{"prompt":"e"}`, `{"prompt":"é","max_tokens":1}`, `{"prompt":"é","top_k":1}`, `{"prompt":"é","top_k":2}`, `{"input":"é"}`,
		`{"messages":[{"role":"user","content":"é","name":"a"}]}`, `{"messages":[{"role":"user","content":"é","name":"b"}]}`,
	} {
		assert.NotContains(t, seen, hash(text), text)
		seen[hash(text)] = true
	}
}

func TestARealReplacementCharacterIsSent(t *testing.T) {
	d, err := datasetOf(t, "{\"prompt\": \"what is \uFFFD?\"}")
	require.NoError(t, err)
	assert.Equal(t, texts(User, "what is \uFFFD?"), d.Entries[0].Messages)
}

func TestBadDatasets(t *testing.T) {
	for want, text := range map[string]string{
		"(empty)":                         "[]",
		"(no known key) 1":                `{"text": "hi"}`,
		"(no text) f:3: … prompt … array": "{\"prompt\": \"a\"}\n{\n\"prompt\": [1]}",
		`(zero) f:1: … max_tokens "0"`:    `{"prompt": "a", "max_tokens": 0}`,
		"(broken JSON) f:2:":              "{\"prompt\": \"a\"\n\"max_tokens\": 1}",
		// Windows-1250
		"(in JSON) f:3: … UTF-8": "{\"prompt\": \"a\"}\n" +
			"{\n\"prompt\": \"Za\xbf\xf3\xb3\xe6 g\xea\x9cl\xb9\"}",
		"(no objects) f:1: … messages":             `{"messages": ["a"]}`,
		"(in a table) f:3: … UTF-8":                "prompt\na\nZa\xbf\xf3\xb3\xe6",
		"(long row) f:2: … 2 … 1":                  "prompt\nWell, well",
		`(no number) f:2: … "many" … "max_tokens"`: "prompt,max_tokens\na,many",
		`(no list) f:2: … "[{" … "messages"`:       "messages\n[{",
		"(totals) f:4:":                            "prompt,max_tokens\na,1\nsum,2\nTotal,3",
		`(no known column) "question,answer"`:      "question,answer\na,b",
		"(too many lines) 10":                      "prompt" + strings.Repeat("\n", maxRows+1),
		"(cut short)":                              `[{"prompt": "a"},`,
	} {
		_, err := datasetOf(t, text)
		messagetest.Assert(t, err, want)
	}
}

func TestPublicConversations(t *testing.T) {
	d, err := ReadDataset(t.Context(), corpus.Path(t, "data/conversations/inference-perf-e2e.json"))
	require.NoError(t, err)
	var lengths []int
	for _, e := range d.Entries {
		assert.True(t, e.Recorded)
		for _, m := range e.Messages {
			lengths = append(lengths, len(m.Text))
		}
	}
	assert.Equal(t, []int{6, 23, 12, 9}, lengths)
	assert.Empty(t, d.Skipped)
}
