package result

import "github.com/slobench/slobench/harness/internal/result/record"

// Memory is the server's memory during one phase of a scenario.
type Memory struct {
	// Source is [ProcessTree], or the name of a metric.
	Source string `json:"source"`
	// Cache is the most bytes of a cache that the server is known to fill slowly.
	Cache  float64       `json:"cache_bytes,omitempty"`
	Points []MemoryPoint `json:"points"` // in order, one for each step and each restart in it
}

// ProcessTree is the source of the memory that a launched server and its descendants hold. It is stored, so it never changes.
const ProcessTree = "process tree"

// OneProcess is the metric that Prometheus's client libraries export by themselves. Of vLLM, it covers only the API server.
const OneProcess = "process_resident_memory_bytes"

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

// PhaseSteps is into how many parts a long phase is cut, to follow it through time.
const PhaseSteps = 240

// Step returns the length of those parts.
func (p *Phase) Step() record.Millis {
	const shortest = 1000
	return max(shortest, record.Of(p.Duration)/PhaseSteps)
}

// Add takes a reading from a time in phase p.
func (m *Memory) Add(p *Phase, at record.Millis, bytes float64, restarted bool) {
	step := max(p.Step(), (p.To-p.From)/PhaseSteps)
	stepOf := func(t record.Millis) int { return int((t - p.From) / step) }
	if n := len(m.Points); n > 0 && stepOf(m.Points[n-1].At) == stepOf(at) && (!restarted || m.Points[n-1].Restarted) {
		last := &m.Points[n-1]
		last.Bytes, last.Peak = min(last.Bytes, bytes), max(last.Peak, bytes)
		return
	}
	m.Points = append(m.Points, MemoryPoint{At: at, Bytes: bytes, Peak: bytes, Restarted: restarted})
}
