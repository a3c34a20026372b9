// Package benchfile reads and writes the Go benchmark format, which benchstat
// and the gate compare. One result line is one whole trial.
package benchfile

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// The config keys that say what was measured. Results that differ in one of
// them are not comparable, and benchstat puts them in separate tables.
const (
	KeyModel    = "model"
	KeyWorkload = "workload"
	KeyEndpoint = "endpoint" // "simulated" or "live"
)

// The comment keys that say how a run went. benchstat ignores them.
const (
	KeyRuntime  = "runtime"
	KeyDate     = "date"
	KeyImported = "imported-from" // the tool whose results the file holds
	// KeyDefinitions is the version of the formulas behind the figures. The first release has none.
	KeyDefinitions = "definitions"
	KeyStatus      = "status" // passed, failed, undecided, invalid, interrupted or running
	// KeyOwnProblem is why a run would fail against any baseline: the kind of a finding and its sentence, or [None].
	KeyOwnProblem = "own-problem"
)

// keyStart is the comment that gives the Start of the results below it.
const keyStart = "start"

// The comment that carries the version of slobench's use of the format.
const (
	keyFormat = "slobench-format"
	format    = "1"
)

// A File is the contents of a benchmark file.
type File struct {
	Source   string // where it came from, for messages; not written
	Config   []Pair // "key: value" lines
	Comments []Pair // "# key: value" lines; a key may repeat
	Units    []Unit // "Unit" lines
	Results  []Result
}

// A Pair is a key with its value.
type Pair struct{ Key, Value string }

// A Result is one trial of one benchmark.
type Result struct {
	Name   string // without the leading "Benchmark"; see [Name]
	Values []Value
	Config []Pair // where it departs from the file's; an empty value unsets a key
	Start  int    // tells apart the server processes behind a file's trials
}

// A Value is one measurement.
type Value struct {
	Value float64
	Unit  string
}

// Setting returns a config value as it applies to r, spelled as it is once
// written, or "" if it is unset.
func (f File) Setting(r Result, key string) string {
	last, _, _ := lo.FindLastIndexOf(slices.Concat(f.Config, r.Config), func(pair Pair) bool { return pair.Key == key })
	return lineValue(last.Value)
}

// Append adds everything in other to f. Each result keeps its own config.
func (f *File) Append(other File) {
	if len(f.Results) == 0 && len(f.Config) == 0 {
		f.Config = other.Config
	}
	f.Comments = plain.AppendNew(f.Comments, other.Comments...)
	f.Units = plain.AppendNew(f.Units, other.Units...)
	for _, r := range other.Results {
		var departures []Pair
		for _, pair := range slices.Concat(f.Config, other.Config, r.Config) {
			if value := other.Setting(r, pair.Key); value != f.Setting(Result{}, pair.Key) {
				departures = plain.AppendNew(departures, Pair{pair.Key, value})
			}
		}
		r.Config = departures
		f.Results = append(f.Results, r)
	}
}

// SeparateStarts renumbers the starts of the files so that no two files share one.
func SeparateStarts(files []File) {
	free := 0
	for _, f := range files {
		first := free
		for i := range f.Results {
			f.Results[i].Start += first
			free = max(free, f.Results[i].Start+1)
		}
	}
}

// lineValue returns s as the rest of one line, short enough for benchstat to
// read. Long texts that differ stay different.
func lineValue(s string) string {
	const longest = 2000
	s = strings.TrimSpace(plain.Line(s))
	if plain.Clip(s, longest) == s {
		return s
	}
	return fmt.Sprintf("%s%08x", plain.Clip(s, longest-8), crc32.ChecksumIEEE([]byte(s)))
}
