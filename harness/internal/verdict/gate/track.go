package gate

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A track is one benchmark under one model, workload and endpoint, over the runs that sent it the same requests.
type track struct {
	name        string
	settings    []settings // of the first trial with each wording of the workload, which differ by rounding alone
	sent, setup conditions // the latest that any run recorded
	runs        []int
	samples     []*runSample // of each of those runs
	units       []string
	doubt       result.Finding // why its last run may not pass, however fast it is, if so
}

// A runSample is the trials of one track in one run.
type runSample struct {
	trials
	run    int
	sizes  []size
	unlike *gap // why they cannot be compared with the earlier ones, if so
}

func (t *track) last() int { return t.runs[len(t.runs)-1] }

// difference words why a trial does not belong to t, or is "" if it does.
func (t *track) difference(set settings, sent conditions) string {
	if !slices.ContainsFunc(t.settings, func(own settings) bool { return set.difference(own) == "" }) {
		return set.difference(t.settings[0])
	}
	return strings.Join(sent.differences(t.sent), "; ")
}

// begin adds a run to a track. Another setup is named, but is no new track: its effect is what a trend is to show.
func (t *timeline) begin(of *track, run int, setup conditions) {
	for _, difference := range setup.differences(of.setup) {
		t.note("%s differs from the run before it in %s", t.runs[run].Name, difference)
	}
	maps.Copy(of.setup, setup)
	of.runs, of.samples = append(of.runs, run), append(of.samples, &runSample{run: run})
}

// add adds a trial to the last run.
func (t *track) add(r benchfile.Result, set settings) {
	if !slices.ContainsFunc(t.settings, func(own settings) bool { return own.workload == set.workload }) {
		t.settings = append(t.settings, set)
	}
	last := t.samples[len(t.samples)-1]
	r.Start = 0 // a run is one sample, however often it started its server
	last.add(r)
	last.sizes, t.units = append(last.sizes, set.size), plain.AppendNew(t.units, last.units...)
}

// neighbour returns the track of the same name that t took over from (-1), or that took over from t (+1), or nil.
func (t *timeline) neighbour(of *track, side int) (found *track) {
	for _, other := range t.tracks {
		if other.name == of.name && (side < 0 && other.last() < of.runs[0] || side > 0 && other.runs[0] > of.last()) {
			found = other
		}
	}
	return found
}

// label tells a track from the others of its name.
func (t *timeline) label(of *track) string {
	same := slices.DeleteFunc(slices.Clone(t.tracks), func(other *track) bool { return other.name != of.name })
	if len(same) == 1 {
		return of.name
	}
	return fmt.Sprintf("%s (setup %d)", of.name, slices.Index(same, of)+1)
}

// missedBy counts the runs after the given one that measured any benchmark of it again.
// Runs of other suites in between say nothing about what that run measured.
func (t *timeline) missedBy(run int) int {
	later := map[int]bool{}
	for _, track := range t.tracks {
		if i, has := slices.BinarySearch(track.runs, run); has {
			for _, r := range track.runs[i+1:] {
				later[r] = true
			}
		}
	}
	return len(later)
}

// noteTrack says where a benchmark came, went or was set up anew.
func (t *timeline) noteTrack(of *track) {
	label, start := t.label(of), t.runs[of.runs[0]].Name
	if first := t.tracks[slices.IndexFunc(t.tracks, func(other *track) bool { return other.name == of.name })]; first != of {
		t.note("%s starts at %s, and differs from setup 1 in %s", label, start, first.difference(of.settings[0], of.sent))
	} else if of.runs[0] > t.owners[0] {
		t.note("%s was first measured at %s", label, start)
	}
	if t.neighbour(of, +1) == nil && of.last() < t.owners[len(t.owners)-1] {
		t.note("%s was last measured at %s", label, t.runs[of.last()].Name)
	}
	var skipped []string
	for run := of.runs[0]; run < of.last(); run++ {
		if !slices.Contains(of.runs, run) && slices.Contains(t.owners, run) {
			skipped = append(skipped, t.runs[run].Name)
		}
	}
	if skipped != nil {
		t.note("%s is missing from %s", label, plain.List(skipped))
	}
}

// checkLengths sets aside the runs of a track that did other work than those before them, as the gate refuses such sides.
// They begin no series of their own, or a server that ends its replies early would pass five runs later.
func (t *timeline) checkLengths(of *track) {
	if !slices.ContainsFunc(of.samples, func(v *runSample) bool { return v.sizes[0].lengths != size{}.lengths }) {
		return
	}
	var alike []*runSample
	var pool []size
	for _, v := range of.samples {
		if anyFailed(v.sizes) { // that moves the lengths too, and then it is the failures that the verdict must report
			continue
		}
		v.unlike = firstGap(pool, v.sizes, gap.isClear)
		if v.unlike == nil {
			alike, pool = append(alike, v), append(pool, v.sizes...)
		}
	}
	from, g := lastingGap(alike, pool)
	for _, v := range alike[from:] {
		v.unlike = g
	}

	unlike := slices.DeleteFunc(slices.Clone(of.samples), func(v *runSample) bool { return v.unlike == nil })
	if len(unlike) > 0 {
		var names []string
		for _, v := range unlike {
			names = append(names, t.runs[v.run].Name)
		}
		g := unlike[0].unlike
		t.note("Left out: %s, where the %v of %s have a mean of %s tokens, against %s before",
			plain.List(names), g.measure, t.label(of), tokens(g.next), tokens(g.base))
	}
	last := of.samples[len(of.samples)-1]
	var earlier []size
	for _, v := range alike[:from] {
		if v != last {
			earlier = append(earlier, v.sizes...)
		}
	}
	if g := firstGap(earlier, last.sizes, gap.doubtful); g != nil {
		of.doubt = g.finding(result.LastLengthsUnlike, t.runs[last.run].Label())
	}
	for i := len(of.samples) - 1; i >= 0 && of.samples[i].unlike != nil; i-- { // back to the first of those that end the track
		of.doubt = of.samples[i].unlike.finding(result.LengthsChanged, t.runs[of.samples[i].run].Label())
	}
	of.doubt.Load = t.label(of)
}

// lastingGap finds a change of length that no single run shows, but those from some run on do together.
// It returns the run that parts them best, or the number of runs. pool is their sizes.
func lastingGap(samples []*runSample, pool []size) (from int, found *gap) {
	from = len(samples)
	before, best := 0, 0.0
	for i, v := range samples {
		if g := firstGap(pool[:before], pool[before:], gap.isClear); g != nil {
			if score := math.Abs(g.base-g.next) * math.Sqrt(float64(before*(len(pool)-before))); score > best {
				from, found, best = i, g, score
			}
		}
		before += len(v.sizes)
	}
	return from, found
}

// firstGap returns the first gap between earlier and later trials that counts, or nil.
func firstGap(earlier, later []size, counts func(gap) bool) *gap {
	gaps := (&benchmark{sizes: [2][]size{earlier, later}}).gaps()
	if i := slices.IndexFunc(gaps, counts); i >= 0 {
		return &gaps[i]
	}
	return nil
}

func (g gap) isClear() bool { return g.clear }
