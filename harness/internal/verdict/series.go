package verdict

import (
	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A longSeries is a [result.Series] that takes half the memory when it is long, and is never copied to grow.
// It keeps each full block of values to seven digits.
type longSeries struct {
	blocks [][]float32
	rest   result.Series
}

const seriesBlock = 1 << 16

// Add appends v, unless it is absent.
func (s *longSeries) Add(v record.Millis) {
	if s.rest.Add(v); len(s.rest) == seriesBlock {
		s.blocks = append(s.blocks, lo.Map(s.rest, func(v record.Millis, _ int) float32 { return float32(v) }))
		s.rest = s.rest[:0]
	}
}

// all returns the values in the order in which they were added.
func (s *longSeries) all() result.Series {
	all := make(result.Series, 0, len(s.blocks)*seriesBlock+len(s.rest))
	for _, block := range s.blocks {
		for _, v := range block {
			all = append(all, record.Millis(v))
		}
	}
	return append(all, s.rest...)
}

// Spread describes s.
func (s *longSeries) Spread() result.Spread { return s.all().Spread() }
