package session

import (
	"maps"
	"slices"
)

// MeasureOverStarts sends all the trials that were announced for e, if they are to be spread over
// several starts of its server. [Endpoint.Measure] then returns them, in whatever order they are asked for.
func (e *Endpoint) MeasureOverStarts() error {
	s := e.s
	own := slices.DeleteFunc(slices.Clone(s.agenda.plan), func(p planned) bool { return p.Config != e.Config.Name })
	if len(own) == 0 || own[0].Starts <= 1 {
		return nil
	}
	if !e.restartable() {
		s.unused("SLOBENCH_STARTS", e.qualify("the server is running already, and only a plan can launch one"))
		return nil
	}
	trials, starts := own[0].Times, own[0].Starts
	if trials < starts {
		s.Note("there are fewer trials than SLOBENCH_STARTS, so the server was started once for each trial")
	}
	counted, loads, measured := maps.Clone(s.agenda.trials), len(s.agenda.loads), s.agenda.measured
	for trial := range trials {
		if trial > 0 && trial*starts/trials > (trial-1)*starts/trials {
			if err := e.sampleStart(own); err != nil {
				return err
			}
			e.stop()
		}
		for _, p := range own {
			if _, err := e.Measure(p.Spec); err != nil {
				return err
			}
		}
	}
	s.agenda.trials, s.agenda.loads, s.agenda.measured = counted, s.agenda.loads[:loads], measured
	return nil
}
