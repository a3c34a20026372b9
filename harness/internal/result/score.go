package result

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Score counts the requests that met one tier's limits. The zero value is empty.
type Score struct {
	Passed  int          `json:"passed"`
	Classes []ClassScore `json:"classes,omitempty"`
}

// ClassScore is the part of a [Score] that one class of a mix earned.
type ClassScore struct {
	Class    string `json:"class"`
	Requests int    `json:"requests"`
	Passed   int    `json:"passed"`
	// PassRate is the one that the class has of its own, or 0.
	PassRate float64 `json:"own_pass_rate,omitempty"`
}

// Pools divides a score of so many requests into the parts that must each have a pass rate. First come the classes that share
// the given one, and then each that has its own, from the strictest down. A load that is a single pool has no name for it.
func (s Score) Pools(requests int, passRate float64) []ClassScore {
	own, others := lo.FilterReject(s.Classes, func(c ClassScore, _ int) bool { return c.PassRate > 0 })
	common := ClassScore{Requests: requests, Passed: s.Passed, PassRate: passRate}
	for _, c := range own {
		common.Class, common.Requests, common.Passed = Score{Classes: others}.Names(), common.Requests-c.Requests, common.Passed-c.Passed
	}
	slices.SortFunc(own, func(a, b ClassScore) int {
		return cmp.Or(cmp.Compare(b.PassRate, a.PassRate), cmp.Compare(a.Class, b.Class))
	})
	if common.Requests == 0 && len(own) > 0 {
		return own
	}
	return append([]ClassScore{common}, own...)
}

// Names lists the classes of s in words.
func (s Score) Names() string {
	return plain.List(slices.Sorted(slices.Values(plain.Each(s.Classes, func(c ClassScore) string { return c.Class }))))
}

// A Part is some of a mix's requests, judged as a load: one class or, without a name, those that share the run's pass rate.
type Part struct {
	Class    string   `json:"class"`
	PassRate float64  `json:"pass_rate"`
	Summary  *Summary `json:"summary"`
}

// Add counts some requests of one class, which may be unnamed.
func (s *Score) Add(c ClassScore) {
	s.Passed += c.Passed
	if i := slices.IndexFunc(s.Classes, func(own ClassScore) bool { return own.Class == c.Class }); i >= 0 {
		s.Classes[i].Requests += c.Requests
		s.Classes[i].Passed += c.Passed
	} else if c.Class != "" {
		s.Classes = append(s.Classes, c)
	}
}

// Merge adds another trial's score.
func (s *Score) Merge(other Score) {
	total := s.Passed + other.Passed
	for _, c := range other.Classes {
		s.Add(c)
	}
	s.Passed = total
}

// Misses tells which limits of the first tier the successful requests missed.
type Misses struct {
	Of    [slo.Count]Miss
	Worst int // the index of the request furthest over a limit; -1 if none is over
}

// Miss counts the requests over one limit.
type Miss struct {
	Count int           `json:"count"`
	Limit record.Millis `json:"limit_ms"` // absent if there is none, or it varies by request
}

func (m *Misses) members() slo.Members {
	all := slo.Members{"worst": &m.Worst}
	for metric := range m.Of {
		all[slo.Metrics[metric].Key] = &m.Of[metric]
	}
	return all
}

// MarshalJSON writes each miss under its metric's key.
func (m Misses) MarshalJSON() ([]byte, error) { return json.Marshal(m.members()) }

// UnmarshalJSON implements [json.Unmarshaler]. A metric that the file does not know had no limit.
func (m *Misses) UnmarshalJSON(data []byte) error {
	for metric := range m.Of {
		m.Of[metric] = Miss{Limit: record.Absent}
	}
	_, err := m.members().Read(data)
	return err
}
