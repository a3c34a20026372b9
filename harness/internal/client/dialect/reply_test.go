package dialect

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/internal/messagetest"
)

// exchange sends a prompt of 20 tokens to a scripted reply, in virtual time.
func exchange(t *testing.T, o Options, output int, reply func(http.ResponseWriter, *query)) (out Outcome) {
	synctest.Test(t, func(t *testing.T) {
		o.Timeout = cmp.Or(o.Timeout, time.Hour)
		out = open(t, served(t, &mock{reply: reply}, o)).Prepare(synthetic(1, 20, output), "r", true).Send(t.Context())
	})
	return out
}

// A spelling is how a server streams five tokens for a prompt of 20.
type spelling struct {
	api     string
	opening string // before the first token
	token   string
	fifth   string // if it differs from the others
	closing string
}

func spellings() map[string]spelling {
	const counts = `"usage":{"prompt_tokens":20,"completion_tokens":5}`
	text := func(s, finish, more string) string {
		return `{"choices":[{"text":"` + s + `","index":0,"logprobs":null,"finish_reason":` + finish + `}]` + more + `}`
	}
	closing := sse(finish("length"), usage(20, 5), done)
	zeros := `,"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	return map[string]spelling{
		"llama.cpp chat":        {apis.Chat, sse(delta(`"role":"assistant","content":null`)), sse(word), "", closing},
		"llama.cpp completions": {apis.Completions, "", sse(text(" word", "null", "")), "", sse(text("", `"length"`, ","+counts), done)},
		"llama.cpp native": {apis.LlamaCpp, sse(`{"content":"","tokens":[0],"stop":false,"tokens_predicted":0}`),
			sse(`{"content":" word","tokens":[9],"stop":false}`), "",
			sse(`{"content":"","tokens":[],"stop":true,"stop_type":"limit","tokens_predicted":5,"tokens_evaluated":20}`)},
		"Ollama chat":        {apis.Chat, "", sse(delta(`"role":"assistant","content":" word"`)), "", closing},
		"Ollama completions": {apis.Completions, "", sse(text(" word", "null", zeros)), "", sse(text("", `"length"`, zeros), usage(20, 5), done)},
		"Ollama native": {apis.Ollama, "", `{"message":{"role":"assistant","content":" word"},"done":false}` + "\n", "",
			`{"message":{"content":""},"done":true,"done_reason":"length","prompt_eval_count":20,"eval_count":5}` + "\n"},
		"vLLM tokens without text, after a long echo": {apis.Completions,
			sse(`{"choices":[{"text":"","prompt_token_ids":[` + strings.Repeat("12345,", 35000) + `1]}]}`),
			sse(`{"choices":[{"text":"","token_ids":[2]}]}`),
			sse(`{"choices":[{"text":"","token_ids":[2],"finish_reason":"length"}]}`), sse(usage(20, 5), done)},
		"comments":                       {apis.Chat, ": keep-alive\n\n", ":\n\n" + sse(word) + ": keep-alive\n\n", "", closing},
		"other fields and no space":      {apis.Chat, "retry: 5\n\n", "event: message\nid: 1\ndata:" + word + "\n\n", "", closing},
		"CRLF":                           {apis.Chat, "", crlf(sse(word)), "", crlf(closing)},
		"several data lines":             {apis.Chat, "\uFEFF", sse(strings.Replace(word, ":[", ":\ndata: [", 1)), "", closing},
		"no [DONE]":                      {apis.Chat, "", sse(word), "", sse(finish("length"), usage(20, 5))},
		"text that looks like a control": {apis.Chat, "", sse(delta(`"content":"\n\ndata: [DONE]\n\n{\"error\":1,\"usage\":{}}"`)), "", closing},
	}
}

// steps has the first token at 200 ms and the others 10 ms apart, with a pause before what follows.
func (s spelling) steps() []step {
	return []step{
		{0, s.opening}, {200 * ms, s.token}, {210 * ms, s.token}, {220 * ms, s.token}, {230 * ms, s.token},
		{240 * ms, cmp.Or(s.fifth, s.token)}, {540 * ms, s.closing},
	}
}

func assertTrueTimings(t assert.TestingT, r record.Request) {
	assert.Equal(t, record.OK, r.Status, r.Error)
	assert.Equal(t, []record.Millis{200, 10, 240, 10, 10, 540, 0, 0},
		[]record.Millis{r.TTFT, r.TPOT, r.E2E, r.ITL, r.MaxITL, r.End, r.TTFTDoubt, r.E2EDoubt})
	assert.Equal(t, []int{20, 5, 5, 5}, []int{r.InputTokens, r.OutputTokens, r.Events, r.Bursts})
	assert.Equal(t, "length", r.Finish)
	assert.False(t, r.Estimated)
}

func TestEverySpellingGivesTheSameFigures(t *testing.T) {
	for name, s := range spellings() {
		t.Run(name, func(t *testing.T) {
			assertTrueTimings(t, exchange(t, Options{API: s.api}, 5, script(s.steps()...)).Record)
		})
	}
}

func TestFiguresAndTextHoldWhereverTheBytesAreCut(t *testing.T) {
	var all []spelling
	for _, s := range spellings() {
		if len(s.opening) < 1000 {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b spelling) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	rapid.Check(t, func(rt *rapid.T) {
		s := rapid.SampledFrom(all).Draw(rt, "spelling")
		var cut []step
		for _, whole := range s.steps() {
			for rest := whole.text; rest != ""; {
				n := rapid.IntRange(1, len(rest)).Draw(rt, "cut")
				cut, rest = append(cut, step{whole.at, rest[:n]}), rest[n:]
			}
		}
		got := exchange(t, Options{API: s.api}, 5, script(cut...))
		assertTrueTimings(rt, got.Record)
		assert.Equal(rt, exchange(t, Options{API: s.api}, 5, script(s.steps()...)).Reply, got.Reply)
	})
}

func TestFigures(t *testing.T) {
	const absent = -1
	type figures struct {
		TTFT, TPOT, ITL, Answer, End record.Millis
		Output, Bursts               int
		Estimated                    bool
		Reply                        string
	}
	end := func(reason string, output int) string { return sse(finish(reason), usage(20, output), done) }
	thought, tool := sse(delta(`"reasoning":"hm"`)), sse(delta(`"tool_calls":[{"function":{"name":"f"}}]`))
	four := sse(delta(`"content":" a b c d"`))
	thoughts, ten := sse(delta(`"reasoning":"`+strings.Repeat(" hm", 50)+`"`)), sse(delta(text(10)))
	for name, tc := range map[string]struct {
		steps []step
		want  figures
	}{
		"a cut after the field name or before a space loses nothing": {
			[]step{{10 * ms, "data:"}, {20 * ms, `{"choices":[{"text":"a`}, {30 * ms, ` b"}]}` + "\n\n" + end("stop", 1)}},
			figures{30, absent, absent, 30, 30, 1, 1, false, "a b"}},
		"one event with text, finish reason and usage has a TTFT and no TPOT": {
			[]step{{50 * ms, sse(`{"choices":[{"text":"a","finish_reason":"length"}],"usage":{"prompt_tokens":20,"completion_tokens":1}}`)}},
			figures{50, absent, absent, 50, 50, 1, 1, false, "a"}},
		"reasoning starts the clock, and the answer is a figure of its own": {
			[]step{{50 * ms, thought}, {2000 * ms, sse(word) + end("stop", 2)}},
			figures{50, 1950, 1950, 2000, 2000, 2, 2, false, " word"}},
		"reasoning alone has no answer and is not counted twice": {
			[]step{{50 * ms, thoughts}, {100 * ms, thoughts + sse(finish("length"),
				`{"usage":{"prompt_tokens":20,"completion_tokens":100,"completion_tokens_details":{"reasoning_tokens":80}}}`)}},
			figures{50, 1, 50, absent, 100, 100, 2, false, strings.Repeat(" hm", 100)}},
		"reasoning that is not streamed does not lower TPOT": {
			[]step{{900 * ms, ten}, {1000 * ms, ten + sse(finish("length"),
				`{"usage":{"prompt_tokens":20,"completion_tokens":100,"completion_tokens_details":{"reasoning_tokens":80}}}`)}},
			figures{900, 10, 100, 900, 1000, 100, 2, false, strings.Repeat(" word", 20)}},
		"tool calls are timed, and counted by usage instead of by the limit": {
			[]step{{50 * ms, tool}, {350 * ms, sse(calls(0, "", strings.Repeat("[1]", 10))) + end("tool_calls", 31)}},
			figures{50, 10, 300, absent, 350, 31, 2, false, "f(" + strings.Repeat("[1]", 10) + ")"}},
		"an event is not taken for a token": {
			[]step{{40 * ms, four}, {80 * ms, four}, {120 * ms, four + end("length", 12)}},
			figures{40, 10, 40, 40, 120, 12, 3, false, " a b c d a b c d a b c d"}},
		"without usage, token ids are counted": {
			[]step{{40 * ms, sse(`{"choices":[{"text":"a","token_ids":[1,2]}]}`)},
				{60 * ms, sse(`{"choices":[{"token_ids":[3,4],"finish_reason":"stop"}]}`)}},
			figures{40, 10, 20, 40, 60, 4, 2, false, "a"}},
		"without those, events are counted and marked as an estimate": {
			[]step{{40 * ms, sse(word)}, {50 * ms, sse(word, finish("stop"), done)}},
			figures{40, 10, 10, 40, 50, 2, 2, true, " word word"}},
		"a running count that went stale is not used": {
			[]step{{40 * ms, sse(word, usage(20, 1))}, {50 * ms, sse(word, finish("stop"), done)}},
			figures{40, 10, 10, 40, 50, 2, 2, true, " word word"}},
		"a buffered stream is one burst": {
			[]step{{500 * ms, sse(word, word, word) + end("length", 3)}},
			figures{500, 0, 0, 500, 500, 3, 1, false, " word word word"}},
		"a steady stream may outlast any default timeout": {
			[]step{{time.Second, sse(word)}, {1801 * time.Second, sse(word) + end("length", 2)}},
			figures{1000, 1800e3, 1800e3, 1000, 1801e3, 2, 2, false, " word word"}},
		"a connection held open after the end is not waited for": {
			[]step{{50 * ms, sse(word) + end("stop", 1)}, {time.Second, sse(word)}},
			figures{50, absent, absent, 50, 50, 1, 1, false, " word"}},
		"nor for long after the finish reason": {
			[]step{{50 * ms, sse(word, finish("stop"))}, {time.Minute, sse(usage(20, 9))}},
			figures{50, absent, absent, 50, 50, 1, 1, true, " word"}},
	} {
		t.Run(name, func(t *testing.T) {
			out := exchange(t, Options{API: apis.Chat, NaturalEnd: true}, 1000, script(tc.steps...))
			r := out.Record
			requireOK(t, r)
			assert.Equal(t, tc.want,
				figures{r.TTFT, r.TPOT.Or(absent), r.ITL.Or(absent), r.Answer.Or(absent), r.End, r.OutputTokens, r.Bursts, r.Estimated, out.Reply})
			assert.Equal(t, []int{20, 1000}, []int{r.AskedInput, r.AskedOutput})
		})
	}
}

func TestNoFailureLooksLikeSuccess(t *testing.T) {
	at := func(text string) func(http.ResponseWriter, *query) { return script(step{50 * ms, text}) }
	dies := func(steps ...step) func(http.ResponseWriter, *query) {
		return func(w http.ResponseWriter, q *query) {
			script(steps...)(w, q)
			panic(http.ErrAbortHandler)
		}
	}
	var keepAlives []step
	for i := range 100 {
		keepAlives = append(keepAlives, step{time.Duration(i) * time.Second, ": keep-alive\n\n"})
	}
	failure, five := `{"error":{"message":"out of\nmemory","code":500}}`, sse(word, word, word, word, word)
	for name, tc := range map[string]struct {
		reply func(http.ResponseWriter, *query)
		want  record.Status
		cause string
		end   record.Millis
	}{
		"status 500":                    {status(500, failure), record.HTTPError, "HTTP 500 Internal Server Error: out of memory", 0},
		"status 429":                    {status(429, `{"error":"slow down"}`), record.RateLimited, "slow down", 0},
		"a huge error page":             {status(502, strings.Repeat("<p>", 1<<20)), record.HTTPError, "<p><p>", 0},
		"an error event, then [DONE]":   {at(sse(failure, done)), record.ErrorEvent, "out of memory", 50},
		"an error event after tokens":   {at(sse(word, word, word, failure, done)), record.ErrorEvent, "out of memory", 50},
		"an error after the finish":     {at(five + sse(finish("length"), failure)), record.ErrorEvent, "out of memory", 50},
		"an event named error":          {at("event: error\ndata: overloaded\n\n"), record.ErrorEvent, "overloaded", 50},
		"a field named error":           {at(sse(word) + "error: {\"message\":\"no slot\"}\n\n"), record.ErrorEvent, "no slot", 50},
		"an error body with status 200": {at(failure), record.ErrorEvent, "out of memory", 50},
		"an aborted generation":         {at(five + sse(finish("abort"), done)), record.ErrorEvent, "abort", 50},
		"a filter at the very end": {at(five + sse(finish("content_filter"), finish("length"), usage(20, 5))),
			record.ErrorEvent, "content_filter", 50},
		"an early end for an unknown reason": {at(sse(word, finish("SAFETY"), usage(20, 1))),
			record.ErrorEvent, `"SAFETY"`, 50},
		"a cap of the server's own": {at(sse(word, finish("length"), usage(20, 1))),
			record.WrongLength, "1 … 5", 50},
		"a malformed event":            {at(sse(word, `{"choices":[`, word, finish("length"))), record.Malformed, `{"choices":[`, 50},
		"a login page":                 {at("<html>Sign in</html>"), record.Malformed, "<html>", 50},
		"no finish reason":             {at(five), record.CutStream, "5", 50},
		"[DONE] with no finish reason": {at(five + sse(usage(20, 5), done)), record.CutStream, "5", 50},
		"dying in the stream":          {dies(step{50 * ms, five}), record.CutStream, "5", 50},
		"dying before any reply":       {dies(), record.Lost, "", 0},
		"no token": {at(sse(delta(`"role":"assistant"`), finish("stop"), usage(20, 5), done)),
			record.EmptyReply, "", 50},
		"keep-alives and nothing else": {script(keepAlives...), record.Timeout, "2.5s", 2500},
		"a short forced reply": {at(sse(word, finish("stop"), usage(20, 1))),
			record.WrongLength, "1 … 5", 50},
		"a short one without usage": {at(sse(word, finish("stop"))), record.WrongLength, "5", 50},
		"a long one":                {at(five + sse(finish("length"), usage(20, 6))), record.WrongLength, "6", 50},
		"a cut prompt": {at(five + sse(finish("length"), usage(19, 5))),
			record.WrongLength, "19 … 20", 50},
		"a prompt that grew": {at(five + sse(finish("length"), usage(21, 5))),
			record.WrongLength, "21 … 20", 50},
		"too much text to keep": {at(strings.Repeat(sse(delta(`"content":"`+strings.Repeat("x", wire.MaxEvent/32)+`"`)), 33)),
			record.TooLarge, "32 MiB", 50},
	} {
		t.Run(name, func(t *testing.T) {
			out := exchange(t, Options{Timeout: 2500 * ms}, 5, tc.reply)
			r := out.Record
			assert.Equal(t, tc.want, r.Status)
			messagetest.Assert(t, r.Error, tc.cause)
			assert.LessOrEqual(t, len([]rune(r.Error)), 400)
			assert.Equal(t, tc.end, r.End)
			assert.False(t, r.TTFT.Present() || r.TPOT.Present() || r.E2E.Present() || out.Canceled)
		})
	}
}

func TestUnstreamedReplies(t *testing.T) {
	const counts = `,"usage":{"prompt_tokens":20,"completion_tokens":5}}`
	choice := func(message string) string { return `{"message":{` + message + `},"finish_reason":"length"}` }
	good := choice(`"content":"a \"b\""`)
	for name, tc := range map[string]struct {
		body  string
		want  record.Status
		reply string
	}{
		"content":         {`{"choices":[` + good + `]` + counts, record.OK, `a "b"`},
		"reasoning alone": {`{"choices":[` + choice(`"content":null,"reasoning":"hm"`) + `]` + counts, record.OK, "hm"},
		"blank content":   {`{"choices":[` + choice(`"content":" \n"`) + `]` + counts, record.EmptyReply, ""},
		"two choices":     {`{"choices":[` + good + "," + good + `]` + counts, record.Malformed, ""},
		"no choice":       {`{"choices":[]` + counts, record.Malformed, ""},
		"no counts":       {`{"choices":[` + good + `]}`, record.Malformed, ""},
		"a silent ending": {`{"choices":[{"message":{"content":"a"},"finish_reason":null}],"usage":{"prompt_tokens":0,"completion_tokens":0}}`,
			record.CutStream, ""},
		"an error in a 200": {`{"error":"no room"}`, record.ErrorEvent, ""},
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{API: apis.Chat, Unstreamed: true, NaturalEnd: true, KeepReply: true}
			r := exchange(t, o, 5, script(step{100 * ms, tc.body[:5]}, step{300 * ms, tc.body[5:]})).Record
			require.Equal(t, tc.want, r.Status, r.Error)
			if r.OK() {
				assert.Equal(t, []record.Millis{300, 300}, []record.Millis{r.E2E, r.End})
				assert.False(t, r.TTFT.Present() || r.TPOT.Present())
				assert.Equal(t, name == "content", r.Answer.Present())
				assert.Equal(t, tc.reply, r.Reply)
			}
		})
	}
}

func TestNothingCapsTheStreamsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const streams = 256
		var arrived, calls sync.WaitGroup
		arrived.Add(streams)
		c := open(t, served(t, &mock{reply: func(w http.ResponseWriter, q *query) {
			arrived.Done()
			arrived.Wait()
			answer(w, q)
		}}, Options{}))
		for i := range uint64(streams) {
			calls.Go(func() { assert.Equal(t, record.OK, send(t, c, synthetic(i, 20, 2)).Status) })
		}
		calls.Wait()
	})
}

func TestCancellingEndsACallAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, served(t, &mock{reply: script(step{0, sse(word)}, step{time.Hour, ""})}, Options{}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		assert.True(t, c.Prepare(synthetic(1, 20, 5), "", false).Send(ctx).Canceled)
		assert.Equal(t, time.Second, time.Since(start))
		assert.True(t, c.Prepare(synthetic(1, 20, 5), "", false).Send(ctx).Canceled)

		unsent := c.Prepare(synthetic(1, 20, 5), "", false)
		unsent.Connect(t.Context())
		unsent.Close()
	})
}
