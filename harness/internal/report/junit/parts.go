package junit

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A part of a run becomes a test case: the run itself, a config, a load with all its trials, or the output check.
type part struct {
	name    string         // of its subtest; empty for the run
	status  result.Outcome // empty unless it fails the run
	skipped bool
	took    time.Duration
	figures []property
	lines   []string
}

func (p *part) say(line string) { p.lines = plain.AppendNew(p.lines, line) }

// blame fails p with a finding, unless configs compete at that, so that only the run can fail of it.
func (p *part) blame(run *result.Run, f verdict.Shortfall) {
	p.say(wording.Finding(run, f.Finding))
	if !f.Contested {
		p.status = result.Worse(p.status, f.Effect())
	} else if f.Effect() == result.Undecided { // what could not be judged has not passed
		p.skipped = true
	}
}

// outline holds the parts of a run in the order in which they were first named.
type outline struct {
	run       *result.Run
	benchmark bool
	parts     []*part
	named     map[string]*part
}

func (o *outline) part(name string) *part {
	if o.named[name] == nil {
		o.named[name] = &part{name: name}
		o.parts = append(o.parts, o.named[name])
	}
	return o.named[name]
}

// within returns the part of a config, or of one of its loads, under the name that go test gives it.
func (o *outline) within(config, load string) *part {
	switch {
	case !o.run.Settings.Named():
		return o.part(load)
	case o.benchmark:
		config = benchfile.Name("", benchfile.Pair{Key: "config", Value: config})
	}
	return o.part(strings.TrimSuffix(config+"/"+load, "/"))
}

// partsOf returns the run itself first.
func partsOf(run *result.Run, benchmark bool) []*part {
	o := outline{run: run, benchmark: benchmark, named: map[string]*part{}}
	whole := o.part("")
	for _, p := range run.Problems {
		whole.say(p.Text)
	}
	for _, found := range run.Capacity {
		p := o.within(found.Config, "")
		if verdict.Search(run, found) == nil { // otherwise the finding quotes it
			p.say(found.Note)
		}
		if !found.Dropped {
			p.figures = []property{measurement("capacity-req/s", found.Rate)}
		}
	}
	for _, l := range run.Loads {
		if !l.Probe && l.Use != result.Compared {
			o.load(l)
		}
	}
	for _, c := range run.Configs {
		for _, f := range verdict.Config(run, c) {
			o.within(c.Name, "").blame(run, f)
		}
	}
	if run.Gate != nil {
		o.comparisons(run.Gate)
		o.outputs(run.Gate.Outputs)
	}
	whole.status, whole.took = run.Status, run.Updated.Sub(run.Started)
	return o.parts
}

// load adds a trial to its load's part, which keeps the figures of the last.
func (o *outline) load(l *result.Load) {
	o.within(l.Config, "")
	p := o.within(l.Config, cmp.Or(l.Confirms, l.Name))
	p.skipped = l.State != result.Completed && (p.skipped || p.lines == nil)
	short := verdict.Trial(o.run, l)
	if short == nil {
		p.say(o.run.Qualify(l.Config, wording.Load(l)))
	}
	for _, text := range l.Assertions {
		short = append(short, verdict.Shortfall{Finding: result.Finding{Kind: result.AssertionFailed, Detail: text}.About(l)})
	}
	for _, f := range short {
		p.blame(o.run, f)
	}
	if l.Summary != nil && l.Summary.Elapsed.Present() {
		p.took += l.Summary.Elapsed.Duration()
	}
	if l.Confirms != "" {
		return
	}
	p.figures = []property{{"verdict", string(l.Verdict())}, {"simulated", strconv.FormatBool(o.run.Simulated)}}
	if l.Decided() {
		for _, v := range figure.Values(l) {
			p.figures = append(p.figures, measurement(v.Unit, v.Value))
		}
	}
}

func (o *outline) comparisons(gate *result.Gate) {
	for _, c := range gate.Comparisons {
		p := o.compared(c.Benchmark)
		p.figures = append(p.figures, measurement(c.Unit, c.New), measurement("baseline-"+c.Unit, c.Base))
		if c.Outcome != result.Passed {
			p.say(string(c.Outcome) + ": " + c.Sentence())
			if p.status != result.Failed {
				p.status = c.Outcome
			}
		}
	}
	for _, benchmark := range gate.Uncompared {
		p := o.compared(benchmark)
		p.skipped = p.figures == nil
		p.say("the baseline lacks " + benchmark)
	}
}

// compared returns the part of a benchmark: under its load's name, if the run measured it.
func (o *outline) compared(benchmark string) *part {
	if l := o.run.LoadOf(benchmark); l != nil {
		return o.part(l.Name)
	}
	return o.part(benchmark)
}

func (o *outline) outputs(check *result.OutputCheck) {
	if check == nil {
		return
	}
	p := o.part("outputs")
	p.figures, p.lines = []property{{"verdict", string(check.Outcome)}}, report.OutputLines(check)
	p.skipped = check.Outcome == result.Unchecked
	if !p.skipped {
		p.status = check.Outcome
	}
}

// Gate returns the test of a comparison of stored runs.
func Gate(name string, gate *result.Gate) Test {
	run := &result.Run{Gate: gate}
	wording.Store(verdict.Judge(run))
	return Test{Name: name, Run: run}
}
