package session

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// path returns where the run directory is.
func (s *Session) path() string { return runPath(s.Settings, s.opts) }

func runPath(set settings.Settings, opts Options) string {
	return filepath.Join(cmp.Or(set.Out, opts.Results), plain.FileName(opts.Suite))
}

// takeDirectory locks the run directory, and continues the run in it where that is wanted.
func (s *Session) takeDirectory() (err error) {
	path, previous := s.path(), s.opts.Previous
	s.opts.Previous = nil
	repeats := previous != nil && previous.store.saved && previous.store.dir.Path == path &&
		len(settings.Diff(previous.Settings, s.Settings)) == 0
	if repeats && previous.store.leftOpen {
		s.store.dir, s.store.leftOpen, previous.store.leftOpen = previous.store.dir, true, false
	} else {
		if err := previous.Finish(); err != nil {
			return err
		}
		s.store.dir, err = result.Lock(path)
		if err != nil {
			return err
		}
	}
	switch {
	case !s.store.dir.HoldsRun():
	case repeats:
		s.repeat(previous)
	case s.Settings.Resume:
		err = s.resume()
	default:
		err = fmt.Errorf("%s already holds a run, which is never overwritten: set another SLOBENCH_OUT, "+
			"or SLOBENCH_RESUME=1 to finish that run", path)
	}
	if err != nil {
		return errors.Join(err, s.store.dir.Close())
	}
	return nil
}

// Amend says that a load has changed since it was measured, so that the next checkpoint keeps the change.
func (s *Session) Amend(l *result.Load) { s.store.amended = append(s.store.amended, l) }

// checkpoint keeps the run so far. Results that cannot be kept are not worth measuring, so a failure halts the run.
func (s *Session) checkpoint() error {
	if s.store.untouched {
		return nil
	}
	if err := s.store.keep(); err != nil {
		return s.stop(problem(result.ResultsLost, err))
	}
	return nil
}

// leaveOpen hands the run on to the next repetition, if one is to come, and reports whether it did. That saves writing
// every report again for each. The first repetition does write them, since the next may turn out to start a run of its own.
// So does one that changes the outcome, so that no report says "passed" of a run that has failed.
func (s *Session) leaveOpen(outcome result.Outcome) bool {
	changed := result.Worse(s.store.published, outcome) != s.store.published
	if changed || s.repetition+1 >= s.opts.Repetitions || s.opts.FailFast || s.halt != nil {
		return false
	}
	s.store.leftOpen = s.store.keep() == nil
	return s.store.leftOpen
}

// Finish completes a run that [Session.Close] left open for a repetition that will not come. For any other, or a nil s, it does nothing.
func (s *Session) Finish() error {
	if s == nil || !s.store.leftOpen {
		return nil
	}
	if err := s.finish(); err != nil {
		return problem(result.ResultsLost, err)
	}
	return nil
}

// finish has the run judged, writes the last files, releases the directory and prints the summary.
// It records what went wrong in that, and returns it.
func (s *Session) finish() error {
	s.store.leftOpen = false
	s.store.judge(true)
	err := s.store.save()
	if err == nil {
		err = files.Finish(s.store.dir.Path, s.run)
	}
	if err == nil && s.run.Status != result.Interrupted { // that must end at once
		const large = 64 << 20
		if err := s.store.dir.Pack(s.run, large); err != nil {
			s.live.Say("The records stay uncompressed: " + err.Error())
		}
	}
	lost := func(cause error) {
		s.Record(problem(result.ResultsLost, cause).Finding)
		s.store.judge(true)
	}
	if err != nil {
		lost(err)
		_ = s.store.save() // run.json may say "passed" by now; if this fails too, the exit status still tells
	}
	if errClose := s.store.dir.Close(); errClose != nil {
		err = errClose
		lost(err)
	}
	s.store.published = s.run.Status
	s.live.End(s.run, s.store.dir.Path)
	return err
}
