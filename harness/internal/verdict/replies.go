package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

type replyTally struct {
	endToEnd, prefill, decode, decodeTime result.Series // the first three in tokens a second
	reasoningOnly                         int
}

func (t *replyTally) add(r *record.Request) {
	if r.TTFT.Present() || r.Inputs > 0 {
		return
	}
	t.endToEnd.Add(record.Millis(perSecond(r.OutputTokens, r.E2E)))
	if status, _ := r.CheckTimings(); status == record.OK {
		t.prefill.Add(record.Millis(perSecond(r.ServerPrefillTokens, r.ServerPrefill)))
		t.decode.Add(record.Millis(perSecond(r.ServerDecodeTokens, r.ServerDecode)))
		t.decodeTime.Add(r.ServerDecode)
	}
	t.reasoningOnly += count(!r.Answer.Present())
}

func (t *replyTally) replies() *result.Replies {
	if len(t.endToEnd) == 0 {
		return nil
	}
	return &result.Replies{
		EndToEndRate:  float64(t.endToEnd.Spread().P50),
		PrefillRate:   float64(t.prefill.Spread().Mean.Or(0)),
		DecodeRate:    float64(t.decode.Spread().Mean.Or(0)),
		DecodeTime:    t.decodeTime.Spread().Mean.Or(0),
		ReasoningOnly: t.reasoningOnly,
	}
}

// releasedTally judges the successful requests by the first release's formula for TPOT.
type releasedTally struct {
	tpot   result.Series
	passed int
}

func (t *releasedTally) add(r *record.Request, bounds slo.Bounds) {
	old := *r
	old.TPOT = r.TPOTAsReleased()
	t.tpot.Add(old.TPOT)
	t.passed += count(Met(&old, bounds))
}

// differing returns the figures, unless they are within 1% of today's.
func (t *releasedTally) differing(s *result.Summary) *result.AsReleased {
	old := result.AsReleased{TPOT: t.tpot.Spread(), Passed: t.passed}
	if old.Passed == s.Tiers[0].Passed && !(max(s.TPOT.P50/old.TPOT.P50, s.TPOT.P95/old.TPOT.P95, s.TPOT.P99/old.TPOT.P99) > 1.01) {
		return nil
	}
	return &old
}
