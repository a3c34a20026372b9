package workload_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func length(t *testing.T, text string) (l workload.Length) {
	t.Helper()
	require.NoError(t, l.UnmarshalText([]byte(text)))
	return l
}

func mix(t *testing.T, seed uint64, classes ...workload.Class) *workload.Mix {
	t.Helper()
	m, err := workload.NewMix(t.Context(), classes, seed)
	require.NoError(t, err)
	return m
}

func TestLengthsFollowTheirDistribution(t *testing.T) {
	for _, tc := range []struct {
		text     string
		mean, sd float64
	}{
		{"2048", 2048, 0},
		{"uniform:100:400", 250, 86.9},
		{"normal:1000:100", 1000, 100},
		{"lognormal:1000:500:1:100000", 1000, 500},
		{"normal:1000:100:1000:2000", 1079.4, 60.5}, // half a bell, not a heap at the bound
	} {
		t.Run(tc.text, func(t *testing.T) {
			l := length(t, tc.text)
			assert.Equal(t, l, length(t, l.String()))
			m := mix(t, 1, workload.Class{Input: l, Output: workload.Fixed(1)})
			var draws []float64
			for i := range 20_000 {
				r := m.Script(0, i).Turns[0]
				require.True(t, l.Min() <= r.InputTokens && r.InputTokens <= l.Max())
				draws = append(draws, float64(r.InputTokens))
			}
			mean, sd := stat.MeanStdDev(draws, nil)
			assert.InEpsilon(t, tc.mean, mean, 0.01)
			assert.InDelta(t, tc.sd, sd, 0.03*tc.sd)
		})
	}
}

func TestBadLengths(t *testing.T) {
	for _, text := range []string{"0", "-5", "1.5", "uniform:9:3", "uniform:3", "zipf:1:2", "normal:10:2:20:30", "99999999999"} {
		assert.Error(t, new(workload.Length).UnmarshalText([]byte(text)), text)
	}
}

func TestTheSeedFixesLengthsAndTheNonceFreshensText(t *testing.T) {
	class := workload.Class{Input: length(t, "uniform:10:9000"), Output: workload.Fixed(8)}
	request := func(seed, nonce uint64, index int) workload.Request {
		return mix(t, seed, class).Script(nonce, index).Turns[0]
	}
	opening := func(r workload.Request) uint64 { return r.Messages[0].Segments[0].Seed }

	assert.Equal(t, request(1, 5, 3), request(1, 5, 3))
	assert.Equal(t, request(1, 5, 3).InputTokens, request(1, 6, 3).InputTokens)
	assert.NotEqual(t, request(1, 5, 3).InputTokens, request(2, 5, 3).InputTokens)

	seen := map[uint64]bool{}
	for nonce := range uint64(3) {
		for index := -2; index < 100; index++ {
			seen[opening(request(1, nonce, index))] = true
		}
	}
	assert.Len(t, seen, 3*102)
}

func TestSharedPrefixes(t *testing.T) {
	m := mix(t, 1, workload.Class{Input: workload.Fixed(100), Output: workload.Fixed(8), PrefixTokens: 60, PrefixGroups: 3})
	prefixes, tails := map[workload.Segment]int{}, map[workload.Segment]bool{}
	for i := range 30 {
		s := m.Script(9, i).Turns[0].Messages[0].Segments
		require.Equal(t, []int{60, 40}, []int{s[0].Tokens, s[1].Tokens})
		prefixes[s[0]]++
		tails[s[1]] = true
	}
	assert.Len(t, prefixes, 3)
	assert.Len(t, tails, 30)
	assert.True(t, m.Traits().Shared)

	_, err := workload.NewMix(t.Context(), []workload.Class{{Input: workload.Fixed(60), Output: workload.Fixed(8), PrefixTokens: 60}}, 1)
	messagetest.Assert(t, err, "(a prefix as long as the prompt)")
}

func TestAMixKeepsItsWeights(t *testing.T) {
	one := workload.Fixed(1)
	m := mix(t, 1, workload.Class{Name: "a", Weight: 3, Input: one, Output: one}, workload.Class{Name: "b", Input: one, Output: one})
	counts := map[string]int{}
	for i := range 10_000 {
		counts[m.Script(0, i).Turns[0].Class]++
	}
	assert.InDelta(t, 7500, counts["a"], 150)
	assert.Equal(t, "75% a (1 in / 1 out) + 25% b (1 in / 1 out)", m.Traits().Description)
}

func TestAConversationCarriesRealRepliesAndNotRecordedOnes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "d.json")
	require.NoError(t, os.WriteFile(path, []byte(`[{"conversations":[
		{"from":"human","value":"one"},{"from":"gpt","value":"`+strings.Repeat("word", 10)+`"},
		{"from":"human","value":"two"},{"from":"gpt","value":"recorded"},{"from":"human","value":"three"}]}]`), 0o600))
	script := mix(t, 1, workload.Class{Dataset: path, Turns: 2, ThinkTime: time.Second}).Script(0, 7)
	require.Len(t, script.Turns, 2)
	assert.Equal(t, 10, script.Turns[0].OutputTokens)
	assert.Equal(t, []workload.Message{
		{Role: workload.User, Text: "one"}, {Role: workload.Assistant, Text: "real"}, {Role: workload.User, Text: "two"},
	}, workload.Continue(script.Turns[0], "real", script.Turns[1]).Messages)
}

func TestReplay(t *testing.T) {
	trace, err := recorded.ParseTrace("t", strings.NewReader(`{"timestamp":0,"input_length":5,"output_length":5,"hash_ids":[9]}
{"timestamp":1000,"input_length":1100,"output_length":5,"hash_ids":[1,2,3]}
{"timestamp":1500,"input_length":100,"output_length":0,"hash_ids":[4]}
{"timestamp":2000,"input_length":2000,"output_length":5,"hash_ids":[5,6,7,8]}
{"timestamp":3000,"input_length":1024,"output_length":7,"hash_ids":[1,10]}
{"timestamp":4000,"input_length":5,"output_length":5,"hash_ids":[11]}
`), recorded.Options{})
	require.NoError(t, err)
	fits := func(input, output int) bool { return input+output <= 1500 }
	r, err := workload.NewReplay(trace, time.Second, 4*time.Second, workload.Class{}, fits)
	require.NoError(t, err)

	require.Equal(t, 3, r.Len(), "the row over the context keeps its place")
	assert.Equal(t, time.Second, r.At(1))
	assert.Equal(t, 2*time.Second, r.At(2))
	unsendable := r.Script(1, 1).Turns
	assert.Equal(t, []workload.Request{{TooLong: unsendable[0].TooLong}}, unsendable)
	messagetest.Assert(t, unsendable[0].TooLong, "4 … 2000 … 5")
	assert.Equal(t, 1024, r.Script(1, -2).Turns[0].InputTokens, "warm-up passes over it")
	assert.Equal(t, workload.Unsent{NoTokens: 1, OverContext: 1, FirstLine: 3}, r.Unsent)
	messagetest.Assert(t, r.Traits().Notes[0], "2 … 4")

	segments := func(index int) []workload.Segment { return r.Script(1, index).Turns[0].Messages[0].Segments }
	assert.Equal(t, segments(0)[0], segments(2)[0], "they share block 1")
	assert.NotEqual(t, segments(0)[1], segments(2)[1])
	assert.Equal(t, 1100-1024, segments(0)[2].Tokens)
	assert.NotEqual(t, segments(0)[0].Seed, segments(-1)[0].Seed, "warm-up must not warm the cache")

	_, err = workload.NewReplay(trace, time.Minute, 0, workload.Class{}, fits)
	messagetest.Assert(t, err, "(an empty window) 1m0s")
	_, err = workload.NewReplay(trace, 0, 0, workload.Class{}, func(int, int) bool { return false })
	messagetest.Assert(t, err, "6 … 6")
}

func TestADatasetMeetsTheCacheOnlyWithinAConversation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "d.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(`{"prompt":"hello"}`), 0o600))
	request := func(c workload.Class, nonce uint64, index int) workload.Request {
		c.Dataset = path
		return mix(t, 1, c).Script(nonce, index).Turns[0]
	}
	assert.False(t, request(workload.Class{Turns: 3}, 1, 0).Shared, "this entry has one turn")

	texts := map[string]bool{}
	for i := range 4 {
		text := request(workload.Class{Nonce: true}, uint64(i/2), i%2).Messages[0].Text
		assert.Regexp(t, `^[0-9a-f]{8}\nhello$`, text)
		texts[text] = true
	}
	assert.Len(t, texts, 4)

	_, err := workload.NewMix(t.Context(), []workload.Class{{Dataset: path, PrefixTokens: 8}}, 1)
	messagetest.Assert(t, err, "(a dataset and lengths)")
}

// kept is a source that hands out the same turns every time.
type kept []workload.Request

func (k kept) Script(uint64, int) workload.Script { return workload.Script{Turns: k} }
func (kept) Traits() workload.Traits              { return workload.Traits{Notes: []string{"own"}} }

func TestEditedLeavesItsSourceAsItWas(t *testing.T) {
	source := kept{{OutputTokens: 10}, {OutputTokens: 20}}
	edited := workload.Edited(source, func(r *workload.Request, index, turn int) { r.OutputTokens += 100*index + turn }, "added")
	assert.Equal(t, []workload.Request{{OutputTokens: 310}, {OutputTokens: 321}}, edited.Script(0, 3).Turns)
	assert.Equal(t, []string{"own", "added"}, edited.Traits().Notes)
	assert.Equal(t, kept{{OutputTokens: 10}, {OutputTokens: 20}}, source)
}
