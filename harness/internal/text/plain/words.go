package plain

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Number formats v exactly, without an exponent.
func Number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

// Round rounds v to so many significant digits.
func Round(v float64, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits-1, 64), 64) // it parses what it formats
	return v
}

// Short formats a figure that the user chose, or that follows from one, to at most five digits.
func Short(v float64) string { return Number(Round(v, 5)) }

// Rate is [Short] for a number of requests a second, such as "0.5/s".
func Rate(v float64) string { return Short(v) + "/s" }

// Figure formats a measured figure to three digits, without an exponent.
func Figure(v float64) string {
	if v == 0 {
		return "0"
	}
	decimals := max(0, 2-int(math.Floor(math.Log10(math.Abs(Round(v, 3))))))
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// Count returns a number with its noun, such as "2 loads".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// List joins items as in a sentence, and sums up the rest of a long list.
func List(items []string) string {
	const most = 8
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), strconv.Itoa(len(items)-most+1)+" more")
	}
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// AppendNew appends those items that list lacks. It never writes into list's spare room.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// Each returns what f makes of each item, in order.
func Each[T, U any](items []T, f func(T) U) (made []U) {
	for _, item := range items {
		made = append(made, f(item))
	}
	return made
}

// Width is the most characters in a line of prose on the console.
const Width = 120

// Wrap is [Line] for prose, which it breaks at spaces into lines of at most width characters. A longer word stays whole.
func Wrap(s string, width int) string {
	const indent = "  " // marks a line that continues the one before it
	var b strings.Builder
	used := 0
	for i, word := range strings.Split(Line(s), " ") {
		length := utf8.RuneCountInString(word)
		switch {
		case i == 0:
		case used+1+length > width && length > 0:
			b.WriteString("\n" + indent)
			used = len(indent)
		default:
			b.WriteByte(' ')
			used++
		}
		b.WriteString(word)
		used += length
	}
	return Log(b.String()) // a break may have brought a command to the start of a line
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
