package slo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// SLO is what a load must achieve.
type SLO struct {
	Limits Limits
	// Tiers are further limits on TPOT. They are reported, but only that in Limits is asserted.
	Tiers []time.Duration
	// PassRate is the share of requests that must meet every limit, above 0 and up to 1.
	PassRate float64
	// Classes replaces limits for parts of a mixed workload.
	Classes []Class
	// NonGenerative says that every request goes to an embeddings or a rerank route. See [SLO.ForNonGenerative].
	NonGenerative bool
}

// Class holds the limits of one class of requests, which apply in every tier. A zero limit is inherited from the [SLO].
type Class struct {
	Name   string
	Limits Limits
	// PassRate, if it is not 0, has the class judged by itself. Its requests then count for no other's pass rate.
	PassRate float64
}

// Limits holds a limit for each metric.
type Limits [Count]Limit

// A Limit bounds one metric. Only that on TTFT may grow with the prompt. The zero value is no limit.
type Limit struct{ Base, PerToken time.Duration }

// IsZero reports whether l is no limit.
func (l Limit) IsZero() bool { return l == Limit{} }

// For returns the limit for a prompt of the given length, absent if there is no limit.
func (l Limit) For(inputTokens int) record.Millis {
	if l.IsZero() {
		return record.Absent
	}
	return record.Of(l.Base + time.Duration(inputTokens)*l.PerToken)
}

// String returns l as it is written in settings.
func (l Limit) String() string {
	s := l.Base.String()
	if l.PerToken != 0 {
		s += "+" + l.PerToken.String() + "/token"
	}
	return strings.ReplaceAll(s, "µ", "u")
}

// Bounds are the limits as they apply to one request. An absent one is no limit.
type Bounds [Count]record.Millis

// Met reports whether r is a passing request: it succeeded within every bound.
func (b Bounds) Met(r *record.Request) bool {
	for m := range Count {
		value := m.Of(r)
		exempt := !b[m].Present() || !value.Present() && Metrics[m].Between
		if !exempt && !(value <= b[m]) {
			return false
		}
	}
	return r.OK()
}

// For returns the bounds on r in one tier. A record may carry a TTFT limit of its own.
func (s SLO) For(r *record.Request, tier int) (bounds Bounds) {
	limits := s.Limits
	if tier > 0 {
		limits[TPOT].Base = s.Tiers[tier-1]
	}
	own := s.Class(r.Class)
	for m := range Count {
		bounds[m] = cmp.Or(own[m], limits[m]).For(cmp.Or(r.AskedInput, r.InputTokens))
	}
	bounds[TTFT] = r.TTFTLimit.Or(bounds[TTFT])
	if r.Inputs > 0 {
		return bounds.nonGenerative(r.TTFTLimit.Present() || !own[TTFT].IsZero())
	}
	return bounds
}

// Limited reports whether any request is held to a limit on m.
func (s SLO) Limited(m Metric) bool {
	return !s.Limits[m].IsZero() || slices.ContainsFunc(s.Classes, func(c Class) bool { return !c.Limits[m].IsZero() })
}

// Impose returns s with one limit on m for every request, whatever its class and in the only tier.
func (s SLO) Impose(m Metric, limit Limit) SLO {
	s.Limits[m] = limit
	if m == TPOT {
		s.Tiers = nil
	}
	classes := s.Classes
	s.Classes = nil
	for _, c := range classes {
		c.Limits[m] = Limit{}
		if c != (Class{Name: c.Name}) {
			s.Classes = append(s.Classes, c)
		}
	}
	return s
}

// Class returns the limits that a class has of its own.
func (s SLO) Class(name string) Limits {
	if i := slices.IndexFunc(s.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return s.Classes[i].Limits
	}
	return Limits{}
}

// OwnPassRate returns the pass rate that a class has of its own, or 0.
func (s SLO) OwnPassRate(name string) float64 {
	if i := slices.IndexFunc(s.Classes, func(c Class) bool { return c.Name == name }); i >= 0 {
		return s.Classes[i].PassRate
	}
	return 0
}

// PassRateOf returns the pass rate that a class is held to.
func (s SLO) PassRateOf(name string) float64 { return cmp.Or(s.OwnPassRate(name), s.PassRate) }

// Lenient reports whether a class may miss more often than the others, so that its misses cannot show that a load is lost.
func (s SLO) Lenient(name string) bool { return s.PassRateOf(name) < s.PassRate }

// Pooled reports whether any class has a pass rate of its own.
func (s SLO) Pooled() bool {
	return slices.ContainsFunc(s.Classes, func(c Class) bool { return c.PassRate > 0 })
}

// OfPool returns s for only the requests that are judged together with a class.
func (s SLO) OfPool(name string) SLO {
	if own := s.OwnPassRate(name); own > 0 {
		s.PassRate, s.Classes = own, []Class{{Name: name, Limits: s.Class(name)}}
	} else {
		s.Classes = slices.DeleteFunc(slices.Clone(s.Classes), func(c Class) bool { return c.PassRate > 0 })
	}
	return s
}

// Equal reports whether two SLOs ask the same.
func (s SLO) Equal(other SLO) bool {
	return s.Limits == other.Limits && s.PassRate == other.PassRate && s.NonGenerative == other.NonGenerative &&
		slices.Equal(s.Tiers, other.Tiers) && slices.Equal(s.Classes, other.Classes)
}

// String describes s in a sentence. Stored baselines hold it, so its wording never changes.
func (s SLO) String() string {
	text := fmt.Sprintf("%s for %.4g%% of requests", s.Terms(), 100*s.PassRate)
	if len(s.Classes) > 0 {
		text += ", except where a class has limits of its own"
	}
	for _, c := range s.Classes {
		if c.PassRate > 0 {
			text += fmt.Sprintf("; %s by itself for %.4g%%", c.Name, 100*c.PassRate)
		}
	}
	return text
}

// Terms is the part of [SLO.String] that says what one request must do.
func (s SLO) Terms() string {
	var parts []string
	for m, limit := range s.Limits {
		switch m := Metric(m); {
		case limit.IsZero():
		case m == TTFT:
			parts = append(parts, fmt.Sprint(s.NameOf(m), " ≤ ", limit))
		case Metrics[m].Between:
			parts = append(parts, fmt.Sprint(m, " ≤ ", limit.For(0)))
		default:
			parts = append(parts, fmt.Sprint(m, " ≤ ", limit.Base))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "a usable reply")
}

// A Tier is a limit on TPOT, under which a load has a verdict of its own. 0 is none.
type Tier time.Duration

// AllTiers returns the asserted tier and then the others.
func (s SLO) AllTiers() []Tier {
	return append([]Tier{Tier(s.Limits[TPOT].Base)}, plain.Each(s.Tiers, func(limit time.Duration) Tier { return Tier(limit) })...)
}

// Millis returns the tier's limit, absent if it is none.
func (t Tier) Millis() record.Millis { return Limit{Base: time.Duration(t)}.For(0) }

// String returns the tier's name for people, such as "TPOT 40 ms".
func (t Tier) String() string {
	if t == 0 {
		return "any TPOT"
	}
	return "TPOT " + plain.Number(float64(t.Millis())) + " ms"
}

// Key returns the tier's name in JSON, such as "tpot_40ms".
func (t Tier) Key() string {
	if t == 0 {
		return "tpot_none"
	}
	return "tpot_" + plain.Number(float64(t.Millis())) + "ms"
}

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
