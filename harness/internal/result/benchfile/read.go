package benchfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchunit"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// FileName is what a run directory calls its benchmark file.
const FileName = "bench.txt"

var (
	// failureLine is what go test prints when a benchmark fails, panics or is killed.
	failureLine = regexp.MustCompile(`^(Benchmark\S*)?\s*--- FAIL|^FAIL(\s|$)|^(Benchmark\S*\s+)?(panic|signal|fatal error): `)
	// harmlessLine only looks like a result: prose, or a benchmark that was skipped.
	harmlessLine = regexp.MustCompile(`^Benchmark(\p{Ll}|[\s:]|\S*\s+--- SKIP)|^Unit [^=]*$`)
)

// Read reads a benchmark file, or a run directory: its bench.txt, or else all
// those one level down. Units are normalized as by benchstat, so that ns/op
// becomes sec/op. It refuses a file that has lost a trial, to a failure or to a
// broken line, because the missing sample is likely to be the worst.
func Read(path string) (File, error) {
	paths := find(path)
	if paths == nil {
		return File{}, fmt.Errorf("%s is not a run directory: it has no %s, nor has any folder directly in it", path, FileName)
	}
	var files []File
	for _, path := range paths {
		data, err := textfile.ReadAll(path, textfile.Benchmark)
		if err != nil {
			return File{}, err
		}
		f, err := parse(path, data)
		if err != nil {
			return File{}, err
		}
		f.upgrade()
		files = append(files, f)
	}
	SeparateStarts(files)
	all := File{Source: path}
	for _, f := range files {
		all.Append(f)
	}
	return all, nil
}

// find returns the benchmark files of a folder, or path itself if it is no folder.
func find(path string) []string {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}
	}
	names, _ := fs.Glob(os.DirFS(path), FileName) // only a malformed pattern is an error
	if names == nil {
		names, _ = fs.Glob(os.DirFS(path), "*/"+FileName)
	}
	return plain.Each(names, func(name string) string { return filepath.Join(path, name) })
}

func parse(path string, data []byte) (File, error) {
	data = bytes.ReplaceAll(data, []byte("\n\uFEFF"), []byte("\n")) // joined files have a byte order mark each
	lines := strings.Split(string(data), "\n")
	comments, starts, err := scanLines(path, lines)
	if err != nil {
		return File{}, err
	}
	f := File{Comments: comments}
	reader := benchfmt.NewReader(bytes.NewReader(data), path)
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.Result:
			_, line := record.Pos()
			f.Append(resultFile(record, starts[line-1]))
		case *benchfmt.UnitMetadata:
			f.Units = plain.AppendNew(f.Units, Unit{
				Name:   record.Unit,
				Better: Direction(reader.Units().GetBetter(record.Unit)),
				Exact:  record.Key == "assume" && record.Value == "exact",
			})
		case *benchfmt.SyntaxError:
			if line := lines[record.Line-1]; !harmlessLine.MatchString(line) {
				return File{}, fmt.Errorf("%s:%d: broken line %q: %s", path, record.Line, plain.Clip(line, 80), plain.Line(record.Msg))
			}
		}
	}
	return f, reader.Err()
}

// scanLines finds what benchfmt passes over: comments, the start that each line belongs to, and signs of a failure.
func scanLines(path string, lines []string) (comments []Pair, starts []int, _ error) {
	start := 0
	for i, line := range lines {
		starts = append(starts, start)
		if failureLine.MatchString(line) {
			return nil, nil, fmt.Errorf("%s:%d: %q: %w", path, i+1, plain.Clip(strings.TrimSpace(line), 80), ErrFailedRun)
		}
		comment, isComment := strings.CutPrefix(line, "# ")
		key, value, isPair := strings.Cut(comment, ":")
		if !isComment || !isPair || !validKey.MatchString(key) {
			continue
		}
		value = strings.TrimSpace(value)
		if n, err := strconv.ParseUint(value, 10, 16); key == keyStart && err == nil {
			start = int(n)
		} else if key != keyFormat {
			comments = append(comments, Pair{key, value})
		} else if value != format {
			return nil, nil, fmt.Errorf("%s has format %q, and this slobench reads format %s: upgrade slobench", path, value, format)
		}
	}
	return comments, starts, nil
}

// ErrFailedRun is wrapped by the error for the output of a go test that failed.
var ErrFailedRun = errors.New("go test failed, and a failed trial prints no result, so the worst samples are missing")

// resultFile copies a record, which the reader goes on to reuse.
func resultFile(record *benchfmt.Result, start int) File {
	var f File
	for _, config := range record.Config {
		f.Config = append(f.Config, Pair{config.Key, string(config.Value)})
	}
	r := Result{Name: string(record.Name), Start: start}
	for _, v := range record.Values {
		_, unit := benchunit.Tidy(v.Value, v.Unit) // the reader leaves a zero in ns/op
		r.Values = append(r.Values, Value{v.Value, unit})
	}
	f.Results = []Result{r}
	return f
}
