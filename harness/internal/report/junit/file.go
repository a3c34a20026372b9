package junit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
)

// A File is the path of a JUnit file. The empty one stores nothing.
type File string

// Claim makes sure that f can be written before anything is measured. Until [File.Store] replaces it, f
// holds a test that did not end, so that a process which is killed leaves neither an old pass nor nothing.
func (f File) Claim(unended document.Suite) error {
	if f == "" {
		return errors.New("the name of the JUnit file is empty")
	}
	if info, err := os.Lstat(string(f)); err == nil && (!info.Mode().IsRegular() || !f.replaceable()) {
		return fmt.Errorf("%s exists and is not a JUnit file; name another", f)
	}
	return f.Store(unended)
}

func (f File) replaceable() bool {
	file, err := os.Open(string(f))
	if err != nil {
		return false
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 1024))
	return err == nil && (len(head) == 0 || bytes.Contains(head, []byte("<testsuite")))
}

// Store replaces f, and makes its folder if need be.
func (f File) Store(suites ...document.Suite) error {
	if f == "" {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(string(f)), 0o755)
	if err == nil {
		err = result.WriteFile(string(f), func(w io.Writer) error { return Write(w, suites...) })
	}
	if err != nil {
		return fmt.Errorf("cannot write the JUnit file %s: %w", f, err)
	}
	return nil
}
