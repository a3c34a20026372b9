package dialect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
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

// paced returns an event n times, a step apart, the first of them at some time.
func paced(from, apart time.Duration, n int, event string) (steps []step) {
	for i := range n {
		steps = append(steps, step{from + time.Duration(i)*apart, sse(event)})
	}
	return steps
}

// In each stream the server makes a token every 50 ms, the first at 50 ms, and counts 128.
func TestCountsAndTimesDescribeTheSameTokens(t *testing.T) {
	const tick, absent = 50 * ms, -1
	tokens := func(first, n int, event string) []step { return paced(time.Duration(first)*tick, tick, n, event) }
	chunks := func(text string) []step { return paced(4*tick, 4*tick, 32, says(strings.Repeat(text, 4))) }
	end := func(at time.Duration, details string) []step {
		return []step{{at, sse(finish("length"), `{"usage":{"prompt_tokens":20,"completion_tokens":128`+details+`}}`, done)}}
	}
	last, reasoned := end(128*tick, ""), end(128*tick, `,"completion_tokens_details":{"reasoning_tokens":96}`)
	responded := []step{{128 * tick, sse(completed(`"input_tokens":20,"output_tokens":128`))}}
	detail := delta(`"reasoning_details":[{"type":"reasoning.text","text":" hm","index":0}]`)
	part, thought := calls(0, "", " word"), `{"choices":[{"delta":{"reasoning":" hm"},"token_ids":[7]}]}`
	type figures struct{ TTFT, TPOT, E2E record.Millis }
	for name, tc := range map[string]struct {
		api   string
		steps [][]step
		want  figures
	}{
		"special tokens at the end":        {apis.Responses, [][]step{tokens(1, 32, textDelta), responded}, figures{50, 50, 6400}},
		"only a few of them":               {apis.Responses, [][]step{tokens(1, 112, textDelta), responded}, figures{50, 50, 6400}},
		"all but the first":                {apis.Responses, [][]step{tokens(1, 1, textDelta), responded}, figures{50, 50, 6400}},
		"special tokens in the middle":     {apis.Chat, [][]step{tokens(1, 16, word), tokens(113, 16, word), last}, figures{50, 50, 6400}},
		"events without text":              {apis.Chat, [][]step{tokens(1, 16, word), tokens(17, 112, says("")), last}, figures{50, 50, 6400}},
		"reasoning as a list of parts":     {apis.Chat, [][]step{tokens(1, 96, detail), tokens(97, 32, word), last}, figures{50, 50, 6400}},
		"hidden reasoning that is counted": {apis.Chat, [][]step{tokens(97, 32, word), reasoned}, figures{4850, 50, 6400}},
		"hidden reasoning that is not":     {apis.Chat, [][]step{tokens(97, 32, word), last}, figures{4850, 50, 6400}},
		"half of the reply hidden":         {apis.Chat, [][]step{tokens(65, 64, word), last}, figures{3250, 50, 6400}},
		"reasoning in an unknown field": {apis.Chat, [][]step{tokens(1, 96, delta(`"musing":"x"`)), tokens(97, 32, word), last},
			figures{4850, 50, 6400}},
		"a summary of the reasoning": {apis.Chat, [][]step{tokens(90, 4, detail), tokens(97, 32, word), reasoned},
			figures{4500, 50, 6400}},
		"four words an event":                {apis.Chat, [][]step{chunks(" word"), last}, figures{200, 50, 6400}},
		"four digits an event":               {apis.Chat, [][]step{chunks("0"), last}, figures{200, 50, 6400}},
		"four line breaks an event":          {apis.Chat, [][]step{chunks("\n"), last}, figures{200, 50, 6400}},
		"four Chinese characters an event":   {apis.Chat, [][]step{chunks("字"), last}, figures{200, 50, 6400}},
		"a gateway that is slow to finish":   {apis.Chat, [][]step{tokens(1, 128, word), end(200*tick, "")}, figures{50, 50, 6400}},
		"the same with four words an event":  {apis.Chat, [][]step{chunks(" word"), end(200*tick, "")}, figures{200, 50, 6400}},
		"special tokens after Russian words": {apis.Chat, [][]step{tokens(1, 32, says(" дом")), last}, figures{50, 50, 6400}},
		"special tokens after code":          {apis.Chat, [][]step{tokens(1, 64, says("());")), last}, figures{50, 50, 6400}},
		"three tokens a character": {apis.Chat, [][]step{tokens(1, 2, says("a")), paced(5*tick, 3*tick, 42, says("ሰ")), last},
			figures{50, 50, 6400}},
		"hidden reasoning before Chinese": {apis.Chat, [][]step{tokens(97, 32, says("字")), last}, figures{4850, 50, 6400}},
		"hidden reasoning before a call":  {apis.Chat, [][]step{tokens(97, 32, part), last}, figures{4850, 50, 6400}},
		"markup around a call":            {apis.Chat, [][]step{tokens(1, 100, word), tokens(119, 10, part), last}, figures{50, 50, 6400}},
		"a summary before a call": {apis.Chat, [][]step{tokens(90, 4, detail), tokens(97, 32, part), reasoned},
			figures{4500, 50, 6400}},
		"a summary before long events": {apis.Chat, [][]step{tokens(90, 4, detail), paced(104*tick, 8*tick, 4, delta(text(8))), reasoned},
			figures{4500, 50, 6400}},
		"markers around reasoning": {apis.Chat, [][]step{tokens(1, 20, thought), tokens(26, 20, thought), tokens(51, 78, thought), last},
			figures{50, 50, 6400}},
		"a count that there was no time for": {apis.Chat, [][]step{tokens(1, 32, word), end(32*tick, "")}, figures{50, absent, 1600}},
		"a tool call in one piece":           {apis.Chat, [][]step{tokens(128, 1, calls(0, "f", `{"a":1}`)), last}, figures{6400, absent, 6400}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := everyRoute("unused")
				m.reply = script(slices.Concat(tc.steps...)...)
				c := open(t, served(t, m, Options{API: tc.api, Need: RealText, NaturalEnd: true}))
				r := send(t, c, textRequest("Go on.", 128))
				requireOK(t, r)
				assert.Equal(t, tc.want, figures{r.TTFT, r.TPOT.Or(absent), r.E2E})
				assert.Equal(t, 128, r.OutputTokens)
				assert.Equal(t, tc.want.TPOT == absent, r.WholeCall() != r.Overcounted())
			})
		})
	}
}

func TestTheMarkupBeforeAShortCallIsNotInTPOT(t *testing.T) {
	steps := paced(220*ms, 10*ms, 8, calls(0, "", " word"))
	steps[7].text += sse(finish("tool_calls"), usage(20, 29), done)
	r := exchange(t, Options{API: apis.Chat, NaturalEnd: true}, 100, script(steps...)).Record
	requireOK(t, r)
	assert.Equal(t, record.Millis(10), r.TPOT)
}
