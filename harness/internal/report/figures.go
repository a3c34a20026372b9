package report

import (
	"math"
	"strconv"
	"time"
)

// Figure formats a rate to three digits, without an exponent.
func Figure(v float64) string {
	if v == 0 {
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(math.Abs(v)))))
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// optional is [Figure] where 0 means that there is none.
func optional(v float64) string {
	if v == 0 {
		return "-"
	}
	return Figure(v)
}

// Percent rounds down, so that a miss never reads as the target or as 100%.
func Percent(share float64) string {
	const slack = 1e-9
	return strconv.FormatFloat(math.Floor(share*1000+slack)/10, 'f', -1, 64) + "%"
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
		return Figure(float64(n)/1e9) + "G"
	case n >= 1e6:
		return Figure(float64(n)/1e6) + "M"
	case n >= 1e4:
		return Figure(float64(n)/1e3) + "k"
	}
	return strconv.FormatInt(n, 10)
}
