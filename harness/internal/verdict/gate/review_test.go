package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

func reviewOf(t *testing.T, base, next bf.File, thresholds string) (l look, _ error) {
	var limits bf.Thresholds
	require.NoError(t, limits.UnmarshalText([]byte(thresholds)))
	benchmarks, err := match([]bf.File{base}, next, false)
	if err != nil {
		return l, err
	}
	err = l.review(limits, benchmarks, []bf.File{base, next})
	return l, err
}

func TestACollapsedFigureIsRefused(t *testing.T) {
	t.Parallel()
	some, zeros := steady(1), repeat(0, 10)
	for _, tc := range []struct {
		name, unit string
		better     bf.Direction
		base, next []float64
		thresholds string
		refused    bool
	}{
		{"Go's time", "sec/op", 0, some, zeros, "", true},
		{"in one trial", bf.TPOTP50, 0, some, append(steady(1), 0), "", true},
		{"below zero", bf.TTFTP95, 0, some, repeat(-1, 10), "", true},
		{"a declared time", "p99-ms", bf.Lower, some, zeros, "", true},
		{"a speed in the baseline", bf.DecodeRate, 0, zeros, some, "", true},
		{"switched off", "gc-sec/op", bf.Lower, some, zeros, "gc-sec/op=off", false},
		{"allocations", "allocs/op", 0, some, zeros, "", false},
		{"bytes", "B/op", 0, some, zeros, "", false},
		{"stalls", bf.StallP95, 0, some, zeros, "", false},
		{"a deviation", "itl-std-sec", bf.Lower, some, zeros, "", false},
		{"goodput recovers", bf.Goodput, 0, zeros, some, "", false},
		{"a speed falls, which fails", bf.OutputRate, 0, some, zeros, "", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			base := declared(file(tc.unit, tc.base), bf.Unit{Name: tc.unit, Better: tc.better})
			if _, err := reviewOf(t, base, file(tc.unit, tc.next), tc.thresholds); !tc.refused {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, ErrUnmeasured)
				assert.ErrorContains(t, err, bf.MetricName(tc.unit)+"=off")
			}
		})
	}
}

func TestFindings(t *testing.T) {
	t.Parallel()
	plain := file(bf.TPOTP50, steady(.02))
	under := func(f bf.File, kind bf.Condition, scope, key, value string) bf.File {
		f.Record(kind, scope, bf.Pair{Key: key, Value: value})
		return f
	}
	gpus := func(n string) bf.File { return under(plain, bf.Setup, "S", "gpus", n) }
	two := named(plain, "S/config=a/c=1", "S/config=b/c=1")
	swapped := func(a, b string) bf.File {
		return under(under(two, bf.Setup, "S/config=a", "gpus", a), bf.Setup, "S/config=b", "gpus", b)
	}
	ownName := func(f bf.File) bf.File { return configured(named(f, "Mine/c=1-8"), "pkg", "p") }
	type found = []result.Finding
	differ := func(key, base, next string) result.Finding {
		return result.Finding{Kind: result.SetupDiffers, Name: key, Was: base, Now: next}
	}
	shorter := func(tokens float64) found {
		return found{{Kind: result.LengthsDiffer, Load: "S", Name: reply.String(), Value: tokens, Against: 32}}
	}
	for _, tc := range []struct {
		name        string
		base, next  bf.File
		differences found
		doubted     bool
	}{
		{"the same", gpus("8"), gpus("8"), nil, false},
		{"other GPUs", gpus("8"), gpus("4"), found{differ("gpus", "8", "4")}, false},
		{"not recorded", plain, under(gpus("4"), bf.Sent, "S", "seed", "2"), nil, false},
		{"each config by itself", swapped("1", "2"), swapped("2", "1"), found{differ("gpus", "1", "2"), differ("gpus", "2", "1")}, false},
		{"a benchmark named otherwise than its suite", ownName(gpus("8")), ownName(gpus("4")), found{differ("gpus", "8", "4")}, false},
		{"another processor", configured(plain, "cpu", "a b"), configured(plain, "cpu", "c"), found{differ("cpu", "a b", "c")}, false},
		{"a time that the baseline lacks", plain, with(plain, bf.TTFTP50, steady(1)...), found{{Kind: result.NewMetric, Name: "ttft-p50"}},
			false},
		{"too good", plain, file(bf.TPOTP50, steady(1e-6)), found{{Kind: result.TooGood, Load: "S", Name: "tpot-p50", Value: 100}}, false},
		{"a little shorter", stating(4, 32, 32), stating(4, 31, 31), shorter(31), false},
		{"much shorter, perhaps by chance", stating(4, 32), stating(4, 8), shorter(8), true},
		{"shorter beside a failure", stating(64, 32, 32, 32, 32), with(stating(64, 28, 28), bf.Failures, 1), shorter(28), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := reviewOf(t, tc.base, tc.next, "")
			require.NoError(t, err)
			assert.Equal(t, tc.differences, got.differences)
			assert.Equal(t, tc.doubted, got.unlike.Kind == result.LengthsUnlike)
		})
	}
	_, err := reviewOf(t, under(plain, bf.Sent, "S", "seed", "1"), under(plain, bf.Sent, "S", "seed", "2"), "")
	assert.ErrorIs(t, err, ErrUnlike)
	assert.ErrorContains(t, err, "seed")
}

func TestAVerdictCarriesTheFindings(t *testing.T) {
	t.Parallel()
	f := file(bf.TPOTP50, steady(.02))
	v, err := compare(t, configured(f, "cpu", "a"), configured(f, "cpu", "b"), "")
	require.NoError(t, err)
	assert.Equal(t, result.Passed, v.Outcome)
	assert.Equal(t, []result.Kind{result.SetupDiffers}, kinds(v.Differences))

	v, err = compare(t, stating(4, around(32, .9, 10)...), stating(4, around(18, .9, 10)...), "")
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, v.Outcome)
	assert.Equal(t, result.LengthsUnlike, v.Why.Kind)

	_, err = compare(t, f, file(bf.TPOTP50, repeat(0, 10)), "")
	assert.ErrorIs(t, err, ErrUnmeasured)
}

func kinds(findings []result.Finding) (all []result.Kind) {
	for _, f := range findings {
		all = append(all, f.Kind)
	}
	return all
}
