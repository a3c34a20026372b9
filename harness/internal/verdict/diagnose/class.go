package diagnose

import (
	"cmp"

	"github.com/slobench/slobench/harness/internal/result"
)

// Explain returns a diagnosis, to which package wording adds the text. In a mix it is that of the class which is blamed.
func Explain(e Evidence) result.Diagnosis {
	blamed := e.Summary.Blamed
	if blamed == nil {
		return explain(e)
	}
	e.Metrics = cmp.Or(e.Metrics, &result.Metrics{})
	whole, own := e, *blamed.Summary
	for _, r := range e.Warmups { // the longest prompt tells best what prefill costs
		if r.TTFT.Present() && r.InputTokens > whole.Unloaded.InputTokens {
			whole.Unloaded = r
		}
	}
	own.Verdict = e.Summary.Verdict
	e.Summary, e.whole = &own, &whole
	if r, ok := e.Warmups[blamed.Class]; ok {
		e.Unloaded = r
	}
	d := explain(e)
	d.Class = blamed.Class
	return d
}

// server returns the evidence on all requests. Every class meets their queue and their prompts.
func (e Evidence) server() Evidence { return *cmp.Or(e.whole, &e) }
