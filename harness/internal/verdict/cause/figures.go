package cause

import (
	"math"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A figure reads one number from a trial, or NaN if the trial does not have it. Times are in milliseconds.
type figure func(*result.Load) float64

var unknown = math.NaN()

// ofServer reads a figure from the server's metrics, unless its counters lack a part of the load.
func ofServer(read func(*result.Load, *result.Metrics) float64) figure {
	return func(l *result.Load) float64 {
		if l.Metrics == nil || l.Metrics.Resets > 0 || l.Metrics.Unfinished {
			return unknown
		}
		return read(l, l.Metrics)
	}
}

func served(l *result.Load) float64 {
	return lo.FromPtrOr(l.Metrics.Requests, float64(l.Summary.Requests))
}

func millis(total *record.Millis) float64 { return float64(lo.FromPtrOr(total, record.Absent)) }

// spent returns the time that all requests together spent in some state: as the server counted it, or else from a gauge of them.
// Side by side, the scrapes also cover the other server's turns. That lowers a gauge's mean by as much as it adds to their time.
func spent(counted float64, gauge *result.Gauge, m *result.Metrics) float64 {
	if math.IsNaN(counted) && gauge != nil {
		return gauge.Mean * float64(m.Elapsed)
	}
	return counted
}

var (
	meanTTFT figure = func(l *result.Load) float64 { return float64(l.Summary.TTFT.Mean.Or(l.Summary.E2E.Mean)) }
	meanTPOT figure = func(l *result.Load) float64 { return float64(l.Summary.TPOT.Mean) }
	meanE2E  figure = func(l *result.Load) float64 { return float64(l.Summary.E2E.Mean) }

	countedHits = ofServer(func(_ *result.Load, m *result.Metrics) float64 { return lo.FromPtrOr(m.PrefixHitRate, unknown) })
	// reportedHits is the share of prompt tokens that the replies call cached. Some servers say so only if they are told to.
	reportedHits figure = func(l *result.Load) float64 {
		if l.Summary.CachedTokens == 0 && countedHits(l) > 0 {
			return unknown
		}
		return float64(l.Summary.CachedTokens) / float64(l.Summary.InputTokens)
	}
	// preemptions are for every 100 requests. SGLang shows its counter only from the first.
	preemptions = ofServer(func(l *result.Load, m *result.Metrics) float64 {
		return 100 * lo.FromPtrOr(m.Preemptions, lo.Ternary(m.Server == "sglang", 0, unknown)) / served(l)
	})
	// acceptedLength is 1 for a server that does not speculate.
	acceptedLength = ofServer(func(_ *result.Load, m *result.Metrics) float64 {
		return lo.FromPtrOr(m.AcceptedLength, lo.Ternary(m.OutputTokens != nil, 1, unknown))
	})
	// batch is the mean number of requests that ran at once, by Little's law.
	batch = ofServer(func(l *result.Load, m *result.Metrics) float64 {
		return spent(millis(m.PrefillTime)+millis(m.DecodeTime), m.Running, m) / float64(l.Took())
	})

	queueTime = ofServer(func(l *result.Load, m *result.Metrics) float64 {
		return spent(millis(m.QueueTime), m.Waiting, m) / served(l)
	})
	prefillTime = ofServer(func(l *result.Load, m *result.Metrics) float64 { return millis(m.PrefillTime) / served(l) })
	decodeTime  = ofServer(func(l *result.Load, m *result.Metrics) float64 { return millis(m.DecodeTime) / served(l) })
)

// sides are the trials of one load.
type sides struct{ base, next []*result.Load }

// A move is how the mean of a figure differs between the sides.
type move struct {
	was, now float64
	scatter  float64 // how large a difference the trials of one build could show
	known    bool
}

// move needs two trials a side, since one shows no scatter.
func (s sides) move(read figure) move {
	var means [2]float64
	var deviations, variance float64
	for i, trials := range [][]*result.Load{s.base, s.next} {
		samples := lo.FilterMap(trials, func(l *result.Load, _ int) (float64, bool) {
			v := read(l)
			return v, !math.IsNaN(v) && !math.IsInf(v, 0)
		})
		if len(samples) < 2 {
			return move{}
		}
		mean, deviation := stat.MeanStdDev(samples, nil)
		means[i] = mean
		deviations += deviation
		variance += deviation * deviation / float64(len(samples))
	}
	const standardErrors = 3
	return move{was: means[0], now: means[1], scatter: max(deviations, standardErrors*math.Sqrt(variance)), known: true}
}

func (m move) by() float64 { return m.now - m.was }

// rose and fell report whether the figure moved that way by more than its scatter, and by more than least.
func (m move) rose(least float64) bool { return m.known && m.by() > max(m.scatter, least) }
func (m move) fell(least float64) bool { return m.known && -m.by() > max(m.scatter, least) }

// material returns the least by which a part of this latency must grow to account for some of its rise.
func (m move) material() float64 { return max(m.by()/4, m.was/50) }
