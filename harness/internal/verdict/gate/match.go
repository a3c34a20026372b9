package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A benchmark is the trials of both sides under one name.
type benchmark struct {
	name       string
	base, next trials
	first      benchfile.Result // of NEW's trials
	settings   settings         // of that one
	sizes      [2][]size        // of each trial of the baseline, and of NEW
	setups     []string         // how the sides' setups differ
}

// trials are one side's samples of one benchmark.
type trials struct {
	count  int
	units  []string // in the order of the file
	values map[string][]float64
	starts map[string][]int // of each value
}

func (t *trials) add(r benchfile.Result) {
	if t.values == nil {
		t.values, t.starts = map[string][]float64{}, map[string][]int{}
	}
	t.count++
	for _, v := range r.Values {
		if t.values[v.Unit] == nil {
			t.units = append(t.units, v.Unit)
		}
		t.values[v.Unit], t.starts[v.Unit] = append(t.values[v.Unit], v.Value), append(t.starts[v.Unit], r.Start)
	}
}

// match sorts the trials of both sides into NEW's benchmarks, and refuses sides that cannot be compared.
func match(base []benchfile.File, next benchfile.File, modelsMayDiffer bool) ([]*benchmark, error) {
	if len(base) == 0 {
		return nil, refuse(ErrUnusable, "there is no baseline to compare with")
	}
	files := append(slices.Clip(base), next)
	for _, f := range base {
		if err := check(f, label(f, Base)); err != nil {
			return nil, err
		}
	}
	if err := check(next, label(next, New)); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkPool(files), checkFormulas(files)); err != nil {
		return nil, err
	}

	var benchmarks []*benchmark
	byName, nameOf := map[string]*benchmark{}, namer(files)
	for _, r := range next.Results {
		name, set := nameOf(next, r), settingsOf(next, r)
		b := byName[name]
		if b == nil {
			b = &benchmark{name: name, first: r, settings: set}
			byName[name], benchmarks = b, append(benchmarks, b)
		}
		if difference := b.settings.difference(set); difference != "" {
			return nil, refuse(ErrUnlike, "the trials of %q in %s differ in %s", name, label(next, New), difference)
		}
		b.sizes[1] = append(b.sizes[1], set.size)
		b.next.add(r)
	}

	nextProcs := procsSuffix(next)
	for _, f := range base {
		procs, seen := procsSuffix(f), map[*benchmark]bool{}
		for _, r := range f.Results {
			name, set := nameOf(f, r), settingsOf(f, r)
			stem := name[:len(name)-len(procs)]
			b := cmp.Or(byName[name], byName[name+nextProcs], byName[stem+nextProcs], byName[stem])
			// Another model or workload is the likelier cause of a missing name, so it is reported first.
			want := cmp.Or(b, benchmarks[0]).settings
			if modelsMayDiffer {
				set.model = want.model
			}
			alike := func(b *benchmark) bool { return set.difference(b.settings) == "" }
			if set.difference(want) != "" && (b != nil || !slices.ContainsFunc(benchmarks, alike)) {
				missing := ""
				if b == nil {
					missing = fmt.Sprintf(", and benchmark %q is missing from the latter", name)
				}
				return nil, refuse(ErrUnlike, "%s and %s differ in %s%s", label(f, Base), label(next, New), set.difference(want), missing)
			}
			if b == nil {
				return nil, refuse(ErrMissing, "benchmark %q is in %s but missing from %s", name, label(f, Base), label(next, New))
			}
			if !seen[b] {
				if sent := recorded(benchfile.Sent, f, r).differences(recorded(benchfile.Sent, next, b.first)); sent != nil {
					return nil, refuse(ErrUnlike, "%s and %s were sent other requests in %q, as they differ in %s",
						label(f, Base), label(next, New), b.name, strings.Join(sent, "; "))
				}
				seen[b] = true
				b.setups = append(b.setups, recorded(benchfile.Setup, f, r).differences(recorded(benchfile.Setup, next, b.first))...)
			}
			b.sizes[0] = append(b.sizes[0], set.size)
			b.base.add(r)
		}
	}
	for _, b := range benchmarks {
		if err := b.checkLengths(); err != nil {
			return nil, err
		}
	}
	return benchmarks, nil
}

func label(f benchfile.File, side Side) string {
	if f.Source != "" {
		return f.Source
	}
	if side == Base {
		return "the baseline"
	}
	return "the new run"
}

// largest keeps sums, differences and ratios of measurements finite.
const largest = 1e100

// check refuses a file whose figures cannot be trusted.
func check(f benchfile.File, label string) error {
	for _, comment := range f.Comments {
		if comment.Key == benchfile.KeyStatus && slices.Contains([]string{"invalid", "interrupted", "running"}, comment.Value) {
			return refuse(ErrUnusable, "%s has the status %q: only a complete, valid run can be compared", label, comment.Value)
		}
	}
	if len(f.Results) == 0 {
		return refuse(ErrUnusable, "%s holds no benchmark results", label)
	}
	for _, r := range f.Results {
		for i, v := range r.Values {
			if math.IsNaN(v.Value) || math.Abs(v.Value) > largest {
				return refuse(ErrUnusable, "%s: %q of %q is %v, which is no measurement", label, v.Unit, r.Name, v.Value)
			}
			if slices.ContainsFunc(r.Values[:i], func(earlier benchfile.Value) bool { return earlier.Unit == v.Unit }) {
				return refuse(ErrUnusable, "%s: one trial of %q reports %q twice", label, r.Name, v.Unit)
			}
		}
	}
	return nil
}

// checkPool refuses a pool that holds a run twice, or holds NEW, as a shell
// pattern easily makes it. Copies would pass for evidence.
func checkPool(files []benchfile.File) error {
	if len(files) == 2 { // one baseline is no pool
		return nil
	}
	for i, f := range files {
		for _, earlier := range files[:i] {
			if varies(f) && slices.EqualFunc(earlier.Results, f.Results, sameResult) {
				return refuse(ErrCopy, "%s and %s hold the same trials: name each run once", label(earlier, Base), label(f, New))
			}
		}
	}
	return nil
}

func sameResult(a, b benchfile.Result) bool {
	return a.Name == b.Name && slices.Equal(a.Values, b.Values)
}

// varies reports whether f has noise, without which two runs may well be equal.
func varies(f benchfile.File) bool {
	first := f.Results[0]
	return slices.ContainsFunc(f.Results, func(r benchfile.Result) bool { return r.Name == first.Name && !sameResult(r, first) })
}

// namer returns a function that names a result. Where a file has one name in
// several Go packages, the package is part of it, so that they are not pooled.
func namer(files []benchfile.File) func(benchfile.File, benchfile.Result) string {
	ambiguous := map[string]bool{}
	for _, f := range files {
		packages := map[string]string{}
		for _, r := range f.Results {
			name, pkg := benchfile.TrimProcs(r.Name), f.Setting(r, "pkg")
			if other, seen := packages[name]; seen && other != pkg && f.Setting(r, benchfile.KeyEndpoint) == "" {
				ambiguous[name] = true
			}
			packages[name] = pkg
		}
	}
	return func(f benchfile.File, r benchfile.Result) string {
		if ambiguous[benchfile.TrimProcs(r.Name)] {
			return f.Setting(r, "pkg") + "." + r.Name
		}
		return r.Name
	}
}

// procsSuffix returns the "-8" that ends every name in f, if there is one.
// Endings that vary, as under -cpu 2,4, tell benchmarks apart.
func procsSuffix(f benchfile.File) string {
	suffix := func(r benchfile.Result) string { return r.Name[len(benchfile.TrimProcs(r.Name)):] }
	first := suffix(f.Results[0])
	if slices.ContainsFunc(f.Results, func(r benchfile.Result) bool { return suffix(r) != first }) {
		return ""
	}
	return first
}

// describe returns what the files together say of a unit.
func describe(name string, files []benchfile.File) (benchfile.Unit, error) {
	unit := benchfile.Unit{Name: name}
	for _, f := range files {
		declared := f.Unit(name, figure.Units...)
		if declared.Better*unit.Better < 0 {
			return unit, refuse(ErrUnlike, "the files disagree on whether higher or lower is better for %q", name)
		}
		unit.Better, unit.Exact = cmp.Or(unit.Better, declared.Better), unit.Exact || declared.Exact
	}
	return unit, nil
}

func checkFormulas(files []benchfile.File) error {
	for _, f := range files {
		if f.OutdatedBeside(files) {
			return fmt.Errorf("%s has %w: store a new baseline", label(f, Base), ErrOldFormula)
		}
	}
	return nil
}
