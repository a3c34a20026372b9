package wording

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Store copies a judgement into its run, with the sentences that run.json holds for people and their scripts.
func Store(j *verdict.Judgement) {
	run := j.Run
	run.Status, run.Best, run.Problems = j.Outcome, j.Best, nil
	for _, f := range j.Problems {
		p := result.Problem{Status: f.Effect().Stored(), Finding: f}
		p.Text = Problem(run, f, j.Shortfalls)
		run.Problems = append(run.Problems, p)
	}
	StoreNotes(run)
	for _, l := range run.Loads {
		StoreLoad(l)
	}
	for i := range run.Capacity {
		StoreSearch(&run.Capacity[i])
	}
}

// StoreNotes is the part of [Store] that words a run's notes.
func StoreNotes(run *result.Run) {
	run.Notes = nil
	for _, f := range run.Events {
		if f.IsNote() {
			run.Notes = append(run.Notes, Finding(run, f))
		}
	}
}

// StoreLoad is the part of [Store] that words one load's findings and its diagnosis.
func StoreLoad(l *result.Load) {
	s := l.Summary
	if s == nil {
		return
	}
	s.DoubtTexts, s.NoteTexts = Clauses(s.Doubts()), Clauses(s.Notes())
	for i, tier := range s.Tiers {
		s.Tiers[i].DoubtText, s.Tiers[i].ShortClassText = Optional(tier.Doubt), Optional(tier.ShortClass)
	}
	if d := l.Diagnosis; d != nil && d.Text == "" { // trials that are pooled share the first one's, but not its figures
		d.Text = diagnosis(l)
	}
}

// Optional is [Clause] for a finding that may be nil.
func Optional(f *result.Finding) string {
	if f == nil {
		return ""
	}
	return Clause(*f)
}
