# A candidate that is three times slower than its baseline, and answers with garbage.
version: 1
requests: 2
concurrency: [2]
workload: {input_tokens: 32, output_tokens: 4}
configs:
  - {name: terse, sim: {ttft: 180ms, tpot: 20ms, eos_after: 2, faults: [{kind: garbage}]}}
