package harness

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// Unmeasured stands for a latency that was not measured, such as the TTFT of a load in which every request
// failed. It is a thousand hours, so that it cannot pass for a low one.
const Unmeasured = 1000 * time.Hour

// Result holds the figures of one load. They leave out its warm-up, and the lead-in and lead-out of a load that grew.
type Result struct {
	Requests int
	Passed   int // succeeded within the SLO's limits
	Failed   int // did not succeed; [Result.Records] has their errors

	// Latencies cover the requests that succeeded, and are [Unmeasured] if none has one.
	TTFT, TPOT, E2E Percentiles
	Stall           Percentiles // of each reply's longest gap between output events
	Wait            Percentiles // from when a request was due until it was sent

	OutputTokensPerSecond float64
	// InputsPerSecond and InputTokensPerSecond count only embeddings and rerank requests, whose one latency is E2E.
	InputsPerSecond, InputTokensPerSecond float64
	// Session is the time from when a conversation's first turn was due until its last had ended, over those in which no turn failed.
	Session Percentiles
	Goodput float64 // passing requests a second
	// Sustained says whether the server kept up with a Rate or a Speed: "yes", "no", or "unknown" if the load showed
	// no steady state, because it was too short, its latency drifted or a rate limit's allowance was running out.
	Sustained string

	// Outage is the longest time in which requests were open and none got output, and 0 below a quarter of a second.
	Outage time.Duration
	Cut    int // streams that broke
	// Cancelled counts the requests that a phase gave up, which are in no other figure.
	Cancelled int
	// Recovery is how long into a phase its SLO began to hold. It is [Unmeasured] if it never did, or without RecoverWithin.
	Recovery time.Duration

	Config, Name string // of the server and of the load
	// T is the test, for assertions about this load. The summary and the report quote those that fail on it.
	// Of one that fails on the plain test, they can only say that it failed.
	T testing.TB

	run  *Run
	load *result.Load
}

// Percentiles are exact, and linearly interpolated.
type Percentiles struct{ P50, P95, P99, Max time.Duration }

// Record is what happened to one request. A latency that it lacks is [Unmeasured].
type Record struct {
	Index int    // from 0, in order of arrival; a lead-in takes the first numbers
	Class string // its part of a mixed workload
	Turn  int    // from 1, in a conversation

	Status string // "ok", or the kind of failure
	Error  string
	Passed bool // it succeeded within the SLO's limits

	Due                          time.Duration // from the start of the load
	Wait, TTFT, TPOT, E2E, Stall time.Duration

	InputTokens, OutputTokens, CachedTokens int
	FinishReason                            string
	Reply                                   string // empty unless the load has KeepReplies

	Inputs int // how many texts an embeddings or a rerank request held
}

// Holds reports whether enough requests met the SLO, each class of a mix was sent, and the load was not shown to be unsustained.
// A load that grew must also have shown that it would go on holding. One that ran out of time for that is undecided, and does not hold.
func (r Result) Holds() bool { return r.load.Holds() }

// String explains the verdict in a line.
func (r Result) String() string {
	if r.load == nil {
		return "no load was measured"
	}
	return wording.Load(r.load)
}

// Records reads back each request that the result counts, in order of arrival.
// After a lead-in the first has an Index above 0, so match a record with its prompt by that, and not by its place in the slice.
func (r Result) Records() (records []Record) {
	if r.load == nil {
		return nil
	}
	for q, err := range r.run.session.RecordsOf(r.load) {
		require.NoError(r.T, err)
		if r.load.Counts(q) {
			records = append(records, Record{
				Index: q.Index, Class: q.Class, Turn: q.Turn, Status: string(q.Status), Error: q.Error, Passed: r.load.SLO.For(q, 0).Met(q),
				Due: latency(q.Due), Wait: latency(q.Wait), TTFT: latency(q.TTFT), TPOT: latency(q.TPOT), E2E: latency(q.E2E), Stall: latency(q.MaxITL),
				InputTokens: q.InputTokens, OutputTokens: q.OutputTokens, CachedTokens: max(0, int(q.CachedTokens)), FinishReason: q.Finish,
				Reply: q.Reply, Inputs: q.Inputs,
			})
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Or(a.Index-b.Index, a.Turn-b.Turn) })
	return records
}

// Results returns the result of every load that this test has sent so far, in any way but by a search.
// The latencies of one that was left out, cut short or invalid are [Unmeasured].
func (r *Run) Results() (results []Result) {
	for _, l := range r.session.Loads() {
		if l.Confirms == "" {
			results = append(results, r.result(r.tb, l))
		}
	}
	return results
}

func (r *Run) result(tb testing.TB, l *result.Load) Result {
	none := result.Series(nil).Spread()
	s := &result.Summary{TTFT: none, TPOT: none, E2E: none, MaxITL: none, Wait: none, Tiers: []result.Tier{{}}}
	if l.Decided() {
		s = l.Summary
	}
	nonGenerative, sessions := cmp.Or(s.NonGenerative, &result.NonGenerative{}), cmp.Or(s.Sessions, &result.Sessions{Time: none})
	return Result{
		InputsPerSecond: nonGenerative.InputRate, InputTokensPerSecond: nonGenerative.TokenRate, Session: percentiles(sessions.Time),
		Requests: s.Requests, Passed: s.Tiers[0].Passed, Failed: s.Failed,
		TTFT: percentiles(s.TTFT), TPOT: percentiles(s.TPOT), E2E: percentiles(s.E2E), Stall: percentiles(s.MaxITL), Wait: percentiles(s.Wait),
		OutputTokensPerSecond: s.OutputRate, Goodput: s.Tiers[0].Goodput, Sustained: string(s.Sustained),
		Outage: cmp.Or(s.Outage, &result.Outage{}).Length().Duration(), Cut: s.Cut, Cancelled: s.Cancelled,
		Recovery: latency(cmp.Or(s.Recovery, &result.Recovery{Took: record.Absent}).Took),
		Config:   l.Config, Name: l.Name, T: &witness{tb, r, l}, run: r, load: l,
	}
}

func percentiles(s result.Spread) Percentiles {
	return Percentiles{latency(s.P50), latency(s.P95), latency(s.P99), latency(s.Max)}
}

func latency(m record.Millis) time.Duration { return m.Or(record.Of(Unmeasured)).Duration() }
