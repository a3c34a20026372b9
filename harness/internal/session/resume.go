package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
)

// repeat makes s a further repetition of the previous session's run, within what that left of the caps.
func (s *Session) repeat(previous *Session) {
	s.run, s.trials, s.allowed, s.saved = previous.run, previous.trials, previous.allowed, true
	s.run.Status, s.repetition = store.Running, previous.repetition+1
}

// Repetition returns how many sessions of this process have added to the run before s.
func (s *Session) Repetition() int { return s.repetition }

func (s *Session) resume() error {
	run, err := store.Read(s.dir.Path)
	if err != nil {
		return fmt.Errorf("cannot resume: %w", err)
	}
	if changes := settings.Diff(run.Settings, s.Settings); len(changes) > 0 {
		return fmt.Errorf("cannot resume the run in %s, because these have changed:\n  %s", s.dir.Path, strings.Join(changes, "\n  "))
	}
	if err := s.dir.Rewind(run); err != nil {
		return err
	}
	run.Settings = s.Settings
	run.Notes = slices.DeleteFunc(run.Notes, func(note string) bool { return strings.HasSuffix(note, cappedNote) })
	s.run, s.saved = run, true
	s.say(fmt.Sprintf("Resuming the run in %s: %d loads are done.", s.dir.Path, len(run.Loads)))
	return nil
}

// overlooked returns what is wrong with the parts of a resumed run that were not
// asked for again. A narrower -run or -count must not turn a failed run into a pass.
func (s *Session) overlooked() (problems []store.Problem) {
	add := func(status store.Status, config, text string) {
		if s.Settings.Named() {
			text = config + ": " + text
		}
		problems = append(problems, store.Problem{Status: status, Text: "before the run was resumed, " + text})
	}
	// unasked reports whether a trial lies beyond those that this process will ask for.
	unasked := func(config, load string, trial int) bool {
		return s.trials[store.Key{Config: config, Load: load}] == 0 || trial > s.opts.Repetitions && s.run.Gate == nil
	}
	for _, c := range s.Settings.Configs {
		if failure := s.run.Config(c.Name).Error; failure != "" {
			add(store.Failed, c.Name, failure)
		}
		competing := len(s.Settings.Configs) > 1 && !c.Required
		for _, l := range s.run.Loads {
			visited := l.Trial <= s.trials[store.Key{Config: l.Config, Load: l.Name}]
			if l.Config == c.Name && !visited && unasked(l.Config, l.Name, l.Trial) && l.Required && !l.Holds() && (!competing || l.Rate == 0) {
				add(store.Failed, c.Name, l.Explain())
			}
		}
		for _, found := range s.run.Capacity {
			if found.Config == c.Name && unasked(c.Name, searchCounter, found.Trial) && !competing && (found.Required == study.Fail || found.Rate == 0) {
				add(store.Failed, c.Name, found.Note)
			}
		}
	}
	return problems
}
