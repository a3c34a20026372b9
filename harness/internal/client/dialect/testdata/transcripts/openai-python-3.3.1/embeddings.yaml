# types/create_embedding_response.py
answers:
  POST /v1/embeddings: |
    {{template "bearer" .}}{{template "refuse" .Unknown "model input encoding_format dimensions user"}}
    AT 100
    HTTP 200 {"object":"list","data":[{{range $i, $_ := .Inputs}}{{if $i}},{{end}}
      {"object":"embedding","index":{{$i}},
      "embedding":{{if eq ($.Get "encoding_format") "base64"}}"AACAPwAAAEA="{{else}}[1.0,2.0]{{end}}}{{end}}],
      "model":"embedder-v2","usage":{"prompt_tokens":{{.Input}},"total_tokens":{{.Input}}}}
cases:
  a batch:
    options: {api: embeddings, model: embedder, apikey: the-secret}
    server: {route: /v1/embeddings, dropped_fields: [cache_salt]}
    record: {status: ok, inputs: 3, input_tokens: 768, output_tokens: 0, ttft_ms: null, e2e_ms: 100}
