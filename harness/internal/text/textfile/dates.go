package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	dayFirst    = "2/1/2006"
	monthFirst  = "1/2/2006"
	eitherFirst = "may have the day or the month first"
)

var slashed = regexp.MustCompile(`^["'\s]*0?(\d\d?)/0?(\d\d?)/`)

// slashOrder returns the order that a date's day and month between slashes can have, or "" if it makes no difference.
func slashOrder(text string) string {
	isMonth := func(number string) bool { return len(number) == 1 || number <= "12" }
	switch numbers := slashed.FindStringSubmatch(ascii(text)); {
	case numbers == nil || numbers[1] == numbers[2]:
		return ""
	case !isMonth(numbers[1]):
		return dayFirst
	case !isMonth(numbers[2]):
		return monthFirst
	}
	return eitherFirst
}

// Dates reads dates that belong together, as people and tools write them, with or
// without a time. Without a zone they are taken as UTC. Day and month between
// slashes are read only if one of the texts shows which comes first.
// On an error, the moments are those before the text that it is about.
func Dates(texts []string) (moments []time.Time, _ error) {
	shown := lo.SliceToMap(texts, func(text string) (string, bool) { return slashOrder(text), true })
	order := dayFirst
	if shown[monthFirst] {
		order = monthFirst
	}
	const refusal = "the date %s %s: write it as 2024-01-31 or 2024-01-31T18:17:03Z"
	for _, text := range texts {
		moment := readDate(text, order)
		if slashOrder(text) != "" && shown[dayFirst] == shown[monthFirst] {
			return moments, fmt.Errorf(refusal, Quote(text), eitherFirst)
		} else if moment.IsZero() {
			return moments, fmt.Errorf(refusal, Quote(text), "is not one that slobench can read")
		}
		moments = append(moments, moment.UTC())
	}
	return moments, nil
}

// readDate returns the zero time unless text is a date, with any time and zone after it.
func readDate(text, order string) time.Time {
	const secondDigits, milliDigits = 10, 13
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == secondDigits && text[0] == '1' {
		return time.Unix(n, 0)
	} else if err == nil && len(text) == milliDigits {
		return time.UnixMilli(n)
	}
	dates := []string{
		order, strings.Replace(order, "2006", "06", 1), "2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2-Jan-2006", "2-Jan-06",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday 2 January 2006", "Monday January 2 2006",
		// date(1) and git put the year after the time.
		time.UnixDate, time.ANSIC, time.RubyDate, "Mon Jan 2 15:04:05 2006 -0700", "Mon Jan 2 3:04:05 PM MST 2006",
	}
	clocks := []string{
		"T15:04:05", "", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM",
		"T150405", "-150405", "_150405", "150405", "_15-04-05", "T15-04-05",
	}
	zones := []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " MST", " -0700 MST"}
	words := strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Trim(ascii(text), `"'`), ", ", " ")))
	moment, _ := findLayout(strings.Join(words, " "), dates, clocks, zones)
	return moment
}

// Moments reads the dates and times of one file, row by row. It remembers how the file has spelled them so far.
type Moments struct {
	layout string // of the last value; tried first
	order  string // dayFirst or monthFirst, once a value has shown which
}

// Parse reads the next moment. Without a zone it is taken as UTC, so that the result does
// not depend on the machine. Day and month between slashes are read only once a value has
// shown which comes first. An error reads on from the value: "is not a date".
func (m *Moments) Parse(text string) (time.Time, error) {
	if moment, err := time.Parse(m.layout, text); err == nil && m.layout != "" && !m.doubts(moment) {
		return moment, nil
	}
	if narrow := ascii(text); narrow != text { // only now, since it is rare and this is called for each row
		return m.Parse(narrow)
	}
	if order := slashOrder(text); order != eitherFirst {
		m.order = cmp.Or(m.order, order)
	}
	dates := []string{"2006-01-02", "2006-1-2", "2006/1/2", "2.1.2006", cmp.Or(m.order, dayFirst),
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006"}
	clocks := []string{" 15:04:05", "T15:04:05", " 3:04:05 PM", ", 15:04:05", ", 3:04:05 PM"}
	moment, layout := findLayout(text, dates, clocks, []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"})
	above := m.layout
	m.layout = layout
	switch {
	case layout == "":
		return moment, errors.New("is not a date with a time in seconds, such as 2024-01-31 18:17:03.979")
	case m.doubts(moment):
		return moment, errors.New(eitherFirst + ": write dates as 2024-01-31")
	case above != "" && zoned(layout) != zoned(above):
		return moment, errors.New("cannot be compared with the rows above: give every time a zone, or none")
	}
	return moment, nil
}

// doubts reports whether a moment that was read day first might as well be another.
func (m *Moments) doubts(moment time.Time) bool {
	return m.order == "" && strings.HasPrefix(m.layout, dayFirst) && moment.Day() != int(moment.Month())
}

func zoned(layout string) bool {
	return strings.Contains(layout, "Z07") || strings.HasSuffix(layout, "UTC")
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
