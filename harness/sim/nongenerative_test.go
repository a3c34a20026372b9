package sim_test

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

const (
	embeddings = "/v1/embeddings"
	rerank     = "/v1/rerank"
)

type batchAnswer[Vector []float32 | []byte] struct {
	Data []struct {
		Index     int
		Embedding Vector
	}
	Results []struct {
		Index    int
		Document struct{ Text string }
		Score    float64 `json:"relevance_score"`
	}
	Usage struct {
		Total int `json:"total_tokens"`
	}
}

func postBatch[Vector []float32 | []byte](c *client, path, body string) (p batchAnswer[Vector]) {
	r := c.do(call{path: path, body: body})
	require.Equal(c.t, 200, r.status, r.body)
	require.NoError(c.t, json.Unmarshal([]byte(r.body), &p))
	return p
}

func TestAVectorDependsOnlyOnTheTokensAndTheAdapter(t *testing.T) {
	simulate(t, sim.Config{Adapter: "tuned"}, func(t *testing.T, c *client) {
		batch := postBatch[[]float32](c, embeddings, `{"input":["a b","c",[7,8,9]]}`)
		require.Len(t, batch.Data, 3)
		assert.Equal(t, 6, batch.Usage.Total)
		one := func(body string) []float32 { return postBatch[[]float32](c, embeddings, body).Data[0].Embedding }
		assert.Equal(t, batch.Data[1].Embedding, one(`{"input":"c"}`))
		assert.Equal(t, batch.Data[2].Embedding, one(`{"input":[ 7,8,9]}`))
		assert.NotEqual(t, batch.Data[0].Embedding, batch.Data[1].Embedding)
		assert.NotEqual(t, batch.Data[1].Embedding, one(`{"input":"c","model":"tuned"}`))

		pair := one(`{"input":"c","dimensions":2}`)
		assert.InDelta(t, 1, math.Hypot(float64(pair[0]), float64(pair[1])), 1e-6)
		packed, err := binary.Append(nil, binary.LittleEndian, pair)
		require.NoError(t, err)
		assert.Equal(t, packed, postBatch[[]byte](c, embeddings, `{"input":"c","dimensions":2,"encoding_format":"base64"}`).Data[0].Embedding)
	})
}

func TestRerankPutsTheBestFirst(t *testing.T) {
	simulate(t, sim.Config{}, func(t *testing.T, c *client) {
		const body = `{"query":"q r","documents":["a","b",{"text":"c"},"d"]`
		all := postBatch[[]float32](c, rerank, body+"}")
		require.Len(t, all.Results, 4)
		assert.Equal(t, 4*(2+1), all.Usage.Total)
		for i, r := range all.Results {
			assert.Equal(t, string(rune('a'+r.Index)), r.Document.Text)
			assert.True(t, i == 0 || r.Score < all.Results[i-1].Score)
		}
		assert.Equal(t, all.Results[:2], postBatch[[]float32](c, rerank, body+`,"top_n":2}`).Results)
	})
}

func TestABatchTakesOnlyItsPrefill(t *testing.T) {
	simulate(t, sim.Config{StepTime: 10 * ms, PrefillTime: ms, DecodeTime: time.Second}, func(t *testing.T, c *client) {
		c.do(call{path: embeddings, body: `{"input":["a b c","d e"]}`})
		assert.Equal(t, 15*ms, time.Since(c.start))
		e := c.Log()[0]
		assert.Equal(t, 15*ms, e.TTFT())
		assert.Equal(t, []int{2, 5, 0}, []int{e.Inputs, e.PromptTokens, e.OutputTokens})
		assert.Zero(t, c.metrics()["generation_tokens_total"])
	})
}

func TestFaultsOfABatch(t *testing.T) {
	t.Parallel()
	const body = `{"input":["a","b"],"dimensions":1,"query":"q","documents":["a","b"]}`
	for kind, tc := range map[sim.FaultKind]struct {
		results int
		holds   string
		took    time.Duration
	}{
		sim.FaultWrongCount:  {1, `"index"`, 100 * ms},
		sim.FaultNotFinite:   {2, `null`, 100 * ms},
		sim.FaultWrongLength: {2, `"index"`, 100 * ms},
		sim.FaultStall:       {2, `"index"`, 4100 * ms},
		sim.FaultErrorEvent:  {0, `"error"`, 100 * ms},
	} {
		t.Run(string(kind), func(t *testing.T) {
			simulate(t, faulty(kind), func(t *testing.T, c *client) {
				for _, path := range []string{embeddings, rerank} {
					start := time.Now()
					r := c.do(call{path: path, body: body})
					assert.Equal(t, tc.results, strings.Count(r.body, `"index"`))
					assert.Contains(t, r.body, tc.holds)
					assert.Equal(t, tc.took, time.Since(start))
				}
			})
		})
	}
}

func TestGarbageMakesAllVectorsAlike(t *testing.T) {
	simulate(t, faulty(sim.FaultGarbage), func(t *testing.T, c *client) {
		data := postBatch[[]float32](c, embeddings, `{"input":["a","b"]}`).Data
		assert.Equal(t, data[0].Embedding, data[1].Embedding)
	})
}

func TestRefusedBatches(t *testing.T) {
	simulate(t, sim.Config{Context: 3, KVTokens: 6}, func(t *testing.T, c *client) {
		for body, says := range map[string]string{
			`{}`:                                     "1 to 4096 inputs",
			`{"input":[]}`:                           "1 to 4096 inputs",
			`{"input":null}`:                         "is empty",
			`{"input":["a",""]}`:                     "is empty",
			`{"input":[true]}`:                       "a text or a list of token ids",
			`{"input":"a b c d"}`:                    "maximum context length is 3",
			`{"input":["a b c","a b c"]}`:            "5 tokens in all",
			`{"input":"a","model":"big"}`:            "does not exist",
			`{"input":"a","dimensions":5000}`:        "dimensions",
			`{"input":"a","encoding_format":"int8"}`: "float or base64",
		} {
			assert.Contains(t, c.do(call{path: embeddings, body: body}).body, says, body)
		}
		assert.Contains(t, c.do(call{path: rerank, body: `{"documents":["a"]}`}).body, "query is missing")
	})
}
