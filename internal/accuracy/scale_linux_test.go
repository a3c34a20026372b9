package accuracy

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// BenchmarkScaleStreams holds 10,000 streams open, at a pace that one core can serve.
func BenchmarkScaleStreams(b *testing.B) {
	l := newLab(b)
	var results table
	b.Run("streams=10000", func(b *testing.B) {
		ld := load{requests: 20_000, concurrency: 10_000, input: 128, output: 32, settings: []string{"TTFT_SLO=10s", "TPOT_SLO=1s"}}
		s := l.serve(b, false, "--ttft=2s", "--tpot=400ms", "--log", truthFile)
		a := l.runSlobench(b, s, ld)
		truth := slices.Collect(s.truth(b))
		results.add(b, append(compare(b, a, slices.Values(truth), ld, 0), figure{"open", "%.0f", float64(mostOpen(truth))}), a.verdict)
	})
	fmt.Println(&results)
}

// mostOpen returns the most requests that the server had at once.
func mostOpen(truth []sim.Entry) (most int) {
	var starts, ends []time.Time
	for _, e := range truth {
		starts, ends = append(starts, e.Arrived), append(ends, e.LastToken)
	}
	slices.SortFunc(starts, time.Time.Compare)
	slices.SortFunc(ends, time.Time.Compare)
	for i, start := range starts {
		ended, _ := slices.BinarySearchFunc(ends, start, time.Time.Compare)
		most = max(most, i+1-ended)
	}
	return most
}

// BenchmarkScaleRequests sets a run of a million short requests against one of
// 100,000. The cost is the whole program's, with every file that it writes at the end.
func BenchmarkScaleRequests(b *testing.B) {
	l := newLab(b)
	var results table
	for _, shape := range []struct {
		name  string
		files []string
		load
	}{
		{"closed", []string{"report.html"}, load{concurrency: 64, input: 16, output: 2}},
		{"sweep", []string{"report.html", "surface.json"}, load{rate: 4000, input: 16, output: 2}},
	} {
		first := math.NaN()
		for i, requests := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/requests=%d", shape.name, requests), func(b *testing.B) {
				ld := shape.load
				ld.requests = requests
				cmd, dir := l.suiteFor(b, l.serve(b, false, "--ttft=1ms", "--tpot=1ms", "--no-prefix-cache"), ld)
				c := l.run(b, cmd, nil, passed, failed, undecided)
				for _, name := range shape.files {
					require.FileExists(b, filepath.Join(dir, name))
				}
				each := 1000 * millis(c.cpu) / float64(requests)
				if i == 0 {
					first = each
				}
				results.add(b, []figure{
					{"wall-µs/request", "%.0f", 1000 * millis(c.wall) / float64(requests)},
					{"cpu-µs/request", "%.0f", each},
					{"x-100k", "%.2f", each / first},
					{"peak-MB", "%.0f", c.memory},
				}, verdict(b, dir, ld))
			})
		}
	}
	fmt.Println(&results)
}

// BenchmarkScaleImages sends an image of 1 MB with each request, 32 at once, and requires that this takes under 300 MB.
func BenchmarkScaleImages(b *testing.B) {
	l := newLab(b)
	var results table
	b.Run("images=1000", func(b *testing.B) {
		ld := load{requests: 1000, concurrency: 32, input: 128, output: 32,
			settings: []string{"IMAGES=1", "IMAGE_SIZE=1024x1024", "TTFT_SLO=10s", "TPOT_SLO=1s"}}
		a := l.runSlobench(b, l.serve(b, false, "--ttft=400ms", "--tpot=20ms"), ld)
		results.add(b, []figure{
			{"cpu-ms/request", "%.1f", millis(a.cpu) / float64(ld.requests)},
			{"lag-p50-ms", "%.1f", quantile(a.lags, 0.5)},
			{"lag-p99-ms", "%.1f", quantile(a.lags, 0.99)},
			{"peak-MB", "%.0f", a.memory},
		}, a.verdict)
		require.Less(b, a.memory, 300.0)
	})
	fmt.Println(&results)
}

// BenchmarkScaleTrace starts to replay a long trace, and interrupts that once a row has been answered.
func BenchmarkScaleTrace(b *testing.B) {
	l := newLab(b)
	var results table
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			s := l.serve(b, false, "--ttft=1ms", "--log", truthFile)
			cmd, dir := l.suite(b, s, "Replay", "TRACE="+writeTrace(b, rows))
			interrupt := sync.OnceFunc(func() { require.NoError(b, cmd.Process.Signal(os.Interrupt)) })
			start := time.Now()
			c := l.run(b, cmd, func() {
				if records, _ := os.ReadFile(filepath.Join(dir, "requests.jsonl")); bytes.Contains(records, []byte(`"warmup":false`)) {
					interrupt()
				}
			}, undecided)
			truth := slices.Collect(s.truth(b))
			first := slices.IndexFunc(truth, func(e sim.Entry) bool { return slobenchIndex(e.RequestID) == 0 })
			require.NotEqual(b, -1, first, "the first row was never sent")
			results.add(b, []figure{
				{"first-send-s", "%.2f", truth[first].Arrived.Sub(start).Seconds()},
				{"peak-MB", "%.0f", c.memory},
			}, "")
		})
	}
	fmt.Println(&results)
}

// writeTrace returns a file in Mooncake's format, the costliest to read: ten
// rows a second, whose prompts of about 8,000 tokens name each block of 512.
func writeTrace(b *testing.B, rows int) string {
	f, err := os.Create(filepath.Join(b.TempDir(), "trace.jsonl"))
	require.NoError(b, err)
	out, random, block := bufio.NewWriter(f), rand.New(rand.NewPCG(1, 1)), 0
	for row := range rows {
		input := 1 + random.IntN(16_000)
		fmt.Fprintf(out, `{"timestamp": %d, "input_length": %d, "output_length": %d, "hash_ids": [0`, 100*row, input, 1+random.IntN(400))
		for range (input - 1) / 512 {
			block++
			fmt.Fprint(out, ", ", block)
		}
		fmt.Fprintln(out, "]}")
	}
	require.NoError(b, out.Flush())
	require.NoError(b, f.Close())
	return f.Name()
}
