package livetest_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

type completion struct {
	Choices []struct {
		Text         string
		FinishReason string `json:"finish_reason"`
	}
	Usage struct {
		PromptTokens     int `json:"prompt_tokens"`
		CompletionTokens int `json:"completion_tokens"`
	}
}

func complete(t *testing.T, url, fields string) completion {
	t.Helper()
	body := `{"model":"tiny","max_tokens":64,"temperature":0,` + fields + `}`
	resp, err := http.Post(url+"/v1/completions", "application/json", strings.NewReader(body))
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusOK, resp.StatusCode)
	var c completion
	require.NoError(t, json.NewDecoder(resp.Body).Decode(&c))
	require.Len(t, c.Choices, 1)
	return c
}

func TestLiveServersSpeakInWholeWords(t *testing.T) {
	for _, tc := range []struct {
		name  string
		start func(testing.TB, livetest.Options) string
		model fixtures.Model
	}{
		{"llama.cpp", livetest.LlamaServer, fixtures.Model{}},
		{"llama.cpp heavy", livetest.LlamaServer, fixtures.HeavyModel()},
		{"Ollama", livetest.Ollama, fixtures.Model{}},
		{"Ollama heavy", livetest.Ollama, fixtures.HeavyModel()},
	} {
		var url string
		t.Run(tc.name, func(t *testing.T) {
			url = tc.start(t, livetest.Options{Model: tc.model})
			c := complete(t, url, `"prompt":" hello world"`)
			assert.Equal(t, 64, c.Usage.CompletionTokens)
			assert.Regexp(t, `^( ?[a-z]+)( [a-z]+){63}$`, c.Choices[0].Text)
		})
		if url != "" {
			_, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			assert.Error(t, err, "%s outlived its test", tc.name)
		}
	}
}

func TestLiveModelThatPrefersEOS(t *testing.T) {
	url := livetest.LlamaServer(t, livetest.Options{Model: fixtures.Model{PrefersEOS: true}})
	assert.Equal(t, 1, complete(t, url, `"prompt":[400,1145]`).Usage.CompletionTokens)
	forced := complete(t, url, `"prompt":" hello world","ignore_eos":true`)
	assert.Equal(t, 64, forced.Usage.CompletionTokens)
	assert.Equal(t, 3, forced.Usage.PromptTokens, "BOS and a token a word")
}

func TestLiveModelThatRepeatsTripsOllamasGuard(t *testing.T) {
	url := livetest.Ollama(t, livetest.Options{Model: fixtures.Model{Repeats: true}})
	c := complete(t, url, `"prompt":"hello"`)
	assert.Empty(t, c.Choices[0].FinishReason)
	assert.Contains(t, c.Choices[0].Text, "the the the")
}

// verdict records how a helper ended a test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skipf(format string, args ...any)  { v.end("skip: "+format, args) }
func (v *verdict) Fatalf(format string, args ...any) { v.end("fail: "+format, args) }

func (v *verdict) end(format string, args []any) {
	v.text = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestMissingProgram(t *testing.T) {
	for _, tc := range []struct{ name, live, want string }{
		{"skips by default", "", `^skip: .*conda-forge llama\.cpp.*LIVE_TESTS=1`},
		{"fails when live tests are asked for", "1", `^fail: .*not on PATH.*conda-forge llama\.cpp`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Setenv("PATH", t.TempDir())
			t.Setenv("LIVE_TESTS", tc.live)
			v, done := &verdict{TB: t}, make(chan struct{})
			go func() {
				defer close(done)
				livetest.Program(v, "llama-server")
			}()
			<-done
			assert.Regexp(t, tc.want, v.text)
		})
	}
}
