// Package capacity decides how long a load goes on, and which load to send next.
//
// It is pure: the caller sends each load and reports what happened, so the
// same code studies a live endpoint and a model of one in virtual time.
package capacity

import (
	"context"
	"errors"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// ErrCapped is wrapped by a [Runner]'s error when the user's cap on time or
// tokens is reached. It ends a search as an exhausted budget does.
var ErrCapped = errors.New("the run reached its cap")

// Runner sends one probe, from an idle server until it is idle again.
// Each probe should draw its own arrivals and lengths.
type Runner func(context.Context, Probe) (Ending, error)

// Probe is one load of a search. Exactly one of Rate and Concurrency is set.
type Probe struct {
	Rate        float64 // open loop, in requests a second
	Concurrency int     // closed loop: a request is due when a slot is free
	// Requests is how many count. In an open loop, LeadIn others come before them, and as many after.
	Requests, LeadIn int
	Limit            time.Duration // how long a closed loop's arrivals last at most, if not 0
	Strictness       float64       // as in [traffic.Shape]
}

// Shape returns the traffic of p. An open loop is a load that grows, with no time for a second block.
func (p Probe) Shape(seed uint64) traffic.Shape {
	if p.Concurrency > 0 {
		return traffic.Shape{Concurrency: p.Concurrency, Requests: p.Requests, Duration: p.Limit, Seed: seed}
	}
	return traffic.Shape{Rate: p.Rate, Requests: p.Requests, LeadIn: p.LeadIn, Budget: time.Nanosecond, Strictness: p.Strictness, Seed: seed}
}

// An Ending is how a probe ended.
type Ending struct {
	Elapsed time.Duration // with the lead-in and the drain
	Summary *result.Summary
	// Harder and Doubt are as in [traffic.Job], or 0.
	Harder, Doubt float64
}
