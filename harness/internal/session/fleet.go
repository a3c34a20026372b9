package session

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// openMetrics finds the metrics of e's replicas, or else those at its URL.
func (e *Endpoint) openMetrics() {
	var notes []error
	if len(e.Config.Replicas) > 0 {
		e.scraper, notes = metrics.OpenFleet(e.s.ctx, plain.Each(e.Config.Replicas, func(address string) metrics.Replica {
			return metrics.Replica{Name: settings.ReplicaName(address), Get: e.client.At(address)}
		}))
	} else {
		var err error
		e.scraper, err = metrics.Open(e.s.ctx, e.client.Get)
		notes = []error{err}
	}
	for _, err := range notes {
		if err != nil && !e.interrupted() {
			e.s.Note(err.Error())
		}
	}
}

// vetMetrics takes the server's metrics from a load, or from the phases of one, if they are not those of all that served it.
// So it does with readings of the memory that come from them.
func (e *Endpoint) vetMetrics(ours metrics.Ours, loads ...*result.Load) {
	if e.scraper.Covers(ours, plain.Each(loads, func(l *result.Load) *result.Metrics { return l.Metrics })...) {
		return
	}
	for _, l := range loads {
		l.Metrics = nil
		if l.Memory != nil && l.Memory.Source != result.ProcessTree {
			l.Memory.Points = nil
		}
	}
	e.s.Record(result.Finding{Kind: result.PartialMetrics, Config: e.Config.Name, Count: len(e.Config.Replicas)})
}

// sent returns the work of all phases together, since a request may end in another phase than the one that judges it.
func (p *player) sent() (all metrics.Ours) {
	for _, out := range p.senders {
		all.Requests += out.count.served
		all.OutputTokens += out.count.asked
		all.Done.Requests += out.count.done.Requests
		all.Done.Tokens += out.count.done.Tokens
	}
	return all
}
