package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// pooledTally counts the embeddings and rerank requests of a load.
type pooledTally struct {
	sum result.NonGenerative
	e2e result.Series
}

func (t *pooledTally) add(r *record.Request, passed bool) {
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
func (t *pooledTally) figures() *result.NonGenerative {
	if t.sum.Requests == 0 {
		return nil
	}
	t.sum.E2E = t.e2e.Spread()
	return new(t.sum)
}

// poolPooled returns the figures of several trials together, or nil if none had such a request.
func poolPooled(trials []*result.Load) *result.NonGenerative {
	var all result.NonGenerative
	var spreads []result.Spread
	for _, l := range trials {
		if p := l.Summary.NonGenerative; p != nil {
			all.Requests, all.Failed, all.Late = all.Requests+p.Requests, all.Failed+p.Failed, all.Late+p.Late
			all.Inputs, all.Tokens, spreads = all.Inputs+p.Inputs, all.Tokens+p.Tokens, append(spreads, p.E2E)
		}
	}
	if spreads == nil {
		return nil
	}
	all.E2E = medians(spreads)
	return &all
}
