package session_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/study"
)

// A shape is what a server of 1 GB holds beyond that, in GB, after some part of an hour. It is asked in order of time.
type shape func(hours float64) float64

type shapeKind struct {
	name string
	draw func(*rand.Rand) shape
}

func between(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func linearCache(r *rand.Rand) shape {
	size, full := between(r, 0.05, 4), 0.02+0.73*r.Float64()
	return func(t float64) float64 { return size * min(1, t/full) }
}

func exponentialCache(r *rand.Rand) shape {
	size, pace := between(r, 0.05, 2), between(r, 0.01, 0.12)
	return func(t float64) float64 { return size * (1 - math.Exp(-t/pace)) }
}

func sawtooth(r *rand.Rand) shape {
	size, period, start := between(r, 0.02, 0.5), between(r, 10, 600)/3600, r.Float64()
	return func(t float64) float64 { return size * math.Mod(start+t/period, 1) }
}

func steps(r *rand.Rand) shape {
	first, second, size, other := r.Float64(), 1.5*r.Float64(), between(r, 0.01, 0.5), between(r, 0.01, 0.5)
	return func(t float64) float64 { return size*min(1, math.Floor(t/first)) + other*min(1, math.Floor(t/second)) }
}

func slowNoise(r *rand.Rand) shape {
	size, memory, value, last := between(r, 0.001, 0.02), between(r, 1, 5)/60, r.NormFloat64(), 0.0
	return func(t float64) float64 {
		kept := math.Exp((last - t) / memory)
		value, last = kept*value+math.Sqrt(1-kept*kept)*r.NormFloat64(), t
		return size * (value + 5)
	}
}

func creep(r *rand.Rand) shape { return leak(0.004 * r.Float64()) }

func leak(perHour float64) shape { return func(t float64) float64 { return perHour * t } }

func together(draws ...func(*rand.Rand) shape) func(*rand.Rand) shape {
	return func(r *rand.Rand) shape {
		var parts []shape
		for _, draw := range draws {
			parts = append(parts, draw(r))
		}
		return func(t float64) (sum float64) {
			for _, part := range parts {
				sum += part(t)
			}
			return sum
		}
	}
}

var healthyShapes = []shapeKind{
	{"creep", creep}, {"linear cache", linearCache}, {"exponential cache", exponentialCache}, {"sawtooth", sawtooth}, {"steps", steps},
	{"noise", slowNoise}, {"cache, noise", together(linearCache, slowNoise)},
	{"all", together(exponentialCache, sawtooth, steps, slowNoise)},
}

// judgeShape judges an hour's soak on its memory alone, and reports whether it would have been stopped at some time.
func judgeShape(s shape, random *rand.Rand) (l *result.Load, stopped bool) {
	l = &result.Load{State: result.Completed, Memory: new(result.Memory)}
	l.Phase = result.Place(phase("soak", 1, time.Hour, soak), 0, 0)
	scenario := verdict.NewScenario(&result.Run{Configs: []*result.Config{{}}}, []*result.Load{l})
	var looked record.Millis
	for at := record.Millis(0); at < l.Phase.To; at += record.Millis(2500 + 5000*random.Float64()) {
		l.Memory.Add(l.Phase, at, 1e9*(1+s(at.Duration().Hours()))+1e5*random.NormFloat64(), false)
		if at > looked+2*l.Phase.Step() {
			looked, stopped = at, stopped || scenario.Lost(0, at, 0)
		}
	}
	scenario.Conclude()
	return l, stopped
}

type outcomes map[result.Outcome]int

func (o outcomes) share(outcome result.Outcome) float64 {
	return float64(o[outcome]) / float64(o[result.Passed]+o[result.Undecided]+o[result.Failed])
}

func (o outcomes) String() string {
	return fmt.Sprintf("%5.1f%% failed, %5.1f%% undecided", 100*o.share(result.Failed), 100*o.share(result.Undecided))
}

func countShapes(draw func(*rand.Rand) shape) outcomes {
	counts := outcomes{}
	for seed := range study.Size(50, 200) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		l, stopped := judgeShape(draw(random), random)
		if stopped {
			counts[result.Failed]++
		} else {
			counts[result.OutcomeOf(l.Summary.Breaches)]++
		}
	}
	return counts
}

func TestStudyShapesOfMemory(t *testing.T) {
	long(t)
	t.Parallel()
	for _, kind := range healthyShapes {
		counts := countShapes(kind.draw)
		t.Logf("%-18s healthy:    %v", kind.name, counts)
		assert.LessOrEqual(t, counts.share(result.Failed), 0.02, kind.name)
		assert.LessOrEqual(t, counts.share(result.Undecided), 0.25, kind.name)
		for _, size := range study.Size([]float64{1}, []float64{0.03, 0.1, 0.3, 1}) {
			counts := countShapes(together(kind.draw, func(*rand.Rand) shape { return leak(size) }))
			t.Logf("%-18s %4.0f MB/h: %v", kind.name, 1000*size, counts)
			assert.True(t, size < 0.1 || counts.share(result.Passed) <= 0.07, kind.name)
			if size == 1 {
				assert.LessOrEqual(t, counts.share(result.Passed), 0.05, kind.name)
				assert.GreaterOrEqual(t, counts.share(result.Failed), 0.6, kind.name)
			}
		}
	}
	for _, n := range []float64{4, 8, 20, 60} {
		counts := countShapes(func(r *rand.Rand) shape {
			at, taken := r.ExpFloat64()/n, 0.0
			return func(t float64) float64 {
				for ; at < t; at += (0.5 + r.Float64()) / n {
					taken++
				}
				return 0.2 * taken / n
			}
		})
		t.Logf("200 MB/h in %2.0f steps: %v", n, counts)
		assert.True(t, n < 20 || counts.share(result.Failed) > 0.8)
	}
	counts := countShapes(func(r *rand.Rand) shape {
		size, pace := between(r, 0.2, 4), between(r, 0.2, 1)
		return together(func(*rand.Rand) shape { return func(t float64) float64 { return size * (1 - math.Exp(-t/pace)) } }, slowNoise)(r)
	})
	t.Logf("a cache that is still filling, with noise: %v", counts)
	assert.LessOrEqual(t, counts.share(result.Failed), 0.1)
}

// reporting makes the simulator's metrics show some memory, of 1 to 9 GB, in place of its own.
func (r *rig) reporting(s shape) {
	var mu sync.Mutex
	start := time.Now()
	r.wrap = func(conn net.Conn) net.Conn {
		return rewritingConn{conn, func(data []byte) {
			const name = "\nprocess_resident_memory_bytes "
			if i := bytes.Index(data, []byte(name)); i >= 0 {
				mu.Lock()
				defer mu.Unlock()
				copy(data[i+len(name):], fmt.Sprintf("%.0f", 1e9*(1+s(time.Since(start).Hours()))))
			}
		}}
	}
}

type rewritingConn struct {
	net.Conn
	rewrite func([]byte)
}

func (c rewritingConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.rewrite(data[:n])
	return n, err
}

// Each seed is a whole session of an hour, with a mix of lengths, on one slot that is from a third to 95% busy.
func TestStudyHealthySoaks(t *testing.T) {
	long(t)
	var mu sync.Mutex
	counts, kinds := outcomes{}, map[string]int{}
	t.Run("seeds", func(t *testing.T) {
		for seed := range study.Size(2, 200) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 2))
				const rate = 0.25
				each := time.Duration((0.33 + 0.62*random.Float64()) / rate * float64(time.Second))
				inBubble(t, sim.Config{TTFT: each / 3, TPOT: each / 3, Slots: 1}, func(r *rig) {
					r.reporting(healthyShapes[(seed+6)%len(healthyShapes)].draw(random))
					j := r.play([]settings.Phase{phase("soak", rate, time.Hour, soak)}, cheaply(
						"INPUT_TOKENS=uniform:8:64", "OUTPUT_TOKENS=uniform:2:4", "TTFT_SLO=10m", "TPOT_SLO=10s", fmt.Sprint("SEED=", seed),
					)...)
					mu.Lock()
					defer mu.Unlock()
					counts[j.Outcome]++
					for _, f := range j.Problems {
						kinds[f.Name+" "+string(f.Kind)]++
					}
				})
			})
		}
	})
	t.Logf("%v: %v", counts, kinds)
	assert.LessOrEqual(t, counts.share(result.Failed), 0.02)
}
