package dialect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// withIDs returns an event with a field of text and that many token ids.
func withIDs(field string, ids int) string {
	return sse(`{"choices":[{"delta":{` + field + `},"token_ids":[` + strings.Repeat("7,", ids-1) + `7]}]}`)
}

func text(words int) string { return `"content":"` + strings.Repeat(" word", words) + `"` }

// spaced returns the events 100 ms apart, the last together with a finish reason and a count.
func spaced(output int, events ...string) (steps []step) {
	for i, e := range events {
		steps = append(steps, step{time.Duration(i+1) * 100 * ms, e})
	}
	steps[len(steps)-1].text += sse(finish("stop"), usage(20, output), done)
	return steps
}

func TestTheFirstEventsTokensAreNotInTPOT(t *testing.T) {
	words := func(n int) string { return sse(delta(text(n))) }
	running := func(n int) string {
		return sse(fmt.Sprintf(`{"choices":[{"delta":{%s}}],"usage":{"completion_tokens":%d}}`, text(1), n))
	}
	four := sse(word, word, word, word)
	type figures struct {
		First     int
		Estimated bool
		TPOT      record.Millis
	}
	for name, tc := range map[string]struct {
		steps []step
		want  figures
	}{
		"by ids":                    {spaced(26, withIDs(text(1), 6), withIDs(text(1), 10), withIDs(text(1), 10)), figures{6, false, 10}},
		"by a running count":        {spaced(26, running(6), running(16), running(26)), figures{6, false, 10}},
		"by its share of the text":  {spaced(26, words(6), words(10), words(10)), figures{6, true, 10}},
		"a count that does not run": {spaced(30, running(30), running(30), running(30)), figures{10, true, 10}},
		"events that come together": {spaced(12, four, four, four), figures{4, false, 25}},
		"one token, and then many":  {spaced(21, words(1), words(10), words(10)), figures{0, false, 10}},
		"a long first word is one": {spaced(5, sse(delta(`"content":"Unquestionably"`)), words(1), words(1), words(1)),
			figures{0, false, 75}},
		"many, and then one at a time": {spaced(31, append([]string{words(10)}, slices.Repeat([]string{words(1)}, 21)...)...),
			figures{10, true, 100}},
		"all at once has no time left": {spaced(5, words(5)), figures{5, false, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			r := exchange(t, Options{API: apis.Chat, NaturalEnd: true}, 100, script(tc.steps...)).Record
			requireOK(t, r)
			assert.Equal(t, tc.want, figures{r.FirstTokens, r.FirstEstimated, r.TPOT})
		})
	}
}

func TestIDsAndUsageMustAgree(t *testing.T) {
	answer, thought, call := withIDs(text(1), 10), withIDs(`"reasoning":"hm"`, 10), withIDs(`"tool_calls":[{"function":{"name":"f"}}]`, 1)
	for name, tc := range map[string]struct {
		steps []step
		want  record.Status
	}{
		"far fewer ids":                {spaced(40, answer, answer), record.WrongLength},
		"far more ids":                 {spaced(10, answer, answer), record.WrongLength},
		"an EOS without one":           {spaced(21, answer, answer), record.OK},
		"markers around reasoning":     {spaced(30, thought, answer), record.OK},
		"more than markers":            {spaced(60, thought, answer), record.WrongLength},
		"what a tool parser held back": {spaced(60, call, call), record.OK},
	} {
		t.Run(name, func(t *testing.T) {
			r := exchange(t, Options{API: apis.Chat, NaturalEnd: true}, 100, script(tc.steps...)).Record
			assert.Equal(t, tc.want, r.Status, r.Error)
		})
	}
}
