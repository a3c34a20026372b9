package textfile

import (
	"strings"
	"time"
)

const (
	dayFirst   = "2/1/2006"
	monthFirst = "1/2/2006"
	notATime   = "is not a date with a time in seconds, such as 2024-01-31 18:17:03.979"
)

// dateStyle is how a table has spelled its dates so far.
type dateStyle struct {
	layout string // of the last value; tried first
	zoned  bool
	order  string // dayFirst or monthFirst, once a value has shown which
}

// Time returns a cell as a moment. Without a zone it is taken as UTC, so
// that the result does not depend on the machine. Day and month between
// slashes are read only once a value has shown which comes first.
func (t *Table) Time(column int) time.Time {
	text := ascii(t.Text(column))
	if t.dates.layout != "" {
		if moment, err := time.Parse(t.dates.layout, text); err == nil && !t.dates.doubts(moment) {
			return moment
		}
	}
	dates := []string{"2006-01-02", "2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006"}
	moment, layout := parseTime(text, dates...)
	if layout == "" {
		moment, layout = t.slashedTime(column, text)
	}
	zoned := strings.Contains(layout, "Z07") || strings.HasSuffix(layout, "UTC")
	switch {
	case layout == "":
		t.Reject(column, notATime)
	case t.dates.layout != "" && zoned != t.dates.zoned:
		t.Reject(column, "cannot be compared with the rows above: give every time a zone, or none")
	}
	t.dates.layout, t.dates.zoned = layout, zoned
	return moment
}

// doubts reports whether a moment that was read day first might as well be another.
func (d dateStyle) doubts(moment time.Time) bool {
	return d.order == "" && strings.HasPrefix(d.layout, dayFirst) && moment.Day() != int(moment.Month())
}

func (t *Table) slashedTime(column int, text string) (time.Time, string) {
	if t.dates.order != "" {
		return parseTime(text, t.dates.order)
	}
	byDay, dayLayout := parseTime(text, dayFirst)
	byMonth, monthLayout := parseTime(text, monthFirst)
	switch {
	case dayLayout == "":
		t.dates.order = monthFirst
		return byMonth, monthLayout
	case monthLayout == "":
		t.dates.order = dayFirst
	case !byDay.Equal(byMonth):
		t.Reject(column, "may have the day or the month first: write dates as 2024-01-31")
	}
	return byDay, dayLayout
}

// parseTime returns the moment and the layout that read it, which is empty if none did.
// Every layout takes a fraction after the seconds, behind a point or a comma.
func parseTime(text string, dates ...string) (time.Time, string) {
	for _, date := range dates {
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 3:04:05 PM", ", 15:04:05", ", 3:04:05 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
				if moment, err := time.Parse(date+clock+zone, text); err == nil {
					return moment, date + clock + zone
				}
			}
		}
	}
	return time.Time{}, ""
}
