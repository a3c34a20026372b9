package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Class describes one kind of request. A workload is one class or a weighted
// mix of several. It is also the form in which plans and run.json hold a workload.
type Class struct {
	Name   string  `yaml:"name" json:"name,omitempty"`
	Weight float64 `yaml:"weight" json:"weight,omitempty"` // share in a mix; 0 counts as 1

	// Input is the whole prompt, shared prefix included; in a conversation, each new user message.
	Input  Length `yaml:"input_tokens" json:"input_tokens"`
	Output Length `yaml:"output_tokens" json:"output_tokens"`

	// Each prompt opens with one of PrefixGroups prefixes of PrefixTokens tokens.
	PrefixTokens int `yaml:"prefix_tokens" json:"prefix_tokens,omitempty"`
	PrefixGroups int `yaml:"prefix_groups" json:"prefix_groups,omitempty"` // 0 counts as 1

	// Dataset names a file whose prompts replace synthetic ones.
	Dataset string `yaml:"dataset" json:"dataset,omitempty"`
	// Nonce opens each of them with a short tag that never repeats.
	Nonce bool `yaml:"dataset_nonce" json:"dataset_nonce,omitempty"`

	// Turns above 1 make each arrival a conversation, with ThinkTime between a reply and the next turn.
	Turns     int           `yaml:"turns" json:"turns,omitempty"`
	ThinkTime time.Duration `yaml:"think_time" json:"think_time_ns,omitempty"`

	// RepeatToken makes every prompt one token id repeated, which measures the prefix cache where that is on.
	RepeatToken *int `yaml:"repeat_token" json:"repeat_token,omitempty"`

	// Only a test's own load has these. They may be long or secret, so results hold only their hashes, in the description.
	Prompts []string                   `yaml:"-" json:"-"` // replace synthetic ones
	Body    map[string]json.RawMessage `yaml:"-" json:"-"` // fields added to each request
}

// Over returns the classes with what c sets in place of their own. Prompts or a dataset replace a mix by one class.
func (c Class) Over(classes []Class) []Class {
	if c.realText() && len(classes) > 1 {
		classes = []Class{{}}
	}
	classes = slices.Clone(classes)
	for i := range classes {
		own := &classes[i]
		switch {
		case c.realText():
			own.Input, own.PrefixTokens, own.PrefixGroups, own.RepeatToken = Length{}, 0, 0, nil
			own.Dataset, own.Prompts, own.Output = c.Dataset, c.Prompts, c.Output
		case !c.Input.IsZero() && own.Dataset != "":
			own.Dataset, own.Nonce, own.Output = "", false, cmp.Or(own.Output, Fixed(defaultOutput))
		}
		own.Input, own.Output, own.Body = cmp.Or(c.Input, own.Input), cmp.Or(c.Output, own.Output), c.Body
		own.PrefixTokens, own.PrefixGroups = cmp.Or(c.PrefixTokens, own.PrefixTokens), cmp.Or(c.PrefixGroups, own.PrefixGroups)
	}
	return classes
}

func (c Class) realText() bool { return c.Dataset != "" || c.Prompts != nil }

// shares reports whether c's prompts are meant to meet the prefix cache.
func (c Class) shares() bool { return c.PrefixTokens > 0 || c.Turns > 1 || c.RepeatToken != nil }

// extras describes all of c but its prompts and lengths.
func (c Class) extras() string {
	s := ""
	if c.PrefixTokens > 0 {
		s += fmt.Sprintf(", %d × %d tokens of shared prefix", max(1, c.PrefixGroups), c.PrefixTokens)
	}
	if c.Turns > 1 {
		s += fmt.Sprintf(", %d turns %v apart", c.Turns, c.ThinkTime)
	}
	if c.RepeatToken != nil {
		s += fmt.Sprintf(", token %d repeated", *c.RepeatToken)
	}
	if c.Body != nil {
		body, _ := json.Marshal(c.Body) // it was read from JSON
		s += fmt.Sprintf(", body %.4x", sha256.Sum256(body))
	}
	return s
}

// Seeded reports whether the seed changes what a workload sends: it draws the class, the lengths and a dataset's order.
func Seeded(classes []Class) bool {
	return len(classes) > 1 || slices.ContainsFunc(classes, func(c Class) bool {
		return c.Dataset != "" || c.Input.Min() != c.Input.Max() || c.Output.Min() != c.Output.Max()
	})
}

// Plain returns the class of a workload that is no mix, and has neither a dataset nor conversations.
func Plain(classes []Class) (Class, bool) {
	if len(classes) != 1 || classes[0].Dataset != "" || classes[0].Turns > 1 {
		return Class{}, false
	}
	return classes[0], true
}
