package dialect

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// The routes that generate nothing: a batch of texts goes in, and numbers for each text come out.

// embeddings is OpenAI's embeddings route. Inputs are always text, because tokenizing is much of such a server's work.
var embeddings = &route{
	path: "/embeddings", api: apis.Embeddings, optional: []string{encodingFormat, cacheSalt},
	listKey: "input", numbers: vectorOf,
}

// rerank is the route of Cohere and Jina, which vLLM and llama.cpp copy. Its query is the
// same unless an entry brings its own, so probing counts it as a template that each document is put into.
var rerank = &route{
	path: "/rerank", alias: "/reranking", api: apis.Rerank, fixed: object{"query": encode("What is the main point of this text?")},
	optional: []string{cacheSalt}, listKey: "documents", numbers: scoreOf,
}

// teiRerank is TEI's form of it. Unless told not to, TEI cuts a text that is too long.
var teiRerank = &route{
	path: "/rerank", api: apis.Rerank, owner: KindTEI, fixed: object{"query": rerank.fixed["query"], "truncate": encode(false)},
	listKey: "texts", numbers: scoreOf, adapt: func(fields object, _ *workload.Request) { delete(fields, "top_n") }, // it scores them all
}

// A batch is what a request to them asks for.
type batch struct {
	inputs     int
	results    int // fewer than the inputs, if only the best are wanted
	dimensions int // 0 if the model decides
}

func batchOf(fields object, inputs int) batch {
	b := batch{inputs: inputs, results: inputs, dimensions: count(fields.get("dimensions"))}
	if best := count(fields.get("top_n")); best > 0 {
		b.results = min(inputs, best)
	}
	return b
}

type batchReply struct {
	Data    []batchItem `json:"data"`
	Results []batchItem `json:"results"`
	Usage   struct {
		Prompt int `json:"prompt_tokens"`
		Total  int `json:"total_tokens"`
	} `json:"usage"`
	Error  json.RawMessage `json:"error"`
	Object string          `json:"object"`
	Model  string          `json:"model"`
}

type batchItem struct {
	Index          *int            `json:"index"`
	Embedding      json.RawMessage `json:"embedding"`
	RelevanceScore *float32        `json:"relevance_score"`
	Score          *float32        `json:"score"` // SGLang's and TEI's name
	Meta           struct {
		Prompt int `json:"prompt_tokens"`
	} `json:"meta_info"` // SGLang's rerank counts each document apart
}

var errNotFinite = errors.New("a number is missing or not finite")

// readBatch fails a reply unless it has finite numbers for each input, once.
func (r *reply) readBatch() error {
	body, err := r.resp.ReadAll(wire.MaxEvent)
	if err != nil {
		return err
	}
	r.closed, r.ended = true, r.resp.Arrival()
	var whole batchReply
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) { // SGLang's and TEI's rerank
		err = json.Unmarshal(body, &whole.Results)
	} else {
		err = json.Unmarshal(body, &whole)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && syntax.Offset > 0 && spellsNonFinite(body[syntax.Offset-1:]) {
		return wire.Fail(record.Malformed, "the reply is unusable: %w", errNotFinite)
	} else if err != nil {
		return wire.Fail(record.Malformed, "malformed reply (%w): %s", err, body[:min(len(body), wire.MaxError)])
	}
	if given(gjson.ParseBytes(whole.Error)) || whole.Object == "error" {
		return errorEvent(body)
	}
	each := lo.SumBy(whole.Results, func(item batchItem) int { return item.Meta.Prompt })
	r.usage.Input = cmp.Or(whole.Usage.Prompt, whole.Usage.Total, r.resp.Tokens, each)
	r.model = whole.Model
	return r.keepNumbers(slices.Concat(whole.Data, whole.Results))
}

// spellsNonFinite reports whether text opens with a number as Python writes it and JSON cannot.
func spellsNonFinite(text []byte) bool {
	return bytes.HasPrefix(text, []byte("NaN")) || bytes.HasPrefix(text, []byte("Infinity"))
}

func (r *reply) keepNumbers(items []batchItem) error {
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
		vector, err := r.call.mode.route.numbers(item)
		if err == nil && (len(vector) == 0 || slices.ContainsFunc(vector, notFinite)) {
			err = errNotFinite
		}
		if err != nil {
			return wire.Fail(record.Malformed, "the result for input %d is unusable: %w", index, err)
		}
		asked.dimensions = cmp.Or(asked.dimensions, len(vector))
		if len(vector) != asked.dimensions {
			return wire.Fail(record.WrongLength, "the vector for input %d has %d dimensions instead of %d",
				index, len(vector), asked.dimensions)
		}
		vectors[index] = vector
	}
	r.vectors = vectors
	return nil
}

func notFinite(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }

// vectorOf decodes an embedding: a list of numbers, or the base64 of 32-bit ones.
func vectorOf(item batchItem) (vector []float32, err error) {
	if !bytes.HasPrefix(item.Embedding, []byte(`"`)) {
		if bytes.Contains(item.Embedding, []byte("null")) {
			return nil, errNotFinite
		}
		err = json.Unmarshal(item.Embedding, &vector)
		return vector, err
	}
	var packed []byte
	if err := json.Unmarshal(item.Embedding, &packed); err != nil {
		return nil, err
	}
	if len(packed)%4 != 0 {
		return nil, errors.New("its base64 is not of 32-bit numbers")
	}
	vector = make([]float32, len(packed)/4)
	_, err = binary.Decode(packed, binary.LittleEndian, vector)
	return vector, err
}

func scoreOf(item batchItem) ([]float32, error) {
	if score := cmp.Or(item.RelevanceScore, item.Score); score != nil {
		return []float32{*score}, nil
	}
	return nil, errNotFinite
}
