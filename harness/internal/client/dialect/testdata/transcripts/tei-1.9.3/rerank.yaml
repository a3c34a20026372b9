# The route is not under /v1, and wants texts in place of documents. The reply is a bare list, best first.
adds: 3
parts:
  type: '{"reranker":{"id2label":{"0":"LABEL_0"},"label2id":{"LABEL_0":0}}}'
answers:
  POST /rerank: |
    {{if not (.Has "texts")}}
    HTTP 422 missing field `texts`
    {{end}}{{$last := sub (len .Inputs) 1}}
    AT 100
    HEADER x-compute-tokens {{.Input}}
    HTTP 200 [{{range $i, $_ := .Inputs}}{{if $i}},{{end}}{"index":{{sub $last $i}},"score":0.{{sub $last $i}}}{{end}}]
server: {route: /rerank}
cases:
  by its API:
    options: {api: rerank}
    record: &batch {status: ok, inputs: 3, input_tokens: 768, output_tokens: 0, ttft_ms: null, e2e_ms: 100}
  by its URL:
    options: {url: "http://server/rerank"}
    record: *batch
