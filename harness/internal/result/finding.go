package result

import "github.com/slobench/slobench/harness/internal/result/record"

// A Finding is one thing that was noticed about a run: its kind, its subject and its figures.
// Package wording makes a sentence of it, and no code reads that sentence back.
type Finding struct {
	Kind Kind `json:"kind"`

	// The subject, as far as it has one. A finding in a [Summary] is about that load, and leaves these empty.
	Config string `json:"config,omitempty"`
	Load   string `json:"load,omitempty"`
	Trial  int    `json:"trial,omitempty"` // 0 for all trials of a load together
	Run    string `json:"run,omitempty"`   // in a trend

	// Count is how many of Of the finding concerns, Most is how many it may concern, and Needed is how many would do.
	Count  int `json:"count,omitempty"`
	Of     int `json:"of,omitempty"`
	Most   int `json:"most,omitempty"`
	Needed int `json:"needed,omitempty"`
	// Lag is how late the client was in sending, and Latency is any other time.
	Lag     record.Millis `json:"lag_ms,omitempty"`
	Latency record.Millis `json:"latency_ms,omitempty"`
	// Value is any other figure, and Against is the one that it was compared with.
	Value   float64 `json:"value,omitempty"`
	Against float64 `json:"against,omitempty"`
	// Name is that of a class, a metric or a setting.
	Name string `json:"name,omitempty"`
	// Was and Now are the values of a setting that has changed.
	Was string `json:"was,omitempty"`
	Now string `json:"now,omitempty"`
	// Detail is what an error, a server or a test said. It is outside text.
	Detail string `json:"detail,omitempty"`
	// Traffic holds the figures of [OtherTraffic] and [SharedServer].
	Traffic Traffic `json:"traffic,omitzero"`

	// Text is the sentence of a file that stored no figures. It is shown in their place.
	Text string `json:"text,omitempty"`
}

// Key returns the key of the load that f is about.
func (f Finding) Key() Key { return Key{f.Config, f.Load, f.Trial} }

// About returns f as a finding on a load.
func (f Finding) About(l *Load) Finding {
	f.Config, f.Load, f.Trial = l.Config, l.Name, l.Trial
	return f
}

// Effect returns the best outcome that f leaves its subject. A kind from a later release leaves it undecided.
func (f Finding) Effect() Outcome {
	if effect, known := effects[f.Kind]; known {
		return effect
	}
	return Undecided
}

// IsNote reports whether f cannot change an outcome.
func (f Finding) IsNote() bool { return f.Effect() == Passed }
