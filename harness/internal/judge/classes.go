package judge

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Classes counts the requests of each class of a mix. The zero value is empty.
//
// A small class could miss its own SLO altogether and still leave the whole load
// above the pass rate. Holding each class to that rate would fail a class of
// three for one slow request, so it fails only where chance cannot explain it.
type Classes struct{ counts []classCount }

type classCount struct {
	name             string
	requests, missed int
}

// classDoubt is how often a class that truly meets the pass rate is allowed to be failed.
const classDoubt = 0.01

// Add counts a request. Those without a class are left out.
func (c *Classes) Add(class string, passed bool) {
	if class == "" {
		return
	}
	i := slices.IndexFunc(c.counts, func(n classCount) bool { return n.name == class })
	if i < 0 {
		i, c.counts = len(c.counts), append(c.counts, classCount{name: class})
	}
	c.counts[i].requests++
	c.counts[i].missed += count(!passed)
}

// Short describes a class that is shown to be below the pass rate, or returns "".
func (c *Classes) Short(passRate float64) string {
	for _, n := range c.counts {
		passed := n.requests - n.missed
		if n.missed > 0 && (distuv.Binomial{N: float64(n.requests), P: passRate}).CDF(float64(passed)) < classDoubt {
			return fmt.Sprintf("in the class %s, only %d of %d requests met the SLO", n.name, passed, n.requests)
		}
	}
	return ""
}
