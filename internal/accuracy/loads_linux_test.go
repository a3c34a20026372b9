package accuracy

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkScaleLoads sets a run of 10,000 loads against one of 1,000.
// Each load is one request, so that keeping the results is most of the cost.
// Serving is a benchmark, which opens its run once. Concurrency is a test, which opens it again for each repetition.
func BenchmarkScaleLoads(b *testing.B) {
	l := newLab(b)
	var results table
	for _, suite := range []string{"Serving", "Concurrency"} {
		first := math.NaN()
		for i, loads := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/loads=%d", suite, loads), func(b *testing.B) {
				cmd, dir := l.suite(b, l.serve(b, false, "--ttft=1ms", "--tpot=1ms"), suite,
					"CONCURRENCY=1", "REQUESTS=1", "WARMUP=0", "INPUT_TOKENS=16", "OUTPUT_TOKENS=2", "OUTPUT_CHECK=0", "TTFT_SLO=10s", "TPOT_SLO=1s")
				cmd.Args = append(cmd.Args, "--count", fmt.Sprint(loads))
				c := l.run(b, cmd, nil, passed)
				require.Len(b, readJSON[struct{ Loads []struct{} }](b, filepath.Join(dir, "run.json")).Loads, loads)
				each := millis(c.cpu) / float64(loads)
				if i == 0 {
					first = each
				}
				results.add(b, []figure{
					{"cpu-ms/load", "%.2f", each},
					{"x-1k", "%.2f", each / first},
					{"peak-MB", "%.0f", c.memory},
				}, "")
			})
		}
	}
	fmt.Println(&results)
}
