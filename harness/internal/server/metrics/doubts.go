package metrics

import (
	"fmt"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
)

const (
	// margin is how far a server's figure may lie above ours before it is suspect.
	margin = 1.2
	// Servers differ on what they count, by a token or so a request.
	spareTokens = 2
	// Some health checks generate a token. One is allowed for in each probeGap.
	probeGap = 5 * time.Second
)

// Ours is what the client sent during a [Scraper.Watch].
// Every figure may err upwards. A zero leaves out the check that needs it.
type Ours struct {
	Requests int // failed ones included
	Failed   int // the server may have gone on working on these
	// OutputTokens sums the replies' lengths, taking the asked length for a
	// request that failed or whose length is only estimated.
	OutputTokens int
	// PeakInFlight is the most requests that were ever sent and not yet ended.
	// A count taken at each scrape would not do, as gauges can be seconds old.
	PeakInFlight int
}

// Foreign returns a sentence if the server had traffic other than ours, and
// otherwise, or for nil metrics, "". It errs towards silence.
func Foreign(s *result.Metrics, ours Ours) string {
	if s == nil {
		return ""
	}
	var signs []string
	add := func(when bool, format string, theirs float64, own int) {
		if when && own > 0 {
			signs = append(signs, fmt.Sprintf(format, theirs, own))
		}
	}
	// What was left over from an earlier load may stay in the gauges, or be credited to the counters later.
	leftOver := s.Before
	if s.BusyBefore {
		leftOver = 0
		signs = append(signs, fmt.Sprintf("it already had %.0f running or waiting before the load", s.Before))
	}
	add(s.Crowd > margin*float64(ours.PeakInFlight)+float64(ours.Failed)+leftOver+1,
		"it held %.0f requests at once, where we never had more than %d in flight", s.Crowd, ours.PeakInFlight)
	probes := 2 + float64(s.Elapsed.Duration()/probeGap)
	if n := s.Requests; n != nil && s.Resets == 0 {
		add(*n > margin*float64(ours.Requests)+leftOver+probes,
			"it finished %.0f requests, where we sent %d", *n, ours.Requests)
	}
	if n := s.OutputTokens; n != nil && s.Resets == 0 && leftOver == 0 {
		add(*n > margin*float64(ours.OutputTokens)+spareTokens*(float64(ours.Requests)+probes),
			"it generated %.0f tokens, where ours account for %d", *n, ours.OutputTokens)
	}
	if len(signs) == 0 {
		return ""
	}
	return "the server had traffic that is not this load's, so it may be faster than these figures show: " + strings.Join(signs, "; ")
}

// fewestHits is the lowest hit rate that is worth a note.
const fewestHits = 0.01

// UnreportedHits returns a sentence if the metrics show prefix cache hits during
// a load whose replies reported no cached tokens, and otherwise "".
func UnreportedHits(s *result.Metrics, cachedTokens int) string {
	if s == nil || cachedTokens > 0 || s.Resets > 0 || s.PrefixHitRate == nil || *s.PrefixHitRate < fewestHits {
		return ""
	}
	var flag, caveat string
	switch s.Server {
	case "vllm":
		// A request is looked up again each time that it is scheduled, and then finds its own blocks.
		flag, caveat = "--enable-prompt-tokens-details", ", which preemption inflates"
		if s.Preemptions != nil {
			caveat += fmt.Sprintf(" (preemptions: %.0f)", *s.Preemptions)
		}
	case "sglang":
		flag = "--enable-cache-report"
	default:
		return "" // a gauge's hits may be those of an earlier load
	}
	return fmt.Sprintf("no reply reported cached tokens, but the server's metrics show a prefix cache hit rate of %.0f%%%s; "+
		"with %s it reports each request's own hits", 100**s.PrefixHitRate, caveat, flag)
}
