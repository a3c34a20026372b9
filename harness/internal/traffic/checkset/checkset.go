// Package checkset makes the prompts with which a server's outputs are checked.
//
// They are text, and a pure function of their arguments: unlike a load's, they must be
// the same on another server and on another day. Each embedded prompt breaks off in
// mid-sentence, so that a model has something to say with or without a chat template.
package checkset

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/traffic"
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
	for _, text := range embedded[len(prompts):] {
		prompts = append(prompts, Text(text))
	}
	return To(to, prompts...)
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
	for index := range j.Times() {
		if index == searched {
			break
		}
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
