package benchfile

import (
	"slices"
	"strconv"
	"strings"
)

// SeveralFirstTokens is the comment of a file in some trial of which over 1% of the output came together with a reply's first token.
// The first release counted a first event as one token, so its TPOT of such a server is too low.
var SeveralFirstTokens = Pair{"first-events", "several tokens"}

// Typical stands before the random arrivals in a workload. Earlier releases, which lack it, drew other schedules from the same seed.
const Typical = "typical "

// StatesShares reports whether a line of f that lacks one of the [Shares] had none of it. Older files never have them.
func (f File) StatesShares() bool {
	const since = 3
	return slices.ContainsFunc(f.Comments, func(c Pair) bool {
		version, _ := strconv.Atoi(c.Value) // 0 for any other comment
		return c.Key == KeyDefinitions && version >= since
	})
}

// OutdatedBeside reports whether f holds a TPOT by the first release's formula, and one of the files shows that today's gives another.
func (f File) OutdatedBeside(files []File) bool {
	hasTPOT := func(r Result) bool {
		return slices.ContainsFunc(r.Values, func(v Value) bool { return v.Unit == TPOTP50 })
	}
	return !slices.ContainsFunc(f.Comments, func(c Pair) bool { return c.Key == KeyDefinitions || c.Key == KeyImported }) &&
		slices.ContainsFunc(files, func(other File) bool { return slices.Contains(other.Comments, SeveralFirstTokens) }) &&
		slices.ContainsFunc(f.Results, hasTPOT)
}

// WithoutTPOT returns f without the figures that depend on the formula for TPOT.
func (f File) WithoutTPOT() File {
	f.Results = slices.Clone(f.Results)
	for i, r := range f.Results {
		f.Results[i].Values = slices.DeleteFunc(slices.Clone(r.Values), func(v Value) bool {
			return slices.Contains([]string{TPOTP50, TPOTP95, TPOTP99, Goodput, PassRatio, Capacity}, v.Unit)
		})
	}
	return f
}

// upgrade replaces the "v1-" units of the second release, which it wrote only where the two formulas differed, with the comment.
// It also marks the imports of both releases whose workloads they made from lengths,
// and their failed runs of the suites that asserted an SLO, which are all but the benchmarks and the gate.
func (f *File) upgrade() {
	asserted := func(r Result) bool {
		suite, _, _ := SplitConfig(r.Name)
		return !slices.Contains([]string{"Serving", "Generation", "ServerTimings"}, suite)
	}
	told := slices.ContainsFunc(f.Comments, func(c Pair) bool { return c.Key == KeyOwnProblem })
	if !told && slices.Contains(f.Comments, Pair{KeyStatus, "failed"}) && slices.ContainsFunc(f.Results, asserted) {
		f.Comments = append(f.Comments, Pair{KeyOwnProblem, "test_failed"})
	}
	imported := slices.ContainsFunc(f.Comments, func(c Pair) bool { return c.Key == KeyImported })
	old := func(v Value) bool { return strings.HasPrefix(v.Unit, "v1-") }
	for i, r := range f.Results {
		if imported && strings.HasPrefix(f.Setting(r, KeyWorkload), "about ") {
			f.Append(File{Comments: []Pair{WorkloadFromLengths}})
		}
		if slices.ContainsFunc(r.Values, old) && f.Setting(r, KeyEndpoint) != "" {
			f.Results[i].Values = slices.DeleteFunc(r.Values, old)
			f.Append(File{Comments: []Pair{SeveralFirstTokens}})
		}
	}
}
