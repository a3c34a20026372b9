// Package prompt spells synthetic prompts as token ids or as words, at exact
// lengths and with no tokenizer: it learns what words cost from the server's own counts.
package prompt

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// draws returns a function that yields a segment's tokens as indexes below n.
func draws(seed uint64, n int) func() int {
	source, next := rand.NewPCG(seed, seed), seed%uint64(n)
	return func() int {
		drawn := next
		next, _ = bits.Mul64(source.Uint64(), uint64(n))
		return int(drawn)
	}
}

// Shorten returns segments with n tokens taken off their end, to make room for
// what the server adds. Each keeps its first token, which is what sets it apart.
func Shorten(segments []workload.Segment, n int) []workload.Segment {
	segments = slices.Clone(segments)
	for i := len(segments) - 1; i >= 0 && n > 0; i-- {
		cut := max(0, min(n, segments[i].Tokens-1))
		segments[i].Tokens -= cut
		n -= cut
	}
	return segments
}

// Tokens returns the length of segments.
func Tokens(segments []workload.Segment) int {
	return lo.SumBy(segments, func(s workload.Segment) int { return s.Tokens })
}

// IDs is a range of token ids that holds only ordinary tokens.
type IDs struct {
	first, count int
	Overhead     int // tokens that the server adds to a prompt of ids
}

// HighestID is the last that [SafeIDs] ever holds.
const HighestID = 29999

// SafeIDs returns the range for a vocabulary of the given size, or of a real model's if that is 0.
// Control and byte tokens sit at the two ends: up to some 1,300 at the start,
// and at the end past 30,000 in the smallest vocabularies in use.
func SafeIDs(vocabulary int) IDs {
	const first, end = 1500, HighestID + 1
	if vocabulary <= 0 || vocabulary > end {
		return IDs{first: first, count: end - first}
	}
	return IDs{first: vocabulary / 3, count: max(1, vocabulary/2)}
}

// Highest returns a segment of the highest id, which a server accepts if it accepts them all.
func (ids IDs) Highest() workload.Segment {
	return workload.Segment{Seed: uint64(ids.count - 1), Tokens: 1}
}

// Append appends segments to dst as a JSON array.
func (ids IDs) Append(dst []byte, segments []workload.Segment) []byte {
	dst = append(dst, '[')
	start := len(dst)
	for _, s := range segments {
		draw := draws(s.Seed, ids.count)
		for range s.Tokens {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			id := s.Seed
			if !s.Repeat {
				id = uint64(ids.first + draw())
			}
			dst = strconv.AppendUint(dst, id, 10)
		}
	}
	return append(dst, ']')
}

// Words is a list of words that each cost the same number of tokens.
type Words struct {
	list []string
	cost float64

	Overhead int  // tokens that the server adds to a text prompt of one message
	Exact    bool // the server counted each word as one token
}

// Append appends segments to dst as words, each led by a space. Nothing in them needs escaping.
func (w Words) Append(dst []byte, segments []workload.Segment) []byte {
	tokens, written := 0, 0
	for _, s := range segments {
		tokens += s.Tokens
		draw := draws(s.Seed, len(w.list))
		for until := max(1, int(math.Round(float64(tokens)/w.cost))); written < until; written++ {
			i := int(s.Seed % uint64(len(w.list)))
			if !s.Repeat {
				i = draw()
			}
			dst = append(append(dst, ' '), w.list[i]...)
		}
	}
	return dst
}
