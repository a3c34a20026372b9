package recorded

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// units are those that a trace's numbers may count.
var units = map[time.Duration]struct {
	symbol, name string
	suffix       *regexp.Regexp // of a column that names it
}{
	time.Second:      {"s", "seconds", unitSuffix("s|secs?|seconds")},
	time.Millisecond: {"ms", "milliseconds", unitSuffix("ms|msecs?|millis?|milliseconds")},
	time.Microsecond: {"us", "microseconds", unitSuffix("us|usecs?|micros?|microseconds")},
	time.Nanosecond:  {"ns", "nanoseconds", unitSuffix("ns|nsecs?|nanos?|nanoseconds")},
}

// unitSuffix matches the ends of delay_ms, "delay (ms)" and delayMs.
func unitSuffix(words string) *regexp.Regexp {
	capitals := plain.Each(strings.Split(words, "|"), func(word string) string { return strings.ToUpper(word[:1]) + word[1:] })
	return regexp.MustCompile(`([-_. (\[](?i:` + words + `)[)\]]?|[a-z](` + strings.Join(capitals, "|") + `))$`)
}

// Unit is what the numbers in a trace's times count, written as s, ms, us or ns. The zero value leaves that to the file.
type Unit time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (u Unit) MarshalText() ([]byte, error) { return []byte(units[time.Duration(u)].symbol), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It also takes words, such as "seconds".
func (u *Unit) UnmarshalText(text []byte) error {
	word := strings.NewReplacer("µ", "u", "μ", "u").Replace(strings.TrimSpace(string(text)))
	*u = Unit(unitIn("_" + word))
	if *u == 0 && word != "" || strings.ContainsAny(word, "-_. ([") {
		return fmt.Errorf("%.40q is not one of s, ms, us, ns", word)
	}
	return nil
}

// unitIn returns the unit in which a column's name ends, or 0.
func unitIn(column string) time.Duration {
	for length, u := range units {
		if u.suffix.MatchString(column) {
			return length
		}
	}
	return 0
}

func unitName(length time.Duration) string { return cmp.Or(units[length].name, "dates") }

// epochUnit returns the unit in which a value is a time since 1970 between 2014 and 2039, or 0.
func epochUnit(value float64) time.Duration {
	for unit := time.Second; unit > 0; unit /= 1000 {
		if seconds := value * unit.Seconds(); seconds >= 1.4e9 && seconds < 2.2e9 {
			return unit
		}
	}
	return 0
}

const setUnit = "set SLOBENCH_TRACE_UNIT to s, ms, us or ns"

// A clock reads the times of a trace. The first of them settles whether they are dates or numbers, and their unit.
type clock struct {
	unit  time.Duration // stated by the user or by the column's name, until the first row; 0 for dates
	usual time.Duration // the format's
	dates textfile.Moments
	zone  *time.Location // of the first row; nil if the times count from no date

	started, dated bool
	assumed        bool // only the format speaks for the unit
	since1970      bool // only the size of the numbers does

	count       int
	first, last float64
	fractions   bool
}

func (c *clock) read(row cells) time.Duration {
	if !c.started {
		c.start(row)
	}
	if c.dated {
		moment, err := c.dates.Parse(row.text(timeField))
		if err != nil {
			row.reject(timeField, err.Error())
		} else if moment.Year() < 1970 || moment.Year() > 2200 {
			row.reject(timeField, "is not between 1970 and 2200")
		}
		c.zone = cmp.Or(c.zone, moment.Location())
		return time.Duration(moment.UnixNano())
	}
	value := row.number(timeField)
	at, ok := duration(value, c.unit)
	switch {
	case c.unit == 0: // start has refused it
	case !ok:
		row.reject(timeField, "is negative, or too large for "+unitName(c.unit))
	case c.since1970 && epochUnit(value) != c.unit:
		row.reject(timeField, "is not in "+unitName(c.unit)+" since 1970, as the first row is: correct it, or "+setUnit)
	}
	if c.count == 0 && epochUnit(value) == c.unit {
		c.zone = time.UTC
	}
	c.count, c.first, c.last = c.count+1, min(c.first, value), max(c.last, value)
	c.fractions = c.fractions || value != math.Trunc(value)
	return at
}

func (c *clock) start(row cells) {
	c.started, c.first = true, math.Inf(1)
	text := row.text(timeField)
	if strings.ContainsAny(text, "0123456789") && (strings.ContainsAny(text, ":/") || strings.Count(text, "-") > 1) {
		c.dated, c.unit = true, 0
		return
	}
	switch evident := epochUnit(row.number(timeField)); {
	case c.unit != 0:
	case evident != 0 && cmp.Or(c.usual, evident) == evident:
		c.unit, c.since1970 = evident, c.usual == 0
	case evident != 0:
		row.reject(timeField,
			fmt.Sprintf("looks like %s since 1970, but this format counts %s: %s", unitName(evident), unitName(c.usual), setUnit))
	case c.usual != 0:
		c.unit, c.assumed = c.usual, true
	default:
		row.reject(timeField, "has no unit: "+setUnit+", or write it as a date such as 2024-01-31 18:17:03")
	}
}

// doubt refuses times that are taken for Mooncake's milliseconds, but would make more sense as seconds,
// which other tools write under the same keys. Blocks or sessions beside whole numbers mark a file as the real thing.
func (c *clock) doubt(marked bool) error {
	span := c.last - c.first
	if !c.assumed || c.unit != time.Millisecond || !(span > 0) {
		return nil
	}
	const wholeGap, fractionalGap = 10, 100 // mean gaps, in the file's numbers, below which seconds are as likely
	gap := span / float64(c.count-1)
	if c.fractions && gap < fractionalGap || !marked && gap < wholeGap {
		return fmt.Errorf("the unit of its times is in doubt: "+
			"they give %.4g requests a second as milliseconds, and %.4g as seconds. Set SLOBENCH_TRACE_UNIT to ms or s", 1000/gap, 1/gap)
	}
	return nil
}

// duration converts a number of units, and reports whether it is neither negative nor too large.
// The whole part is converted exactly, so that times since 1970 keep their spacing.
func duration(value float64, unit time.Duration) (time.Duration, bool) {
	if unit == 0 || !(value >= 0 && value < float64(math.MaxInt64/unit)) {
		return 0, false
	}
	whole, fraction := math.Modf(value)
	return time.Duration(whole)*unit + time.Duration(math.Round(fraction*float64(unit))), true
}
