package workload_test

import (
	"fmt"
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

func TestALogWithManyRowsThatLackLengthsIsRefused(t *testing.T) {
	read := func(rows int, cells string) (*workload.Replay, error) {
		text := "t_s,in,out\n" + strings.Repeat("0,9,9\n", 200-rows) + strings.Repeat("1,"+cells+"\n", rows)
		return replayOf(t, text, "time=t_s,input=in,output=out")
	}
	for _, cells := range []string{",", "9,NULL", "NaN,9", `\N,\N`} {
		r, err := read(4, cells)
		require.NoError(t, err, cells)
		assert.Equal(t, 4, r.Unsent.NoTokens)
		_, err = read(5, cells)
		require.Error(t, err, cells)
	}
	_, err := read(100, "9,0")
	require.NoError(t, err, "a 0 records a failure")
	_, err = read(180, "9,0")
	messagetest.Assert(t, err, "180 … 200 … 22")
}

func TestAWordForNoValueNamesNothing(t *testing.T) {
	const columns = "time=t_s,input=in,output=out,session=id,class=kind,cached=hit,images=pictures,blocks=ids,delay=pause_s"
	for _, word := range []string{"", "NULL", "null", "None", "NaN", "N/A", "-"} {
		row := strings.ReplaceAll("9,9,x,x,x,x,x,x\n", "x", word)
		table := "t_s,in,out,id,kind,hit,pictures,ids,pause_s\n0," + row + "1," + row
		object := strings.ReplaceAll(`{"t_s":0,"in":9,"out":9,"id":"x","kind":"x","hit":null,"pictures":"x","ids":null,"pause_s":"x"}`, "x", word)
		for _, text := range []string{table, object + object} {
			r, err := replayOf(t, text, columns)
			require.NoError(t, err, text)
			assert.Equal(t, 2, r.Len(), text)
			assert.False(t, r.HasClasses() || r.Traits().Shared, text)
		}
	}
}

func TestClassesAndCachedTokensAreFoundUnderTheirUsualNames(t *testing.T) {
	const header = "arrived_at,num_prefill_tokens,num_decode_tokens,"
	const object = `{"timestamp":0,"input_length":90,"output_length":9,`
	names := map[string]bool{}
	for _, c := range []struct{ text, columns string }{
		{header + "class,cached\n0,90,9,chat,64\n", ""},
		{header + "Request Class,Cached tokens\n0,90,9, chat ,64.0\n", ""},
		{header + "class,tier,hit\n0,90,9,other,chat,64\n", "class=tier,cached=hit"},
		{object + `"class":"chat","cached_tokens":64}`, ""},
		{object + `"request_class":"chat","usage":{"prompt_tokens_details":{"cached_tokens":64}}}`, ""},
	} {
		r, err := replayOf(t, c.text, c.columns)
		require.NoError(t, err, c.text)
		request := r.Script(1, 0).Turns[0]
		assert.Equal(t, "chat", request.Class, c.text)
		assert.Equal(t, 64, request.Messages[0].Segments[0].Tokens, c.text)
		assert.Equal(t, request.Messages[0].Segments[0], r.Script(2, -1).Turns[0].Messages[0].Segments[0], "warm-up shows the prefix")
		names[strings.Fields(r.Traits().Description)[2]] = true
	}
	assert.Len(t, names, 1)
	for _, other := range []string{"code,64", "chat,32"} {
		r, err := replayOf(t, header+"class,cached\n0,90,9,"+other, "")
		require.NoError(t, err)
		assert.NotContains(t, names, strings.Fields(r.Traits().Description)[2], "it is other traffic")
	}
}

func TestAnUnrelatedColumnIsRefusedOrLeftOut(t *testing.T) {
	const header = "arrived_at,num_prefill_tokens,num_decode_tokens,class,cached\n"
	many := ""
	for i := range 33 {
		many += fmt.Sprintf("%d,90,9,user%[1]d,\n", i)
	}
	for _, c := range []struct{ rows, want string }{
		{"0,90,9,a,true\n", "true … cached=none"},
		{"0,90,9,a,0.75\n", "0.75 … cached=none"},
		{"0,90,9,a,91\n", "91 … 90 … cached=none"},
		{"0,90,9,a,0\n1,90,9,a,1\n", "0 … 1 … cached=none"},
		{"0,90,9,\"a\nb\",\n", "100 … class=none"},
		{many, "user32 … 32 … class=none"},
	} {
		_, err := recorded.ParseTrace("t", strings.NewReader(header+c.rows), recorded.Options{})
		messagetest.Assert(t, err, c.want)
		for _, columns := range []string{"class=none,cached=none", "time=arrived_at_s,input=num_prefill_tokens,output=num_decode_tokens"} {
			text := header + c.rows
			if strings.HasPrefix(columns, "time") {
				text = strings.Replace(text, "arrived_at", "arrived_at_s", 1)
			}
			r, err := replayOf(t, text, columns)
			require.NoError(t, err)
			assert.False(t, r.HasClasses() || r.Traits().Shared)
			assert.Equal(t, text != header+c.rows, strings.Contains(r.Overview(), "class=class,cached=cached"))
		}
	}
}

func TestACoarseLogIsReplayedSpreadAndTheOverviewNamesItsTick(t *testing.T) {
	text := "t_s,in,out\n" + strings.Repeat("0,10,5\n", 290) + strings.Repeat("60,10,5\n", 310)
	r, err := replayOf(t, text, "time=t_s,input=in,output=out")
	require.NoError(t, err)
	assert.InEpsilon(t, 5, r.Rate(), 0.01)
	assert.InDelta(t, 30, r.At(145).Seconds(), 5)
	assert.Contains(t, r.Overview(), " 1m0s")
}
