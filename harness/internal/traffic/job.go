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
}

// Times yields each arrival's index and due time in seconds. A closed loop has
// no schedule, so all of its arrivals count as due at 0.
func (j Job) Times() iter.Seq2[int, float64] { return j.First(math.MaxInt) }

// First is [Job.Times] for at most n arrivals.
func (j Job) First(n int) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		index := 0
		more := func(at float64) bool {
			within := index < min(n, cmp.Or(j.Requests, MaxRequests)) && (j.Duration == 0 || at < j.Duration.Seconds())
			index++
			return within && yield(index-1, at)
		}
		switch {
		case j.Rate > 0:
			j.Arrival.Times(j.Rate, j.Seed)(more)
		case j.Speed > 0:
			for going := true; going && index < j.Replay.Len(); {
				going = more(j.Replay.At(index).Seconds() / j.Speed)
			}
		default:
			for going := true; going; {
				going = more(0)
			}
		}
	}
}

// Script returns what an arrival sends. A trace's sessions keep the job's pace, and end where its time does.
// A closed loop has no pace, so there each of their turns follows the last reply at once.
func (j Job) Script(nonce uint64, index int) workload.Script {
	script := j.Source.Script(nonce, index)
	if j.Replay == nil {
		return script
	}
	var at time.Duration // since the first turn, if replies took no time
	for turn := 1; turn < len(script.Turns); turn++ {
		r := &script.Turns[turn]
		if j.Speed == 0 {
			r.After, r.Timed = 0, false
			continue
		}
		r.After = Seconds(r.After.Seconds() / j.Speed)
		at = script.Due(turn, 0, at)
		if j.Duration > 0 && Seconds(j.Replay.At(index).Seconds()/j.Speed)+at >= j.Duration {
			script.Turns = script.Turns[:turn]
		}
	}
	return script
}

// Hash returns the hash of the first n arrivals, each with its TTFT limit in ms.
func (j Job) Hash(n int, ttftLimit func(workload.Request) float64) string {
	h := schedule.NewHash()
	for index, at := range j.First(n) {
		r := j.Source.Script(0, index).Turns[0]
		h.Add(at, r.InputTokens, r.OutputTokens, ttftLimit(r))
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
	if mix, ok := j.Source.(*workload.Mix); ok && mix.Alike() {
		checked = 1
	}
	for index := range j.First(checked) {
		history := 0
		for _, r := range j.Source.Script(0, index).Turns {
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
// A closed loop takes its requests from the trace only if asked to.
func (s *Sources) Job(ctx context.Context, shape Shape, fromTrace bool, fits func(input, output int) bool) (j Job, err error) {
	j = Job{Shape: shape, Source: s.Own}
	j.Arrival = cmp.Or(shape.Arrival, &s.Arrival)
	switch {
	case shape.Speed > 0 || fromTrace:
		j.Replay, err = s.replay(fits)
		if err == nil {
			j.Source, j.Requests = j.Replay, j.Replay.Len()
		}
	case shape.Class != nil:
		j.Source, err = s.mix(ctx, shape.Class)
	}
	return j, err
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
