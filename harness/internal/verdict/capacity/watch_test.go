package capacity_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

func TestALoadEndsAsSoonAsItIsClear(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		rate        float64
		want        result.Verdict
		least, most time.Duration
	}{
		{4, result.Feasible, 16 * time.Second, 19 * time.Second},
		{18, result.Feasible, 15 * time.Second, 310 * time.Second},
		{24, result.Infeasible, 3 * time.Second, 20 * time.Second},
		{200, result.Infeasible, 3 * time.Second, 30 * time.Second},
	} {
		for seed := range uint64(3) {
			verdict, took := twenty().required(row.rate, seed)
			assert.Equal(t, row.want == result.Feasible, verdict == result.Feasible, "%v/s is %s", row.rate, verdict)
			assert.NotEqual(t, result.Unproven, verdict, row.rate)
			assert.InDelta(t, (row.least+row.most).Seconds()/2, took.Seconds(), (row.most-row.least).Seconds()/2, row.rate)
		}
	}
}

// Its queue is a random walk, which a generous limit hides for much longer than any load lasts.
func TestAServerThatIsJustSaturatedNeverHolds(t *testing.T) {
	t.Parallel()
	slots, batching := twenty(), twenty()
	slots.ttft = time.Hour
	batching.MaxSeqs, batching.decode, batching.tpot = 0, 50*ms/15, time.Hour
	for _, m := range []server{slots, batching} {
		for seed := range uint64(10) {
			verdict, _ := m.required(20, seed)
			assert.NotEqual(t, result.Feasible, verdict, "%d sequences, seed %d", m.MaxSeqs, seed)
		}
	}
}

func TestAGrossOverloadFailsUnderAnyLimit(t *testing.T) {
	t.Parallel()
	m := twenty()
	m.ttft = time.Hour
	for seed := range uint64(5) {
		got := m.load(m.job(capacity.Probe{Rate: 100, Requests: 160, LeadIn: 80}.Shape(seed), seed))
		assert.Equal(t, result.FellBehind, got.Summary.Sustained)
	}
}
