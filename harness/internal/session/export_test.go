package session

import "github.com/slobench/slobench/harness/internal/traffic/forecast"

// Forecast returns the rest of the run, from which the console's plan is worded.
func (e *Endpoint) Forecast() forecast.Plan {
	plan := e.remaining()
	plan.Checks = e.s.remainingChecks(e.client, &e.unloaded)
	return plan
}

// Restart stops e, and has its next use count as a further start.
func (e *Endpoint) Restart() {
	e.stop()
	e.stored.Ready = append(e.stored.Ready, 0)
}

// Failed reports whether the samples so far end a gate.
func (c *OutputCheck) Failed() bool { return c.failed() }
