package dialect

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/internal/messagetest"
)

// capture returns a recorded exchange: the request line, and the reply's status and body.
func capture(t *testing.T, name string) (request []string, status int, body string) {
	data, err := os.ReadFile("testdata/captures/" + name + ".http")
	require.NoError(t, err)
	asked, reply, _ := strings.Cut(strings.TrimPrefix(string(data), "### request\n"), "### response\n")
	head, body, _ := strings.Cut(reply, "\r\n\r\n")
	status, err = strconv.Atoi(strings.Fields(head)[1])
	require.NoError(t, err)
	return strings.Fields(asked)[:2], status, body
}

func TestCapturedReplies(t *testing.T) {
	type result struct {
		Status                        record.Status
		Input, Output, Cached, Events int
	}
	const unknown = int(record.Unknown)
	refused := result{record.HTTPError, 0, 0, unknown, 0}
	captures := map[string]struct {
		want result
		text string // in the reply or the error
	}{
		"llama.cpp/chat":                                      {result{record.OK, 26, 4, 0, 0}, " good down good down"},
		"llama.cpp/chat_stream":                               {result{record.OK, 26, 3, 25, 3}, " good down good"},
		"llama.cpp/chat_stream_no_usage":                      {result{record.OK, 26, 3, 25, 3}, " good down good"},
		"llama.cpp/completion":                                {result{record.OK, 59, 4, 0, 0}, " but she long as"},
		"llama.cpp/completion_repeat":                         {result{record.OK, 59, 4, 58, 0}, " "},
		"llama.cpp/completion_stream":                         {result{record.OK, 59, 4, 58, 4}, " user on land old"},
		"llama.cpp/completions_stream_context_full":           {result{record.OK, 252, 4, 0, 4}, " not are knew"},
		"llama.cpp/completions_stream_eos_min_tokens_ignored": {result{record.EmptyReply, 4, 1, 3, 0}, "stop"},
		"llama.cpp/completions_stream_text_no_usage":          {result{record.OK, 3, 4, 2, 4}, " people long"},
		"llama.cpp/completions_stream_token_ids":              {result{record.OK, 16, 8, 0, 8}, " not are knew long often knew are knew"},
		"llama.cpp/completions_stream_token_ids_repeat":       {result{record.OK, 16, 8, 15, 8}, " not are knew long"},
		"llama.cpp/completions_text":                          {result{record.OK, 3, 4, 0, 0}, " people long people knew"},
		"llama.cpp/error_bad_api_key":                         {refused, "HTTP 401 Unauthorized: Invalid API Key"},
		"llama.cpp/error_bad_json":                            {refused, "parse error"},
		"llama.cpp/error_bad_token_id":                        {refused, "Prompt contains invalid tokens"},
		"llama.cpp/error_context_overflow":                    {refused, "exceeds the available context size"},
		"llama.cpp/error_in_stream_invalid_utf8":              {result{record.ErrorEvent, 0, 6, unknown, 6}, "Failed to parse input"},
		"llama.cpp/error_in_stream_kv_full":                   {result{record.ErrorEvent, 0, 3, unknown, 3}, "Context size has been exceeded"},
		"llama.cpp/error_missing_messages":                    {refused, "'messages' is required"},
		"llama.cpp/unknown_model":                             {result{record.OK, 6, 1, 1, 0}, " "},
		"ollama/api_chat":                                     {result{record.OK, 26, 3, unknown, 0}, " good down user"},
		"ollama/api_chat_stream":                              {result{record.OK, 26, 3, unknown, 3}, " good down user"},
		"ollama/bad_api_key_accepted":                         {result{record.OK, 26, 1, unknown, 0}, " after"},
		"ollama/chat":                                         {result{record.OK, 26, 4, unknown, 0}, " good down user another"},
		"ollama/chat_stream":                                  {result{record.OK, 26, 3, unknown, 3}, " good down user"},
		"ollama/completions_stream_text":                      {result{record.OK, 36, 3, unknown, 3}, " us said long"},
		"ollama/completions_text":                             {result{record.OK, 22, 4, unknown, 0}, " us said her should"},
		"ollama/context_overflow_truncated":                   {result{record.WrongLength, 256, 4, unknown, 0}, "256 … OLLAMA_CONTEXT_LENGTH"},
		"ollama/error_bad_json":                               {refused, ": unexpected EOF"},
		"ollama/error_bad_json_native":                        {refused, ": unexpected EOF"},
		"ollama/error_context_overflow":                       {refused, "exceeds the context length"},
		"ollama/error_token_id_prompt":                        {refused, "cannot unmarshal array"},
		"ollama/error_unknown_model":                          {refused, "model 'nope' not found"},
		"ollama/error_unknown_model_native":                   {refused, "model 'nope' not found"},
		"ollama/generate_cold":                                {result{record.OK, 17, 4, unknown, 0}, " boy knew long knew"},
		"ollama/generate_stream":                              {result{record.OK, 17, 3, unknown, 3}, " boy knew long"},
		"ollama/generate_templated":                           {result{record.OK, 36, 3, unknown, 0}, " us said long"},
	}
	files, err := filepath.Glob("testdata/captures/*/*.http")
	require.NoError(t, err)
	for _, file := range files {
		name := filepath.Base(filepath.Dir(file)) + "/" + strings.TrimSuffix(filepath.Base(file), ".http")
		request, code, body := capture(t, name)
		if request[0] != http.MethodPost {
			continue
		}
		tc := captures[name]
		delete(captures, name)
		t.Run(name, func(t *testing.T) {
			m := &mock{reply: status(code, body)}
			if strings.HasPrefix(name, "ollama") {
				m.pages = ollamaPages()
			}
			o := Options{URL: "server" + request[1], Unstreamed: !strings.Contains(name, "_stream"), NaturalEnd: true}
			out := open(t, served(t, m, o)).Prepare(textRequest("as captured", 8), "", true).Send(t.Context())
			r := out.Record
			assert.Equal(t, tc.want, result{r.Status, r.InputTokens, r.OutputTokens, int(r.CachedTokens), r.Events}, r.Error)
			if r.OK() {
				assert.Contains(t, out.Reply, tc.text)
			} else {
				messagetest.Assert(t, r.Error, tc.text)
			}
		})
	}
	assert.Empty(t, captures, "each has its file")
}

func TestCapturedDescriptions(t *testing.T) {
	for _, tc := range []struct {
		captures []string
		want     result.Server
	}{
		{[]string{"llama.cpp/models", "llama.cpp/props"}, result.Server{
			Kind: KindLlamaCpp, Version: "b1-3c585b3", Model: "tiny", ModelFile: "tiny.gguf", Context: 8192, API: apis.Completions,
			Route: "/v1/completions", ExactLengths: true, TokenIDs: true, Dropped: []string{minTokens, returnTokenIDs},
		}},
		{[]string{"ollama/models", "ollama/version", "ollama/ps"}, result.Server{
			Kind: KindOllama, Version: "0.24.0", Model: "tiny:latest", Context: 4096, API: apis.Ollama, Route: "/api/generate",
		}},
	} {
		m := &mock{pages: map[string]string{}}
		for _, name := range tc.captures {
			request, _, body := capture(t, name)
			m.pages[request[1]] = body
		}
		got := open(t, served(t, m, Options{Model: "tiny"})).Server()
		tc.want.URL, tc.want.Timestamps, tc.want.Notes = "http://server", ReadTimestamps, got.Notes
		assert.Equal(t, tc.want, got)
	}
}
