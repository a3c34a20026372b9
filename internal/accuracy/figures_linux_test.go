package accuracy

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// A figure is one cell of the table, and a metric of the benchmark. NaN is absent.
type figure struct {
	unit, format string
	value        float64
}

// unseenStall is the longest delay that slobench's doubt figures may miss, in milliseconds.
const unseenStall = 3

// compare sets a client's account against the server's log.
func compare(b *testing.B, a account, truth iter.Seq[sim.Entry], ld load, floor time.Duration) []figure {
	var ttftErrors, tpotErrors, lates, arrivals []float64
	var origin time.Time
	unadmitted := 0.0
	for e := range truth {
		if a.claims != nil {
			c, measured := a.claims[a.index(e.RequestID)]
			if !measured {
				continue // a probe, or warm-up
			}
			off := c.ttft - millis(e.TTFT())
			ttftErrors = append(ttftErrors, math.Abs(off))
			tpotErrors = append(tpotErrors, 100*math.Abs(c.tpot/millis(e.TPOT())-1))
			if math.Abs(off) > c.doubt+unseenStall {
				unadmitted++
			}
		}
		require.Equal(b, ld.output, e.OutputTokens)
		if origin.IsZero() {
			origin = e.Arrived
		}
		lates, arrivals = append(lates, millis(e.Late)), append(arrivals, e.Arrived.Sub(origin).Seconds())
	}
	require.Len(b, lates, ld.requests)

	rate, times := math.NaN(), math.NaN()
	if ld.rate > 0 {
		rate = float64(ld.requests-1) / (slices.Max(arrivals) - slices.Min(arrivals))
	}
	if floor > 0 {
		times = float64(a.cpu-a.startUp) / float64(floor)
	}
	if a.claims == nil {
		unadmitted = math.NaN()
	}
	return []figure{
		{"ttft-err-p50-ms", "%.2f", quantile(ttftErrors, 0.5)},
		{"ttft-err-p99-ms", "%.2f", quantile(ttftErrors, 0.99)},
		{"unflagged", "%.0f", unadmitted},
		{"tpot-err-p99-%", "%.2f", quantile(tpotErrors, 0.99)},
		{"lag-p99-ms", "%.1f", quantile(a.lags, 0.99)},
		{"req/s", "%.1f", rate},
		{"cpu-µs/token", "%.1f", 1000 * millis(a.cpu-a.startUp) / float64(ld.requests*ld.output)},
		{"x-floor", "%.2f", times},
		{"peak-MB", "%.0f", a.memory},
		{"sim-late-p50-ms", "%.0f", quantile(lates, 0.5)},
		{"sim-late-p99-ms", "%.0f", quantile(lates, 0.99)},
	}
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// quantile sorts values and returns the one of the nearest rank, or NaN if there is none.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[int(math.Ceil(q*float64(len(values))))-1]
}

// A table gathers the rows of sub-benchmarks, which all have the same figures.
type table struct{ rows []string }

// add also reports the figures as b's metrics.
func (t *table) add(b *testing.B, figures []figure, remark string) {
	_, name, _ := strings.Cut(b.Name(), "/")
	head, row := []string{""}, []string{name}
	b.ReportMetric(0, "ns/op") // the length of a load says nothing
	for _, f := range figures {
		cell := "-"
		if !math.IsNaN(f.value) {
			cell = fmt.Sprintf(f.format, f.value)
			b.ReportMetric(f.value, f.unit)
		}
		head, row = append(head, f.unit), append(row, cell)
	}
	if len(t.rows) == 0 {
		t.rows = []string{strings.Join(append(head, "\n"), "\t")}
	}
	t.rows = append(t.rows, strings.Join(append(row, remark+"\n"), "\t"))
}

func (t *table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "\n", strings.Join(t.rows, ""))
	_ = w.Flush() // a builder takes everything
	return text.String()
}
