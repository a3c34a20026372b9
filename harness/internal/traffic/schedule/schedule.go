// Package schedule says when each request of a load is due.
//
// It is pure and seeded and owns no clock. Times are absolute, in seconds from
// the start of the load, so that a late send never delays the ones after it.
package schedule

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"
)

// Arrival is the pattern of gaps between requests, written "even", "poisson"
// or "gamma:SHAPE". The zero value is even.
type Arrival struct {
	shape float64 // of the gamma distribution of gaps: below 1 is burstier than Poisson
}

// Poisson is the pattern of independent users.
var Poisson = Arrival{shape: 1}

// Even reports whether all gaps are equal.
func (a Arrival) Even() bool { return a.shape == 0 }

// Times yields a plain draw of due times without end, the first at 0, at a mean of rate a second.
// One seed gives the same pattern at every rate, only stretched.
func (a Arrival) Times(rate float64, seed uint64) iter.Seq[float64] {
	return func(yield func(float64) bool) {
		const stream = 0x5c4ed // keeps gaps independent of the lengths drawn from the same seed
		gaps := distuv.Gamma{Alpha: a.shape, Beta: a.shape, Src: rand.NewPCG(seed, stream)}
		for at := 0.0; yield(at / rate); {
			if a.Even() {
				at++
			} else {
				at += gaps.Rand()
			}
		}
	}
}

// String returns a as it is written in settings.
func (a Arrival) String() string {
	switch {
	case a.Even():
		return "even"
	case a == Poisson:
		return "poisson"
	}
	return "gamma:" + strconv.FormatFloat(a.shape, 'f', -1, 64)
}

// MarshalText implements [encoding.TextMarshaler].
func (a Arrival) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Arrival) UnmarshalText(text []byte) error {
	name := strings.ToLower(strings.TrimSpace(string(text)))
	shape, isGamma := strings.CutPrefix(name, "gamma:")
	switch {
	case name == "even":
		*a = Arrival{}
	case name == "poisson":
		*a = Poisson
	case isGamma:
		v, err := strconv.ParseFloat(shape, 64)
		if inRange := v >= 0.01 && v <= 1000; err != nil || !inRange {
			return errors.New("the shape of gamma must be a number from 0.01 to 1000")
		}
		*a = Arrival{shape: v}
	default:
		return errors.New("want even, poisson or gamma:SHAPE")
	}
	return nil
}

// Hash identifies a schedule, so that two runs, or a run and a simulator's
// prediction, can be shown to have faced the same load. It is the SHA-256 of
// the schedule written as a simulator trace: CSV with CRLF line ends.
type Hash struct{ sum hash.Hash }

// NewHash returns the hash of an empty schedule.
func NewHash() Hash {
	h := Hash{sha256.New()}
	fmt.Fprint(h.sum, "arrived_at,num_prefill_tokens,num_decode_tokens,slo_ttft_ms\r\n")
	return h
}

// Add appends a request. A limit that is NaN leaves its column empty.
func (h Hash) Add(atSeconds float64, input, output int, ttftLimitMS float64) {
	limit := strconv.FormatFloat(ttftLimitMS, 'f', -1, 64)
	if math.IsNaN(ttftLimitMS) {
		limit = ""
	} else if !strings.Contains(limit, ".") {
		limit += ".0"
	}
	fmt.Fprintf(h.sum, "%.12f,%d,%d,%s\r\n", atSeconds, input, output, limit)
}

// Sum returns the hash in hexadecimal.
func (h Hash) Sum() string { return fmt.Sprintf("%x", h.sum.Sum(nil)) }
