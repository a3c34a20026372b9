package history

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// deepest bounds the search of a folder, which may have been named by mistake. YEAR/MONTH/DAY/SUITE fits.
const deepest = 5

var (
	benchmarkFile = regexp.MustCompile(`(?i)\.(txt|bench|out)(\.gz)?$`)
	digits        = regexp.MustCompile(`\d+`)
	serial        = regexp.MustCompile(`[0-9a-f]*\d[0-9a-f]*|[0-9a-f]{7,}`) // a number, or a commit
	dateLine      = regexp.MustCompile(`(?m)^\x{FEFF}?(?:# )?` + benchfile.KeyDate + `:(.*)$`)
)

// IsInput reports whether a file of this name in a folder would be read as a run.
func IsInput(path string) bool { return benchmarkFile.MatchString(path) }

// A finder walks the paths, and remembers those that gave no run.
type finder struct {
	seen             map[string]bool // by real path
	repeated, others []string
}

// find returns the runs at or below path, which is depth folders below one that the user named.
func (f *finder) find(path string, depth int) ([]Run, error) {
	info, err := os.Stat(path)
	dangling := depth > 0 && errors.Is(err, fs.ErrNotExist) // a link to a run that has been deleted
	if err != nil && !dangling {
		return nil, err
	}
	if dangling || depth > deepest || depth > 0 && !info.IsDir() && (!info.Mode().IsRegular() || !IsInput(path)) {
		f.others = append(f.others, path)
		return nil, nil
	}
	if name := filepath.Base(path); !info.IsDir() && (name == result.RunFile || name == benchfile.FileName) {
		return f.find(filepath.Dir(path), depth)
	}
	if f.met(path) {
		f.repeated = append(f.repeated, path)
		return nil, nil
	}
	if info.IsDir() && !holds(path, benchfile.FileName) && !holds(path, result.RunFile) {
		return f.folder(path, depth)
	}
	part, err := readPart(path, info.IsDir())
	if err != nil {
		return nil, err
	}
	// An empty file is a night that failed, and one with other text is no run.
	if !info.IsDir() && info.Size() > 0 && part.Lost == "" && len(part.Results)+len(part.Comments) == 0 {
		f.others = append(f.others, path)
		return nil, nil
	}
	return []Run{{Name: filepath.Clean(path), Parts: []Part{part}}}, nil
}

// met reports whether path has been visited, under any name.
func (f *finder) met(path string) bool {
	target, _ := filepath.EvalSymlinks(absolute(path)) // empty for a pipe
	path = cmp.Or(target, absolute(path))
	before := f.seen[path]
	f.seen[path] = true
	return before
}

func holds(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func readPart(path string, isDir bool) (Part, error) {
	if isDir && !holds(path, benchfile.FileName) {
		return lostPart(path, result.NoBenchFile), nil
	}
	file, err := benchfile.Read(path)
	if errors.Is(err, benchfile.ErrFailedRun) {
		return lostPart(path, result.GoTestFailed), nil
	}
	return Part{File: file}, err
}

// lostPart returns a part without results. It keeps any date, which says whether it is the latest.
func lostPart(path string, why result.Kind) Part {
	part := Part{File: benchfile.File{Source: path}, Lost: why}
	if holds(path, benchfile.FileName) {
		path = filepath.Join(path, benchfile.FileName)
	}
	text, _ := textfile.ReadAll(path, textfile.Benchmark) // a folder has no text, and so no date
	if date := dateLine.FindSubmatch(text); date != nil {
		part.Comments = []benchfile.Pair{{Key: benchfile.KeyDate, Value: string(date[1])}}
	}
	return part
}

// folder returns the runs in a folder by name, with night-9 before night-10, and links such as "latest" last.
func (f *finder) folder(path string, depth int) (runs []Run, err error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	key := func(entry os.DirEntry) string {
		padded := digits.ReplaceAllStringFunc(entry.Name(), func(n string) string { return fmt.Sprintf("%020s", n) })
		return fmt.Sprint(entry.Type()&os.ModeSymlink != 0, padded)
	}
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(key(a), key(b)) })
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") })
	others, repeated := len(f.others), len(f.repeated)
	pattern := func(entry os.DirEntry) string { return serial.ReplaceAllString(entry.Name(), "0") }
	found, series := make([][]Run, len(entries)), map[string]bool{}
	for i, entry := range entries {
		found[i], err = f.find(filepath.Join(path, entry.Name()), depth+1)
		if err != nil {
			return nil, err
		} else if len(found[i]) > 0 {
			series[pattern(entry)] = true
		}
	}
	for i, entry := range entries {
		// What is named like the runs beside it is a night that failed, whatever it holds.
		below := filepath.Join(path, entry.Name())
		if k := slices.Index(f.others, below); k >= 0 && series[pattern(entry)] && (entry.IsDir() || entry.Type().IsRegular()) {
			f.others = slices.Delete(f.others, k, k+1)
			found[i] = []Run{{Name: below, Parts: []Part{lostPart(below, result.NoResults)}}}
		}
		runs = append(runs, found[i]...)
	}
	if len(runs) == 0 && len(f.repeated) == repeated {
		f.others = append(f.others[:others], path)
	}
	return runs, nil
}

// nights joins the suites of each night: neighbours that lie in one folder, and of which no two measure the same.
func nights(runs []Run) (joined []Run) {
	for len(runs) > 0 {
		folder, n := filepath.Dir(runs[0].Name), 1
		for n < len(runs) && filepath.Dir(runs[n].Name) == folder {
			n++
		}
		if night := (Run{Name: folder}); n > 1 && disjoint(runs[:n]) {
			for _, run := range runs[:n] {
				night.Parts = append(night.Parts, run.Parts...)
			}
			joined = append(joined, night)
		} else {
			joined = append(joined, runs[:n]...)
		}
		runs = runs[n:]
	}
	return joined
}

func disjoint(runs []Run) bool {
	names := lo.FlatMap(runs, func(run Run, _ int) []string {
		return lo.UniqMap(run.Parts[0].Results, func(r benchfile.Result, _ int) string { return benchfile.TrimProcs(r.Name) })
	})
	return len(lo.FindDuplicates(names)) == 0
}
