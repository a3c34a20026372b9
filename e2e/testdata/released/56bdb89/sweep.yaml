# Three simulated configs, of which lean holds the most per GPU.
version: 1
requests: 10
rates: [1, 2, 8]
ttft_slo: 500ms
tpot_slo: [60ms, 15ms]
gpu_hour_price: 2.5
workload: {input_tokens: 32, output_tokens: 6}
configs:
  - {name: slow, gpus: 2, sim: {ttft: 350ms, tpot: 45ms, slots: 1}}
  - {name: lean, gpus: 1, sim: {ttft: 100ms, tpot: 30ms, slots: 1}}
  - {name: large, gpus: 8, sim: {ttft: 200ms, tpot: 8ms, slots: 1}}
