package suites

import (
	"flag"
	"testing"

	"github.com/slobench/slobench/harness"
)

// Tune finds the config of a plan that sustains the most per GPU, and searches only those that may be it.
// It fails if no config holds the required rate. With no -run it is skipped, since Capacity then searches them all.
func Tune(t *testing.T) {
	if flag.Lookup("test.run").Value.String() == "" {
		t.Skip("ask for it with -run Tune")
	}
	harness.Open(t, harness.Tune).Tune(t)
}
