package textfile

import (
	"errors"
	"strings"
	"time"
)

const (
	dayFirst   = "2/1/2006"
	monthFirst = "1/2/2006"
	notATime   = "is not a date with a time in seconds, such as 2024-01-31 18:17:03.979"
)

// Moments reads the dates and times of one file, row by row. It remembers how the file has spelled them so far.
type Moments struct {
	layout string // of the last value; tried first
	zoned  bool
	order  string // dayFirst or monthFirst, once a value has shown which
}

// Parse reads the next moment. Without a zone it is taken as UTC, so that the result does
// not depend on the machine. Day and month between slashes are read only once a value has
// shown which comes first. An error reads on from the value: "is not a date".
func (m *Moments) Parse(text string) (time.Time, error) {
	if m.layout != "" {
		if moment, err := time.Parse(m.layout, text); err == nil && !m.doubts(moment) {
			return moment, nil
		}
	}
	if narrow := ascii(text); narrow != text { // only now, since it is rare and this is called for each row
		return m.Parse(narrow)
	}
	moment, layout := parseTime(text, "2006-01-02", "2006-1-2", "2006/1/2", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006")
	if layout == "" {
		moment, layout = m.slashed(text)
	}
	zoned := strings.Contains(layout, "Z07") || strings.HasSuffix(layout, "UTC")
	above := *m
	m.layout, m.zoned = layout, zoned
	switch {
	case layout == "":
		return moment, errors.New(notATime)
	case m.doubts(moment):
		return moment, errors.New("may have the day or the month first: write dates as 2024-01-31")
	case above.layout != "" && zoned != above.zoned:
		return moment, errors.New("cannot be compared with the rows above: give every time a zone, or none")
	}
	return moment, nil
}

// doubts reports whether a moment that was read day first might as well be another.
func (m *Moments) doubts(moment time.Time) bool {
	return m.order == "" && strings.HasPrefix(m.layout, dayFirst) && moment.Day() != int(moment.Month())
}

func (m *Moments) slashed(text string) (time.Time, string) {
	if m.order != "" {
		return parseTime(text, m.order)
	}
	byDay, dayLayout := parseTime(text, dayFirst)
	byMonth, monthLayout := parseTime(text, monthFirst)
	switch {
	case dayLayout == "":
		m.order = monthFirst
		return byMonth, monthLayout
	case monthLayout == "":
		m.order = dayFirst
	}
	return byDay, dayLayout
}

// parseTime is [findLayout] for a date with a time in seconds.
func parseTime(text string, dates ...string) (time.Time, string) {
	clocks := []string{" 15:04:05", "T15:04:05", " 3:04:05 PM", ", 15:04:05", ", 3:04:05 PM"}
	return findLayout(text, dates, clocks, []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"})
}

// findLayout returns the moment and the layout that read it, which is empty if none did. Only a time can have a zone.
// Every layout takes a fraction after the seconds, behind a point or a comma.
func findLayout(text string, dates, clocks, zones []string) (time.Time, string) {
	for _, date := range dates {
		for _, clock := range clocks {
			for _, zone := range zones {
				if moment, err := time.ParseInLocation(date+clock+zone, text, time.UTC); err == nil && (clock != "" || zone == "") {
					return moment, date + clock + zone
				}
			}
		}
	}
	return time.Time{}, ""
}
