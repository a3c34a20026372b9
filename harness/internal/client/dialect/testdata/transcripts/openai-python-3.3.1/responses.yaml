# types/responses/{response_create_params,response_usage,response_*_event}.py. Azure's route is under no deployment.
adds: 7
parts:
  response: '"id":"resp_1","object":"response","created_at":1,"model":"gpt-2026-08-01","error":null'
  place: '"item_id":"msg_1","output_index":0,"content_index":0'
  stream: |
    {{template "refuse" .Unknown "model input max_output_tokens stream store temperature tools"}}
    event: response.created
    data: {"type":"response.created","response":{ {{- template "response"}},"status":"in_progress","output":[],"usage":null}}
    {{range .Tokens}}
    AT {{.At}}
    {{if eq .N (add $.Reasoning 1)}}
    event: response.output_item.added
    data: {"type":"response.output_item.added","output_index":0,"item":{"id":"msg_1","type":"message","role":"assistant","content":[]}}
    {{end}}{{if and .Text (not .Thinking)}}
    event: response.output_text.delta
    data: {"type":"response.output_text.delta",{{template "place"}},"delta":"{{.Text}}","logprobs":[],"sequence_number":{{.N}}}
    {{end}}{{end}}
    {{$status := or (and (eq .Finish "stop") "completed") "incomplete"}}
    event: response.{{$status}}
    data: {"type":"response.{{$status}}","response":{ {{- template "response"}},"status":"{{$status}}",
      "incomplete_details":{{if eq .Finish "stop"}}null{{else}}{"reason":"max_output_tokens"}{{end}},
      "usage":{"input_tokens":{{.Input}},"input_tokens_details":{"cached_tokens":{{.Cached}},"cache_write_tokens":0},
      "output_tokens":{{.Output}},"output_tokens_details":{"reasoning_tokens":{{.Reasoning}}},"total_tokens":{{add .Input .Output}}}}}
answers:
  POST /v1/responses: '{{template "bearer" .}}{{template "stream" .}}'
  POST /openai/responses: '{{template "azure" .}}{{template "stream" .}}'
cases:
  hidden reasoning:
    options: {api: responses, model: gpt, apikey: the-secret}
    thinks: 250
    server: {route: /v1/responses}
    sent: {store: false}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 350, ttft_ms: 5100, tpot_ms: 20}
  Azure:
    options: {url: "http://server/openai/responses?api-version=2025-04-01-preview", model: prod, apikey: the-secret}
    server: {route: /openai/responses}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
  an Azure deployment:
    options: {url: "http://server/openai/deployments/prod?api-version=2025-04-01-preview", api: responses, apikey: the-secret}
    server: {route: /openai/responses}
    sent: {model: prod}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
