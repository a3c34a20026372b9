package slo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/slobench/slobench/harness/internal/text/plain"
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
		s.Tiers = plain.Each(plain.AppendNew(nil, limits...)[1:], func(l Limit) time.Duration { return l.Base })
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

// Members maps the keys of a JSON object to the variables that hold their values. It serves objects whose keys follow from [Metrics].
type Members map[string]any

// members stores the TTFT limit as text, and the others in nanoseconds.
func (l *Limits) members() Members {
	all := Members{Metrics[TTFT].Key: &l[TTFT]}
	for m := TTFT + 1; m < Count; m++ {
		all[Metrics[m].Key+"_ns"] = &l[m].Base
	}
	return all
}

func (all Members) marshal() ([]byte, error) {
	maps.DeleteFunc(all, func(_ string, value any) bool {
		limit, isLimit := value.(*time.Duration)
		return isLimit && *limit == 0
	})
	return json.Marshal(all)
}

// Read fills in the variables from a JSON object, and returns the keys that it has none for.
func (all Members) Read(data []byte) (unknown []string, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, err
	}
	for key, value := range object {
		if all[key] == nil {
			unknown = append(unknown, key)
			continue
		}
		if err := json.Unmarshal(value, all[key]); err != nil {
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				wrong.Field = key
			}
			return nil, err
		}
	}
	return unknown, nil
}

func (all Members) unmarshal(data []byte) error {
	unknown, err := all.Read(data)
	if unknown != nil { // it may be a limit, and ignoring it could pass a load that missed it
		return fmt.Errorf("the SLO has the unknown key %q: use a newer slobench", unknown[0])
	}
	return err
}

func (s *SLO) members(tiers *[]time.Duration) Members {
	all := s.Limits.members()
	all["tpot_ns"], all["pass_rate"], all["classes"], all["pooled"] = tiers, &s.PassRate, &s.Classes, &s.NonGenerative
	return all
}

// MarshalJSON implements [json.Marshaler].
func (s SLO) MarshalJSON() ([]byte, error) {
	var tiers []time.Duration
	if first := s.Limits[TPOT].Base; first != 0 {
		tiers = append([]time.Duration{first}, s.Tiers...)
	}
	all := s.members(&tiers)
	if len(s.Classes) == 0 {
		delete(all, "classes")
	}
	if !s.NonGenerative {
		delete(all, "pooled")
	}
	return all.marshal()
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *SLO) UnmarshalJSON(data []byte) error {
	*s = SLO{}
	var tiers []time.Duration
	err := s.members(&tiers).unmarshal(data)
	if len(tiers) > 0 {
		s.Limits[TPOT].Base, s.Tiers = tiers[0], append(s.Tiers, tiers[1:]...)
	}
	return err
}

func (c *Class) members() Members {
	all := c.Limits.members()
	all["class"], all["pass_rate"] = &c.Name, &c.PassRate
	return all
}

// MarshalJSON implements [json.Marshaler].
func (c Class) MarshalJSON() ([]byte, error) {
	all := c.members()
	if c.PassRate == 0 {
		delete(all, "pass_rate")
	}
	return all.marshal()
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Class) UnmarshalJSON(data []byte) error { return c.members().unmarshal(data) }
