package report

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A note is a finding in words, which stands for those of its kind in other loads.
type note struct {
	result.Finding
	text   string
	others []string
}

// sentences words findings with their subjects. Those that differ only in their load and their figures are told once.
func (s *subject) sentences(findings []result.Finding) (lines []string) {
	var notes []note
	for _, f := range findings {
		i := slices.IndexFunc(notes, func(n note) bool { return f.Load != "" && n.Kind == f.Kind && n.Name == f.Name && n.Text == f.Text })
		if i < 0 || notes[i].Key() == f.Key() {
			notes = append(notes, note{Finding: f, text: wording.Finding(s.Run, f)})
		} else {
			notes[i].others = append(notes[i].others, wording.Label(s.Run, f.Key()))
		}
	}
	for _, n := range notes {
		if len(n.others) > mostNamed {
			n.text = sentence(n.text) + " Similarly in " + plain.Count(len(n.others), "more load") + "."
		} else if n.others != nil {
			n.text = sentence(n.text) + " Similarly in " + plain.List(n.others) + "."
		}
		lines = append(lines, n.text)
	}
	return lines
}

// weighty returns the findings on loads that bear on the answer, apart from its problems.
// The notes on a load that is heavier than one which missed the SLO do not, and of a probe only other traffic does.
func (s *subject) weighty() (findings []result.Finding) {
	missed := map[string]bool{}
	for _, l := range s.loads {
		if l.State != result.Completed {
			continue
		}
		for _, f := range l.Summary.Findings {
			bears := l.Required || !missed[l.Config] && l.Decided()
			switch {
			case !f.IsNote(): // a search or a gate sends such a load again
				bears = !l.Probe && l.Use != result.Compared && !slices.Contains(s.Problems, f.About(l))
			case l.Probe:
				bears = f.Kind == result.OtherTraffic
			}
			if bears && !verdict.Harmless(l, f) {
				findings = append(findings, f.About(l))
			}
		}
		missed[l.Config] = missed[l.Config] || l.Verdict() == result.Infeasible
	}
	return findings
}

// doubts has what a reader should weigh before acting on the answer.
func (s *subject) doubts() []doc.Block {
	return []doc.Block{{List: slices.Concat(s.sentences(s.Notes), s.sentences(s.weighty()), s.timing())}}
}

// timing sums up the notes on the client's own timing that could not have changed a verdict.
func (s *subject) timing() []string {
	var sent, read record.Millis
	noted := 0
	for _, l := range s.loads {
		if measured(l) && slices.ContainsFunc(l.Summary.Findings, func(f result.Finding) bool { return verdict.Harmless(l, f) }) {
			noted++
			sent, read = max(sent, l.Summary.Lag.Max.Or(0)), max(read, l.Summary.LateRead)
		}
	}
	if noted == 0 {
		return nil
	}
	var sizes []string
	if sent > 0 {
		sizes = append(sizes, fmt.Sprintf("sent up to %v late", sent))
	}
	if read > 0 {
		sizes = append(sizes, fmt.Sprintf("read up to %v late", read))
	}
	where := plain.Count(noted, noun(s.loads))
	return []string{fmt.Sprintf("In %s the client %s, too little to decide a pass or a miss.", where, plain.List(sizes))}
}

// remarks has the failures and diagnoses of the loads that are shown. A full document adds every finding that the doubts leave out.
func (s *subject) remarks() []doc.Block {
	var lines []string
	loads, told, missed := s.shown, map[string]bool{}, map[string]bool{}
	if i := slices.IndexFunc(s.loads, func(l *result.Load) bool { return measured(l) && l.Summary.Failed > 0 }); i >= 0 && len(loads) == 0 {
		loads = s.loads[i : i+1] // of a search or a gate, the first in which requests failed
	}
	for _, line := range s.doubts()[0].List {
		told[line] = true
	}
	for _, l := range loads {
		say := func(text string) { lines = append(lines, s.loadLabel(l)+": "+text) }
		if l.State == result.Stopped || l.State == result.Skipped && s.detail >= Full {
			say(string(l.State) + ": " + l.Reason)
		}
		if !measured(l) {
			continue
		}
		for _, f := range l.Summary.Failures {
			say(fmt.Sprintf("%d failed with %s: %s", f.Count, f.Kind, f.Example))
		}
		first := !missed[l.Config] && l.Decided() && (!s.compares() || s.Best.Config == "" || l.Config == s.Best.Config)
		if l.Diagnosis != nil && (s.detail > Screen || l.Required || first) {
			say(l.Diagnosis.Text)
		}
		for _, f := range l.Summary.Findings {
			if line := wording.Finding(s.Run, f.About(l)); s.detail >= Full && !told[line] && !verdict.Harmless(l, f) {
				lines = append(lines, line)
			}
		}
		if m := l.Metrics; m != nil && m.AcceptedLength != nil {
			say(fmt.Sprintf("speculative decoding had a mean accepted length of %.2f tokens a step", *m.AcceptedLength))
		}
		missed[l.Config] = missed[l.Config] || l.Verdict() == result.Infeasible
	}
	return []doc.Block{{List: lines}}
}

// diagnoses says why each of some loads fell short, where that is known.
func (s *subject) diagnoses(loads []*result.Load) []string {
	diagnosed := lo.Filter(loads, func(l *result.Load, _ int) bool { return l.Diagnosis != nil })
	return plain.Each(diagnosed, func(l *result.Load) string { return s.loadLabel(l) + ": " + l.Diagnosis.Text })
}

// limit says on a page what kept the best config of a run that passed from holding more, if that is known.
func (s *subject) limit() []string {
	if s.detail < Graphic || s.Outcome != result.Passed {
		return nil
	}
	for _, l := range s.troubled() {
		if l.Diagnosis != nil && l.Config == s.configs[0].Name && !isPhase(l) {
			return []string{"Why " + s.loadLabel(l) + " fell short. " + l.Diagnosis.Text}
		}
	}
	return nil
}
