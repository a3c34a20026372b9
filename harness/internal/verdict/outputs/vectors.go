package outputs

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/floats"

	"github.com/slobench/slobench/harness/internal/result"
)

// A metric says how far apart two sides' answers for one input are.
type metric struct {
	route, name string
	distance    func(base, next []float64) float64
	// limit is what the mean distance may reach at the default tolerance. One input may be tail times as far.
	limit, tail float64
	flat        bool // the baseline gave every input the same answer, so agreeing with it shows nothing
}

const (
	// mostVectorNoise is how many times its limit the baseline may differ from itself, before that would excuse a broken model.
	mostVectorNoise = 2
	// lengthShare is how much longer one side's vectors may be at the default tolerance.
	// Cosines do not show a lost normalisation, but dot products do.
	lengthShare = 0.05
)

// metricOf returns the metric for a baseline's answers.
func metricOf(base *result.Sample) metric {
	if base.Route == result.Embeddings {
		return metric{route: base.Route, name: "cosine distance", distance: cosineDistance, limit: 0.001, tail: 10}
	}
	// Scores are logits on some servers and probabilities on others, so they count by the range that the baseline's span.
	scores := widen(lo.FlatMap(base.Cases, func(c result.Case, _ int) []float32 { return slices.Concat(c.Answer.Vectors...) }))
	low, high := lo.Min(scores), lo.Max(scores)
	span, flat := high-low, !(high-low > 1e-3*math.Abs(high))
	if flat {
		span = 1
	}
	return metric{route: base.Route, name: "difference in score", limit: 0.02, tail: 5, flat: flat,
		distance: func(base, next []float64) float64 { return floats.Distance(base, next, 1) / span }}
}

func cosineDistance(a, b []float64) float64 {
	lengths := floats.Norm(a, 2) * floats.Norm(b, 2)
	switch {
	case slices.Equal(a, b):
		return 0
	case lengths == 0:
		return 1
	}
	return max(0, 1-floats.Dot(a, b)/lengths)
}

// An input is what both sides answered for one text of a request.
type input struct {
	of         *pair
	place      int
	base, next []float64
	distance   float64
}

func widen(v []float32) []float64 {
	return lo.Map(v, func(x float32, _ int) float64 { return float64(x) })
}

// reshaped reports whether the sides answered with another number of vectors, or with vectors of another dimension.
func (p pair) reshaped() bool {
	return !slices.EqualFunc(p.base.Vectors, p.next.Vectors, func(a, b []float32) bool { return len(a) == len(b) })
}

// inputs returns those of the pairs whose shapes agree.
func (m metric) inputs(ps pairs) (all []input) {
	for _, p := range ps.where(func(p pair) bool { return !p.reshaped() }) {
		for i := range p.base.Vectors {
			if base, next := widen(p.base.Vectors[i]), widen(p.next.Vectors[i]); len(base) > 0 { // it was kept
				all = append(all, input{&p, i, base, next, m.distance(base, next)})
			}
		}
	}
	return all
}

func meanDistance(inputs []input) float64 {
	return lo.SumBy(inputs, func(in input) float64 { return in.distance / float64(len(inputs)) })
}

// stretch returns by what share the longer of the two vectors exceeds the other.
func (in input) stretch() float64 {
	a, b := floats.Norm(in.base, 2), floats.Norm(in.next, 2)
	if a == b {
		return 0
	}
	return max(a, b)/min(a, b) - 1
}

// reordered returns a document that has changed places with another of its request,
// although the baseline scored them more than a margin apart.
func (m metric) reordered(inputs []input, margin float64) (input, bool) {
	return lo.Find(inputs, func(a input) bool {
		return slices.ContainsFunc(inputs, func(b input) bool {
			swapped := a.of == b.of && slices.Compare(a.base, b.base) > 0 && slices.Compare(a.next, b.next) <= 0
			return m.route == result.Rerank && swapped && m.distance(a.base, b.base) > margin
		})
	})
}

// judgeVectors judges embeddings and scores.
func (t *trial) judgeVectors(m metric, tolerance float64) {
	f, inputs, scale := &t.found, m.inputs(t.answered), tolerance/DefaultTolerance
	f.Route, f.Compared = m.route, len(inputs)
	f.Difference, f.Noise = meanDistance(inputs), meanDistance(m.inputs(t.own))
	f.Limit = max(m.limit*scale, noiseMargin*min(f.Noise, mostVectorNoise*m.limit))
	f.Identical = lo.CountBy(inputs, func(in input) bool { return slices.Equal(in.base, in.next) })
	furthest := lo.MaxBy(inputs, func(a, b input) bool { return cmp.Compare(a.distance, b.distance) >= 0 })
	stretched := lo.MaxBy(inputs, func(a, b input) bool { return cmp.Compare(a.stretch(), b.stretch()) >= 0 })
	moved, reordered := m.reordered(inputs, m.tail*f.Limit)
	switch reshaped := t.answered.where(pair.reshaped); {
	case f.Outcome != result.Passed:
	case len(reshaped) > 0:
		t.fail(result.Reshaped, reshaped)
		f.Example.Base, f.Example.New = shape(reshaped[0].base.Vectors), shape(reshaped[0].next.Vectors)
	case !t.enough():
	case m.flat:
		t.conclude(result.Finding{Kind: result.FlatScores})
	case f.Noise > max(mostVectorNoise, scale)*m.limit:
		t.conclude(result.Finding{Kind: result.UnsteadyBaseline, Name: m.name, Value: f.Noise})
	case reordered:
		t.failAt(moved, result.Finding{Kind: result.Reordered})
	case f.Difference > f.Limit:
		t.failAt(furthest, result.Finding{Kind: result.MeanDistance, Name: m.name, Value: f.Difference, Against: f.Limit})
	case furthest.distance > m.tail*f.Limit:
		t.failAt(furthest, result.Finding{Kind: result.OneDistance, Name: m.name, Value: furthest.distance, Against: m.tail * f.Limit})
	case m.route == result.Embeddings && stretched.stretch() > lengthShare*max(1, scale):
		base, next := floats.Norm(stretched.base, 2), floats.Norm(stretched.next, 2)
		t.failAt(stretched, result.Finding{Kind: result.NormsDiffer, Value: next, Against: base})
	}
}

func shape(vectors [][]float32) string {
	longest := lo.MaxBy(vectors, func(a, b []float32) bool { return len(a) > len(b) })
	return fmt.Sprintf("%d × %d", len(vectors), len(longest))
}

// failAt fails the trial, with the first numbers of one input as the example.
func (t *trial) failAt(in input, why result.Finding) {
	const shown = 4
	t.conclude(why, *in.of)
	opening := func(v []float64) string { return fmt.Sprintf("input %d: %.4g", in.place+1, v[:min(len(v), shown)]) }
	t.found.Example.Base, t.found.Example.New = opening(in.base), opening(in.next)
}
