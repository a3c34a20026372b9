package verdict_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestEmbeddingsDoNotHideThatAMixWasNotStreamed(t *testing.T) {
	tally := verdict.NewTally(verdict.Terms{SLO: slo.SLO{Limits: slo.Limits{slo.TPOT: {Base: time.Second}}, PassRate: 0.95}})
	for i := range 20 {
		r := record.New()
		r.Index, r.Status, r.E2E, r.End, r.Inputs = i, record.OK, 100, 100, 8
		if i < 4 {
			r.Inputs, r.TTFT, r.AskedOutput, r.OutputTokens = 0, 100, 3, 3
		}
		tally.Add(&r)
	}
	s := tally.Summary()
	assert.Equal(t, result.Doubtful, s.Verdict)
	assert.Equal(t, []result.Finding{{Kind: result.SingleEvent, Count: 4, Name: "TPOT"}}, s.Doubts())
}

func TestAnUnsentRowLeavesALoadNonGenerative(t *testing.T) {
	tally := verdict.NewTally(verdict.Terms{SLO: slo.SLO{PassRate: 0.5}.ForNonGenerative()})
	sent, unsent := record.New(), record.New()
	sent.Status, sent.Inputs, sent.E2E, sent.End = record.OK, 3, 500, 500
	unsent.Index, unsent.Status = 1, record.OverContext
	tally.Add(&sent)
	tally.Add(&unsent)
	s := tally.Summary()
	assert.True(t, s.OnlyNonGenerative())
	assert.InDelta(t, 6, s.NonGenerative.InputRate, 0)
}
