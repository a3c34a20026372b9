package session

import (
	"errors"
	"maps"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Ending is how a session ended.
type Ending struct {
	Status   result.Outcome   // of the whole run; empty if the suite was skipped
	Troubled bool             // this session had a problem, as opposed to an earlier repetition
	Problems []result.Problem // those that only Close has found
	Dirs     []string         // the run directory, if one was written
}

// OwnFailure is all that can be said of a failure on a plain test.
const OwnFailure = "the test failed; see its output"

// Conclude judges what this session was asked for, and records and returns the problems that are new.
func (s *Session) Conclude() []result.Problem {
	return s.conclude("", s.ledger.trials(slices.Collect(maps.Keys(s.visited))...), func(key result.Key) bool { return s.visited[key] })
}

func (s *Session) conclude(prefix string, among []*result.Load, counts func(result.Key) bool) (fresh []result.Problem) {
	if s.Halted() != nil { // its loads are incomplete, and the halt says why
		return nil
	}
	part := *s.run
	part.Loads = slices.DeleteFunc(slices.Clone(among), func(l *result.Load) bool { return !counts(keyOf(l)) })
	part.Capacity = slices.DeleteFunc(slices.Clone(part.Capacity), func(c result.Capacity) bool { return !counts(searchKey(c.Config, c.Trial)) })
	if prefix == "" { // they are recorded as they happen, or belong to an earlier repetition
		part.Assertions = nil
	}
	part.Configs = slices.Clone(part.Configs)
	for i, c := range part.Configs {
		if !counts(result.Key{Config: c.Name}) {
			part.Configs[i] = &result.Config{Name: c.Name, Baseline: c.Baseline} // without the error of an earlier try
		}
	}
	for _, p := range verdict.Run(&part) {
		if !s.Recorded(p) && !s.Recorded(result.Problem{Status: p.Status, Text: prefix + p.Text}) {
			fresh = append(fresh, result.Problem{Status: p.Status, Text: s.Record(p.Status, prefix+p.Text)})
		}
	}
	return fresh
}

// keyOf returns the key under which a load was asked for: for a probe, that of its search.
func keyOf(l *result.Load) result.Key {
	if l.Probe {
		return searchKey(l.Config, l.Trial)
	}
	return l.Key()
}

// overlooked returns what is wrong with a resumed run once the parts count that were not
// asked for again. A narrower -run or -count must not turn a failed run into a pass.
func (s *Session) overlooked() []result.Problem {
	if slices.ContainsFunc(s.run.Loads, func(l *result.Load) bool { return !s.visited[keyOf(l)] }) {
		s.run.Assertions = plain.AppendNew(s.run.Assertions, s.asserted...) // the test has not seen all that it failed on
	}
	among := s.run.Loads
	if s.repetition > 0 { // the first has judged the trials that this one did not touch
		var keys []result.Key
		for key := range s.visited {
			for _, c := range s.run.Configs {
				keys = append(keys, result.Key{Config: c.Name, Trial: key.Trial})
			}
		}
		among = s.ledger.trials(keys...)
	}
	return s.conclude("before the run was resumed, ", among, func(key result.Key) bool {
		unasked := s.trials[result.Key{Config: key.Config, Load: key.Load}] == 0 || key.Trial > s.opts.Repetitions
		return s.visited[key] || unasked
	})
}

// Close ends the run: it settles the status, writes the last files and prints
// the summary. testFailed says that the caller has seen a failure of its own.
//
// It may leave all that to a later repetition. If that does not come, the caller calls [Session.Finish].
func (s *Session) Close(testFailed bool) Ending {
	end := Ending{Problems: s.Conclude()}
	found := func(status result.Outcome, text string) {
		if !s.Recorded(result.Problem{Status: status, Text: text}) {
			end.Problems = append(end.Problems, result.Problem{Status: status, Text: s.Record(status, text)})
		}
		s.run.Status = s.ledger.status
	}
	if halt, ok := errors.AsType[*Error](s.Halted()); ok {
		found(halt.Status, halt.Text)
		s.refused = s.refused || halt.BadInput
	}
	if s.Settings.Resume {
		end.Problems = append(end.Problems, s.overlooked()...)
	}
	for _, release := range s.release {
		release()
	}
	switch {
	case len(s.problems) > 0:
	case testFailed:
		s.TestFailed(OwnFailure)
	case s.skipped && s.measured == 0:
		if s.leftOpen { // by an earlier repetition
			end.Problems = append(end.Problems, s.finish()...)
		} else if s.dir != nil {
			_ = errors.Join(s.dir.Close(), s.dir.RemoveIfEmpty()) // there is nothing in it to lose
		}
		return end
	case s.measured == 0:
		found(result.Invalid, "nothing was measured: check that the -run or -bench pattern selects a load, and that at least one load was valid")
	}

	s.run.Status = s.ledger.status
	if s.refused && s.untouched {
		_ = s.dir.Close() // nothing was written
	} else if s.dir != nil {
		if !s.leaveOpen() {
			end.Problems = append(end.Problems, s.finish()...)
		}
		end.Dirs = []string{s.dir.Path}
	}
	end.Status, end.Troubled = s.ledger.status, len(s.problems) > 0
	return end
}
