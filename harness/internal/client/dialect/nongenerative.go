package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// What the embeddings and rerank routes have in common: a batch of texts in, and numbers for each text out.

// appendInputs returns a writer of each message as one text of a list.
func appendInputs(field string) func(*manner, []byte, workload.Request) []byte {
	return func(m *manner, dst []byte, req workload.Request) []byte {
		return appendList(append(dst, `,"`+field+`":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
			if message.Raw != nil {
				return append(dst, message.Raw...)
			}
			return m.appendText(dst, message)
		})
	}
}

// A batch is what a pooled request asks for.
type batch struct {
	inputs     int
	results    int // fewer than the inputs, if only the best are wanted
	dimensions int // 0 if the model decides
}

func batchOf(fields object, inputs int) batch {
	b := batch{inputs: inputs, results: inputs, dimensions: asCount(fields["dimensions"])}
	if best := asCount(fields["top_n"]); best > 0 {
		b.results = min(inputs, best)
	}
	return b
}

type pooledReply struct {
	Data    []pooledItem `json:"data"`
	Results []pooledItem `json:"results"`
	Usage   struct {
		Prompt int `json:"prompt_tokens"`
		Total  int `json:"total_tokens"`
	} `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
}

type pooledItem struct {
	Index          *int            `json:"index"`
	Embedding      json.RawMessage `json:"embedding"`
	RelevanceScore *float32        `json:"relevance_score"`
	Score          *float32        `json:"score"` // SGLang's name
}

var errNotFinite = errors.New("a number is missing or not finite")

// readPooled fails a reply unless it has finite numbers for each input, once.
func (r *reply) readPooled() error {
	body, err := r.resp.ReadAll(wire.MaxEvent)
	if err != nil {
		return err
	}
	r.closed, r.ended = true, r.resp.Arrival()
	var whole pooledReply
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) { // SGLang's rerank
		err = json.Unmarshal(body, &whole.Results)
	} else {
		err = json.Unmarshal(body, &whole)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Offset > 0 && spellsNonFinite(body[syntax.Offset-1:]) {
		return wire.Fail(record.Malformed, "the reply is unusable: %w", errNotFinite)
	} else if err != nil {
		return wire.Fail(record.Malformed, "malformed reply (%w): %s", err, body[:min(len(body), wire.MaxError)])
	}
	if given(whole.Error) || whole.Object == "error" {
		return errorEvent(body)
	}
	r.usage.Input = cmp.Or(whole.Usage.Prompt, whole.Usage.Total)
	return r.keepNumbers(slices.Concat(whole.Data, whole.Results))
}

// spellsNonFinite reports whether text opens with a number as Python writes it and JSON cannot.
func spellsNonFinite(text []byte) bool {
	return bytes.HasPrefix(text, []byte("NaN")) || bytes.HasPrefix(text, []byte("Infinity"))
}

func (r *reply) keepNumbers(items []pooledItem) error {
	asked := r.call.batch
	if len(items) != asked.results {
		return wire.Fail(record.WrongLength, "the reply has %d results instead of %d", len(items), asked.results)
	}
	vectors := make([][]float32, asked.inputs)
	for position, item := range items {
		index := *cmp.Or(item.Index, &position)
		if index < 0 || index >= len(vectors) || vectors[index] != nil {
			return wire.Fail(record.Malformed, "the reply's index %d is repeated, or names none of the %d inputs", index, len(vectors))
		}
		vector, err := r.call.manner.route.numbers(item)
		if err == nil && (len(vector) == 0 || slices.ContainsFunc(vector, notFinite)) {
			err = errNotFinite
		}
		if err != nil {
			return wire.Fail(record.Malformed, "the result for input %d is unusable: %w", index, err)
		}
		asked.dimensions = cmp.Or(asked.dimensions, len(vector))
		if len(vector) != asked.dimensions {
			return wire.Fail(record.WrongLength, "the vector for input %d has %d dimensions instead of %d", index, len(vector), asked.dimensions)
		}
		vectors[index] = vector
	}
	r.vectors = vectors
	return nil
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }
