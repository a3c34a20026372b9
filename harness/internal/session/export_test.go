package session

import "github.com/slobench/slobench/harness/internal/traffic/forecast"

// Forecast returns the rest of the run, from which the console's plan is worded.
func (e *Endpoint) Forecast() forecast.Plan {
	plan := e.remaining()
	plan.Checks = e.s.remainingChecks(e.client, &e.unloaded)
	return plan
}
