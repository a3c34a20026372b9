package gate

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

const (
	defaultPercent = 5
	tailPercent    = 10 // tails rest on few requests, so they are noisier
	defaultPoints  = 2
	ttftFloor      = 0.001 // seconds; less than this is scheduling, not serving
	extremeFloor   = 0.1   // seconds; a reply's longest gap and a p99 are extremes, which any hiccup of a machine moves
	// The times of a scenario are good to a second or a tenth.
	incidentFloor = 1
	cutFloor      = 0.5 // streams
	leakFloor     = 4e6 // bytes an hour
)

var tailUnit = regexp.MustCompile(`(?i)(^|[^a-z])p9\d`)

// headline are the six units that describe a serving load.
var headline = []string{
	benchfile.TTFTP50, benchfile.TTFTP95, benchfile.TPOTP50, benchfile.TPOTP95, benchfile.OutputRate, benchfile.PassRatio,
}

// secondary units mostly repeat the headline ones. Gating them
// beside those would only make every other comparison need more evidence.
var secondary = []string{
	benchfile.TTFTMean, benchfile.TTFTP99, benchfile.TPOTMean, benchfile.TPOTP99,
	benchfile.E2EMean, benchfile.E2EP50, benchfile.E2EP95, benchfile.E2EP99, benchfile.RequestRate, benchfile.Goodput,
}

// switchedOff reports whether the user has turned a unit off, by its name or with every other.
func switchedOff(t benchfile.Thresholds, unit string) bool {
	entry, named := t.Find(benchfile.MetricName(unit))
	others, _ := t.Find(benchfile.EveryOther)
	return entry.Off || !named && others.Off && unit != benchfile.Failures
}

// GatesThroughput reports whether the thresholds leave some figure of a saturated server to compare.
func GatesThroughput(t benchfile.Thresholds, generates bool) bool {
	return !switchedOff(t, lo.Ternary(generates, benchfile.OutputRate, benchfile.InputsRate))
}

// gates reports whether to compare unit, in a benchmark that reports the given units.
func gates(t benchfile.Thresholds, unit benchfile.Unit, reported []string) bool {
	_, named := t.Find(benchfile.MetricName(unit.Name))
	class, _ := benchfile.SplitClass(unit.Name)
	switch {
	case switchedOff(t, unit.Name), unit.Better == 0 && (!named || slices.Contains(workUnits, unit.Name)):
		return false
	case named, unit.Name == benchfile.Failures:
		return true
	case class != "" && slices.Contains(reported, class+benchfile.Replies):
		return false // see [benchmark.finer]
	}
	noText := slices.Contains(reported, benchfile.InputsRate) && !slices.Contains(reported, benchfile.OutputRate)
	if noText && (unit.Name == benchfile.E2EP50 || unit.Name == benchfile.E2EP95) {
		return true // E2E is then the one latency
	}
	return !slices.Contains(secondary, unit.Name) || !lo.Some(reported, headline)
}

// gatedUnits returns what the files together say of some units, for those that [gates] selects.
func gatedUnits(t benchfile.Thresholds, names, reported []string, files []benchfile.File) (units []benchfile.Unit, err error) {
	for _, name := range names {
		unit := benchfile.Unit{Name: name}
		for _, f := range files {
			declared := f.Unit(name, figure.Units...)
			if declared.Better*unit.Better < 0 {
				return nil, refuse(ErrUnlike, "the files disagree on whether higher or lower is better for %q", name)
			}
			unit.Better, unit.Exact = cmp.Or(unit.Better, declared.Better), unit.Exact || declared.Exact
		}
		if !gates(t, unit, reported) {
			continue
		}
		if unit.Better == 0 {
			return nil, refuse(ErrThresholds, `a threshold names %q, but no file says which way is better: `+
				`add a line "Unit NAME better=lower" or "better=higher"`, name)
		}
		units = append(units, unit)
	}
	return units, nil
}

// nothingTo refuses files in which no metric is gated.
func nothingTo(verb string) error {
	return refuse(ErrThresholds, `there is nothing to %s: every metric is switched off, or has no known direction, `+
		`which a line such as "Unit tok/s better=higher" would declare`, verb)
}

// counted reports whether a unit counts the requests that met an incident, which varies by the square root of their number.
func counted(unit string) bool { return unit == benchfile.Cut || unit == benchfile.Lost }

// allowance returns how much worse than base a metric may get, in its own unit.
func allowance(t benchfile.Thresholds, unit string, base float64) float64 {
	entry, set := t.Find(benchfile.MetricName(unit))
	switch {
	case unit == benchfile.Failures:
		return entry.Amount
	case unit == benchfile.PassRatio && set:
		return entry.Amount / 100
	case unit == benchfile.PassRatio:
		return defaultPoints / 100.0
	case !set:
		entry, set = t.Find(benchfile.EveryOther)
	}
	if !set {
		entry.Amount = defaultPercent
		if tailUnit.MatchString(unit) || benchfile.OfIncident(unit) {
			entry.Amount = tailPercent
		}
	}
	limit := entry.Amount / 100 * math.Abs(base)
	if counted(unit) && !set {
		limit = max(limit, 2*math.Sqrt(math.Abs(base)))
	}
	_, ofLoad := benchfile.SplitClass(unit)
	switch {
	case strings.HasPrefix(ofLoad, "ttft-") && strings.HasSuffix(unit, "-sec"):
		return max(limit, ttftFloor)
	case unit == benchfile.StallP95:
		return max(limit, extremeFloor)
	case unit == benchfile.Cut:
		return max(limit, cutFloor)
	case unit == benchfile.Leak:
		return max(limit, leakFloor)
	case benchfile.OfIncident(unit):
		return max(limit, incidentFloor)
	}
	return limit
}

// checkNames refuses a threshold that would silently apply to nothing.
func checkNames(t benchfile.Thresholds, reported []string) error {
	present := lo.UniqMap(reported, func(unit string, _ int) string { return benchfile.MetricName(unit) })
	slices.Sort(present)
	for _, entry := range t.Entries {
		own := slices.ContainsFunc(figure.Units, func(u benchfile.Unit) bool { return benchfile.MetricName(u.Name) == entry.Metric })
		general := entry.Metric == benchfile.EveryOther || entry.Metric == benchfile.Failures || entry.Off && own ||
			slices.Contains(workUnits, entry.Metric)
		if !general && !slices.Contains(present, entry.Metric) {
			return refuse(ErrThresholds, "a threshold names %q, which the baseline does not report; it has %q", entry.Metric, present)
		}
	}
	return nil
}
