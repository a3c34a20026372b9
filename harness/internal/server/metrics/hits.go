package metrics

import (
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
)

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
