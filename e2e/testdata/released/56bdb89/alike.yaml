# Two simulated versions that are alike.
version: 1
requests: 2
concurrency: [2]
workload: {input_tokens: 32, output_tokens: 4}
configs:
  - {name: old, baseline: true, sim: {ttft: 60ms, tpot: 20ms, eos_after: 2}}
  - {name: new, sim: {ttft: 60ms, tpot: 20ms, eos_after: 2}}
