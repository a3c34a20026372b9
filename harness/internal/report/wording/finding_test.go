package wording_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
)

func TestEveryKindHasWords(t *testing.T) {
	for _, kind := range result.Kinds() {
		text := wording.Clause(result.Finding{Kind: kind})
		switch kind {
		case result.BadInput, result.Aborted, result.OutOfBudget, result.ShardLost, result.TestFailed, result.ServerFailed,
			result.OtherTraffic, result.UnreportedHits, result.Remark:
			assert.Equal(t, "what it said", wording.Clause(result.Finding{Kind: kind, Detail: "what it said"}), kind)
		default:
			assert.NotEqual(t, string(kind), text)
		}
	}
}
