# Simulated batching servers of two sizes, each with two batch limits.
version: 1
search_budget: 20s
target_rate: 30
gpu_hour_price: 2.5
ttft_slo: 600ms
tpot_slo: 100ms
workload: {input_tokens: 32, output_tokens: 8}
configs:
  - matrix: {tp: [1, 4], mns: [1, 2]}
    sim: {step_time: 40ms, decode_time: 2ms, max_seqs: "{mns}"}
