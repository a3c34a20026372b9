package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/slobench/slobench/harness/internal/record"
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
	var dirs []string
	for _, entry := range entries {
		if dir := filepath.Join(path, entry.Name()); holdsRun(dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, fmt.Errorf("%s is not a run directory: there is no %s in it or one level down", path, RunFile)
	}
	return dirs, nil
}

// Read reads a directory's run.json.
func Read(dir string) (*Run, error) {
	path := filepath.Join(dir, RunFile)
	data, err := os.ReadFile(path)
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
	return run, nil
}

// check refuses a run that the rest of the code could not rely on.
func (r *Run) check() error {
	for _, c := range r.Configs {
		if c == nil {
			return errors.New("a config is null")
		}
	}
	for i, l := range r.Loads {
		if l == nil || r.Config(l.Config) == nil {
			return fmt.Errorf("load %d belongs to no config", i+1)
		}
		if l.State == Completed && l.Summary == nil || l.Summary != nil && len(l.Summary.Tiers) != l.SLO.Tiers() {
			return fmt.Errorf("load %q lacks its summary", l.Name)
		}
	}
	return nil
}

// Records yields a directory's records in the order in which they ended, or one error.
// Each is valid only until the next.
func Records(dir string) iter.Seq2[*record.Request, error] {
	return func(yield func(*record.Request, error) bool) {
		path := filepath.Join(dir, RequestsFile)
		var r record.Request
		number := 0
		for line, err := range lines(path) {
			number++
			if !complete(line) && err == nil {
				return
			}
			if r = record.New(); err == nil {
				err = json.Unmarshal(line, &r)
			}
			if err != nil {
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

// lines yields a file's lines with their ends. A missing file has none.
func lines(path string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer f.Close()
		for in := bufio.NewReaderSize(f, 1<<16); ; {
			line, err := in.ReadBytes('\n')
			if errors.Is(err, io.EOF) {
				if len(line) > 0 {
					yield(line, nil)
				}
				return
			}
			if !yield(line, err) || err != nil {
				return
			}
		}
	}
}
