package session_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

const timetable = `"tools": [{"type": "function", "function": {"name": "timetable", "parameters": {"type": "object"}}}]`

// ferryDataset returns the variables for a dataset in which one entry of two leads to a tool call.
func (r *rig) ferryDataset() []string {
	const entry = `{"messages": [{"role": "user", "content": %q}], "max_tokens": 48, ` + timetable + "}\n"
	path := r.write("tools.jsonl", fmt.Sprintf(entry, "Is there a ferry to the island tonight?")+fmt.Sprintf(entry, "Who are you?"))
	return []string{"DATASET=" + path, "INPUT_TOKENS=", "OUTPUT_TOKENS="}
}

// after returns an edit of the tokens from the nth on.
func after(n int, edit func(i int, sound string) string) func(int, string) string {
	return func(i int, sound string) string {
		if i < n {
			return sound
		}
		return edit(i, sound)
	}
}

func bang(int, string) string { return "!" }

func hexadecimal(i int, sound string) string {
	return fmt.Sprintf("%04x", hashOf(fmt.Sprint(i, sound))>>48)
}

// rounding parts a third of the short replies, and nearly all long ones, as 8-bit weights do.
const rounding = 0.012

func TestAGateComparesTheRepliesThatUsersGet(t *testing.T) {
	long(t)
	markSpaces := func(_ int, sound string) string { return strings.ReplaceAll(sound, " ", "Ġ") }
	chat, long := []string{"API=chat"}, []string{"OUTPUT_TOKENS=128"}
	batches := func(size string) []string { return []string{"API=embeddings", "OUTPUT_TOKENS=", "BATCH_SIZE=" + size} }
	for name, tc := range map[string]struct {
		base, next model
		variables  []string
		tools      bool
		why        result.Kind
		under      result.Condition
		weak       bool
	}{
		"tool calls as text": {next: model{unparsed: true}, tools: true, why: result.CallsDiffer, under: result.Idle},
		"tool calls as text, without scores": {base: model{blind: true}, next: model{blind: true, unparsed: true}, tools: true,
			why: result.CallsDiffer, under: result.Idle, weak: true},
		"a mark for every space":   {next: model{text: markSpaces}, why: result.TextDiffers, under: result.Idle},
		"the same behind rounding": {next: model{text: markSpaces, noise: rounding}, why: result.TextDiffers, under: result.Idle},
		"the answer as reasoning": {base: model{thinks: true}, next: model{thinks: true, allReasoning: true}, variables: chat,
			why: result.ReasoningDiffers, under: result.Idle},
		"reasoning as the answer, without scores": {base: model{thinks: true, blind: true},
			next: model{thinks: true, blind: true, unparsed: true}, variables: chat, why: result.ReasoningDiffers, under: result.Idle, weak: true},
		"garbage after token 32": {next: model{token: after(32, bang)}, variables: long, why: result.Looping, under: result.FullLength},
		"late garbage behind early ties": {next: model{token: after(110, hexadecimal), noise: 3 * rounding}, variables: long,
			why: result.Garbled, under: result.FullLength},
		"an early end": {next: model{endsAt: 40}, why: result.Resized, under: result.FullLength},
		"hexadecimal without scores": {next: model{blind: true, token: after(5, hexadecimal)},
			why: result.Garbled, under: result.Idle, weak: true},
		"other words without scores": {next: model{blind: true, token: after(20, func(i int, _ string) string { return modelWord(37 * i) })},
			why: result.TextDiffers, under: result.Idle, weak: true},
		"garbage on chat": {next: model{token: bang, onlyChat: true}, why: result.Looping, under: result.OnChat},
		"chat is gone":    {next: model{noChat: true}, why: result.AnswersLost, under: result.OnChat},
		"dropped images": {next: model{dropsImages: true}, variables: []string{"IMAGES=1", "IMAGE_SIZE=32x32"},
			why: result.PromptsShrank, under: result.Idle},
		"wrong vectors from the fifth": {next: model{vector: func(i, _ int) bool { return i >= 4 }}, variables: batches("8"),
			why: result.MeanDistance, under: result.Idle},
		"wrong vectors in large batches": {next: model{vector: func(_, batch int) bool { return batch >= 16 }}, variables: batches("16"),
			why: result.MeanDistance, under: result.Idle},
		"the last vector of a large batch": {next: model{vector: func(i, _ int) bool { return i == 99 }}, variables: batches("100"),
			why: result.MeanDistance, under: result.Idle},
		"garbage under another name":  {next: model{name: "x", token: bang}, why: result.Looping, under: result.Idle},
		"nonsense under another name": {next: model{name: "x", token: hexadecimal}, why: result.OtherModel},

		"unchanged":             {why: result.OutputsAgree},
		"neither side has chat": {base: model{noChat: true}, next: model{noChat: true}, why: result.OutputsAgree},
		"rounding":              {next: model{noise: rounding}, variables: long, why: result.OutputsAgree},
		"rounding with tools": {base: model{thinks: true}, next: model{thinks: true, noise: rounding}, tools: true,
			why: result.OutputsAgree},
		"rounding without scores": {next: model{noise: rounding, blind: true}, variables: long, why: result.OutputsAgree, weak: true},
		"rounding with tools, without scores": {base: model{thinks: true, blind: true},
			next: model{thinks: true, blind: true, noise: 3 * rounding}, tools: true, why: result.OutputsAgree, weak: true},
		"tokens keep their spaces": {base: model{spaceless: true}, next: model{noise: rounding}, why: result.OutputsAgree},
		"alternatives in lists":    {base: model{dynamo: true}, next: model{dynamo: true, noise: rounding}, why: result.OutputsAgree},
		"alternatives of an event's first token": {base: model{perEvent: 3}, next: model{perEvent: 4, noise: rounding}, variables: chat,
			why: result.OutputsAgree},
		"markers are listed": {base: model{thinks: true, hidesMarkers: true}, next: model{thinks: true, noise: rounding}, variables: chat,
			why: result.OutputsAgree},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				r.handle(&tc.base, &tc.next)
				variables := append([]string{"BASELINE_URL=" + baselineURL, "THRESHOLDS=default=90%"}, tc.variables...)
				if tc.next.name != "" {
					variables = append(variables, "BASELINE_MODEL=m")
				}
				if tc.tools {
					variables = append(variables, r.ferryDataset()...)
				}
				gate := r.gate(traffic.Shape{Concurrency: 2, Requests: 4}, variables...).Gate
				require.NotNil(r, gate, r.console.String())
				check := gate.Outputs
				assert.Equal(r, tc.why, check.Findings[0].Kind, check.Reason)
				assert.Equal(r, tc.under, check.Findings[0].Condition)
				assert.Equal(r, result.Finding{Kind: tc.why}.Effect(), check.Outcome)
				if check.Outcome != result.Passed {
					assert.Equal(r, check.Outcome, gate.Outcome, gate.Reason)
					return
				}
				assert.Len(r, check.Findings, 1, "every condition was compared")
				for _, c := range check.Conditions {
					assert.Equal(r, tc.weak, c.Weak, c.Condition)
				}
				if tc.next.noise > 0 {
					assert.Less(r, check.Findings[0].Count, check.Findings[0].Of*9/10, "many replies part")
				}
			})
		})
	}
}

func TestNoiseIsTakenAcrossTheBaselinesStartsOnceTheSidesDiffer(t *testing.T) {
	const coarse = 0.06
	for name, tc := range map[string]struct {
		base, next model
		starts     int
		atOnce     bool
		why        result.Kind
	}{
		"the same":                  {starts: 1, why: result.OutputsAgree},
		"garbage":                   {next: model{token: bang}, starts: 1, atOnce: true, why: result.Looping},
		"each start rounds its way": {base: model{noise: coarse}, next: model{noise: coarse, start: 9}, starts: 2, why: result.OutputsAgree},
		"only the new side does":    {next: model{noise: 1.5 * coarse}, starts: 2, why: result.LogProbsDiffer},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				s := r.open(result.RegressionSuite, r.plan("name: old, baseline: true, url: '"+baselineURL+"'", "name: new, url: 'http://127.0.0.1:1'"))
				defer s.Close(false)
				_, err := s.NewComparison(nil)
				require.NoError(r, err)
				check, err := s.NewOutputCheck()
				require.NoError(r, err)
				for start := range uint64(3) {
					base := tc.base
					base.start = start
					r.handle(&base, &tc.next)
					for _, config := range s.Settings.Configs {
						e := s.Endpoint(config)
						e.Restart()
						require.NoError(r, check.Sample(e, []result.Spec{fourAtOnce}))
						e.Close()
					}
					assert.Equal(r, tc.atOnce || start > 0 && tc.why != result.OutputsAgree, check.Failed(), "after start %d", start+1)
				}
				var gate result.Gate
				check.Judge(&gate)
				assert.Equal(r, tc.why, gate.Outputs.Findings[0].Kind, gate.Outputs.Reason)
				data, err := os.ReadFile(filepath.Join(r.out, result.RegressionSuite, result.OutputsFile))
				require.NoError(r, err)
				assert.Len(r, gjson.GetBytes(data, "samples").Array(), tc.starts+1)
				assert.Len(r, gjson.GetBytes(data, "samples.#(baseline==true)#").Array(), tc.starts)
			})
		})
	}
}

func TestABaselineThatIsStoredOverSeveralStartsHoldsTheOutputsOfTwo(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		s := r.open(result.ServingSuite, r.plan("name: old, sim: {eos_after: 2}"), "STARTS=3")
		defer s.Close(false)
		specs := closedLoop(s, twoAtATime, result.Timed)
		s.Expect([]session.Planned{{Config: "old", Spec: specs[0], Times: 3, Starts: 3}})
		e := s.Endpoint(s.Settings.Configs[0])
		defer e.Close()
		require.NoError(r, e.MeasureOverStarts())
		check, err := s.NewOutputCheck()
		require.NoError(r, err)
		require.NoError(r, check.Sample(e, specs))
		samples, err := result.ReadSamples(r.out)
		require.NoError(r, err)
		require.Len(r, samples, 2)
		assert.Equal(r, []int{1, 2, 3}, []int{samples[0].Start, samples[1].Start, len(s.Run().Configs[0].Ready)})
	})
}

// asked samples a sound model, and returns the bodies of the check's requests, but for its load.
func (r *rig) asked(spec result.Spec, variables ...string) (bodies []gjson.Result) {
	var mu sync.Mutex
	r.handle(nil, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		data, _ := io.ReadAll(req.Body)
		if id := req.Header.Get("X-Request-Id"); strings.HasPrefix(id, "outputs-") && strings.Count(id, "-") == 1 {
			mu.Lock()
			bodies = append(bodies, gjson.ParseBytes(data))
			mu.Unlock()
		}
		req.Body = io.NopCloser(strings.NewReader(string(data)))
		new(model).ServeHTTP(w, req)
	}))
	r.checkOutputs(lo.Ternary(spec.Speed > 0, result.ReplaySuite, result.ServingSuite), spec, variables...)
	return bodies
}

func TestTheCheckAsksEachClassWithItsFieldsAndStoresNoneOfThem(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		mix := r.workload("name: plain, weight: 98", "name: see, images: 1, image_size: 256x256",
			`name: agent, output_tokens: 50, extra_body: {api_key: sk-very-secret, `+timetable+`}`)
		kinds := map[string]int{}
		for _, body := range r.asked(fourAtOnce, mix, "INPUT_TOKENS=", "OUTPUT_TOKENS=")[2:][:32] {
			kinds[fmt.Sprint(body.Get("tools").Exists(), strings.Contains(body.Raw, "image_url"), body.Get("max_tokens"))]++
		}
		assert.Len(r, kinds, 3)
		for _, kind := range []string{"false false 32", "false true 32", "true false 50"} {
			assert.GreaterOrEqual(r, kinds[kind], 5, "%s of %v", kind, kinds)
		}
		stored := r.file(result.ServingSuite, result.OutputsFile)
		assert.NotContains(r, stored, "sk-very-secret")
		assert.Less(r, len(stored), 2<<20)
	})
}

func TestTheCheckAsksForRepliesAsLongAsATraces(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		trace := r.write("trace.csv", "arrived_at,num_prefill_tokens,num_decode_tokens\n0,50,4\n0.1,50,8\n0.2,50,700\n")
		bodies := r.asked(result.Spec{Name: "trace", Shape: traffic.Shape{Speed: 1}}, "TRACE="+trace)
		assert.True(r, slices.ContainsFunc(bodies, func(body gjson.Result) bool {
			return body.Get("max_tokens").Int() == 700 && body.Get("ignore_eos").Bool()
		}))
	})
}

func TestTheCheckOfTheDefaultWorkloadIsCheap(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		tokens, alone := 0, 0
		for i, body := range r.asked(fourAtOnce, "INPUT_TOKENS=", "OUTPUT_TOKENS=") {
			tokens += int(body.Get("max_tokens").Int())
			if i < 42 || i >= 82 && i < 103 {
				alone += int(body.Get("max_tokens").Int())
			}
		}
		assert.Equal(r, []int{6468, 1924}, []int{tokens, alone}, "at most, and one at a time")
	})
}

// The first format joined reasoning and text, and its requests had no fields and 32 tokens.
func TestABaselineOfTheFirstFormatIsStillCompared(t *testing.T) {
	for why, next := range map[result.Kind]model{
		result.OutputsAgree: {thinks: true, noise: rounding}, result.Looping: {thinks: true, token: after(4, bang)},
	} {
		t.Run(string(why), func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				const entry = `{"messages": [{"role": "user", "content": "Is there a ferry at %d?"}], "max_tokens": %d%s}` + "\n"
				dataset := func(limit int, fields string) []string {
					var lines strings.Builder
					for hour := range 24 {
						fmt.Fprintf(&lines, entry, hour, limit, fields)
					}
					return []string{"DATASET=" + r.write("ferry.jsonl", lines.String()), "INPUT_TOKENS=", "OUTPUT_TOKENS="}
				}
				r.handle(nil, &model{thinks: true})
				r.checkOutputs(result.ServingSuite, fourAtOnce, dataset(32, "")...)
				sample := r.sampled()
				sample.Cases = slices.DeleteFunc(sample.Cases, func(c result.Case) bool { return c.Condition == result.FullLength })
				for i := range sample.Cases {
					c := &sample.Cases[i]
					for _, a := range []*record.Answer{&c.Answer, c.Again} {
						if a != nil {
							*a = record.Answer{Text: a.Reasoning + a.Text, Length: a.Length, Tokens: a.Tokens}
						}
					}
				}
				data, err := json.Marshal(object{"schema": "slobench-outputs-v1", "samples": []result.Sample{sample}})
				require.NoError(r, err)
				r.out = r.TempDir()
				r.write(result.OutputsFile, string(data))
				baseline := r.out

				r.out = r.TempDir()
				r.handle(nil, &next)
				check := r.checkOutputs(result.RegressionSuite, fourAtOnce, append(dataset(64, ", "+timetable), "BASELINE="+baseline)...).Outputs
				assert.Equal(r, why, check.Findings[0].Kind, check.Reason)
				assert.Equal(r, 32, check.Conditions[0].Compared)
				assert.Equal(r, result.OutputFinding{Finding: result.Finding{Kind: result.OneSided}, Condition: result.FullLength}, check.Findings[1])
				assert.Equal(r, why == result.OutputsAgree, r.sampled().Cases[0].Answer.Calls != nil, "the new run is a whole baseline in its turn")
			})
		})
	}
}

// when has bad answer the requests that hold some text, and good all others.
func when(text string, bad, good http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(data))
		lo.Ternary(regexp.MustCompile(text).Match(data), bad, good).ServeHTTP(w, r)
	})
}

// rewritten replaces a pattern in all that h answers.
func rewritten(h http.Handler, pattern, with string) http.Handler {
	find := regexp.MustCompile(pattern)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		h.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		_, _ = w.Write(find.ReplaceAll(reply.Body.Bytes(), []byte(with)))
	})
}

// failing answers with a status, and asks to wait for a second, whenever down says so of a request's id.
func failing(status int, down func(id string) bool) http.Handler {
	var mu sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		fails := down(r.Header.Get("X-Request-Id"))
		mu.Unlock()
		if !fails {
			new(model).ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(20 * ms)
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"error":{"message":"not now"}}`, status)
	})
}

// spell is failing for some time from the check's nth request on.
func spell(status, n int, d time.Duration) http.Handler {
	var until time.Time
	return failing(status, func(id string) bool {
		if id == fmt.Sprint("outputs-", n) {
			until = time.Now().Add(d)
		}
		return time.Now().Before(until)
	})
}

// oneIn returns the variables for a dataset in which one entry of so many asks about a ferry.
func oneIn(n, limit int, fields string) func(*rig) []string {
	return func(r *rig) []string {
		var lines strings.Builder
		for i := range 40 {
			text := fmt.Sprint(lo.Ternary(i%n == n-1, "Is there a ferry at ", "Question "), i)
			fmt.Fprintf(&lines, `{"messages": [{"role": "user", "content": %q}], "max_tokens": %d%s}`+"\n", text, limit, fields)
		}
		return []string{"DATASET=" + r.write("d.jsonl", lines.String()), "INPUT_TOKENS=", "OUTPUT_TOKENS="}
	}
}

func classes(lines ...string) func(*rig) []string {
	return func(r *rig) []string {
		return []string{r.workload(lines...), "INPUT_TOKENS=", "OUTPUT_TOKENS=", "API=chat"}
	}
}

func given(variables ...string) func(*rig) []string { return func(*rig) []string { return variables } }

var fourClasses = classes("name: a, output_tokens: 16", "name: b, output_tokens: 16", "name: c, output_tokens: 16",
	"name: d, weight: 20, output_tokens: 16, extra_body: {top_p: 0.9}")

func otherWords(_ int, sound string) string { return modelWord(int(hashOf(sound) % 1600)) }

// checkAgainst stores the outputs of base, and checks those of next some time later.
func (r *rig) checkAgainst(base, next http.Handler, later time.Duration, variables func(*rig) []string) *result.OutputCheck {
	r.handle(nil, base)
	baseline := r.storeOutputs(variables(r)...)
	time.Sleep(later)
	r.handle(nil, next)
	return r.checkOutputs(result.RegressionSuite, fourAtOnce, append(variables(r), baseline)...).Outputs
}

func TestAFaultInFewRepliesFailsAndAPassingOneOfTheServerDoesNot(t *testing.T) {
	long(t)
	const arguments, lost = `"arguments":"(\\.|[^"\\])*"`, `"arguments":""`
	sound, blind, chat := &model{}, &model{blind: true}, given("API=chat")
	hiding, musing := &model{thinks: true, hidesMarkers: true}, &model{thinks: true, blind: true}
	tools, someTools := oneIn(1, 64, ", "+timetable), oneIn(2, 64, ", "+timetable)
	blindly := func(token func(int, string) string) *model { return &model{blind: true, token: token} }
	wrongTokens := &model{token: after(10, otherWords)}
	unscoredCalls := func(noise float64) http.Handler {
		return rewritten(&model{thinks: true, hidesMarkers: true, noise: noise}, `("tool_calls":\[.*\]\}),"logprobs":.*\]\}\]\}\}`, "$1}")
	}
	undecoded := func(_ int, sound string) string { return strings.ReplaceAll(sound, "e", "\uFFFD") }
	twiceInARow := func(id string) bool { return id == "outputs-10" || id == "outputs-11" }
	for name, tc := range map[string]struct {
		base, next http.Handler
		variables  func(*rig) []string
		why        result.Kind
	}{
		"arguments lose their spaces behind hidden markers": {hiding, rewritten(hiding, `"arguments":" `, `"arguments":"`), tools,
			result.CallsDiffer},
		"arguments lost behind hidden markers": {hiding, rewritten(hiding, arguments, lost), tools, result.CallsDiffer},
		"arguments lost after reasoning":       {musing, rewritten(musing, arguments, lost), tools, result.CallsDiffer},
		"arguments lost in half the replies":   {blind, rewritten(blind, arguments, lost), someTools, result.CallsDiffer},
		"arguments that are no JSON":           {musing, rewritten(musing, `:\\""`, `:"`), tools, result.CallsDiffer},
		"calls under another name":             {musing, rewritten(musing, "timetable", "f.timetable"), tools, result.OpeningsDiffer},
		"answers lose their spaces":            {musing, rewritten(musing, `"content":" `, `"content":"`), chat, result.OpeningsDiffer},

		"characters are not decoded": {blind, &model{blind: true, text: after(10, undecoded)}, chat, result.Garbled},
		"a class loops":              {blind, when("top_p", blindly(bang), blind), fourClasses, result.Looping},
		"a class is garbled":         {blind, when("top_p", blindly(after(10, hexadecimal)), blind), fourClasses, result.Garbled},
		"a class has other words":    {blind, when("top_p", blindly(otherWords), blind), fourClasses, result.OpeningsDiffer},
		"one entry in five loops":    {blind, when("ferry", blindly(bang), blind), oneIn(5, 48, ""), result.Looping},
		"one in 16 loops amid rounding": {sound, when("ferry", &model{token: bang}, &model{noise: rounding}), oneIn(16, 200, ""),
			result.Looping},
		"one in 16 has other words amid rounding": {sound, when("ferry", &model{token: otherWords}, &model{noise: 2 * rounding}),
			oneIn(16, 200, ""), result.OutsideTopFive},
		"the last turn loops": {sound, when(`("assistant".*){5}`, &model{token: bang}, sound), given("API=chat", "TURNS=6"), result.Looping},
		"other words after token 1,024": {sound, &model{token: after(1030, otherWords)},
			classes("name: a, weight: 5, output_tokens: 8", "name: b, weight: 3, output_tokens: 9", "name: c, output_tokens: 1300"),
			result.OutsideTopFive},

		"the baseline is limited at first": {spell(429, 1, 30*ms), wrongTokens, chat, result.OutsideTopFive},
		"the baseline is down at first":    {spell(503, 1, 30*ms), wrongTokens, chat, result.OutsideTopFive},
		"the baseline fails once":          {spell(500, 1, ms), wrongTokens, chat, result.OutsideTopFive},
		"limited for a moment":             {sound, spell(429, 10, 30*ms), chat, result.OutputsAgree},
		"limited for a minute":             {sound, spell(429, 10, time.Minute), chat, result.OutputsAgree},
		"limited for good":                 {sound, spell(429, 30, time.Hour), chat, result.TooFewAnswers},
		"down for a second":                {sound, spell(503, 10, time.Second), chat, result.OutputsAgree},
		"two failures in a row":            {sound, failing(500, twiceInARow), chat, result.OutputsAgree},
		"log-probabilities always fail": {sound, when("logprobs", failing(500, func(string) bool { return true }), sound), chat,
			result.OutputsAgree},

		"rounding behind hidden markers":      {hiding, &model{thinks: true, hidesMarkers: true, noise: rounding}, tools, result.OutputsAgree},
		"rounding where calls are not scored": {unscoredCalls(0), unscoredCalls(3 * rounding), tools, result.OutputsAgree},
		"rounding in classes":                 {musing, &model{thinks: true, blind: true, noise: rounding}, fourClasses, result.OutputsAgree},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				check := r.checkAgainst(tc.base, tc.next, 0, tc.variables)
				assert.Equal(r, tc.why, check.Findings[0].Kind, check.Reason)
			})
		})
	}
}

func TestADateInTheChatTemplateDoesNotHoldUpAWorkloadWithoutOne(t *testing.T) {
	const day = 24 * time.Hour
	redated := when(`"messages"`, &model{noise: 0.3}, &model{})
	for name, tc := range map[string]struct {
		next      http.Handler
		later     time.Duration
		variables []string
		outcome   result.Outcome
		blamed    bool
	}{
		"on another day":         {redated, day, nil, result.Passed, true},
		"on the same day":        {redated, time.Hour, nil, result.Failed, false},
		"garbage on another day": {&model{token: bang, onlyChat: true}, day, nil, result.Failed, false},
		"on a chat workload":     {redated, day, []string{"API=chat"}, result.Failed, true},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				check := r.checkAgainst(&model{}, tc.next, tc.later, given(tc.variables...))
				assert.Equal(r, tc.outcome, check.Outcome, check.Reason)
				blames := func(f result.OutputFinding) bool { return f.OtherDay || f.Kind == result.OtherDay }
				assert.Equal(r, tc.blamed, slices.ContainsFunc(check.Findings, blames))
			})
		})
	}
}
