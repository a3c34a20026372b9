package result

import (
	"bufio"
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
	"time"

	"github.com/gofrs/flock"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// The files that this package writes.
const (
	RunFile      = "run.json"
	RequestsFile = "requests.jsonl"
	// PackedFile takes the place of a large RequestsFile once a scenario has ended. If both are there, it does not count.
	PackedFile = RequestsFile + ".gz"
	// DiscardedFile keeps the records of loads that a resumed run did again.
	DiscardedFile = "discarded.jsonl"

	lockFile = ".lock"
)

// Dir is a run directory that this process holds for writing.
type Dir struct {
	Path     string
	lock     *flock.Flock
	requests *os.File
	journal  *os.File
	// whole is what run.json holds, and kept is that with the journal. kept is nil if that is not known.
	whole, kept *mark
	extents     map[Key]extent // of the loads that were logged since requests.jsonl was opened
}

// An extent says where a load's records lie in requests.jsonl. Those of another may lie between them.
type extent struct {
	offset  int64
	records int
}

// Lock makes the directory if need be, and takes it for this process.
func Lock(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the run directory: %w; set SLOBENCH_OUT to a place that can be written", err)
	}
	d := &Dir{Path: path, lock: flock.New(filepath.Join(path, lockFile))}
	// Some network file systems have no locks. That must not prevent a run.
	if locked, err := d.lock.TryLock(); err == nil && (!locked || !d.holdsLockFile()) {
		_ = d.lock.Unlock() // it holds nothing of worth
		return nil, fmt.Errorf("another run is writing to %s; wait for it or set another SLOBENCH_OUT", path)
	}
	return d, nil
}

// holdsLockFile reports whether the locked file is still in the directory. A run that ends removes it, perhaps after this one opened it.
func (d *Dir) holdsLockFile() bool {
	locked, errLocked := d.lock.Stat()
	present, err := os.Stat(d.lock.Path())
	return errLocked == nil && err == nil && os.SameFile(locked, present)
}

// HoldsRun reports whether an earlier run has left anything in d.
func (d *Dir) HoldsRun() bool {
	return slices.ContainsFunc([]string{RunFile, RequestsFile, PackedFile, OutputsFile}, func(name string) bool {
		_, err := os.Stat(filepath.Join(d.Path, name))
		return err == nil
	})
}

// Save replaces run.json, after making sure that the records it speaks of are on disk.
func (d *Dir) Save(run *Run) error {
	if d.requests != nil {
		if err := d.requests.Sync(); err != nil {
			return err
		}
	}
	err := d.writeRun(run)
	if err == nil && d.requests == nil {
		err = d.unpack()
	}
	if err == nil && d.requests == nil {
		d.requests, err = os.OpenFile(filepath.Join(d.Path, RequestsFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
		d.extents = map[Key]extent{}
	}
	if err == nil {
		d.kept = d.whole
	}
	return err
}

// writeRun replaces run.json, and then removes the journal, all of which that now holds.
func (d *Dir) writeRun(run *Run) error {
	if d.whole != nil && run.Updated.Equal(d.whole.updated) { // a journal tells its run.json by that time
		run.Updated = run.Updated.Add(time.Nanosecond)
	}
	d.kept = nil
	err := WriteFile(filepath.Join(d.Path, RunFile), func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		enc.SetEscapeHTML(false)
		return enc.Encode(run)
	})
	if err != nil {
		return err
	}
	d.whole, err = markOf(run), closeFile(&d.journal)
	_ = os.Remove(filepath.Join(d.Path, JournalFile)) // one that stays is passed over, and later overwritten
	return err
}

// closeFile closes a file if it is open, and forgets it.
func closeFile(f **os.File) error {
	if *f == nil {
		return nil
	}
	defer func() { *f = nil }()
	return (*f).Close()
}

// Close releases d.
func (d *Dir) Close() error {
	err := errors.Join(closeFile(&d.requests), closeFile(&d.journal))
	if d.lock.Locked() {
		_ = os.Remove(d.lock.Path()) // to be tidy; once unlocked, the file may be another run's
	}
	return errors.Join(err, d.lock.Unlock())
}

// RemoveIfEmpty removes a closed directory in which no run was saved.
func (d *Dir) RemoveIfEmpty() error {
	if d.HoldsRun() {
		return nil
	}
	return os.Remove(d.Path)
}

// A Log appends one load's records to requests.jsonl.
type Log struct {
	dir *Dir
	enc *json.Encoder
	sum hash.Hash
	extent
}

// NewLog returns the log for a load. The run must have been saved.
func (d *Dir) NewLog() *Log {
	sum := sha256.New()
	enc := json.NewEncoder(io.MultiWriter(d.requests, sum))
	enc.SetEscapeHTML(false)
	offset, _ := d.requests.Seek(0, io.SeekEnd) // if it fails, its records are sought from the start
	return &Log{d, enc, sum, extent{offset: offset}}
}

// Append writes r unbuffered, so that it outlives the process.
func (l *Log) Append(r *record.Request) error {
	l.records++
	l.dir.extents[KeyOf(r)] = l.extent
	return l.enc.Encode(r)
}

// Sum returns the hash of what was appended.
func (l *Log) Sum() string { return hex.EncodeToString(l.sum.Sum(nil)) }

// WriteFile replaces a file atomically: a reader, or a crash, finds the old content or the new.
func WriteFile(path string, write func(io.Writer) error) error {
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	f, err := os.Create(temp)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	buffered := bufio.NewWriter(f)
	if err := errors.Join(write(buffered), buffered.Flush(), f.Sync(), f.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(temp, path)
}
