package session

import (
	"errors"
	"time"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A store keeps a run on disk as it grows.
type store struct {
	dir   *result.Dir // nil in a dry run
	run   *result.Run
	index *index

	amended   []*result.Load // the loads that have changed since the run was last kept
	saved     bool           // the directory holds this run
	unpruned  bool           // and records of loads that it no longer has
	untouched bool           // the run is resumed, and until it sends something its files stay as they were
	leftOpen  bool           // an earlier repetition, or this one once it is closed, has left the run for a later one to finish
	published result.Outcome // in the reports that an earlier repetition wrote; empty in the first
}

// hold takes a run, or takes it anew after loads were removed from it.
func (st *store) hold(run *result.Run) { st.run, st.index = run, newIndex(run) }

// judge has the run judged as it stands, and stores that judgement in it.
func (st *store) judge(ended bool) {
	if ended {
		st.run.Status = ""
	}
	wording.Store(verdict.Judge(st.run))
}

// save writes run.json and the files that follow from it alone.
func (st *store) save() error {
	st.saved, st.amended, st.run.Updated = true, nil, time.Now()
	if st.unpruned {
		if err := st.dir.Prune(st.run); err != nil {
			return err
		}
		st.unpruned = false
	}
	return errors.Join(st.dir.Save(st.run), files.Update(st.dir.Path, st.run))
}

// keep puts on disk what has happened in a run that goes on, at a cost that does not grow with the run.
func (st *store) keep() error {
	st.run.Updated = time.Now()
	if st.unpruned || st.dir.Due(st.run) {
		st.judge(false)
		return st.save()
	}
	wording.StoreNotes(st.run)
	defer func() { st.amended = nil }()
	return st.dir.Append(st.run, st.amended)
}
