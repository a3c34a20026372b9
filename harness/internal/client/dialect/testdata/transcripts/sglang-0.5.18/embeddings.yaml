# openai/serving_embedding.py. The reply names the model by its path.
adds: 2
answers:
  POST /v1/embeddings: |
    AT 100
    HTTP 200 {"data":[{{range $i, $_ := .Inputs}}{{if $i}},{{end}}
      {"embedding":{{if eq ($.Get "encoding_format") "base64"}}"AACAPwAAAEA="{{else}}[1.0,2.0]{{end}},"index":{{$i}},
      "object":"embedding"}{{end}}],
      "model":"/models/base","object":"list",
      "usage":{"prompt_tokens":{{.Input}},"total_tokens":{{.Input}},"completion_tokens":0,"prompt_tokens_details":null,
      "reasoning_tokens":0}}
cases:
  a batch:
    options: {api: embeddings, model: org/base}
    server: {route: /v1/embeddings}
    record: {status: ok, inputs: 3, input_tokens: 768, output_tokens: 0, ttft_ms: null, e2e_ms: 100}
