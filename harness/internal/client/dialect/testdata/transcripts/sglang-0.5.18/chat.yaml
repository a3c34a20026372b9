# openai/{serving_chat,sse_utils}.py. It refuses to stream ids, and a token without text has no event, so a forced length needs min_tokens.
# The role and the finish reason have events of their own. The marker that opens the reasoning has none.
honours: [ignore_eos, min_tokens]
adds: 7
parts:
  head: '"id":"1","object":"chat.completion.chunk","created":1,"model":"{{.Get "model"}}"'
  open: '"logprobs":null,"finish_reason":null,"matched_stop":null'
answers:
  POST /v1/chat/completions: |
    {{if .Has "return_token_ids"}}
    HTTP 400 {"object":"error","message":"return_token_ids cannot be streamed","type":"BadRequestError","param":null,"code":400}
    {{end}}
    AT 100
    data: { {{- template "head" .}},"choices":[{"index":0,"delta":{"reasoning_content":null,"role":"assistant",
      "content":""},{{template "open"}}}]}
    {{range .Tokens}}
    AT {{.At}}
    {{if and .Text (not (and .Thinking .First))}}
    data: { {{- template "head" $}},"choices":[{"index":0,"delta":{
      {{if .Thinking}}"reasoning_content":"{{.Text}}"{{else if $.Has "tools"}}"role":null,"content":null,"reasoning_content":null,
      "tool_calls":[{"id":{{if .First}}"call_1"{{else}}null{{end}},"index":0,"type":"function",
      "function":{"name":{{if .First}}"weather"{{else}}null{{end}},"arguments":"{{.Text}}"}}]
      {{else}}"reasoning_content":null,"content":"{{.Text}}"{{end}}},{{template "open"}}}]}
    {{end}}{{end}}
    data: { {{- template "head" .}},"choices":[{"index":0,"delta":{"reasoning_content":null},"logprobs":null,
      "finish_reason":"{{if .Has "tools"}}tool_calls{{else}}{{.Finish}}{{end}}","matched_stop":null}]}
    {{if .Has "stream_options.include_usage"}}
    data: { {{- template "head" .}},"choices":[],{{template "usage" .}}}
    {{end}}
    data: [DONE]
server: {route: /v1/chat/completions, exact_lengths: true, template_tokens: 7, dropped_fields: [return_token_ids]}
cases:
  an adapter:
    options: {api: chat, model: sql}
    sent: {model: "org/base:sql"}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 400, ttft_ms: 100, tpot_ms: 20}
  reasoning:
    options: {api: chat, model: org/base}
    thinks: 50
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 400, ttft_ms: 120, tpot_ms: 20, answer_ms: 1100}
  a tool call:
    options: {api: chat, model: org/base}
    tools: true
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20, tool_calls: 1}
