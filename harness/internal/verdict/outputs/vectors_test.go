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

// numberSample has eight requests of four inputs, idle and under load. Its numbers are about 1 in size, and harm changes those under load.
func numberSample(route string, harm func(request int, a *record.Answer)) result.Sample {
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
	for name, tc := range map[string]struct {
		route      string
		base, next func(int, *record.Answer)
		tolerance  float64
		outcome    result.Outcome
		says       string
	}{
		"the same vectors":          {route: embeddings, outcome: result.Passed, says: "64 of 64 vectors are identical"},
		"rounding":                  {route: embeddings, next: noisy(0.01), outcome: result.Passed, says: "within the tolerance"},
		"coarser weights":           {route: embeddings, next: noisy(0.08), outcome: result.Failed, says: "(under load): the cosine distance is 0.003"},
		"coarser weights, meant":    {route: embeddings, next: noisy(0.08), tolerance: 0.3, outcome: result.Passed},
		"zeros":                     {route: embeddings, next: everyNumber(func(_, _ float32) float32 { return 0 }), outcome: result.Failed, says: "is 1 on average"},
		"another normalisation":     {route: embeddings, next: everyNumber(func(x, _ float32) float32 { return x / 8 }), outcome: result.Failed, says: "normalises"},
		"one vector damaged":        {route: embeddings, next: inOneRequest(func(a *record.Answer) { a.Vectors[2][0] += 1.5 }), outcome: result.Failed, says: "of one input"},
		"another dimension":         {route: embeddings, next: inOneRequest(func(a *record.Answer) { a.Vectors = [][]float32{{1}, {1}, {1}, {1}} }), outcome: result.Failed, says: "4 × 1 against the baseline's 4 × 64"},
		"NaN":                       {route: embeddings, next: inOneRequest(func(a *record.Answer) { *a = record.Answer{Error: "not finite"} }), outcome: result.Failed, says: "1 of 8 requests failed"},
		"a baseline that is random": {route: embeddings, base: noisy(0.5), outcome: result.Undecided, says: "does not agree with itself"},
		"no answers":                {route: embeddings, base: func(_ int, a *record.Answer) { *a = record.Answer{Error: "refused"} }, outcome: result.Undecided, says: "refused"},
		"the same scores":           {route: rerank, outcome: result.Passed, says: "64 of 64 scores are identical"},
		"rounded scores":            {route: rerank, next: noisy(0.02), outcome: result.Passed},
		"shifted scores":            {route: rerank, next: everyNumber(func(x, _ float32) float32 { return x + 0.3 }), outcome: result.Failed, says: "difference in score"},
		"two documents swapped": {route: rerank, outcome: result.Failed, says: "changed places",
			next: inOneRequest(func(a *record.Answer) { a.Vectors[0], a.Vectors[1] = a.Vectors[1], a.Vectors[0] })},
	} {
		t.Run(name, func(t *testing.T) {
			check := outputs.Compare([]result.Sample{numberSample(tc.route, tc.base)}, []result.Sample{numberSample(tc.route, tc.next)}, outputs.Options{Tolerance: tc.tolerance})
			assert.Equal(t, tc.outcome, check.Outcome, check.Reason)
			assert.Contains(t, check.Reason, tc.says)
		})
	}
}

func TestABaselineThatScoresEverythingAlikeShowsNothing(t *testing.T) {
	flat := numberSample(apis.Rerank, nil)
	for i := range flat.Cases {
		answer := record.Answer{Vectors: [][]float32{{0.5}, {0.5}}}
		flat.Cases[i].Answer, flat.Cases[i].Again = answer, &answer
	}
	check := outputs.Compare([]result.Sample{flat}, []result.Sample{flat}, outputs.Options{})
	assert.Equal(t, result.Undecided, check.Outcome)
	assert.Contains(t, check.Reason, "every document the same score")
}

func TestEachRouteOfAMixIsJudgedByItself(t *testing.T) {
	vectors, scores := numberSample(apis.Embeddings, nil), numberSample(apis.Rerank, nil)
	check := outputs.Compare([]result.Sample{vectors, scores}, []result.Sample{vectors, numberSample(apis.Rerank, noisy(1))}, outputs.Options{})
	assert.Equal(t, result.Failed, check.Outcome)
	assert.Regexp(t, `^rerank: outputs changed`, check.Reason)
	require.Len(t, check.Conditions, 4)
	assert.Equal(t, "embeddings, idle", check.Conditions[0].Label())

	check = outputs.Compare([]result.Sample{vectors}, []result.Sample{vectors, scores}, outputs.Options{})
	assert.Equal(t, result.Unchecked, check.Outcome, "half a check is no pass")
	assert.Regexp(t, `^rerank: outputs were not compared`, check.Reason)
}
