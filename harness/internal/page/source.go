package page

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/surface"
)

// A Source is a run, a run with its surface, or a surface alone.
type Source struct {
	Run *store.Run
	// Path is the run's directory, whose records are streamed, or the file of a surface alone.
	// Only its last elements are shown, to tell overlaid sources apart.
	Path    string
	Surface *surface.Surface // already judged
	// GPUHourPrice, if above 0, replaces the price in the run's settings.
	GPUHourPrice float64
}

// Read returns the sources at path: a run directory or its run.json, the parent of run directories, or a surface.
func Read(path string) ([]Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() && filepath.Base(path) != store.RunFile {
		return readSurface(path)
	}
	dirs, err := store.Find(path)
	if err != nil {
		if alone, surfaceErr := readSurface(filepath.Join(path, surface.FileName)); !errors.Is(surfaceErr, fs.ErrNotExist) && info.IsDir() {
			return alone, surfaceErr
		}
		return nil, err
	}
	sources := make([]Source, len(dirs))
	for i, dir := range dirs {
		if sources[i], err = readRun(dir); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func readSurface(path string) ([]Source, error) {
	s, err := surface.Read(path)
	if err != nil {
		return nil, err
	}
	return []Source{{Path: path, Surface: s}}, nil
}

func readRun(dir string) (Source, error) {
	run, err := store.Read(dir)
	if err != nil {
		return Source{}, err
	}
	source := Source{Run: run, Path: dir}
	// A run that is going on, or was cut short, may lie beside the surface of an earlier attempt.
	if run.Status == store.Running || run.Status == store.Interrupted {
		return source, nil
	}
	if source.Surface, err = surface.Read(filepath.Join(dir, surface.FileName)); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return source, err
}
