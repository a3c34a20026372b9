package result

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Rewind takes run back to the loads that reached a verdict, so that the rest can be done again and no request counts twice.
// It checks that their records are whole, and changes no file: [Dir.Prune] does that.
func (d *Dir) Rewind(run *Run) error {
	for _, l := range run.Loads {
		if l.State != Stopped || l.Summary == nil || l.Phase != nil { // a scenario may be meant to meet a server that is down
			continue
		}
		c := run.Config(l.Config)
		// An interruption may have come before the check that would have found the server gone.
		if i := slices.IndexFunc(l.Summary.Failures, func(f Failure) bool { return f.Kind == record.Refused }); i >= 0 && c.Error == "" {
			c.Error = "the server refused connections: " + l.Summary.Failures[i].Example
		}
		if c.Error != "" {
			c.Died, c.Error = true, fmt.Sprintf("before the run was resumed, at %s: %s", l.Name, c.Error)
		}
	}
	run.Status, run.Problems = Running, nil
	if run.Gate != nil && run.Gate.Outcome != Failed { // a failure stands, even under another budget
		run.Gate = nil
	}
	for _, c := range run.Configs {
		if c.Baseline { // losing it showed nothing about the candidate, so it gets another try
			c.Error, c.Died = "", false
		}
	}
	run.Events = slices.DeleteFunc(run.Events, func(f Finding) bool {
		return !f.IsNote() && f.Kind != MayHaveDied || f.Kind == Capped || f.Kind == Reused
	})
	run.Capacity = slices.DeleteFunc(run.Capacity, func(c Capacity) bool { return c.Capped })
	unfinished := map[Key]bool{}
	for _, l := range run.Loads {
		if l.Phase != nil && (!l.Decided() || l.Verdict() == Unproven) && !run.Forgone(l) {
			unfinished[Key{Config: l.Config, Trial: l.Trial}] = true
		}
	}
	run.Loads = slices.DeleteFunc(run.Loads, func(l *Load) bool {
		if l.Phase != nil { // a scenario is kept or redone as a whole
			return unfinished[Key{Config: l.Config, Trial: l.Trial}]
		}
		if l.Probe { // and so is a search
			return !slices.ContainsFunc(run.Capacity, func(c Capacity) bool { return c.Config == l.Config && c.Trial == l.Trial })
		}
		return !l.Decided() || l.Verdict() == Unproven || l.Summary.Failed == l.Summary.Requests && run.Config(l.Config).Baseline
	})
	return sift(filepath.Join(d.Path, RequestsFile), run.Loads, io.Discard, io.Discard)
}

// Reopen forgets the searches that found no answer within their budget, so that a resumed run with a larger one repeats them.
func (r *Run) Reopen() {
	r.Capacity = slices.DeleteFunc(r.Capacity, func(c Capacity) bool {
		return c.BudgetSpent && !c.Dropped && (c.Rate == 0 || c.Required == Undecided)
	})
}

// Prune saves run, and moves the records of loads that it no longer has to [DiscardedFile].
// Being killed part of the way through is harmless.
func (d *Dir) Prune(run *Run) error {
	// run.json goes first: it must never list a load whose records are gone.
	if err := errors.Join(d.writeRun(run), closeFile(&d.requests)); err != nil {
		return err
	}
	discarded, err := os.OpenFile(filepath.Join(d.Path, DiscardedFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	path := filepath.Join(d.Path, RequestsFile)
	return errors.Join(WriteFile(path, func(w io.Writer) error { return sift(path, run.Loads, w, discarded) }), discarded.Close())
}

// sift copies each line of a file to kept or discarded, and checks that the loads have all their records.
func sift(path string, loads []*Load, kept, discarded io.Writer) error {
	sums := lo.SliceToMap(loads, func(l *Load) (Key, hash.Hash) { return l.Key(), sha256.New() })
	for line, err := range lines(path, 0) {
		if err != nil {
			return err
		}
		var key Key
		if complete(line) && json.Unmarshal(line, &key) == nil && sums[key] != nil {
			_, err = io.MultiWriter(kept, sums[key]).Write(line)
		} else {
			_, err = fmt.Fprintf(discarded, "%s\n", bytes.TrimSuffix(line, []byte("\n")))
		}
		if err != nil {
			return err
		}
	}
	for _, l := range loads {
		if (l.RecordsHash != "" || l.Summary != nil) && hex.EncodeToString(sums[l.Key()].Sum(nil)) != l.RecordsHash {
			return fmt.Errorf("cannot resume: the records of %s/%s are not those that %s describes", l.Config, l.Name, RunFile)
		}
	}
	return nil
}
