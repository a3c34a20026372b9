package textfile

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const ambiguousMark = "may hold a decimal mark or a thousands separator: " +
	"save the file comma-separated, with decimal points and no thousands separators"

// decimalMarks is what a table has shown of its points (index 0) and commas (1).
type decimalMarks struct {
	proved [2]bool  // a value could only be read with this as its decimal mark
	doubts [2]error // about the first value, like 1.250, that was taken so without proof
	usual  [2]bool  // the delimiter suggests this mark
}

// unsettled returns a doubt that the rest of the table did not remove.
func (m *decimalMarks) unsettled() error {
	for mark, doubt := range m.doubts {
		if doubt != nil && !m.proved[mark] && (!m.usual[mark] || m.proved[1-mark]) {
			return doubt
		}
	}
	return nil
}

// Float returns a cell as a finite number, with a decimal point or a decimal comma.
func (t *Table) Float(column int) float64 {
	text := ascii(t.Text(column))
	if at := strings.LastIndexAny(text, ".,"); at >= 0 {
		mark := strings.IndexByte(".,", text[at])
		decimal, other := text[at:at+1], ",."[mark:mark+1]
		whole, fraction := text[:at], text[at+1:]
		switch {
		case strings.Contains(whole, decimal): // 1,234,567
			text = ungrouped(text, decimal)
			t.marks.proved[1-mark] = true
		case grouped(text, decimal): // 1,234
			if t.marks.doubts[mark] == nil {
				t.marks.doubts[mark] = t.cellError(column, ambiguousMark)
				t.marks.usual[mark] = t.rows.Comma == rune(",;"[mark])
			}
			text = whole + "." + fraction
		default:
			t.marks.proved[mark] = true
			if decimal != "." || strings.ContainsAny(whole, ", '") {
				text = ungrouped(whole, other, " ", "'") + "." + fraction
			}
		}
	} else {
		text = ungrouped(text, " ", "'")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		t.Reject(column, "is not a number")
		return 0
	}
	return value
}

// Count returns a cell as a whole number from 0 to [math.MaxInt32].
func (t *Table) Count(column int) int32 {
	text := t.Text(column)
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return int32(n)
	}
	var value float64
	switch {
	case t.rows.Comma == ',' && grouped(text, ","):
		value, _ = strconv.ParseFloat(ungrouped(text, ","), 64) // digits only
	case t.rows.Comma != ',' && len(text) <= len("999.999") && (grouped(text, ".") || grouped(text, ",")):
		t.Reject(column, ambiguousMark)
	default:
		value = t.Float(column)
	}
	n, ok := AsCount(value)
	if !ok {
		t.Reject(column, NotACount)
	}
	return n
}

// NotACount says of a value why [AsCount] refused it.
const NotACount = "is not a whole number from 0 to 2147483647"

// AsCount converts a number such as 12.0, and reports whether it is a count.
func AsCount(value float64) (int32, bool) {
	if value >= 0 && value <= math.MaxInt32 && value == math.Trunc(value) {
		return int32(value), true
	}
	return 0, false
}

// ascii replaces full-width digits and no-break spaces.
func ascii(text string) string { return norm.NFKC.String(text) }

// grouped reports whether text is digits in groups of three, as in 12,345.
func grouped(text, separator string) bool {
	group, rest, more := strings.Cut(strings.TrimPrefix(text, "-"), separator)
	ok := more && group != "" && len(group) <= 3 && group[0] != '0' && digits(group)
	for ok && more {
		group, rest, more = strings.Cut(rest, separator)
		ok = len(group) == 3 && digits(group)
	}
	return ok
}

func digits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// ungrouped removes the separator that groups text in threes, if one does.
func ungrouped(text string, separators ...string) string {
	for _, separator := range separators {
		if grouped(text, separator) {
			return strings.ReplaceAll(text, separator, "")
		}
	}
	return text
}
