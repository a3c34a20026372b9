# A mix in which every class has limits of its own.
version: 1
requests: 9
rates: [4, 40]
workload:
  - {name: chat, weight: 2, input_tokens: 32, output_tokens: 6, slo: {ttft: 300ms, tpot: 50ms}}
  - {name: batch, input_tokens: 256, output_tokens: 12, slo: {ttft: 2s, tpot: 100ms, e2e: 5s}}
configs:
  - {name: two-slots, sim: {ttft: 100ms, tpot: 20ms, slots: 2}}
