# openai/{serving_responses,protocol}.py. It drops ignore_eos, and calls a reply completed even if that reached its limit.
adds: 7
parts:
  response: '"id":"resp_1","object":"response","created_at":1,"model":"{{.Get "model"}}","error":null,"incomplete_details":null'
  place: '"item_id":"msg_1","output_index":0,"content_index":0'
  item: '"id":"msg_1","type":"message","role":"assistant"'
  part: '{"type":"output_text","text":"{{.}}","annotations":[],"logprobs":null}'
answers:
  POST /v1/responses: |
    event: response.created
    data: {"response":{ {{- template "response" .}},"status":"in_progress","output":[],"usage":null},"type":"response.created"}
    event: response.in_progress
    data: {"response":{ {{- template "response" .}},"status":"in_progress","output":[],"usage":null},"type":"response.in_progress"}
    AT 100
    event: response.output_item.added
    data: {"item":{ {{- template "item"}},"content":[],"status":"in_progress"},"output_index":0,"type":"response.output_item.added"}
    event: response.content_part.added
    data: { {{- template "place"}},"part":{{template "part" ""}},"type":"response.content_part.added"}
    {{range .Tokens}}
    AT {{.At}}
    {{if .Text}}
    event: response.output_text.delta
    data: { {{- template "place"}},"delta":"{{.Text}}","logprobs":[],"type":"response.output_text.delta"}
    {{end}}{{end}}
    event: response.output_text.done
    data: { {{- template "place"}},"text":"{{.Text}}","logprobs":[],"type":"response.output_text.done"}
    event: response.content_part.done
    data: { {{- template "place"}},"part":{{template "part" .Text}},"type":"response.content_part.done"}
    event: response.output_item.done
    data: {"item":{ {{- template "item"}},"content":[{{template "part" .Text}}],"status":"completed"},"type":"response.output_item.done"}
    event: response.completed
    data: {"response":{ {{- template "response" .}},"status":"completed","output":[{ {{- template "item"}},
      "content":[{{template "part" .Text}}]}],
      "usage":{"input_tokens":{{.Input}},"input_tokens_details":{"cached_tokens":{{.Cached}}},"output_tokens":{{.Output}},
      "output_tokens_details":{"reasoning_tokens":0},"total_tokens":{{add .Input .Output}}}},"type":"response.completed"}
cases:
  text:
    options: {api: responses, model: org/base}
    server: {route: /v1/responses, exact_lengths: false}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 100, ttft_ms: 100, tpot_ms: 20}
