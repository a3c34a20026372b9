package textfile

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

func TestDates(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-14T00:00:00Z": {"2026-03-14", "2026/3/14", "20260314", "14.03.2026",
			"14/03/2026", "3/14/26", "14 March 2026", "Mar 14, 2026", `"14-Mar-2026"`},
		"2026-03-14T18:05:00Z": {
			"2026-03-14T18:05:00Z", "2026-03-14 18:05", "2026-03-14T19:05:00+01:00", "2026-03-14 19:05:00 +0100", "2026-03-14 19:05:00 +0100 CET",
			"20260314-180500", "20260314T180500Z", "1773511500", "1773511500000", "Sat Mar 14 18:05:00 UTC 2026", "Sat Mar 14 19:05:00 2026 +0100",
			"Sat, 14 Mar 2026 18:05:00 GMT", "Sat 14 Mar 2026 06:05:00 PM UTC", "Saturday, March 14, 2026 6:05:00 pm", "3/14/2026 6:05\u202fPM",
		},
	} {
		for _, text := range texts {
			if moments, err := Dates([]string{text}); assert.NoError(t, err) {
				assert.Equal(t, want, moments[0].Format(time.RFC3339), text)
			}
		}
	}

	moments, err := Dates([]string{"01/02/2026", "13/02/2026"})
	require.NoError(t, err)
	assert.Equal(t, time.February, moments[0].Month(), "a later date shows the order")
	for want, texts := range map[string][]string{
		`(ambiguous) "01/02/2026"`:   {"01/02/2026", "02/02/2026"},
		`(both orders) "13/02/2026"`: {"13/02/2026", "02/14/2026"},
		`(no such day) "2026-02-30"`: {"2026-02-30"},
	} {
		_, err := Dates(texts)
		messagetest.Assert(t, err, want)
	}
}
