package result

import "github.com/slobench/slobench/harness/internal/result/record"

// Memory is the server's memory during one phase of a scenario.
type Memory struct {
	// Source is [ProcessTree], or the name of a metric.
	Source string        `json:"source"`
	Points []MemoryPoint `json:"points"` // in order, and about 240 at most
}

// ProcessTree is the source of the memory that a launched server and its descendants hold. It is stored, so it never changes.
const ProcessTree = "process tree"

// A MemoryPoint holds the lowest and the highest reading from At until the next point. Where readings failed there is no point.
type MemoryPoint struct {
	At    record.Millis `json:"at_ms"` // on the scenario's clock
	Bytes float64       `json:"bytes"`
	Peak  float64       `json:"peak_bytes"`
	// Restarted says that the server had been started anew since the point before.
	Restarted bool `json:"restarted,omitempty"`
}

// A Growth is how fast one thing grew in the judged part of a soak. It is negative if that shrank.
type Growth struct {
	// Of is [MemoryGrowth], whose figures are bytes, or the name of a latency, whose figures are milliseconds.
	Of      string  `json:"of"`
	Level   float64 `json:"level"` // its median
	PerHour float64 `json:"per_hour"`
}

// MemoryGrowth is what the [Growth] of the server's memory is of.
const MemoryGrowth = "memory"
