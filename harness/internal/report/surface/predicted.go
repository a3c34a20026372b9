package surface

import (
	"encoding/json"
	"slices"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// MarkPredicted says that s was predicted by these models, which are JSON. extrapolated
// says in what ways a load lies outside the measured ones, and is empty if it does not.
func (s *Surface) MarkPredicted(models json.RawMessage, extrapolated func(config string, rate float64) []string) {
	s.Contract.Predicted, s.provenance = true, map[string]json.RawMessage{"models": models}
	for e, l := range s.loads() {
		l.Extrapolated = extrapolated(e.Config.Name, l.Rate)
	}
	s.Note(s.predictionNotes()...)
}

// Note records what a reader of s must be told.
func (s *Surface) Note(texts ...string) {
	for _, text := range texts {
		s.Run.Record(result.Finding{Kind: result.Remark, Detail: text})
	}
	wording.StoreNotes(s.Run)
}

// predictionNotes returns what every reader of a predicted surface must be told.
func (s *Surface) predictionNotes() []string {
	if !s.Contract.Predicted {
		return nil
	}
	notes := []string{"These figures are predicted, not measured: use them to choose what to measure."}
	for _, e := range s.entries {
		var rates, ways []string
		for _, l := range e.Loads {
			if len(l.Extrapolated) > 0 {
				rates, ways = append(rates, plain.Rate(l.Rate)), plain.AppendNew(ways, l.Extrapolated...)
			}
		}
		slices.Sort(ways)
		if rates != nil {
			notes = append(notes, wording.Extrapolated(e.Config.Name, plain.List(rates), ways))
		}
	}
	return notes
}
