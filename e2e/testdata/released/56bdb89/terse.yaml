# A simulated server with short answers, which keep the stored outputs small.
version: 1
requests: 2
concurrency: [2]
workload: {input_tokens: 32, output_tokens: 4}
configs:
  - {name: terse, sim: {ttft: 60ms, tpot: 20ms, eos_after: 2}}
