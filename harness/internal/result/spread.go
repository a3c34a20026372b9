package result

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Spread describes one latency over the requests that have it. With no such
// request, every figure is absent.
type Spread struct {
	Mean record.Millis `json:"mean"`
	P50  record.Millis `json:"p50"`
	P95  record.Millis `json:"p95"`
	P99  record.Millis `json:"p99"`
	Max  record.Millis `json:"max"`
}

// Series collects values for exact percentiles. The zero value is empty.
type Series []record.Millis

// Add appends v, unless it is absent.
func (s *Series) Add(v record.Millis) {
	if v.Present() {
		*s = append(*s, v)
	}
}

// Spread sorts s and describes it.
func (s Series) Spread() Spread {
	if len(s) == 0 {
		return Spread{record.Absent, record.Absent, record.Absent, record.Absent, record.Absent}
	}
	slices.Sort(s)
	return Spread{lo.Mean(s), s.at(0.5), s.at(0.95), s.at(0.99), s[len(s)-1]}
}

// at interpolates linearly between the two nearest ranks, as NumPy does by default.
func (s Series) at(q float64) record.Millis {
	rank, between := math.Modf(q * float64(len(s)-1))
	low := s[int(rank)]
	high := s[min(int(rank)+1, len(s)-1)]
	return low + (high-low)*record.Millis(between)
}
