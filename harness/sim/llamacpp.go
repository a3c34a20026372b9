package sim

import (
	"cmp"
	"slices"
	"time"
)

// llamaCpp encodes replies on /completion as llama.cpp does.
type llamaCpp struct{ *job }

type llamaChunk struct {
	Index   int      `json:"index"`
	Content string   `json:"content"`
	Tokens  []uint32 `json:"tokens"`
	Stop    bool     `json:"stop"`

	Scored []scoredToken `json:"completion_probabilities,omitempty"`
}

type llamaEnd struct {
	llamaChunk
	Model           string       `json:"model"`
	TokensPredicted int          `json:"tokens_predicted"`
	TokensEvaluated int          `json:"tokens_evaluated"`
	Truncated       bool         `json:"truncated"`
	StopType        string       `json:"stop_type"`
	Timings         llamaTimings `json:"timings"`
}

type llamaTimings struct {
	CacheN             int     `json:"cache_n"`
	PromptN            int     `json:"prompt_n"`
	PromptMS           float64 `json:"prompt_ms"`
	PromptPerSecond    float64 `json:"prompt_per_second"`
	PredictedN         int     `json:"predicted_n"`
	PredictedMS        float64 `json:"predicted_ms"`
	PredictedPerSecond float64 `json:"predicted_per_second"`
}

func (llamaCpp) opening() []byte { return nil }

func (l llamaCpp) tokens(from, n int, _ bool) []byte {
	ids := slices.Repeat(tokenize(l.word), n)
	return event(encode(llamaChunk{Content: l.text(from, n), Tokens: ids, Scored: l.scored(n)}))
}

func (l llamaCpp) trailer(r result) []byte { return event(l.end(r, "")) }

func (llamaCpp) failure(e *apiError) []byte { return event(e.body()) }

func (l llamaCpp) whole(r result) []byte { return l.end(r, l.text(0, r.sent)) }

// end keeps llama.cpp's flaw, so that clients meet it here too: the decode
// rate divides all n tokens by the time of the last n-1.
func (l llamaCpp) end(r result, text string) []byte {
	prefill, decode := max(r.prefill, time.Microsecond), max(r.decode, time.Microsecond)
	end := llamaEnd{
		llamaChunk:      llamaChunk{Content: text, Tokens: []uint32{}, Stop: true},
		Model:           l.Model,
		TokensPredicted: r.output,
		TokensEvaluated: r.prompt,
		StopType:        cmp.Or(map[string]string{finishLength: "limit", finishStop: "eos"}[l.finish], l.finish),
		Timings: llamaTimings{
			CacheN:             r.cached,
			PromptN:            r.prompt - r.cached,
			PromptMS:           float64(prefill) / float64(time.Millisecond),
			PromptPerSecond:    float64(r.prompt-r.cached) / prefill.Seconds(),
			PredictedN:         r.output,
			PredictedMS:        float64(decode) / float64(time.Millisecond),
			PredictedPerSecond: float64(r.output) / decode.Seconds(),
		},
	}
	if text != "" {
		end.Scored = l.scored(r.sent)
	}
	return encode(end)
}
