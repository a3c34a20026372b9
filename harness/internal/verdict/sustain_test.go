package verdict_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// queueModel is a load on a modelled server. Times are in ms.
type queueModel struct {
	arrival  string // even if empty
	rate     float64
	requests int // 64 if 0
	slots    int
	service  float64 // mean
	spread   float64 // its coefficient of variation, lognormal
	slowdown float64 // if set, all requests run at once and each stretches the others by this share
	jitter   float64 // mean of an exponential delay on each reply
	hiccup   float64 // length of one freeze, at a random time
}

func (m queueModel) run(tb testing.TB, seed uint64) (due, finished []float64) {
	tb.Helper()
	var arrival schedule.Arrival
	if m.arrival != "" {
		require.NoError(tb, arrival.UnmarshalText([]byte(m.arrival)))
	}
	if m.requests == 0 {
		m.requests = 64
	}
	random := rand.New(rand.NewPCG(seed, 7))
	sigma := math.Sqrt(math.Log1p(m.spread * m.spread))
	var work []float64
	for at := range arrival.Times(m.rate, seed) {
		due = append(due, at*1000)
		work = append(work, m.service*math.Exp(sigma*random.NormFloat64()-sigma*sigma/2))
		if len(due) == m.requests {
			break
		}
	}
	if m.slowdown > 0 {
		finished = m.batch(due, work)
	} else {
		finished = m.queue(due, work, random.Float64()*due[len(due)-1])
	}
	for i := range finished {
		finished[i] += m.jitter * random.ExpFloat64()
	}
	return due, finished
}

func (m queueModel) queue(due, work []float64, freezeAt float64) (finished []float64) {
	free := make([]float64, m.slots)
	for i := range due {
		slot := slices.Index(free, slices.Min(free))
		start := max(due[i], free[slot])
		free[slot] = start + work[i]
		if free[slot] > freezeAt && start < freezeAt+m.hiccup {
			free[slot] += freezeAt + m.hiccup - max(start, freezeAt)
		}
		finished = append(finished, free[slot])
	}
	return finished
}

func (m queueModel) batch(due, work []float64) []float64 {
	finished := make([]float64, len(due))
	var running []int
	for now, next := 0.0, 0; next < len(due) || len(running) > 0; {
		stretch, step := 1+m.slowdown*float64(len(running)-1), math.Inf(1)
		if next < len(due) {
			step = due[next] - now
		}
		for _, i := range running {
			step = min(step, work[i]*stretch)
		}
		now += step
		running = slices.DeleteFunc(running, func(i int) bool {
			work[i] -= step / stretch
			finished[i] = now
			return work[i] < 1e-6
		})
		if next < len(due) && due[next] <= now+1e-6 {
			running, next = append(running, next), next+1
		}
	}
	return finished
}

func TestSustainedVerdicts(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name string
		load queueModel
		want result.Sustain
	}{
		{"idle", queueModel{rate: 1, slots: 8, service: 400}, result.KeptUp},
		{"exactly full", queueModel{rate: 20, slots: 8, service: 400}, result.KeptUp},
		{"1% over", queueModel{rate: 20.2, slots: 8, service: 400, requests: 5000}, result.KeptUp},
		{"3% over", queueModel{rate: 20.6, slots: 8, service: 400, requests: 5000}, result.FellBehind},
		{"a cap of one", queueModel{rate: 10, slots: 1, service: 500}, result.FellBehind},
		{"a cap of one and 20 requests", queueModel{rate: 10, slots: 1, service: 500, requests: 20}, result.FellBehind},
		{"overload of a batch", queueModel{rate: 20, service: 200, slowdown: 0.4, requests: 200}, result.FellBehind},
		{"under three durations", queueModel{rate: 60, slots: 64, service: 400}, result.TooShort},
		{"too few", queueModel{rate: 1, slots: 8, service: 400, requests: 7}, result.TooShort},
		{"no time at all", queueModel{rate: 10, slots: 1}, result.KeptUp},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, row.want, verdict.Sustained(row.load.run(t, 1)))
		})
	}
}

func TestSustainedSeesThroughShortLoads(t *testing.T) {
	t.Parallel()
	for rate := 24.0; rate <= 34; rate += 0.25 {
		for seed := range uint64(20) {
			load := queueModel{rate: rate, slots: 8, service: 400, jitter: float64(seed) / 4}
			require.Equal(t, result.FellBehind, verdict.Sustained(load.run(t, seed)), "%+v", load)
		}
	}
}

func TestSustainedSeesAServerGiveWayLate(t *testing.T) {
	t.Parallel()
	due, finished := queueModel{rate: 10, slots: 8, service: 400, requests: 1000}.run(t, 1)
	for i := 600; i < len(due); i++ {
		finished[i] += 20 * float64(i-600)
	}
	assert.Equal(t, result.FellBehind, verdict.Sustained(due, finished))
}

func TestSustainedTakesAnyOrderAndChangesNothing(t *testing.T) {
	t.Parallel()
	due, finished := queueModel{rate: 24, slots: 8, service: 400}.run(t, 1)
	slices.Reverse(due)
	slices.Reverse(finished)
	before := slices.Concat(due, finished)
	assert.Equal(t, result.FellBehind, verdict.Sustained(due, finished))
	assert.Equal(t, before, slices.Concat(due, finished))
	assert.Equal(t, result.TooShort, verdict.Sustained(nil, nil))
	assert.Equal(t, result.TooShort, verdict.Sustained(make([]float64, 64), finished), "a single wave")
}

func TestSustainedByChance(t *testing.T) {
	t.Parallel()
	const runs = 1000
	for _, row := range []struct {
		name        string
		load        queueModel
		least, most int // verdicts of "no"
	}{
		{"Poisson at 50%", queueModel{arrival: "poisson", rate: 10, slots: 8, service: 400}, 0, 0},
		{"Poisson at 80%", queueModel{arrival: "poisson", rate: 16, slots: 8, service: 400}, 0, 1},
		{"Poisson at 95%", queueModel{arrival: "poisson", rate: 19, slots: 8, service: 400}, 0, 5},
		{"bursts at 80%", queueModel{arrival: "gamma:0.25", rate: 16, slots: 8, service: 400}, 0, 2},
		{"varied lengths at 90%", queueModel{rate: 18, slots: 8, service: 400, spread: 1}, 0, 2},
		{"varied lengths on one slot", queueModel{rate: 2, slots: 1, service: 400, spread: 1}, 0, 2},
		{"very varied lengths and no queue", queueModel{rate: 20, slots: 64, service: 600, spread: 3}, 0, 2},
		{"Poisson and varied lengths", queueModel{arrival: "poisson", rate: 16, slots: 8, service: 400, spread: 1}, 0, 2},
		{"batch at 50%", queueModel{rate: 5, service: 2000, slowdown: 0.05, spread: 0.05}, 0, 0},
		{"batch at 80%", queueModel{rate: 4, service: 1000, slowdown: 0.2, spread: 0.05}, 0, 0},
		{"batch with Poisson", queueModel{arrival: "poisson", rate: 4, service: 1000, slowdown: 0.2, spread: 0.5}, 0, 2},
		{"jitter on short requests", queueModel{rate: 1000, slots: 8, service: 1, jitter: 3}, 0, 0},
		{"hiccup", queueModel{rate: 10, slots: 8, service: 400, hiccup: 1500}, 0, 0},
		{"hiccup at 90%", queueModel{rate: 18, slots: 8, service: 400, hiccup: 500}, 0, 0},
		{"hiccup on short requests", queueModel{rate: 200, slots: 8, service: 5, hiccup: 200, jitter: 1}, 0, 0},
		{"overload: Poisson at 300%", queueModel{arrival: "poisson", rate: 15, slots: 2, service: 400}, 900, runs},
		{"overload: Poisson at 125%, long", queueModel{arrival: "poisson", rate: 25, slots: 8, service: 400, requests: 1000}, 950, runs},
		{"overload: varied lengths at 150%", queueModel{rate: 30, slots: 8, service: 400, spread: 0.3}, 900, runs},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			count := map[result.Sustain]int{}
			for seed := range uint64(runs) {
				count[verdict.Sustained(row.load.run(t, seed))]++
			}
			t.Log(row.name, count)
			assert.GreaterOrEqual(t, count[result.FellBehind], row.least)
			assert.LessOrEqual(t, count[result.FellBehind], row.most)
		})
	}
}

func BenchmarkSustained(b *testing.B) {
	due, finished := queueModel{arrival: "poisson", rate: 18, slots: 8, service: 400, spread: 0.5, requests: 1_000_000}.run(b, 1)
	b.ReportAllocs()
	for b.Loop() {
		verdict.Sustained(due, finished)
	}
}

func TestSustainedLetsABatchFill(t *testing.T) {
	t.Parallel()
	loads, wrong := 0, 0
	for _, busy := range []float64{0.3, 0.5, 0.7, 0.8, 0.9} {
		for batch := 2.0; batch < 30; batch *= 1.3 { // of requests that overlap even with no slowdown
			for _, requests := range []int{32, 64, 200} {
				for seed := range uint64(6) {
					load := queueModel{rate: batch, service: 1000, slowdown: busy / batch, spread: float64(seed) / 25, requests: requests}
					loads++
					if verdict.Sustained(load.run(t, seed)) == result.FellBehind {
						wrong++
						t.Logf("at %v of capacity: %+v", busy, load)
					}
				}
			}
		}
	}
	assert.Zero(t, wrong, "of %d loads", loads)
}
