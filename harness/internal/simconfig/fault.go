package simconfig

import (
	"fmt"
	"slices"
	"time"
)

// A Fault makes some requests to the model fail. They are counted from 1 on all
// routes together, leaving out those that the server rejects anyway. With
// After 2 and Every 4, requests 6, 10, 14 and so on get the fault.
type Fault struct {
	Kind  FaultKind `yaml:"kind" json:"kind"`
	Every int       `yaml:"every,omitempty" json:"every,omitempty"` // 0 means 1
	After int       `yaml:"after,omitempty" json:"after,omitempty"` // requests to spare first, such as a probe's

	// Delay belongs to the kinds stall (0 means 4s), drift (1ms) and http_429 (none).
	Delay time.Duration `yaml:"delay,omitempty" json:"delay,omitempty"`
	// Tokens belongs to the kinds that name it. 0 means half of the reply, and for hidden_reasoning all.
	Tokens int `yaml:"tokens,omitempty" json:"tokens,omitempty"`
}

// FaultKind names a way to fail. Package sim describes each.
type FaultKind string

// The kinds, by what they take besides Every and After.
var (
	delayKinds = []FaultKind{"http_429", "stall", "drift"}
	tokenKinds = []FaultKind{"content_filter", "early_stop", "overcount", "hidden_reasoning"}
	plainKinds = []FaultKind{
		"http_500", "error_event", "cut_stream", "malformed", "wrong_length", "hang", "reset", "die", "buffer",
		"engine_death", "clip", "drop_ignore_eos", "remote_prefill", "garbage", "off_schema", "wrong_count", "not_finite",
	}
)

func (f Fault) problems() []error {
	switch kinds := slices.Concat(plainKinds, delayKinds, tokenKinds); {
	case !slices.Contains(kinds, f.Kind):
		return []error{fmt.Errorf("fault kind %q is unknown; want one of %v", f.Kind, kinds)}
	case f.Delay != 0 && !slices.Contains(delayKinds, f.Kind):
		return []error{fmt.Errorf("the fault %s takes no delay", f.Kind)}
	case f.Tokens != 0 && !slices.Contains(tokenKinds, f.Kind):
		return []error{fmt.Errorf("the fault %s takes no tokens", f.Kind)}
	}
	return []error{within("a fault's every", f.Every, MaxCount), within("a fault's after", f.After, MaxCount),
		within("a fault's delay", f.Delay, MaxDelay), within("a fault's tokens", f.Tokens, MaxTokens)}
}
