package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Generation times one fixed chat prompt from end to end, unstreamed and one
// request at a time. It fails if a reply is unusable.
func Generation(b *testing.B) {
	harness.Open(b, harness.Generation).Bench(b, harness.Load{Concurrency: 1})
}
