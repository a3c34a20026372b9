// Package slobench measures LLM inference servers under go test.
//
// The module's root holds only the entry points, so that "go test -run Sweep"
// works there. The suites are in package suites, and are written in package harness.
package slobench
