# Written from huggingface/text-generation-inference at db931fcf42 (8 January 2026), not recorded: router/src/{server,chat,lib}.rs.
# It ignores fields that it does not know, and so cannot force a length. It passes any model's name but "tgi" on as an adapter's.
answers:
  GET /health: HTTP 200
  GET /v1/models: HTTP 200 {"object":"list","data":[{"id":"org/base","object":"model","created":0,"owned_by":"org/base"}]}
  GET /info: |
    HTTP 200 {"model_id":"org/base","model_sha":null,"max_concurrent_requests":128,"max_input_tokens":4095,"max_total_tokens":4096,
      "max_client_batch_size":4,"router":"text-generation-router","version":"3.3.6-dev0","sha":null,"docker_label":null}
parts:
  head: '"id":"","created":1,"model":"org/base","system_fingerprint":"3.3.6-dev0-native"'
  usage: '"usage":{"prompt_tokens":{{.Input}},"completion_tokens":{{.Output}},"total_tokens":{{add .Input .Output}}}'
server: {kind: tgi, version: 3.3.6-dev0, context: 4096, exact_lengths: false, token_ids: false}
