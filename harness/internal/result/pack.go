package result

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// HasRecords reports whether a directory has a file of records.
func HasRecords(dir string) bool {
	return slices.ContainsFunc([]string{RequestsFile, PackedFile}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// Pack replaces the records of a scenario that has ended with [PackedFile], if they have at least so many bytes.
// Being killed meanwhile is harmless.
func (d *Dir) Pack(run *Run, least int64) error {
	path := filepath.Join(d.Path, RequestsFile)
	info, err := os.Stat(path)
	if err != nil || info.Size() < least || !slices.ContainsFunc(run.Loads, func(l *Load) bool { return l.Phase != nil }) {
		return err
	}
	err = WriteFile(filepath.Join(d.Path, PackedFile), func(w io.Writer) error {
		packed := gzip.NewWriter(w)
		return errors.Join(copyRecords(packed, path), packed.Close())
	})
	if err := errors.Join(err, closeFile(&d.requests)); err != nil {
		return err
	}
	return os.Remove(path)
}

// unpack undoes [Dir.Pack], so that records can be added.
func (d *Dir) unpack() error {
	path, packed := filepath.Join(d.Path, RequestsFile), filepath.Join(d.Path, PackedFile)
	if _, err := os.Stat(packed); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := WriteFile(path, func(w io.Writer) error { return copyRecords(w, path) }); err != nil {
		return err
	}
	return os.Remove(packed)
}

func copyRecords(w io.Writer, path string) error {
	f, err := openFrom(path, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// openFrom opens a file, or else its packed form, at an offset in its text.
func openFrom(path string, offset int64) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err == nil {
		_, _ = f.Seek(offset, io.SeekStart) // if it fails, the records are sought from the start
		return f, nil
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, err = os.Open(path + filepath.Ext(PackedFile))
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(f)
	if err == nil {
		_, err = io.CopyN(io.Discard, text, offset)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s is damaged: %w", f.Name(), err), f.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{text, f}, nil
}
