package workload

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Profile is the shape of a trace's traffic.
type Profile struct {
	Intervals     []Interval // at most 24, which cover it
	Peak          Peak
	Input, Output Percentiles // of the tokens of its requests
	// Burstiness is the coefficient of variation of the gaps between the peak's requests.
	Burstiness float64
}

// An Interval is a part of a trace, described as its peak is.
type Interval Peak

// Percentiles describe a length.
type Percentiles struct{ Median, P95 int }

// Profile returns the shape of r's traffic.
func (r *Replay) Profile() Profile {
	demands := r.demands()
	stretch, peak := r.Busiest()
	return Profile{
		Intervals: r.intervals(demands), Peak: peak, Burstiness: burstiness(stretch.demands()),
		Input:  percentiles(plain.Each(demands, func(d demand) int { return d.input })),
		Output: percentiles(plain.Each(demands, func(d demand) int { return d.output })),
	}
}

func burstiness(demands []demand) float64 {
	gaps := lo.Map(demands[1:], func(d demand, i int) float64 { return (d.at - demands[i].at).Seconds() })
	if mean, sd := stat.PopMeanStdDev(gaps, nil); mean > 0 && sd > 0 {
		return sd / mean
	}
	return 0
}

func percentiles(lengths []int) Percentiles {
	slices.Sort(lengths)
	rank := func(percent int) int { return lengths[(len(lengths)*percent-1)/100] }
	return Percentiles{Median: rank(50), P95: rank(95)}
}

// intervals divides demands by the hour, or by what suits a much shorter or longer trace. The last takes what is left over.
func (r *Replay) intervals(demands []demand) []Interval {
	const most = 24
	first := demands[0].at
	span := cycle(demands[len(demands)-1].at-first, len(demands))
	count := func(step time.Duration) int { return max(1, int(span.Round(step)/step)) }
	steps := []time.Duration{time.Minute, 5 * time.Minute, time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour}
	const day = 24 * time.Hour
	step := (span/most + day - 1).Truncate(day)
	if i := slices.IndexFunc(steps, func(step time.Duration) bool { return count(step) <= most }); i >= 0 {
		step = steps[i]
	}

	intervals := make([]Interval, count(step))
	for _, d := range demands {
		in := &intervals[min(int((d.at-first)/step), len(intervals)-1)]
		in.Requests++
		in.Input += (float64(d.input) - in.Input) / float64(in.Requests)
		in.Output += (float64(d.output) - in.Output) / float64(in.Requests)
	}
	for i := range intervals {
		in := &intervals[i]
		in.From = first + time.Duration(i)*step
		in.To, in.Start = in.From+step, r.date(in.From)
		if i == len(intervals)-1 {
			in.To = first + span
		}
		if in.To > in.From {
			in.Rate = float64(in.Requests) / (in.To - in.From).Seconds()
		}
	}
	return intervals
}

// date returns the date of a time in the trace, which is zero if the trace has no dates.
func (r *Replay) date(at time.Duration) time.Time {
	if r.trace.Start.IsZero() {
		return time.Time{}
	}
	return r.trace.Start.Add(at)
}
