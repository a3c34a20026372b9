package judge

import "github.com/slobench/slobench/harness/internal/record"

// Replies holds the figures of unstreamed requests, which have no TTFT or TPOT.
type Replies struct {
	// EndToEndRate is the median of each reply's tokens over its whole request.
	// It includes prefill, so it is not the speed of decoding.
	EndToEndRate float64 `json:"end_to_end_tokens_per_second"`

	// Means of what the server says of itself; 0 if it says nothing.
	PrefillRate float64       `json:"server_prefill_tokens_per_second,omitempty"`
	DecodeRate  float64       `json:"server_decode_tokens_per_second,omitempty"`
	DecodeTime  record.Millis `json:"server_decode_ms,omitempty"`

	ReasoningOnly int `json:"reasoning_only,omitempty"` // replies without answer text
}

type replyTally struct {
	endToEnd, prefill, decode, decodeTime Series // the first three in tokens a second
	reasoningOnly                         int
}

func (t *replyTally) add(r *record.Request) {
	if r.TTFT.Present() {
		return
	}
	t.endToEnd.Add(record.Millis(perSecond(r.OutputTokens, r.E2E)))
	t.prefill.Add(record.Millis(perSecond(r.ServerPrefillTokens, r.ServerPrefill)))
	t.decode.Add(record.Millis(perSecond(r.ServerDecodeTokens, r.ServerDecode)))
	t.decodeTime.Add(r.ServerDecode)
	t.reasoningOnly += count(!r.Answer.Present())
}

func (t *replyTally) replies() *Replies {
	if len(t.endToEnd) == 0 {
		return nil
	}
	return &Replies{
		EndToEndRate:  float64(t.endToEnd.Spread().P50),
		PrefillRate:   float64(t.prefill.Spread().Mean),
		DecodeRate:    float64(t.decode.Spread().Mean),
		DecodeTime:    t.decodeTime.Spread().Mean,
		ReasoningOnly: t.reasoningOnly,
	}
}
