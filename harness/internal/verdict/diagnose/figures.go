package diagnose

import (
	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// A latency is the same as on an idle server up to unchanged times that, and has clearly grown from grown times.
	unchanged = 1.25
	grown     = 1.5
	// fewestSamples is how many scrapes it takes for a gauge's mean to be of use.
	fewestSamples = 3
	// queueShare is the part of the mean TTFT that the server's queue must account for to be named.
	queueShare = 0.25
)

// The figures below are absent where the evidence lacks what they need, and then fail every comparison.

func known(m record.Millis) record.Millis {
	if m > 0 {
		return m
	}
	return record.Absent
}

func (e Evidence) succeeded() int { return e.Summary.Requests - e.Summary.Failed }

// gaps returns the mean number of steps from a reply's first token to its last.
func (e Evidence) gaps() record.Millis {
	return record.Millis(e.Summary.OutputTokens)/record.Millis(max(1, e.succeeded())) - 1
}

func (e Evidence) idleTPOT() record.Millis { return known(e.Unloaded.TPOT) }

// idleTTFT estimates the TTFT of the load's mean prompt on an idle server.
func (e Evidence) idleTTFT() record.Millis {
	ttft := known(e.Unloaded.TTFT)
	if e.Unloaded.InputTokens == 0 || e.Summary.InputTokens == 0 {
		return ttft
	}
	return ttft * record.Millis(e.Summary.InputTokens) / record.Millis(e.succeeded()*e.Unloaded.InputTokens)
}

// inFlight returns the mean number of requests in the server, by Little's law.
func (e Evidence) inFlight() float64 {
	s := e.server().Summary
	return s.RequestRate * s.E2E.Mean.Seconds()
}

// oneAtATime reports whether each request had the server to itself, as far as can be seen.
func (e Evidence) oneAtATime() bool {
	return e.Concurrency == 1 && e.Metrics.Crowd <= 1 && !e.Metrics.BusyBefore
}

// queueTime returns the mean time that a request spent in the server's queue, by Little's law.
func (e Evidence) queueTime() record.Millis {
	e = e.server()
	m := e.Metrics
	if m.Waiting == nil || m.Samples < fewestSamples {
		return record.Absent
	}
	waiting, span := m.Waiting.Mean, e.Summary.Elapsed
	if e.Counted.To > 0 { // the gauge's own mean also covers the requests that do not count
		span = record.Millis(1000 * float64(e.Counted.To-e.Counted.From) / e.Summary.AchievedRate)
		waiting = e.waiting(e.Summary.Began, span)
	}
	return record.Millis(waiting) * span / record.Millis(e.Summary.Requests)
}

// waiting returns the mean length of the server's queue in a stretch of the load.
func (e Evidence) waiting(from, span record.Millis) float64 {
	var lengths []float64
	for _, p := range e.Metrics.Points {
		if p.Waiting != nil && from <= p.At && p.At <= from+span {
			lengths = append(lengths, *p.Waiting)
		}
	}
	if len(lengths) < fewestSamples {
		return float64(record.Absent)
	}
	return lo.Mean(lengths)
}

func (e Evidence) showsQueue() bool {
	e = e.server()
	start := e.Summary.TTFT.Mean
	if e.Summary.OnlyNonGenerative() {
		start = e.Summary.E2E.Mean
	}
	return e.queueTime() > queueShare*start.Or(0) || e.replicaQueues()
}

// startOutweighsPace reports whether more of E2E's growth came before the first
// token than after it. With nothing to compare with, it asks the same of E2E itself.
func (e Evidence) startOutweighsPace() bool {
	s := e.Summary
	start := s.Wait.Mean + s.TTFT.Mean - e.idleTTFT().Or(0)
	pace := (s.TPOT.Mean.Or(0) - e.idleTPOT().Or(0)) * e.gaps()
	return start >= pace
}
