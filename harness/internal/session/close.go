package session

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/slobench/slobench/harness/internal/page"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/surface"
)

// Past this many requests, reading them back would keep an interrupted run from ending within two seconds.
const quickRequests = 20_000

// Ending is how a session ended.
type Ending struct {
	Status   store.Status    // of the whole run; empty if the suite was skipped
	Troubled bool            // this session had a problem, as opposed to an earlier repetition
	Problems []store.Problem // those that only Close has found
	Dirs     []string        // the run directory, if one was written
}

// Close ends the run: it settles the status, writes the last files and prints
// the summary. testFailed says that the caller has seen a failure of its own.
func (s *Session) Close(testFailed bool) Ending {
	var end Ending
	found := func(status store.Status, text string) {
		if !slices.Contains(s.problems, store.Problem{Status: status, Text: text}) {
			end.Problems = append(end.Problems, store.Problem{Status: status, Text: s.Record(status, text)})
		}
	}
	if halt, ok := errors.AsType[*Error](s.Halted()); ok {
		found(halt.Status, halt.Text)
	}
	if s.Settings.Resume && len(s.problems) == 0 {
		for _, p := range s.overlooked() {
			found(p.Status, p.Text)
		}
	}
	for _, release := range s.release {
		release()
	}
	switch {
	case len(s.problems) > 0:
	case testFailed:
		s.Record(store.Failed, "the test failed; see its output")
	case s.skipped && s.measured == 0:
		if s.dir != nil {
			_ = errors.Join(s.dir.Close(), s.dir.RemoveIfEmpty()) // there is nothing in it to lose
		}
		return end
	case s.measured == 0:
		found(store.Invalid, "nothing was measured: check that the -run or -bench pattern selects a load")
	}

	s.run.Status = s.status()
	if s.dir != nil {
		lost := func(err error) {
			found(store.Invalid, "cannot keep the results: "+err.Error())
			s.run.Status = s.status()
		}
		ranking, err := s.finishFiles()
		if err != nil {
			lost(err)
			_ = s.save(nil) // run.json may say "passed" by now; if this fails too, the exit status still tells
		}
		if err := s.dir.Close(); err != nil {
			lost(err)
		}
		s.printSummary(ranking)
		end.Dirs = []string{s.dir.Path}
	}
	end.Status, end.Troubled = s.run.Status, len(s.problems) > 0
	return end
}

func (s *Session) status() store.Status {
	status := store.Passed
	for _, p := range s.run.Problems {
		status = store.Worse(status, p.Status)
	}
	return status
}

// finishFiles writes the final state, and then the files that need the records to be read back.
func (s *Session) finishFiles() (*surface.Surface, error) {
	if err := s.save(nil); err != nil {
		return nil, err
	}
	requests := 0
	for _, l := range s.run.Loads {
		if l.Summary != nil {
			requests += l.Summary.Requests
		}
	}
	if s.run.Status == store.Interrupted && requests > quickRequests {
		return nil, nil
	}
	var ranking *surface.Surface
	if s.profile.surface && !slices.ContainsFunc(s.run.Loads, s.offContract) {
		var err error
		if ranking, err = report.Surface(s.run, s.dir.Path); err != nil {
			return nil, err
		}
		if err := errors.Join(s.write(surface.FileName, ranking.Write), s.save(ranking)); err != nil {
			return nil, err
		}
	}
	return ranking, s.write(page.FileName, func(w io.Writer) error {
		return page.Write(w, page.Source{Run: s.run, Path: s.dir.Path, Surface: ranking})
	})
}

// offContract reports whether a load departs from the settings, which a surface states as its contract.
func (s *Session) offContract(l *store.Load) bool {
	return l.Class != nil || l.SLO.String() != s.Settings.SLO.String() || !slices.Contains(s.Settings.Rates, l.Rate)
}

func (s *Session) printSummary(ranking *surface.Surface) {
	path := s.dir.Path
	if cwd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(cwd, path); err == nil && filepath.IsLocal(rel) {
			path = rel
		}
	}
	if s.opts.Console.Benchmark { // its result lines are its table
		for _, line := range slices.Concat(report.Remarks(s.run, s.run.Loads, false), s.run.Notes, []string{"Results: " + path}) {
			s.say(line)
		}
		return
	}
	s.opts.Console.Print(report.Text(s.run, ranking, path))
}
