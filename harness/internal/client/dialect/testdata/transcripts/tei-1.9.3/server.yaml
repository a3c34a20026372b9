# Written from huggingface/text-embeddings-inference at 0d124dc977 (24 July 2026), not recorded: router/src/{lib,main}.rs and
# router/src/http/{server,types}.rs. It has no list of models, ignores fields that it does not know, and counts tokens in a header.
answers:
  GET /health: HTTP 200
  GET /info: |
    HTTP 200 {"model_id":"org/base","model_sha":null,"model_dtype":"float16","served_model_name":"org/base",
      "model_type":{{template "type"}},
      "max_concurrent_requests":512,"max_input_length":512,"max_batch_tokens":16384,"max_batch_requests":null,"max_client_batch_size":32,
      "auto_truncate":true,"tokenization_workers":4,"version":"1.9.3","sha":null,"docker_label":null}
server: {kind: tei, version: 1.9.3, context: 512, model: org/base}
