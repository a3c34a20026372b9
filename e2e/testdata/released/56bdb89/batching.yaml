# A simulated batching server, under traffic that is varied enough to fit a model to.
version: 1
requests: 12
concurrency: [1, 3, 6]
workload: {input_tokens: "uniform:32:512", output_tokens: "uniform:6:12"}
configs:
  - {name: batching, sim: {step_time: 15ms, prefill_time: 100us, decode_time: 2ms}}
