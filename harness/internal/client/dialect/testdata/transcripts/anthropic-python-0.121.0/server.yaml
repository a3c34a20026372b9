# Anthropic's API, written from its client, anthropics/anthropic-sdk-python at 009b035305 (8 August 2026), not recorded:
# src/anthropic/types/{model_info,message_create_params,usage,message_delta_usage}.py, and the order of events in
# tests/lib/streaming/fixtures. A client does not show refusals or the names in replies, so those are assumed: an unknown field gets status
# 400, and only dated names are listed.
answers:
  GET /v1/models: |
    {{template "key" .}}
    HTTP 200 {"data":[{"type":"model","id":"claude-20260801","display_name":"Claude","created_at":"2026-08-01T00:00:00Z"}],"has_more":false}
parts:
  key: |
    {{if or (ne (.Header.Get "X-Api-Key") "the-secret") (ne (.Header.Get "Anthropic-Version") "2023-06-01")}}
    HTTP 401 {"type":"error","error":{"type":"authentication_error","message":"no key or no version"}}
    {{end}}
server: {kind: openai-compatible, version: null, context: null, exact_lengths: false}
