package session

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/slobench/slobench/harness/internal/report/files"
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
func (s *Session) takeDirectory() error {
	path := s.path()
	dir, err := result.Lock(path)
	if err != nil {
		return err
	}
	s.dir = dir
	previous := s.opts.Previous
	switch {
	case !dir.HoldsRun():
	case previous != nil && previous.saved && previous.dir.Path == path && len(settings.Diff(previous.Settings, s.Settings)) == 0:
		s.repeat(previous)
	case s.Settings.Resume:
		err = s.resume()
	default:
		err = fmt.Errorf("%s already holds a run, which is never overwritten: set another SLOBENCH_OUT, or SLOBENCH_RESUME=1 to finish that run", path)
	}
	s.opts.Previous = nil
	if err != nil {
		return errors.Join(err, dir.Close())
	}
	return nil
}

// save writes run.json and the files that follow from it alone.
func (s *Session) save() error {
	s.saved, s.run.Updated, s.run.Best = true, time.Now(), verdict.BestOf(s.run)
	if s.unpruned {
		if err := s.dir.Prune(s.run); err != nil {
			return err
		}
		s.unpruned = false
	}
	return errors.Join(s.dir.Save(s.run), files.Update(s.dir.Path, s.run))
}

// checkpoint saves the run so far. Results that cannot be kept are not worth measuring, so a failure halts the run.
func (s *Session) checkpoint() error {
	if s.untouched {
		return nil
	}
	if err := s.save(); err != nil {
		return s.stop(undecided("cannot keep the results: %v", err))
	}
	return nil
}
