# A token without text has an event, but no id. The count of cached tokens is the worker's.
answers:
  POST /v1/completions: |
    {{template "check" .}}
    {{range .Tokens}}
    AT {{.At}}
    data: {"id":"cmpl-1","choices":[{"text":"{{.Text}}","index":0{{if .Last}},"finish_reason":"{{.Finish}}"{{end}}}],"created":1,
      "model":"org/base","system_fingerprint":null,"object":"text_completion","usage":null}
    {{end}}
    {{if .Has "stream_options.include_usage"}}
    data: {"id":"cmpl-1","choices":[],"created":1,"model":"org/base","system_fingerprint":null,"object":"text_completion",
      "usage":{"prompt_tokens":{{.Input}},"completion_tokens":{{.Output}},"total_tokens":{{add .Input .Output}},
      "prompt_tokens_details":{"audio_tokens":null,"cached_tokens":{{.Cached}}}}}
    {{end}}
    data: [DONE]
cases:
  by default:
    server: {route: /v1/completions, token_ids: true}
    record: {status: ok, input_tokens: 256, cached_tokens: 64, output_tokens: 400, ttft_ms: 100, tpot_ms: 20}
