package traffic

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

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
	peaks []workload.Peak  // its stretches
}

// Job resolves a shape for a server that can take the lengths that fit, or any if fits is nil.
func (s *Sources) Job(ctx context.Context, shape Shape, fits func(input, output int) bool) (j Job, err error) {
	j = Job{Shape: shape, Source: s.Own}
	j.Arrival = cmp.Or(shape.Arrival, &s.Arrival)
	switch {
	case shape.Speed > 0:
		j.Replay, err = s.replay(fits)
		if err == nil {
			j.Source, j.Requests = j.Replay, j.Replay.Len()
		}
	case shape.Class != nil:
		j.Source, err = s.mix(ctx, shape.Class)
	}
	if err == nil && shape.Rate > 0 {
		j = j.At(shape.Rate)
	}
	if err == nil && shape.Grows() {
		j = j.warm()
	}
	return j, err
}

// warm returns the job as it is in the long run, when the server has met its shared prefixes.
func (j Job) warm() Job {
	if mix, ok := j.Source.(*workload.Mix); ok {
		j.Source = mix.Warm(j.Preceded)
	}
	return j
}

// Probe is [Sources.Job] for a probe of a search. With a trace, it plays a sample of the hardest stretches in whole cycles,
// and has a speed in place of its rate. The terms need only say what the SLO allows.
func (s *Sources) Probe(ctx context.Context, shape Shape, terms workload.Sampling, fits func(input, output int) bool) (Job, error) {
	if s.Trace == nil || shape.Class != nil {
		j, err := s.Job(ctx, shape, fits)
		return j.warm(), err
	}
	whole, err := s.replay(fits)
	if err == nil {
		err = whole.CheckContext(terms.Allowed)
	}
	if err != nil {
		return Job{}, err
	}
	j := Job{Shape: shape}
	j.Arrival, terms.Arrivals = cmp.Or(shape.Arrival, &s.Arrival), shape.Requests
	switch stretches := s.stretches(whole); {
	case shape.Requests == 0: // it stands for the whole search
		const enough = 4096
		j.Replay = whole.Sample(stretches[:1], workload.Sampling{Arrivals: enough}).Replay
		j.Requests = j.Replay.Len()
	case shape.Concurrency > 0:
		j.Replay = whole.Sample(stretches, terms).Replay
	default:
		j.playSample(whole, stretches, terms)
	}
	j.Source = j.Replay
	return j, nil
}

// playSample turns a probe at a rate into one at a speed, which takes about as long.
func (j *Job) playSample(whole *workload.Replay, stretches []workload.Peak, terms workload.Sampling) {
	perArrival := float64(whole.Rows) / float64(whole.Len())
	terms.Arrivals, terms.Speed = int(float64(j.Requests)/perArrival)/ProbeCycles, j.Rate/stretches[0].Rate
	terms.Latency = Seconds(float64(j.LeadIn) / LeadDurations / j.Rate / perArrival)
	sample := whole.Sample(stretches, terms)
	crowding := sample.Crowding(j.Strictness)
	arrivals := func(requests int) int {
		return int(math.Ceil(crowding * float64(requests*sample.Len()) / float64(sample.Rows)))
	}
	const overrun = 1.1
	if fit := arrivals(j.Requests) / ProbeCycles; float64(sample.Len()) > overrun*float64(fit) {
		terms.Arrivals = fit
		sample = whole.Sample(stretches, terms)
		crowding = sample.Crowding(j.Strictness)
	}
	block := ProbeCycles * sample.Len()
	j.Replay, j.Requests, j.LeadIn = sample.Replay, max(1, arrivals(j.Requests)/block)*block, arrivals(j.LeadIn)
	j.Rate, j.Speed = 0, crowding*j.Rate/sample.Rate()
	j.Harder, j.Doubt = crowding/sample.Easy, math.Hypot(math.Log(sample.Hard/sample.Easy)/2, math.Log(j.Speed/terms.Speed))
}

// Peak returns the trace's busiest stretch, and the rate of that stretch which amounts to one arrival a second of a sample.
func (s *Sources) Peak() (_ workload.Peak, scale float64, err error) {
	const arrivals, allowed, slackGaps = 256, 0.05, 16
	whole, err := s.replay(nil)
	if err != nil {
		return workload.Peak{}, 0, err
	}
	stretches := s.stretches(whole)
	terms := workload.Sampling{Arrivals: arrivals, Speed: 1, Allowed: allowed, Latency: Seconds(slackGaps / stretches[0].Rate)}
	sample := whole.Sample(stretches, terms)
	return stretches[0], float64(sample.Rows) / float64(sample.Len()) / sample.Crowding(0.5), nil
}

// stretches returns those of the trace, which are the same for every server.
func (s *Sources) stretches(whole *workload.Replay) []workload.Peak {
	if s.peaks == nil {
		s.peaks = whole.Stretches()
	}
	return s.peaks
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
