// These simulations share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package capacity_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/internal/study"
)

// ladderTime returns the endpoint time of a ladder in 5% steps from a tenth of the capacity.
// The ladder is given every advantage: all rungs last the shortest time that, on this very server,
// passes 5% under the capacity and does not pass 5% over it in 9 runs of 10, and it stops at the capacity.
func ladderTime(m server, truth float64) (total float64) {
	accurate := func(seconds float64) bool {
		wrong := 0
		for seed := uint64(0); seed < 10 && wrong < 2; seed++ {
			under, held, _ := rung(m, even(), 0.95*truth, seconds, seed)
			over, overHeld, _ := rung(m, even(), 1.05*truth, seconds, seed)
			if !under || held != result.KeptUp || over && overHeld == result.KeptUp {
				wrong++
			}
		}
		return wrong < 2
	}
	seconds := m.service
	for !accurate(seconds) {
		seconds *= 1.2
	}
	for rate := truth / 10; rate < 1.05*truth; rate *= 1.05 {
		_, _, elapsed := rung(m, even(), rate, seconds, 0)
		total += elapsed
	}
	return total
}

func TestStudyTwentyServersBeatTheLadder(t *testing.T) {
	t.Parallel()
	slots := []int{1, 2, 1, 4, 3, 8, 2, 16, 6, 12, 8, 32, 5, 24, 64, 16, 48, 128, 100, 256}
	for i, n := range slots[:study.Size(8, 20)] {
		truth := 0.3 * math.Pow(500/0.3, float64(i)/19)
		m := server{slots: n, spread: []float64{0, 0.1, 0.3}[i%3]}
		if i%4 == 3 {
			m.slowdown = 1 / float64(n)
		}
		m.service = float64(n) / truth / (1 + m.slowdown*float64(n-1))
		m.maxWait = max(1.256, 3*m.service)
		t.Run(fmt.Sprintf("%.3g a second", truth), func(t *testing.T) {
			t.Parallel()
			if m.spread > 0.1 { // chance queues then cost enough to put the capacity under saturation
				truth = longRun(m, even(), 20_000)
			}
			got := find(t, capacity.Options{Regular: true, Budget: 4 * time.Hour}, m.runner(even(), uint64(i)))
			share := got.Elapsed.Seconds() / ladderTime(m, truth)
			t.Logf("off by %+.1f%% in %.0f s, %.2f of the ladder's time", 100*(got.Rate/truth-1), got.Elapsed.Seconds(), share)
			assert.InEpsilon(t, truth, got.Rate, 0.05)
			assert.LessOrEqual(t, share, 0.25)
		})
	}
}

func TestStudyPoissonWithinAnHour(t *testing.T) {
	t.Parallel()
	want := longRun(twenty(), poisson(), 300_000)
	var rates, times []float64
	within, runs := 0, study.Size(10, 100)
	for seed := range uint64(runs) {
		got := find(t, capacity.Options{Budget: time.Hour}, twenty().runner(poisson(), seed))
		rates, times = append(rates, got.Rate), append(times, got.Elapsed.Seconds())
		if math.Abs(got.Rate/want-1) <= 0.05 {
			within++
		}
	}
	slices.Sort(times)
	t.Logf("%d of %d within 5%% of %.2f/s: %.2f to %.2f, median time %.0f s",
		within, runs, want, slices.Min(rates), slices.Max(rates), times[runs/2])
	assert.GreaterOrEqual(t, within, runs*9/10)
}

func TestStudyAccuracyOnOtherServers(t *testing.T) {
	t.Parallel()
	batching := server{slots: 256, service: 1, slowdown: 0.05, maxWait: 1, maxStretch: 2}
	varied := batching
	varied.spread = 0.7
	for _, row := range []struct {
		name     string
		server   server
		arrivals arrivals
		options  capacity.Options
		error    float64       // that 9 runs of 10 stay within
		within   time.Duration // that every run ends in
	}{
		{"twenty a second", twenty(), even(), capacity.Options{Regular: true}, 0.05, 30 * time.Second},
		{"with jitter", server{slots: 8, service: 0.4, maxWait: 1.256, spread: 0.01, jitter: 0.005}, even(), capacity.Options{Regular: true},
			0.05, 45 * time.Second},
		{"noisy service", server{slots: 8, service: 0.4, maxWait: 1.256, spread: 0.5}, even(), capacity.Options{Regular: true}, 0.05,
			5 * time.Minute},
		{"small budget", server{slots: 8, service: 0.16, maxWait: 1, spread: 0.02, jitter: 0.003}, even(),
			capacity.Options{Regular: true, Budget: 15 * time.Second}, 0.05, 15 * time.Second},
		{"small budget with Poisson", server{slots: 8, service: 0.16, maxWait: 1}, poisson(), capacity.Options{Budget: 15 * time.Second}, 0.05,
			15 * time.Second},
		{"slow", server{slots: 2, service: 6, maxWait: 5}, even(), capacity.Options{Regular: true}, 0.1, 5 * time.Minute},
		{"TPOT limits a batch", batching, even(), capacity.Options{Regular: true}, 0.05, 5 * time.Minute},
		{"TPOT limits a varied batch", varied, poisson(), capacity.Options{Budget: time.Hour}, 0.07, time.Hour},
		{"refuses overload", server{slots: 8, service: 0.4, refuses: true}, even(), capacity.Options{Regular: true}, 0.05, 5 * time.Minute},
		{"refuses bursts", server{slots: 8, service: 0.4, refuses: true}, poisson(), capacity.Options{Budget: time.Hour}, 0.07, time.Hour},
		{"thrashes", server{slots: 8, service: 0.4, maxWait: 1.256, thrash: true}, even(), capacity.Options{Regular: true}, 0.05,
			5 * time.Minute},
		{"no request may wait", server{slots: 1, service: 0.05, maxWait: 0.001}, poisson(), capacity.Options{Budget: 4 * time.Hour}, 0.3,
			4 * time.Hour},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			want := longRun(row.server, row.arrivals, 20_000)
			var errs []float64
			var longest time.Duration
			runs := study.Size(4, 20)
			for seed := range uint64(runs) {
				got := find(t, row.options, row.server.runner(row.arrivals, seed))
				errs, longest = append(errs, math.Abs(got.Rate/want-1)), max(longest, got.Elapsed)
			}
			slices.Sort(errs)
			most := runs * 9 / 10
			t.Logf("%s: capacity %.3g/s, error %.1f%% in %d of %d and %.1f%% at worst, in up to %.0f s",
				row.name, want, 100*errs[most-1], most, runs, 100*errs[runs-1], longest.Seconds())
			assert.LessOrEqual(t, errs[most-1], row.error)
			assert.LessOrEqual(t, longest, row.within)
		})
	}
}
