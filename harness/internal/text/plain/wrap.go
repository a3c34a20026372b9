package plain

import (
	"strings"
	"unicode/utf8"
)

// Width is the most characters in a line of prose on the console.
const Width = 120

// indent marks a line that continues the one before it.
const indent = "  "

// Wrap is [Line] for prose, which it breaks at spaces into lines of at most width characters. A longer word stays whole.
func Wrap(s string, width int) string {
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
