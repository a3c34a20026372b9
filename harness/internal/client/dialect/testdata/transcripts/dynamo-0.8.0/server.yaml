# Written from the frontend of ai-dynamo/dynamo, not recorded. Its files, under lib/llm/src, could be read only at different commits:
# protocols/openai/completions/delta.rs at 05f9874043, which is 0.8.0; beside it chat_completions/delta.rs at 00d426473d, which is older,
# and validate.rs at 000729eecd and common_ext.rs at 03209940e5 (the fields), which are newer, as is http/service/openai.rs (the models and
# errors). It states neither a version nor a context, and refuses a field that it does not know.
honours: [ignore_eos, min_tokens]
answers:
  GET /v1/models: HTTP 200 {"object":"list","data":[{"id":"org/base","object":"model","created":1,"owned_by":"nvidia"}]}
parts:
  check: |
    {{with .Unknown "model prompt messages max_tokens stream stream_options temperature seed stop ignore_eos min_tokens cache_salt"}}
    HTTP 400 {"message":"Validation: Unsupported parameter(s): `{{.}}`","type":"Bad Request","code":400}
    {{end}}
server: {kind: openai-compatible, version: null, context: null, exact_lengths: true, dropped_fields: [cache_prompt, return_token_ids]}
