package checkset

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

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
		if b.rerank {
			r.Body = scoringAll(r.Body)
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

// scoringAll returns a body that asks for every document's score. Which of two near ties is among the best is chance.
func scoringAll(body map[string]json.RawMessage) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	maps.Copy(all, body)
	all["top_n"] = strconv.AppendInt(nil, mostInputs, 10)
	return all
}

// Of returns the request for some texts. A reranker gets the opening of the last as its query, so that their scores lie apart.
func (b Batcher) Of(texts ...string) workload.Request {
	r := b.like
	r.Messages = nil
	for _, text := range texts {
		r.Messages = append(r.Messages, workload.Message{Role: workload.User, Text: text})
	}
	if b.rerank {
		const longest = 60
		r.Fields, r.Native = map[string]json.RawMessage{}, true
		maps.Copy(r.Fields, b.like.Fields)
		last := []rune(texts[len(texts)-1])
		r.Fields[query], _ = json.Marshal(string(last[:min(longest, len(last)/2)])) // a string always marshals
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
	requests := Long(size)
	for i, r := range requests {
		requests[i] = b.Of(r.Messages[0].Text)
	}
	return requests
}
