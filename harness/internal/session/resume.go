package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// repeat makes s a further repetition of the previous session's run, within what that left of the caps.
func (s *Session) repeat(previous *Session) {
	s.run, s.budget, s.repetition = previous.run, previous.budget, previous.repetition+1
	s.run.Status = result.Running
	s.agenda.trials, s.agenda.variants = previous.agenda.trials, previous.agenda.variants
	was := previous.store
	s.store.run, s.store.index, s.store.saved, s.store.published = was.run, was.index, true, was.published
}

// Repetition returns how many sessions of this process have added to the run before s.
func (s *Session) Repetition() int { return s.repetition }

func (s *Session) resume() error {
	run, err := result.Read(s.store.dir.Path)
	if err != nil {
		return fmt.Errorf("cannot resume: %w", err)
	}
	if run.Suite == result.ServingSuite && run.Settings.Starts == 0 { // make baseline asks for starts, and the first release's did not
		s.Settings.Starts = 0
	}
	if changes := settings.Diff(run.Settings, s.Settings); len(changes) > 0 {
		return fmt.Errorf("cannot resume the run in %s, because these have changed:\n  %s", s.store.dir.Path, strings.Join(changes, "\n  "))
	}
	changed := cmp.Or(s.inputs.checkInputs(run), s.checkPrograms(run))
	if s.Settings.SearchBudget > run.Settings.SearchBudget {
		run.Reopen()
	}
	if err := cmp.Or(changed, s.store.dir.Rewind(run)); err != nil {
		return err
	}
	target, price := run.TargetRate(), run.Settings.GPUHourPrice
	run.Settings, s.agenda.asserted, run.Assertions = s.Settings, run.Assertions, nil
	s.agenda.resized = len(run.Capacity) > 0 && (run.TargetRate() != target || run.Settings.GPUHourPrice != price)
	s.run, s.store.saved, s.store.unpruned, s.store.untouched = run, true, true, true
	s.store.hold(run)
	s.live.Say(fmt.Sprintf("Resuming the run in %s: %d loads are done.", s.store.dir.Path, len(run.Loads)))
	return nil
}

// checkPrograms refuses a stored run that measured another program than a config launches now.
func (s *Session) checkPrograms(run *result.Run) error {
	for _, c := range s.Settings.Configs {
		was := run.Config(c.Name)
		measured := slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Config == c.Name && l.Decided() })
		if measured && !lo.Every(launchSpec(c).Fingerprints(), was.FileHashes) {
			return fmt.Errorf("cannot resume: a program, script or other file that launches %s has changed; set another SLOBENCH_OUT", c.Name)
		}
	}
	return nil
}

// checkReuse is for a resumed run that has sent nothing. It says when that was measured, and returns why its verdict
// may not speak of the servers as they are now. Only a run that would pass needs them to be there.
func (s *Session) checkReuse(passes bool) error {
	when := s.run.Started
	for _, l := range s.run.Loads {
		when = cmp.Or(l.Started, when)
	}
	s.Record(result.Finding{Kind: result.Reused, Detail: when.Format("2006-01-02 at 15:04 MST")})
	for _, c := range s.agenda.configs {
		e := s.Endpoint(c)
		if s.agenda.resized || c.Sim != nil || e.stored.Server == nil || !s.agenda.visited[result.Key{Config: c.Name}] {
			continue
		}
		err := e.probeOnly()
		switch {
		case err == nil:
			err = e.checkSame()
		case s.Halted() != nil:
			err = s.halt
		case passes:
			err = fmt.Errorf("nothing is left to send, and %s cannot be asked whether it is still the server that was measured; "+
				"slobench report shows the stored results: %w", c.Name, err)
		default:
			err = nil
		}
		e.stop()
		if err != nil {
			return err
		}
	}
	return nil
}

// probeOnly starts and probes e's server, and records nothing of that.
func (e *Endpoint) probeOnly() (err error) {
	e.url, err = e.start()
	if err == nil {
		e.client, err = dialect.Open(e.s.ctx, e.dialectOptions(e.s.inputs.need(traffic.Shape{})))
	}
	return err
}

// checkInputs refuses a stored run whose dataset or trace held something else than the file does now.
func (in *inputs) checkInputs(run *result.Run) error {
	for _, l := range run.Loads {
		now := in.sources.Own.Traits().Description
		same := l.Workload == now
		if in.set.Trace != "" && (l.Speed > 0 || l.Probe && in.sources.Trace != nil) {
			if err := in.needTrace(); err != nil {
				return err
			}
			now = in.sources.Trace.Name()
			same = strings.HasPrefix(l.Workload, now) // the rest depends on the server
		} else if l.Speed > 0 {
			continue
		}
		if !same && l.Class == nil && l.Decided() {
			return fmt.Errorf("cannot resume: the workload was %s and is now %s", l.Workload, now)
		}
	}
	return nil
}

// reuse returns the stored trial that l repeats, or nil.
// If the test now asks for something else under that name, the old trials are set aside.
func (s *Session) reuse(l *result.Load) *result.Load {
	stored := s.store.index.load(l.Key())
	switch {
	case stored == nil:
		return nil
	case stored.Repeats(l):
		stored.Required, stored.Binding, stored.Use, stored.Assertions = l.Required, l.Binding, l.Use, nil // the test will judge it again
		s.Amend(stored)
		return stored
	}
	s.discard(l.Config, l.Name, func(old *result.Load) bool { return old.Name == l.Name || old.Confirms == l.Name })
	return nil
}

// discard sets aside those loads of a config that the test has changed since they were stored.
func (s *Session) discard(config, name string, changed func(*result.Load) bool) {
	s.Record(result.Finding{Kind: result.Resent, Config: config, Name: name})
	s.run.Loads = slices.DeleteFunc(s.run.Loads, func(l *result.Load) bool { return l.Config == config && changed(l) })
	s.run.Gate, s.store.unpruned = nil, true
	s.store.hold(s.run)
}
