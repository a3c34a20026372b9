package benchfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/perf/benchunit"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Thresholds say which metrics are gated and how much worse each may get, as in
// "ttft-p95=15%,slo-pass=1,throughput=off,default=5%". The zero value gates the
// default metrics at the default thresholds.
type Thresholds struct{ Entries []Threshold }

// A Threshold is one entry of [Thresholds].
type Threshold struct {
	Metric string
	Amount float64 // percent; points for the pass ratio, and a count for failed requests
	Off    bool
}

// EveryOther is the name that stands for every gated metric that is not named.
const EveryOther = "default"

// shortNames are the metrics that are not named after their unit.
var shortNames = map[string]string{OutputRate: "throughput", Goodput: "goodput", Capacity: "capacity", PassRatio: "slo-pass"}

// MetricName returns the short name of a unit. It leaves a short name as it is.
func MetricName(unit string) string {
	_, unit = benchunit.Tidy(1, unit)
	return cmp.Or(shortNames[unit], strings.TrimSuffix(unit, "-sec"))
}

// counted reports whether a metric is judged by its difference, not its ratio.
func counted(metric string) bool {
	return metric == MetricName(PassRatio) || metric == Failures
}

// UnmarshalText reads a list that is separated by commas or spaces. Whether the
// metrics exist is checked when there are results to compare.
func (t *Thresholds) UnmarshalText(text []byte) error {
	var parsed Thresholds
	for _, field := range strings.FieldsFunc(string(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		entry, err := parseThreshold(field)
		if err != nil {
			return err
		}
		if _, twice := parsed.Find(entry.Metric); twice {
			return fmt.Errorf("threshold %q: that metric already has one", field)
		}
		parsed.Entries = append(parsed.Entries, entry)
	}
	*t = parsed
	return nil
}

func parseThreshold(field string) (Threshold, error) {
	name, value, named := strings.Cut(field, "=")
	if !named {
		name, value = EveryOther, field
	}
	entry := Threshold{Metric: MetricName(name), Off: value == "off"}
	number, percent := strings.CutSuffix(value, "%")
	amount, err := strconv.ParseFloat(number, 64)
	switch {
	case name != "" && entry.Off:
		return entry, nil
	case name == "" || err != nil || amount < 0 || math.IsNaN(amount) || amount > 1e6:
		return entry, fmt.Errorf("threshold %q: want a metric and a size, such as ttft-p95=15%%, slo-pass=1 or throughput=off", field)
	case percent && entry.Metric == Failures:
		return entry, fmt.Errorf("threshold %q: want a number of requests per trial, such as %s=1", field, Failures)
	case !percent && !counted(entry.Metric):
		return entry, fmt.Errorf("threshold %q: want a percentage, such as 5%%", field)
	}
	entry.Amount = amount
	return entry, nil
}

// MarshalText writes what [Thresholds.UnmarshalText] reads.
func (t Thresholds) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

func (t Thresholds) String() string {
	var fields []string
	for _, entry := range t.Entries {
		value := plain.Number(entry.Amount)
		if entry.Off {
			value = "off"
		} else if !counted(entry.Metric) {
			value += "%"
		}
		fields = append(fields, entry.Metric+"="+value)
	}
	return strings.Join(fields, ",")
}

// Find returns the entry for a metric.
func (t Thresholds) Find(metric string) (Threshold, bool) {
	i := slices.IndexFunc(t.Entries, func(entry Threshold) bool { return entry.Metric == metric })
	if i < 0 {
		return Threshold{}, false
	}
	return t.Entries[i], true
}
