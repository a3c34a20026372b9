package sim

import (
	"errors"
	"fmt"
	"slices"
)

// A Fault makes some generation requests fail. They are counted from 1 on all
// routes together, leaving out those that the server rejects anyway. With
// After 2 and Every 4, requests 6, 10, 14 and so on get the fault.
type Fault struct {
	Kind  FaultKind `yaml:"kind" json:"kind"`
	Every int       `yaml:"every,omitempty" json:"every,omitempty"` // 0 means 1
	After int       `yaml:"after,omitempty" json:"after,omitempty"` // requests to spare first, such as a probe's
}

// FaultKind names a way to fail.
type FaultKind string

// "Halfway" is after half of the reply's tokens, rounded down. An unstreamed
// reply fails in the nearest way: its body is an error, cut short or not JSON.
const (
	FaultHTTP500     FaultKind = "http_500"     // status 500
	FaultHTTP429     FaultKind = "http_429"     // status 429
	FaultErrorEvent  FaultKind = "error_event"  // status 200; halfway an error event, then [DONE]
	FaultCutStream   FaultKind = "cut_stream"   // halfway the connection closes
	FaultMalformed   FaultKind = "malformed"    // halfway an event that is not JSON; the stream goes on
	FaultWrongLength FaultKind = "wrong_length" // half the tokens, or two for one, truthfully counted in usage
	FaultHang        FaultKind = "hang"         // no output, but a keep-alive comment every 100ms; takes no slot
	FaultReset       FaultKind = "reset"        // the connection is reset before any reply
	FaultDie         FaultKind = "die"          // every connection closes, and new ones are refused
	FaultBuffer      FaultKind = "buffer"       // the whole stream is written at its end, as by a buffering gateway
)

func (f Fault) validate() error {
	kinds := []FaultKind{
		FaultHTTP500, FaultHTTP429, FaultErrorEvent, FaultCutStream, FaultMalformed,
		FaultWrongLength, FaultHang, FaultReset, FaultDie, FaultBuffer,
	}
	if !slices.Contains(kinds, f.Kind) {
		return fmt.Errorf("fault kind %q is unknown; want one of %v", f.Kind, kinds)
	}
	return errors.Join(within("a fault's every", f.Every, maxCount), within("a fault's after", f.After, maxCount))
}

// faultFor returns the fault of the nth request, or "" if it has none.
func faultFor(faults []Fault, n int) FaultKind {
	for _, f := range faults {
		if n > f.After && (n-f.After)%max(f.Every, 1) == 0 {
			return f.Kind
		}
	}
	return ""
}
