package result

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// Find returns the run directories at path: itself if it holds a run.json (or
// is one), and otherwise those one level down, as under SLOBENCH_OUT.
func Find(path string) ([]string, error) {
	if filepath.Base(path) == RunFile {
		path = filepath.Dir(path)
	}
	holdsRun := func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, RunFile))
		return err == nil
	}
	if holdsRun(path) {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	dirs := plain.Each(entries, func(entry os.DirEntry) string { return filepath.Join(path, entry.Name()) })
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return !holdsRun(dir) })
	if len(dirs) == 0 {
		return nil, fmt.Errorf("%s is not a run directory: there is no %s in it or one level down", path, RunFile)
	}
	return dirs, nil
}

// Read reads a directory's run.json, with what the journal of a run that has not ended adds to it.
func Read(dir string) (*Run, error) {
	// The journal goes first: if the run is saved meanwhile, run.json then holds all that it did.
	journal, errJournal := readJournal(dir)
	path := filepath.Join(dir, RunFile)
	data, err := textfile.ReadAll(path, textfile.Run)
	if err != nil {
		return nil, err
	}
	var head struct{ Schema string }
	if err := json.Unmarshal(data, &head); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if head.Schema != Schema {
		hint := "slobench did not write it"
		if strings.HasPrefix(head.Schema, "slobench-run-") {
			hint = "a newer slobench wrote it"
		}
		return nil, fmt.Errorf("%s has schema %q, not %q: %s", path, head.Schema, Schema, hint)
	}
	run := new(Run)
	if err := errors.Join(json.Unmarshal(data, run), run.check()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if errJournal != nil {
		return nil, errJournal
	}
	run.replay(journal)
	if err := run.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, JournalFile), err)
	}
	run.upgrade()
	return run, nil
}

// A Source is a run with its records.
type Source struct {
	Run  *Run
	Path string // its directory, or the file that it was read from
	// Records yields them in any order, or one error. Each is valid only until the next.
	Records iter.Seq2[*record.Request, error]
}

// Open reads the run in a directory.
func Open(dir string) (Source, error) {
	run, err := Read(dir)
	return Source{run, dir, Records(dir)}, err
}

// check refuses a run that the rest of the code could not rely on.
func (r *Run) check() error {
	if slices.Contains(r.Configs, nil) {
		return errors.New("a config is null")
	}
	for i, l := range r.Loads {
		if l == nil || r.Config(l.Config) == nil {
			return fmt.Errorf("load %d belongs to no config", i+1)
		}
		if l.State == Completed && l.Summary == nil || l.Summary != nil && len(l.Summary.Tiers) != len(l.SLO.AllTiers()) {
			return fmt.Errorf("load %q lacks its summary", l.Name)
		}
	}
	return nil
}

// The limits of requests.jsonl.
const (
	longestRecord = 512 << 20  // twice the longest stream, since a record can hold its reply
	mostArrivals  = 32_000_000 // in one load: as many as a trace may have rows
)

// Records yields a directory's records in the order in which they ended, or one error.
// Each is valid only until the next.
func Records(dir string) iter.Seq2[*record.Request, error] { return recordsFrom(dir, 0) }

// RecordsOf is [Records] for one load. If d has logged it, the rest of the file is not read.
func (d *Dir) RecordsOf(key Key) iter.Seq2[*record.Request, error] {
	return func(yield func(*record.Request, error) bool) {
		at, found := d.extents[key], 0
		for r, err := range recordsFrom(d.Path, at.offset) {
			if err == nil && KeyOf(r) != key {
				continue
			}
			found++
			if !yield(r, err) || found == at.records {
				return
			}
		}
	}
}

func recordsFrom(dir string, offset int64) iter.Seq2[*record.Request, error] {
	return func(yield func(*record.Request, error) bool) {
		path := filepath.Join(dir, RequestsFile)
		var r record.Request
		number := 0
		for line, err := range lines(path, offset) {
			number++
			if !complete(line) && err == nil {
				return
			}
			r = record.New()
			if err == nil {
				err = json.Unmarshal(line, &r)
			}
			if err == nil && (r.Index < 0 || r.Index >= mostArrivals) {
				err = fmt.Errorf("the index %d is that of no request: a load has from 0 to %d", r.Index, mostArrivals-1)
			}
			if err != nil {
				if offset > 0 {
					path = fmt.Sprintf("%s from byte %d", path, offset)
				}
				yield(nil, fmt.Errorf("%s:%d: %w", path, number, err))
				return
			}
			if !yield(&r, nil) {
				return
			}
		}
	}
}

// complete reports whether a line was written whole. A killed run may leave the last one torn.
func complete(line []byte) bool { return len(line) > 0 && line[len(line)-1] == '\n' }

// lines yields a file's lines from an offset on, with their ends, each valid only until the next. A missing file has none.
func lines(path string, offset int64) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		f, err := openFrom(path, offset)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer f.Close()
		in := bufio.NewScanner(f)
		in.Buffer(make([]byte, 64<<10), longestRecord)
		in.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			n, _, err := bufio.ScanLines(data, atEOF)
			if n == 0 {
				return 0, nil, err
			}
			return n, data[:n], err
		})
		for in.Scan() && in.Err() == nil { // a line that an error cut short must not pass for a torn one
			if !yield(in.Bytes(), nil) {
				return
			}
		}
		err = in.Err()
		if errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("a line holds more than %d MiB of text, the limit for a record in %s", longestRecord>>20, filepath.Base(path))
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
