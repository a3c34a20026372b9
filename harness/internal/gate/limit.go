package gate

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/benchfile"
)

const (
	defaultPercent = 5
	tailPercent    = 10 // tails rest on few requests, so they are noisier
	defaultPoints  = 2
	ttftFloor      = 0.001 // seconds; less than this is scheduling, not serving
)

var tailUnit = regexp.MustCompile(`(?i)(^|[^a-z])p9\d`)

// headline reports whether unit is one of the six that describe a serving load.
func headline(unit string) bool {
	return slices.Contains([]string{
		benchfile.TTFTP50, benchfile.TTFTP95, benchfile.TPOTP50, benchfile.TPOTP95, benchfile.OutputRate, benchfile.PassRatio,
	}, unit)
}

// secondary reports whether unit mostly repeats the headline ones. Gating it
// beside them would only make every other comparison need more evidence.
func secondary(unit string) bool {
	return slices.Contains([]string{
		benchfile.TTFTMean, benchfile.TTFTP99, benchfile.TPOTMean, benchfile.TPOTP99,
		benchfile.E2EMean, benchfile.E2EP50, benchfile.E2EP95, benchfile.E2EP99, benchfile.RequestRate, benchfile.Goodput,
	}, unit)
}

// gates reports whether to compare unit, in a benchmark that reports the given units.
func (t Thresholds) gates(unit benchfile.Unit, reported []string) bool {
	if entry, named := t.find(metricName(unit.Name)); named {
		return !entry.off
	}
	if others, _ := t.find(everyOther); others.off || unit.Better == 0 {
		return false
	}
	return !secondary(unit.Name) || !slices.ContainsFunc(reported, headline)
}

// limit returns how much worse than base a metric may get, in its own unit.
func (t Thresholds) limit(unit string, base float64) float64 {
	entry, set := t.find(metricName(unit))
	if unit == benchfile.PassRatio {
		if !set {
			entry.amount = defaultPoints
		}
		return entry.amount / 100
	}
	if !set {
		entry, set = t.find(everyOther)
	}
	if !set {
		entry.amount = defaultPercent
		if tailUnit.MatchString(unit) {
			entry.amount = tailPercent
		}
	}
	limit := entry.amount / 100 * math.Abs(base)
	if strings.HasPrefix(unit, "ttft-") && strings.HasSuffix(unit, "-sec") {
		return max(limit, ttftFloor)
	}
	return limit
}

// checkNames refuses a threshold that would silently apply to nothing.
func (t Thresholds) checkNames(benchmarks []*benchmark) error {
	var present []string
	for _, b := range benchmarks {
		for _, unit := range b.base.units {
			present = append(present, metricName(unit))
		}
	}
	slices.Sort(present)
	present = slices.Compact(present)
	for _, entry := range t.entries {
		own := slices.ContainsFunc(benchfile.OwnUnits(), func(u benchfile.Unit) bool { return metricName(u.Name) == entry.metric })
		if entry.metric == everyOther || entry.metric == benchfile.Failures || entry.off && own || slices.Contains(present, entry.metric) {
			continue
		}
		return fmt.Errorf("a threshold names %q, which the baseline does not report; it has %q", entry.metric, present)
	}
	return nil
}
