package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Dates reads dates that belong together, as people and tools write them, with or
// without a time. Without a zone they are taken as UTC. Day and month between
// slashes are read only if one of the texts shows which comes first.
// On an error, the moments are those before the text that it is about.
func Dates(texts []string) ([]time.Time, error) {
	shows := func(order, other string) bool {
		only := func(text string) bool { return !readSlashed(text, order).IsZero() && readSlashed(text, other).IsZero() }
		return slices.ContainsFunc(texts, only)
	}
	byDay, byMonth := shows(dayFirst, monthFirst), shows(monthFirst, dayFirst)
	var moments []time.Time
	for _, text := range texts {
		day, month := readSlashed(text, dayFirst), readSlashed(text, monthFirst)
		var moment time.Time
		var err error
		switch {
		case day.IsZero() && month.IsZero():
			moment, err = readDate(text)
		case day.Equal(month), byDay && !byMonth:
			moment = day
		case byMonth && !byDay:
			moment = month
		default:
			err = errors.New("may have the day or the month first")
		}
		if err != nil {
			return moments, fmt.Errorf("the date %s %w: write it as 2024-01-31 or 2024-01-31T18:17:03Z", Quote(text), err)
		}
		moments = append(moments, moment)
	}
	return moments, nil
}

func readSlashed(text, order string) time.Time {
	if !strings.Contains(text, "/") {
		return time.Time{}
	}
	return readLayouts(text, order, strings.Replace(order, "2006", "06", 1))
}

func readDate(text string) (time.Time, error) {
	const secondDigits, milliDigits = 10, 13
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == secondDigits && text[0] == '1' {
		return time.Unix(n, 0).UTC(), nil
	} else if err == nil && len(text) == milliDigits {
		return time.UnixMilli(n).UTC(), nil
	}
	moment := readLayouts(text,
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2-Jan-2006", "2-Jan-06",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday 2 January 2006", "Monday January 2 2006",
		// date(1) and git put the year after the time.
		time.UnixDate, time.ANSIC, time.RubyDate, "Mon Jan 2 15:04:05 2006 -0700", "Mon Jan 2 3:04:05 PM MST 2006")
	if moment.IsZero() {
		return moment, errors.New("is not one that slobench can read")
	}
	return moment, nil
}

// readLayouts returns the zero time unless text is one of the dates, with any time and zone after it.
func readLayouts(text string, dates ...string) time.Time {
	clocks := []string{
		"T15:04:05", "", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM",
		"T150405", "-150405", "_150405", "150405", "_15-04-05", "T15-04-05",
	}
	zones := []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " MST", " -0700 MST"}
	words := strings.Fields(strings.ToUpper(strings.ReplaceAll(strings.Trim(ascii(text), `"'`), ", ", " ")))
	moment, _ := findLayout(strings.Join(words, " "), dates, clocks, zones)
	return moment.UTC()
}
