package predict

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	mostLoads = 12 // of more, those that spread best over the batch sizes are fitted
	folds     = 5
	// A model that misses the loads that it was fitted to by more than this describes something else.
	hopelessTPOT, hopelessTTFT = 0.25, 0.75
)

// These are why [Fit] refuses loads. Its error wraps one, and adds figures and advice.
var (
	ErrTooFewLoads = errors.New("a model takes at least 2 usable loads")
	ErrAlikeLoads  = errors.New("the loads do not show how the server slows as its batch grows")
	ErrNotBatching = errors.New("the server does not behave like a batching engine with these limits")
)

// Fit fits a model to loads that were measured on one server under these limits, of which any that is
// not known is 0. The notes say which loads it could not use and what it assumed.
// It refuses loads that cannot fix the model, with the cause.
func Fit(loads []Load, limits batch.Limits) (m Model, notes []result.Finding, err error) {
	if slices.ContainsFunc(loads, func(l Load) bool { return errors.Is(l.Unfit, ErrNonGenerative) }) {
		return m, nil, ErrNonGenerative
	}
	samples, notes, err := samplesOf(loads)
	if err != nil {
		return m, nil, err
	}
	m, err = fit(samples, limits)
	if err != nil {
		return m, nil, err
	}
	if e := errorOf(samples); e.TPOT > hopelessTPOT || e.TTFT > hopelessTTFT {
		return m, nil, fmt.Errorf("%w: the best model misses the loads that it was fitted to by %.0f%% in TPOT and %.0f%% in TTFT",
			ErrNotBatching, 100*e.TPOT, 100*e.TTFT)
	}
	if limits.MaxSeqs == 0 {
		notes = append(notes, result.Finding{Kind: result.SeqsUnstated, Most: m.Limits.MaxSeqs})
	}
	if limits.MaxBatchedTokens == 0 {
		notes = append(notes, result.Finding{Kind: result.StepUnstated, Most: m.Limits.MaxBatchedTokens})
	}
	if limits.KVTokens != m.Limits.KVTokens {
		notes = append(notes, result.Finding{Kind: result.KVLearned, Most: m.Limits.KVTokens})
	}
	m.HeldOut = m.heldOut(samples)
	return m, notes, nil
}

// ErrorOn returns the model's error on loads that were measured under its limits. It reports false if none is usable.
func (m Model) ErrorOn(loads []Load) (Error, bool) {
	var samples []*sample
	for _, l := range loads {
		if s, err := sampleOf(l); err == nil {
			s.replay(m)
			samples = append(samples, s)
		}
	}
	if samples == nil {
		return Error{}, false
	}
	return errorOf(samples), true
}

// heldOut returns the error on each sample of a fit that left it out. Each starts afresh, so that no timing of that sample reaches it.
func (m Model) heldOut(samples []*sample) Error {
	models := make([]Model, min(folds, len(samples)))
	for fold := range models {
		kept := lo.Filter(samples, func(_ *sample, i int) bool { return i%folds != fold })
		models[fold], _ = m.solve(kept)
	}
	for i, s := range samples {
		s.replay(models[i%folds])
	}
	return errorOf(samples)
}

// samplesOf returns the samples to fit, by the size of their batches, and a note on the loads that have none.
func samplesOf(loads []Load) (samples []*sample, notes []result.Finding, err error) {
	var causes []string
	names := map[string][]string{}
	for _, l := range loads {
		s, err := sampleOf(l)
		if err != nil {
			causes, names[err.Error()] = plain.AppendNew(causes, err.Error()), append(names[err.Error()], l.Name)
			continue
		}
		samples = append(samples, s)
	}
	reasons := ""
	for _, cause := range causes {
		notes = append(notes, result.Finding{Kind: result.LoadsUnfit, Name: plain.List(names[cause]), Detail: cause})
		reasons += "\n" + plain.List(names[cause]) + ": " + cause
	}
	slices.SortStableFunc(samples, func(a, b *sample) int { return cmp.Compare(a.peak, b.peak) })
	const advice = "measure a light load and a heavy one, as with SLOBENCH_CONCURRENCY=1,8,32 slobench run Concurrency"
	switch n := len(samples); {
	case n < 2:
		return nil, nil, fmt.Errorf("%w, and there are %d: %s%s", ErrTooFewLoads, n, advice, reasons)
	case samples[n-1].peak < 2*samples[0].peak:
		return nil, nil, fmt.Errorf("%w, since they had from %d to %d requests in flight: %s",
			ErrAlikeLoads, samples[0].peak, samples[n-1].peak, advice)
	case n > mostLoads:
		for i := range mostLoads {
			samples[i] = samples[i*(n-1)/(mostLoads-1)]
		}
		samples = samples[:mostLoads]
		notes = append(notes, result.Finding{Kind: result.LoadsThinned, Count: mostLoads, Of: n})
	}
	return samples, notes, nil
}

const (
	// A fit replays each load some hundred times, so it takes only the start of a long one:
	// sampleTokens of output, or more until sampleReplies have ended, but never over mostSampleTokens.
	sampleTokens     = 100_000
	sampleReplies    = 48
	mostSampleTokens = 2_000_000

	fewestReplies = 3 // as many as a search sends alone, which are all that it shows of an idle server
	bandSize      = 8 // at least, unless the load has fewer
	mostBands     = 6
)

// A sample is the part of a load that the fit uses.
type sample struct {
	clients  int    // of a closed loop
	measured []call // in order of sending
	compared []int  // those whose latencies the requests that were left out cannot have changed
	peak     int    // the most of the measured that were in flight
	played   []call // by the latest replay

	extent Range   // of the whole load
	kvUse  float64 // as in [Load]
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
	s, failed := &sample{clients: l.Concurrency, kvUse: l.KVUse}, 0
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
	if len(s.measured) == 0 {
		return nil, errFewReplies
	}
	slices.SortStableFunc(s.measured, func(a, b call) int { return cmp.Compare(a.sent, b.sent) })
	s.extent = extentOf(s.measured)
	s.shorten(l.Partial)
	s.peak = peak(s.measured)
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
	ends := lo.Map(s.measured, func(c call, _ int) time.Duration { return c.Last })
	slices.Sort(ends)
	// Where many run at once, the first to end met a server that was still filling.
	enough := ends[min(max(sampleReplies, 3*peak(s.measured)), len(ends))-1]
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
	s.compared = lo.FilterMap(s.measured, func(c call, i int) (int, bool) { return i, c.Last <= cut })
}

func (s *sample) replay(m Model) {
	s.played = s.played[:0]
	for _, c := range s.measured {
		s.played = append(s.played, call{sent: c.sent, Sequence: batch.Sequence{Prompt: c.Prompt, Output: c.Output, Cached: c.Cached}})
	}
	replay(m.Cost, m.Limits, s.played, s.clients)
}

// appendMisses appends the logarithm of played over measured latency, for each band from the quickest requests to the slowest.
// Where in a step one request arrives is chance, so single requests would give the fit no slope to follow.
func (s *sample) appendMisses(misses []float64) []float64 {
	add := func(figure func(*call) float64, weight float64) {
		played, measured := logs(s.played, s.compared, figure), logs(s.measured, s.compared, figure)
		bands := min(max(len(measured)/bandSize, 1), mostBands)
		for i := range bands {
			mean := func(all []float64) float64 { return midmean(all[i*len(all)/bands : (i+1)*len(all)/bands]) }
			misses = append(misses, weight*tempered(mean(played)-mean(measured))/math.Sqrt(float64(bands)))
		}
	}
	add((*call).ttft, 0.25) // it is the noisier figure
	add((*call).tpot, 1)
	return misses
}

// tempered shrinks a large miss, so that its square grows only in proportion and one odd load cannot rule the fit.
func tempered(miss float64) float64 {
	const knee = 0.1
	return math.Copysign(math.Sqrt(2*knee*(math.Hypot(knee, miss)-knee)), miss)
}

// logs returns the logarithms of a figure in ascending order, for the chosen calls that have it.
func logs(calls []call, chosen []int, figure func(*call) float64) []float64 {
	values := lo.FilterMap(chosen, func(i, _ int) (float64, bool) {
		v := figure(&calls[i])
		return math.Log(v), v > 0
	})
	slices.Sort(values)
	return values
}

// centre returns the mean of the middle half of a figure's logarithms, or NaN if there are none.
func centre(calls []call, chosen []int, figure func(*call) float64) float64 {
	return midmean(logs(calls, chosen, figure))
}

func midmean(sorted []float64) float64 {
	return stat.Mean(sorted[len(sorted)/4:len(sorted)-len(sorted)/4], nil)
}

// errorOf returns the error of the models that last replayed the samples.
func errorOf(samples []*sample) (e Error) {
	const confidence = 0.975 // on each side
	n := float64(len(samples))
	over := func(figure func(*call) float64) (typical, worst, bound float64) {
		var squares [2]float64
		all := lo.Map(samples, func(s *sample, _ int) float64 {
			played, measured := logs(s.played, s.compared, figure), logs(s.measured, s.compared, figure)
			miss := median(played) - median(measured)
			tail := stat.Quantile(0.95, stat.Empirical, played, nil) - stat.Quantile(0.95, stat.Empirical, measured, nil)
			squares[0], squares[1] = squares[0]+miss*miss, squares[1]+tail*tail
			return math.Abs(math.Expm1(miss))
		})
		slices.Sort(all)
		spread := math.Sqrt(max(squares[0], squares[1]) / n)
		return median(all), all[len(all)-1], math.Expm1(spread * distuv.StudentsT{Sigma: 1, Nu: n}.Quantile(confidence))
	}
	e.TTFT, e.WorstTTFT, e.BoundTTFT = over((*call).ttft)
	e.TPOT, e.WorstTPOT, e.BoundTPOT = over((*call).tpot)
	return e
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }
