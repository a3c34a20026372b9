package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// nonGenerativeTally counts the embeddings and rerank requests of a load.
type nonGenerativeTally struct {
	sum result.NonGenerative
	e2e result.Series
}

func (t *nonGenerativeTally) add(r *record.Request, passed bool) {
	t.sum.Requests++
	if !r.OK() {
		t.sum.Failed++
		return
	}
	t.sum.Late += count(!passed)
	t.sum.Inputs += r.Inputs
	t.sum.Tokens += r.InputTokens
	t.e2e.Add(r.E2E)
}

// figures leaves the rates to [conclude].
func (t *nonGenerativeTally) figures() *result.NonGenerative {
	if t.sum.Requests == 0 {
		return nil
	}
	t.sum.E2E = t.e2e.Spread()
	return new(t.sum)
}
