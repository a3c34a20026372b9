package benchfile

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Condition is a kind of setting that moves figures, though no config line holds it. Conditions are
// comments, so that benchstat still puts a file that lacks them in one table with a file that has them:
//
//	# setup: Serving gpus=8 route=/v1/completions
//
// The first word is the scope: a benchmark's name, or its leading parts.
type Condition string

// The kinds, which are their comments' keys.
const (
	Sent  Condition = "sent"  // results that differ in one were sent other requests, and are not comparable
	Setup Condition = "setup" // results that differ in one may be compared on purpose
)

// KeyAnswerer is the part of the [Setup] that says which model the replies named.
const KeyAnswerer = "answered-by"

// None is the value of a setting that is known to be unset. One that is left out is unknown.
const None = "none"

// Record notes the settings of the benchmarks in a scope. Those without a value are left out.
func (f *File) Record(kind Condition, scope string, settings ...Pair) {
	const longest = 100
	words := []string{Written(scope)}
	for _, s := range settings {
		if s.Value != "" {
			words = append(words, escape(s.Key, "%=")+"="+escape(plain.Clip(s.Value, longest), "%"))
		}
	}
	if len(words) > 1 {
		f.Comments = plain.AppendNew(f.Comments, Pair{string(kind), strings.Join(words, " ")})
	}
}

// Recorded returns the values that each setting had in the trials of r's benchmark, sorted.
func (f File) Recorded(kind Condition, r Result) map[string][]string {
	byScope := map[string][]string{}
	var all []string
	for _, comment := range f.Comments {
		if words := strings.Fields(comment.Value); comment.Key == string(kind) && len(words) > 0 {
			byScope[words[0]] = append(byScope[words[0]], words[1:]...)
			all = append(all, words[1:]...)
		}
	}
	words := byScope[r.Name]
	for scope := TrimProcs(r.Name); words == nil && scope != ""; scope = scope[:max(0, strings.LastIndex(scope, "/"))] {
		words = byScope[scope]
	}
	if words == nil && f.Setting(r, "pkg") != "" { // go test names a benchmark after its function, and the scope is its suite's
		words = all
	}
	values := map[string][]string{}
	for _, word := range words {
		if key, value, isPair := strings.Cut(word, "="); isPair {
			key = unescape(key)
			values[key] = plain.AppendNew(values[key], unescape(value))
			slices.Sort(values[key])
		}
	}
	return values
}

// unescape undoes escape, and leaves any other text as it is.
func unescape(s string) string {
	text, _ := url.PathUnescape(s) // empty for such a text
	return cmp.Or(text, s)
}

// Rename gives the benchmarks in a scope another, and their conditions with them.
func (f *File) Rename(from, to string) {
	for i, r := range f.Results {
		if rest, within := strings.CutPrefix(r.Name, from+"/"); within {
			f.Results[i].Name = to + "/" + rest
		}
	}
	for i, c := range f.Comments {
		if rest, within := strings.CutPrefix(c.Value, from+" "); within && (c.Key == string(Sent) || c.Key == string(Setup)) {
			f.Comments[i].Value = to + " " + rest
		}
	}
}
