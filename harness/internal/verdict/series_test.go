package verdict

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func TestALongSeriesKeepsSevenDigitsAndItsOrder(t *testing.T) {
	t.Parallel()
	var long longSeries
	var exact result.Series
	random := rand.New(rand.NewPCG(1, 1))
	for range 2*seriesBlock + 7 {
		v := record.Millis(100 * random.ExpFloat64())
		long.Add(v)
		long.Add(record.Absent)
		exact.Add(v)
	}
	all := long.all()
	assert.Len(t, all, len(exact))
	assert.InEpsilon(t, float64(exact[seriesBlock]), float64(all[seriesBlock]), 1e-7)
	assert.InEpsilon(t, float64(exact.Spread().P99), float64(long.Spread().P99), 1e-7)
}
