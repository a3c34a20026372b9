package sim

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/simconfig"
)

const (
	defaultDimensions = 64
	maxDimensions     = 4096
	maxInputs         = 4096
)

// A batchRequest is the body of /v1/embeddings or /v1/rerank.
type batchRequest struct {
	Model     string `json:"model"`
	CacheSalt string `json:"cache_salt"`

	Input      inputs `json:"input"`
	Encoding   string `json:"encoding_format"`
	Dimensions int    `json:"dimensions"`

	Query     prompt `json:"query"`
	Documents inputs `json:"documents"`
	TopN      int    `json:"top_n"`

	inputs  inputs // the texts to embed or the documents to rank
	adapter string
}

// inputs are one input or a list of them.
type inputs []input

func (in *inputs) UnmarshalJSON(data []byte) error {
	if list := gjson.ParseBytes(data); list.IsArray() && list.Get("0").Type != gjson.Number {
		return json.Unmarshal(data, (*[]input)(in))
	}
	*in = inputs{{}}
	return (*in)[0].UnmarshalJSON(data)
}

// An input is a text, a list of token ids, or an object with a text.
type input struct {
	Text   string `json:"text"`
	tokens prompt
}

func (in *input) UnmarshalJSON(data []byte) error {
	if value := gjson.ParseBytes(data); value.Type == gjson.String || value.IsObject() {
		in.Text = cmp.Or(value.Str, value.Get("text").Str)
		in.tokens = tokenize(in.Text)
	} else if in.tokens.UnmarshalJSON(data) != nil {
		return errors.New("an input must be a text or a list of token ids")
	}
	return nil
}

// acceptBatch checks a batch. Its prompt is all of its inputs, and the query before each document.
func (s *Server) acceptBatch(route string, body []byte) (job, *apiError) {
	var p batchRequest
	refusal := decode(s, body, &p, &p.Model)
	if p.Model != s.cfg.Model {
		p.adapter = p.Model
	}
	p.inputs = p.Documents
	if route == routeEmbeddings {
		p.inputs, p.Query = p.Input, nil
	}
	switch {
	case refusal != nil:
		return job{}, refusal
	case route == routeRerank && len(p.Query) == 0:
		return job{}, badRequest("The query is missing or empty.")
	case len(p.inputs) == 0 || len(p.inputs) > maxInputs:
		return job{}, badRequest("A batch must have 1 to %d inputs, got %d.", maxInputs, len(p.inputs))
	case !slices.Contains([]string{"", "float", "base64"}, p.Encoding):
		return job{}, badRequest("encoding_format must be float or base64.")
	case p.Dimensions < 0 || p.Dimensions > maxDimensions:
		return job{}, badRequest("dimensions must be 1 to %d, got %d.", maxDimensions, p.Dimensions)
	}
	j := job{request: request{Model: p.Model, CacheSalt: p.CacheSalt}, output: 1, natural: 1, finish: finishStop, batch: &p}
	room := min(cmp.Or(s.cfg.KVTokens, simconfig.MaxTokens), simconfig.MaxTokens) - j.output
	for _, in := range p.inputs {
		switch n := len(p.Query) + len(in.tokens); {
		case len(in.tokens) == 0:
			return job{}, badRequest("An input is empty.")
		case n > s.cfg.Context:
			return job{}, badRequest("This model's maximum context length is %d tokens. However, your request has %d input tokens.",
				s.cfg.Context, n)
		case len(j.Prompt)+n > room:
			return job{}, badRequest("A batch may have %d tokens in all.", room)
		}
		j.Prompt = append(append(j.Prompt, p.Query...), in.tokens...)
	}
	return j, nil
}

type batchReply struct {
	ID      string      `json:"id"`
	Object  string      `json:"object,omitempty"`
	Model   string      `json:"model"`
	Data    []embedding `json:"data,omitzero"`
	Results []ranking   `json:"results,omitzero"`
	Usage   struct {
		PromptTokens int `json:"prompt_tokens"`
		TotalTokens  int `json:"total_tokens"`
	} `json:"usage"`
}

type embedding struct {
	Index     int             `json:"index"`
	Object    string          `json:"object"`
	Embedding json.RawMessage `json:"embedding"`
}

type ranking struct {
	Index    int    `json:"index"`
	Document input  `json:"document"`
	Score    number `json:"relevance_score"`
}

// A number is written as null if it is NaN, as by llama.cpp.
type number float32

func (n number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 32), nil
}

// reply answers the request that e describes.
func (p *batchRequest) reply(e Entry) []byte {
	r := batchReply{Model: e.Model}
	r.Usage.PromptTokens, r.Usage.TotalTokens = e.PromptTokens, e.PromptTokens
	if e.Route == routeEmbeddings {
		r.ID, r.Object, r.Data = "embd-"+strconv.Itoa(e.Number), "list", p.embed(e.Fault)
	} else {
		r.ID, r.Results = "rerank-"+strconv.Itoa(e.Number), p.rank(e.Fault)
	}
	if e.Fault == FaultWrongCount {
		r.Data, r.Results = r.Data[:max(0, len(r.Data)-1)], r.Results[:max(0, len(r.Results)-1)]
	}
	return encode(r)
}

func (p *batchRequest) embed(fault FaultKind) []embedding {
	data := make([]embedding, len(p.inputs))
	for i, in := range p.inputs {
		vector := unitVector(p.source(in, fault), cmp.Or(p.Dimensions, defaultDimensions))
		if fault == FaultNotFinite && i == len(data)-1 {
			vector[0] = number(math.NaN())
		}
		data[i] = embedding{Index: i, Object: "embedding"}
		if p.Encoding == "base64" {
			packed, _ := binary.Append(nil, binary.LittleEndian, vector) // numbers always can be
			data[i].Embedding = encode(packed)
		} else {
			data[i].Embedding = encode(vector)
		}
	}
	return data
}

// rank returns the best documents first.
func (p *batchRequest) rank(fault FaultKind) []ranking {
	results := make([]ranking, len(p.inputs))
	for i, in := range p.inputs {
		results[i] = ranking{i, in, number(p.source(in, fault).Float32())}
	}
	slices.SortStableFunc(results, func(a, b ranking) int { return cmp.Compare(b.Score, a.Score) })
	if p.TopN > 0 {
		results = results[:min(p.TopN, len(results))]
	}
	if fault == FaultNotFinite {
		results[len(results)-1].Score = number(math.NaN())
	}
	return results
}

// source returns the numbers that the model makes of an input.
func (p *batchRequest) source(in input, fault FaultKind) *rand.Rand {
	h := fnv.New64a()
	if fault != FaultGarbage {
		packed, _ := binary.Append([]byte(p.adapter), binary.LittleEndian, slices.Concat[[]uint32](p.Query, in.tokens)) // numbers always can be
		h.Write(packed)
	}
	return rand.New(rand.NewPCG(h.Sum64(), 0))
}

func unitVector(source *rand.Rand, dimensions int) []number {
	vector, squares := make([]number, dimensions), 0.0
	for i := range vector {
		x := source.NormFloat64()
		vector[i], squares = number(x), squares+x*x
	}
	for i := range vector {
		vector[i] /= number(math.Sqrt(squares))
	}
	return vector
}
