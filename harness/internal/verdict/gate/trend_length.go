package gate

import (
	"fmt"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// checkLengths sets aside the runs of a track that did other work than those before them, as the gate refuses such sides.
// They begin no series of their own, or a server that ends its replies early would pass five runs later.
func (t *timeline) checkLengths(of *track) {
	if !slices.ContainsFunc(of.visits, func(v *visit) bool { return v.sizes[0].lengths != size{}.lengths }) {
		return
	}
	var alike []*visit
	var pool []size
	for _, v := range of.visits {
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

	var names []string
	var first, since *visit // the first run set aside, and the first of those that end the track
	for _, v := range of.visits {
		switch {
		case v.unlike == nil:
			since = nil
			continue
		case first == nil:
			first, since = v, v
		case since == nil:
			since = v
		}
		names = append(names, t.runs[v.run].Name)
	}
	if first != nil {
		t.notes = append(t.notes, fmt.Sprintf("Left out: %s, where %s", plain.List(names), first.unlike.overTime(t.label(of))))
	}
	last := of.visits[len(of.visits)-1]
	if since != nil {
		of.doubt = fmt.Sprintf("since %s, %s, so its speed cannot be compared: find out why, or name only the runs since then",
			t.runs[since.run].Label(), since.unlike.overTime(t.label(of)))
	} else if g := firstGap(sizesOf(slices.DeleteFunc(alike[:from], func(v *visit) bool { return v == last })), last.sizes, gap.doubtful); g != nil {
		of.doubt = fmt.Sprintf("in %s, %s, so its speed may not be comparable", t.runs[last.run].Label(), g.overTime(t.label(of)))
	}
}

// lastingGap finds a change of length that no single run shows, but those from some run on do together.
// It returns the run that parts them best, or the number of runs. pool is their sizes.
func lastingGap(visits []*visit, pool []size) (from int, found *gap) {
	from = len(visits)
	before, best := 0, 0.0
	for i, v := range visits {
		if g := firstGap(pool[:before], pool[before:], gap.isClear); g != nil {
			if score := math.Abs(g.base-g.next) * math.Sqrt(float64(before*(len(pool)-before))); score > best {
				from, found, best = i, g, score
			}
		}
		before += len(v.sizes)
	}
	return from, found
}

func sizesOf(visits []*visit) (sizes []size) {
	for _, v := range visits {
		sizes = append(sizes, v.sizes...)
	}
	return sizes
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

func (g gap) overTime(benchmark string) string {
	return fmt.Sprintf("the %v of %s have a mean of %s tokens, against %s before", g.measure, benchmark, tokens(g.next), tokens(g.base))
}
