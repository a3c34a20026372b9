package session

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/benchfile"
	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/surface"
)

const (
	summaryFile  = "summary.md"
	baselineFile = "baseline.txt" // the other side of a comparison between two live endpoints
)

// path returns where the run directory is.
func (s *Session) path() string {
	return filepath.Join(cmp.Or(s.Settings.Out, s.opts.Results), plain.FileName(s.opts.Suite))
}

// takeDirectory locks the run directory, and continues the run in it where that is wanted.
func (s *Session) takeDirectory() error {
	path := s.path()
	dir, err := store.Lock(path)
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
func (s *Session) save(ranking *surface.Surface) error {
	s.saved, s.run.Updated = true, time.Now()
	var own, baseline []*store.Load
	for _, l := range s.run.Loads {
		if s.run.Config(l.Config).Baseline {
			baseline = append(baseline, l)
		} else {
			own = append(own, l)
		}
	}
	err := errors.Join(s.dir.Save(s.run), s.saveBench(benchfile.FileName, own), s.write(summaryFile, func(w io.Writer) error {
		_, err := io.WriteString(w, report.Markdown(s.run, ranking))
		return err
	}))
	if len(baseline) > 0 {
		err = errors.Join(err, s.saveBench(baselineFile, baseline))
	}
	return err
}

func (s *Session) saveBench(name string, loads []*store.Load) error {
	f := report.Bench(s.run, loads)
	status := s.run.Status
	if slices.ContainsFunc(s.run.Configs, func(c *store.Config) bool { return c.Error != "" }) {
		status = store.Interrupted // a server was lost, and with it the worst trials: the gate must refuse the rest
	}
	f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyStatus, Value: string(status)})
	return s.write(name, func(w io.Writer) error { return benchfile.Write(w, f) })
}

func (s *Session) write(name string, write func(io.Writer) error) error {
	return store.WriteFile(filepath.Join(s.dir.Path, name), write)
}

// checkpoint saves the run so far. Results that cannot be kept are not worth measuring, so a failure halts the run.
func (s *Session) checkpoint() error {
	if err := s.save(nil); err != nil {
		return s.stop(undecided("cannot keep the results: %v", err))
	}
	return nil
}

// Bench returns one load in the Go benchmark format.
func (s *Session) Bench(l *store.Load) benchfile.File { return report.Bench(s.run, []*store.Load{l}) }
