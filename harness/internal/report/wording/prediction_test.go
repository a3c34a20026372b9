package wording

import (
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
)

// TestTheOtherFormsOfClausesOnPredictions has the branches that the figures of [TestTheSentencesOfParts] do not take.
func TestTheOtherFormsOfClausesOnPredictions(t *testing.T) {
	texts := Clauses([]result.Finding{
		{Kind: result.Unpredictable},
		{Kind: result.SeqsUnstated},
		{Kind: result.OutOfRange, Name: "prompt", Value: 4096, Against: 2048},
		{Kind: result.OutOfRange, Name: "batch", Value: 32, Against: 16},
		{Kind: result.OutOfRange, Name: "step", Value: 64, Against: 8192},
	})
	golden.Assert(t, strings.Join(texts, "\n")+"\n", "predictions.txt")
}
