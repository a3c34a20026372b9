package gate

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

func TestIncidentsAreComparedByTheirDifference(t *testing.T) {
	for _, tc := range []struct {
		unit       string
		base, next float64
		want       result.Kind
	}{
		{bf.Outage, 0, 0, result.WithinThreshold},
		{bf.Outage, 0, 8, result.Regressed},
		{bf.Outage, 8, 0, result.Improved},
		{bf.Outage, 0.3, 0.5, result.WithinThreshold},
		{bf.Outage, 0.3, 0, result.WithinThreshold},
		{bf.Recovery, 0, 0.9, result.WithinThreshold},
		{bf.Recovery, 60, 65, result.WithinThreshold},
		{bf.Recovery, 60, 80, result.Regressed},
		{bf.Cut, 0, 0, result.WithinThreshold},
		{bf.Cut, 0, 12, result.Regressed},
		{bf.Cut, 9, 13, result.WithinThreshold},
		{bf.Lost, 0, 0.8, result.WithinThreshold},
		{bf.Lost, 10, 14, result.WithinThreshold},
		{bf.Lost, 0, 20, result.Regressed},
		{bf.Leak, 0, 0, result.WithinThreshold},
		{bf.Leak, 0, 5e7, result.Regressed},
	} {
		for _, trials := range []int{1, 5} {
			t.Run(fmt.Sprint(tc, trials), func(t *testing.T) {
				v, err := compare(t, file(tc.unit, repeat(tc.base, trials)), file(tc.unit, repeat(tc.next, trials)), "")
				require.NoError(t, err)
				assert.Equal(t, tc.want, v.Why.Kind)
				assert.False(t, v.Comparisons[0].Relative)
			})
		}
		t.Run(fmt.Sprint(tc, "trend"), func(t *testing.T) {
			v, err := trendOf(t, nightsOf(tc.unit, append(repeat(tc.base, 6), repeat(tc.next, 3)...)), "")
			require.NoError(t, err)
			assert.Equal(t, result.Finding{Kind: tc.want}.Effect(), v.Outcome)
		})
	}
}

func TestAnIncidentInOneTrialOfFiveIsNoPass(t *testing.T) {
	v, err := compare(t, file(bf.Outage, repeat(0, 5)), file(bf.Outage, []float64{0, 0, 8, 0, 0}), "")
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, v.Outcome)
}

func TestIncidentsAgainstSeveralStoredRuns(t *testing.T) {
	base := []bf.File{file(bf.Cut, []float64{0}), file(bf.Cut, []float64{0}), file(bf.Cut, []float64{0})}
	for cut, want := range map[float64]result.Outcome{0: result.Passed, 1: result.Undecided, 3: result.Failed, 12: result.Failed} {
		v, err := Compare(base, file(bf.Cut, []float64{cut}), Options{})
		require.NoError(t, err)
		assert.Equal(t, want, v.Outcome, cut)
	}
}

func TestIdenticalBuildsRarelyFailOnTheStreamsThatAKillCuts(t *testing.T) {
	for _, mean := range []float64{0.3, 1.5, 4, 20} {
		for _, runs := range []int{1, 3} {
			open, failed := distuv.Poisson{Lambda: mean, Src: rand.NewPCG(1, 2)}, 0
			run := func(int) bf.File { return file(bf.Cut, []float64{open.Rand()}) }
			for range 500 {
				v, err := Compare(lo.Times(runs, run), run(0), Options{})
				require.NoError(t, err)
				failed += lo.Ternary(v.Outcome == result.Failed, 1, 0)
			}
			assert.LessOrEqual(t, failed, 10, "%v streams, %d baselines", mean, runs)
		}
	}
}

func TestAScenarioThatFailedEarlyFailsTheGate(t *testing.T) {
	phase := func(name string) bf.File {
		return configured(named(file(bf.Outage, []float64{0}), name), bf.KeyWorkload, name)
	}
	v, err := compare(t, joined(phase("soak"), phase("after")), ended(phase("soak"), "failed", result.SteadyGrowth), "")
	require.NoError(t, err)
	assert.Equal(t, result.Failed, v.Outcome)
}
