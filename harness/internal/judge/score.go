package judge

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A Score counts the requests that met one tier's limits, and says whether they are enough. The zero value is empty.
type Score struct {
	Passed  int          `json:"passed"`
	Classes []ClassScore `json:"classes,omitempty"`
}

// ClassScore is the part of a [Score] that one class of a mix earned.
type ClassScore struct {
	Class    string `json:"class"`
	Requests int    `json:"requests"`
	Passed   int    `json:"passed"`
}

// Add counts a request, whose class may be empty.
func (s *Score) Add(class string, met bool) {
	s.Passed += count(met)
	if class != "" {
		s.addClass(ClassScore{class, 1, count(met)})
	}
}

// Merge pools another trial into s.
func (s *Score) Merge(other Score) {
	s.Passed += other.Passed
	for _, c := range other.Classes {
		s.addClass(c)
	}
}

func (s *Score) addClass(c ClassScore) {
	i := slices.IndexFunc(s.Classes, func(own ClassScore) bool { return own.Class == c.Class })
	if i < 0 {
		s.Classes = append(s.Classes, c)
		return
	}
	s.Classes[i].Requests += c.Requests
	s.Classes[i].Passed += c.Passed
}

// Meets reports whether a load of that many requests is feasible.
func (s *Score) Meets(requests int, passRate float64) bool {
	return s.Passed >= Needed(requests, passRate) && s.shortClass(passRate) == ""
}

// classDoubt is how often a class that truly meets the pass rate is allowed to be failed.
const classDoubt = 0.01

// shortClass describes a class that is shown to be below the pass rate, or returns "".
//
// A small class could miss its own SLO altogether and still leave the whole load
// above the pass rate. Holding each class to that rate would fail a class of
// three for one slow request, so it fails only where chance cannot explain it.
func (s *Score) shortClass(passRate float64) string {
	for _, c := range s.Classes {
		if c.Passed < c.Requests && (distuv.Binomial{N: float64(c.Requests), P: passRate}).CDF(float64(c.Passed)) < classDoubt {
			return fmt.Sprintf("in the class %s, only %d of %d requests met the SLO", c.Class, c.Passed, c.Requests)
		}
	}
	return ""
}
