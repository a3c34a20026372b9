package outputs

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// These bytes open the parts of a reply when it is written out as one text.
const (
	reasoningMark = "\x01"
	textMark      = "\x02"
	callMark      = "\x03"
)

// A reply is an answer as a client sees it, less what no client would notice.
type reply struct {
	record.Answer
	written  string // its parts, one after the other
	said     string // what of that the model must have spelled out: no names of calls, and arguments as they came
	steps    []step
	complete bool // every token has its step
	callsAt  int  // where its calls begin in written
}

// A step is a token, and its place in the reply.
type step struct {
	record.Token
	end int // in the written reply; 0 if the token does not show there, as a marker around reasoning does not
}

func newReply(a record.Answer) *reply {
	r := &reply{Answer: a}
	if a.Reasoning != "" || a.Calls != nil { // parsers differ in the blanks that they leave between the parts
		r.Reasoning, r.Text = strings.TrimSpace(a.Reasoning), strings.TrimSpace(a.Text)
	}
	r.written = r.Text
	if r.Reasoning != "" {
		r.written = reasoningMark + r.Reasoning + strings.TrimSuffix(textMark+r.Text, textMark)
	}
	r.steps = stepsIn(r.written, a.Tokens)
	r.callsAt, r.Calls = len(r.written), slices.Clone(a.Calls)
	r.said = r.written
	for i := range r.Calls {
		call := &r.Calls[i]
		r.said += call.Arguments
		call.Arguments = canonical(call.Arguments, a.Ending == record.AtLimit)
		r.written += callMark + call.Name + " " + call.Arguments
	}
	unlisted := a.Length - len(a.Tokens)
	r.complete = unlisted <= 0 || unlisted == 1 && a.Ending != record.AtLimit // few servers list the EOS
	return r
}

// spelled reports whether the listed tokens hold every letter and digit of the reply, so that any others are only markers.
func (r *reply) spelled() bool {
	var listed strings.Builder
	for _, s := range r.steps {
		listed.WriteString(s.Text)
	}
	rest, found := listed.String(), true
	for _, c := range r.said {
		if found && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
			_, rest, found = strings.Cut(rest, string(c))
		}
	}
	return found
}

// hasArguments reports whether each call has arguments that a client can use, or would have but for the limit.
func (r *reply) hasArguments() bool {
	return !slices.ContainsFunc(r.Calls, func(c record.Call) bool {
		return c.Arguments == "{}" || c.Arguments != "" && !json.Valid([]byte(c.Arguments))
	})
}

// collapse returns the end of the reply if that is one character many times over.
func (r *reply) collapse() string {
	const times = 16
	last, _ := utf8.DecodeLastRuneInString(r.written)
	if run := strings.Repeat(string(last), times); strings.HasSuffix(r.written, run) {
		return run
	}
	return ""
}

// canonical returns a call's arguments in one spelling. Those that the limit has cut off are of no use to any client.
func canonical(arguments string, cut bool) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	switch valid := json.Valid([]byte(arguments)) && decoder.Decode(&value) == nil; {
	case valid:
		data, _ := json.Marshal(value) // it was read from JSON
		return string(data)
	case cut:
		return ""
	case arguments == "":
		return "{}"
	}
	return arguments
}

func isBlank(r rune) bool { return r <= ' ' || unicode.IsSpace(r) }

// stepsIn finds each token in the text that it made. Blanks do not count, since servers differ in those that a token keeps.
func stepsIn(text string, tokens []record.Token) (steps []step) {
	for i, t := range tokens {
		s := step{Token: t}
		// SGLang's chat stream gives every token of an event the alternatives of the first.
		if own, listed := t.Top[t.Text]; i > 0 && (!listed || own != t.LogProb) && maps.Equal(t.Top, tokens[i-1].Top) {
			s.Top = nil
		}
		steps = append(steps, s)
	}
	rest := text
	for i, s := range steps {
		solid := strings.TrimFunc(spaced.Replace(s.Text), isBlank)
		if after, found := strings.CutPrefix(strings.TrimLeftFunc(rest, isBlank), solid); found && solid != "" {
			rest, steps[i].end = after, len(text)-len(after)
		}
	}
	return steps
}

// spaced writes the spaces that some servers leave as their vocabulary has them.
var spaced = strings.NewReplacer("▁", " ", "Ġ", " ")

// alike reports whether two servers may mean the same token. Some drop the space that it opens with.
func alike(a, b string) bool {
	a, b = spaced.Replace(a), spaced.Replace(b)
	return a == b || a == " "+b || b == " "+a
}

// is reports whether s and other are the same token, and not two that are spelled alike and compete with each other.
func (s step) is(other step) bool {
	competes := func(a, b step) bool {
		p, listed := a.Top[b.Text]
		return listed && math.Abs(a.LogProb-p) < tieMargin*DefaultTolerance
	}
	return s.Text == other.Text || alike(s.Text, other.Text) && !competes(s, other) && !competes(other, s)
}

// nameless reports whether s may be any of many tokens, as a part of a character may.
func (s step) nameless() bool { return s.Text == "" || strings.ContainsRune(s.Text, utf8.RuneError) }

// lookUp returns the log-probability of another token at s. If that is not listed, it is at most that of the last which is.
func (s step) lookUp(token string) (logProb float64, listed bool) {
	if p, listed := s.Top[token]; listed {
		return p, true
	}
	for _, text := range slices.Sorted(maps.Keys(s.Top)) {
		if text != s.Text && alike(text, token) {
			return s.Top[text], true
		}
	}
	return slices.Min(slices.Collect(maps.Values(s.Top))), false
}

// ranked returns the log-probabilities of the likeliest token and of the next, which are equal if there are not two.
func (s step) ranked() (first, second float64) {
	values := slices.Sorted(maps.Values(s.Top))
	if n := len(values); n >= 2 {
		return values[n-1], values[n-2]
	}
	return s.LogProb, s.LogProb
}

// lead returns how far the likeliest token is ahead of any other.
func (s step) lead() float64 {
	first, second := s.ranked()
	return first - second
}

// penalty returns how far the server ever went below its likeliest token. Log-probabilities are
// those of the model, so a repetition penalty or a grammar can tie two tokens that lie that far apart.
func (r *reply) penalty() (most float64) {
	for _, s := range r.steps {
		first, _ := s.ranked()
		most = max(most, first-s.LogProb)
	}
	return most
}
