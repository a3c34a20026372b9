package predict

import (
	"errors"
	"math"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A Capacity is the highest rate that would meet an SLO's first tier and be sustained.
type Capacity struct {
	Rate float64 `json:"rate"` // to 1%; 0 if requests would miss the SLO even one at a time
	// AtLeast says that Rate is only a lower bound, because a trace is too short to tell whether a higher one is sustained.
	AtLeast      bool     `json:"at_least,omitempty"`
	Extrapolated []string `json:"extrapolated,omitempty"` // as in a [Prediction] at that rate
}

// Capacity predicts the capacity for a job's traffic, whose own rate is ignored, and so is its length unless it is a trace.
func (m Model) Capacity(job traffic.Job, terms slo.SLO) (c Capacity, err error) {
	const alone, absurd = 1e-4, 1e6
	holds := func(rate float64) bool {
		var p Prediction
		var held result.Sustain
		p, held, err = m.probe(At(job, rate), terms)
		if held == result.KeptUp {
			c.Rate, c.Extrapolated = rate, p.Extrapolated
		} else {
			c.AtLeast = held == result.TooShort // each rate that does not hold is lower than the last
		}
		return held == result.KeptUp
	}
	if !holds(alone) {
		if c.AtLeast {
			err = errors.New("the trace is too short to tell whether any rate is sustained")
		}
		return c, err
	}
	failed := 1.0
	for holds(failed) {
		failed *= 4
		if failed > absurd {
			return Capacity{}, errors.New("the traffic is too short to overload the server at any rate")
		}
	}
	for err == nil && failed > 1.01*c.Rate {
		if middle := max(math.Sqrt(c.Rate*failed), failed/4); !holds(middle) {
			failed = middle
		}
	}
	return c, err
}

// probe plays a job for as long as it takes to tell whether its rate holds. One that misses the SLO does not.
func (m Model) probe(job traffic.Job, terms slo.SLO) (p Prediction, held result.Sustain, err error) {
	const fewest, most = 512, 32768
	if job.Replay == nil {
		job.Requests, job.Duration = fewest, 0
	}
	for ; ; job.Requests *= 2 {
		p, err = m.Play(job, terms)
		switch {
		case err != nil || !p.Summary.Tiers[0].Feasible || p.Summary.Sustained == result.FellBehind:
			return p, result.FellBehind, err
		case job.Replay != nil: // its summary leaves out whether the backlog grew, which a search asks
			var due, finished []float64
			for _, r := range p.Records {
				if r.OK() {
					due, finished = append(due, float64(r.Due)), append(finished, float64(r.Finished()))
				}
			}
			return p, verdict.Sustained(due, finished), nil
		case p.Summary.Sustained == result.KeptUp:
			return p, result.KeptUp, nil
		case job.Requests == most:
			return p, result.FellBehind, nil
		}
	}
}

// At returns a job at a rate, which for a trace is its mean. A trace's rows must not all arrive at once.
func At(job traffic.Job, rate float64) traffic.Job {
	job.Rate, job.Speed, job.Concurrency = rate, 0, 0
	if job.Replay != nil {
		job.Rate, job.Speed = 0, rate/job.Replay.Rate()
	}
	return job
}
