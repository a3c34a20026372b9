package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// This file holds how run.json spells outcomes, and upgrades the runs of earlier releases as they are read.

// Revision counts the additions to [Schema]. From 2, a run stores its events and the kinds of its findings. The releases before store none.
const Revision = 2

// storedUndecided is what run.json and the files derived from it call an undecided run.
const storedUndecided = "invalid"

// Stored returns the word for a run's outcome in run.json and in exports.
func (o Outcome) Stored() string {
	if o == Undecided {
		return storedUndecided
	}
	return string(o)
}

// UnmarshalText reads an outcome in any of its stored spellings.
func (o *Outcome) UnmarshalText(text []byte) error {
	spellings := map[string]Outcome{storedUndecided: Undecided, "pass": Passed, "fail": Failed, "unjudged": Unchecked}
	*o = cmp.Or(spellings[string(text)], Outcome(text))
	return nil
}

// MarshalJSON spells the outcomes of c's probes and required rate as run.json does.
func (c Capacity) MarshalJSON() ([]byte, error) {
	type fields Capacity
	spellings := map[Outcome]Outcome{Passed: "pass", Failed: "fail"}
	c.Required, c.Probes = cmp.Or(spellings[c.Required], c.Required), slices.Clone(c.Probes)
	for i, p := range c.Probes {
		c.Probes[i].Verdict = cmp.Or(spellings[p.Verdict], p.Verdict)
	}
	return json.Marshal(fields(c))
}

// MarshalJSON spells the outcome of s as a trend's JSON does.
func (s TrendSeries) MarshalJSON() ([]byte, error) {
	type fields TrendSeries
	if s.Outcome == Unchecked {
		s.Outcome = "unjudged"
	}
	return json.Marshal(fields(s))
}

// MarshalJSON spells the status as [Outcome.Stored] does.
func (r Run) MarshalJSON() ([]byte, error) {
	type fields Run
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	err := enc.Encode(struct {
		Schema string `json:"schema"`
		Status string `json:"status"`
		fields
	}{r.Schema, r.Status.Stored(), fields(r)})
	return text.Bytes(), err
}

// releasedKinds tells, by a part of the sentence that a release stored, the findings that need their kind to be judged or resumed.
// These parts are a format, and must not be reworded with today's messages.
var releasedKinds = []struct {
	part string
	kind Kind
}{
	{", so some loads were left out, and the server may hold more than the result shows", Capped},
	{" before its outputs were sampled", Unsampled},
	{"requests waited before they were sent: ", Waited},
	{"TTFT is only an upper bound for ", LateReads},
	{"the server had traffic that is not this load's", OtherTraffic},
	{"no reply reported cached tokens, but ", UnreportedHits},
}

func releasedNote(text string) Finding {
	for _, known := range releasedKinds {
		if strings.Contains(text, known.part) {
			return Finding{Kind: known.kind, Text: text}
		}
	}
	return Finding{Kind: Remark, Text: text}
}

// upgrade gives a run of an earlier revision the facts that it stored only as sentences, or not at all.
func (r *Run) upgrade() {
	if r.Revision >= Revision {
		return
	}
	r.Revision = Revision
	if r.Problems == nil && r.Status != "" && r.Status != Passed && r.Status != Running { // it must not be judged a pass
		r.Problems = []Problem{{r.Status.Stored(), Finding{Text: "the run did not pass"}}}
	}
	for _, p := range r.Problems {
		if slices.ContainsFunc(r.Configs, func(c *Config) bool { return c.Error != "" && strings.HasSuffix(p.Text, c.Error) }) {
			continue // the config tells of it, and whether it was the baseline
		}
		kind := Aborted
		switch Outcome(p.Status) {
		case Failed:
			kind = TestFailed
		case Interrupted:
			kind = RunInterrupted
		}
		r.Events = append(r.Events, Finding{Kind: kind, Text: p.Text})
	}
	for _, note := range r.Notes {
		r.Events = append(r.Events, releasedNote(note))
	}
	for _, l := range r.Loads {
		r.inferUse(l)
		if l.Summary != nil {
			l.Summary.upgrade()
		}
	}
}

// inferUse completes a load of the first release, which did not store what was asked of it.
func (r *Run) inferUse(l *Load) {
	if l.Definitions > 0 || l.Use != Asserted || l.Binding {
		return
	}
	contested := len(r.Configs) > 1 && l.Rate > 0
	switch {
	case r.Suite == ServingSuite, r.Suite == GenerationSuite, r.Suite == ServerTimingsSuite:
		l.Use = Timed
	case r.Suite == RegressionSuite:
		l.Use = Compared
	case r.Status == Passed && l.Required && !l.Holds() && !contested:
		l.Use = Observed // or the run would have failed
	}
}

func (s *Summary) upgrade() {
	for _, text := range s.DoubtTexts {
		s.Findings = append(s.Findings, Finding{Kind: OtherDoubt, Text: text})
	}
	for _, text := range s.NoteTexts {
		s.Findings = append(s.Findings, releasedNote(text))
	}
	for i, tier := range s.Tiers {
		if tier.DoubtText != "" {
			s.Tiers[i].Doubt = &Finding{Kind: ClientDelay, Text: tier.DoubtText}
		}
		if tier.ShortClassText != "" {
			s.Tiers[i].ShortClass = &Finding{Kind: ClassMissedSLO, Text: tier.ShortClassText}
		}
	}
}
