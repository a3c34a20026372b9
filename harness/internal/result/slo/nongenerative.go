package slo

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// nonGenerative returns the bounds on an embeddings or a rerank request, which has only E2E. Its whole reply is its first
// output, so the TTFT limit stands in for a missing one. A TTFT limit that was set for its class or its row always holds.
func (b Bounds) nonGenerative(ownTTFT bool) (own Bounds) {
	for m := range own {
		own[m] = record.Absent
	}
	own[E2E] = b[E2E].Or(b[TTFT])
	if ownTTFT {
		own[E2E] = min(own[E2E], b[TTFT])
	}
	return own
}

// needsTokens reports whether a limit on m can be tested only on a reply that generates text.
func (m Metric) needsTokens() bool { return m != TTFT && m != E2E }

// ForNonGenerative returns s without the limits and tiers that no embeddings or rerank request is held to, for a workload of only those.
func (s SLO) ForNonGenerative() SLO {
	for m := range Count {
		if m.needsTokens() {
			s = s.Impose(m, Limit{})
		}
	}
	s.NonGenerative = true
	if !s.Limits[E2E].IsZero() {
		s.Limits[TTFT] = Limit{}
	}
	return s
}

// CheckNonGenerative returns an error if a limit that somebody chose would be lost by [SLO.ForNonGenerative].
func (s SLO) CheckNonGenerative(chosen func(Metric) bool) error {
	for m := range Count {
		if m.needsTokens() && s.Limited(m) && chosen(m) {
			return fmt.Errorf("embeddings and rerank requests are answered all at once, so a %v limit cannot be tested: "+
				"remove it or set it to none, and limit E2E instead", m)
		}
	}
	if !s.Limits[TTFT].IsZero() && !s.Limits[E2E].IsZero() && chosen(TTFT) {
		return fmt.Errorf("embeddings and rerank requests are answered all at once, "+
			"so the TTFT limit of %v and the E2E limit of %v are on the same time: keep only the E2E limit, and remove the other or set it to none",
			s.Limits[TTFT], s.Limits[E2E])
	}
	return nil
}

// Class returns the limits that a class has of its own.
func (s SLO) Class(name string) Limits {
	if i := slices.IndexFunc(s.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return s.Classes[i].Limits
	}
	return Limits{}
}

// NameOf returns the metric that the limit on m is tested on.
func (s SLO) NameOf(m Metric) Metric {
	if s.NonGenerative && m == TTFT {
		return E2E
	}
	return m
}

// TierName names one of the tiers of s for people. Non-generative requests have only one, which goes by its limit on E2E.
func (s SLO) TierName(t Tier) string {
	switch limit := cmp.Or(s.Limits[E2E], s.Limits[TTFT]); {
	case !s.NonGenerative:
		return t.String()
	case limit.IsZero():
		return "any E2E"
	default:
		return "E2E " + limit.String()
	}
}
