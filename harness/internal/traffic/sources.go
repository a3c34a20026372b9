package traffic

import (
	"cmp"
	"context"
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
