package session

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
)

// An agenda is what a session has been asked for, and what it expects to be.
type agenda struct {
	// These two carry over to the next repetition.
	trials   map[result.Key]int        // how often each load was asked for, under trial 0
	variants map[string][]*result.Load // the different loads that were asked for under each name

	configs  []settings.Config   // the servers so far, a baseline included
	visited  map[result.Key]bool // the configs, trials and searches so far
	loads    []*result.Load      // those trials, in order
	measured int                 // how many trials and searches have a verdict
	asserted []string            // the assertions of a resumed run that belonged to no load
	resized  bool                // a resumed search has another target or price, and needs no server for that
	plan     []planned           // what is still to come
	forecast bool                // the plan has been printed
	scenario bool                // the test has asked for that of the settings
}

func newAgenda() *agenda {
	return &agenda{trials: map[result.Key]int{}, variants: map[string][]*result.Load{}, visited: map[result.Key]bool{}}
}

// nextTrial counts a load that is asked for, and returns the number of its trial.
func (a *agenda) nextTrial(config, load string) int {
	key := result.Key{Config: config, Load: load}
	a.trials[key]++
	key.Trial = a.trials[key]
	a.visited[key], a.visited[result.Key{Config: config}] = true, true
	return key.Trial
}

// nextScenario is [agenda.nextTrial] for the phases of a scenario. They share a trial, which no other scenario on the config has.
func (a *agenda) nextScenario(config string, phases []result.Spec) int {
	count := result.Key{Config: config, Load: "/scenarios"} // no phase has such a name
	a.trials[count]++
	for _, p := range phases {
		a.trials[result.Key{Config: config, Load: p.Name}] = a.trials[count] - 1
		a.nextTrial(config, p.Name)
	}
	return a.trials[count]
}

// check returns a load as far as it is known before a server is, unless no server could be sent it.
func (s *Session) check(spec result.Spec) (*result.Load, error) {
	j, err := s.inputs.check(spec)
	if err != nil {
		return nil, err
	}
	l := &result.Load{Spec: spec}
	if j.Replay == nil { // a trace's rows depend on the server
		l.Workload = j.Source.Traits().Description
	} else {
		s.live.Say(j.Replay.Overview())
	}
	return l, nil
}

// Resolve checks a load, and renames it if another load of the run has its name: only equal loads are trials of one.
func (s *Session) Resolve(spec result.Spec) (result.Spec, error) {
	l, err := s.check(spec)
	if err == nil {
		spec.SLO, err = s.inputs.fitSLO(spec.SLO, spec.Shape)
	}
	if err != nil {
		return spec, err
	}
	l.SLO = spec.SLO
	i := slices.IndexFunc(s.agenda.variants[spec.Name], l.Repeats)
	if i < 0 {
		i, s.agenda.variants[spec.Name] = len(s.agenda.variants[spec.Name]), append(s.agenda.variants[spec.Name], l)
	}
	if i > 0 {
		spec.Name += fmt.Sprintf("/variant=%d", i+1)
	}
	return spec, nil
}

// SLO returns the SLO of the settings for a load of some use.
func (s *Session) SLO(use result.Use) slo.SLO {
	if use != result.Timed {
		return s.inputs.asked
	}
	if s.inputs.profile.prompt != "" && s.inputs.asked.Limits != s.Settings.SLO.Limits {
		s.Note("the limits of the SLO do not apply here: this benchmark does not stream, and checks no SLO")
	}
	return s.Settings.SLO
}
