// Package accuracy measures slobench itself, as benchmarks that need Linux and two cores.
//
// BenchmarkAccuracy compares what clients report with the simulator's log of
// what really happened. BenchmarkScale sends very large loads. Both run the
// real program, with client and server pinned to a core each. They fail only
// where a run goes wrong, never on a figure: see docs/performance.md.
// BenchmarkGate counts the verdicts of gates on a real server: see docs/statistics.md.
// BenchmarkPredict holds predicted capacities against measured ones: see docs/predict.md.
package accuracy
