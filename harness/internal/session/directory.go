package session

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// path returns where the run directory is.
func (s *Session) path() string {
	return filepath.Join(cmp.Or(s.Settings.Out, s.opts.Results), plain.FileName(s.opts.Suite))
}

// takeDirectory locks the run directory, and continues the run in it where that is wanted.
func (s *Session) takeDirectory() (err error) {
	path, previous := s.path(), s.opts.Previous
	s.opts.Previous = nil
	repeats := previous != nil && previous.saved && previous.dir.Path == path && len(settings.Diff(previous.Settings, s.Settings)) == 0
	if repeats && previous.leftOpen {
		s.dir, s.leftOpen, previous.leftOpen = previous.dir, true, false
	} else if err := previous.Finish(); err != nil {
		return err
	} else if s.dir, err = result.Lock(path); err != nil {
		return err
	}
	switch {
	case !s.dir.HoldsRun():
	case repeats:
		s.repeat(previous)
	case s.Settings.Resume:
		err = s.resume()
	default:
		err = fmt.Errorf("%s already holds a run, which is never overwritten: set another SLOBENCH_OUT, or SLOBENCH_RESUME=1 to finish that run", path)
	}
	if err != nil {
		return errors.Join(err, s.dir.Close())
	}
	return nil
}

// Amend says that a load has changed since it was measured, so that the next checkpoint keeps the change.
func (s *Session) Amend(l *result.Load) { s.amended = append(s.amended, l) }

// judge has the run judged as it stands, and stores that judgement in it.
func (s *Session) judge(ended bool) {
	if ended {
		s.run.Status = ""
	}
	wording.Store(verdict.Judge(s.run))
}

// save writes run.json and the files that follow from it alone.
func (s *Session) save() error {
	s.saved, s.amended, s.run.Updated = true, nil, time.Now()
	if s.unpruned {
		if err := s.dir.Prune(s.run); err != nil {
			return err
		}
		s.unpruned = false
	}
	return errors.Join(s.dir.Save(s.run), files.Update(s.dir.Path, s.run))
}

// keep puts on disk what has happened in a run that goes on, at a cost that does not grow with the run.
func (s *Session) keep() error {
	s.run.Updated = time.Now()
	if s.unpruned || s.dir.Due(s.run) {
		s.judge(false)
		return s.save()
	}
	wording.StoreNotes(s.run)
	defer func() { s.amended = nil }()
	return s.dir.Append(s.run, s.amended)
}

// checkpoint keeps the run so far. Results that cannot be kept are not worth measuring, so a failure halts the run.
func (s *Session) checkpoint() error {
	if s.untouched {
		return nil
	}
	if err := s.keep(); err != nil {
		return s.stop(problem(result.ResultsLost, err))
	}
	return nil
}

// leaveOpen hands the run on to the next repetition, if one is to come, and reports whether it did. That saves writing
// every report again for each. The first repetition does write them, since the next may turn out to start a run of its own.
// So does one that changes the outcome, so that no report says "passed" of a run that has failed.
func (s *Session) leaveOpen(outcome result.Outcome) bool {
	if result.Worse(s.published, outcome) != s.published || s.repetition+1 >= s.opts.Repetitions || s.opts.FailFast || s.halt != nil {
		return false
	}
	s.leftOpen = s.keep() == nil
	return s.leftOpen
}

// Finish completes a run that [Session.Close] left open for a repetition that will not come. For any other, or a nil s, it does nothing.
func (s *Session) Finish() error {
	if s == nil || !s.leftOpen {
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
	s.leftOpen = false
	s.judge(true)
	err := s.save()
	if err == nil {
		err = files.Finish(s.dir.Path, s.run)
	}
	lost := func(cause error) {
		s.Record(problem(result.ResultsLost, cause).Finding)
		s.judge(true)
	}
	if err != nil {
		lost(err)
		_ = s.save() // run.json may say "passed" by now; if this fails too, the exit status still tells
	}
	if errClose := s.dir.Close(); errClose != nil {
		err = errClose
		lost(err)
	}
	s.published = s.run.Status
	s.live.End(s.run, s.dir.Path)
	return err
}
