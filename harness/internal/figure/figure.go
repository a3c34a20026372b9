// Package figure holds the one table of a load's figures, and what follows from it:
// the tables for people, the columns of CSV, the values of a benchmark line and the glossary.
package figure

import (
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Figure is a number that describes a load, or a part of one. An output in which it has no name leaves it out.
type Figure struct {
	Column  string // its name in CSV
	Unit    string // its name in bench.txt and among a test's attributes
	Heading string // its name in tables for people
	Meaning string // its entry in the manual, in whole sentences
	Term    string // its name in the glossary of a report, if a reader needs that
	Kind    Kind
	Better  benchfile.Direction

	When     func(summary) bool // whether it applies to a load; nil is always
	Optional bool               // it is stored as 0 when it was not measured

	// One of these three finds it in a summary.
	Of     func(summary) float64        // NaN if it was not measured
	Total  func(summary) *int           // a count, which is summed over trials
	Spread func(summary) *result.Spread // a latency, whose Column and Unit are the stems of its statistics' names

	// With one of these, the tally works it out from each successful request.
	Count  func(request) int           // what the request adds to the Total
	Sample func(request) record.Millis // its value in the Spread; over trials, each percentile is the median of theirs
}

type (
	summary = *result.Summary
	request = *record.Request
)

// A Kind is what a figure measures, and decides how it is written.
type Kind int

// The kinds.
const (
	Count   Kind = iota
	Mean         // of counts
	Rate         // a second
	Share        // from 0 to 1
	Bytes        // shown to people in megabytes
	Millis       // a time
	Seconds      // a time that is kept in milliseconds, but shown to people in seconds
)

func (f Figure) term() Term { return Term{f.Term, f.Meaning} }

func (f Figure) appliesTo(s summary) bool { return s != nil && (f.When == nil || f.When(s)) }

// Value returns f for a summary, which may be nil, and whether there is one. A latency has values only in its [Columns].
func (f Figure) Value(s *result.Summary) (float64, bool) {
	if !f.appliesTo(s) {
		return 0, false
	}
	var v float64
	if f.Total != nil {
		v = float64(*f.Total(s))
	} else {
		v = f.Of(s)
	}
	return v, !math.IsNaN(v) && (v != 0 || !f.Optional)
}

// where returns the figures as they appear in an output that has them only for some loads.
func where(when func(summary) bool, figures ...Figure) (narrowed []Figure) {
	for _, f := range figures {
		applies := f.appliesTo
		f.When = func(s summary) bool { return applies(s) && when(s) }
		narrowed = append(narrowed, f)
	}
	return narrowed
}

type statistic struct {
	name string
	of   func(*result.Spread) record.Millis
}

var (
	mean    = statistic{"mean", func(s *result.Spread) record.Millis { return s.Mean }}
	p50     = statistic{"p50", func(s *result.Spread) record.Millis { return s.P50 }}
	p95     = statistic{"p95", func(s *result.Spread) record.Millis { return s.P95 }}
	p99     = statistic{"p99", func(s *result.Spread) record.Millis { return s.P99 }}
	longest = statistic{"max", func(s *result.Spread) record.Millis { return s.Max }}
)

// at returns some statistics of a latency, each as a figure of its own.
func (f Figure) at(statistics ...statistic) (figures []Figure) {
	for _, stat := range statistics {
		figures = append(figures, Figure{
			Column: f.Column + "_" + stat.name + "_ms", Unit: f.Unit + "-" + stat.name + "-sec",
			Kind: f.Kind, Better: benchfile.Lower, When: f.When,
			Of: func(s summary) float64 { return float64(stat.of(f.Spread(s))) },
		})
	}
	return figures
}

func (f Figure) headed(heading string) Figure {
	f.Heading = heading
	return f
}

// Columns returns those of the figures that CSV has, with each latency as its statistics.
func Columns(figures []Figure) (columns []Figure) {
	for _, f := range figures {
		switch {
		case f.Column == "":
		case f.Spread != nil:
			columns = append(columns, f.at(mean, p50, p95, p99, longest)...)
		default:
			columns = append(columns, f)
		}
	}
	return columns
}

// Values returns the figures of one trial for its benchmark line, without those that were not measured. Those of its classes come last.
// A load without a verdict on its SLO has none, except those of a phase that do not rest on that.
func Values(l *result.Load) []benchfile.Value {
	if l.Phase != nil && l.State == result.Completed && !l.Decided() {
		return values(phaseLine, l.Summary)
	} else if !l.Decided() {
		return nil
	}
	line := values(benchLine, l.Summary)
	if l.Saturates { // its latencies are mostly time in a queue that the client chose
		others := []string{benchfile.RequestRate, benchfile.Goodput, benchfile.PassRatio}
		return slices.DeleteFunc(line, func(v benchfile.Value) bool {
			return strings.HasSuffix(v.Unit, "-sec") || slices.Contains(others, v.Unit)
		})
	}
	if l.Phase != nil {
		line = append(line, values(phaseLine, l.Summary)...)
	}
	for _, g := range l.Summary.ByClass() {
		for _, v := range classValues(InGroup(l.Summary, g)) {
			line = append(line, benchfile.Value{Value: v.Value, Unit: benchfile.OfClass(g.Class, v.Unit)})
		}
	}
	return line
}

// classValues leaves out a percentile that no request of the class lies beyond.
func classValues(class summary) []benchfile.Value {
	const forP95 = 20
	statistics := []statistic{p50}
	if class.Requests >= forP95 {
		statistics = append(statistics, p95)
	}
	latencies := append(ttft.at(statistics...), tpot.at(statistics...)...)
	if !class.TTFT.P50.Present() {
		latencies = e2e.at(statistics...)
	}
	return values(append(latencies, replyCount), class)
}

func values(figures []Figure, s summary) (measured []benchfile.Value) {
	for _, f := range figures {
		if v, has := f.Value(s); has {
			if f.Kind >= Millis {
				v = record.Millis(v).Seconds()
			}
			measured = append(measured, benchfile.Value{Value: v, Unit: f.Unit})
		}
	}
	return measured
}

// Units are those of what slobench measures or searches for that have a direction.
var Units = func() []benchfile.Unit {
	units := []benchfile.Unit{{Name: benchfile.Capacity, Better: benchfile.Higher}}
	for _, f := range slices.Concat(benchLine, phaseLine, ttft.at(mean), tpot.at(mean), e2e.at(mean)) { // imported results have the means
		if f.Better != 0 {
			units = append(units, benchfile.Unit{Name: f.Unit, Better: f.Better})
		}
	}
	return slices.Clip(units)
}()

// cell writes f for people.
func (f Figure) cell(s summary) string {
	if f.Spread != nil {
		cells := plain.Each(f.at(p50, p95, p99), func(percentile Figure) string { return percentile.cell(s) })
		return strings.TrimSuffix(strings.Join(cells, "/"), "/-/-")
	}
	v, measured := f.Value(s)
	if !measured {
		return "-"
	}
	switch f.Kind {
	case Mean:
		return plain.Short(v)
	case Rate:
		return plain.Figure(v)
	case Share:
		return Percent(v)
	case Bytes:
		return plain.Number(plain.Round(v/1e6, 3))
	case Millis:
		return record.Millis(v).Number()
	case Seconds:
		return record.Millis(v / 1000).Number()
	default:
		return plain.Number(math.Floor(v))
	}
}

// Percent rounds down, so that a miss never reads as the target or as 100%.
func Percent(share float64) string {
	const slack = 1e-9
	return plain.Number(math.Floor(share*1000+slack)/10) + "%"
}
