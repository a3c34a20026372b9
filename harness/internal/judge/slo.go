// Package judge turns records into figures and verdicts.
//
// It is pure: it touches neither the network nor the clock, so the same code
// judges a live load and a stored one. A [Tally] takes records one at a time
// and yields a [Summary]. Comparing two runs is the business of package gate.
package judge

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/record"
)

// SLO is what a load must achieve. A zero limit is no limit.
type SLO struct {
	TTFT TTFTLimit `json:"ttft"`
	// TPOT lists the tiers: all are reported, and the first is asserted.
	TPOT []time.Duration `json:"tpot_ns"`
	E2E  time.Duration   `json:"e2e_ns,omitempty"`
	// PassRate is the share of requests that must meet every limit, above 0 and up to 1.
	PassRate float64 `json:"pass_rate"`
	// Classes replaces limits for parts of a mixed workload.
	Classes []ClassSLO `json:"classes,omitempty"`
}

// ClassSLO holds the limits of one class of requests. A zero limit is inherited from the [SLO].
type ClassSLO struct {
	Class string        `json:"class"`
	TTFT  TTFTLimit     `json:"ttft"`
	TPOT  time.Duration `json:"tpot_ns,omitempty"` // in every tier
	E2E   time.Duration `json:"e2e_ns,omitempty"`
}

// TTFTLimit is a limit that may grow with the prompt, written "500ms" or "1s+125us/token".
type TTFTLimit struct {
	Base     time.Duration
	PerToken time.Duration
}

// For returns the limit for a prompt of the given length, absent if there is no limit.
func (l TTFTLimit) For(inputTokens int) record.Millis {
	if l == (TTFTLimit{}) {
		return record.Absent
	}
	return record.Of(l.Base + time.Duration(inputTokens)*l.PerToken)
}

// String returns l as it is written in settings.
func (l TTFTLimit) String() string {
	s := l.Base.String()
	if l.PerToken != 0 {
		s += "+" + l.PerToken.String() + "/token"
	}
	return strings.ReplaceAll(s, "µ", "u")
}

// MarshalText implements [encoding.TextMarshaler].
func (l TTFTLimit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *TTFTLimit) UnmarshalText(text []byte) error {
	base, extra, hasExtra := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "+")
	var parsed TTFTLimit
	var err error
	if parsed.Base, err = time.ParseDuration(base); err != nil || parsed.Base < 0 {
		return fmt.Errorf("%q is not a duration with a unit", base)
	}
	if hasExtra {
		perToken, ok := strings.CutSuffix(extra, "/token")
		if parsed.PerToken, err = time.ParseDuration(perToken); !ok || err != nil || parsed.PerToken < 0 {
			return errors.New(`what follows "+" must be a duration per token, such as 125us/token`)
		}
	}
	*l = parsed
	return nil
}

// Limits are the bounds on one request. An absent one is no limit.
type Limits struct{ TTFT, TPOT, E2E record.Millis }

// Met reports whether r is a passing request: it succeeded, and its wait counts
// towards the TTFT and E2E limits. A reply of one token has no TPOT to miss.
func (l Limits) Met(r *record.Request) bool {
	return r.OK() &&
		within(r.Wait+r.TTFT, l.TTFT) &&
		(!r.TPOT.Present() || within(r.TPOT, l.TPOT)) &&
		within(r.Wait+r.E2E, l.E2E)
}

func within(value, limit record.Millis) bool { return !limit.Present() || value <= limit }

// Needed returns how many of n requests must pass for a load to be feasible. It is at least 1.
func Needed(n int, passRate float64) int {
	const slack = 1e-9 // 0.95 × 20 must be 19, however it rounds
	return max(1, int(math.Ceil(float64(n)*passRate-slack)))
}

// Tiers returns how many tiers s has. With no TPOT limit there is still one.
func (s SLO) Tiers() int { return max(1, len(s.TPOT)) }

// TTFTFor returns the TTFT limit of a request of the given class and prompt length.
func (s SLO) TTFTFor(class string, inputTokens int) record.Millis {
	return cmp.Or(s.class(class).TTFT, s.TTFT).For(inputTokens)
}

// LimitsFor returns the bounds on r in one tier. A record carries its own TTFT limit.
func (s SLO) LimitsFor(r *record.Request, tier int) Limits {
	own := s.class(r.Class)
	return Limits{TTFT: r.TTFTLimit, TPOT: limit(cmp.Or(own.TPOT, s.tpot(tier))), E2E: limit(cmp.Or(own.E2E, s.E2E))}
}

func (s SLO) tpot(tier int) time.Duration {
	if tier >= len(s.TPOT) {
		return 0
	}
	return s.TPOT[tier]
}

func (s SLO) class(name string) ClassSLO {
	for _, c := range s.Classes {
		if c.Class == name {
			return c
		}
	}
	return ClassSLO{}
}

func limit(d time.Duration) record.Millis {
	if d == 0 {
		return record.Absent
	}
	return record.Of(d)
}

// String describes s in a sentence.
func (s SLO) String() string {
	var parts []string
	if s.TTFT != (TTFTLimit{}) {
		parts = append(parts, "TTFT ≤ "+s.TTFT.String())
	}
	if len(s.TPOT) > 0 {
		parts = append(parts, "TPOT ≤ "+limit(s.TPOT[0]).String())
	}
	if s.E2E != 0 {
		parts = append(parts, "E2E ≤ "+s.E2E.String())
	}
	if len(parts) == 0 {
		parts = append(parts, "a usable reply")
	}
	text := fmt.Sprintf("%s for %.4g%% of requests", strings.Join(parts, ", "), 100*s.PassRate)
	if len(s.Classes) > 0 {
		text += ", except where a class has limits of its own"
	}
	return text
}
