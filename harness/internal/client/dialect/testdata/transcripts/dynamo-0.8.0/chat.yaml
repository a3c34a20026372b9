# At the commit that was read, the role comes in the first token's event, and every event carries the counts so far.
adds: 7
answers:
  POST /v1/chat/completions: |
    {{template "check" .}}
    {{range .Tokens}}
    AT {{.At}}
    data: {"id":"chatcmpl-1","choices":[{"index":0,"delta":{"content":{{if .Text}}"{{.Text}}"{{else}}null{{end}},"function_call":null,
      "tool_calls":null,"role":{{if .First}}"assistant"{{else}}null{{end}},"refusal":null,"reasoning_content":null}
      {{if .Last}},"finish_reason":"{{.Finish}}"{{end}}}],"created":1,"model":"org/base","object":"chat.completion.chunk",
      "usage":{"prompt_tokens":{{$.Input}},"completion_tokens":{{.N}},"total_tokens":{{add $.Input .N}},"prompt_tokens_details":null}}
    {{end}}
    data: [DONE]
cases:
  text:
    options: {api: chat}
    server: {route: /v1/chat/completions, template_tokens: 7}
    record: {status: ok, input_tokens: 256, cached_tokens: null, output_tokens: 400, ttft_ms: 100, tpot_ms: 20}
