# Written from sgl-project/sglang at v0.5.18 (71de97b264, 20 August 2026), not recorded.
# Paths in this folder start at python/sglang/srt/entrypoints. This file: http_server.py, openai/{serving_base,usage_processor}.py.
# Started with an adapter and --enable-cache-report. It checks no model's name and echoes it. An adapter is listed by its bare name,
# but only what follows a colon selects one. A count of 0 cached tokens is left out. No request can use the last 2 tokens of the context.
answers:
  GET /server_info: HTTP 200 {"model_path":"/models/base","served_model_name":"org/base","context_length":null,"version":"0.5.18"}
  GET /health: HTTP 200
  GET /v1/models: |
    HTTP 200 {"object":"list","data":[
      {"id":"org/base","object":"model","created":1,"owned_by":"sglang","root":"org/base","parent":null,"max_model_len":4096},
      {"id":"sql","object":"model","created":1,"owned_by":"sglang","root":"/adapters/sql","parent":"org/base","max_model_len":null}]}
parts:
  usage: |-
    "usage":{"prompt_tokens":{{.Input}},"total_tokens":{{add .Input .Output}},"completion_tokens":{{.Output}},
      {{if .Cached}}"prompt_tokens_details":{"cached_tokens":{{.Cached}}},{{end}}"reasoning_tokens":{{.Reasoning}}}
server: {kind: sglang, version: 0.5.18, context: 4094}
