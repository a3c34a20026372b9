package surface

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// MarkPredicted says that s was predicted by these models, which are JSON. extrapolated
// says in what ways a load lies outside the measured ones, and is empty if it does not.
func (s *Surface) MarkPredicted(models json.RawMessage, extrapolated func(config string, rate float64) []string) {
	s.Contract.Predicted, s.provenance = true, map[string]json.RawMessage{"models": models}
	for e, l := range s.loads() {
		l.Extrapolated = extrapolated(e.Config.Name, l.Rate)
	}
	s.Run.Notes = append(s.Run.Notes, s.predictionNotes()...)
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
			note := fmt.Sprintf("Extrapolated for %s at %s: %s.", e.Config.Name, plain.List(rates), strings.Join(ways, "; "))
			notes = append(notes, plain.Line(note))
		}
	}
	return notes
}

// Extrapolated reports whether one of the loads of s is marked so.
func (s *Surface) Extrapolated(config string, rate float64) bool {
	return len(s.entry(config).at(rate).Extrapolated) > 0
}
