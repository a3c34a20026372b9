# anthropic/serving.py. It drops ignore_eos. Only the first event counts the prompt, and only the last one the reply.
adds: 7
answers:
  POST /v1/messages: |
    AT 100
    event: message_start
    data: {"type":"message_start","message":{"id":"msg_1","type":"message","role":"assistant","content":[],"model":"{{.Get "model"}}",
      "usage":{"input_tokens":{{sub .Input .Cached}},"output_tokens":0{{if .Cached}},"cache_read_input_tokens":{{.Cached}}{{end}}}}}
    event: content_block_start
    data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
    {{range .Tokens}}
    AT {{.At}}
    {{if .Text}}
    event: content_block_delta
    data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"{{.Text}}"}}
    {{end}}{{end}}
    event: content_block_stop
    data: {"type":"content_block_stop","index":0}
    event: message_delta
    data: {"type":"message_delta","delta":{"stop_reason":"{{if eq .Finish "stop"}}end_turn{{else}}max_tokens{{end}}"},
      "usage":{"output_tokens":{{.Output}}}}
    event: message_stop
    data: {"type":"message_stop"}
cases:
  text:
    options: {api: messages, model: org/base}
    server: {route: /v1/messages, exact_lengths: false}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
