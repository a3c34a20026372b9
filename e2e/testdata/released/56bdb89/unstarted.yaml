# A baseline that will not start.
version: 1
requests: 2
concurrency: [2]
workload: {input_tokens: 32, output_tokens: 4}
configs:
  - {name: old, baseline: true, launch: {command: [slobench, sim, --no-such-flag, --addr, "127.0.0.1:{port}"]}}
  - {name: new, launch: {command: [slobench, sim, --addr, "127.0.0.1:{port}"]}}
