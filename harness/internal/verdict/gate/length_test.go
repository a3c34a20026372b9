package gate

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

// trialsOf returns a live trial of S for each length, with the figures that the length gives.
func trialsOf(figures func(length float64) map[string]float64, lengths ...float64) bf.File {
	f := bf.File{Config: []bf.Pair{{Key: bf.KeyEndpoint, Value: "live"}}}
	for i, length := range lengths {
		r := bf.Result{Name: "S", Values: []bf.Value{{Value: 0.02 + float64(i)*1e-6, Unit: bf.TPOTP50}}}
		for unit, value := range figures(length) {
			r.Values = append(r.Values, bf.Value{Value: value, Unit: unit})
		}
		f.Results = append(f.Results, r)
	}
	return f
}

// stating gives trials of so many replies that state their length.
func stating(replies float64, lengths ...float64) bf.File {
	return trialsOf(func(length float64) map[string]float64 {
		return map[string]float64{bf.ReplyLength: length, bf.Replies: replies}
	}, lengths...)
}

func streamedRates(length float64) map[string]float64 {
	return map[string]float64{bf.OutputRate: 3 * length, bf.RequestRate: 3}
}

func unstreamedRates(length float64) map[string]float64 {
	return map[string]float64{bf.EndToEndRate: 50, bf.E2EP50: length / 50}
}

// matchOne checks the lengths of two models.
func matchOne(base, next bf.File) error {
	benchmarks, err := match([]bf.File{configured(base, bf.KeyModel, "a")}, configured(next, bf.KeyModel, "b"), true)
	if err != nil {
		return err
	}
	return benchmarks[0].checkLengths()
}

func TestLengthsMustAgree(t *testing.T) {
	t.Parallel()
	long, short := repeat(32, 10), repeat(8, 10)
	foreign := func(lengths []float64) bf.File { return bf.File{Results: trialsOf(streamedRates, lengths...).Results} }
	for _, tc := range []struct {
		name       string
		base, next bf.File
		means      []string // of the sides, if they are refused
	}{
		{"cut short", stating(4, long...), stating(4, short...), []string{"32", "8"}},
		{"longer", stating(4, short...), stating(4, long...), []string{"8", "32"}},
		{"after one trial", stating(4, long...), stating(4, 8), []string{"32", "8"}},
		{"after one large trial a side", stating(100, 200), stating(100, 20), []string{"200", "20"}},
		{"cut at varying places", stating(4, long[:4]...), stating(4, 8, 12, 6, 14), []string{"32", "10"}},
		{"a tenth shorter", stating(64, long...), stating(64, repeat(29, 10)...), []string{"32", "29"}},
		{"a baseline with rates only", trialsOf(streamedRates, long...), stating(4, short...), []string{"32", "8"}},
		{"unstreamed, with rates only", trialsOf(unstreamedRates, long...), trialsOf(unstreamedRates, short...), []string{"32", "8"}},
		{"within the tolerance", stating(1000, long...), stating(1000, repeat(31, 10)...), nil},
		{"one small trial a side", stating(4, 32), stating(4, 8), nil},
		{"one reply runs on in each of two trials", stating(4, 16, 16), stating(4, 76, 76), nil},
		{"one reply of four ends at once", stating(4, long...), stating(4, 24.25), nil},
		{"failures are the finding", stating(4, long...), with(stating(4, short...), bf.Failures, 3), nil},
		{"another benchmark's rates", foreign(long), foreign(short), nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if err := matchOne(tc.base, tc.next); tc.means == nil {
				assert.NoError(t, err)
			} else {
				require.ErrorIs(t, err, ErrUnequalWork)
				assert.Equal(t, tc.means, regexp.MustCompile(`\d+`).FindAllString(err.Error(), -1))
			}
		})
	}
}

// A gate compares the lengths after every trial.
func TestChanceInLengthsIsNotRefused(t *testing.T) {
	t.Parallel()
	const gates, trials = 100, 12
	rng := rand.New(rand.NewPCG(1, 1))
	either := func(chance, rare, usual float64) func() float64 {
		return func() float64 {
			if rng.Float64() < chance {
				return rare
			}
			return usual
		}
	}
	for _, tc := range []struct {
		name  string
		reply func() float64
	}{
		{"exponential", func() float64 { return 1 + 30*rng.ExpFloat64() }},
		{"uniform", func() float64 { return 1 + 31*rng.Float64() }},
		{"some end at once", either(0.2, 2, 32)},
		{"a few end at once", either(0.02, 1, 32)},
		{"a few run on", either(0.05, 256, 16)},
	} {
		refused := 0
		for i := range gates {
			replies := []int{4, 4, 16, 64}[i%4]
			var sides [2][]float64
			var err error
			for n := 0; n < trials && err == nil; n++ {
				for side := range sides {
					sum := 0.0
					for range replies {
						sum += tc.reply()
					}
					sides[side] = append(sides[side], sum/float64(replies))
				}
				err = matchOne(stating(float64(replies), sides[0]...), stating(float64(replies), sides[1]...))
			}
			if err != nil {
				refused++
			}
		}
		t.Logf("%s: %d of %d refused", tc.name, refused, gates)
		assert.LessOrEqual(t, refused, gates/100, tc.name)
	}
}
