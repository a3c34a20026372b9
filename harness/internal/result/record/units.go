package record

import (
	"encoding/json"
	"math"
	"strconv"
	"time"
)

// Millis is a time in milliseconds. An absent one is NaN in memory, so that it
// can never satisfy a limit, and null in JSON.
type Millis float64

// Absent is a time that was not measured. Test for it with [Millis.Present].
var Absent = Millis(math.NaN())

// Of converts a duration.
func Of(d time.Duration) Millis { return Millis(float64(d) / float64(time.Millisecond)) }

// Present reports whether m was measured.
func (m Millis) Present() bool { return !math.IsNaN(float64(m)) }

// Or returns m, or fallback if m is absent.
func (m Millis) Or(fallback Millis) Millis {
	if m.Present() {
		return m
	}
	return fallback
}

// Seconds returns m in seconds.
func (m Millis) Seconds() float64 { return float64(m) / 1000 }

// Duration returns m to the nearest nanosecond, or 0 if it is absent.
func (m Millis) Duration() time.Duration {
	return time.Duration(math.Round(float64(m.Or(0)) * float64(time.Millisecond)))
}

// Number formats m without its unit, to about three digits, or as "-" if it is absent.
func (m Millis) Number() string {
	v := float64(m)
	switch size := math.Abs(v); {
	case !m.Present():
		return "-"
	case size >= 100 || v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 0, 64)
	case size >= 10:
		return strconv.FormatFloat(v, 'f', 1, 64)
	case size >= 0.1:
		return strconv.FormatFloat(v, 'f', 2, 64)
	}
	return strconv.FormatFloat(v, 'f', 3, 64)
}

// String formats m for people, such as "173 ms".
func (m Millis) String() string {
	if !m.Present() {
		return "-"
	}
	return m.Number() + " ms"
}

// MarshalJSON writes an absent time as null.
func (m Millis) MarshalJSON() ([]byte, error) {
	if !m.Present() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(m), 'f', -1, 64), nil
}

// UnmarshalJSON reads null as an absent time.
func (m *Millis) UnmarshalJSON(data []byte) error {
	*m = Absent
	return json.Unmarshal(data, (*float64)(m))
}

// Count is a number of tokens that a server may not report: null in JSON.
type Count int

// Unknown is a count that the server did not report.
const Unknown Count = -1

// MarshalJSON writes an unknown count as null.
func (c Count) MarshalJSON() ([]byte, error) {
	if c < 0 {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(c), 10), nil
}

// UnmarshalJSON reads null as an unknown count.
func (c *Count) UnmarshalJSON(data []byte) error {
	*c = Unknown
	return json.Unmarshal(data, (*int)(c))
}
