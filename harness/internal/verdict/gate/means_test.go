package gate

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

// restarted gives each trial of f a start of its own.
func restarted(f bf.File) bf.File {
	for i := range f.Results {
		f.Results[i].Start = i + 1
	}
	return f
}

// The figures are those of Student's sleep data, whose paired t is 4.0621 with 9 degrees of freedom.
func TestMeansAreStudentsTest(t *testing.T) {
	t.Parallel()
	base := []float64{.7, -1.6, -.2, -1.2, -.1, 3.4, 3.7, .8, 0, 2}
	next := []float64{1.9, .8, 1.1, .1, -.1, 4.4, 5.5, 1.6, 4.6, 3.4}
	for paired, want := range map[bool]struct{ twoSidedP, low, high float64 }{true: {.002833, .7001, 2.4599},
		false: {.07919, -.2039, 3.3639}} {
		m := newMeans(bf.Unit{Better: bf.Lower}, slices.Collect(slices.Chunk(base, 1)), slices.Collect(slices.Chunk(next, 1)), paired)
		p, worse := m.test()
		low, high := m.interval(.05)
		assert.True(t, worse)
		assert.InEpsilon(t, want.twoSidedP/2, p, .001)
		assert.InDeltaSlice(t, []float64{1.58, want.low, want.high}, []float64{m.shift(), low, high}, .0001)
	}
}

func TestTheRunIsTheSample(t *testing.T) {
	t.Parallel()
	nights := func(centers ...float64) (files []bf.File) {
		for _, center := range centers {
			files = append(files, file(bf.TPOTP50, steady(center)))
		}
		return files
	}
	restarts := restarted(file(bf.TPOTP50, []float64{1, 1.002, .998, 1.001}))
	dated := restarts
	dated.Comments = []bf.Pair{{Key: bf.KeyDate, Value: "2026-01-01T00:00:00Z"}}
	stalls := nights(1, 1.001, .999)
	stalls[2] = with(stalls[2], bf.StallP95, steady(1)...)
	for _, tc := range []struct {
		name      string
		base      []bf.File
		next      bf.File
		want      result.Kind
		blindSpot []result.Kind
	}{
		{"a night like some before", nights(1, 1.08, .95, .97, 1.01), nights(1.07)[0], result.NotSignificant, nil},
		{"a night unlike any", nights(1, 1.01, .99, 1.005), nights(1.2)[0], result.Regressed, nil},
		{"steady nights", nights(1, 1.01, .99, 1.005), nights(1.002)[0], result.WithinThreshold, nil},
		{"two nights are pooled", nights(1, 1.01), nights(1.2)[0], result.Regressed, []result.Kind{result.FewStoredRuns}},
		{"starts within one file", []bf.File{restarts}, nights(1.2)[0], result.Regressed, nil},
		{"starts of one day", []bf.File{dated}, nights(1.2)[0], result.Regressed, []result.Kind{result.StoredAtOnce}},
		{"a run that ends twice as slow", nights(1, 1.01, .99, 1.005), file(bf.TPOTP50, append(repeat(1, 6), 2, 2, 2, 2)),
			result.NotSignificant, nil},
		{"one hiccup after perfect runs", []bf.File{restarted(file(bf.PassRatio, repeat(1, 5)))}, file(bf.PassRatio, append(repeat(1, 9), .75)),
			result.NotSignificant, nil},
		{"a drop after perfect runs", []bf.File{restarted(file(bf.PassRatio, repeat(1, 5)))}, file(bf.PassRatio, around(.9, .01, 10)),
			result.Regressed, nil},
		{"a metric that one run has", stalls, with(nights(1.002)[0], bf.StallP95, steady(1)...), result.TooFewSamples, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v, err := Compare(tc.base, tc.next, Options{})
			require.NoError(t, err)
			assert.Equal(t, tc.want, v.Why.Kind)
			assert.Equal(t, tc.blindSpot, kinds(v.Limits))
		})
	}
	for want, next := range map[float64]bf.File{.199: nights(1.2)[0], .318: file(bf.TPOTP50, append(repeat(1, 6), 2, 2, 2, 2))} {
		v, err := Compare(nights(1, 1.01, .99, 1.005), next, Options{})
		require.NoError(t, err)
		assert.InDelta(t, want, v.Comparisons[0].Change, .0005)
		assert.Equal(t, []int{4, 1}, []int{v.Comparisons[0].BaseStarts, v.Comparisons[0].NewStarts})
	}
}

func TestTheSamplesThatItAsksForDecide(t *testing.T) {
	t.Parallel()
	for center, want := range map[float64]result.Outcome{1: result.Passed, 1.08: result.Failed} {
		gate := func(runs int) result.Gate {
			v, err := Compare([]bf.File{restarted(file(bf.TPOTP50, around(1, .2, runs)))}, restarted(file(bf.TPOTP50, around(center, .2, runs))),
				Options{})
			require.NoError(t, err)
			return v
		}
		v := gate(5)
		require.Equal(t, result.Undecided, v.Outcome)
		assert.Equal(t, want, gate(v.TrialsNeeded).Outcome)
		assert.Equal(t, result.Undecided, gate(v.TrialsNeeded/2).Outcome)
	}
}

func TestTheReasonReadsTrue(t *testing.T) {
	t.Parallel()
	// The medians fall from 10 to 9.5, although most new trials are slower than most old ones.
	v, err := compare(t, file(bf.TPOTP50, []float64{5, 5.1, 5.2, 10, 10.1, 10.2, 10.3}),
		file(bf.TPOTP50, []float64{9.2, 9.3, 9.4, 9.5, 15, 15.1, 15.2}), "")
	require.NoError(t, err)
	assert.InDelta(t, .43, v.Comparisons[0].Change, 1e-9)
	assert.InDelta(t, 14.3, v.Comparisons[0].ShownNew(), 1e-9)
	assert.Equal(t, 9.5, v.Comparisons[0].New)

	base, next := joined(named(file(bf.TPOTP50, around(1, .5, 10)), "A", "B")), named(file(bf.TPOTP50, around(1.06, .5, 10)), "A")
	next.Append(named(file(bf.TPOTP50, around(1.22, .5, 10)), "B"))
	v, err = compare(t, base, next, "")
	require.NoError(t, err)
	assert.Equal(t, "B", v.Decider().Benchmark)
	assert.Greater(t, v.TrialsNeeded, v.Decider().TrialsNeeded)
	assert.Equal(t, v.Comparisons[0].TrialsNeeded, v.TrialsNeeded)
}
