package verdict

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A limiter takes a request at a time in seconds, and returns what remains.
type limiter func(at float64) float64

func tokenBucket(size, perSecond float64) limiter {
	left, last := size, 0.0
	return func(at float64) float64 {
		left, last = min(size, left+(at-last)*perSecond), at
		if left >= 1 {
			left--
		}
		return math.Floor(left)
	}
}

func fixedWindow(size, seconds, firstReset float64) limiter {
	left := size
	return func(at float64) float64 {
		for ; at >= firstReset; firstReset += seconds {
			left = size
		}
		left = max(0, left-1)
		return left
	}
}

func slidingWindow(size, seconds float64) limiter {
	var times []float64
	return func(at float64) float64 {
		times = append(times, at)
		for times[0] < at-seconds {
			times = times[1:]
		}
		return size - float64(len(times))
	}
}

// allowanceAfter tallies Poisson arrivals in a random order. Their clock is a few milliseconds off the limiter's.
func allowanceAfter(seed uint64, take limiter, rate, seconds float64) *result.Finding {
	random := rand.New(rand.NewPCG(seed, 1))
	var records []record.Request
	for at := 0.0; at < seconds; at += random.ExpFloat64() / rate {
		allowance := &record.Allowance{"requests": take(at), "level": 7}
		records = append(records, record.Request{Due: record.Millis(1000 * at), Wait: record.Millis(5 * random.Float64()), Allowance: allowance})
	}
	var tally allowanceTally
	tally.add(&record.Request{Status: record.Refused})
	for _, i := range random.Perm(len(records)) {
		tally.add(&records[i])
	}
	return tally.emptying()
}

func TestWhichAllowancesAreEmptying(t *testing.T) {
	bucket := func() limiter { return tokenBucket(1200, 20) }
	for name, tc := range map[string]struct {
		limiter       func() limiter
		rate, seconds float64
		least, most   int // of 100 loads
	}{
		"a bucket far over its rate":      {bucket, 37, 10, 98, 100},
		"a bucket a little over its rate": {bucket, 23, 60, 95, 100},
		"a bucket a little under it":      {bucket, 18, 30, 0, 2},
		"a bucket far under it":           {bucket, 5, 30, 0, 0},
		"a day's quota that is too small": {func() limiter { return tokenBucket(14400, 0) }, 1, 30, 100, 100},
		"a quota that outlasts a day":     {func() limiter { return tokenBucket(1e7, 0) }, 20, 30, 0, 0},
		"a window that was reset":         {func() limiter { return fixedWindow(1200, 60, 20) }, 15, 50, 0, 0},
		"a window that will not last":     {func() limiter { return fixedWindow(1200, 60, 10) }, 37, 30, 100, 100},
		"short windows":                   {func() limiter { return fixedWindow(200, 5, 2) }, 20, 30, 0, 0},
		"a sliding window that is level":  {func() limiter { return slidingWindow(1200, 60) }, 15, 120, 0, 2},
	} {
		found := 0
		for seed := range uint64(100) {
			found += count(allowanceAfter(seed, tc.limiter(), tc.rate, tc.seconds) != nil)
		}
		assert.GreaterOrEqual(t, found, tc.least, name)
		assert.LessOrEqual(t, found, tc.most, name)
	}
	assert.Nil(t, new(allowanceTally).emptying())
}

func TestAnEmptyingAllowanceSaysHowLongItWouldLast(t *testing.T) {
	var tally allowanceTally
	for i := range 101 {
		allowance := &record.Allowance{"requests": float64(1200 - i), "tokens": float64(30000 - 100*i)}
		tally.add(&record.Request{Due: record.Millis(100 * i), Allowance: allowance})
	}
	f := tally.emptying()
	require.NotNil(t, f)
	assert.Equal(t, result.Undecided, f.Effect())
	assert.Equal(t, "tokens", f.Name)
	assert.InDeltaSlice(t, []float64{20000, 1000, 20}, []float64{f.Value, f.Against, f.Latency.Seconds()}, 1e-6)
}
