package verdict_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// soaked judges an hour of one request a second, each of which is changed for its part of the hour.
func soaked(memory *result.Memory, change func(r *record.Request, part, chance float64)) *result.Summary {
	asked := settings.Phase{Soak: true}
	asked.Duration = time.Hour
	l := &result.Load{State: result.Completed, Spec: result.Spec{Phase: result.Place(asked, 0, 0)}, Memory: memory}
	scenario, random := verdict.NewScenario(&result.Run{Configs: []*result.Config{{}}}, []*result.Load{l}), rand.New(rand.NewPCG(1, 1))
	for i := range 3600 {
		r := record.New()
		r.Status, r.Index, r.Due, r.InputTokens, r.OutputTokens = record.OK, i, record.Millis(1000*i), 100, 10
		r.TTFT, r.TPOT, r.E2E, r.End = 100, 10, 190, 190
		change(&r, float64(i)/3600, random.Float64())
		r.TTFT *= record.Millis(math.Exp(0.2 * random.NormFloat64()))
		r.E2E = (r.TTFT + 9*r.TPOT).Or(r.E2E)
		scenario.Add(&r)
	}
	scenario.Conclude()
	return l.Summary
}

func TestASoakComparesEachRequestWithItsLike(t *testing.T) {
	t.Parallel()
	shifts := map[string]func(*record.Request, float64, float64){
		"classes": func(r *record.Request, part, chance float64) {
			if chance < part {
				r.Class, r.TTFT, r.TPOT = "slow", 900, 30
			}
		},
		"lengths": func(r *record.Request, part, chance float64) {
			r.InputTokens = int(100 * math.Pow(2, 4*chance+2*part))
			r.TTFT = record.Millis(r.InputTokens)
		},
		"replies": func(r *record.Request, part, chance float64) {
			r.OutputTokens = int(10 * math.Pow(2, 4*chance+2*part))
			r.TTFT, r.TPOT, r.E2E = record.Absent, record.Absent, record.Millis(10*r.OutputTokens)
		},
	}
	for name, shift := range shifts {
		assert.Empty(t, soaked(nil, shift).Breaches, name)
		s := soaked(nil, func(r *record.Request, part, chance float64) {
			shift(r, part, chance)
			r.TTFT, r.E2E = r.TTFT*record.Millis(1+part), r.E2E*record.Millis(1+part)
		})
		require.Len(t, s.Breaches, 1, name)
		assert.Equal(t, result.SteadyGrowth, s.Breaches[0].Kind, name)
		assert.InEpsilon(t, 1/1.5, s.Breaches[0].Value/s.Breaches[0].Against, 0.25, name)
	}
}

func TestASoakJudgesTheShapeOfItsMemory(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		gigabytes func(hours float64) float64 // NaN where it was not read
		want      result.Kind
	}{
		"slowing":          {func(t float64) float64 { return 2 - math.Exp(-2*t) }, result.GrowthSlowing},
		"one long tooth":   {func(t float64) float64 { return 1 + math.Mod(t+0.3, 0.7) }, result.GrowthUnclear},
		"barely":           {func(t float64) float64 { return 1 + t/100 }, result.GrowthUnclear},
		"under a sawtooth": {func(t float64) float64 { return 1 + t/10 + 2*math.Mod(t, 0.15) }, result.GrowthUnclear},
		"a late leak":      {func(t float64) float64 { return max(1, 0.6+t) }, result.SteadyGrowth},
		"a known cache":    {func(t float64) float64 { return 1 + t/5 }, result.CacheMayFill},
		"never read":       {func(float64) float64 { return math.NaN() }, result.SoakSparse},
		"read at first":    {func(t float64) float64 { return 1 + 0*math.Sqrt(0.6-t) }, result.SoakSparse},
	} {
		memory := &result.Memory{Cache: 0.3e9}
		for i := range result.PhaseSteps {
			if v := c.gigabytes(float64(i) / result.PhaseSteps); !math.IsNaN(v) {
				memory.Points = append(memory.Points, result.MemoryPoint{At: record.Millis(15_000 * i), Bytes: 1e9 * v})
			}
		}
		s := soaked(memory, func(*record.Request, float64, float64) {})
		require.Len(t, s.Breaches, 1, name)
		assert.Equal(t, c.want, s.Breaches[0].Kind, name)
	}
}

func TestALeakThatEndedTheServerLateInASoakDoesNotPass(t *testing.T) {
	t.Parallel()
	for restart, want := range map[int][]result.Finding{0: nil, 200: {{Kind: result.SoakRestarted, Count: 1}}} {
		memory := new(result.Memory)
		for i := range result.PhaseSteps {
			point := result.MemoryPoint{At: record.Millis(15_000*i + 1), Bytes: 1e9, Restarted: i == restart}
			if i < restart && i > restart-3 {
				point.Bytes *= 9
			}
			memory.Points = append(memory.Points, point)
		}
		assert.Equal(t, want, soaked(memory, func(*record.Request, float64, float64) {}).Breaches)
	}
}
