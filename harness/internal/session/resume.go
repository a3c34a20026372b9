package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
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
	if err := cmp.Or(s.inputs.checkInputs(run), s.store.dir.Rewind(run)); err != nil {
		return err
	}
	if !s.Settings.IsSet("OUTPUT_CHECK") { // a run that was begun without it, as by the first release, is finished so
		s.Settings.OutputCheck = run.Settings.OutputCheck
	}
	run.Settings, s.agenda.asserted, run.Assertions = s.Settings, run.Assertions, nil
	s.run, s.store.saved, s.store.unpruned, s.store.untouched = run, true, true, true
	s.store.hold(run)
	s.live.Say(fmt.Sprintf("Resuming the run in %s: %d loads are done.", s.store.dir.Path, len(run.Loads)))
	return nil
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

// reuse returns the stored trial that l repeats, or nil. If the test now asks for something else under that name, the old trials are set aside.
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
	s.store.unpruned = true
	s.store.hold(s.run)
}
