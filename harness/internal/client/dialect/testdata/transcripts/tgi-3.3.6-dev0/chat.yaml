# Every event repeats the role, and a special token has empty content.
adds: 7
answers:
  POST /v1/chat/completions: |
    {{range .Tokens}}
    AT {{.At}}
    data: {"object":"chat.completion.chunk",{{template "head"}},"choices":[{"index":0,"delta":{"role":"assistant","content":"{{.Text}}"},
      "logprobs":null,"finish_reason":{{if .Last}}"{{.Finish}}"{{else}}null{{end}}}],"usage":null}
    {{end}}
    {{if .Has "stream_options.include_usage"}}
    data: {"object":"chat.completion.chunk",{{template "head"}},"choices":[],{{template "usage" .}}}
    {{end}}
    data: [DONE]
cases:
  text:
    options: {api: chat}
    server: {route: /v1/chat/completions, template_tokens: 7}
    record: {status: ok, input_tokens: 256, cached_tokens: null, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
