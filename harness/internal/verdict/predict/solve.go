package predict

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/slobench/slobench/harness/internal/batch"
)

// The places of the terms of a [batch.Cost] in a vector, where they are in ms.
const (
	step = iota
	prefill
	contextRead
	attention
	delay
	promptDelay
	busyDelay
	decode // and all that follow
)

func (m Model) withTerms(terms []float64) Model {
	m.Cost = batch.Cost{
		Step: nanoseconds(terms[step]), Prefill: nanoseconds(terms[prefill]),
		Context: nanoseconds(terms[contextRead]), Attention: nanoseconds(terms[attention]),
		Delay: nanoseconds(terms[delay]), PromptDelay: nanoseconds(terms[promptDelay]), BusyDelay: nanoseconds(terms[busyDelay]),
		Decode:    lo.Map(terms[decode:], func(each float64, _ int) time.Duration { return nanoseconds(each) }),
		PlanAhead: m.Cost.PlanAhead,
	}
	return m
}

// guess returns the terms to start from, which also decide what the samples leave open. They
// err on the fast side, since a replay that is overloaded says little about which term is at fault.
func (m Model) guess(samples []*sample) []float64 {
	quickest, slowest, perToken, prompt, largest := math.Inf(1), 0.0, math.Inf(1), 0.0, 1
	soonest := math.Inf(1)
	for _, s := range samples {
		tpot := math.Exp(centre(s.measured, s.compared, (*call).tpot))
		tokens := math.Exp(centre(s.measured, s.compared, func(c *call) float64 { return float64(c.Prompt - c.Cached) }))
		ttfts := logs(s.measured, s.compared, (*call).ttft)
		ttft := math.Exp(ttfts[len(ttfts)/4])
		soonest = min(soonest, math.Exp(ttfts[len(ttfts)/20]))
		quickest, slowest, prompt = min(quickest, tpot), max(slowest, tpot), max(prompt, tokens)
		perToken, largest = min(perToken, max(ttft-tpot, ttft/10)/tokens), max(largest, s.extent.Batch)
	}
	each := max(slowest-quickest, quickest/10) / float64(largest) / 4
	terms := []float64{
		step: 0.9 * quickest, prefill: 0.6 * perToken, contextRead: 1e3 * each / max(prompt, 1000) / 2, attention: 1e6 * perToken / 32768,
		delay: quickest / 10, promptDelay: perToken / 20, busyDelay: each / 4,
	}
	if m.delayed {
		terms[delay] = max(terms[delay], (soonest-quickest)/2)
	}
	// The last entry needs a fair part of its sequences to have been seen, since it holds for all larger batches.
	return append(terms, slices.Repeat([]float64{each}, max(1, bits.Len(uint(largest*4/3))))...)
}

// missesOf returns how far the terms are from the samples and, far more weakly, from the guess and from a straight curve.
func missesOf(terms, guessed []float64, samples []*sample, m Model) []float64 {
	const anchor, stiffness = 0.004, 0.008
	misses := m.withTerms(terms).misses(samples)
	for i, term := range terms {
		if i <= decode {
			misses = append(misses, anchor*math.Log(term/guessed[i]))
		} else {
			misses = append(misses, stiffness*math.Log(term/terms[i-1]))
		}
	}
	return misses
}

func (m Model) misses(samples []*sample) (misses []float64) {
	for _, s := range samples {
		s.replay(m)
		misses = s.appendMisses(misses)
	}
	return misses
}

// scaled returns the terms with each changed by a share of itself, within bounds that keep it positive.
func scaled(terms, shares []float64) []float64 {
	return lo.Map(terms, func(term float64, i int) float64 { return term * min(max(1+shares[i], 0.25), 4) })
}

// solve returns m with the terms under which the samples replay most like they were measured, and the sum
// of the squared misses. It is the method of Levenberg and Marquardt.
func (m Model) solve(samples []*sample) (Model, float64) {
	const (
		rounds  = 12
		nudge   = 0.1  // wide enough to see past the chance in a replay
		settled = 0.97 // a round that leaves more of the loss gained nothing
	)
	guessed := m.guess(samples)
	try := func(terms []float64) []float64 { return missesOf(terms, guessed, samples, m) }
	// A term that starts far too small has no slope to follow, and the step's would grow in its place.
	terms, misses := guessed, try(guessed)
	for _, times := range []float64{2, 3, 4} {
		tried := slices.Clone(guessed)
		floats.Scale(times, tried[decode:])
		if own := try(tried); floats.Dot(own, own) < floats.Dot(misses, misses) {
			terms, misses = tried, own
		}
	}
	n, loss := len(terms), floats.Dot(misses, misses)
	slopes := mat.NewDense(len(misses), n, nil)
	for round, idle := 0, 0; round < rounds && idle < 2; round++ {
		// After a round that gained nothing, the slopes on the other side may still show a way.
		fd.Jacobian(slopes, func(y, shares []float64) { copy(y, try(scaled(terms, shares))) }, make([]float64, n),
			&fd.JacobianSettings{OriginValue: misses, Step: nudge, Formula: [...]fd.Formula{fd.Backward, fd.Forward}[idle]})
		var normal mat.Dense
		var downhill, shares mat.VecDense
		normal.Mul(slopes.T(), slopes)
		downhill.MulVec(slopes.T(), mat.NewVecDense(len(misses), misses))
		downhill.ScaleVec(-1, &downhill)
		from, before := terms, loss
		for _, damping := range []float64{1e-5, 1e-4, 1e-3, 1e-2, 1e-1} {
			var damped mat.Dense
			damped.Add(&normal, mat.NewDiagDense(n, slices.Repeat([]float64{damping}, n)))
			if shares.SolveVec(&damped, &downhill) != nil {
				continue
			}
			tried := scaled(from, shares.RawVector().Data)
			if own := try(tried); floats.Dot(own, own) < loss {
				terms, misses, loss = tried, own, floats.Dot(own, own)
			}
		}
		idle++
		if loss < settled*before {
			idle = 0
		}
	}
	return m.withTerms(terms), loss
}
