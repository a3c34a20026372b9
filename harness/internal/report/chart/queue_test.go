package chart

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
)

func TestPreemptionsAreNotStatedAfterACounterReset(t *testing.T) {
	m := &result.Metrics{Samples: 5, Preemptions: new(4000.0)}
	assert.Len(t, serverNotes(m), 1)
	m.Resets = 1
	assert.Empty(t, serverNotes(m))
}
