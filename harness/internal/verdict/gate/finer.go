package gate

import (
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// p99Replies is how many replies a trial needs for its p99 to show more than its p95 does.
const p99Replies = 50

// p95Of returns the p95 beside a p99, and any other unit as it is.
func p95Of(unit string) string { return strings.Replace(unit, "-p99-", "-p95-", 1) }

// finer reports whether unit is gated as a closer look at another: it is that of one class, or a p99 with enough requests behind it.
func (b *benchmark) finer(t benchfile.Thresholds, unit string) bool {
	class, ofLoad := benchfile.SplitClass(unit)
	switch _, named := t.Find(benchfile.MetricName(unit)); {
	case named, !b.settings.size.ofServer:
		return false
	case class != "":
		return strings.HasSuffix(unit, "-sec") && !switchedOff(t, ofLoad)
	}
	p95 := benchfile.Unit{Name: p95Of(unit), Better: benchfile.Lower}
	return p95.Name != unit && !switchedOff(t, unit) && slices.Contains(b.base.units, p95.Name) && gates(t, p95, b.base.units) &&
		lo.Mean(b.base.values[benchfile.Replies]) >= p99Replies
}

// gatedUnits returns what the files say of those of some units that the gate compares.
func (b *benchmark) gatedUnits(t benchfile.Thresholds, names []string, files []benchfile.File) ([]benchfile.Unit, error) {
	units, err := gatedUnits(t, names, b.base.units, files)
	for _, name := range names {
		if b.finer(t, name) && !slices.ContainsFunc(units, func(u benchfile.Unit) bool { return u.Name == name }) {
			units = append(units, benchfile.Unit{Name: name, Better: benchfile.Lower})
		}
	}
	return units, err
}

// allowance widens the threshold of a finer figure, since fewer requests make it noisier.
func (b *benchmark) allowance(t benchfile.Thresholds, unit string, base float64) float64 {
	if !b.finer(t, unit) {
		return allowance(t, unit, base)
	}
	if class, ofLoad := benchfile.SplitClass(unit); class != "" {
		share := lo.Mean(b.next.values[class+benchfile.Replies]) / lo.Mean(b.next.values[benchfile.Replies])
		return allowance(t, ofLoad, base) / math.Sqrt(lo.Ternary(share > 0 && share < 1, share, 1))
	}
	floor := extremeFloor
	if unit == benchfile.TPOTP99 {
		floor /= max(1, lo.Mean(b.base.values[benchfile.ReplyLength])-1)
	}
	return max(2*allowance(t, p95Of(unit), base), floor)
}
