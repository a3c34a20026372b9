# The configs of sweep.yaml with the slowest last, so that it has fallen behind before the run is interrupted.
version: 1
requests: 8
rates: [2, 8]
ttft_slo: 500ms
tpot_slo: 60ms
gpu_hour_price: 2.5
workload: {input_tokens: 32, output_tokens: 6}
configs:
  - {name: lean, gpus: 1, sim: {ttft: 100ms, tpot: 30ms, slots: 1}}
  - {name: large, gpus: 8, sim: {ttft: 200ms, tpot: 8ms, slots: 1}}
  - {name: slow, gpus: 2, sim: {ttft: 350ms, tpot: 45ms, slots: 1}}
