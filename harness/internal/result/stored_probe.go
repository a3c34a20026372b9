package result

import (
	"cmp"
	"encoding/json"
	"slices"
)

// How run.json spells the outcome of a probe or of a required rate, where that differs from the outcome itself.
var (
	toStoredProbe   = map[Outcome]Outcome{Passed: "pass", Failed: "fail"}
	fromStoredProbe = map[Outcome]Outcome{"pass": Passed, "fail": Failed}
)

// storedCapacity is a [Capacity] without its methods.
type storedCapacity Capacity

// MarshalJSON writes c's outcomes in their stored spelling.
func (c Capacity) MarshalJSON() ([]byte, error) {
	c.respell(toStoredProbe)
	return json.Marshal(storedCapacity(c))
}

// UnmarshalJSON reads what [Capacity.MarshalJSON] writes.
func (c *Capacity) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*storedCapacity)(c))
	c.respell(fromStoredProbe)
	return err
}

func (c *Capacity) respell(spellings map[Outcome]Outcome) {
	c.Required, c.Probes = cmp.Or(spellings[c.Required], c.Required), slices.Clone(c.Probes)
	for i, p := range c.Probes {
		c.Probes[i].Verdict = cmp.Or(spellings[p.Verdict], p.Verdict)
	}
}
