package report

import (
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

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
