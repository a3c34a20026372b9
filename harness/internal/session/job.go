package session

import (
	"cmp"
	"iter"
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/dialect"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/schedule"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/workload"
)

// A job is a load made concrete for one server: what is sent, and when.
type job struct {
	store.Spec
	source  workload.Source
	replay  *workload.Replay // the source, if that is a trace
	arrival schedule.Arrival
}

// newJob resolves a load for a server, or for any server if client is nil.
func (s *Session) newJob(spec store.Spec, client *dialect.Client) (job, error) {
	j := job{Spec: spec, source: s.sources.own, arrival: s.Settings.Arrival}
	var err error
	switch {
	case spec.Speed > 0 || spec.Probe && s.sources.trace != nil:
		if j.replay, err = s.replay(client); err != nil {
			return j, err
		}
		j.source, j.Requests = j.replay, j.replay.Len()
	case spec.Class != nil:
		j.source, err = workload.NewMix([]workload.Class{*spec.Class}, spec.Seed)
	}
	return j, err
}

func (s *Session) replay(client *dialect.Client) (*workload.Replay, error) {
	return workload.NewReplay(s.sources.trace, s.Settings.TraceFrom, s.Settings.TraceTo, func(input, output int) bool {
		return client == nil || client.Fits(input, output) == nil
	})
}

// times yields each arrival's index and due time in seconds. A closed loop has
// no schedule, so all of its arrivals count as due at 0.
func (j job) times() iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		index := 0
		more := func(at float64) bool {
			within := index < cmp.Or(j.Requests, maxRequests) && (j.Duration == 0 || at < j.Duration.Seconds())
			index++
			return within && yield(index-1, at)
		}
		switch {
		case j.Rate > 0:
			j.arrival.Times(j.Rate, j.Seed)(more)
		case j.Speed > 0:
			for going := true; going && index < j.replay.Len(); {
				going = more(j.replay.At(index).Seconds() / j.Speed)
			}
		default:
			for going := true; going; {
				going = more(0)
			}
		}
	}
}

// hash returns the hash of the first n arrivals.
func (j job) hash(n int) string {
	h := schedule.NewHash()
	for index, at := range j.times() {
		if index >= n {
			break
		}
		r := j.source.Script(0, index).Turns[0]
		limit := j.SLO.TTFTFor(r.Class, r.InputTokens)
		if r.TTFTLimit > 0 {
			limit = record.Of(r.TTFTLimit)
		}
		h.Add(at, r.InputTokens, r.OutputTokens, float64(limit))
	}
	return h.Sum()
}

func seconds(s float64) time.Duration {
	const longest = 1e9 // keeps sums of durations from overflowing
	return time.Duration(math.Round(min(s, longest) * float64(time.Second)))
}
