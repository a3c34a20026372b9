package session

import (
	"errors"
	"maps"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Ending is how a session ended.
type Ending struct {
	// Problems and Shortfalls are those of the session's [Session.Problems] at its end.
	Problems, Shortfalls []result.Finding
	Skipped              bool   // the suite measured nothing, on purpose
	Dir                  string // the run directory, if one was written
}

// BadInput reports whether the user's settings or files were at fault.
func (e Ending) BadInput() bool {
	return slices.ContainsFunc(e.Problems, func(f result.Finding) bool { return f.Kind == result.BadInput })
}

// OwnFailure is all that can be said of a failure on a plain test.
func OwnFailure() result.Finding {
	return result.Finding{Kind: result.TestFailed, Detail: "the test failed; see its output"}
}

// Problems is [verdict.Problems] for the part of the run that this session was asked for.
// That leaves out what earlier repetitions have answered for, and so costs the same in each.
func (s *Session) Problems() (problems, shortfalls []result.Finding) {
	return s.problemsOf(s.store.index.trials(slices.Collect(maps.Keys(s.agenda.visited))...), func(key result.Key) bool {
		return s.agenda.visited[key]
	})
}

func (s *Session) problemsOf(among []*result.Load, counts func(result.Key) bool) (problems, shortfalls []result.Finding) {
	part := *s.run
	part.Status, part.Events, part.Assertions = "", s.events, nil
	part.Loads = slices.DeleteFunc(slices.Clone(among), func(l *result.Load) bool { return !counts(keyOf(l)) })
	part.Capacity = slices.DeleteFunc(slices.Clone(part.Capacity), func(c result.Capacity) bool {
		return !counts(searchKey(c.Config, c.Trial))
	})
	part.Configs = slices.Clone(part.Configs)
	for i, c := range part.Configs {
		if !counts(result.Key{Config: c.Name}) {
			part.Configs[i] = &result.Config{Name: c.Name, Baseline: c.Baseline} // without the error of an earlier try
		}
	}
	return verdict.Problems(&part)
}

// keyOf returns the key under which a load was asked for: for a probe, that of its search.
func keyOf(l *result.Load) result.Key {
	if l.Probe {
		return searchKey(l.Config, l.Trial)
	}
	return l.Key()
}

// resumedProblems is [Session.Problems] with the parts of a resumed run that were not
// asked for again. A narrower -run or -count must not turn a failed run into a pass.
func (s *Session) resumedProblems() (problems, shortfalls []result.Finding) {
	if slices.ContainsFunc(s.run.Loads, func(l *result.Load) bool { return !s.agenda.visited[keyOf(l)] }) {
		for _, text := range s.agenda.asserted { // the test has not seen all that it failed on
			s.Record(result.Finding{Kind: result.TestFailed, Detail: text})
		}
	}
	among := s.run.Loads
	if s.repetition > 0 { // the first has judged the trials that this one did not touch
		var keys []result.Key
		for key := range s.agenda.visited {
			for _, c := range s.run.Configs {
				keys = append(keys, result.Key{Config: c.Name, Trial: key.Trial})
			}
		}
		among = s.store.index.trials(keys...)
	}
	return s.problemsOf(among, func(key result.Key) bool {
		unasked := s.agenda.trials[result.Key{Config: key.Config, Load: key.Load}] == 0 || key.Trial > s.opts.Repetitions
		return s.agenda.visited[key] || unasked
	})
}

// Close ends the run: it has it judged, writes the last files and prints
// the summary. testFailed says that the caller has seen a failure of its own.
//
// It may leave all that to a later repetition. If that does not come, the caller calls [Session.Finish].
func (s *Session) Close(testFailed bool) (end Ending) {
	if halt := s.Halted(); halt != nil {
		s.Record(FindingOf(halt))
	}
	judge := s.Problems
	if s.Settings.Resume {
		judge = s.resumedProblems
	}
	problems, _ := judge()
	if s.store.untouched && s.agenda.measured > 0 && s.halt == nil {
		if err := s.checkReuse(problems == nil); err != nil {
			s.Record(FindingOf(err))
			problems, _ = judge()
		}
	}
	for _, release := range s.release {
		release()
	}
	switch {
	case problems != nil:
	case testFailed:
		s.Record(OwnFailure())
	case s.skipped && s.agenda.measured == 0:
		end.Skipped = true
	case s.agenda.measured == 0:
		s.Record(result.Finding{Kind: result.NothingMeasured})
	}
	end.Problems, _ = judge()
	switch {
	case end.Skipped && s.store.leftOpen: // by an earlier repetition
		_ = s.finish() // it records what goes wrong
	case end.Skipped && s.store.dir != nil:
		_ = errors.Join(s.store.dir.Close(), s.store.dir.RemoveIfEmpty()) // there is nothing in it to lose
	case s.store.dir == nil:
		s.store.judge(true)
	case s.store.untouched && (end.BadInput() || s.halt != nil):
		s.store.saved = false // so a further repetition reads the run again
		s.store.judge(true)
		_ = s.store.dir.Close() // nothing was written
	default:
		end.Dir = s.store.dir.Path
		if !s.leaveOpen(result.OutcomeOf(end.Problems)) {
			_ = s.finish() // likewise
		}
	}
	end.Problems, end.Shortfalls = judge()
	return end
}
