package result

// A Release says how a server dealt with the requests that a phase cancelled. Phases that cancel one after another share one.
// It is absent if there was no evidence. Unless [Summary.Breaches] says otherwise, the server let the work go as far as Evidence shows.
type Release struct {
	Evidence ReleaseEvidence `json:"evidence"`
	// Held is how many more requests the server's gauges showed afterwards than the client had open, less any that they did before.
	Held float64 `json:"held,omitempty"`
	// Worked is the share of the cancelled requests' remaining work that the server still did, from 0 to about 1.
	Worked float64 `json:"worked,omitempty"`
	// Slowdown is the latency of the next phase as a multiple of that of the phase named by Before: of TTFT or TPOT, whichever rose more.
	Slowdown float64 `json:"slowdown,omitempty"`
	Before   string  `json:"before,omitempty"`
}

// ReleaseEvidence is what a [Release] rests on.
type ReleaseEvidence string

// The kinds of evidence.
const (
	// ByMetrics comes with Held and Worked. An answer may say that the server let the cancelled work go.
	ByMetrics ReleaseEvidence = "metrics"
	// ByLatency comes with Slowdown and Before. An answer may say only that the server was no slower
	// afterwards: one with room to spare can keep cancelled work and not show it.
	ByLatency ReleaseEvidence = "latency"
)
