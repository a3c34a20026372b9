package verdict_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestASessionLastsFromItsFirstTurnUntilItsLast(t *testing.T) {
	tally := verdict.NewTally(verdict.Terms{SLO: slo.SLO{Limits: slo.Limits{slo.E2E: {Base: time.Second}}, PassRate: 0.5}})
	turn := func(index, turn int, due, took record.Millis, status record.Status) {
		r := record.New()
		r.Index, r.Turn, r.Status, r.Due, r.Wait, r.E2E, r.End = index, turn, status, due, 10, took, took
		tally.Add(&r)
	}
	turn(0, 2, 3000, 490, record.OK) // records come in any order
	turn(0, 1, 500, 100, record.OK)
	turn(1, 1, 1000, 1500, record.OK) // too slow
	turn(1, 2, 5900, 90, record.OK)
	turn(2, 1, 0, 5, record.HTTPError)
	turn(2, 2, 15, 0, record.Abandoned)
	turn(3, 0, 0, 50, record.OK) // no conversation

	s := tally.Summary().Sessions
	require.NotNil(t, s)
	times := result.Spread{Mean: 4000, P50: 4000, P95: 4900, P99: 4980, Max: 5000}
	assert.Equal(t, result.Sessions{Count: 3, Failed: 1, Passed: 1, Turns: 6, Time: times}, *s)
}
