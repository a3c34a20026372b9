// Package traffic says what a load asks for, and when. It is seeded, and owns no clock.
//
// Its folders hold the parts: package workload makes the requests, schedule their
// times, recorded reads users' traces and datasets, and forecast says what it all will cost.
package traffic

import (
	"cmp"
	"context"
	"iter"
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// MaxRequests bounds a load, and with that the memory for its percentiles.
const MaxRequests = 10_000_000

// Lead is how long before it is due a request is built and its connection dialled: enough for a distant TLS
// handshake, and far below any server's idle timeout. An open loop's first request is due that long after its start.
const Lead = 200 * time.Millisecond

// ProbeCycles is how often the first block of a probe plays its part of a trace. The second cycle shows whether the first left a queue.
const ProbeCycles = 2

// Shape is the traffic of one load, as it is asked for and stored.
type Shape struct {
	// Exactly one of these is set.
	Rate        float64 `json:"rate,omitempty"`        // open loop, in requests a second
	Speed       float64 `json:"speed,omitempty"`       // a trace, at this multiple of its own pace
	Concurrency int     `json:"concurrency,omitempty"` // closed loop
	Waves       bool    `json:"waves,omitempty"`       // with Concurrency: slots refill together

	// Arrivals end at whichever comes first; 0 is no bound.
	Requests int           `json:"requests,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`
	// With a Budget, an open loop grows: Requests is only its first block, and it goes on until it is decided, for up to
	// that much longer. It then opens with LeadIn arrivals that do not count, and a trace is played in a loop.
	Budget time.Duration `json:"budget_ns,omitempty"`
	LeadIn int           `json:"lead_in,omitempty"`

	Seed    uint64            `json:"seed"`
	Arrival *schedule.Arrival `json:"arrival,omitempty"` // replaces the run's
	Class   *workload.Class   `json:"class,omitempty"`   // goes over the run's workload: see [workload.Class.Over]
}

// OpenLoop reports whether arrivals keep their own time.
func (s Shape) OpenLoop() bool { return s.Concurrency == 0 }

// A Job is a shape made concrete for one server. Its Arrival is set.
type Job struct {
	Shape
	Source workload.Source
	Replay *workload.Replay // the source, if that is a trace

	// [Job.Scheduled] sets these. The last two repeat if the load is longer.
	arrivals int       // in all, if it grows
	due      []float64 // in mean gaps
	draws    []int     // which of the source's scripts each arrival sends
}

// Times yields each arrival's index and due time in seconds. A closed loop has
// no schedule, so all of its arrivals count as due at 0.
func (j Job) Times() iter.Seq2[int, float64] { return j.First(math.MaxInt) }

// First is [Job.Times] for at most n arrivals.
func (j Job) First(n int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		index := 0
		more := func(at float64) bool {
			within := index < min(n, cmp.Or(j.arrivals, j.Requests, MaxRequests)) && (j.Duration == 0 || at < j.Duration.Seconds())
			index++
			return within && yield(index-1, at)
		}
		switch {
		case j.due != nil:
			for going := true; going; {
				going = more((float64(index-index%len(j.due)) + j.due[index%len(j.due)]) / j.Rate)
			}
		case j.Rate > 0:
			j.Arrival.Times(j.Rate, j.Seed)(more)
		case j.Speed > 0:
			for going := true; going; {
				going = more((j.recorded(index) - j.recorded(0)).Seconds() / j.Speed)
			}
		default:
			for going := true; going; {
				going = more(0)
			}
		}
	}
}

// inTrace returns the cycle of a trace that an arrival belongs to, and its place in that. The lead-in ends a cycle.
func (j Job) inTrace(index int) (cycle, place int) {
	n := j.Replay.Len()
	index += (n - j.LeadIn%n) % n
	return index / n, index % n
}

// recorded returns when an arrival of a trace is due at its own speed.
func (j Job) recorded(index int) time.Duration {
	cycle, place := j.inTrace(index)
	return time.Duration(cycle)*j.Replay.Period() + j.Replay.At(place)
}

// Script returns what an arrival sends. A trace's sessions keep their own pace at any speed.
// A closed loop has no pace, so there each of their turns follows the last reply at once.
func (j Job) Script(nonce uint64, index int) workload.Script {
	switch {
	case j.draws != nil: // a schedule that repeats must not repeat its text
		return j.Source.Script(nonce+uint64(index/len(j.draws)), j.draws[index%len(j.draws)])
	case j.Replay == nil:
		return j.Source.Script(nonce, index)
	}
	cycle, place := j.inTrace(index)
	script := j.Source.Script(nonce+uint64(cycle), place)
	for turn := 1; j.Speed == 0 && turn < len(script.Turns); turn++ {
		script.Turns[turn].After, script.Turns[turn].Timed = 0, false
	}
	return script
}

// alike reports whether every arrival has the same lengths and destination.
func (j Job) alike() bool {
	mix, ok := j.Source.(*workload.Mix)
	return ok && mix.Alike()
}

// Hash returns the hash of the arrivals from one index up to another, each with its TTFT limit in ms.
func (j Job) Hash(from, to int, ttftLimit func(workload.Request) float64) string {
	h, start := schedule.NewHash(), 0.0
	for index, at := range j.First(to) {
		if index <= from {
			start = at
		}
		if r := j.Script(0, index).Turns[0]; index >= from {
			h.Add(at-start, r.InputTokens, r.OutputTokens, ttftLimit(r))
		}
	}
	return h.Sum()
}

// Seconds converts a time that may be absurdly long.
func Seconds(s float64) time.Duration {
	const longest = 1e9 // keeps sums of durations from overflowing
	return time.Duration(math.Round(min(s, longest) * float64(time.Second)))
}

// Longest returns the lengths of the job's longest synthetic request to a destination, or zeros if it has none.
// In a batch, each input counts by itself.
func (j Job) Longest(to workload.Destination) (input, output int) {
	checked := 100_000 // a longer one beyond these is refused by the server, and counts as failed
	if j.alike() {
		checked = 1
	}
	for index := range j.First(checked) {
		history := 0
		for _, r := range j.Script(0, index).Turns {
			length := r.InputTokens
			if !apis.Generates(r.To.API) && length > 0 {
				length = r.LongestInput()
			}
			if r.To == to && length > 0 && history+length+r.OutputTokens > input+output {
				input, output = history+length, r.OutputTokens
			}
			history += length + r.OutputTokens
		}
	}
	return input, output
}

// Sources are a run's inputs, from which it makes its jobs. Each file is read once.
type Sources struct {
	Own      workload.Source
	Classes  []workload.Class // those of Own, unless that is a fixed prompt
	Seed     uint64           // of every workload's lengths; a shape's own fixes only its arrivals
	Arrival  schedule.Arrival
	Trace    *recorded.Trace // nil unless the run plays one
	From, To time.Duration   // the part of it to play

	mixes map[*workload.Class]*workload.Mix
	whole *workload.Replay // for a server that takes any length
}

// Job resolves a shape for a server that can take the lengths that fit, or any if fits is nil.
// A probe of a search takes its requests from the trace's busiest stretch, and has a speed in place of its rate.
func (s *Sources) Job(ctx context.Context, shape Shape, probe bool, fits func(input, output int) bool) (j Job, err error) {
	j = Job{Shape: shape, Source: s.Own}
	j.Arrival = cmp.Or(shape.Arrival, &s.Arrival)
	switch {
	case shape.Speed > 0 || probe:
		j.Replay, err = s.replay(fits)
		if err == nil {
			j.Source, j.Requests = j.Replay, j.Replay.Len()
		}
		if err == nil && probe {
			j = j.ofPeak(shape)
		}
	case shape.Class != nil:
		j.Source, err = s.mix(ctx, shape.Class)
	}
	return j, err
}

// ofPeak returns a probe of j's trace. It plays a typical part of the busiest stretch, in whole cycles.
func (j Job) ofPeak(probe Shape) Job {
	stretch, _ := j.Replay.Busiest()
	arrivals := func(requests int) int { return (requests*stretch.Len() + stretch.Rows - 1) / stretch.Rows }
	switch j.Replay, j.Requests = stretch, probe.Requests; {
	case probe.Requests == 0: // it stands for the whole search
		const enough = 4096
		j.Replay, _ = stretch.Sample(enough)
		j.Requests = j.Replay.Len()
	case probe.Concurrency > 0:
		j.Replay, _ = stretch.Sample(probe.Requests)
	default:
		sample, crowding := stretch.Sample(arrivals(probe.Requests) / ProbeCycles)
		if sample.Rate() > 0 {
			j.Replay = sample
		}
		block := ProbeCycles * j.Replay.Len()
		crowded := func(requests int) int { return int(crowding * float64(arrivals(requests))) }
		j.Requests, j.LeadIn = max(1, crowded(probe.Requests)/block)*block, crowded(probe.LeadIn)
		j.Rate, j.Speed = 0, crowding*probe.Rate/j.Replay.Rate()
	}
	j.Source = j.Replay
	return j
}

// replay returns the trace as a server would get it. The one for any server is asked for often, and so is kept.
func (s *Sources) replay(fits func(input, output int) bool) (replay *workload.Replay, err error) {
	class := workload.ForTrace(s.Classes)
	if fits != nil {
		return workload.NewReplay(s.Trace, s.From, s.To, class, fits)
	}
	if s.whole == nil {
		s.whole, err = workload.NewReplay(s.Trace, s.From, s.To, class, func(int, int) bool { return true })
	}
	return s.whole, err
}

// mix returns a shape's own workload. A search's probes share one, so that a dataset is read once.
func (s *Sources) mix(ctx context.Context, class *workload.Class) (mix *workload.Mix, err error) {
	if s.mixes == nil {
		s.mixes = map[*workload.Class]*workload.Mix{}
	}
	if s.mixes[class] == nil {
		s.mixes[class], err = workload.NewMix(ctx, class.Over(s.Classes), s.Seed)
	}
	return s.mixes[class], err
}
