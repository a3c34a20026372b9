# One simulated config is too slow for the required rate, and the other fails requests.
version: 1
requests: 6
rates: [2, 16]
min_rate: 16
ttft_slo: 400ms
workload: {input_tokens: 32, output_tokens: 6}
configs:
  - {name: slow, sim: {ttft: 200ms, tpot: 20ms, slots: 1}}
  - {name: faulty, sim: {ttft: 50ms, tpot: 10ms, faults: [{kind: http_500, every: 3, after: 9}]}}
