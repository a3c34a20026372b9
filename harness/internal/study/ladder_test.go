package study_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/study"
)

func TestLadderEndsAfterTwoHopelessRatesInARow(t *testing.T) {
	var l study.Ladder
	l.Add(1, true)
	l.Add(1, true)
	assert.False(t, l.Beyond(2), "two trials of one rate are one rate")
	l.Add(2, false)
	l.Add(4, true)
	assert.False(t, l.Beyond(8), "a good rate came between")
	l.Add(8, true)
	assert.True(t, l.Beyond(16))
	assert.False(t, l.Beyond(2), "a lower rate is still worth trying")
}
