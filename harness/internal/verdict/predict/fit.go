package predict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	mostLoads = 12 // of more, those that spread best over the batch sizes are fitted
	folds     = 3
	// A model that misses the loads that it was fitted to by more than this describes something else.
	hopelessTPOT, hopelessTTFT = 0.25, 0.5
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
func Fit(loads []Load, limits batch.Limits) (m Model, notes []string, err error) {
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
	switch {
	case limits.MaxSeqs > 0:
	case m.Limits.MaxSeqs > 0:
		notes = append(notes, fmt.Sprintf("No limit on running sequences is stated, and the loads show one of %d.", m.Limits.MaxSeqs))
	default:
		notes = append(notes, "No limit on running sequences is stated, and the loads met none, so none is assumed.")
	}
	if limits.MaxBatchedTokens == 0 {
		notes = append(notes, fmt.Sprintf("No limit on a step's tokens is stated, so %d is assumed.", usualBudget))
	}
	m.HeldOut = heldOut(samples, m.Limits)
	return m, notes, nil
}

// heldOut returns the error on each sample of a fit that left it out. Each starts afresh, so that no timing of that sample reaches it.
func heldOut(samples []*sample, limits batch.Limits) Error {
	costs := make([]batch.Cost, min(folds, len(samples)))
	for fold := range costs {
		var kept []*sample
		for i, s := range samples {
			if i%folds != fold {
				kept = append(kept, s)
			}
		}
		costs[fold], _ = solve(kept, limits)
	}
	for i, s := range samples {
		s.replay(costs[i%folds], limits)
	}
	return errorOf(samples)
}

// samplesOf returns the samples to fit, by the size of their batches, and a note on the loads that have none.
func samplesOf(loads []Load) (samples []*sample, notes []string, err error) {
	var causes []string
	names, batches := map[string][]string{}, map[*sample]int{}
	for _, l := range loads {
		s, err := sampleOf(l)
		if err != nil {
			causes, names[err.Error()] = plain.AppendNew(causes, err.Error()), append(names[err.Error()], l.Name)
			continue
		}
		samples, batches[s] = append(samples, s), peak(s.spans(false))
	}
	reasons := ""
	for _, cause := range causes {
		notes = append(notes, fmt.Sprintf("Not fitted, because %s: %s.", cause, plain.List(names[cause])))
		reasons += "\n" + plain.List(names[cause]) + ": " + cause
	}
	slices.SortStableFunc(samples, func(a, b *sample) int { return cmp.Compare(batches[a], batches[b]) })
	const advice = "measure a light load and a heavy one, as with SLOBENCH_CONCURRENCY=1,8,32 slobench run Concurrency"
	switch n := len(samples); {
	case n < 2:
		return nil, nil, fmt.Errorf("%w, and there are %d: %s%s", ErrTooFewLoads, n, advice, reasons)
	case batches[samples[n-1]] < 2*batches[samples[0]]:
		return nil, nil, fmt.Errorf("%w, since they had from %d to %d requests in flight: %s",
			ErrAlikeLoads, batches[samples[0]], batches[samples[n-1]], advice)
	case n > mostLoads:
		for i := range mostLoads {
			samples[i] = samples[i*(n-1)/(mostLoads-1)]
		}
		samples = samples[:mostLoads]
		notes = append(notes, fmt.Sprintf("Of %d usable loads, %d were fitted, from the lightest to the heaviest.", n, mostLoads))
	}
	return samples, notes, nil
}

// fit returns a model that lacks its held-out error, and leaves the samples as it plays them.
func fit(samples []*sample, limits batch.Limits) (Model, error) {
	m := Model{Limits: Over(limits, batch.Limits{MaxBatchedTokens: usualBudget}), Loads: len(samples)}
	m.Seen.StepTokens, m.Seen.KVTokens = m.Limits.MaxBatchedTokens, m.Limits.KVTokens
	inFlight := 0
	for _, s := range samples {
		m.Seen.extend(s.measured)
		inFlight = max(inFlight, peak(s.spans(false)))
		m.Caches = m.Caches || slices.ContainsFunc(s.measured, func(c call) bool { return c.Cached > c.Prompt/10 })
	}
	if limits.KVTokens > 0 && m.Seen.LongestContext > limits.KVTokens {
		return m, fmt.Errorf("a request of %d tokens was served, so the KV pool cannot be of %d", m.Seen.LongestContext, limits.KVTokens)
	}
	var loss float64
	m.Cost, loss = solve(samples, m.Limits)
	// Requests that waited while no more were decoding may have met a limit, or only long prompts ahead of them.
	if limits.MaxSeqs == 0 && inFlight > m.Seen.Batch+1 {
		limited := m.With(batch.Limits{MaxSeqs: m.Seen.Batch})
		const clearly = 0.8
		if cost, limitedLoss := solve(samples, limited.Limits); limitedLoss < clearly*loss {
			m.Cost, m.Limits = cost, limited.Limits
		}
	}
	for _, s := range samples {
		s.replay(m.Cost, m.Limits)
	}
	return m, nil
}
