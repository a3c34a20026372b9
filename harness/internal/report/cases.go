package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A part of a run becomes a test case: the run itself, a config, a load with all its trials, or the output check.
type part struct {
	doc.Case
	outcome result.Outcome // empty unless it decides that of the run
	gated   bool           // its outcome is a gate's
	skipped bool
}

func (p *part) say(lines ...string) { p.Lines = plain.AppendNew(p.Lines, lines...) }

func (p *part) measure(name string, v float64) {
	p.Figures = append(p.Figures, doc.Figure{Name: name, Value: strconv.FormatFloat(v, 'g', 6, 64)})
}

// finished returns the case. A gate that is undecided has measured the candidate, so it is a failure and no error.
func (p *part) finished() doc.Case {
	switch c := &p.Case; {
	case p.outcome == result.Failed, p.outcome == result.Undecided && p.gated:
		c.Result, c.Reason = doc.Failure, string(p.outcome)
	case p.outcome != "" && p.outcome != result.Passed:
		c.Result, c.Reason = doc.Error, p.outcome.Stored()
	case p.skipped:
		c.Result = doc.Skip
	}
	return p.Case
}

// Cases words a judgement as a test, under the name that go test gives it, with a case for each config and load.
func Cases(name string, j *verdict.Judgement) doc.Suite {
	run, s := j.Run, newSubject(j, "", Brief)
	o := outline{run: run, benchmark: strings.HasPrefix(name, "Benchmark"), named: map[string]*part{}}
	whole, answer := o.part(""), s.answer()
	whole.say(slices.Concat(answer.Causes, answer.Problems, answer.Caveats, s.doubts()[0].List)...)
	for _, found := range run.Capacity {
		p := o.within(found.Config, "")
		if verdict.Search(run, found) == nil { // otherwise the finding quotes it
			p.say(s.searchNote(found))
		}
		if !found.Dropped {
			p.Figures = nil
			p.measure(benchfile.Capacity, found.Rate)
		}
	}
	for _, l := range run.Loads {
		if !l.Probe && l.Use != result.Compared {
			o.load(l)
		}
	}
	if run.Gate != nil {
		o.gate(run.Gate)
	}
	for _, c := range run.Configs {
		for _, f := range verdict.Config(run, c) {
			o.blame(o.within(c.Name, ""), f)
			if f.Load != "" && f.Trial == 0 { // of a gate's trials together
				o.blame(o.part(f.Load), f)
			}
		}
	}
	whole.outcome, whole.Took = j.Outcome, run.Updated.Sub(run.Started)
	whole.gated = len(j.Problems) > 0 && j.Problems[0].Kind == result.GateUndecided
	suite := doc.Suite{Name: name, Started: run.Started, Answer: answer.String()}
	for _, p := range o.parts {
		suite.Cases = append(suite.Cases, p.finished())
	}
	return suite
}

// WithoutRun returns a test that has no run to judge. Its outcome is empty if it was skipped.
func WithoutRun(name string, outcome result.Outcome, reason string) doc.Suite {
	p := part{outcome: outcome, skipped: outcome == ""}
	p.Lines = strings.Split(reason, "\n")
	suite := doc.Suite{Name: name}
	if outcome != "" {
		suite.Answer, p.Lines = doc.Answer{Outcome: string(outcome), Claim: p.Lines[0]}.String(), p.Lines[1:]
	}
	suite.Cases = []doc.Case{p.finished()}
	return suite
}

// Unended returns what stands for a test until it has ended.
func Unended(name string) doc.Suite {
	return WithoutRun(name, result.Interrupted, "slobench was killed, or is still running, so there is no verdict.")
}

// Refused returns a test with bad input as the reason for its errors.
func Refused(suite doc.Suite) doc.Suite {
	for i, c := range suite.Cases {
		if c.Result == doc.Error {
			suite.Cases[i].Reason = "bad input"
		}
	}
	return suite
}

// An outline holds the parts of a run in the order in which they were first named.
type outline struct {
	run       *result.Run
	benchmark bool
	parts     []*part
	named     map[string]*part
}

func (o *outline) part(name string) *part {
	if o.named[name] == nil {
		o.named[name] = &part{Case: doc.Case{Name: name}}
		o.parts = append(o.parts, o.named[name])
	}
	return o.named[name]
}

// within returns the part of a config, or of one of its loads, under the name that go test gives it.
func (o *outline) within(config, load string) *part {
	switch {
	case !o.run.Settings.Named() || o.run.Gate != nil: // a gate has no subtest for a side
		return o.part(load)
	case o.benchmark:
		config = benchfile.Name("", benchfile.Pair{Key: "config", Value: config})
	}
	return o.part(strings.TrimSuffix(config+"/"+load, "/"))
}

// blame fails p with a shortfall, unless configs compete at that, so that only the run can fail of it.
func (o *outline) blame(p *part, f verdict.Shortfall) {
	p.say(wording.Finding(o.run, f.Finding))
	if !f.Contested {
		p.outcome = result.Worse(p.outcome, f.Effect())
	} else if f.Effect() == result.Undecided { // what could not be judged has not passed
		p.skipped = true
	}
}

// load adds a trial to its load's part, which keeps the figures of the last.
func (o *outline) load(l *result.Load) {
	o.within(l.Config, "")
	p := o.within(l.Config, cmp.Or(l.Confirms, l.Name))
	p.skipped = l.State != result.Completed && (p.skipped || p.Lines == nil || o.run.Config(l.Config).Error != "")
	short := verdict.Trial(o.run, l)
	if short == nil {
		p.say(o.run.Qualify(l.Config, wording.Load(l)))
	}
	for _, text := range l.Assertions {
		short = append(short, verdict.Shortfall{Finding: result.Finding{Kind: result.AssertionFailed, Detail: text}.About(l)})
	}
	for _, f := range short {
		o.blame(p, f)
	}
	if measured(l) && isPhase(l) {
		p.Took += (l.Phase.To - l.Phase.From).Duration()
	} else if measured(l) && l.Took().Present() {
		p.Took += l.Took().Duration()
	}
	if l.Confirms != "" {
		return
	}
	p.Figures = []doc.Figure{{Name: "verdict", Value: string(l.Verdict())}, {Name: "simulated", Value: strconv.FormatBool(o.run.Simulated)}}
	for _, v := range figure.Values(l) {
		p.measure(v.Unit, v.Value)
	}
}

func (o *outline) gate(gate *result.Gate) {
	for _, c := range gate.Comparisons {
		p := o.compared(c.Benchmark)
		p.measure(c.Unit, c.New)
		p.measure("baseline-"+c.Unit, c.Base)
		if c.Outcome != result.Passed {
			p.say(string(c.Outcome) + ": " + wording.Comparison(c))
			p.outcome, p.gated = result.Worse(p.outcome, c.Outcome), true
		}
	}
	for _, benchmark := range gate.Uncompared {
		p := o.compared(benchmark)
		p.skipped = p.Figures == nil
		p.say("the baseline lacks " + benchmark)
	}
	if check := gate.Outputs; check != nil {
		p := o.part("outputs")
		p.Figures, p.Lines = []doc.Figure{{Name: "verdict", Value: string(check.Outcome)}}, Outputs(check).Notes
		p.skipped, p.gated = check.Outcome == result.Unchecked, true
		if !p.skipped {
			p.outcome = check.Outcome
		}
	}
}

// compared returns the part of a benchmark: under its load's name, if the run measured it.
func (o *outline) compared(benchmark string) *part {
	if l := o.run.LoadOf(benchmark); l != nil {
		return o.part(l.Name)
	}
	return o.part(benchmark)
}
