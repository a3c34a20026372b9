# A simulated server that holds four requests a second.
version: 1
search_budget: 30s
min_rate: 2
target_rate: 10
gpu_hour_price: 2.5
workload: {input_tokens: 32, output_tokens: 6}
configs:
  - {name: one-slot, sim: {ttft: 200ms, tpot: 10ms, slots: 1}}
