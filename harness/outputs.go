package harness

import (
	"testing"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
)

// storeOutputs keeps what e answers, so that a run of [Serving] can be a baseline for that too.
// It comes after the trials, which it must not disturb, and only if they left the server worth comparing with.
func (r *Run) storeOutputs(b *testing.B, e *session.Endpoint, specs []result.Spec) {
	b.Helper()
	run := r.session.Run()
	if run.Suite != result.ServingSuite || b.Failed() || len(r.told) > 0 || e.Dead() || run.Config(e.Config.Name).Server == nil {
		return
	}
	check, err := r.session.NewOutputCheck()
	if err == nil {
		err = check.Sample(e, specs)
	}
	if err != nil {
		r.abort(b, err)
	}
}

// assertSameOutputs is the subtest of the output check.
func assertSameOutputs(t *testing.T, check *result.OutputCheck) {
	t.Helper()
	t.Attr("verdict", string(check.Outcome))
	switch check.Outcome {
	case result.Passed:
	case result.Unchecked:
		skip(t, text.Blocks(report.Outputs(check)))
	default:
		complain(t, "\n"+text.Blocks(report.Outputs(check)))
	}
}
