package recorded

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/messagetest"
)

const (
	logColumns = "time=created_at,input=usage.prompt_tokens,output=usage.completion_tokens"
	flatLog    = "time=at,input=in,output=out"
)

func parseWith(t *testing.T, text, columns, unit string) (*Trace, error) {
	t.Helper()
	var options Options
	require.NoError(t, options.Columns.UnmarshalText([]byte(columns)))
	require.NoError(t, options.Unit.UnmarshalText([]byte(unit)))
	return ParseTrace("f", strings.NewReader(text), options)
}

// timed returns Mooncake rows with these timestamps.
func timed(times ...string) (text string) {
	for _, at := range times {
		text += `{"timestamp":` + at + `,"input_length":600,"output_length":1}` + "\n"
	}
	return text
}

func TestALogGivesTheSameTraceHoweverItIsKept(t *testing.T) {
	want := parse(t, simulatorHeader+"0,600,10,\n0.25,0,0,\n1.5,7,3,\n")
	nested := func(first, second, third string) string {
		return fmt.Sprintf(`{"created_at":%s,"session_id":"s","usage":{"prompt_tokens":600,"completion_tokens":10}}
{"created_at":%s,"usage":null,"error":"timeout, again"}
{"Usage":{"Prompt_Tokens":7,"completion_tokens":"3"},"session_id":"s","created_at":%s}`, first, second, third)
	}
	for _, c := range []struct{ name, text, columns, unit, times string }{
		{"dates", nested(`"2025-03-01T10:00:00Z"`, `"2025-03-01T11:00:00.25+01:00"`, `"2025-03-01T10:00:01.5Z"`), logColumns, "", "dates"},
		{"escaped slashes", nested(`"2025\/03\/01 10:00:00"`, `"2025/03/01 10:00:00.25"`, `"2025/03/01 10:00:01.5"`), logColumns, "s", "dates"},
		{"seconds since 1970", nested("1740823200", "1740823200.25", "1740823201.5"), logColumns, "", "seconds"},
		{"milliseconds since 1970", nested("1740823200000", "1740823200250", `"1740823201500"`), logColumns, "", "milliseconds"},
		{"microseconds since 1970", nested("1740823200000000", "1740823200250000", "1740823201500000"), logColumns, "", "microseconds"},
		{"a stated unit", nested("0", "250000", "1500000"), logColumns, "µs", "microseconds"},
		{"points in keys", `{"t_ms":0,"attributes":{"gen_ai.in":600},"a.out":10}{"t_ms":250}{"t_ms":1500,"attributes":{"gen_ai.in":7},"a.out":3}`,
			"time=t_ms, input=attributes.gen_ai.in, output=a.out", "", "milliseconds"},
		{"a table", "Export\n\nCreated at;usage.prompt_tokens;usage.completion_tokens\n31.01.2025 10:00:00;600;10\n" +
			"31.01.2025 10:00:00,25;;\n31.01.2025 10:00:01,5;7;3\n", logColumns, "", "dates"},
		{"a unit in the header", "Start (s),in,out\n0,600,10\n0.25,,\n1.5,7,3\n", "time=Start (s),input=in,output=out", "", "seconds"},
		{"one column renamed", "when,ContextTokens,GeneratedTokens\n0,600,10\n0.25,0,0\n1.5,7,3\n", "time=when", "Seconds", "seconds"},
		{"Mooncake's names in a table", "timestamp,input_length,output_length\n0.0,600,10\n0.25,0,0\n1.5,7,3\n", "", "s", "seconds"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := parseWith(t, c.text, c.columns, c.unit)
			require.NoError(t, err)
			assert.Equal(t, want.SHA256, got.SHA256, "%v", got.Rows)
			assert.Equal(t, c.times, got.Times)
		})
	}
}

func TestAUnitInDoubtIsRefusedUntilItIsStated(t *testing.T) {
	for name, c := range map[string]struct {
		text, columns string
		span          time.Duration
	}{
		"fractions under Mooncake's keys": {timed("1000.0", "1000.5", "1001.0"), "", time.Second},
		"whole seconds under them":        {timed("0", "1", "2", "4"), "", 4 * time.Second},
		"seconds since 1970 under them":   {timed("1740823200", "1740823500"), "", 5 * time.Minute},
		"those keys in a table":           {"timestamp,input_length,output_length\n0,1,1\n500,1,1\n", "", 500 * time.Second},
		"a log's plain numbers":           {"at,in,out\n0,1,1\n500,1,1\n", flatLog, 500 * time.Second},
		"another column than the usual": {`{"at":0,"input_length":1,"output_length":1}{"at":500,"input_length":1,"output_length":1}`,
			"time=at", 500 * time.Second},
		"a row from another clock": {"at,in,out\n1740823200,1,1\n0,1,1\n", flatLog, 1740823200 * time.Second},
		"a delay beside dates": {"at,in,out,s,d\n2025-01-01 00:00:00,1,1,a,\n,1,1,a,7\n",
			flatLog + ",session=s,delay=d", 7 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := parseWith(t, c.text, c.columns, "")
			require.ErrorContains(t, err, "SLOBENCH_TRACE_UNIT")
			trace, err := parseWith(t, c.text, c.columns, "s")
			require.NoError(t, err)
			assert.Equal(t, c.span, trace.Rows[len(trace.Rows)-1].At)
		})
	}
}

func TestPlausibleMillisecondsNeedNoUnit(t *testing.T) {
	for text, span := range map[string]time.Duration{
		timed("0", "50", "100"):                 100 * time.Millisecond,
		timed("0", "250.5"):                     250500 * time.Microsecond,
		timed("7", "7"):                         0,
		timed("1740823200000", "1740823200001"): time.Millisecond,
		strings.ReplaceAll(timed("0", "1"), "}", `,"hash_ids":[1,2]}`): time.Millisecond,
	} {
		rows := parse(t, text).Rows
		assert.Equal(t, span, rows[len(rows)-1].At, text)
	}
}

func TestTheBlockSizeFollowsFromTheFile(t *testing.T) {
	for name, c := range map[string]struct {
		rows [][2]int // tokens and ids
		want int
	}{
		"Mooncake's":                     {[][2]int{{600, 2}, {7000, 14}}, 512},
		"one id a row":                   {[][2]int{{40, 1}, {300, 1}}, 512},
		"small":                          {[][2]int{{64, 4}}, 16},
		"with an id for what is left":    {[][2]int{{70, 2}, {1000, 16}}, 64},
		"without":                        {[][2]int{{70, 1}, {1000, 15}}, 64},
		"no power of two":                {[][2]int{{4800, 100}, {100, 3}}, 48},
		"large":                          {[][2]int{{2048, 2}, {10000, 10}}, 1024},
		"ids for only a prompt's start":  {[][2]int{{2048, 2}, {10000, 2}}, 512},
		"and for prompts of like length": {[][2]int{{2048, 2}, {2000, 2}}, 512},
	} {
		text := ""
		for _, row := range c.rows {
			text += fmt.Sprintf(`{"timestamp":0,"input_length":%d,"output_length":1,"hash_ids":[%s1]}`, row[0], strings.Repeat("1,", row[1]-1))
		}
		assert.Equal(t, c.want, parse(t, text).BlockTokens, name)
	}
}

// turnsOf returns the lines of each session.
func turnsOf(trace *Trace) (sessions [][]int32) {
	for i := range trace.Rows {
		if _, later := trace.Previous(i); !later {
			var lines []int32
			for more := true; more; i, more = trace.Next(i) {
				lines = append(lines, trace.Rows[i].Line)
			}
			sessions = append(sessions, lines)
		}
	}
	return sessions
}

func TestSessionsAsAIPerfWritesThem(t *testing.T) {
	const text = `{"session_id": "a,1", "timestamp": 0, "input_length": 600, "output_length": 10}
{"session_id": "a,1", "delay": 500, "input_length": 50, "output_length": 10}
{"session_id": "a,2", "timestamp": 100, "input_length": 600, "output_length": 10}
{"session_id": null, "timestamp": 150, "delay": 9, "input_length": 600, "output_length": 10}
{"session_id": "a,2", "timestamp": 200, "input_length": 50, "output_length": 10}
{"session_id": " a,\u0031", "input_length": 50, "output_length": 10}`
	trace := parse(t, text)
	assert.Equal(t, [][]int32{{1, 2, 6}, {3, 5}, {4}}, turnsOf(trace))
	assert.True(t, trace.Adds)
	var delays []string
	for _, row := range trace.Rows[3:] {
		delay, follows := trace.Delay(row)
		delays = append(delays, fmt.Sprint(row.At, delay, follows))
	}
	assert.Equal(t, []string{"200ms 0s false", "500ms 500ms true", "500ms 0s true"}, delays)
	assert.Equal(t, trace.SHA256, parse(t, strings.ReplaceAll(text, "a,", "other")).SHA256, "names are no part of the traffic")

	whole, err := parseWith(t, text, "input=input_length", "")
	require.NoError(t, err)
	assert.False(t, whole.Adds)
	assert.NotEqual(t, trace.SHA256, whole.SHA256)
}

func TestBailianLinksEachRowToItsParent(t *testing.T) {
	text := ""
	for i, parent := range []int{-1, 99, 0, 2, 0} {
		text += fmt.Sprintf(`{"chat_id": %d, "parent_chat_id": %d, "timestamp": %d.25, `+
			`"input_length": 64, "output_length": 8, "type": "text", "turn": 1, "hash_ids": [1, 2, 3, 4]}`+"\n", i, parent, i)
	}
	trace := parse(t, text)
	assert.Equal(t, []any{Bailian, 16, 4 * time.Second, false}, []any{trace.Format, trace.BlockTokens, trace.Rows[4].At, trace.Adds})
	assert.Equal(t, [][]int32{{1, 3, 4}, {2}, {5}}, turnsOf(trace), "a second branch is a session of its own")

	apart, err := parseWith(t, text, "session=none", "")
	require.NoError(t, err)
	assert.False(t, apart.HasSessions())
}

func TestOnlyWhatOccursChangesTheHash(t *testing.T) {
	const azure = "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\n2024-10-15T12:00:00.250Z,%d,600,1\n"
	plain := parse(t, timed("0")).SHA256
	assert.Equal(t, plain, parse(t, fmt.Sprintf(azure, 0)).SHA256)
	assert.Equal(t, plain, parse(t, `{"session_id":1,"timestamp":0,"input_length":600,"output_length":1}`).SHA256)
	pictured := parse(t, fmt.Sprintf(azure, 4))
	assert.NotEqual(t, plain, pictured.SHA256)
	assert.Equal(t, 4, pictured.Images(pictured.Rows[0]))
}

func TestARouteThatGeneratesNothingNeedsNoOutput(t *testing.T) {
	for _, text := range []string{`{"timestamp":0,"input_length":9}`, "arrived_at,num_prefill_tokens\n0,9\n"} {
		trace, err := ParseTrace("f", strings.NewReader(text), Options{InputOnly: true})
		require.NoError(t, err)
		assert.EqualValues(t, 9, trace.Rows[0].Input)
	}
}

func TestARouteThatGeneratesNothingNeedsATimeInEveryRow(t *testing.T) {
	const text = `{"timestamp":0,"session_id":"a","input_length":9}` + "\n" + `{"delay":5,"session_id":"a","input_length":9}`
	_, err := ParseTrace("f", strings.NewReader(text), Options{InputOnly: true})
	messagetest.Assert(t, err, "f:2: … timestamp")
}

func TestBadLogs(t *testing.T) {
	const row = `{"at":"2025-01-01 00:00:00","in":1,"out":1}` + "\n"
	for want, c := range map[string]struct{ text, columns string }{
		"(unknown keys) f:1: … timestamp":                {row, ""},
		"(unknown header) SLOBENCH_TRACE_COLUMNS":        {"at,in,out\n", ""},
		"(no time) f:1: … when … SLOBENCH_TRACE_COLUMNS": {row, "time=when,input=in,output=out"},
		`(never a value) "inn"`:                          {row, "time=at,input=inn,output=out"},
		`(never a value) "user"`:                         {row, flatLog + ",session=user"},
		"(not in the header) f:1: … user":                {"at,in,out\n", flatLog + ",session=user"},
		"(no header) at … in":                            {"a,b,c\n", flatLog},
		"(no output)":                                    {row, "time=at,input=in"},
		"(a delay without a session)":                    {row, flatLog + ",delay=out"},
		`(no date) f:2: … "17"`:                          {row + `{"at":17,"in":1,"out":1}`, flatLog},
		`(ambiguous) f:1: … "01/02/2025 00:00:00"`:       {`{"at":"01/02/2025 00:00:00","in":1,"out":1}`, flatLog},
		`(no time) f:1: … session_id "a"`:                {`{"session_id":"a","delay":1,"input_length":1,"output_length":1}`, ""},
		`(negative) f:2: … delay "-1"`: {`{"session_id":"a","timestamp":0,"input_length":1,"output_length":1}
{"session_id":"a","delay":-1,"input_length":1,"output_length":1}`, ""},
	} {
		_, err := parseWith(t, c.text, c.columns, "")
		messagetest.Assert(t, err, want)
	}
	for want, text := range map[string]string{
		`(unknown) "when" … time, input`: "when=at", "(no name) time": "time", "(switched off) input": "input=none",
		"(twice) time": "time=a,TIME=b", "(both)": "input=a,added=b",
	} {
		messagetest.Assert(t, new(Columns).UnmarshalText([]byte(text)), want)
	}
	for _, unit := range []string{"m", "minutes", "1 s", "1s"} {
		messagetest.Assert(t, new(Unit).UnmarshalText([]byte(unit)), "s, ms, us, ns", unit)
	}
}

func TestATimeThatIsNoNumberIsCalledSo(t *testing.T) {
	for _, value := range []string{"NaN", "Infinity", "n/a"} {
		_, err := ParseTrace("log", strings.NewReader(`{"timestamp": "`+value+`", "input_length": 1, "output_length": 1}`), Options{})
		messagetest.Assert(t, err, `log:1: … timestamp "`+value+`"`)
	}
}
