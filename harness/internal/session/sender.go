package session

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

// A sender sends one trial of one load, and logs each record as it ends.
type sender struct {
	*Endpoint
	load  *result.Load
	job   traffic.Job
	log   *result.Log
	nonce uint64
	count *loadCount
	// Requests that failed because of what was asked, and why.
	misasked   int
	askedFault error
}

// send starts a load within the run's budget.
func (out *sender) send(load drive.Load) *drive.Run {
	load.Admit, load.KeepReplies = out.s.budget.admit, out.load.KeepReplies
	if out.s.inputs.profile.patient {
		load.Retries, load.RetryDelay = out.s.Settings.Attempts-1, out.s.Settings.RetryDelay
	}
	return drive.Start(out.s.ctx, out.client, load)
}

// refusalsToGiveUp is how many warm-up requests in a row must be turned down or time out
// before the load is. One alone may be among the failures that it should count.
const refusalsToGiveUp = 3

// warmUp sends n requests one at a time.
func (out *sender) warmUp(n int) error {
	var last record.Request
	refusals := 0
	draws := out.warmUpDraws(n)
	for i := 0; i < len(draws) || refusals > 0; i++ {
		draw := -1 - i
		if i < len(draws) {
			draw = draws[i]
		}
		run := out.send(drive.Load{
			ID: fmt.Sprintf("slobench-%016x-warmup%d", out.nonce, i), Count: 1, Concurrency: 1,
			Script: func(int) workload.Script {
				return workload.Script{Turns: out.job.Source.Script(out.nonce, draw).Turns[:1]}
			},
		})
		for r := range run.Records {
			r.Warmup, r.Index = true, i
			out.keep(&r)
			if r.OK() && (!out.unloaded.OK() || quicker(&r, &out.unloaded)) {
				out.unloaded = r
			}
			if was, seen := out.warmups[r.Class]; r.OK() && (!seen || quicker(&r, &was)) {
				out.warmups[r.Class] = r
			}
			refusals++
			if !refusal(&r) && r.Status != record.Timeout {
				refusals = 0
			}
			last = r
		}
		if err := out.cutShort(run); err != nil {
			return err
		}
		if err := dialect.BadInput(&last); err != nil && refusals == refusalsToGiveUp {
			return out.s.stop(problem(result.BadInput, err))
		} else if refusals == refusalsToGiveUp {
			out.stored.Died = out.stored.Died || last.Status == record.Refused // it had answered its probes
			return out.die(fmt.Errorf("%d warm-up requests in a row failed with %s: %s", refusals, last.Status, last.Error))
		}
	}
	return nil
}

// quicker tells a warm-up from one that met a cold server, by their time per token.
// In a mix, one that generates text tells more than one that does not.
func quicker(r, other *record.Request) bool {
	if (r.Inputs > 0) != (other.Inputs > 0) {
		return r.Inputs == 0
	}
	pace := func(r *record.Request) record.Millis {
		return r.E2E / record.Millis(cmp.Or(r.OutputTokens, r.InputTokens, r.Inputs))
	}
	return pace(r) < pace(other)
}

// refusal reports whether r failed in a way that would repeat for every request.
func refusal(r *record.Request) bool {
	badRequest := r.HTTPStatus/100 == 4 && r.HTTPStatus != http.StatusRequestTimeout
	return r.Status == record.Refused || r.Status == record.WrongLength || dialect.BadInput(r) != nil ||
		r.Status == record.HTTPError && badRequest
}

// keep completes a record and logs it.
func (out *sender) keep(r *record.Request) {
	l := out.load
	r.Config, r.Load, r.Trial = l.Config, l.Name, l.Trial
	r.TTFTLimit = l.SLO.For(r, 0)[slo.TTFT].Or(r.TTFTLimit) // an embeddings or rerank request has none, unless its row of a trace does
	out.s.budget.count(r)
	if err := dialect.BadInput(r); err != nil && !r.Warmup {
		out.misasked, out.askedFault = out.misasked+1, err
	}
	if err := out.log.Append(r); err != nil {
		_ = out.s.stop(problem(result.ResultsLost, err)) // the load ends at its next look at the halt
	}
}

// seal gives the load the hash of the records that were logged.
func (out *sender) seal() { out.load.RecordsHash = out.log.Sum() }

// checkAsked halts the run if most of a load's requests failed because of what was asked, which is no verdict on the server.
func (out *sender) checkAsked() error {
	if 2*out.misasked <= out.count.ended {
		return nil
	}
	return out.s.stop(problem(result.BadInput, out.askedFault))
}

// cutShort returns why a run that has drained did not send all that it should have.
func (out *sender) cutShort(run *drive.Run) error {
	if cause := context.Cause(out.s.ctx); cause != nil {
		return cause
	}
	if err := cmp.Or(out.s.Halted(), out.checkAlive()); err != nil {
		return err
	}
	if run.Refused() {
		return errTokenCap
	}
	return nil
}

// driveLoad returns the job as package drive takes it.
func driveLoad(j traffic.Job, nonce uint64, maxInFlight int) drive.Load {
	load := drive.Load{
		ID:     fmt.Sprintf("slobench-%016x", nonce),
		Script: func(index int) workload.Script { return j.Script(nonce, index) },
	}
	if !j.OpenLoop() {
		load.Count, load.Duration, load.Concurrency, load.Waves = cmp.Or(j.Requests, traffic.MaxRequests), j.Duration, j.Concurrency, j.Waves
		return load
	}
	load.MaxInFlight = maxInFlight
	load.Times = func(yield func(int, time.Duration) bool) {
		for index, at := range j.Times() {
			if !yield(index, traffic.Seconds(at)) {
				return
			}
		}
	}
	return load
}

// tick is how often the progress bar moves and a search is consulted while no request ends.
const tick = 250 * time.Millisecond

// measure sends the load proper and summarises it, also where it is cut short.
func (out *sender) measure(progress *report.Progress) error {
	if out.s.followers != nil {
		return out.measureShared(progress)
	}
	stopWatching, count := out.scraper.Watch(out.s.ctx), out.newCount()
	whole := driveLoad(out.job, out.nonce, out.s.Settings.MaxInFlight)
	if out.load.Probe && out.job.OpenLoop() {
		whole.Timeout = func(r workload.Request) time.Duration { return patience(out.load.SLO, r) }
	}
	if out.pause != nil {
		out.load.Block = blockOf(whole)
	}
	var err error
	arrived, peak := 0, 0
	for more := true; more && err == nil; {
		if out.pause != nil && !out.pause() {
			err = errOtherSide
			break
		}
		load := whole
		if block := out.load.Block; block > 0 {
			load.First, load.Since, load.Count = arrived, count.last.Duration(), min(whole.Count, arrived+block)
		}
		run := out.send(load)
		out.follow(run, count, progress)
		count.unserved = record.Of(run.Elapsed()) - max(count.lastServed, min(run.Unanswered(), count.failing.Or(run.Unanswered())))
		arrived, peak, err = arrived+run.Arrived(), max(peak, run.Peak()), out.cutShort(run)
		more = arrived == load.Count && arrived < whole.Count && (whole.Duration == 0 || count.last.Duration() < whole.Duration) &&
			!count.frozen
		if more {
			progress.Update(run.Elapsed(), count.ended, count.missed)
		}
	}
	out.summarise(count, stopWatching)
	if err == nil {
		out.complete(count, arrived, peak)
	}
	return err
}

// follow counts the records of a run until it has drained.
func (out *sender) follow(run *drive.Run, count *loadCount, progress *report.Progress) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	exited := out.exited()
	for records := run.Records; records != nil; {
		stop := false
		select {
		case r, ok := <-records:
			if !ok {
				records = nil
				break
			}
			out.add(count, &r)
			stop = out.s.halt != nil
		case <-ticker.C:
			progress.Update(run.Elapsed(), count.ended, count.missed)
		case <-exited:
			stop, exited = true, nil
		}
		if stop || count.enough(run.Arrived()) {
			run.Stop()
		}
	}
}

// A loadCount is what a load's measured records add up to so far.
type loadCount struct {
	tally                 *verdict.Tally  // of a load of fixed length
	watch                 *capacity.Watch // of one that grows; a phase has neither
	ended, missed, failed int
	cancelled             int
	done                  metrics.Done
	failures              []record.Status // each kind, also of requests that do not count
	asked                 int             // output tokens
	// A server may count each input of a batch as a request, and a rerank query as one more.
	served, widest int
	last           record.Millis // when the latest request ended
	// timeouts is how many requests have timed out since one did not, and firstTimeout is when the first of them ended.
	timeouts     int
	firstTimeout record.Millis
	frozen       bool
	// When a request last succeeded, when one first failed after that, and for how long the load ended with requests unserved.
	lastServed, failing, unserved record.Millis
}

func (out *sender) newCount() *loadCount {
	terms := verdict.TermsOf(out.s.run, out.load)
	out.count = &loadCount{tally: verdict.NewTally(terms), failing: record.Absent}
	if out.job.Grows() {
		out.count.watch = capacity.NewWatch(out.job, terms)
	}
	return out.count
}

// enough reports whether a load can end early, now that so many arrivals have come due: it grows and is decided, or it froze.
func (count *loadCount) enough(arrived int) bool {
	return count.frozen || count.watch != nil && count.watch.Stop(arrived)
}

// add logs and counts a measured record.
func (out *sender) add(count *loadCount, r *record.Request) {
	out.keep(r)
	out.primed.arrivals += lo.Ternary(r.Turn <= 1, 1, 0)
	count.asked += max(r.AskedOutput, r.OutputTokens)
	count.served, count.widest = count.served+1+r.Inputs, max(count.widest, 1+r.Inputs)
	count.last = max(count.last, r.Finished().Or(0))
	count.ended++
	count.done.Add(r)
	if r.Status == record.Cancelled {
		count.cancelled++
		return
	}
	out.countTimeouts(count, r.Status)
	if !out.load.SLO.For(r, 0).Met(r) {
		count.missed++
	}
	if r.OK() {
		count.lastServed, count.failing = count.last, record.Absent
	} else {
		count.failed, count.failures = count.failed+1, plain.AppendNew(count.failures, r.Status)
		count.failing = count.failing.Or(r.Due)
	}
	if count.watch != nil {
		count.watch.Add(r)
	} else if count.tally != nil {
		count.tally.Add(r)
	}
}

func (out *sender) summarise(count *loadCount, stopWatching func() *result.Metrics) {
	l := out.load
	if count.watch != nil {
		l.Counted, l.Summary = count.watch.End()
		l.Lasted = count.last
	} else {
		l.Summary = new(count.tally.Summary())
	}
	l.Metrics = stopWatching()
	out.vetMetrics(out.ours(count, 0), l)
}

// ours returns what the server's metrics are held against.
func (out *sender) ours(count *loadCount, peak int) metrics.Ours {
	ours := metrics.Ours{
		Requests: count.served, Failed: count.failed * count.widest, OutputTokens: count.asked, PeakInFlight: peak * count.widest,
		Done: count.done,
	}
	if out.sharesServer() { // its counters hold the other side's turns too
		ours.Requests, ours.OutputTokens = 0, 0
	}
	return ours
}

// complete adds what can be said only of a load that was sent in full.
func (out *sender) complete(count *loadCount, arrivals, peak int) {
	l := out.load
	for _, f := range metrics.Doubts(l.Metrics, out.ours(count, peak), l.Summary.CachedTokens) {
		if f.Kind == result.OtherTraffic && (l.Use == result.Compared || l.Use == result.Timed) { // a slowed baseline hides a regression
			f.Kind, l.Summary.Verdict = result.SharedServer, result.Doubtful
		}
		l.Summary.Findings = append(l.Summary.Findings, f)
	}
	l.ScheduleHash = out.job.Hash(l.Counted.From, cmp.Or(l.Counted.To, arrivals), func(r workload.Request) float64 {
		if r.TTFTLimit > 0 {
			return float64(record.Of(r.TTFTLimit))
		}
		return float64(l.SLO.For(&record.Request{Class: r.Class, AskedInput: r.InputTokens, TTFTLimit: record.Absent}, 0)[slo.TTFT])
	})
}
