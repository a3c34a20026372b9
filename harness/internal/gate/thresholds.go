// Package gate decides whether new benchmark results are worse than a
// baseline. Samples are whole trials. It reads no file, clock or network.
package gate

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/perf/benchunit"

	"github.com/slobench/slobench/harness/internal/benchfile"
)

// Thresholds say which metrics are gated and how much worse each may get, as in
// "ttft-p95=15%,slo-pass=1,throughput=off,default=5%". The zero value gates the
// default metrics at the default thresholds.
type Thresholds struct{ entries []threshold }

type threshold struct {
	metric string
	amount float64 // percent; points for the pass ratio, and a count for failed requests
	off    bool
}

// everyOther is the name that stands for every gated metric that is not named.
const everyOther = "default"

// metricName returns the short name of a unit. It leaves a short name as it is.
func metricName(unit string) string {
	_, unit = benchunit.Tidy(1, unit)
	switch unit {
	case benchfile.OutputRate:
		return "throughput"
	case benchfile.Goodput:
		return "goodput"
	case benchfile.Capacity:
		return "capacity"
	case benchfile.PassRatio:
		return "slo-pass"
	}
	return strings.TrimSuffix(unit, "-sec")
}

// counted reports whether a metric is judged by its difference, not its ratio.
func counted(metric string) bool {
	return metric == metricName(benchfile.PassRatio) || metric == benchfile.Failures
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
		if _, twice := parsed.find(entry.metric); twice {
			return fmt.Errorf("threshold %q: that metric already has one", field)
		}
		parsed.entries = append(parsed.entries, entry)
	}
	*t = parsed
	return nil
}

func parseThreshold(field string) (threshold, error) {
	name, value, named := strings.Cut(field, "=")
	if !named {
		name, value = everyOther, field
	}
	entry := threshold{metric: metricName(name), off: value == "off"}
	number, percent := strings.CutSuffix(value, "%")
	amount, err := strconv.ParseFloat(number, 64)
	switch {
	case name != "" && entry.off:
		return entry, nil
	case name == "" || err != nil || amount < 0 || math.IsNaN(amount) || amount > 1e6:
		return entry, fmt.Errorf("threshold %q: want a metric and a size, such as ttft-p95=15%%, slo-pass=1 or throughput=off", field)
	case percent && entry.metric == benchfile.Failures:
		return entry, fmt.Errorf("threshold %q: want a number of requests per trial, such as %s=1", field, benchfile.Failures)
	case !percent && !counted(entry.metric):
		return entry, fmt.Errorf("threshold %q: want a percentage, such as 5%%", field)
	}
	entry.amount = amount
	return entry, nil
}

// MarshalText writes what [Thresholds.UnmarshalText] reads.
func (t Thresholds) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

func (t Thresholds) String() string {
	var fields []string
	for _, entry := range t.entries {
		value := strconv.FormatFloat(entry.amount, 'f', -1, 64)
		if entry.off {
			value = "off"
		} else if !counted(entry.metric) {
			value += "%"
		}
		fields = append(fields, entry.metric+"="+value)
	}
	return strings.Join(fields, ",")
}

func (t Thresholds) find(metric string) (threshold, bool) {
	i := slices.IndexFunc(t.entries, func(entry threshold) bool { return entry.metric == metric })
	if i < 0 {
		return threshold{}, false
	}
	return t.entries[i], true
}
