package workload_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func TestEachInputOfABatchHasItsOwnLengthAndText(t *testing.T) {
	m := mix(t, 1, workload.Class{API: apis.Embeddings, Input: length(t, "uniform:10:9000"), Batch: 8})
	seeds := map[uint64]bool{}
	for index := -2; index < 18; index++ {
		r := m.Script(5, index).Turns[0]
		require.Len(t, r.Messages, 8)
		sum, lengths := 0, map[int]bool{}
		for _, input := range r.Messages {
			s := input.Segments[0]
			sum, lengths[s.Tokens], seeds[s.Seed] = sum+s.Tokens, true, true
		}
		assert.Equal(t, []int{sum, 0}, []int{r.InputTokens, r.OutputTokens})
		assert.Greater(t, len(lengths), 1)
		assert.Equal(t, workload.Destination{API: apis.Embeddings}, r.To)
	}
	assert.Len(t, seeds, 20*8)
}

func TestNoImageIsSentTwice(t *testing.T) {
	m := mix(t, 1, workload.Class{Input: workload.Fixed(9), Output: workload.Fixed(1), Images: 3, Turns: 2})
	seen := map[workload.Image]bool{}
	for nonce := range uint64(3) {
		for index := -5; index < 95; index++ {
			for _, r := range m.Script(nonce, index).Turns {
				require.Zero(t, r.InputTokens, "only the server knows it")
				for _, image := range r.Messages[0].Images {
					require.Equal(t, []int{1024, 768}, []int{image.Width, image.Height})
					seen[image] = true
				}
			}
		}
	}
	assert.Len(t, seen, 3*100*2*3)
	assert.Equal(t, workload.Traits{
		Description: "9 in / 1 out, 2 turns 0s apart, 3 images of 1024x768", Shared: true, RealText: true, Structured: true,
		Destinations: []workload.Destination{{}}, EntryModels: map[workload.Destination]string{},
	}, m.Traits())
}

func TestLaterTurnsMayHaveALengthOfTheirOwn(t *testing.T) {
	m := mix(t, 1,
		workload.Class{Input: workload.Fixed(900), PrefixTokens: 800, TurnInput: workload.Fixed(30), Output: workload.Fixed(1), Turns: 3})
	for index := range 2 {
		turns := m.Script(0, index).Turns
		assert.Equal(t, []int{900, 30, 30}, []int{turns[0].InputTokens, turns[1].InputTokens, turns[2].InputTokens})
	}
	assert.Contains(t, m.Traits().Description, "3 turns 0s apart that add 30 in")
}

func TestATestsBodyGoesOverThatOfItsClass(t *testing.T) {
	one := workload.Fixed(1)
	own := map[string]json.RawMessage{"a": []byte("1"), "b": []byte("1")}
	classes := workload.Class{Body: map[string]json.RawMessage{"b": []byte("2")}}.Over([]workload.Class{{Input: one,
		Output: one, ExtraBody: own}})
	assert.Equal(t, map[string]json.RawMessage{"a": []byte("1"), "b": []byte("2")}, mix(t, 1, classes...).Script(0, 0).Turns[0].Body)
	assert.Equal(t, json.RawMessage("1"), own["b"])
}

func TestOverGivesEachKindOfClassWhatItCanTake(t *testing.T) {
	n := workload.Fixed(9)
	chat, search := workload.Class{Input: n, Output: n}, workload.Class{API: apis.Rerank, Input: n, Batch: 2}
	assert.Equal(t, []workload.Class{{Input: n, Output: workload.Fixed(3), Images: 1}, {API: apis.Rerank, Input: n, Batch: 4}},
		workload.Class{Batch: 4, Images: 1, Output: workload.Fixed(3)}.Over([]workload.Class{chat, search}))
	assert.Equal(t, []workload.Class{{API: apis.Embeddings, Input: n}}, workload.Class{API: apis.Embeddings}.Over([]workload.Class{chat}))
	assert.Equal(t, []workload.Class{{API: apis.Chat, Model: "m", Input: n, Output: workload.Fixed(128)}},
		workload.Class{API: apis.Chat, Model: "m"}.Over([]workload.Class{search}))
}
