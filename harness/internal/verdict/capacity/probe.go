// Package capacity chooses the next load from the verdicts so far.
//
// It is pure: the caller sends each load and reports what happened, so the
// same code studies a live endpoint and a model of one in virtual time.
package capacity

import (
	"context"
	"errors"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
)

// ErrCapped is wrapped by a [Runner]'s error when the user's cap on time or
// tokens is reached. It ends a search as an exhausted budget does.
var ErrCapped = errors.New("the run reached its cap")

// Runner sends one probe, from an idle server until it is idle again.
// Each probe should draw its own arrivals and lengths.
type Runner func(context.Context, Probe) (Ending, error)

// Probe is one load of a search. Exactly one of Rate and Concurrency is set.
type Probe struct {
	Rate        float64       // open loop, in requests a second
	Concurrency int           // closed loop: a request is due when a slot is free
	Limit       time.Duration // how long arrivals last at most
	// Watch is called from one goroutine, after every finished request and about
	// once a second. Once it has returned true the runner sends no more, and goes
	// on calling it until the requests in flight have finished.
	Watch func(Progress) (stop bool)
}

// Progress is the state of a running probe.
type Progress struct {
	Elapsed time.Duration
	Sent    int     // requests that have come due, finished or not
	Sample  *Sample // the request that has just finished, if any; Watch copies it
}

// Sample is one finished arrival: a request, or all the turns of a conversation.
type Sample struct {
	Due, Finished float64 // ms from the probe's start
	Succeeded     bool
	Score         result.ClassScore // how many of its requests met the SLO
}

// An Ending is how a probe ended.
type Ending struct {
	Elapsed   time.Duration    // with the drain
	Doubts    []result.Finding // why its figures are not the server's, if so; that leaves it undecided
	Exhausted bool             // a finite trace ran out, so a longer probe is not to be had
}
