package wording

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	figures     = " from {{figure .Against}} to {{figure .Value}}"
	requestTime = figures + " ms a request"
)

// causeClauses holds the templates of what changed between two builds, and of the causes of a regression.
var causeClauses = map[result.Kind]string{
	result.VersionChanged: "the version went from {{.Was}} to {{.Now}}",
	result.CommandChanged: "the command {{if .Now}}has {{.Now}}{{with .Was}} in place of {{.}}{{end}}{{else}}no longer has {{.Was}}{{end}}",
	result.SettingChanged: "{{.Name}} went from {{.Was}} to {{.Now}}",
	result.SettingAdded:   "{{.Name}} was {{with .Now}}set to {{.}}{{else}}added{{end}}",
	result.SettingRemoved: "{{.Name}} {{with .Was}}is no longer set to {{.}}{{else}}was removed{{end}}",
	result.FileChanged:    "a file that the command names has other contents",

	result.MorePreemptions: "preemptions rose" + figures + " for every 100 requests",
	result.FewerCacheHits:  "prefix cache hits fell from {{percent .Against}} to {{percent .Value}}",
	result.FewerAccepted:   "the accepted length of speculative decoding fell" + figures + " tokens a step",
	result.SmallerBatch:    "the mean batch size fell" + figures + " requests",
	result.LargerBatch:     "the mean batch size rose" + figures + " requests",
	result.LongerPrefill:   "time in prefill rose" + requestTime,
	result.LongerDecode:    "time in decode rose" + requestTime,
	result.LongerQueue:     "time queued rose" + requestTime,
	result.Unexplained:     "none of the server's own figures explains it",
	result.NoServerFigures: "nothing explains it, since the server's own figures are not known for both sides",
}

// Causes words the causes of one comparison.
func Causes(causes []result.Finding) string { return strings.Join(Clauses(causes), "; ") }

// Explained words a comparison with its causes.
func Explained(c result.Comparison, causes []result.Finding) string {
	return change(c) + ": " + Causes(causes)
}

// Largest words the largest proven change of a gate, and is empty if it has none.
func Largest(g *result.Gate) string {
	proven := result.ProvenChanges(g.Comparisons)
	if len(proven) == 0 {
		return ""
	}
	proven[0].Note = "" // it only says again that the metric improved
	return Comparison(proven[0])
}

// Builds names a gate's two sides, and is empty if nothing is known of either.
func Builds(base, next result.Build) string {
	name := func(b result.Build) string {
		if b.Config != "" && b.Runtime != "" && b.Config != b.Runtime {
			return b.Config + " (" + b.Runtime + ")"
		}
		return cmp.Or(b.Config, b.Runtime)
	}
	alike := name(base) == name(next) && base.Source != next.Source
	var parts []string
	for i, b := range []result.Build{next, base} {
		text := cmp.Or(name(b), b.Source)
		if alike && b.Source != "" && text != b.Source {
			text += " at " + b.Source
		}
		if text != "" {
			parts = append(parts, []string{"the candidate is ", "the baseline is "}[i]+plain.Clip(text, longestBuild))
		}
	}
	return strings.Join(parts, ", and ")
}

const longestBuild = 160

// Changed says what differs between a gate's builds, or what is known not to.
func Changed(g *result.Gate) string {
	switch {
	case len(g.Changed) > 0:
		return "What changed: " + strings.Join(Clauses(g.Changed), "; ")
	case g.Baseline.Launched && g.Candidate.Launched:
		return "What changed: nothing in the version or the launch flags"
	}
	return "What changed: nothing that slobench can see. It knows launch flags only from the run directories of servers that it started"
}

// mostSamples holds, by the word for a sample, how many a side are still worth asking for.
var mostSamples = map[string]int{"trial": 100, "start": 30, "run": 30}

// hopeless reports whether a comparison is undecided, and would stay so with any number of samples that is worth taking.
func hopeless(why result.Finding) bool {
	return (why.Kind == result.TooNoisy || why.Kind == result.NotSignificant) && (why.Needed == 0 || why.Needed > mostSamples[why.Name])
}

// Advice says what would decide a gate that more samples would not, and is empty for any other.
func Advice(g *result.Gate) string {
	var metrics []string
	for _, c := range g.Comparisons {
		if hopeless(c.Why) {
			metrics = plain.AppendNew(metrics, c.Metric)
		}
	}
	if metrics == nil || g.Outcome != result.Undecided {
		return ""
	}
	ways := []string{"send more requests in each trial (SLOBENCH_REQUESTS)", "use a quieter machine"}
	switch g.Design {
	case result.InTurn:
		ways = slices.Insert(ways, 0, "run both servers side by side (SLOBENCH_SIDE_BY_SIDE=1)")
	case result.OneRun, result.StoredRuns:
		ways = slices.Insert(ways, 0, "measure both builds in one run, side by side")
	}
	return "To decide it, " + strings.Join(ways, ", ") + ", or widen the threshold of " + plain.List(metrics)
}
