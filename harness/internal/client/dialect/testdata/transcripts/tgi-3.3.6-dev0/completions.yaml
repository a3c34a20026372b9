# The prompt must be text. The finish reason is empty until the last token, whose text is spelt out and whose event has the counts.
adds: 1
answers:
  POST /v1/completions: |
    {{if (.Fields.Get "prompt").IsArray}}
    HTTP 422 the prompt is no string
    {{end}}
    {{range .Tokens}}
    AT {{.At}}
    data: {"object":"text_completion",{{template "head"}},"choices":[{"index":0,"text":"{{or .Text "</s>"}}","logprobs":null,
      "finish_reason":"{{if eq .Finish "stop"}}eos_token{{else}}{{.Finish}}{{end}}"}]{{if .Last}},{{template "usage" $}}{{end}}}
    {{end}}
    data: [DONE]
cases:
  by default:
    server: {route: /v1/completions}
    sent: {model: tgi}
    record: {status: ok, input_tokens: 256, cached_tokens: null, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
