# A simulated server whose every request takes the same time.
version: 1
requests: 2
concurrency: [2]
workload: {input_tokens: 32, output_tokens: 4}
configs:
  - {name: steady, sim: {ttft: 60ms, tpot: 20ms}}
