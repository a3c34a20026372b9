# The first event already counts one output token. A thinking block ends in a signature, which is no output.
adds: 7
answers:
  POST /v1/messages: |
    {{template "key" .}}{{$tools := .Has "tools"}}{{$block := or (and .Reasoning 1) 0}}
    {{with .Unknown "model messages max_tokens stream system temperature stop_sequences thinking tools tool_choice"}}
    HTTP 400 {"type":"error","error":{"type":"invalid_request_error","message":"{{.}}: no such field"}}
    {{end}}
    AT 90
    event: message_start
    data: {"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","model":"claude-20260801","content":[],
      "stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":{{sub .Input .Cached}},"cache_creation_input_tokens":0,
      "cache_read_input_tokens":{{.Cached}},"output_tokens":1,"service_tier":"standard"}}}
    event: ping
    data: {"type": "ping"}
    {{range .Tokens}}
    AT {{.At}}
    {{if and .Thinking .First}}
    event: content_block_start
    data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":""}}
    {{else if eq .N (add $.Reasoning 1)}}{{if $block}}
    event: content_block_delta
    data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln"}}
    event: content_block_stop
    data: {"type":"content_block_stop","index":0}
    {{end}}
    event: content_block_start
    data: {"type":"content_block_start","index":{{$block}},"content_block":
      {{if $tools}}{"type":"tool_use","id":"toolu_1","name":"weather","caller":{"type":"direct"},
      "input":{}}{{else}}{"type":"text","text":""}{{end}}}
    {{end}}{{if .Text}}
    event: content_block_delta
    data: {"type":"content_block_delta",{{if .Thinking}}"index":0,"delta":{"type":"thinking_delta","thinking"{{else}}"index":{{$block}},
      "delta":{"type":{{if $tools}}"input_json_delta","partial_json"{{else}}"text_delta","text"{{end}}{{end}}:"{{.Text}}"}}
    {{end}}{{end}}
    event: content_block_stop
    data: {"type":"content_block_stop","index":{{$block}}}
    event: message_delta
    data: {"type":"message_delta",
      "delta":{"stop_reason":"{{if $tools}}tool_use{{else if eq .Finish "stop"}}end_turn{{else}}max_tokens{{end}}",
      "stop_sequence":null},"usage":{"output_tokens":{{.Output}}}}
    event: message_stop
    data: {"type":"message_stop"}
server: {route: /v1/messages, template_tokens: 7, dropped_fields: [cache_salt, ignore_eos]}
cases:
  a name without its date:
    options: &claude {api: messages, model: claude, apikey: the-secret}
    record: &text {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
  thinking:
    options: *claude
    thinks: 50
    record: {<<: *text, output_tokens: 150, answer_ms: 1100}
  a tool call:
    options: *claude
    tools: true
    record: {<<: *text, tool_calls: 1}
