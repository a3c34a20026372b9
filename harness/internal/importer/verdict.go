package importer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A Verdict says how a run's requests did against an SLO.
type Verdict struct {
	Requests int  `json:"requests"` // failed ones included
	Failed   int  `json:"failed"`
	Passed   int  `json:"passed"`
	Needed   int  `json:"needed"`
	Feasible bool `json:"feasible"`
	// Finding says why it is not feasible, where enough requests passed.
	Finding *result.Finding `json:"finding,omitempty"`
}

// String returns the verdict as a sentence without its full stop.
func (v Verdict) String() string {
	outcome := "missed the SLO"
	if v.Feasible {
		outcome = "held the SLO"
	} else if v.Finding != nil {
		outcome = "was not shown to hold the SLO"
	}
	s := fmt.Sprintf("%s: %d of %d requests met it, %d needed", outcome, v.Passed, v.Requests, v.Needed)
	if v.Failed > 0 {
		s += fmt.Sprintf("; %d failed", v.Failed)
	}
	return s
}

// judge gives a run the verdict that its load would have in a run directory, and the figures that follow from that.
func (r *Run) judge(terms slo.SLO) (warnings []string, err error) {
	if r.requests == nil {
		return nil, fmt.Errorf("this %s result has no per-request data to judge against an SLO; %s",
			r.Tool, cmp.Or(lo.FromPtr(r.summary).unlisted, whereListed))
	}
	l := &result.Load{Spec: result.Spec{SLO: terms}}
	r.fill(l)
	if l.State != result.Completed {
		return nil, errors.New("the run was interrupted, so it cannot be judged")
	} else if !l.Decided() {
		return nil, errors.New("the requests cannot be judged against this SLO: most lack a latency that it limits. " +
			"A reply with no itls, or that was not streamed, has no gaps, and GuideLLM records no stalls")
	}
	s, trial := l.Summary, r.Trials[0]
	r.Verdict = &Verdict{Requests: s.Requests, Failed: s.Failed, Passed: s.Tiers[0].Passed, Needed: s.Needed, Feasible: l.Holds()}
	if !l.Holds() && s.Tiers[0].Feasible {
		r.Verdict.Finding = &verdict.Misses(l)[0]
	}
	seconds := r.seconds
	if rate := trial[benchfile.RequestRate]; r.summary != nil && rate > 0 {
		seconds = r.summary.succeeded / rate // GuideLLM's requests overlap the measured time, and its rate counts those that ended in it
	}
	trial[benchfile.PassRatio] = float64(r.Verdict.Passed) / float64(s.Requests)
	delete(trial, benchfile.Goodput) // that was by the tool's own limits
	trial.set(benchfile.Goodput, float64(r.Verdict.Passed)/seconds)

	if missed := len(lo.FromPtr(r.summary).cutOff) - s.Cancelled; missed > 0 {
		warnings = append(warnings,
			fmt.Sprintf("%d of the requests that were cut off had missed a limit by then, and count against the run", missed))
	}
	if s.Wait.Max > notableWait {
		warnings = append(warnings,
			fmt.Sprintf("requests were sent up to %v after they were due, and the verdict counts that wait", s.Wait.Max))
	}
	return warnings, nil
}

// notableWait is more than a client that keeps up adds by itself.
const notableWait record.Millis = 50

// listedRequest returns the record of a successful request with no timings yet. An absent length is 0.
func listedRequest(prompt, reply float64) record.Request {
	r := record.New()
	r.Status, r.Due = record.OK, record.Absent
	r.InputTokens, r.OutputTokens, r.AskedOutput = int(orZero(prompt)), int(orZero(reply)), int(orZero(reply))
	return r
}

func millis(seconds float64) record.Millis { return record.Millis(seconds * 1000) }

// checkListed refuses lists that lack some of the requests, of which the summary says that failed failed. A part could flatter the run.
func checkListed(o *object, requests []record.Request, failed float64) {
	for _, key := range []string{"num_prompts", "completed"} {
		if count := o.number(key); count > float64(len(requests)) {
			o.fail("the summary's %s counts %v requests and the lists hold %d, so they cannot be judged", key, count, len(requests))
		}
	}
	if listed := lo.CountBy(requests, func(r record.Request) bool { return !r.OK() }); failed > float64(listed) {
		o.fail("the summary counts %v failed requests and the lists show %d, so they cannot be judged", failed, listed)
	}
}

// readRequests rebuilds records from the lists, which are in seconds. A reply
// ends after its first token and all its gaps, as in the tools' own summaries.
func readRequests(o *object) []record.Request {
	ttfts, inputs, outputs := o.numbers("ttfts"), o.numbers("input_lens"), o.numbers("output_lens")
	gaps, causes := o.list("itls"), o.list("errors")
	if n := len(ttfts); len(inputs) != n || len(outputs) != n || len(gaps) != n || len(causes) != n && causes != nil {
		o.fail("ttfts, itls, input_lens, output_lens and errors must each list every request, but hold %d, %d, %d, %d and %d",
			n, len(gaps), len(inputs), len(outputs), len(causes))
		return nil
	}
	requests, starts := make([]record.Request, len(ttfts)), o.numbers("start_times")
	for i := range requests {
		r := listedRequest(inputs[i], outputs[i])
		r.Index, r.Status = i, status(causes, i, outputs[i], ttfts[i])
		if len(starts) == len(ttfts) {
			r.Due = millis(starts[i])
			if r.Due == 0 && !r.OK() { // it failed before it was sent
				r.Due = millis(lo.Min(lo.Compact(starts)))
			}
		}
		if r.Status == record.OK {
			var decode record.Millis
			for _, gap := range o.parseAll("itls", gaps[i]) {
				decode += millis(gap)
				r.MaxITL = max(r.MaxITL.Or(0), millis(gap))
			}
			r.TTFT, r.Events = millis(ttfts[i]), 1+len(gaps[i].Array())
			r.ITL = decode / record.Millis(r.Events-1)
			if r.OutputTokens == 1 || r.MaxITL.Present() { // without its gaps, the end of a longer reply is not known
				r.E2E = r.TTFT + decode
			}
			if r.OutputTokens > 1 {
				r.TPOT = (r.E2E - r.TTFT) / record.Millis(r.OutputTokens-1)
			}
		}
		requests[i] = r
	}
	return requests
}

// status says how the ith listed request ended.
func status(causes []gjson.Result, i int, tokens, ttft float64) record.Status {
	switch {
	case i < len(causes) && scalar(causes[i]) != "":
		return record.ErrorEvent
	case tokens < 1 || ttft == 0:
		return record.EmptyReply
	}
	return record.OK
}
