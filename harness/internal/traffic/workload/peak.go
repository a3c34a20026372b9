package workload

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A peak lasts peakLength, or as long as it takes to hold peakRequests: chance moves the rate of so many by about 6%.
const (
	peakLength   = 5 * time.Minute
	peakRequests = 256
)

// A Peak describes a stretch of a trace that asks much of a server.
type Peak struct {
	// From and To count from the trace's first row.
	From     time.Duration `json:"from_ns"`
	To       time.Duration `json:"to_ns"`
	Start    time.Time     `json:"start,omitzero"` // From as a date, if the trace has dates
	Requests int           `json:"requests"`
	Rate     float64       `json:"rate"` // requests a second, at the trace's own speed
	// Input and Output are the mean tokens of a request.
	Input  float64 `json:"input_tokens"`
	Output float64 `json:"output_tokens"`
}

// String says which stretch it is, as in "from 14h0m0s to 14h5m0s (starting at 2024-05-10 14:00:03):
// 3300 requests at 11.0/s, with a mean of 900 tokens in and 120 out".
func (p Peak) String() string {
	precision := time.Second
	if p.To-p.From < time.Minute {
		precision = time.Millisecond
	}
	return fmt.Sprintf("from %v to %v", p.From.Round(precision), p.To.Round(precision)) +
		clause(!p.Start.IsZero(), " (starting at %s)", p.Start.Format(time.DateTime)) +
		": " + plain.Count(p.Requests, "request") + clause(p.Rate > 0, " at %s/s", plain.Figure(p.Rate)) +
		fmt.Sprintf(", with a mean of %.0f tokens in", p.Input) + clause(p.Output > 0, " and %.0f out", p.Output)
}

// Busiest returns the stretch of r that asks for the most tokens a second, or r itself if it is too short to have one.
// The choice does not depend on the server. The stretch's [Replay.Rate] is the peak's.
func (r *Replay) Busiest() (*Replay, Peak) {
	from := r.first(0).At
	if r.short() {
		return r, r.peak(from, from+max(r.period, r.Span()))
	}
	from, to := busiest(r.demands())
	stretch := r.stretch(Peak{From: from, To: to})
	return stretch, stretch.peak(from, to)
}

func (r *Replay) short() bool { return r.Span() <= peakLength || r.Rows <= peakRequests }

// stretch returns the part of r that one of its peaks describes.
func (r *Replay) stretch(p Peak) *Replay {
	if r.short() {
		return r
	}
	stretch := r.window(max(p.From, r.from), min(p.To, cmp.Or(r.to, p.To)))
	stretch.period = p.To - p.From
	return stretch
}

// Stretches returns the busiest stretch of r, any that needs more of some kind of work, and one for each class that those lack.
// Another time of day may have longer prompts or longer replies, or a surge that adds little to its five minutes.
func (r *Replay) Stretches() []Peak {
	const slackGaps, allowed, markedly = 16, 0.05, 1.02
	_, peak := r.Busiest()
	if r.short() {
		return []Peak{peak}
	}
	demands, slack := r.demands(), slackGaps/peak.Rate
	all := append([]Peak{peak}, overlapping(demands)...)
	var needs amounts
	var hardest [kindsOfWork]Peak
	for _, p := range all {
		f := flowOf(p.of(demands), p.To-p.From, peak)
		for kind, most := range needs {
			if most > 0 && f.late(kind, markedly*most, markedly*most*slack) <= allowed {
				continue
			}
			if need := f.need(kind, allowed, waiting(slack)); need > most {
				needs[kind], hardest[kind] = need, p
			}
		}
	}
	stretches := lo.Uniq(lo.Compact(append([]Peak{peak}, hardest[:]...)))
	for _, class := range r.trace.Classes {
		has := func(p Peak) bool {
			return slices.ContainsFunc(p.of(demands), func(d demand) bool { return d.class == class })
		}
		if slices.ContainsFunc(stretches, has) {
			continue
		}
		if p, found := lo.Find(all, has); found {
			stretches = append(stretches, p)
		}
	}
	return stretches
}

// CheckContext refuses r if, in some stretch, more than an allowed share of its requests are too long for the server.
// No speed could hold then.
func (r *Replay) CheckContext(allowed float64) error {
	if r.Unsent.OverContext == 0 || r.short() {
		return nil
	}
	demands := r.demands()
	for _, p := range overlapping(demands) {
		within := p.of(demands)
		over := lo.CountBy(within, func(d demand) bool { return d.tooLong })
		if float64(over) > allowed*float64(len(within)) {
			return fmt.Errorf("no speed of the trace can hold, because %d of its %d requests from %v to %v are over the server's context "+
				"(the trace's first is on line %d)", over, len(within), p.From.Round(time.Second), p.To.Round(time.Second), r.Unsent.FirstLine)
		}
	}
	return nil
}

// of returns the demands that lie within p.
func (p Peak) of(demands []demand) []demand {
	return demands[firstAt(demands, p.From):firstAt(demands, p.To)]
}

// firstAt returns the index of the first demand that is not before some time.
func firstAt(demands []demand, at time.Duration) int {
	return sort.Search(len(demands), func(i int) bool { return demands[i].at >= at })
}

// overlapping returns stretches that cover all demands, each beginning halfway through the one before it.
func overlapping(demands []demand) (stretches []Peak) {
	n := len(demands)
	end := demands[0].at + cycle(demands[n-1].at-demands[0].at, n)
	for first := 0; first+peakRequests < n; {
		next := firstAt(demands, max(demands[first].at+peakLength, demands[first+peakRequests-1].at+1))
		if next == n {
			break
		}
		stretches = append(stretches, Peak{From: demands[first].at, To: demands[next].at})
		first = (first + next) / 2
	}
	return append(stretches, Peak{From: min(end-peakLength, demands[n-peakRequests].at), To: end})
}

// peak describes all of r.
func (r *Replay) peak(from, to time.Duration) Peak {
	p := Peak{From: from, To: to, Start: r.date(from), Requests: r.Rows, Rate: r.Rate()}
	for index := range r.Len() {
		for t := range r.turnsOf(index) {
			p.Input += float64(t.prompt)
			p.Output += float64(r.output(t))
		}
	}
	p.Input /= float64(r.Rows)
	p.Output /= float64(r.Rows)
	return p
}

// A demand is what one request asks of a server.
type demand struct {
	at            time.Duration
	input, output int
	uncached      int // of input
	class         string
	tooLong       bool
}

// demands returns the requests of r in order of time.
func (r *Replay) demands() []demand {
	byPosition := make([]demand, len(r.trace.Rows))
	for index := range r.Len() {
		for t := range r.turnsOf(index) {
			byPosition[t.position] = r.demandOf(t)
		}
	}
	cache := newBlockCache(nil)
	for i := range byPosition {
		if d := &byPosition[i]; d.input > 0 {
			cache.deduct(r.trace, r.trace.Rows[i], d)
		}
	}
	return slices.DeleteFunc(byPosition, func(d demand) bool { return d.input == 0 })
}

func (r *Replay) demandOf(t turn) demand {
	return demand{
		at: t.At, input: t.prompt, output: r.output(t), uncached: t.added - r.cached(t), class: r.trace.Class(t.Row), tooLong: !r.fitting(t),
	}
}

// busiest returns the stretch with the most work a second, among more than peakRequests demands that span more than peakLength.
// Input and output each count as a share of their own total, so that neither hides the other.
func busiest(demands []demand) (from, to time.Duration) {
	n := len(demands)
	end := demands[0].at + cycle(demands[n-1].at-demands[0].at, n)
	var inputs, outputs float64
	for _, d := range demands {
		inputs += float64(d.uncached)
		outputs += float64(d.output)
	}
	var input, output, next int // the sums of the stretch, and the first demand after it
	most := -1.0
	for first, d := range demands[:n-peakRequests+1] {
		if first == 0 || d.at > demands[first-1].at { // a stretch cannot part requests of one moment
			for next < n && (next-first < peakRequests || demands[next].at-d.at < peakLength || demands[next].at == demands[next-1].at) {
				input, output, next = input+demands[next].uncached, output+demands[next].output, next+1
			}
			length := peakLength
			if span := demands[next-1].at - d.at; span >= peakLength {
				length = cycle(span, next-first)
				if next < n {
					length = min(length, demands[next].at-d.at)
				}
			}
			if work := (float64(input)/inputs + float64(output)/max(1, outputs)) / length.Seconds(); work > most {
				most, from = work, d.at
				if length == peakLength {
					from = min(from, end-length)
				}
				to = from + length
			}
		}
		input, output = input-d.uncached, output-d.output
	}
	return from, to
}
