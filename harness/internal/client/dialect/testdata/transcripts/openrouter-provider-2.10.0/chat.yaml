# The schema lets reasoning come in reasoning_details alone, as it does here. Comments keep the connection open until the first token.
adds: 7
parts:
  head: '"id":"gen-1","provider":"Someone","model":"org/base","object":"chat.completion.chunk","created":1'
answers:
  POST /api/v1/chat/completions: |
    : waiting
    {{range .Tokens}}
    AT {{.At}}
    data: { {{- template "head"}},"choices":[{"index":0,"delta":{"role":"assistant",
      {{if .Thinking}}"content":"","reasoning":null,"reasoning_details":[{"type":"reasoning.text","text":"{{.Text}}",
      "format":"unknown","index":0}]
      {{else}}"content":"{{.Text}}","reasoning":null,"reasoning_details":[]{{end}}},
      "finish_reason":{{if .Last}}"{{.Finish}}"{{else}}null{{end}},"logprobs":null}]}
    {{end}}
    data: { {{- template "head"}},"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}],
      "usage":{"prompt_tokens":{{.Input}},"completion_tokens":{{.Output}},"total_tokens":{{add .Input .Output}},"cost":0.01,
      "prompt_tokens_details":{"cached_tokens":{{.Cached}}},"completion_tokens_details":{"reasoning_tokens":{{.Reasoning}}}}}
    data: [DONE]
cases:
  reasoning only in its details:
    options: {url: "http://server/api/v1/chat/completions", model: "org/base:nitro"}
    thinks: 50
    server: {route: /api/v1/chat/completions, template_tokens: 7}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 150, ttft_ms: 100, tpot_ms: 20, answer_ms: 1100}
