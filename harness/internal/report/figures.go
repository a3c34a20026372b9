package report

import (
	"math"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// optional is [plain.Figure] where 0 means that there is none.
func optional(v float64) string {
	if v == 0 {
		return "-"
	}
	return plain.Figure(v)
}

// Percent rounds down, so that a miss never reads as the target or as 100%.
func Percent(share float64) string {
	const slack = 1e-9
	return plain.Number(math.Floor(share*1000+slack)/10) + "%"
}

// Time formats a duration to the precision that someone waiting cares about.
func Time(d time.Duration) string {
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Tokens formats a number of tokens, such as "1.39M".
func Tokens(n int64) string {
	switch {
	case n >= 1e9:
		return plain.Figure(float64(n)/1e9) + "G"
	case n >= 1e6:
		return plain.Figure(float64(n)/1e6) + "M"
	case n >= 1e4:
		return plain.Figure(float64(n)/1e3) + "k"
	}
	return strconv.FormatInt(n, 10)
}
