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
		if c.Limits != (Limits{}) {
			s.Classes = append(s.Classes, c)
		}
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
	tiers := []Tier{Tier(s.Limits[TPOT].Base)}
	for _, limit := range s.Tiers {
		tiers = append(tiers, Tier(limit))
	}
	return tiers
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
