package importer

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A form is one of the files in which a tool saves a run. A later one says more about what was run.
type form int

const (
	asTable form = iota
	asRecords
	asJSON
)

// A summary is what a file of GuideLLM or AIPerf says of one load, in slobench's terms and without warm-up.
// It stays apart from its [Run] until all files are read, because several may describe the same load.
type summary struct {
	form    form
	figures Trial // latencies and rates

	succeeded, failed float64 // by the tool's own count
	unfinished        float64 // cut off by the end of the load
	prompt, reply     float64 // the mean tokens of a successful request, or NaN
	seconds           float64

	// requests lists the succeeded and the failed, or is nil if the file does not list them all.
	requests []record.Request
	// cutOff lists the unfinished, each with the least latencies that it could still have had.
	cutOff []record.Request
	// unlisted says why requests is nil, and what to import instead.
	unlisted    string
	interrupted bool
	warnings    []string
}

// run returns the run that s describes, and that starts where o does.
func (s *summary) run(o *object, tool string) Run {
	return Run{File: o.file.path, Line: o.line, Tool: tool, base: "Serving", summary: s, most: math.NaN()}
}

func (s *summary) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// A spread is the statistics of a latency that slobench reports for its own runs too. An absent one is NaN or 0.
type spread struct{ min, mean, p50, p95, p99 float64 }

// setLatency keeps a metric's statistics, of whose unit a second has perSecond. A tool with no sample writes 0.
func (t Trial) setLatency(metric string, s spread, perSecond float64) {
	for statistic, value := range map[string]float64{"mean": s.mean, "p50": s.p50, "p95": s.p95, "p99": s.p99} {
		if value > 0 {
			t.set(metric+"-"+statistic+"-sec", value/perSecond)
		}
	}
}

// joinForms makes one run of the files that hold the same load, since as trials they would feign perfect agreement.
func joinForms(runs []Run) []Run {
	joined := map[*summary]bool{}
	for _, lesser := range runs {
		if lesser.summary == nil {
			continue
		}
		for _, fuller := range runs {
			if s := fuller.summary; fuller.Tool == lesser.Tool && s.form > lesser.summary.form && s.sameLoad(lesser.summary) {
				joined[lesser.summary] = true
				if lesser.summary.requests != nil {
					s.requests = lesser.summary.requests
				}
			}
		}
	}
	return slices.DeleteFunc(runs, func(run Run) bool { return joined[run.summary] })
}

// sameLoad knows a load by its figures, since only some of its files hold an id.
func (s *summary) sameLoad(other *summary) bool {
	const rounding = 0.0051e-3 // AIPerf's CSV has hundredths of a millisecond
	differs := func(unit string) bool { return math.Abs(s.figures[unit]-other.figures[unit]) > rounding }
	return s.succeeded == other.succeeded && s.failed == other.failed &&
		!slices.ContainsFunc([]string{benchfile.E2EMean, benchfile.E2EP50, benchfile.E2EP99}, differs)
}

// conclude gives a run the trial and the warnings that follow from its summary.
func (r *Run) conclude() error {
	if r.summary == nil {
		return nil
	}
	s, trial := r.summary, r.summary.figures
	if s.succeeded > 0 && !trial.has(isTime) {
		return fmt.Errorf("the result counts %v successful requests and holds no latency", s.succeeded)
	}
	if !(s.succeeded+s.failed > 0) {
		return fmt.Errorf("no request of %s ended while it was measured: run it for longer", benchfile.Name(r.base, r.parts...))
	}
	r.Trials, r.Workload = []Trial{trial}, aboutLengths(s.prompt, s.reply)
	if r.Workload == "" && s.prompt > 0 {
		r.Workload = "about " + about(s.prompt) + " tokens in" // a format, like that of aboutLengths
	}
	trial.setLength(benchfile.PromptLength, s.prompt*s.succeeded, s.succeeded)
	trial.setLength(benchfile.ReplyLength, s.reply*s.succeeded, s.succeeded)

	listed := lo.CountBy(s.requests, func(r record.Request) bool { return !r.OK() })
	trial[benchfile.Failures] = max(s.failed, float64(listed))
	if trial[benchfile.Failures] > 0 {
		s.warn("%s", failureWarning(trial[benchfile.Failures], s.failed))
	}
	if s.unfinished > 0 {
		s.warn("the end of the run cut off %v of the requests, which are neither failures nor in the latencies", s.unfinished)
	}
	if s.interrupted {
		s.warn("the run was interrupted, so its figures cover only a part of it")
	}
	if s.requests != nil {
		r.requests, r.seconds = slices.Concat(s.requests, s.cutOff), s.seconds
		if start := r.requests[0].Due; start.Present() {
			r.date = time.UnixMilli(int64(start)).UTC()
		}
	}
	return nil
}
