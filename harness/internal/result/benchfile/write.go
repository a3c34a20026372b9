package benchfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

var validKey = regexp.MustCompile(`^[a-z][^\p{Lu}\pZ\pC:]*$`)

// Write writes f at full precision, declaring the direction of the units that
// it uses. If f holds a bad key or a value that is no number, it writes nothing.
func Write(w io.Writer, f File) error {
	var b bytes.Buffer
	if err := WriteHeader(&b, f); err != nil {
		return err
	}
	var previous Result
	restarted := slices.ContainsFunc(f.Results, func(r Result) bool { return r.Start != f.Results[0].Start })
	for _, r := range f.Results {
		if restarted && r.Start != previous.Start {
			fmt.Fprintf(&b, "# %s: %d\n", keyStart, r.Start)
		}
		var changed []Pair
		for _, pair := range slices.Concat(previous.Config, r.Config) {
			if value := f.Setting(r, pair.Key); value != f.Setting(previous, pair.Key) {
				changed = plain.AppendNew(changed, Pair{pair.Key, value})
			}
		}
		if err := errors.Join(writePairs(&b, "", changed), writeResult(&b, r)); err != nil {
			return err
		}
		previous = r
	}
	_, err := b.WriteTo(w)
	return err
}

// WriteHeader writes all of f but its results, and declares their units.
// By itself, it stands before the lines that go test -bench prints.
func WriteHeader(w io.Writer, f File) error {
	var b bytes.Buffer
	comments := slices.Concat([]Pair{{keyFormat, format}}, f.Comments)
	if err := errors.Join(writePairs(&b, "# ", comments), writePairs(&b, "", f.Config)); err != nil {
		return err
	}
	var units []string
	for _, r := range f.Results {
		for _, v := range r.Values {
			units = plain.AppendNew(units, v.Unit)
		}
	}
	for _, name := range units {
		unit := f.Unit(name)
		metadata := map[Direction]string{Lower: " better=lower", Higher: " better=higher"}[unit.Better]
		if unit.Exact {
			metadata += " assume=exact"
		}
		if metadata != "" {
			fmt.Fprintf(&b, "Unit %s%s\n", escape(name, ""), metadata)
		}
	}
	_, err := b.WriteTo(w)
	return err
}

func writePairs(b *bytes.Buffer, prefix string, pairs []Pair) error {
	for _, pair := range pairs {
		if !validKey.MatchString(pair.Key) {
			return fmt.Errorf("benchmark key %q must start with a letter and hold no capitals, spaces or colons", pair.Key)
		}
		fmt.Fprintln(b, strings.TrimSpace(prefix+pair.Key+": "+lineValue(pair.Value)))
	}
	return nil
}

func writeResult(b *bytes.Buffer, r Result) error {
	if r.Name == "" || len(r.Values) == 0 {
		return fmt.Errorf("benchmark %q needs a name and at least one value", r.Name)
	}
	line := benchfmt.Result{Name: benchfmt.Name(escape(r.Name, "")), Iters: 1}
	for _, v := range r.Values {
		if v.Unit == "" || math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			return fmt.Errorf("benchmark %q: %v %q is not a number with a unit", r.Name, v.Value, v.Unit)
		}
		line.Values = append(line.Values, benchfmt.Value{Value: v.Value, Unit: escape(v.Unit, "")})
	}
	return benchfmt.NewWriter(b).Write(&line)
}
