package gate

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	notedGap    = 0.02    // a share of a length that earns a caveat
	doubtfulGap = 1.0 / 3 // and one that stands in the way of a pass, even if it may be chance
	implausible = 100     // a factor of improvement that earns a caveat
)

// doubtful reports whether g stands in the way of a pass.
func (g gap) doubtful() bool { return g.clear || g.share() > doubtfulGap }

// intended reports whether the user has given the length a threshold that allows g.
func (g gap) intended(t benchfile.Thresholds) bool {
	entry, named := t.Find(workUnits[min(g.measure, reply)])
	return named && (entry.Off || math.Abs(g.next/g.base-1) <= entry.Amount/100)
}

// review looks at matched benchmarks for what would make a verdict mislead. It refuses a gated figure that has collapsed.
func (l *look) review(t benchfile.Thresholds, benchmarks []*benchmark, files []benchfile.File) error {
	note := func(f ...result.Finding) { l.differences = plain.AppendNew(l.differences, f...) }
	for _, b := range benchmarks {
		note(b.setups...)
		for _, g := range b.gaps() {
			if g.share() > notedGap {
				note(g.finding(result.LengthsDiffer, b.name, ""))
			}
			if g.doubtful() && !g.intended(t) {
				l.unlikeForGood = l.unlikeForGood || g.clear
				l.unlike = cmp.Or(l.unlike, g.finding(result.LengthsUnlike, b.name, ""))
			}
		}
		units, err := b.gatedUnits(t, b.next.units, files)
		if err != nil {
			return err
		}
		for _, unit := range units {
			base, next := b.base.values[unit.Name], b.next.values[unit.Name]
			if base == nil {
				if b.base.count > 0 && isTime(unit) {
					note(result.Finding{Kind: result.NewMetric, Name: benchfile.MetricName(unit.Name)})
				}
				continue
			}
			if err := b.checkCollapse(unit); err != nil {
				return err
			}
			if isTime(unit) && slices.Min(base) > implausible*slices.Max(next) ||
				isSpeed(unit) && slices.Min(base) > 0 && slices.Min(next) > implausible*slices.Max(base) {
				note(result.Finding{Kind: result.TooGood, Load: b.name, Name: benchfile.MetricName(unit.Name), Value: implausible})
			}
		}
	}
	return nil
}

var timeUnit = regexp.MustCompile(`^([^/]*[-_])?(s|secs?|seconds|[mnuµ]s)(/|$)`)

// isTime reports whether unit is the time that some work takes. A stall or an outage is not, and may well be none.
func isTime(unit benchfile.Unit) bool {
	return unit.Better == benchfile.Lower && timeUnit.MatchString(unit.Name) &&
		unit.Name != benchfile.StallP95 && !benchfile.OfIncident(unit.Name) && !strings.Contains(unit.Name, "-std-")
}

// isSpeed reports whether unit is work over time. Those that count only what met an SLO may well be 0.
func isSpeed(unit benchfile.Unit) bool {
	return unit.Better == benchfile.Higher && (strings.HasSuffix(unit.Name, "/s") || strings.HasSuffix(unit.Name, "/sec")) &&
		unit.Name != benchfile.Goodput && unit.Name != benchfile.Capacity
}

// collapsed reports whether a time has fallen to 0, which means that it was not measured.
func collapsed(unit benchfile.Unit, base, next []float64) bool {
	return (slices.Min(next) <= 0 && slices.Min(base) > 0 || slices.Max(next) <= 0 && slices.Max(base) > 0) && isTime(unit)
}

// checkCollapse refuses a zero that would read as an improvement.
func (b *benchmark) checkCollapse(unit benchfile.Unit) error {
	base, next := b.base.values[unit.Name], b.next.values[unit.Name]
	var what string
	switch {
	case collapsed(unit, base, next):
		what = fmt.Sprintf("fell to %v in the new run", slices.Min(next))
	case isSpeed(unit) && slices.Max(base) <= 0 && slices.Max(next) > 0 && !anyFailed(b.base.sizes):
		what = fmt.Sprintf("is %v in the baseline", slices.Max(base))
	default:
		return nil
	}
	return refuse(ErrUnmeasured, "%q of %q %s, which means that it was not measured; if that is intended, set the threshold %s=off",
		unit.Name, b.name, what, plain.Line(benchfile.MetricName(unit.Name)))
}
