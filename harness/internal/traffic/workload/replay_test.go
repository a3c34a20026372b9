package workload_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func replayOf(t *testing.T, text, columns string, classes ...workload.Class) (*workload.Replay, error) {
	t.Helper()
	class := workload.ForTrace(classes)
	options := recorded.Options{InputOnly: !apis.Generates(class.API)}
	require.NoError(t, options.Columns.UnmarshalText([]byte(columns)))
	trace, err := recorded.ParseTrace("t", strings.NewReader(text), options)
	require.NoError(t, err)
	return workload.NewReplay(trace, 0, 0, class, func(int, int) bool { return true })
}

const pictured = "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens,chat\n" +
	"2024-10-15T12:00:00Z,0,700,30,a\n2024-10-15T12:00:01Z,2,3000,40,b\n2024-10-15T12:00:02Z,3,3100,20,b\n2024-10-15T12:00:03Z,999,900,20,c\n"

func TestRowsWithImagesNeverSendOneTwice(t *testing.T) {
	r, err := replayOf(t, pictured, "", workload.Class{ImageSize: workload.ImageSize{Width: 640, Height: 480}})
	require.NoError(t, err)
	assert.True(t, r.Traits().Structured)
	assert.Contains(t, r.Traits().Description, "images of 640x480")
	seeds := map[uint64]bool{}
	for nonce := range uint64(2) {
		for index := -3; index < 3; index++ {
			request := r.Script(nonce, index).Turns[0]
			for _, image := range request.Messages[0].Images {
				assert.Equal(t, []int{640, 480, 0}, []int{image.Width, image.Height, request.InputTokens})
				seeds[image.Seed] = true
			}
		}
	}
	assert.Len(t, seeds, 2*2*(2+3))
	assert.Equal(t, 700, r.Script(0, 0).Turns[0].InputTokens)
	messagetest.Assert(t, r.Script(0, 3).Turns[0].TooLong, "5 … 999")

	_, err = replayOf(t, pictured, "", workload.Class{API: apis.Embeddings})
	messagetest.Assert(t, err, "embeddings")
}

func TestATurnAddsOnlyTheImagesThatItsHistoryLacks(t *testing.T) {
	r, err := replayOf(t, pictured, "session=chat")
	require.NoError(t, err)
	turns := r.Script(0, 1).Turns
	whole := workload.Continue(turns[0], "reply", turns[1])
	assert.Equal(t, []int{2, 0, 1}, []int{len(whole.Messages[0].Images), len(whole.Messages[1].Images), len(whole.Messages[2].Images)})
}

func TestSizesAreThoseOfTheWholeTurns(t *testing.T) {
	r, err := replayOf(t, "t_s,id,in,out\n0,a,800,100\n1,a,1000,100\n2,a,1040,10\n3,a,300,10\n", "time=t_s,session=id,input=in,output=out")
	require.NoError(t, err)
	script := r.Script(0, 0)
	var sizes []int
	for _, size := range script.Sizes() {
		sizes = append(sizes, size)
	}
	assert.Equal(t, []int{900, 1100, 1050, 310}, sizes)

	second := workload.Continue(script.Turns[0], "reply", script.Turns[1])
	before := slices.Clone(second.Messages)
	third := workload.Continue(second, "dropped", script.Turns[2])
	assert.Equal(t, before, second.Messages)
	require.Len(t, third.Messages, 3)
	assert.Equal(t, second.Messages[2].Segments, third.Messages[2].Segments[:1])
}

func TestRowsGoToANonGenerativeRouteWithNoOutput(t *testing.T) {
	r, err := replayOf(t, "t_s,in\n0,10\n1,2\n", "time=t_s,input=in", workload.Class{API: apis.Embeddings, Model: "small", Batch: 4})
	require.NoError(t, err)
	to := workload.Destination{API: apis.Embeddings, Model: "small"}
	assert.Equal(t, []workload.Destination{to}, r.Traits().Destinations)
	for index, want := range [][]int{{3, 3, 2, 2}, {1, 1}} {
		request := r.Script(0, index).Turns[0]
		var lengths []int
		for _, input := range request.Messages {
			lengths = append(lengths, input.Segments[0].Tokens)
		}
		assert.Equal(t, want, lengths)
		assert.Equal(t, to, request.To)
		assert.Zero(t, request.OutputTokens)
	}
}
