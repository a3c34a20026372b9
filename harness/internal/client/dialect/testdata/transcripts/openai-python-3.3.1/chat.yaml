# types/chat/{completion_create_params,chat_completion_chunk}.py, types/completion_usage.py, lib/streaming/chat/_completions.py. A model
# that reasons does so unseen, and takes neither max_tokens nor a temperature. Azure adds events of its filter, without a model's name.
adds: 7
parts:
  head: '"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"gpt-2026-08-01","service_tier":"default"'
  stream: |
    {{$known := "model messages max_completion_tokens stream stream_options seed stop tools"}}
    {{template "refuse" .Unknown (print $known (or (and .Reasoning " ") " max_tokens temperature"))}}
    data: { {{- template "head"}},"choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"finish_reason":null}],
      "usage":null}
    {{range .Tokens}}
    AT {{.At}}
    {{if and .Text (not .Thinking)}}
    data: { {{- template "head"}},"choices":[{"index":0,"delta":{
      {{if $.Has "tools"}}"tool_calls":[{"index":0,{{if .First}}"id":"call_1","type":"function",{{end}}
      "function":{ {{- if .First}}"name":"weather",{{end}}"arguments":"{{.Text}}"}}]{{else}}"content":"{{.Text}}"{{end}}},
      "logprobs":null,"finish_reason":null}],"usage":null,"obfuscation":"x7"}
    {{end}}{{end}}
    data: { {{- template "head"}},"choices":[{"index":0,"delta":{},
      "finish_reason":"{{if .Has "tools"}}tool_calls{{else}}{{.Finish}}{{end}}"}],
      "usage":null}
    {{if .Has "stream_options.include_usage"}}
    data: { {{- template "head"}},"choices":[],"usage":{"prompt_tokens":{{.Input}},"completion_tokens":{{.Output}},
      "total_tokens":{{add .Input .Output}},"prompt_tokens_details":{"cached_tokens":{{.Cached}},"cache_write_tokens":0},
      "completion_tokens_details":{"reasoning_tokens":{{.Reasoning}}}}}
    {{end}}
  filter: 'data: {"id":"","object":"","created":0,"model":"","choices":[{{.}}]}'
answers:
  POST /v1/chat/completions: |
    {{template "bearer" .}}{{template "stream" .}}
    data: [DONE]
  POST /openai/deployments/prod/chat/completions: |
    {{template "azure" .}}{{template "stream" .}}
    {{template "filter" `{"index":0,"finish_reason":null,"content_filter_results":{}}`}}
    data: [DONE]
server: {route: /v1/chat/completions, template_tokens: 7}
cases:
  by default:
    options: &openai {model: gpt, apikey: the-secret}
    server: {dropped_fields: [cache_prompt, cache_salt, ignore_eos, min_tokens, return_token_ids]}
    record: &text {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
  hidden reasoning:
    options: *openai
    thinks: 250
    sent: {max_completion_tokens: 400, temperature: null}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 350, ttft_ms: 5100, tpot_ms: 20}
  a tool call:
    options: *openai
    tools: true
    record: {<<: *text, tool_calls: 1}
  an Azure deployment:
    options: {url: "http://server/openai/deployments/prod?api-version=2024-10-21", apikey: the-secret}
    server: {model: prod, route: /openai/deployments/prod/chat/completions}
    record: *text
