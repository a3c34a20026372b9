# openai/serving_rerank.py, for a cross-encoder. The reply is a bare list, best first, in which each document has its own count.
adds: 3
answers:
  POST /v1/rerank: |
    {{$last := sub (len .Inputs) 1}}
    AT 100
    HTTP 200 [{{range $i, $_ := .Inputs}}{{$n := sub $last $i}}{{if $i}},{{end}}
      {"score":{{sub $n 1}}.5,"document":"{{$.Get (print "documents." $n)}}","index":{{$n}},
      "meta_info":{"id":"{{$n}}","finish_reason":{"type":"length","length":0},"prompt_tokens":{{index $.Inputs $n}}}}{{end}}]
cases:
  a batch:
    options: {api: rerank, model: org/base}
    server: {route: /v1/rerank}
    record: {status: ok, inputs: 3, input_tokens: 768, output_tokens: 0, ttft_ms: null, e2e_ms: 100}
