// Package checkset makes the prompts with which a server's outputs are checked.
//
// They are text, and a pure function of their arguments: unlike a load's, they must be
// the same on another server and on another day. Each embedded prompt breaks off in
// mid-sentence, so that a model has something to say with or without a chat template.
package checkset

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Stored baselines name a prompt by its hash, so changing one leaves it out of comparisons with them.
//
//go:embed prompts.txt
var promptFile string

var embedded = strings.Split(strings.TrimSpace(strings.ReplaceAll(promptFile, "\r", "")), "\n")

const (
	// ReplyTokens is the limit of every reply.
	ReplyTokens = 32
	// searched is how many of a workload's requests are looked at for real text.
	searched = 1000
)

// Text returns the request for a text.
func Text(text string) workload.Request {
	return workload.Request{Messages: []workload.Message{{Role: workload.User, Text: text}}, OutputTokens: ReplyTokens}
}

// To returns the requests, sent to a destination.
func To(to workload.Destination, requests ...workload.Request) []workload.Request {
	for i := range requests {
		requests[i].To = to
	}
	return requests
}

func synthetic(r workload.Request) bool {
	return slices.ContainsFunc(r.Messages, func(m workload.Message) bool { return len(m.Segments) > 0 })
}

// Prompts returns as many different prompts as are embedded:
// those that the source's dataset sends to a destination, and embedded ones for any that it lacks.
func Prompts(source workload.Source, to workload.Destination) (prompts []workload.Request) {
	seen := map[string]bool{}
	for i := 0; i < searched && len(prompts) < len(embedded); i++ {
		first := source.Script(0, i).Turns[0]
		r := workload.Request{Messages: first.Messages, Native: first.Native, OutputTokens: ReplyTokens}
		if first.To == to && !synthetic(r) && !seen[ID(r)] {
			prompts, seen[ID(r)] = append(prompts, r), true
		}
	}
	return To(to, append(prompts, plain.Each(embedded[len(prompts):], Text)...)...)
}

// ID names a prompt by its content.
func ID(r workload.Request) string {
	sum := sha256.New()
	for _, m := range r.Messages {
		fmt.Fprintf(sum, "%q %q\n", m.Role, m.Text)
		sum.Write(m.Raw)
	}
	sum.Write(r.Fields[query])
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Longest returns the tokens of a job's longest request to a destination, prompt and reply together, or of its longest input in a batch.
// For real text it is an estimate.
func Longest(j traffic.Job, to workload.Destination, batched bool) (longest int) {
	input, output := j.Longest(to)
	longest = input + output
	for index := range j.First(searched) {
		tokens := 0
		for _, turn := range j.Source.Script(0, index).Turns {
			switch {
			case turn.To != to:
			case batched:
				tokens = max(tokens, turn.LongestInput())
			default:
				tokens += turn.Tokens()
			}
		}
		longest = max(longest, tokens)
	}
	return longest
}

// Filler returns at most size bytes of the embedded prompts, in an order that the seed fixes.
func Filler(seed uint64, size int) string {
	var b strings.Builder
	for order := rand.NewPCG(seed, seed); ; {
		next := embedded[order.Uint64()%uint64(len(embedded))] + " ...\n"
		if b.Len()+len(next) > size {
			return b.String()
		}
		b.WriteString(next)
	}
}

// Long returns prompts of about size bytes that have no opening in common.
func Long(size int) (prompts []workload.Request) {
	const count = 4
	for i, text := range embedded[:count] {
		prompts = append(prompts, Text(Filler(uint64(i+1), size-len(text))+text))
	}
	return prompts
}

// Cached returns prompts that open with the same size bytes, and a request that puts those into the cache under a scope.
func Cached(size int, scope uint64) (prime workload.Request, prompts []workload.Request) {
	const count = 8
	opening := Filler(0, size)
	for _, text := range embedded[len(embedded)-count-1:] {
		r := Text(opening + text)
		r.Shared, r.CacheScope = true, scope
		prompts = append(prompts, r)
	}
	prompts[0].OutputTokens = 1
	return prompts[0], prompts[1:]
}

const (
	// mostInputs in one request are enough to show answers that come back in another order.
	mostInputs = 4
	// fewestBatches leave some requests to be asked twice.
	fewestBatches = 8
	// query is the field of a rerank request against which its documents are scored.
	query = "query"
)

// A Batcher makes requests for an embeddings or a rerank route, with the fields and no more than the batch size of a workload's own.
type Batcher struct {
	rerank bool
	like   workload.Request
	own    []workload.Request // of a dataset
}

// NewBatcher looks at what a source sends to a destination, whose route is api.
func NewBatcher(source workload.Source, to workload.Destination, api string) Batcher {
	b, seen := Batcher{rerank: api == apis.Rerank, like: workload.Request{To: to}}, map[string]bool{}
	for i := range searched {
		r := source.Script(0, i).Turns[0]
		if r.To != to {
			continue
		}
		r = workload.Request{To: to, Messages: r.Messages[:min(len(r.Messages), mostInputs)], Fields: r.Fields, Native: r.Native, Body: r.Body}
		if b.rerank { // for every document's score, since it is chance which of two near ties is among the best
			r.Body = with(r.Body, "top_n", mostInputs)
		}
		if len(r.Messages) > len(b.like.Messages) {
			b.like = r
		}
		if !synthetic(r) && !seen[ID(r)] && len(b.own) < len(embedded) {
			b.own, seen[ID(r)] = append(b.own, r), true
		}
	}
	return b
}

// with returns a copy of some fields in which one is set.
func with[T int | string](fields map[string]json.RawMessage, name string, value T) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	maps.Copy(all, fields)
	all[name], _ = json.Marshal(value) // these always marshal
	return all
}

// Of returns the request for some texts. A reranker gets the opening of the last as its query, so that their scores lie apart.
func (b Batcher) Of(texts ...string) workload.Request {
	r := b.like
	r.Messages = plain.Each(texts, func(text string) workload.Message { return workload.Message{Role: workload.User, Text: text} })
	if b.rerank {
		const longest = 60
		last := []rune(texts[len(texts)-1])
		r.Fields, r.Native = with(r.Fields, query, string(last[:min(longest, len(last)/2)])), true
	}
	return r
}

// Batches returns requests that hold about as many inputs as there are embedded prompts:
// the dataset's, and embedded ones for any that it lacks.
func (b Batcher) Batches() []workload.Request {
	size := max(1, len(b.like.Messages))
	count := max(fewestBatches, len(embedded)/size)
	batches := slices.Clip(b.own[:min(len(b.own), count)])
	for i := len(batches); i < count; i++ {
		batches = append(batches, b.Of(embedded[i*size:(i+1)*size]...))
	}
	return batches
}

// Long is [Long] with one input a request.
func (b Batcher) Long(size int) []workload.Request {
	return plain.Each(Long(size), func(r workload.Request) workload.Request { return b.Of(r.Messages[0].Text) })
}
