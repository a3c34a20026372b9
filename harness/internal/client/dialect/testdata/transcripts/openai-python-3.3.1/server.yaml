# OpenAI and Azure, written from their client, openai/openai-python at e43b422412 (21 August 2026), not recorded.
# Paths in this folder start at src/openai. This file: types/model.py, lib/azure.py.
# A client shows the fields and the events. It does not show refusals or the names in replies, so those are assumed:
# an unknown field gets status 400, a reply names a dated model, and Azure reads a key only from api-key.
answers:
  GET /v1/models: |
    {{template "bearer" .}}
    HTTP 200 {"object":"list","data":[{"id":"gpt","object":"model","created":1,"owned_by":"system"},
      {"id":"embedder","object":"model","created":1,"owned_by":"system"}]}
parts:
  bearer: |
    {{if ne (.Header.Get "Authorization") "Bearer the-secret"}}
    HTTP 401 {"error":{"message":"no key","type":"invalid_request_error","param":null,"code":"invalid_api_key"}}
    {{end}}
  azure: |
    {{if ne (.Header.Get "Api-Key") "the-secret"}}
    HTTP 401 {"error":{"code":"401","message":"no key"}}
    {{else if not (.URL.Query.Get "api-version")}}
    HTTP 404 {"error":{"code":"404","message":"no such resource"}}
    {{end}}
  refuse: |
    {{with .}}
    HTTP 400 {"error":{"message":"unknown parameter {{.}}","type":"invalid_request_error","param":"{{.}}","code":"unknown_parameter"}}
    {{end}}
server: {kind: openai-compatible, version: null, context: null, exact_lengths: false}
