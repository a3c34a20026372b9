package recorded

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/corpus"
)

func datasetOf(t *testing.T, text string) (*Dataset, error) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return ReadDataset(t.Context(), path)
}

func TestDatasetEntries(t *testing.T) {
	d, err := datasetOf(t, `{"prompt": "one\ntwo", "max_tokens": 12}
{"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}, {"role": "user", "content": [{"type": "text", "text": "r"}]}], "max_completion_tokens": 5.0}
{"messages": [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}], "max_tokens": null}
{"conversations": [{"from": "system", "value": "s"}, {"from": "Human", "value": "q"}, {"from": "gpt", "value": "a"}, {"from": "human", "value": "r"}]}
{"conversations": []}
{"conversations": [{"from": "gpt", "value": "a"}, {"from": "human", "value": "q"}]}
{"messages": [{"role": "system", "content": "s"}]}
{"prompt": " "}
{"messages": [{"role": "tool", "content": "x"}]}
{"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}`)
	require.NoError(t, err)
	twoTurns := []Message{{System, "s"}, {User, "q"}, {Assistant, "a"}, {User, "r"}}
	assert.Equal(t, []Entry{
		{Messages: []Message{{User, "one\ntwo"}}, MaxTokens: 12},
		{Messages: twoTurns, MaxTokens: 5},
		{Messages: twoTurns[1:3], Recorded: true},
		{Messages: twoTurns, Recorded: true},
	}, d.Entries)
	assert.Equal(t, "2 whose turns do not alternate from the user, 1 with a blank message, 1 with a role other than system, user or assistant, "+
		"1 with content other than text, 1 with no conversations, messages or prompt", d.SkippedText())
}

func TestDatasetHashFollowsTheContentOnly(t *testing.T) {
	hash := func(text string) string {
		d, err := datasetOf(t, text)
		require.NoError(t, err)
		return d.SHA256
	}
	clean := hash(`{"prompt":"é"}`)
	assert.Equal(t, clean, hash("\uFEFF[\r\n{\"id\": 1, \"prompt\": \"\\u00e9\"}\r\n]"))
	assert.NotEqual(t, clean, hash(`{"prompt":"e"}`))
	assert.NotEqual(t, clean, hash(`{"prompt":"é","max_tokens":1}`))
}

func TestARealReplacementCharacterIsSent(t *testing.T) {
	d, err := datasetOf(t, "{\"prompt\": \"what is \uFFFD?\"}")
	require.NoError(t, err)
	assert.Equal(t, []Entry{{Messages: []Message{{User, "what is \uFFFD?"}}}}, d.Entries)
}

func TestBadDatasets(t *testing.T) {
	for want, text := range map[string]string{
		"no prompt to send: it is empty":                   "[]",
		"no prompt to send: 1 with no conversations":       `{"text": "hi"}`,
		"f:3: prompt must be text; found: array":           "{\"prompt\": \"a\"}\n{\n\"prompt\": [1]}",
		`f:1: max_tokens "0" is not a whole number`:        `{"prompt": "a", "max_tokens": 0}`,
		"f:2: not valid JSON":                              "{\"prompt\": \"a\"\n\"max_tokens\": 1}",
		"f:3: not UTF-8 text: convert the file with iconv": "{\"prompt\": \"a\"}\n{\n\"prompt\": \"Za\xbf\xf3\xb3\xe6 g\xea\x9cl\xb9\"}", // Windows-1250
		"the file is cut short":                            `[{"prompt": "a"},`,
	} {
		_, err := datasetOf(t, text)
		assert.ErrorContains(t, err, want)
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
