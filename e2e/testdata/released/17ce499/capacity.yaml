# A simulated server that holds ten requests a second.
version: 1
search_budget: 12s
min_rate: 4
workload: {input_tokens: 32, output_tokens: 6}
configs:
  - {name: one-slot, sim: {ttft: 50ms, tpot: 10ms, slots: 1}}
