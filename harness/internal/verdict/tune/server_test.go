package tune_test

import (
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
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

// run is a [capacity.Runner] that sends a probe as a session does, and keeps its records.
func (s *server) run(_ context.Context, p capacity.Probe) (end capacity.Ending, err error) {
	job := s.shaped(p.Shape(s.job.Seed + uint64(len(s.probes)))).Scheduled()
	terms := verdict.Terms{SLO: s.slo, OpenLoop: job.OpenLoop()}
	var records []record.Request
	if job.Grows() {
		watch := capacity.NewWatch(job, terms)
		records, end.Elapsed = s.serve(job, watch.Add, watch.Stop)
		_, end.Summary = watch.End()
	} else {
		tally := verdict.NewTally(terms)
		records, end.Elapsed = s.serve(job, func(r *record.Request) { tally.Add(r) }, func(int) bool { return false })
		end.Summary = new(tally.Summary())
	}
	s.probes = append(s.probes, predict.Load{Concurrency: p.Concurrency, Records: records})
	return end, nil
}

func (s *server) shaped(shape traffic.Shape) traffic.Job {
	shape.Arrival = s.job.Arrival
	return traffic.Job{Shape: shape, Source: s.job.Source}
}

// serve plays a job until it has drained, or stop has ended its arrivals.
func (s *server) serve(job traffic.Job, ended func(*record.Request), stop func(int) bool) (records []record.Request, clock time.Duration) {
	engine, random := batch.Scheduler{Cost: s.cost, Limits: s.limits}, rand.New(rand.NewPCG(job.Seed, 1))
	inFlight := 0
	send := func(index int, due time.Duration) {
		asked := job.Script(0, index).Turns[0]
		q := &batch.Sequence{Prompt: asked.InputTokens, Output: asked.OutputTokens}
		q.Done = func(end time.Duration) {
			r := &records[index]
			r.Index, r.Status, r.InputTokens, r.OutputTokens, r.Events, r.Bursts = index, record.OK, q.Prompt, q.Output, q.Output, q.Output
			r.Due, r.TTFT, r.E2E, r.End = record.Of(due), record.Of(q.First-due), record.Of(end-due), record.Of(end-due)
			r.TPOT = (r.E2E - r.TTFT) / record.Millis(q.Output-1)
			inFlight--
			ended(r)
		}
		records = append(records, record.New())
		inFlight++
		engine.Submit(q, due)
	}
	next, done := iter.Pull2(job.Times())
	defer done()
	for index, at, more := next(); ; more = more && !stop(index) {
		due := traffic.Seconds(at)
		if !job.OpenLoop() {
			due, more = clock, more && (job.Duration == 0 || clock < job.Duration)
		}
		switch start, busy := engine.Next(clock); {
		case more && (job.OpenLoop() || inFlight < job.Concurrency) && (!busy || due <= start):
			send(index, due)
			index, at, more = next()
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

// holds reports whether the SLO is met over a plain draw of arrivals that is far longer than most probes.
func (s *server) holds(rate float64) bool {
	const requests = 16_000
	missed, allowed := 0, requests-verdict.Needed(requests, s.slo.PassRate)
	s.serve(s.shaped(traffic.Shape{Rate: rate, Requests: requests}), func(r *record.Request) {
		if !s.slo.For(r, 0).Met(r) {
			missed++
		}
	}, func(int) bool { return missed > allowed })
	return missed <= allowed
}

// trueCapacity bisects to 1%, from a rate within a factor of two.
func (s *server) trueCapacity(near float64) float64 {
	low, high := near/2, near*2
	for high > 1.01*low {
		if middle := math.Sqrt(low * high); s.holds(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}
