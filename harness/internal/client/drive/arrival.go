package drive

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// An arrival is one request, or one conversation, whose first call is built.
type arrival struct {
	index  int
	script workload.Script
	call   *dialect.Call
}

// timing says when a request was due, and when nothing but the client itself held it back any more.
type timing struct{ due, free time.Time }

func (r *Run) prepare(index int) *arrival {
	a := &arrival{index: index, script: r.load.Script(index)}
	a.call = r.prepareTurn(a, 0, 0, a.script.Turns[0])
	return a
}

// id returns the X-Request-Id of one attempt at a turn.
func (r *Run) id(a *arrival, turn, retry int) string {
	id := fmt.Sprintf("%s-%d-%d", r.load.ID, a.index, turn+1)
	if retry > 0 {
		return fmt.Sprintf("%s.retry%d", id, retry)
	}
	return id
}

func (r *Run) prepareTurn(a *arrival, turn, retry int, request workload.Request) *dialect.Call {
	wantReply := turn+1 < len(a.script.Turns) && a.script.Turns[turn+1].Carry == workload.CarryAll
	request.Session = r.id(a, 0, 0)
	call := r.client.Prepare(request, r.id(a, turn, retry), wantReply)
	call.KeepReply = call.KeepReply || r.load.KeepReplies
	if r.load.Timeout != nil {
		call.Within(r.load.Timeout(request))
	}
	return call
}

// play sends each turn of a, carrying the real replies forward, and returns when the last one ended.
func (r *Run) play(ctx context.Context, a *arrival, at timing) time.Time {
	request, call, began := a.script.Turns[0], a.call, at.due
	if request.TooLong != "" {
		call.Close()
		r.refuse(a, 0, began)
		return began
	}
	for turn := 0; ; turn++ {
		if r.load.Admit != nil && !r.load.Admit(request) {
			call.Close()
			r.lose(at.due)
			r.refused.Store(true)
			r.Stop()
			return at.due
		}
		r.load.Cancel.arm(call, a.index, turn, at.due.Sub(*r.origin.Load()), request)
		out, retry := r.send(ctx, call), 0
		for retry < r.load.Retries && !out.Canceled && transient(&out.Record) {
			retry++
			next := time.Now().Add(max(r.load.RetryDelay, out.RetryAfter))
			sleepUntil(next, ctx.Done())
			at, out = timing{next, next}, r.send(ctx, r.prepareTurn(a, turn, retry, request))
			out.Record.Retried = true
		}
		if out.Canceled {
			r.lose(at.due)
			return at.due
		}
		out.Record.RequestID = r.id(a, turn, retry)
		out.Record.Wait = record.Of(max(0, out.Sent.Sub(at.due)))
		out.Record.Lag = record.Of(max(0, out.Sent.Sub(at.free)-out.Connecting))
		r.emit(a, turn, at.due, out.Record)

		ended := out.Sent.Add(out.Record.End.Duration())
		if turn+1 == len(a.script.Turns) || out.Record.Status == record.Cancelled { // its user has left
			return ended
		}
		if !out.Record.OK() {
			r.abandon(a, turn+1, ended)
			return ended
		}
		next := began.Add(a.script.Due(turn+1, 0, ended.Sub(began)))
		if a.script.Turns[turn+1].TooLong != "" {
			r.refuse(a, turn+1, ended)
			return ended
		}
		// A turn whose time came during the last reply has waited for the server since then, and not for the client.
		at = timing{next, next}
		if ended.After(next) {
			at.free = ended
		}
		if !sleepUntil(next.Add(-traffic.Lead), ctx.Done()) { // a long pause holds no body
			return ended
		}
		request = workload.Continue(request, out.Reply, a.script.Turns[turn+1])
		call = r.prepareTurn(a, turn+1, 0, request)
		if !sleepUntil(next, ctx.Done()) {
			call.Close()
			return ended
		}
	}
}

// refuse records a turn that is too long to be sent as failed, and gives up the rest.
func (r *Run) refuse(a *arrival, turn int, at time.Time) {
	rec := record.New()
	rec.Status, rec.Error = record.OverContext, a.script.Turns[turn].TooLong
	r.emit(a, turn, at, rec)
	r.abandon(a, turn+1, at)
}

func (r *Run) send(ctx context.Context, call *dialect.Call) dialect.Outcome {
	open := r.open.Add(1)
	defer r.open.Add(-1)
	r.inputs.Add(int64(call.Inputs()))
	defer r.inputs.Add(-int64(call.Inputs()))
	for peak := r.peak.Load(); open > peak && !r.peak.CompareAndSwap(peak, open); {
		peak = r.peak.Load()
	}
	out := call.Send(r.replies)
	if out.Canceled && ctx.Err() == nil {
		out.Canceled, out.Sent = false, cmp.Or(out.Sent, time.Now())
		if !out.Record.OK() {
			out.Record.Status = record.Timeout
			out.Record.Error = "no complete reply by the end of the load, when no request had ended for a long time"
		}
	}
	return out
}

// transient reports whether r failed as it would on a server that is loading its model.
func transient(r *record.Request) bool {
	return r.Status == record.Refused || r.Status == record.Lost || r.Status == record.RateLimited ||
		r.HTTPStatus == http.StatusBadGateway || r.HTTPStatus == http.StatusServiceUnavailable
}

// abandon records the turns that follow a failed one, so that a failure cannot
// improve the pass rate by taking hard requests out of the count.
func (r *Run) abandon(a *arrival, from int, at time.Time) {
	for turn := from; turn < len(a.script.Turns); turn++ {
		rec := record.New()
		rec.Status, rec.Error = record.Abandoned, fmt.Sprintf("turn %d of the conversation failed", from)
		rec.AskedOutput = a.script.Turns[turn].OutputTokens
		r.emit(a, turn, at, rec)
	}
}

func (r *Run) emit(a *arrival, turn int, due time.Time, rec record.Request) {
	request := a.script.Turns[turn]
	rec.Index, rec.Class, rec.NaturalEnd = a.index, request.Class, rec.NaturalEnd || request.AnyLength
	rec.Due = record.Of(due.Sub(*r.origin.Load()))
	rec.Turn = a.script.Number(turn)
	if request.TTFTLimit > 0 {
		rec.TTFTLimit = record.Of(request.TTFTLimit)
	}
	r.load.Cancel.learn(&rec)
	r.records <- rec
}
