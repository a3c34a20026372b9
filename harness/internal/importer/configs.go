package importer

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

var (
	// layoutWord matches a degree of parallelism in a path, as in TP4_DP2 or tp4dp2.
	layoutWord = regexp.MustCompile(`([a-z]+)[-_=]?(\d+)`)
	// repetition matches what tells one measurement from the next: a date, a time, a hash, or the number of a trial.
	repetition = regexp.MustCompile(`\b(\d{4}-\d\d-\d\d([-t]\d\d[-:]?\d\d([-:]?\d\d)?)?|\d{8}[-t]\d+|[0-9a-f]{6,}|` +
		`(run|trial|rep|repeat|iter|seed)-?\d+)\b`)
	lastNumber = regexp.MustCompile(`(?:^|[-_/\\])(\d+)$`)
	pathWord   = regexp.MustCompile(`[\pL\pN.=]+(-[\d.]+\b)?`)
)

// readPathLayout gives a run the degrees of parallelism that only its path states. The last mention counts.
func (r *Run) readPathLayout() {
	if slices.ContainsFunc(r.settings, func(s benchfile.Pair) bool { return parallelism.MatchString(s.Key) }) {
		return
	}
	for _, match := range slices.Backward(layoutWord.FindAllStringSubmatch(strings.ToLower(r.File), -1)) {
		if key := match[1]; len(key) == 2 && parallelism.MatchString(key) && valueOf(r.settings, key) == "" {
			r.settings, r.setup = slices.Insert(r.settings, 0, pair(key, match[2])), append(r.setup, pair(key, match[2]))
		}
	}
}

// parallelism matches the settings whose product is the number of GPUs.
var parallelism = regexp.MustCompile(`^([tdp]p(_size)?|(tensor|data|pipeline)_parallel_size)$`)

func valueOf(pairs []benchfile.Pair, key string) string {
	found, _ := lo.Find(pairs, func(p benchfile.Pair) bool { return p.Key == key })
	return found.Value
}

// server returns the settings that describe a run's server.
func (r Run) server() []benchfile.Pair {
	return lo.Filter(r.settings, func(s benchfile.Pair, _ int) bool {
		return (layoutKey.MatchString(s.Key) || tuningKey.MatchString(s.Key)) && !strings.HasSuffix(s.Key, "put_len") && s.Value != benchfile.None
	})
}

// hints returns what may or may not tell of a run's server: the words of its path, where its model lay, and its other settings.
// A number that ends the file's name counts repetitions if it is no more than those of its load.
func (r Run) hints(repetitions int) []string {
	path := strings.TrimSuffix(r.File, ".gz")
	path = strings.TrimSuffix(path, filepath.Ext(path))
	if match := lastNumber.FindStringSubmatch(path); match != nil {
		if n, _ := strconv.Atoi(match[1]); n <= repetitions { // one that is out of range is the largest number
			path = strings.TrimSuffix(path, match[0])
		}
	}
	return slices.Concat(pathWords(path), []string{r.Model}, spell(lo.Without(r.settings, r.server()...)))
}

// pathWords leaves out repetitions, and the layout, which is among the settings.
func pathWords(path string) []string {
	path = repetition.ReplaceAllStringFunc(strings.ReplaceAll(strings.ToLower(filepath.Clean(path)), "_", "-"), func(word string) string {
		n, err := strconv.Atoi(word)
		return lo.Ternary(err == nil && n < 1e9 && (n%1024 == 0 || n%1000 == 0), word, "") // a size, such as a context, is no hash or time
	})
	return pathWord.FindAllString(layoutWord.ReplaceAllStringFunc(path, func(word string) string {
		return lo.Ternary(parallelism.MatchString(layoutWord.FindStringSubmatch(word)[1]), "-", word)
	}), -1)
}

// modelName returns a run's model without the folder in which one machine kept it.
func (r Run) modelName() string {
	return lo.Ternary(strings.HasPrefix(r.Model, "/"), filepath.Base(r.Model), r.Model)
}

func spell(pairs []benchfile.Pair) []string {
	return plain.Each(pairs, func(p benchfile.Pair) string { return p.Key + "=" + p.Value })
}

// unshared returns each list without the words that all of them have.
func unshared(lists [][]string) [][]string {
	shared := lo.Intersect(lists...)
	return plain.Each(lists, func(words []string) []string { return lo.Uniq(lo.Without(words, shared...)) })
}

// configNames names the config of each run by what sets it apart: its model, its tool, the settings of its server, any hint that
// differs between two results of one load, and the folders that hold sweeps. A name that the user gives takes the place of the last two.
func configNames(runs []Run, loads []*result.Load, given string) []string {
	hints, telling := make([][]string, len(runs)), []string{}
	for i, run := range runs {
		if given == "" {
			hints[i] = run.hints(lo.CountBy(loads, func(l *result.Load) bool { return l.Name == loads[i].Name }))
		}
	}
	folder := func(i int) string { return filepath.Dir(runs[i].File) }
	for _, sweep := range lo.GroupBy(lo.Range(len(runs)), func(i int) string { return runs[i].modelName() + "\n" + loads[i].Workload }) {
		for _, rivals := range lo.GroupByMap(sweep, func(i int) (string, []string) { return loads[i].Name, hints[i] }) {
			telling = append(telling, lo.Flatten(unshared(rivals))...)
		}
		if len(lo.UniqBy(sweep, func(i int) string { return folder(i) + "\n" + loads[i].Name })) > len(lo.UniqBy(sweep, folder)) {
			telling = append(telling, lo.Flatten(unshared(plain.Each(plain.Each(sweep, folder), pathWords)))...)
		}
	}
	marks := lo.Map(runs, func(run Run, i int) []string {
		own := lo.Filter(hints[i], func(hint string, _ int) bool { return slices.Contains(telling, hint) })
		return slices.Concat([]string{run.modelName(), run.Tool}, own, spell(run.server()))
	})
	names := map[string]string{} // by the marks in any order
	return plain.Each(unshared(marks), func(own []string) string {
		key := strings.Join(slices.Sorted(slices.Values(own)), "\n")
		names[key] = cmp.Or(names[key], strings.Join(lo.Compact(append([]string{given}, own...)), ","), "default")
		return names[key]
	})
}

// config describes the server of a run. Its GPUs are 0 if nothing states them.
func (r Run) config(name string) *result.Config {
	c := &result.Config{Name: name, Runtime: r.runtime, Server: &result.Server{Model: r.modelName()}}
	params, degrees := map[string]string{}, map[byte]float64{}
	for _, s := range r.server() {
		n, _ := strconv.ParseFloat(s.Value, 64) // any other is unknown
		if parallelism.MatchString(s.Key) && n >= 1 && n <= mostGPUs {
			degrees[s.Key[0]] = n
		} else if strings.HasSuffix(s.Key, "gpus") && n >= 1 && n <= mostGPUs {
			c.GPUs = n
		}
		params[s.Key] = s.Value
	}
	if params["enable_dp_attention"] == "true" { // SGLang's replicas then share the GPUs of the tensor-parallel group
		delete(degrees, 'd')
	}
	if c.GPUs == 0 && len(degrees) > 0 {
		c.GPUs = lo.Product(lo.Values(degrees))
	}
	c.Params, _ = json.Marshal(params) // they are text
	return c
}

const mostGPUs = 1e6
