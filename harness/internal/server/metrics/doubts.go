package metrics

import (
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// margin is how far a server's figure may lie above ours before it is suspect.
	margin = 1.2
	// Servers differ on what they count, by a token or so a request.
	spareTokens = 2
	// Some health checks generate a token. One is allowed for in each probeGap.
	probeGap = 5 * time.Second
	// fewestHits is the lowest hit rate that is worth a note.
	fewestHits = 0.01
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
	// Done alone errs downwards.
	Done Done
}

// Done is the work for which there are whole replies.
type Done struct{ Sessions, Requests, Tokens int }

// Add counts a record, if it succeeded.
func (d *Done) Add(r *record.Request) {
	if r.OK() {
		d.Sessions += lo.Ternary(r.Turn <= 1, 1, 0)
		d.Requests++
		d.Tokens += lo.Ternary(r.Estimated, 0, r.OutputTokens)
	}
}

// Doubts returns what a load's metrics, which may be nil, show that its replies do not. It errs towards silence.
func Doubts(s *result.Metrics, ours Ours, cachedTokens int) (findings []result.Finding) {
	if s == nil {
		return nil
	}
	if other := otherTraffic(s, ours); other != (result.Traffic{}) {
		findings = append(findings, result.Finding{Kind: result.OtherTraffic, Traffic: other})
	}
	counted := s.Server == "vllm" || s.Server == "sglang" // a gauge's hits may be those of an earlier load
	if counted && cachedTokens == 0 && s.Resets == 0 && s.PrefixHitRate != nil && *s.PrefixHitRate >= fewestHits {
		preemptions := int(lo.FromPtrOr(s.Preemptions, -1)) // if it does not count them
		findings = append(findings, result.Finding{Kind: result.UnreportedHits, Name: s.Server, Value: *s.PrefixHitRate, Count: preemptions})
	}
	return append(findings, uneven(s, ours.Done.Sessions)...)
}

func otherTraffic(s *result.Metrics, ours Ours) (other result.Traffic) {
	// What was left over from an earlier load may stay in the gauges, or be credited to the counters later.
	leftOver := s.Before
	if s.BusyBefore {
		leftOver, other.Before = 0, s.Before
	}
	other.InFlight = excess(s.Crowd, ours.PeakInFlight, float64(ours.Failed)+leftOver+1)
	probes := 2 + float64(s.Elapsed.Duration()/probeGap)
	if s.Resets == 0 {
		other.Requests = excess(lo.FromPtr(s.Requests), ours.Requests, leftOver+probes)
	}
	if s.Resets == 0 && leftOver == 0 {
		other.Tokens = excess(lo.FromPtr(s.OutputTokens), ours.OutputTokens, spareTokens*(float64(ours.Requests)+probes))
	}
	return other
}

// excess returns both counts if the server's is too high even with some to spare, and otherwise zero.
func excess(server float64, ours int, spare float64) result.Excess {
	if ours > 0 && server > margin*float64(ours)+spare {
		return result.Excess{Server: server, Ours: ours}
	}
	return result.Excess{}
}
