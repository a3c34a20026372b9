# openai/serving_completions.py. Every token has an event, with its id if that was asked for, so min_tokens can be spared.
honours: [ignore_eos, min_tokens]
answers:
  POST /v1/completions: |
    {{range .Tokens}}
    AT {{.At}}
    data: {"id":"1","object":"text_completion","created":1,"model":"{{$.Get "model"}}","choices":[{"index":0,"text":"{{.Text}}",
      "logprobs":null,"finish_reason":{{if .Last}}"{{.Finish}}"{{else}}null{{end}},"matched_stop":null
      {{if $.Has "return_token_ids"}},"token_ids":[{{.N}}]{{if .First}},"prompt_token_ids":{{($.Fields.Get "prompt").Raw}}{{end}}{{end}}}],
      "usage":null}
    {{end}}
    {{if .Has "stream_options.include_usage"}}
    data: {"id":"1","object":"text_completion","created":1,"model":"{{.Get "model"}}","choices":[],{{template "usage" .}}}
    {{end}}
    data: [DONE]
server: {route: /v1/completions, exact_lengths: true, token_ids: true, dropped_fields: null}
cases:
  by default:
    options: {model: org/base}
    sent: {model: org/base, min_tokens: null}
    record: &forced {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 400, ttft_ms: 100, tpot_ms: 20}
  an adapter as it is listed:
    options: {model: sql}
    sent: {model: "org/base:sql"}
    record: *forced
  an adapter as it is selected:
    options: {model: "org/base:sql"}
    sent: {model: "org/base:sql"}
    record: *forced
