package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A benchmark is the trials of both sides under one name.
type benchmark struct {
	name       string
	base, next trials
	first      benchfile.Result // of NEW's trials
	settings   settings         // of that one
	setups     []string         // how the sides' setups differ
}

// trials are one side's samples of one benchmark.
type trials struct {
	count  int
	units  []string // in the order of the file
	values map[string][]float64
	starts map[string][]int // of each value
	sizes  []size           // of each trial
}

func (t *trials) add(r benchfile.Result, s size) {
	if t.values == nil {
		t.values, t.starts = map[string][]float64{}, map[string][]int{}
	}
	t.count++
	t.sizes = append(t.sizes, s)
	for _, v := range r.Values {
		if t.values[v.Unit] == nil {
			t.units = append(t.units, v.Unit)
		}
		t.values[v.Unit], t.starts[v.Unit] = append(t.values[v.Unit], v.Value), append(t.starts[v.Unit], r.Start)
	}
}

// match sorts the trials of both sides into NEW's benchmarks, and refuses sides that cannot be compared.
func match(base []benchfile.File, next benchfile.File, modelsMayDiffer bool) ([]*benchmark, error) {
	files := append(slices.Clip(base), next)
	for _, f := range files {
		if err := check(f); err != nil {
			return nil, err
		}
	}
	if err := checkPool(files); err != nil {
		return nil, err
	}
	if f, found := lo.Find(files, func(f benchfile.File) bool { return f.OutdatedBeside(files) }); found {
		return nil, fmt.Errorf("%s has %w: store a new baseline", f.Source, ErrOldFormula)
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
			return nil, refuse(ErrUnlike, "the trials of %q in %s differ in %s", name, next.Source, difference)
		}
		b.next.add(r, set.size)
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
				return nil, refuse(ErrUnlike, "%s and %s differ in %s%s", f.Source, next.Source, set.difference(want), missing)
			}
			if b == nil {
				return nil, refuse(ErrMissing, "benchmark %q is in %s but missing from %s", name, f.Source, next.Source)
			}
			if !seen[b] {
				if sent := recorded(benchfile.Sent, f, r).differences(recorded(benchfile.Sent, next, b.first)); sent != nil {
					return nil, refuse(ErrUnlike, "%s and %s were sent other requests in %q, as they differ in %s",
						f.Source, next.Source, b.name, strings.Join(sent, "; "))
				}
				seen[b] = true
				b.setups = append(b.setups, recorded(benchfile.Setup, f, r).differences(recorded(benchfile.Setup, next, b.first))...)
			}
			b.base.add(r, set.size)
		}
	}
	for _, b := range benchmarks {
		if err := b.checkLengths(); err != nil {
			return nil, err
		}
	}
	return benchmarks, nil
}

// largest keeps sums, differences and ratios of measurements finite.
const largest = 1e100

// check refuses a file whose figures cannot be trusted.
func check(f benchfile.File) error {
	complete := []result.Outcome{result.Passed, result.Failed, result.Undecided} // a gate that is undecided has sound trials
	for _, comment := range f.Comments {
		if comment.Key == benchfile.KeyStatus && !slices.Contains(complete, result.Outcome(comment.Value)) {
			return refuse(ErrUnusable, "%s has the status %q: only a complete, valid run can be compared", f.Source, comment.Value)
		}
	}
	if len(f.Results) == 0 {
		return refuse(ErrUnusable, "%s holds no benchmark results", f.Source)
	}
	for _, r := range f.Results {
		for i, v := range r.Values {
			if math.IsNaN(v.Value) || math.Abs(v.Value) > largest {
				return refuse(ErrUnusable, "%s: %q of %q is %v, which is no measurement", f.Source, v.Unit, r.Name, v.Value)
			}
			if slices.ContainsFunc(r.Values[:i], func(earlier benchfile.Value) bool { return earlier.Unit == v.Unit }) {
				return refuse(ErrUnusable, "%s: one trial of %q reports %q twice", f.Source, r.Name, v.Unit)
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
				return refuse(ErrCopy, "%s and %s hold the same trials: name each run once", earlier.Source, f.Source)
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

// settings say what a trial measured.
type settings struct {
	endpoint, model, workload string
	size                      size
	unnamed                   bool // the workload only rounds the lengths
}

func settingsOf(f benchfile.File, r benchfile.Result) settings {
	endpoint := f.Setting(r, benchfile.KeyEndpoint)
	return settings{
		endpoint: endpoint, model: f.Setting(r, benchfile.KeyModel), workload: f.Setting(r, benchfile.KeyWorkload),
		size: sizeOf(f, r, endpoint), unnamed: slices.Contains(f.Comments, benchfile.WorkloadFromLengths),
	}
}

// difference words the first setting in which two trials differ, or is "" if they are alike.
func (s settings) difference(other settings) string {
	switch {
	case s.endpoint != other.endpoint:
		return against(benchfile.KeyEndpoint, s.endpoint, other.endpoint)
	case s.model != other.model:
		return against(benchfile.KeyModel, s.model, other.model)
	case s.workload != other.workload && (!s.unnamed || !other.unnamed || !s.size.near(other.size)):
		return against(benchfile.KeyWorkload, s.workload, other.workload)
	}
	return ""
}

func against(key, base, next string) string { return fmt.Sprintf("%s: %q against %q", key, base, next) }

// conditions are the values that a benchmark's trials recorded for each setting of one kind.
type conditions map[string][]string

// differences words the settings in which later conditions differ. What only one side recorded is no difference.
func (c conditions) differences(later conditions) []string {
	var found []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if later[key] != nil && !slices.Equal(c[key], later[key]) {
			found = append(found, against(key, strings.Join(c[key], ", "), strings.Join(later[key], ", ")))
		}
	}
	return found
}

// recorded counts what go test says of its machine as part of the setup.
func recorded(kind benchfile.Condition, f benchfile.File, r benchfile.Result) conditions {
	values := f.Recorded(kind, r)
	for _, key := range []string{"goos", "goarch", "cpu"} {
		if value := f.Setting(r, key); kind == benchfile.Setup && value != "" {
			values[key] = []string{value}
		}
	}
	return values
}
