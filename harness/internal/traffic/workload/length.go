package workload

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"
)

// MaxTokens bounds the length of a prompt or a reply.
const MaxTokens = 16 << 20

// Length is a number of tokens or a distribution of them. The zero value is unset.
//
// It is written as one of
//
//	2048
//	uniform:MIN:MAX
//	normal:MEAN:SD[:MIN:MAX]
//	lognormal:MEAN:SD[:MIN:MAX]
//
// MEAN and SD are in tokens for both curves. A draw outside the bounds is
// drawn again; without bounds they are 1 and MEAN + 6 SD.
type Length struct {
	curve    string // empty for a fixed length
	mean, sd float64
	min, max int
}

// Fixed returns the length that is always n.
func Fixed(n int) Length { return Length{mean: float64(n), min: n, max: n} }

// IsZero reports whether l is unset.
func (l Length) IsZero() bool { return l == Length{} }

// Min returns the shortest possible draw.
func (l Length) Min() int { return l.min }

// Max returns the longest possible draw.
func (l Length) Max() int { return l.max }

// Constant returns a length that never varies, and otherwise 0.
func (l Length) Constant() int {
	if l.min != l.max {
		return 0
	}
	return l.min
}

func (l Length) draw(src rand.Source) int {
	var next func() float64
	switch l.curve {
	case "uniform":
		return l.min + rand.New(src).IntN(l.max-l.min+1)
	case "normal":
		next = distuv.Normal{Mu: l.mean, Sigma: l.sd, Src: src}.Rand
	case "lognormal":
		variance := math.Log1p(l.sd * l.sd / (l.mean * l.mean))
		next = distuv.LogNormal{Mu: math.Log(l.mean) - variance/2, Sigma: math.Sqrt(variance), Src: src}.Rand
	default:
		return l.min
	}
	const attempts = 100
	for range attempts {
		if n := math.Round(next()); n >= float64(l.min) && n <= float64(l.max) {
			return int(n)
		}
	}
	return int(math.Round(l.mean)) // only bounds far narrower than SD get here
}

// String returns l as it is written in settings.
func (l Length) String() string {
	switch l.curve {
	case "":
		return strconv.Itoa(l.min)
	case "uniform":
		return fmt.Sprintf("uniform:%d:%d", l.min, l.max)
	}
	return fmt.Sprintf("%s:%.0f:%.0f:%d:%d", l.curve, l.mean, l.sd, l.min, l.max)
}

// MarshalText implements [encoding.TextMarshaler].
func (l Length) MarshalText() ([]byte, error) {
	if l.IsZero() {
		return nil, nil
	}
	return []byte(l.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is the unset length.
func (l *Length) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*l = Length{}
		return nil
	}
	parts := strings.Split(strings.ToLower(strings.TrimSpace(string(text))), ":")
	curve := ""
	if len(parts) > 1 {
		curve, parts = strings.ReplaceAll(parts[0], "-", ""), parts[1:]
	}
	n := make([]int, len(parts))
	for i, part := range parts {
		v, err := strconv.Atoi(strings.TrimSpace(part))
		if err != nil || v < 1 || v > MaxTokens {
			return fmt.Errorf("%q is not a whole number of tokens from 1 to %d", part, MaxTokens)
		}
		n[i] = v
	}
	bell := curve == "normal" || curve == "lognormal"
	var parsed Length
	switch {
	case curve == "":
		parsed = Fixed(n[0])
	case curve == "uniform" && len(n) == 2:
		parsed = Length{curve: curve, mean: float64(n[0]+n[1]) / 2, min: n[0], max: n[1]}
	case bell && len(n) == 2:
		parsed = Length{curve, float64(n[0]), float64(n[1]), 1, min(n[0]+6*n[1], MaxTokens)}
	case bell && len(n) == 4:
		parsed = Length{curve, float64(n[0]), float64(n[1]), n[2], n[3]}
	default:
		return errors.New("want a number, uniform:MIN:MAX, normal:MEAN:SD[:MIN:MAX] or lognormal:MEAN:SD[:MIN:MAX]")
	}
	if parsed.min > parsed.max {
		return fmt.Errorf("the lower bound %d is above the upper bound %d", parsed.min, parsed.max)
	}
	if parsed.mean < float64(parsed.min) || parsed.mean > float64(parsed.max) {
		return fmt.Errorf("the mean %.0f is outside the bounds %d to %d", parsed.mean, parsed.min, parsed.max)
	}
	*l = parsed
	return nil
}
