package capacity_test

import (
	"container/heap"
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

// server is a discrete-event model of an endpoint and its SLO. Times are in seconds.
type server struct {
	slots   int
	service float64 // mean duration of a lone request
	spread  float64 // its coefficient of variation, lognormal
	// slowdown makes it a batching engine: each further running request
	// stretches all of them by this share of their lone duration.
	slowdown float64
	thrash   bool    // each waiting request also slows the running ones by 2%
	refuses  bool    // with no free slot it answers 429 at once
	errors   float64 // the share of requests that fail at any load
	jitter   float64 // mean of an exponential delay on each reply

	maxWait    float64 // the TTFT limit: the first token comes as soon as a slot is free
	maxStretch float64 // the TPOT limit, as a multiple of a lone request's; 0 is none
}

// twenty is the server that does 20 requests a second.
func twenty() server { return server{slots: 8, service: 0.4, maxWait: 1.256} }

func (m server) saturation() float64 {
	return float64(m.slots) / (m.service * (1 + m.slowdown*float64(m.slots-1)))
}

type job struct{ due, started, work, doneAt float64 } // doneAt is on the clock of work done

type running []job

func (r running) Len() int           { return len(r) }
func (r running) Less(i, j int) bool { return r[i].doneAt < r[j].doneAt }
func (r running) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *running) Push(j any)        { *r = append(*r, j.(job)) }
func (r *running) Pop() any {
	j := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return j
}

// arrivals yields due times in seconds.
type arrivals func(rate float64, seed uint64) iter.Seq[float64]

func even() arrivals    { return schedule.Arrival{}.Times }
func poisson() arrivals { return schedule.Poisson.Times }

// replay scales a trace to the rate asked for.
func replay(trace []float64) arrivals {
	mean := float64(len(trace)) / trace[len(trace)-1]
	return func(rate float64, _ uint64) iter.Seq[float64] {
		scaled := slices.Clone(trace)
		for i := range scaled {
			scaled[i] *= mean / rate
		}
		return slices.Values(scaled)
	}
}

func (m server) runner(a arrivals, seed uint64) capacity.Runner {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(_ context.Context, p capacity.Probe) (capacity.Ending, error) {
		return m.serve(p, a, random), nil
	}
}

// load is a probe under way.
type load struct {
	server
	capacity.Probe
	random    *rand.Rand
	now, work float64
	running   running
	waiting   []job
	sent      int
	stopped   bool
}

func (m server) serve(p capacity.Probe, a arrivals, random *rand.Rand) capacity.Ending {
	l := &load{server: m, Probe: p, random: random}
	var out capacity.Ending
	due, next := math.Inf(1), func() (float64, bool) { return 0, false }
	if p.Rate > 0 {
		var stop func()
		next, stop = iter.Pull(a(p.Rate, random.Uint64()))
		defer stop()
		due, _ = next()
	}
	for range p.Concurrency {
		l.arrive()
	}
	for tick := 1.0; ; {
		if l.stopped || due >= p.Limit.Seconds() {
			due = math.Inf(1)
		}
		done, stretch := math.Inf(1), l.stretch()
		if len(l.running) > 0 {
			done = l.now + max(0, l.running[0].doneAt-l.work)*stretch
		} else if math.IsInf(due, 1) {
			break
		}
		at := min(due, done, tick)
		l.now, l.work = at, l.work+(at-l.now)/stretch
		switch at {
		case done:
			l.finish()
		case due:
			l.arrive()
			var more bool
			due, more = next()
			if !more {
				due, out.Exhausted = math.Inf(1), true
			}
		default:
			tick++
			l.report(nil)
		}
	}
	out.Elapsed = duration(l.now)
	return out
}

func (l *load) stretch() float64 {
	stretch := 1 + l.slowdown*float64(max(0, len(l.running)-1))
	if l.thrash {
		stretch *= 1 + 0.02*float64(len(l.waiting))
	}
	return stretch
}

func (l *load) arrive() {
	l.sent++
	j := job{due: l.now, work: l.service}
	if l.spread > 0 {
		sigma := math.Sqrt(math.Log1p(l.spread * l.spread))
		j.work *= math.Exp(sigma*l.random.NormFloat64() - sigma*sigma/2)
	}
	switch {
	case len(l.running) < l.slots:
		l.start(j)
	case l.refuses:
		l.report(&capacity.Sample{Due: l.now * 1000, Finished: l.now * 1000, Score: result.ClassScore{Requests: 1}})
		l.refill()
	default:
		l.waiting = append(l.waiting, j)
	}
}

func (l *load) start(j job) {
	j.started, j.doneAt = l.now, l.work+j.work
	heap.Push(&l.running, j)
}

func (l *load) finish() {
	j := heap.Pop(&l.running).(job)
	if len(l.waiting) > 0 {
		l.start(l.waiting[0])
		l.waiting = l.waiting[1:]
	}
	ok := l.random.Float64() >= l.errors
	score := result.ClassScore{Requests: 1}
	if ok && j.started-j.due <= l.maxWait && (l.maxStretch == 0 || l.now-j.started <= l.maxStretch*j.work) {
		score.Passed = 1
	}
	l.report(&capacity.Sample{
		Due: j.due * 1000, Finished: (l.now + l.jitter*l.random.ExpFloat64()) * 1000, Succeeded: ok,
		Score: score,
	})
	l.refill()
}

func (l *load) refill() {
	if l.Concurrency > 0 && !l.stopped && l.now < l.Limit.Seconds() {
		l.arrive()
	}
}

func (l *load) report(s *capacity.Sample) {
	l.stopped = l.Watch(capacity.Progress{Elapsed: duration(l.now), Sent: l.sent, Sample: s}) || l.stopped
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

const passRate = 0.95

// rung sends one load of a fixed length, and judges it as a sweep does.
func rung(m server, a arrivals, rate, seconds float64, seed uint64) (feasible bool, held result.Sustain, elapsed float64) {
	var due, finished []float64
	passed := 0
	out := m.serve(capacity.Probe{Rate: rate, Limit: duration(seconds), Watch: func(p capacity.Progress) bool {
		if s := p.Sample; s != nil {
			due, finished = append(due, s.Due), append(finished, s.Finished)
			if s.Score.Passed > 0 {
				passed++
			}
		}
		return false
	}}, a, rand.New(rand.NewPCG(seed, 2)))
	return passed >= verdict.Needed(len(due), passRate), verdict.Sustained(due, finished), out.Elapsed.Seconds()
}

// longRun finds by bisection the highest rate that is feasible over so many requests.
func longRun(m server, a arrivals, requests float64) float64 {
	low, high := m.saturation()/100, m.saturation()
	for high/low > 1.004 {
		rate := math.Sqrt(low * high)
		if feasible, _, _ := rung(m, a, rate, requests/rate, 1); feasible {
			low = rate
		} else {
			high = rate
		}
	}
	return low
}
