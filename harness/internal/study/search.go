package study

import (
	"context"
	"errors"
	"time"
)

// Options describe a search.
type Options struct {
	PassRate float64       // the share of requests that must pass, above 0 and up to 1
	Budget   time.Duration // of endpoint time; 0 is five minutes
	Required float64       // a rate to decide on, in requests a second; 0 is none
	Regular  bool          // arrivals are even
	// Finite says that arrivals replay a trace, whose hardest part may come last.
	// A probe then passes only once the trace or the probe's time has run out.
	Finite bool
	// MaxConcurrency caps closed-loop probes; 0 is 1024.
	MaxConcurrency int
}

// Search finds the highest rate that is both feasible and sustained.
// With an error it returns what it had found until then.
func Search(context.Context, Options, Runner) (Capacity, error) {
	return Capacity{}, errors.ErrUnsupported
}
