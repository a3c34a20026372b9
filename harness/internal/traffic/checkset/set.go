package checkset

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const (
	// A set has as many questions as there are embedded prompts. If their replies may take more than mostTokens in all,
	// or they hold more inputs than that many, it has fewer: but never below fewest, nor than it has kinds of request.
	mostTokens = 8192
	fewest     = 8
	// few is how many replies are asked for at their full length, and how many more to their natural end.
	few = 4
	// query is the field of a rerank request against which its documents are scored.
	query = "query"
)

// A Set holds the questions for one route and model.
type Set struct {
	to      workload.Destination
	api     string
	picked  []pick // the kinds of request take turns
	longest pick   // the one with the longest reply, or the largest batch
}

// A pick is a request of the workload.
type pick struct {
	Question
	synthetic bool // its text is yet to be replaced
}

// size is what a request costs: its reply's tokens, or the inputs of its batch.
func (p pick) size() int { return cmp.Or(p.OutputTokens, len(p.Messages)) }

// kind is the same for requests that take the same paths through a server, as far as can be told from outside.
func (p pick) kind() string {
	parts := slices.ContainsFunc(p.Messages, func(m workload.Message) bool { return m.Raw != nil || m.Images != nil })
	return fmt.Sprint(p.Class, p.fieldNames(), parts, bits.Len(uint(len(p.Messages))))
}

// New looks at what some sources send to a destination, whose route is api.
func New(sources []workload.Source, to workload.Destination, api string) Set {
	s := Set{to: to, api: api}
	var kinds [][]pick
	places, seen := map[string]int{}, map[string]bool{}
	for _, p := range picks(sources, to) {
		if p.size() > s.longest.size() {
			s.longest = p
		}
		place, known := places[p.kind()]
		if !known {
			place = len(kinds)
			places[p.kind()], kinds = place, append(kinds, nil)
		}
		p.Kind = place + 1
		if len(kinds[place]) == len(embedded) {
			continue
		}
		if id := p.ID(nil); p.synthetic || !seen[id] {
			kinds[place], seen[id] = append(kinds[place], p), true
		}
	}
	own := lo.Interleave(kinds...)
	if len(own) == 0 { // the destination is too rare to have come up
		s.longest = pick{Text(to, ""), true}
		s.longest.OutputTokens = lo.Ternary(apis.Generates(api), ReplyTokens, 0)
		own = []pick{s.longest}
	}
	budget := lo.Ternary(apis.Generates(api), mostTokens, len(embedded))
	for i := range embedded {
		p := own[i%len(own)]
		if i >= len(own) && !p.synthetic { // embedded prompts make up for a short dataset
			p.synthetic, p.Messages = true, slices.Repeat(Text(to, "").Messages, lo.Ternary(apis.Generates(api), 1, len(p.Messages)))
		}
		budget -= s.short(p).size()
		if budget < 0 && i >= max(fewest, len(kinds)) {
			break
		}
		s.picked = append(s.picked, p)
	}
	return s
}

// picks returns the requests that sources begin with. Of a conversation it has the first, the second and the last turn.
func picks(sources []workload.Source, to workload.Destination) (all []pick) {
	for _, source := range sources {
		for index := range searched {
			turns := conversation(source.Script(0, index).Turns, to)
			if len(turns) > 2 {
				turns = slices.Delete(turns, 2, len(turns)-1)
			}
			for _, r := range turns {
				own := workload.Request{
					Class: r.Class, To: to, Messages: r.Messages, OutputTokens: r.OutputTokens, Fields: r.Fields, Native: r.Native, Body: r.Body,
				}
				all = append(all, pick{Question{Request: own}, slices.ContainsFunc(r.Messages, isSynthetic)})
			}
		}
	}
	return all
}

// conversation returns the requests for some turns, with a fixed reply to each. It ends before
// embedded prompts would take more of the server's context than the load does, or than any server has.
func conversation(turns []workload.Request, to workload.Destination) (requests []workload.Request) {
	const mostTurns, reply, tokensPerTurn, smallContext = 64, "I see.", 48, 1024
	var r workload.Request
	tokens := 0
	for turn, next := range lo.Slice(turns, 0, mostTurns) {
		tokens += next.Tokens()
		outgrows := slices.ContainsFunc(next.Messages, isSynthetic) && (turn+1)*tokensPerTurn > max(tokens, smallContext)
		if next.TooLong != "" || next.To != to || outgrows {
			break
		}
		if turn == 0 {
			next.Carry = workload.CarryNothing
		}
		r = workload.Continue(r, reply, next)
		requests = append(requests, r)
	}
	return requests
}

func isSynthetic(m workload.Message) bool { return len(m.Segments) > 0 }

// short gives an embedded prompt a short reply, unless it has fields such as tools or a schema, which need a whole one.
func (s Set) short(p pick) pick {
	if p.synthetic && apis.Generates(s.api) {
		p.OutputTokens = max(ReplyTokens, lo.Ternary(p.hasFields(), p.OutputTokens, 0))
	}
	return p
}

// question returns the nth question of the set, made of p.
func (s Set) question(p pick, n int) Question {
	if p.synthetic {
		p.Messages = slices.Clone(p.Messages)
		for i := range p.Messages {
			if m := &p.Messages[i]; m.Role == workload.User {
				m.Text, m.Segments = text(n*len(p.Messages)+i), nil
			}
		}
	}
	return s.ranked(p)
}

// text returns the nth embedded prompt. Beyond the last they come again with a number, so that no two of a batch are alike.
func text(n int) string {
	if n < len(embedded) {
		return embedded[n]
	}
	return fmt.Sprint(n/len(embedded), ". ", embedded[n%len(embedded)])
}

// ranked asks a reranker for every document's score, since it is chance which of two near ties is among the best.
// The query for embedded prompts is the opening of the last, so that their scores lie apart.
func (s Set) ranked(p pick) Question {
	if s.api != apis.Rerank {
		return p.Question
	}
	p.Body = with(p.Body, "top_n", len(p.Messages))
	if p.synthetic {
		const longest = 60
		last := []rune(p.Messages[len(p.Messages)-1].Text)
		p.Fields, p.Native = with(p.Fields, query, string(last[:min(longest, len(last)/2)])), true
	}
	return p.Question
}

// with returns a copy of some fields in which one is set.
func with[T int | string](fields map[string]json.RawMessage, name string, value T) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	maps.Copy(all, fields)
	all[name], _ = json.Marshal(value) // these always marshal
	return all
}

// Own returns the workload's own requests.
func (s Set) Own() []Question {
	return lo.Map(s.picked, func(p pick, n int) Question { return s.question(s.short(p), n) })
}

// Of returns the question for one text. Only an input for embeddings or rerank takes the workload's fields, which add no tokens there.
func (s Set) Of(text string) Question {
	q := Text(s.to, text)
	if apis.Generates(s.api) {
		return q
	}
	p := s.longest
	p.Messages, p.synthetic = q.Messages, true
	return s.ranked(p)
}

// FullLength returns a few questions whose replies are as long as a load's, the longest among them. If the
// prompts are embedded ones, a few more have room to end by themselves. The server's context is 0 if it is unknown.
func (s Set) FullLength(context int) (questions []Question) {
	for n, p := range slices.Concat([]pick{s.longest}, s.picked[1:2*few]) {
		p.Forced, p.Longest = n < few, n == 0
		switch {
		case !p.Forced && !p.synthetic:
			continue
		case !p.Forced:
			p.OutputTokens = room(p.OutputTokens, context)
		}
		if p.synthetic && context > 0 { // an embedded prompt may be longer than the one that it replaces
			const promptTokens = 128
			p.OutputTokens = max(1, min(p.OutputTokens, context-promptTokens))
		}
		questions = append(questions, s.question(p, n))
	}
	return lo.UniqBy(questions, func(q Question) string { return q.ID(nil) })
}

// room returns the limit within which a reply may end by itself, given that of the workload.
func room(limit, context int) int {
	const least, most, times = 128, 320, 3
	return max(limit, min(max(least, times*limit), most, cmp.Or(context/4, most)))
}

// Chat returns a few embedded prompts, some with room to end by themselves, for a route that the workload does not use.
func (s Set) Chat(context int) []Question {
	const short = 6
	questions := plain.Each(embedded[:few+short], s.Of)
	for i := range few {
		questions[i].OutputTokens = room(min(s.longest.OutputTokens, 4*ReplyTokens), context)
	}
	return questions
}

// Joined returns what was asked for a sample of the first format: see result.Sample.
func Joined(sources []workload.Source, to workload.Destination, api string) []Question {
	bare := func(r *workload.Request, _, turn int) {
		const mostInputs = 4
		own := *r
		if apis.Generates(api) {
			own = workload.Request{To: r.To, Native: r.Native, OutputTokens: ReplyTokens, TooLong: r.TooLong}
			own.Messages = plain.Each(r.Messages, func(m workload.Message) workload.Message {
				m.Images = nil
				return m
			})
		} else {
			own.Messages = lo.Slice(r.Messages, 0, mostInputs)
		}
		if turn > 0 {
			own.TooLong = "only first turns were asked"
		}
		*r = own
	}
	return New(plain.Each(sources, func(s workload.Source) workload.Source { return workload.Edited(s, bare) }), to, api).Own()
}
