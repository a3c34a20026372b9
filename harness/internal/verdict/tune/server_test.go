package tune_test

import (
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// A quirk is a factor on the time of a step, which the model has no term for.
type quirk func(running int, limits batch.Limits) float64

// A server is one config in virtual time, with its traffic. Each step varies by 3%.
type server struct {
	cost   batch.Cost
	limits batch.Limits
	quirk  quirk
	job    traffic.Job
	slo    slo.SLO
	probes []predict.Load
}

// run is a [capacity.Runner] that keeps each probe's records.
func (s *server) run(_ context.Context, p capacity.Probe) (capacity.Ending, error) {
	records, elapsed := s.serve(p, s.job.Seed+uint64(len(s.probes)))
	s.probes = append(s.probes, predict.Load{Concurrency: p.Concurrency, Records: records})
	return capacity.Ending{Elapsed: elapsed}, nil
}

func (s *server) serve(p capacity.Probe, seed uint64) (records []record.Request, clock time.Duration) {
	engine, random := batch.Scheduler{Cost: s.cost, Limits: s.limits}, rand.New(rand.NewPCG(seed, 1))
	stopped := false
	var send func(at time.Duration)
	send = func(at time.Duration) {
		index, asked := len(records), s.job.Source.Script(0, len(records)).Turns[0]
		records = append(records, record.New())
		q := &batch.Sequence{Prompt: asked.InputTokens, Output: asked.OutputTokens}
		q.Done = func(end time.Duration) {
			r := &records[index]
			r.Index, r.Status, r.InputTokens, r.OutputTokens = index, record.OK, q.Prompt, q.Output
			r.Due, r.TTFT, r.E2E, r.TPOT = record.Of(at), record.Of(q.First-at), record.Of(end-at), record.Of(end-q.First)/record.Millis(q.Output-1)
			sample := capacity.Sample{Due: float64(r.Due), Finished: float64(record.Of(end)), Succeeded: true, Score: result.ClassScore{Requests: 1}}
			if r.TTFT.Duration() <= s.slo.Limits[slo.TTFT].Base && r.TPOT.Duration() <= s.slo.Limits[slo.TPOT].Base {
				sample.Score.Passed = 1
			}
			stopped = p.Watch(capacity.Progress{Elapsed: end, Sent: len(records), Sample: &sample}) || stopped
			if p.Concurrency > 0 && !stopped && end < p.Limit {
				send(end)
			}
		}
		engine.Submit(q, at)
	}
	for range p.Concurrency {
		send(0)
	}
	next, stop := iter.Pull(s.job.Arrival.Times(max(p.Rate, 1e-9), seed))
	defer stop()
	for due, _ := next(); ; {
		at := traffic.Seconds(due)
		switch start, busy := engine.Next(clock); {
		case p.Rate > 0 && !stopped && at < p.Limit && (!busy || at <= start):
			send(at)
			due, _ = next()
		case !busy:
			return records, clock
		default:
			took := engine.Plan(start)
			running, _, _, _ := engine.State()
			clock = start + time.Duration(float64(took)*s.quirk(running, s.limits)*(1+0.03*random.NormFloat64()))
			engine.Finish(clock)
		}
	}
}

// holds reports whether a rate is feasible and sustained over a load far longer than any probe.
func (s *server) holds(rate float64) bool {
	const requests = 8000
	missed, allowed := 0, requests-verdict.Needed(requests, s.slo.PassRate)
	records, _ := s.serve(capacity.Probe{Rate: rate, Limit: traffic.Seconds(requests / rate), Watch: func(p capacity.Progress) bool {
		missed += 1 - p.Sample.Score.Passed
		return missed > allowed
	}}, 0)
	var due, finished []float64
	for _, r := range records {
		due, finished = append(due, float64(r.Due)), append(finished, float64(r.Due+r.E2E))
	}
	return missed <= allowed && verdict.Sustained(due, finished) == result.KeptUp
}

// trueCapacity bisects to 0.5%, from a rate within a factor of two.
func (s *server) trueCapacity(near float64) float64 {
	low, high := near/2, near*2
	for high > 1.005*low {
		if middle := math.Sqrt(low * high); s.holds(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
