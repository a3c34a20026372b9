adds: 2
parts:
  type: '{"embedding":{"pooling":"cls"}}'
answers:
  POST /v1/embeddings: |
    AT 100
    HEADER x-compute-tokens {{.Input}}
    HTTP 200 {"object":"list","data":[{{range $i, $_ := .Inputs}}{{if $i}},{{end}}
      {"object":"embedding",
      "embedding":{{if eq ($.Get "encoding_format") "base64"}}"AACAPwAAAEA="{{else}}[1.0,2.0]{{end}},"index":{{$i}}}{{end}}],
      "model":"org/base","usage":{"prompt_tokens":{{.Input}},"total_tokens":{{.Input}}}}
cases:
  a batch:
    options: {api: embeddings}
    server: {route: /v1/embeddings}
    record: {status: ok, inputs: 3, input_tokens: 768, output_tokens: 0, ttft_ms: null, e2e_ms: 100}
