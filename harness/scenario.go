package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// Phase is one part of a scenario. It needs a Name, a Duration, and a Rate or a Ramp.
type Phase struct {
	Name     string
	Duration time.Duration
	Rate     float64    // in requests a second
	Ramp     [2]float64 // the rates at its start and at its end
	// Cancel is the share of its requests that the client gives up: while they are queued, in prefill or in mid-stream.
	// They are no failures. The others must meet the SLO, and the server must let the cancelled work go.
	Cancel float64

	// Run is called as the phase begins, beside the load. An error leaves the run undecided.
	// It must return before the scenario ends, which is when its context does.
	Run func(context.Context) error
	// Server is what is done instead to a server that the run has started: "stop", "kill", "start" or "restart".
	Server string

	SLO SLO
	// Optional says that the SLO need not hold in it. The limits below still must.
	Optional bool
	// MaxOutage limits the longest time in which requests were open and none got output.
	MaxOutage time.Duration
	// MaxCut limits the streams that broke. Write new(0) to allow none.
	MaxCut *int
	// RecoverWithin is the time into the phase from which the SLO must hold.
	RecoverWithin time.Duration
	// Soak fails the phase if the server's memory or its latency keeps growing.
	Soak bool
}

// Scenario sends one unbroken load in phases, to each config in turn, and then reports each phase as a subtest.
// Without any phases it sends those of SLOBENCH_SCENARIO. It returns their results, for assertions of your own.
func (r *Run) Scenario(t *testing.T, phases ...Phase) (results []Result) {
	t.Helper()
	specs, err := r.scenario(phases)
	if err != nil {
		r.abort(t, err)
	}
	selected := r.plan(t, specs, 1)
	sends := func(config string) bool {
		return slices.ContainsFunc(selected, func(p session.Planned) bool { return p.Config == config })
	}
	var plan []session.Planned
	for _, config := range r.session.Settings.Candidates() {
		for _, spec := range specs {
			spec.Required = true // no phase can be left out
			if sends(config.Name) {
				plan = append(plan, session.Planned{Config: config.Name, Spec: spec, Times: r.repetitionsLeft()})
			}
		}
	}
	r.expect(t, plan)
	eachConfig(r, t, func(t *testing.T, e *session.Endpoint) {
		if sends(e.Config.Name) {
			results = append(results, r.play(t, e, specs)...)
		}
	})
	return results
}

func (r *Run) play(t *testing.T, e *session.Endpoint, specs []result.Spec) (results []Result) {
	t.Helper()
	loads, err := e.Play(specs)
	for _, l := range loads {
		results = append(results, r.result(r.tb, l))
		t.Run(l.Name, func(t *testing.T) {
			r.attribute(t, l)
			if l.State != result.Completed {
				skip(t, wording.Load(l)) // the scenario fails with the cause
			}
			r.settle(t, l)
			if !t.Failed() {
				remark(t, wording.Load(l))
			}
		})
	}
	if err != nil {
		r.abort(t, err)
	}
	return results
}

func (r *Run) scenario(phases []Phase) ([]result.Spec, error) {
	var asked []settings.Phase
	for i, p := range phases {
		phase, err := r.phase(p)
		if err != nil {
			return nil, phase.Fault(i, err)
		}
		asked = append(asked, phase)
	}
	return r.session.Scenario(asked)
}

func (r *Run) phase(p Phase) (phase settings.Phase, err error) {
	phase = settings.Phase{
		Name: p.Name, Phase: traffic.Phase{Rate: p.Rate, FinalRate: p.Rate, Duration: p.Duration, Cancel: p.Cancel},
		Optional: p.Optional, MaxOutage: p.MaxOutage, MaxCut: p.MaxCut, RecoverWithin: p.RecoverWithin, Soak: p.Soak,
	}
	switch ramps := p.Ramp != [2]float64{}; {
	case ramps && p.Rate != 0:
		return phase, errors.New("set Rate or Ramp, not both")
	case ramps:
		phase.Rate, phase.FinalRate = p.Ramp[0], p.Ramp[1]
	}
	switch {
	case p.Run != nil && p.Server != "":
		return phase, errors.New("set Run or Server, not both")
	case p.Run != nil:
		phase.Action = settings.Action{Func: p.Run, Shown: "the test's function"}
	case p.Server != "":
		phase.Action, err = settings.OnServer(p.Server)
		if err != nil {
			return phase, fmt.Errorf("its Server: %w", err)
		}
	}
	phase.SLO, err = p.SLO.over(r.session.SLO(result.Asserted))
	return phase, err
}
