package capacity_test

import (
	"cmp"
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

const (
	ms, µs   = time.Millisecond, time.Microsecond
	passRate = 0.95
)

// A server is a continuous batching engine in virtual time, with the workload and the SLO that it is given.
type server struct {
	name                  string
	step, prefill, decode time.Duration
	batch.Limits
	input, output string
	ttft, tpot    time.Duration

	errors  float64 // the share of requests that fail at any load
	arrival *schedule.Arrival
}

// twenty finishes 20 requests a second.
func twenty() server {
	return server{name: "twenty", step: 25 * ms, Limits: batch.Limits{MaxSeqs: 8}, input: "64", output: "16", ttft: 1256 * ms, tpot: 40 * ms}
}

func (m server) terms() verdict.Terms {
	limits := slo.Limits{slo.TTFT: {Base: m.ttft}, slo.TPOT: {Base: m.tpot}}
	return verdict.Terms{SLO: slo.SLO{Limits: limits, PassRate: passRate}}
}

func (m server) job(shape traffic.Shape, seed uint64) traffic.Job {
	var class workload.Class
	lo.Must0(cmp.Or(class.Input.UnmarshalText([]byte(m.input)), class.Output.UnmarshalText([]byte(m.output))))
	shape.Arrival = cmp.Or(m.arrival, &schedule.Poisson)
	return traffic.Job{Shape: shape, Source: lo.Must(workload.NewMix(context.Background(), []workload.Class{class}, seed))}
}

// serve plays a job until it has drained, or stop has ended its arrivals. It returns how long that took.
func (m server) serve(job traffic.Job, ended func(*record.Request), stop func(arrived int) bool) (clock time.Duration) {
	engine := batch.Scheduler{Cost: batch.Cost{Step: m.step, Prefill: m.prefill, Decode: []time.Duration{m.decode}}, Limits: m.Limits}
	random := rand.New(rand.NewPCG(job.Seed, 1))
	next, done := iter.Pull2(job.Times())
	defer done()
	index, at, more := next()
	inFlight := 0
	for {
		start, busy := engine.Next(clock)
		due := traffic.Seconds(at)
		if job.Concurrency > 0 {
			due, more = clock, more && (job.Duration == 0 || clock < job.Duration)
		}
		switch {
		case more && (job.OpenLoop() || inFlight < job.Concurrency) && (!busy || due <= start):
			asked, r := job.Script(0, index).Turns[0], record.New()
			r.Index, r.Status, r.Due = index, record.OK, record.Of(due)
			r.AskedInput, r.InputTokens = asked.InputTokens, asked.InputTokens
			r.AskedOutput, r.OutputTokens = asked.OutputTokens, asked.OutputTokens
			s := &batch.Sequence{Prompt: asked.InputTokens, Output: asked.OutputTokens}
			s.Done = func(end time.Duration) {
				r.TTFT, r.E2E, r.End, r.Events, r.Bursts = record.Of(s.First-due), record.Of(end-due), record.Of(end-due), s.Output, s.Output
				if s.Output > 1 {
					r.TPOT = (r.E2E - r.TTFT) / record.Millis(s.Output-1)
				}
				if random.Float64() < m.errors {
					r.Status = record.HTTPError
				}
				inFlight--
				ended(&r)
			}
			engine.Submit(s, due)
			inFlight++
			index, at, more = next()
		case !busy:
			return clock
		default:
			clock = start + engine.Plan(start)
			engine.Finish(clock)
		}
		more = more && !stop(index)
	}
}

// load sends a job as a session does.
func (m server) load(job traffic.Job) capacity.Ending {
	terms := m.terms()
	terms.OpenLoop, terms.Probe = job.OpenLoop(), job.Budget <= time.Nanosecond
	if !job.Grows() {
		tally := verdict.NewTally(terms)
		elapsed := m.serve(job, func(r *record.Request) { tally.Add(r) }, func(int) bool { return false })
		return capacity.Ending{Elapsed: elapsed, Summary: new(tally.Summary())}
	}
	job = job.Scheduled()
	watch := capacity.NewWatch(job, terms)
	elapsed := m.serve(job, watch.Add, watch.Stop)
	_, summary := watch.End()
	return capacity.Ending{Elapsed: elapsed, Summary: summary}
}

func (m server) runner(seed uint64) capacity.Runner {
	number := uint64(0)
	return func(_ context.Context, p capacity.Probe) (capacity.Ending, error) {
		number++
		return m.load(m.job(p.Shape(1000*seed+number), 1000*seed+number)), nil
	}
}

// idle returns how long a lone request takes.
func (m server) idle() time.Duration {
	return m.load(m.job(traffic.Shape{Concurrency: 1, Requests: 20}, 1)).Summary.E2E.Mean.Duration()
}

// required sends a required rate as a default sweep does, and returns its verdict and how long it took.
func (m server) required(rate float64, seed uint64) (result.Verdict, time.Duration) {
	job := m.job(traffic.Shape{Rate: rate, Requests: 64, Budget: 5 * time.Minute, Seed: seed}, seed).Paced(m.idle())
	out := m.load(job)
	l := result.Load{Spec: result.Spec{Shape: job.Shape}, State: result.Completed, Summary: out.Summary}
	return l.Verdict(), out.Elapsed
}

// passes returns the share of a plain draw of arrivals that meet the SLO. So many more come before and after them.
func (m server) passes(rate float64, requests, lead int, seed uint64) float64 {
	passed, limits, counted := 0, m.terms().SLO, result.Span{From: lead, To: lead + requests}
	m.serve(m.job(traffic.Shape{Rate: rate, Requests: requests + 2*lead, Seed: seed}, seed), func(r *record.Request) {
		if counted.Counts(r) && limits.For(r, 0).Met(r) {
			passed++
		}
	}, func(int) bool { return false })
	return float64(passed) / float64(requests)
}

// rateAt finds by bisection, near a guess, the rate at which a share of so many plain arrivals meet the SLO.
func (m server) rateAt(share, guess float64, requests int) float64 {
	low, high := guess/1.1, guess*1.4
	for high/low > 1.004 {
		if rate := math.Sqrt(low * high); m.passes(rate, requests, 0, 987) >= share {
			low = rate
		} else {
			high = rate
		}
	}
	return low
}
