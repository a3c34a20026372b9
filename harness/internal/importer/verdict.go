package importer

import (
	"encoding/json"
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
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
}

// String returns the verdict as a sentence without its full stop.
func (v Verdict) String() string {
	outcome := "infeasible"
	if v.Feasible {
		outcome = "feasible"
	}
	s := fmt.Sprintf("%s: %d of %d requests met the SLO, %d needed", outcome, v.Passed, v.Requests, v.Needed)
	if v.Failed > 0 {
		s += fmt.Sprintf("; %d failed", v.Failed)
	}
	return s
}

// judgeRequests judges the per-request lists of a serving result, whose summary says that failed of them failed.
func judgeRequests(o *object, terms slo.SLO, failed float64) *Verdict {
	tally := verdict.NewTally(verdict.Terms{SLO: terms})
	for _, r := range readRequests(o) {
		tally.Add(&r)
	}
	s := tally.Summary()
	v := &Verdict{Requests: s.Requests, Failed: s.Failed, Passed: s.Tiers[0].Passed, Needed: s.Needed, Feasible: s.Verdict == result.Feasible}
	if s.Verdict == result.Doubtful && s.Requests > 0 {
		o.fail("itls holds no gaps for most requests, so they cannot be judged against this SLO")
	}
	// Judging a part of the requests could flatter the run.
	if sent := o.number("num_prompts"); sent > float64(v.Requests) {
		o.fail("the summary counts %v requests and the lists hold %d, so they cannot be judged", sent, v.Requests)
	}
	if failed > float64(v.Failed) {
		o.fail("the summary counts %v failed requests and the lists show %d, so they cannot be judged", failed, v.Failed)
	}
	if done := o.number("completed"); done > float64(v.Requests) {
		o.fail("the summary counts %v completed requests and the lists hold %d, so they cannot be judged", done, v.Requests)
	}
	return v
}

// readRequests rebuilds records from the lists, which are in seconds. A reply
// ends after its first token and all its gaps, as in the tools' own summaries.
func readRequests(o *object) []record.Request {
	numbers := func(key string) []float64 { return o.numbers(key, o.fields[key]) }
	ttfts, inputs, outputs := numbers("ttfts"), numbers("input_lens"), numbers("output_lens")
	gaps, causes := o.list("itls", o.fields["itls"]), o.list("errors", o.fields["errors"])
	if n := len(ttfts); len(inputs) != n || len(outputs) != n || len(gaps) != n || len(causes) != n && causes != nil {
		o.fail("ttfts, itls, input_lens, output_lens and errors must each list every request, but hold %d, %d, %d, %d and %d",
			n, len(gaps), len(inputs), len(outputs), len(causes))
		return nil
	}
	requests := make([]record.Request, len(ttfts))
	for i := range requests {
		r := record.New()
		r.Index, r.Due = i, record.Absent
		r.InputTokens, r.OutputTokens, r.AskedOutput = int(inputs[i]), int(outputs[i]), int(outputs[i])
		if r.Status = status(causes, i, outputs[i], ttfts[i]); r.Status == record.OK {
			var decode record.Millis
			for _, gap := range o.numbers("itls", gaps[i]) {
				decode += record.Millis(gap * 1000)
				r.MaxITL = max(r.MaxITL.Or(0), record.Millis(gap*1000))
			}
			r.TTFT = record.Millis(ttfts[i] * 1000)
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
func status(causes []json.RawMessage, i int, tokens, ttft float64) record.Status {
	switch {
	case i < len(causes) && scalar(causes[i]) != "":
		return record.ErrorEvent
	case tokens < 1 || ttft == 0:
		return record.EmptyReply
	}
	return record.OK
}
