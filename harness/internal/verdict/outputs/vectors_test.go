package outputs_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict/outputs"
)

// vectorSample has eight requests of four inputs, idle and under load. Its numbers are about 1 in size, and harm changes those under load.
func vectorSample(route string, harm func(request int, a *record.Answer)) result.Sample {
	sample := result.Sample{Config: "default", Model: "m", Route: route, To: workload.Destination{API: route}}
	for _, condition := range []result.Condition{result.Idle, result.UnderLoad} {
		for i := range 8 {
			answer := func() (a record.Answer) {
				source := rand.New(rand.NewPCG(uint64(i), 0))
				for range 4 {
					vector := make([]float32, map[string]int{apis.Embeddings: 64, apis.Rerank: 1}[route])
					for j := range vector {
						vector[j] = float32(source.NormFloat64())
					}
					a.Vectors = append(a.Vectors, vector)
				}
				return a
			}
			c := result.Case{Condition: condition, ID: fmt.Sprint(i), Answer: answer(), Again: new(answer())}
			if harm != nil && condition == result.UnderLoad {
				harm(i, &c.Answer)
			}
			sample.Cases = append(sample.Cases, c)
		}
	}
	return sample
}

func everyNumber(change func(x, noise float32) float32) func(int, *record.Answer) {
	return func(request int, a *record.Answer) {
		source := rand.New(rand.NewPCG(uint64(request), 1))
		for _, vector := range a.Vectors {
			for j, x := range vector {
				vector[j] = change(x, float32(source.NormFloat64()))
			}
		}
	}
}

func noisy(size float32) func(int, *record.Answer) {
	return everyNumber(func(x, noise float32) float32 { return x + size*noise })
}

func inOneRequest(harm func(a *record.Answer)) func(int, *record.Answer) {
	return func(request int, a *record.Answer) {
		if request == 5 {
			harm(a)
		}
	}
}

func TestVectorsAndScoresAreCompared(t *testing.T) {
	const embeddings, rerank = apis.Embeddings, apis.Rerank
	for _, tc := range []struct {
		name, route string
		base, next  func(int, *record.Answer)
		tolerance   float64
		why         result.Kind
	}{
		{name: "the same vectors", route: embeddings, why: result.OutputsAgree},
		{name: "rounding", route: embeddings, next: noisy(0.01), why: result.OutputsAgree},
		{name: "coarser weights", route: embeddings, next: noisy(0.08), why: result.MeanDistance},
		{name: "coarser weights, meant", route: embeddings, next: noisy(0.08), tolerance: 0.3, why: result.OutputsAgree},
		{name: "zeros", route: embeddings, next: everyNumber(func(_, _ float32) float32 { return 0 }), why: result.MeanDistance},
		{name: "another normalisation", route: embeddings, next: everyNumber(func(x, _ float32) float32 { return x / 8 }),
			why: result.NormsDiffer},
		{name: "one vector damaged", route: embeddings, next: inOneRequest(func(a *record.Answer) { a.Vectors[2][0] += 1.5 }),
			why: result.OneDistance},
		{name: "another dimension", route: embeddings,
			next: inOneRequest(func(a *record.Answer) { a.Vectors = [][]float32{{1}, {1}, {1}, {1}} }), why: result.Reshaped},
		{name: "NaN", route: embeddings, next: inOneRequest(func(a *record.Answer) { *a = record.Answer{Error: "not finite"} }),
			why: result.AnswersLost},
		{name: "a baseline that is random", route: embeddings, base: noisy(0.5), why: result.UnsteadyBaseline},
		{name: "no answers", route: embeddings, base: func(_ int, a *record.Answer) { *a = record.Answer{Error: "refused"} },
			why: result.TooFewAnswers},
		{name: "the same scores", route: rerank, why: result.OutputsAgree},
		{name: "rounded scores", route: rerank, next: noisy(0.02), why: result.OutputsAgree},
		{name: "shifted scores", route: rerank, next: everyNumber(func(x, _ float32) float32 { return x + 0.3 }), why: result.MeanDistance},
		{name: "two documents swapped", route: rerank, why: result.Reordered,
			next: inOneRequest(func(a *record.Answer) { a.Vectors[0], a.Vectors[1] = a.Vectors[1], a.Vectors[0] })},
	} {
		t.Run(tc.name, func(t *testing.T) {
			base, next := vectorSample(tc.route, tc.base), vectorSample(tc.route, tc.next)
			check := outputs.Compare([]result.Sample{base}, []result.Sample{next}, outputs.Options{Tolerance: tc.tolerance})
			why := check.Findings[0]
			assert.Equal(t, tc.why, why.Kind)
			assert.Equal(t, why.Effect(), check.Outcome)
			switch tc.why {
			case result.OutputsAgree:
				assert.Equal(t, 64, why.Of)
				assert.Equal(t, tc.next == nil, why.Count == why.Of)
			case result.MeanDistance, result.OneDistance:
				assert.Greater(t, why.Value, why.Against)
			case result.Reshaped:
				assert.Equal(t, []string{"4 × 64", "4 × 1"}, []string{check.Conditions[1].Example.Base, check.Conditions[1].Example.New})
			}
		})
	}
}

func TestABaselineThatScoresEverythingAlikeShowsNothing(t *testing.T) {
	flat := vectorSample(apis.Rerank, nil)
	for i := range flat.Cases {
		answer := record.Answer{Vectors: [][]float32{{0.5}, {0.5}}}
		flat.Cases[i].Answer, flat.Cases[i].Again = answer, &answer
	}
	check := outputs.Compare([]result.Sample{flat}, []result.Sample{flat}, outputs.Options{})
	assert.Equal(t, result.Undecided, check.Outcome)
	assert.Equal(t, result.FlatScores, check.Findings[0].Kind)
}

func TestEachRouteOfAMixIsJudgedByItself(t *testing.T) {
	vectors, scores := vectorSample(apis.Embeddings, nil), vectorSample(apis.Rerank, nil)
	check := outputs.Compare([]result.Sample{vectors, scores}, []result.Sample{vectors, vectorSample(apis.Rerank, noisy(1))},
		outputs.Options{})
	assert.Equal(t, result.Failed, check.Outcome)
	assert.Equal(t, "rerank", check.Findings[1].Subject)
	assert.Equal(t, result.Failed, check.Findings[1].Effect())
	require.Len(t, check.Conditions, 4)
	assert.Equal(t, "embeddings, idle", check.Conditions[0].Label())

	check = outputs.Compare([]result.Sample{vectors}, []result.Sample{vectors, scores}, outputs.Options{})
	assert.Equal(t, result.Undecided, check.Outcome, "half a check is no pass")
	assert.Equal(t, result.OutputFinding{Finding: result.Finding{Kind: result.OtherPrompts}, Subject: "rerank"}, check.Findings[1])
}
