// Package suites holds slobench's tests and benchmarks as ordinary functions,
// so that any module can run them:
//
//	func TestMain(m *testing.M)         { harness.Main(m) }
//	func TestSweep(t *testing.T)        { suites.Sweep(t) }
//	func BenchmarkServing(b *testing.B) { suites.Serving(b) }
//
// All of them take their settings from SLOBENCH_* variables, and use only the
// exported API of package harness.
package suites
