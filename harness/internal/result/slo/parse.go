package slo

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// None switches a limit off.
const None = "none"

// DefaultPassRate applies where none is given.
const DefaultPassRate = 0.95

// Set reads the limit on m as variables, plans and flags write it. Classes keep their own. An error leaves s as it was.
func (s *SLO) Set(m Metric, text string) error {
	fields := []string{text}
	if m == TPOT {
		fields = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	}
	if len(fields) == 0 {
		return errors.New("has no value")
	}
	limits := make([]Limit, len(fields))
	for i, field := range fields {
		if strings.EqualFold(strings.TrimSpace(text), None) {
			break
		}
		switch err := limits[i].UnmarshalText([]byte(field)); {
		case err != nil:
			return err
		case limits[i].IsZero():
			return errors.New("must be above 0, or none")
		case limits[i].PerToken > 0 && m != TTFT:
			return errors.New("must be a plain duration: only the TTFT limit can grow with the prompt")
		}
	}
	s.Limits[m] = limits[0]
	if m == TPOT {
		s.Tiers = nil
		for i, limit := range limits[1:] {
			if !slices.Contains(limits[:i+1], limit) {
				s.Tiers = append(s.Tiers, limit.Base)
			}
		}
	}
	return nil
}

// SetPassRate reads a share that is written 0.95 or 95%.
func (s *SLO) SetPassRate(text string) error {
	text = strings.TrimSpace(text)
	if percent, ok := strings.CutSuffix(text, "%"); ok {
		text = strings.TrimSpace(percent) + "e-2" // exact, where dividing by 100 would round
	}
	share, err := strconv.ParseFloat(text, 64)
	if inRange := share > 0 && share <= 1; err != nil || !inRange {
		return errors.New("must be above 0 and at most 1, or a percentage with its % sign")
	}
	s.PassRate = share
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (l Limit) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads "500ms" or "1s+125us/token".
func (l *Limit) UnmarshalText(text []byte) error {
	base, extra, hasExtra := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "+")
	var parsed Limit
	var err error
	parsed.Base, err = time.ParseDuration(base)
	if err != nil {
		return fmt.Errorf("%.40q is not a duration with a unit (us, ms, s, m or h)", base)
	} else if parsed.Base < 0 {
		return errors.New("must be above 0, or none")
	}
	if hasExtra {
		perToken, ok := strings.CutSuffix(extra, "/token")
		parsed.PerToken, err = time.ParseDuration(perToken)
		if !ok || err != nil || parsed.PerToken < 0 {
			return errors.New(`what follows "+" must be a duration per token, such as 125us/token`)
		}
	}
	*l = parsed
	return nil
}
