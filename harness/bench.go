package harness

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/session/process"
)

// Bench runs each load as a sub-benchmark, whose result line is one whole trial.
// SLOBENCH_STARTS spreads the trials over that many starts of a launched server.
// It asserts no SLO, but fails if a request does. The package's TestMain must be [Main].
func (r *Run) Bench(b *testing.B, loads ...Load) {
	b.Helper()
	if !process.OneTrialPerLine() {
		r.abort(b, errors.New("a benchmark needs harness.Main as its TestMain, or -benchtime 1x"))
	}
	specs := r.specs(b, result.Timed, loads...)
	plan := r.plan(b, specs, process.Repetitions())
	for i := range plan {
		plan[i].Starts = r.session.Settings.Starts
	}
	r.expect(b, plan)
	eachConfig(r, b, func(b *testing.B, e *session.Endpoint) {
		r.measureAhead(b, e)
		for _, spec := range specs {
			if e.Dead() {
				return
			}
			b.Run(spec.Name, func(b *testing.B) {
				defer process.AllCores()()
				r.trial(b, r.measure(b, e, spec))
			})
		}
		r.storeOutputs(b, e, specs)
	})
}

// measureAhead sends trials that are spread over several starts. Package testing
// repeats one load at a time, which would take that many starts for every load.
func (r *Run) measureAhead(b *testing.B, e *session.Endpoint) {
	b.Helper()
	defer process.AllCores()()
	if err := e.MeasureOverStarts(); err != nil {
		r.abort(b, err)
	}
}

func (r *Run) trial(b *testing.B, l *result.Load) {
	b.Helper()
	r.settle(b, l)
	if b.Failed() {
		return
	}
	// A header is printed only in a first repetition: the one time that printing does not split a result line.
	var header strings.Builder
	require.NoError(b, benchfile.WriteHeader(&header, bench.File(r.session.Run(), []*result.Load{l})))
	first := b.Name() != r.benchmark
	r.benchmark = b.Name()
	if first && header.String() != r.header {
		r.header = header.String()
		_, err := os.Stdout.WriteString(r.header)
		require.NoError(b, err)
	}
	b.ReportMetric(0, "ns/op") // hides it: a trial's wall time includes warm-up
	for _, v := range figure.Values(l) {
		b.ReportMetric(v.Value, v.Unit)
	}
}
