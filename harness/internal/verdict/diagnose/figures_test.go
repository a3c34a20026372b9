package diagnose

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func TestTheQueueTimeOfALoadThatGrewIsThatOfThePartThatCounts(t *testing.T) {
	t.Parallel()
	var e Evidence
	e.Counted, e.Metrics = result.Span{From: 20, To: 60}, &result.Metrics{Samples: 60, Waiting: &result.Gauge{Mean: 50}}
	e.Summary = &result.Summary{Requests: 40, AchievedRate: 2, Began: 10_500, Elapsed: 35_000}
	for second := range 60 {
		waiting := 70.0
		if second > 10 && second <= 30 {
			waiting = 6
		}
		e.Metrics.Points = append(e.Metrics.Points, result.Point{At: record.Millis(1000 * second), Waiting: &waiting})
	}
	assert.Equal(t, record.Millis(3000), e.queueTime())
}
