package slo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"
)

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
	all["class"] = &c.Name
	return all
}

// MarshalJSON implements [json.Marshaler].
func (c Class) MarshalJSON() ([]byte, error) { return c.members().marshal() }

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Class) UnmarshalJSON(data []byte) error { return c.members().unmarshal(data) }
