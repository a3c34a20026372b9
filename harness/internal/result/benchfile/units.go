package benchfile

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
)

// The units that slobench writes. Stored baselines hold them, so they never
// change. Times are in seconds, which benchstat scales for display.
const (
	TTFTMean = "ttft-mean-sec"
	TTFTP50  = "ttft-p50-sec"
	TTFTP95  = "ttft-p95-sec"
	TTFTP99  = "ttft-p99-sec"
	TPOTMean = "tpot-mean-sec"
	TPOTP50  = "tpot-p50-sec"
	TPOTP95  = "tpot-p95-sec"
	TPOTP99  = "tpot-p99-sec"
	E2EMean  = "e2e-mean-sec"
	E2EP50   = "e2e-p50-sec"
	E2EP95   = "e2e-p95-sec"
	E2EP99   = "e2e-p99-sec"
	StallP95 = "stall-p95-sec" // of each reply's longest gap

	OutputRate  = "output-tok/s"   // generated tokens over the whole load
	RequestRate = "req/s"          // successful requests over the whole load
	Goodput     = "goodput-req/s"  // passing requests over the whole load
	PassRatio   = "slo-pass-ratio" // passing over all requests, 0 to 1
	Failures    = "failed-reqs"
	Capacity    = "capacity-req/s" // the highest sustainable rate

	InputsRate = "inputs/s"    // of embeddings and rerank requests
	InputRate  = "input-tok/s" // of those, or imported; the gate derives lengths from this and the next
	TotalRate  = "total-tok/s" // imported only: prompt and generated tokens together

	EndToEndRate = "e2e-output-tok/s"     // one reply's tokens over its whole request, prefill included
	PrefillRate  = "server-prefill-tok/s" // by the server's own clock
	DecodeRate   = "server-decode-tok/s"  // by the server's own clock
	DecodeTime   = "server-decode-sec"    // by the server's own clock
)

// The units of a scenario's phases.
const (
	Outage   = "outage-sec"
	Cut      = "cut-streams"
	Lost     = "lost-traffic-sec"
	Recovery = "recovery-sec"
	Leak     = "memory-leak-B/h"
	// These have no direction: a cache that fills and levels off is growth too.
	Cancelled    = "cancelled-reqs"
	MemoryGrowth = "memory-growth-B/h"
)

// OfIncident reports whether a unit is the size of something that is meant not to happen.
// It is often 0, so a change in it is a difference, and not a ratio.
func OfIncident(unit string) bool {
	return slices.Contains([]string{Outage, Cut, Lost, Recovery, Leak}, unit)
}

// The units that say how much work a trial was. They have no direction: the gate asks that they agree.
const (
	ReplyLength   = "reply-tokens"     // the mean of the successful requests, as are the next two
	PromptLength  = "prompt-tokens"    // by the server's count
	RequestLength = "request-tokens"   // imported only: prompt and reply together, where a tool does not count them apart
	ReplySpread   = "reply-std-tokens" // the standard deviation of the replies' lengths; left out if that is 0
	Replies       = "replies"          // how many requests those means rest on
)

// The shares that say what the replies held. They have no direction either, and one that is 0 is left out.
const (
	NaturalEndRatio = "natural-end-ratio" // of the replies, those that ended by themselves
	ToolEndRatio    = "tool-end-ratio"    // those that ended to wait for a tool
	ToolCallRatio   = "tool-call-ratio"   // those that called one
	ReasoningRatio  = "reasoning-ratio"   // of their text, the reasoning
)

// Shares are those units.
var Shares = []string{NaturalEndRatio, ToolEndRatio, ToolCallRatio, ReasoningRatio}

// OfClass returns the unit of a figure that describes one class of a mix, such as "chat:ttft-p50-sec".
func OfClass(class, unit string) string { return escape(class, "%/*=,:") + ":" + unit }

// SplitClass cuts a unit after its class and the colon, if it has those.
func SplitClass(unit string) (class, rest string) {
	at := strings.Index(unit, ":") + 1
	return unit[:at], unit[at:]
}

// LengthTolerance is the share by which two mean lengths of one workload may differ.
const LengthTolerance = 0.05

// SameLength reports whether two mean lengths are within [LengthTolerance] of each other.
func SameLength(a, b float64) bool { return min(a, b) >= (1-LengthTolerance)*max(a, b) }

// WorkloadFromLengths is the comment of an imported file whose workloads are no names, but only its mean lengths rounded.
var WorkloadFromLengths = Pair{"workload-from", "mean lengths"}

// A Direction says which way a unit is better. The zero value is unknown.
type Direction int

// The known directions, as the sign of an improvement.
const (
	Lower  Direction = -1
	Higher Direction = +1
)

// A Unit is what is known about one unit of measurement.
type Unit struct {
	Name   string
	Better Direction
	Exact  bool // assume=exact: it has no noise, so one sample is enough
}

// OwnUnit describes the unit of an imported figure by its name. Package figure describes those that slobench measures.
func OwnUnit(name string) Unit {
	switch {
	case strings.HasSuffix(name, "-sec") || name == Failures:
		return Unit{Name: name, Better: Lower}
	case strings.HasSuffix(name, "-tokens") || name == Replies:
		return Unit{Name: name}
	}
	return Unit{Name: name, Better: Higher}
}

// Unit describes a unit by the file's declaration, or else by the defaults, or else by what the testing package means by it.
func (f File) Unit(name string, defaults ...Unit) Unit {
	unit := Unit{Name: name, Better: Direction(benchfmt.UnitMetadataMap(nil).GetBetter(name))}
	_, ofLoad := SplitClass(name)
	for _, known := range slices.Concat(defaults, f.Units) {
		if known.Name == name || known.Name == ofLoad {
			unit.Better, unit.Exact = cmp.Or(known.Better, unit.Better), unit.Exact || known.Exact
		}
	}
	return unit
}
