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
	s.run, s.trials, s.variants, s.allowed, s.saved = previous.run, previous.trials, previous.variants, previous.allowed, true
	s.run.Status, s.repetition, s.ledger = result.Running, previous.repetition+1, previous.ledger
	s.published = previous.published
}

// Repetition returns how many sessions of this process have added to the run before s.
func (s *Session) Repetition() int { return s.repetition }

func (s *Session) resume() error {
	run, err := result.Read(s.dir.Path)
	if err != nil {
		return fmt.Errorf("cannot resume: %w", err)
	}
	if run.Suite == result.ServingSuite && run.Settings.Starts == 0 { // make baseline asks for starts, and the first release's did not
		s.Settings.Starts = 0
	}
	if changes := settings.Diff(run.Settings, s.Settings); len(changes) > 0 {
		return fmt.Errorf("cannot resume the run in %s, because these have changed:\n  %s", s.dir.Path, strings.Join(changes, "\n  "))
	}
	if err := cmp.Or(s.checkInputs(run), s.dir.Rewind(run)); err != nil {
		return err
	}
	if !s.Settings.IsSet("OUTPUT_CHECK") { // a run that was begun without it, as by the first release, is finished so
		s.Settings.OutputCheck = run.Settings.OutputCheck
	}
	run.Settings, s.asserted, run.Assertions = s.Settings, run.Assertions, nil
	s.run, s.ledger, s.saved, s.unpruned, s.untouched = run, newLedger(run), true, true, true
	s.live.Say(fmt.Sprintf("Resuming the run in %s: %d loads are done.", s.dir.Path, len(run.Loads)))
	return nil
}

// checkInputs refuses a stored run whose dataset or trace held something else than the file does now.
func (s *Session) checkInputs(run *result.Run) error {
	for _, l := range run.Loads {
		now := s.sources.Own.Traits().Description
		same := l.Workload == now
		if s.Settings.Trace != "" && (l.Speed > 0 || l.Probe && s.sources.Trace != nil) {
			if err := s.needTrace(); err != nil {
				return err
			}
			now = s.sources.Trace.Name()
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
	stored := s.ledger.load(l.Key())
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
	s.run.Loads, s.unpruned = slices.DeleteFunc(s.run.Loads, func(l *result.Load) bool { return l.Config == config && changed(l) }), true
	s.ledger = newLedger(s.run)
}
