package outputs

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/slobench/slobench/harness/internal/result"
)

// A metric says how far apart two sides' answers for one input are.
type metric struct {
	route       string
	nouns, name string
	distance    func(base, next []float64) float64
	// limit is what the mean distance may reach at the default tolerance. One input may be tail times as far.
	limit, tail float64
	flat        bool // the baseline gave every input the same answer, so agreeing with it shows nothing
}

const (
	// mostVectorNoise is how many times its limit the baseline may differ from itself, before that would excuse a broken model.
	mostVectorNoise = 2
	// lengthShare is how much longer one side's vectors may be at the default tolerance. Cosines do not show a lost normalisation, but dot products do.
	lengthShare = 0.05
)

// metricOf returns the metric for a baseline's answers.
func metricOf(base *result.Sample) metric {
	if base.Route == result.Embeddings {
		return metric{route: base.Route, nouns: "vectors", name: "cosine distance", distance: cosineDistance, limit: 0.001, tail: 10}
	}
	// Scores are logits on some servers and probabilities on others, so they count by the range that the baseline's span.
	low, high := math.Inf(1), math.Inf(-1)
	for _, c := range base.Cases {
		for _, score := range slices.Concat(c.Answer.Vectors...) {
			low, high = min(low, float64(score)), max(high, float64(score))
		}
	}
	span, flat := high-low, !(high-low > 1e-3*math.Abs(high))
	if flat {
		span = 1
	}
	return metric{route: base.Route, nouns: "scores", name: "difference in score", limit: 0.02, tail: 5, flat: flat,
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

func (m metric) agreement(conditions []result.OutputComparison) string {
	identical, compared := 0, 0
	for _, c := range conditions {
		identical, compared = identical+c.Identical, compared+c.Compared
	}
	text := fmt.Sprintf("outputs agree: %d of %d %s are identical", identical, compared, m.nouns)
	if identical < compared {
		text += ", and the rest within the tolerance"
	}
	return text
}

// An input is what both sides answered for one text of a request.
type input struct {
	of         *pair
	place      int
	base, next []float64
	distance   float64
}

func widen(v []float32) []float64 {
	wide := make([]float64, len(v))
	for i, x := range v {
		wide[i] = float64(x)
	}
	return wide
}

// reshaped reports whether the sides answered with another number of vectors, or with vectors of another dimension.
func (p pair) reshaped() bool {
	return !slices.EqualFunc(p.base.Vectors, p.next.Vectors, func(a, b []float32) bool { return len(a) == len(b) })
}

// inputs returns those of the pairs whose shapes agree.
func (m metric) inputs(ps pairs) (all []input) {
	for _, p := range ps.where(func(p pair) bool { return !p.reshaped() }) {
		for i := range p.base.Vectors {
			base, next := widen(p.base.Vectors[i]), widen(p.next.Vectors[i])
			all = append(all, input{&p, i, base, next, m.distance(base, next)})
		}
	}
	return all
}

func meanDistance(inputs []input) (mean float64) {
	for _, in := range inputs {
		mean += in.distance / float64(len(inputs))
	}
	return mean
}

// stretch returns by what share the longer of the two vectors exceeds the other.
func (in input) stretch() float64 {
	a, b := floats.Norm(in.base, 2), floats.Norm(in.next, 2)
	if a == b {
		return 0
	}
	return max(a, b)/min(a, b) - 1
}

// reordered returns a document that has changed places with another of its request, although the baseline scored them more than a margin apart.
func (m metric) reordered(inputs []input, margin float64) (input, bool) {
	for _, a := range inputs {
		for _, b := range inputs {
			if m.route == result.Rerank && a.of == b.of && slices.Compare(a.base, b.base) > 0 && slices.Compare(a.next, b.next) <= 0 && m.distance(a.base, b.base) > margin {
				return a, true
			}
		}
	}
	return input{}, false
}

// judgeVectors is [trial.judge] for embeddings and scores. The first rule that applies decides.
func (t *trial) judgeVectors(m metric, tolerance float64) {
	f, inputs, scale := &t.found, m.inputs(t.answered), tolerance/DefaultTolerance
	f.Route, f.Outcome, f.Compared = m.route, result.Passed, len(inputs)
	f.Difference, f.Noise = meanDistance(inputs), meanDistance(m.inputs(t.own))
	f.Limit = max(m.limit*scale, noiseMargin*min(f.Noise, mostVectorNoise*m.limit))
	var furthest, stretched input
	for _, in := range inputs {
		if slices.Equal(in.base, in.next) {
			f.Identical++
		}
		if in.distance >= furthest.distance {
			furthest = in
		}
		if m.route == result.Embeddings && in.stretch() >= stretched.stretch() {
			stretched = in
		}
	}
	lost, reshaped := t.asked.where(pair.lost), t.answered.where(pair.reshaped)
	moved, reordered := m.reordered(inputs, m.tail*f.Limit)
	switch {
	case len(t.asked) == 0:
		t.doubt("the sides were not asked the same inputs, as when the longest nearly fills the context of only one")
	case len(lost) > 2*len(t.asked.where(pair.baseFailed)):
		t.broken = true
		t.fail(lost, "%d of %d requests failed that the baseline answered", len(lost), len(t.asked))
	case len(reshaped) > 0:
		t.fail(reshaped, "%d of %d requests got %s of another shape: %s against the baseline's %s",
			len(reshaped), len(t.answered), m.nouns, shape(reshaped[0].next.Vectors), shape(reshaped[0].base.Vectors))
	case 2*len(t.answered) <= len(t.asked) || len(t.own) == 0:
		t.doubt("too few requests were answered: %d of %d by both sides, and %d twice by the baseline%s", len(t.answered), len(t.asked), len(t.own), t.firstError())
	case m.flat:
		t.doubt("the baseline gives every document the same score, so its model may not be a reranker")
	case f.Noise > max(mostVectorNoise, scale)*m.limit:
		t.doubt("the baseline does not agree with itself: its %s is %s on average", m.name, result.OutputFigure(f.Noise))
	case reordered:
		t.failAt(moved, "documents that the baseline scored well apart have changed places")
	case f.Difference > f.Limit:
		t.failAt(furthest, "the %s is %s on average, where %s is allowed", m.name, result.OutputFigure(f.Difference), result.OutputFigure(f.Limit))
	case furthest.distance > m.tail*f.Limit:
		t.failAt(furthest, "the %s of one input is %s, where %s is allowed", m.name, result.OutputFigure(furthest.distance), result.OutputFigure(m.tail*f.Limit))
	case stretched.stretch() > lengthShare*max(1, scale):
		t.failAt(stretched, "a vector has the length %s against the baseline's %s, as when only one side normalises",
			result.OutputFigure(floats.Norm(stretched.next, 2)), result.OutputFigure(floats.Norm(stretched.base, 2)))
	}
}

func shape(vectors [][]float32) string {
	if len(vectors) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d × %d", len(vectors), len(slices.MaxFunc(vectors, func(a, b []float32) int { return cmp.Compare(len(a), len(b)) })))
}

// failAt fails the trial, with the first numbers of one input as the example.
func (t *trial) failAt(in input, format string, args ...any) {
	const shown = 4
	t.fail(pairs{*in.of}, format, args...)
	opening := func(v []float64) string {
		return fmt.Sprintf("input %d: %.4g", in.place+1, v[:min(len(v), shown)])
	}
	t.found.Example.Base, t.found.Example.New = opening(in.base), opening(in.next)
}
