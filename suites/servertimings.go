package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// ServerTimings reports the server's own prefill and decode speed beside the
// client's figure. It needs llama.cpp or Ollama, and fails if a reply is unusable.
func ServerTimings(b *testing.B) {
	harness.Open(b, harness.ServerTimings).Bench(b, harness.Load{Concurrency: 1})
}
