package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// A fit replays each load some hundred times, so it takes only the start of a long one:
	// sampleTokens of output, or more until sampleReplies have ended, but never over mostSampleTokens.
	sampleTokens     = 100_000
	sampleReplies    = 48
	mostSampleTokens = 2_000_000

	fewestReplies = 4
	groupSize     = 8 // at least, unless the load has fewer
	mostGroups    = 6
)

// A sample is the part of a load that the fit uses.
type sample struct {
	clients  int    // of a closed loop
	measured []call // in order of sending
	compared []int  // those whose latencies the requests that were left out cannot have changed
	played   []call // by the latest replay
}

// These are why a load has no sample.
var (
	errUnstreamed = errors.New("its replies were not streamed")
	errNoLengths  = errors.New("the lengths of its prompts are not known")
	errFailures   = errors.New("over 5% of its requests failed")
	errFewReplies = fmt.Errorf("fewer than %d of its replies can be used", fewestReplies)
	errOnePiece   = errors.New("its replies came in one piece")
)

// sampleOf returns the sample of a load, or why it has none.
func sampleOf(l Load) (*sample, error) {
	if l.Unfit != nil {
		return nil, l.Unfit
	}
	s, failed := &sample{clients: l.Concurrency}, 0
	for i := range l.Records {
		switch r := &l.Records[i]; {
		case r.Warmup:
		case !r.OK():
			failed++
		case !r.Due.Present() || !(r.TTFT > 0 && r.E2E >= r.TTFT):
			return nil, errUnstreamed
		case r.InputTokens <= 0 && r.AskedInput <= 0:
			return nil, errNoLengths
		default:
			s.measured = append(s.measured, callOf(r))
		}
	}
	if failed*19 > len(s.measured) {
		return nil, errFailures
	}
	slices.SortStableFunc(s.measured, func(a, b call) int { return cmp.Compare(a.sent, b.sent) })
	s.shorten(l.Partial)
	switch {
	case len(s.compared) < fewestReplies:
		return nil, errFewReplies
	case math.IsNaN(centre(s.measured, s.compared, (*call).tpot)):
		return nil, errOnePiece
	}
	return s, nil
}

// callOf returns a request as it was served, with its tokens spread at its TPOT.
func callOf(r *record.Request) call {
	prompt, output := cmp.Or(max(r.InputTokens, 0), r.AskedInput), max(r.OutputTokens, 1)
	c := call{sent: (r.Due + r.Wait.Or(0)).Duration()}
	c.Sequence = batch.Sequence{Prompt: prompt, Output: output, Cached: min(max(int(r.CachedTokens), 0), prompt-1)}
	c.First = c.sent + r.TTFT.Duration()
	c.Last = c.First + (r.TPOT * record.Millis(output-1)).Duration()
	return c
}

// shorten drops the end of a long load, and chooses the calls to compare.
func (s *sample) shorten(partial bool) {
	if len(s.measured) == 0 {
		return
	}
	var ends []time.Duration
	for _, c := range s.measured {
		ends = append(ends, c.Last)
	}
	slices.Sort(ends)
	// Where many run at once, the first to end met a server that was still filling.
	enough := ends[min(max(sampleReplies, 3*peak(s.spans(false))), len(ends))-1]
	cut, tokens := time.Duration(math.MaxInt64), 0
	if partial {
		cut = s.measured[len(s.measured)-1].sent
	}
	for i, c := range s.measured {
		tokens += c.Output
		if tokens > mostSampleTokens || tokens > sampleTokens && c.sent > enough {
			s.measured, cut = s.measured[:i], c.sent
			break
		}
	}
	for i, c := range s.measured {
		if c.Last <= cut {
			s.compared = append(s.compared, i)
		}
	}
}

// spans returns when each measured call was decoding, or in flight.
func (s *sample) spans(decoding bool) []span {
	spans := make([]span, len(s.measured))
	for i, c := range s.measured {
		spans[i] = span{c.sent, c.Last}
		if decoding {
			spans[i].from = c.First
		}
	}
	return spans
}

func (s *sample) replay(cost batch.Cost, limits batch.Limits) {
	s.played = s.played[:0]
	for _, c := range s.measured {
		s.played = append(s.played, call{sent: c.sent, Sequence: batch.Sequence{Prompt: c.Prompt, Output: c.Output, Cached: c.Cached}})
	}
	replay(cost, limits, s.played, s.clients)
}

// appendMisses appends the logarithm of played over measured latency, for each stretch of the load.
// Where in a step one request arrives is chance, so single requests would give the fit no slope to follow.
func (s *sample) appendMisses(misses []float64) []float64 {
	const ttftWeight = 0.25 // it is the noisier figure
	n := len(s.compared)
	groups := min(max(n/groupSize, 1), mostGroups)
	for g := range groups {
		group := s.compared[g*n/groups : (g+1)*n/groups]
		miss := func(figure func(*call) float64) float64 {
			if d := centre(s.played, group, figure) - centre(s.measured, group, figure); !math.IsNaN(d) {
				return tempered(d) / math.Sqrt(float64(groups))
			}
			return 0
		}
		misses = append(misses, ttftWeight*miss((*call).ttft), miss((*call).tpot))
	}
	return misses
}

// tempered shrinks a large miss, so that its square grows only in proportion and one odd load cannot rule the fit.
func tempered(miss float64) float64 {
	const knee = 0.1
	return math.Copysign(math.Sqrt(2*knee*(math.Hypot(knee, miss)-knee)), miss)
}

// logs returns the logarithms of a figure in ascending order, for the chosen calls that have it.
func logs(calls []call, chosen []int, figure func(*call) float64) []float64 {
	values := make([]float64, 0, len(chosen))
	for _, i := range chosen {
		if v := figure(&calls[i]); v > 0 {
			values = append(values, math.Log(v))
		}
	}
	slices.Sort(values)
	return values
}

// centre returns the mean of the middle half of a figure's logarithms, or NaN if there are none.
func centre(calls []call, chosen []int, figure func(*call) float64) float64 {
	values := logs(calls, chosen, figure)
	return stat.Mean(values[len(values)/4:len(values)-len(values)/4], nil)
}

// errorOf returns the error of the models that last replayed the samples.
func errorOf(samples []*sample) (e Error) {
	over := func(figure func(*call) float64) (typical, worst float64) {
		var all []float64
		for _, s := range samples {
			all = append(all, math.Abs(math.Expm1(median(logs(s.played, s.compared, figure))-median(logs(s.measured, s.compared, figure)))))
		}
		slices.Sort(all)
		return median(all), all[len(all)-1]
	}
	e.TTFT, e.WorstTTFT = over((*call).ttft)
	e.TPOT, e.WorstTPOT = over((*call).tpot)
	return e
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }
