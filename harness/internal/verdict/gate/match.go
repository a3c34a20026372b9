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
	setups     []result.Finding // how the sides' setups differ
	otherModel bool             // the baseline names another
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
	if len(base) == 0 {
		return nil, refuse(ErrUnusable, "there is no baseline to compare with")
	}
	files := append(slices.Clip(base), next)
	for _, f := range files {
		if err := check(f); err != nil {
			return nil, err
		}
	}
	if len(base) > 1 { // two live sides in a simulation may well be equal
		if err := CheckDistinct(files); err != nil {
			return nil, err
		}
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
		if differences := b.settings.differences(set); differences != nil {
			return nil, refuse(ErrUnlike, "the trials of %q in %s differ in %s", name, next.Source, against(differences))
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
			// Another model or workload is the likelier cause of a missing name, so it is reported first, unless others have matched.
			want := cmp.Or(b, benchmarks[0]).settings
			otherModel := set.model != want.model
			if modelsMayDiffer {
				set.model = want.model
			}
			alike := func(b *benchmark) bool { return set.differences(b.settings) == nil }
			unmatched := len(seen) == 0 && !slices.ContainsFunc(benchmarks, alike)
			if differences := set.differences(want); differences != nil && (b != nil || unmatched) {
				if set.workload != want.workload && set.workload == strings.Replace(want.workload, "; "+benchfile.Typical, "; ", 1) {
					return nil, refuse(ErrUnlike, "%s is from a release that drew random arrivals in another way, so it was sent other loads: "+
						"store a new baseline", f.Source)
				}
				missing := ""
				if b == nil {
					missing = fmt.Sprintf(", and benchmark %q is missing from the latter", name)
				}
				return nil, refuse(ErrUnlike, "%s and %s differ in %s%s", f.Source, next.Source, against(differences), missing)
			}
			if b == nil {
				return nil, refuse(ErrMissing, "benchmark %q is in %s but missing from %s", name, f.Source, next.Source)
			}
			if !seen[b] {
				if sent := recorded(benchfile.Sent, f, r).differences(recorded(benchfile.Sent, next, b.first)); sent != nil {
					return nil, refuse(ErrUnlike, "%s and %s were sent other requests in %q, as they differ in %s",
						f.Source, next.Source, b.name, against(sent))
				}
				setups := recorded(benchfile.Setup, f, r).differences(recorded(benchfile.Setup, next, b.first))
				answerer, other := lo.Find(setups, func(d result.Finding) bool { return d.Name == benchfile.KeyAnswerer })
				if other && !modelsMayDiffer {
					return nil, refuse(ErrUnlike, "the model %q answered in %s, and %q in %s: if that is intended, list one in SLOBENCH_MODEL_ALIASES",
						answerer.Was, f.Source, answerer.Now, next.Source)
				}
				seen[b], b.otherModel, b.setups = true, b.otherModel || otherModel || other, append(b.setups, setups...)
			}
			b.base.add(r, set.size)
		}
	}
	return benchmarks, nil
}

// largest keeps sums, differences and ratios of measurements finite.
const largest = 1e100

// unusable returns why a file has no figures to go by, or the zero finding.
func unusable(f benchfile.File) result.Finding {
	complete := []result.Outcome{result.Passed, result.Failed, result.Undecided} // a gate that is undecided has sound trials
	for _, comment := range f.Comments {
		if comment.Key == benchfile.KeyStatus && !slices.Contains(complete, result.Outcome(comment.Value)) {
			return result.Finding{Kind: result.Incomplete, Run: f.Source, Name: comment.Value}
		}
	}
	if len(f.Results) == 0 {
		return result.Finding{Kind: result.NoResults, Run: f.Source}
	}
	return result.Finding{}
}

// check refuses a file whose figures cannot be trusted.
func check(f benchfile.File) error {
	switch why := unusable(f); why.Kind {
	case result.Incomplete:
		return refuse(ErrUnusable, "%s has the status %q: only a complete, valid run can be compared", f.Source, why.Name)
	case result.NoResults:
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

// CheckDistinct refuses files that hold a run twice, as a shell pattern easily makes them. Copies would pass for evidence.
func CheckDistinct(files []benchfile.File) error {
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
	return slices.ContainsFunc(f.Results, func(r benchfile.Result) bool { return r.Name == f.Results[0].Name && !sameResult(r, f.Results[0]) })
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

// differences returns the first setting in which a later trial differs, or nil if they are alike.
func (s settings) differences(later settings) []result.Finding {
	rest := func(workload string) []string { return strings.Split(workload, ";")[1:] } // of what follows the lengths
	rounded := s.unnamed && later.unnamed && s.size.near(later.size) && slices.Equal(rest(s.workload), rest(later.workload))
	switch {
	case s.endpoint != later.endpoint:
		return differ(benchfile.KeyEndpoint, s.endpoint, later.endpoint)
	case s.model != later.model:
		return differ(benchfile.KeyModel, s.model, later.model)
	case s.workload != later.workload && !rounded:
		return differ(benchfile.KeyWorkload, s.workload, later.workload)
	}
	return nil
}

func differ(key, was, now string) []result.Finding {
	return []result.Finding{{Kind: result.SetupDiffers, Name: key, Was: was, Now: now}}
}

// against lists differences for a refusal.
func against(differences []result.Finding) string {
	each := func(f result.Finding, _ int) string { return fmt.Sprintf("%s: %q against %q", f.Name, f.Was, f.Now) }
	return strings.Join(lo.Map(differences, each), "; ")
}

// conditions are the values that a benchmark's trials recorded for each setting of one kind.
type conditions map[string][]string

// differences returns the settings in which later conditions differ. What only one side recorded is no difference.
func (c conditions) differences(later conditions) (found []result.Finding) {
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if later[key] != nil && !slices.Equal(c[key], later[key]) {
			found = append(found, differ(key, strings.Join(c[key], ", "), strings.Join(later[key], ", "))...)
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
