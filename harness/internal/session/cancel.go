package session

import (
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func cancels(l *result.Load) bool { return l.Phase.Cancel > 0 }

// cancellation returns nil if no phase cancels.
func (p *player) cancellation() *drive.Cancellation {
	if !slices.ContainsFunc(p.phases, cancels) {
		return nil
	}
	return &drive.Cancellation{Seed: p.phases[0].Seed, Warmup: p.unloaded, Share: func(due time.Duration) float64 {
		return p.phases[p.tally.At(record.Of(due))].Phase.Cancel
	}}
}
