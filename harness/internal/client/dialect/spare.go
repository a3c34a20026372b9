package dialect

import (
	"context"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
)

// A Spare is a connection that is dialled during one reply, for a request that will follow. It must be given away or closed.
type Spare struct {
	exchange *wire.Exchange
	cancel   context.CancelFunc
	cost     chan time.Duration // has a value once the dial has ended
}

// WarnOfEnd has Send call warn, once, when the reply's pace says that it will end within lead. That is the time for [Call.Spare].
// There is no warning of a reply that ends well short of its limit, nor on a server that cannot bear an idle connection.
func (call *Call) WarnOfEnd(lead time.Duration, warn func()) {
	if !kinds[call.client.server.Kind].stallsOnIdle {
		call.lead, call.warn = lead, warn
	}
}

// watchEnd follows each output event of a reply whose end is to be warned of.
func (r *reply) watchEnd() {
	seen := max(r.seen.events, r.seen.ids)
	timed, left := seen-max(r.opening.events, r.opening.ids), r.asked-seen
	if timed > 0 && float64(left)*float64(r.resp.Arrival().Sub(r.opened)) <= float64(timed)*float64(r.lead) {
		r.lead = 0
		r.call.warn()
	}
}

// Spare starts to dial another connection to the call's route.
func (call *Call) Spare(ctx context.Context) *Spare {
	ctx, cancel := context.WithCancel(ctx)
	s := &Spare{exchange: call.exchange.Spare(), cancel: cancel, cost: make(chan time.Duration, 1)}
	client, timeout := call.client, call.timeout
	go func() {
		client.CatchUp(ctx.Done())
		cost, _ := s.exchange.Connect(ctx, timeout) // Send meets any failure again
		s.cost <- cost
	}()
	return s
}

// GiveTo hands the connection to a call that has none. What is left of the dial counts as that call's own.
func (s *Spare) GiveTo(call *Call) {
	start := time.Now()
	cost := <-s.cost
	s.cancel()
	call.exchange.Adopt(s.exchange, min(cost, time.Since(start)))
}

// Close drops a connection that no request needs.
func (s *Spare) Close() {
	s.cancel()
	<-s.cost
	s.exchange.Close()
}
