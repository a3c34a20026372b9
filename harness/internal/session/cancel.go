package session

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func cancels(l *result.Load) bool { return l.Phase.Cancel > 0 }

// cancellation returns nil if no phase cancels.
func (p *player) cancellation() *drive.Cancellation {
	if !slices.ContainsFunc(p.phases, cancels) {
		return nil
	}
	phases := lo.Map(p.phases, func(l *result.Load, _ int) result.Phase { return *l.Phase }) // the player may end one early
	return &drive.Cancellation{Seed: p.phases[0].Seed, Warmup: p.unloaded, Share: func(due time.Duration) float64 {
		return phases[sort.Search(len(phases)-1, func(i int) bool { return phases[i].To > record.Of(due) })].Cancel
	}}
}

// checkRelease refuses a scenario in which nothing could show whether the server lets cancelled work go.
func (e *Endpoint) checkRelease(phases []*result.Load) error {
	for i, l := range phases {
		if cancels(l) && (e.scraper == nil || e.scraper.Partial()) && !verdict.ShowsByLatency(phases, i) {
			return e.s.stop(problem(result.BadInput, fmt.Errorf("the phase %s cancels requests, and %s", l.Name, wording.NeedsEvidence)))
		}
	}
	return nil
}

// awaitRelease lets the metrics be read for long enough after the last phase that cancels.
func (p *player) awaitRelease() {
	last, _, found := lo.FindLastIndexOf(p.phases, cancels)
	if found && p.scraper != nil && !p.mustStop() && !p.phases[len(p.phases)-1].Phase.Acts() {
		select {
		case <-time.After(p.until(last.Phase.To + verdict.Aftermath)):
		case <-p.s.ctx.Done():
		}
	}
}
