package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

func reviewOf(t *testing.T, base, next bf.File, thresholds string) (findings, error) {
	var limits bf.Thresholds
	require.NoError(t, limits.UnmarshalText([]byte(thresholds)))
	benchmarks, err := match([]bf.File{base}, next, false)
	if err != nil {
		return findings{}, err
	}
	return review(limits, benchmarks, []bf.File{base, next})
}

func TestACollapsedFigureIsRefused(t *testing.T) {
	t.Parallel()
	some, zeros := steady(1), repeat(0, 10)
	for _, tc := range []struct {
		name, unit string
		better     bf.Direction
		base, next []float64
		thresholds string
		want       string
	}{
		{"Go's time", "sec/op", 0, some, zeros, "", `"sec/op" of "S" fell to 0 in the new run`},
		{"in one trial", bf.TPOTP50, 0, some, append(steady(1), 0), "", "fell to 0"},
		{"below zero", bf.TTFTP95, 0, some, repeat(-1, 10), "", "fell to -1"},
		{"a declared time", "p99-ms", bf.Lower, some, zeros, "", "p99-ms=off"},
		{"a speed in the baseline", bf.DecodeRate, 0, zeros, some, "", "is 0 in the baseline"},
		{"switched off", "gc-sec/op", bf.Lower, some, zeros, "gc-sec/op=off", ""},
		{"allocations", "allocs/op", 0, some, zeros, "", ""},
		{"bytes", "B/op", 0, some, zeros, "", ""},
		{"stalls", bf.StallP95, 0, some, zeros, "", ""},
		{"a deviation", "itl-std-sec", bf.Lower, some, zeros, "", ""},
		{"goodput recovers", bf.Goodput, 0, zeros, some, "", ""},
		{"a speed falls, which fails", bf.OutputRate, 0, some, zeros, "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			base := declared(file(tc.unit, tc.base), bf.Unit{Name: tc.unit, Better: tc.better})
			if _, err := reviewOf(t, base, file(tc.unit, tc.next), tc.thresholds); tc.want == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, tc.want)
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
	const differ = "the baseline and the new run differ in "
	for _, tc := range []struct {
		name       string
		base, next bf.File
		caveats    []string
		doubted    bool
	}{
		{"the same", gpus("8"), gpus("8"), nil, false},
		{"other GPUs", gpus("8"), gpus("4"), []string{differ + `gpus: "8" against "4"`}, false},
		{"not recorded", plain, under(gpus("4"), bf.Sent, "S", "seed", "2"), nil, false},
		{"each config by itself", swapped("1", "2"), swapped("2", "1"), []string{differ + `gpus: "1" against "2"`, differ + `gpus: "2" against "1"`}, false},
		{"a benchmark named otherwise than its suite", ownName(gpus("8")), ownName(gpus("4")), []string{differ + `gpus: "8" against "4"`}, false},
		{"another processor", configured(plain, "cpu", "a b"), configured(plain, "cpu", "c"), []string{differ + `cpu: "a b" against "c"`}, false},
		{"a time that the baseline lacks", plain, with(plain, bf.TTFTP50, steady(1)...), []string{"the baseline has no ttft-p50, so that was not compared"}, false},
		{"too good", plain, file(bf.TPOTP50, steady(1e-6)), []string{`tpot-p50 of "S" is over 100 times better, so check that it still does the work`}, false},
		{"a little shorter", stating(4, 32, 32), stating(4, 31, 31),
			[]string{`the replies of "S" have a mean of 32 tokens in the baseline and 31 in the new run`}, false},
		{"much shorter, perhaps by chance", stating(4, 32), stating(4, 8),
			[]string{`the replies of "S" have a mean of 32 tokens in the baseline and 8 in the new run`}, true},
		{"shorter beside a failure", stating(64, 32, 32, 32, 32), with(stating(64, 28, 28), bf.Failures, 1),
			[]string{`the replies of "S" have a mean of 32 tokens in the baseline and 28 in the new run`}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			found, err := reviewOf(t, tc.base, tc.next, "")
			require.NoError(t, err)
			assert.Equal(t, tc.caveats, found.caveats)
			assert.Equal(t, tc.doubted, found.doubt != "")
		})
	}
	_, err := reviewOf(t, under(plain, bf.Sent, "S", "seed", "1"), under(plain, bf.Sent, "S", "seed", "2"), "")
	assert.ErrorContains(t, err, `were sent other requests in "S", as they differ in seed: "1" against "2"`)
}
