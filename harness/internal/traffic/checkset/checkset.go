// Package checkset makes the requests with which a server's outputs are checked.
//
// They are the workload's own, but a pure function of their arguments: unlike a load's, they must be the same on another
// server and on another day. Embedded prompts take the place of synthetic text, to which no reply would mean anything.
// Each breaks off in mid-sentence, so that a model has something to say with or without a chat template.
package checkset

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Stored baselines name a prompt by its hash, so changing one leaves it out of comparisons with them.
//
//go:embed prompts.txt
var promptFile string

var embedded = strings.Split(strings.TrimSpace(strings.ReplaceAll(promptFile, "\r", "")), "\n")

const (
	// ReplyTokens is the limit of a short reply.
	ReplyTokens = 32
	// searched is how many of a workload's arrivals are looked at.
	searched = 1000
)

// A Question is a request whose reply may end by itself, unless it is Forced as in a load.
type Question struct {
	workload.Request
	Forced  bool
	Longest bool // its reply is the workload's longest
	Kind    int  // numbers the kinds of the workload's requests, from 1; 0 for any other question
}

// Text returns the question for a text.
func Text(to workload.Destination, text string) Question {
	messages := []workload.Message{{Role: workload.User, Text: text}}
	return Question{Request: workload.Request{To: to, Messages: messages, OutputTokens: ReplyTokens}}
}

// ID names a question by its content, less any secrets in its fields. It is a stored format.
func (q Question) ID(secrets plain.Secrets) string {
	sum := sha256.New()
	for _, m := range q.Messages {
		fmt.Fprintf(sum, "%q %q\n", m.Role, m.Text)
		sum.Write(m.Raw)
		for _, image := range m.Images {
			fmt.Fprintln(sum, image.Seed, image.Width, image.Height)
		}
	}
	sum.Write(q.Fields[query])
	if generates := q.OutputTokens > 0; generates && (q.OutputTokens != ReplyTokens || q.Forced || q.hasFields()) {
		fmt.Fprintln(sum, q.OutputTokens, q.Forced)
		for _, name := range q.fieldNames() {
			fmt.Fprintln(sum, name, secrets.Redact(string(q.Fields[name])+" "+string(q.Body[name])))
		}
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func (q Question) hasFields() bool { return len(q.Fields)+len(q.Body) > 0 }

func (q Question) fieldNames() []string {
	return slices.Concat(slices.Sorted(maps.Keys(q.Fields)), slices.Sorted(maps.Keys(q.Body)))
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

// Long returns texts of about size bytes that have no opening in common.
func Long(size int) (texts []string) {
	const count = 4
	for i, text := range embedded[:count] {
		texts = append(texts, Filler(uint64(i+1), size-len(text))+text)
	}
	return texts
}

// Cached returns questions that open with the same size bytes, and one that puts those into the cache under a scope.
func Cached(to workload.Destination, size int, scope uint64) (prime Question, questions []Question) {
	const count = 8
	opening := Filler(0, size)
	for _, text := range embedded[len(embedded)-count-1:] {
		q := Text(to, opening+text)
		q.Shared, q.CacheScope = true, scope
		questions = append(questions, q)
	}
	questions[0].OutputTokens = 1
	return questions[0], questions[1:]
}
