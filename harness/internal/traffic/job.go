// Package traffic says what a load asks for, and when. It is seeded, and owns no clock.
//
// Its folders hold the parts: package workload makes the requests, schedule their
// times, recorded reads users' traces and datasets, and forecast says what it all will cost.
package traffic

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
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

// LeadDurations is for how many request durations a probe's arrivals come before those that count, and after them.
const LeadDurations = 2

// Shape is the traffic of one load, as it is asked for and stored.
type Shape struct {
	// Exactly one of these is set.
	Rate        float64 `json:"rate,omitempty"`        // open loop, in requests a second
	Speed       float64 `json:"speed,omitempty"`       // a trace, at this multiple of its own pace
	Concurrency int     `json:"concurrency,omitempty"` // closed loop
	Waves       bool    `json:"waves,omitempty"`       // with Concurrency: slots refill together
	// Beside is what the classes with a rate of their own add to Rate. [Job.At] sets it.
	Beside float64 `json:"beside_rate,omitempty"`

	// Arrivals end at whichever comes first; 0 is no bound.
	Requests int           `json:"requests,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`
	// With a Budget, an open loop grows: Requests is only its first block, and it goes on until it is decided, for up to
	// that much longer. It then opens with LeadIn arrivals that do not count, and a trace is played in a loop.
	Budget time.Duration `json:"budget_ns,omitempty"`
	LeadIn int           `json:"lead_in,omitempty"`
	// Preceded is how many arrivals have taken their turn at the workload's shared prefixes since those were primed.
	Preceded int `json:"preceded,omitempty"`
	// Strictness is for a probe of a trace: how far from its sample's Easy pace towards the Hard one it is played. See [workload.Sample].
	Strictness float64 `json:"-"`

	Seed    uint64            `json:"seed"`
	Arrival *schedule.Arrival `json:"arrival,omitempty"` // replaces the run's
	Class   *workload.Class   `json:"class,omitempty"`   // goes over the run's workload: see [workload.Class.Over]
}

// OpenLoop reports whether arrivals keep their own time.
func (s Shape) OpenLoop() bool { return s.Concurrency == 0 }

// Offered returns the arrivals a second of all classes, in a load at a rate.
func (s Shape) Offered() float64 { return s.Rate + s.Beside }

// A Job is a shape made concrete for one server. Its Arrival is set.
type Job struct {
	Shape
	Source workload.Source
	Replay *workload.Replay // the source, if that is a trace
	// A probe of a trace may be Harder than its rate by this factor. Doubt is by how much the log of that rate may be off either way.
	Harder, Doubt float64

	// [Job.Scheduled] sets these. The last two repeat if the load is longer.
	arrivals int       // in all, if it grows
	due      []float64 // in mean gaps
	draws    []int     // which of the source's scripts each arrival sends
	rates    []float32 // in phases with classes beside them, the phase's rate at each arrival
}

// At returns the job at a rate, which the classes with a weight share.
func (j Job) At(rate float64) Job {
	j.Rate, j.Beside, j.Source = rate, j.Source.Traits().Beside, workload.At(j.Source, rate)
	return j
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
				going = more((float64(index-index%len(j.due)) + j.due[index%len(j.due)]) / j.Offered())
			}
		case j.Rate > 0:
			j.Arrival.Times(j.Offered(), j.Seed)(more)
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
	if index < len(j.rates) {
		j.Source = workload.At(j.Source, float64(j.rates[index]))
	}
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

// Primers returns the requests that must come before the job's own.
func (j Job) Primers(nonce uint64) []workload.Request {
	if j.Replay != nil {
		_, first := j.inTrace(0)
		return j.Replay.Primers(nonce, first)
	}
	if mix, ok := j.Source.(*workload.Mix); ok {
		return mix.Primers(nonce)
	}
	return nil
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
