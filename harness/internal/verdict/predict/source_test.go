package predict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

func TestOfAGridOfLengthsTheHeaviestIsPredicted(t *testing.T) {
	load := func(prompt int) predict.Load { return predict.Load{Records: []record.Request{{InputTokens: prompt}}} }
	assert.Equal(t, load(4096), predict.Longest([]predict.Load{load(128), load(4096), load(1024)}))
	many := predict.Load{Records: []record.Request{{InputTokens: 1024}, {InputTokens: 1024}}}
	assert.Equal(t, load(4096), predict.Longest([]predict.Load{many, load(4096)}), "a grid has fewer requests where they are long")
}
