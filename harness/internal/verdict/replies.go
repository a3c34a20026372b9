package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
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
