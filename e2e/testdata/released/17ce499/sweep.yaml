# Two simulated configs under a mix whose classes have limits of their own.
version: 1
requests: 12
rates: [10, 80]
ttft_slo: 150ms
tpot_slo: [40ms, 5ms]
workload:
  - {name: short, weight: 2, input_tokens: 32, output_tokens: 8}
  - {name: long, input_tokens: 256, output_tokens: 12, slo: {ttft: 200ms, e2e: 2s}}
configs:
  - {name: small, sim: {ttft: 20ms, tpot: 8ms, slots: 2}}
  - {name: large, gpus: 2, sim: {ttft: 20ms, tpot: 3ms, slots: 16}}
