package workload

import "time"

// A Peak is the stretch of a trace that asks for the most tokens a second.
type Peak struct {
	// From and To count from the trace's first row.
	From     time.Duration `json:"from_ns"`
	To       time.Duration `json:"to_ns"`
	Requests int           `json:"requests"`
	Rate     float64       `json:"rate"` // requests a second, at the trace's own speed
	// Input and Output are the mean tokens of a request.
	Input  float64 `json:"input_tokens"`
	Output float64 `json:"output_tokens"`
}
