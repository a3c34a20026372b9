package recorded

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

const simulatorHeader = "arrived_at,num_prefill_tokens,num_decode_tokens,slo_ttft_ms\n"

func parse(t *testing.T, text string) *Trace {
	t.Helper()
	trace, err := ParseTrace("f", strings.NewReader(text), Options{})
	require.NoError(t, err)
	return trace
}

func TestEveryFormatGivesTheSameTrace(t *testing.T) {
	want := parse(t, simulatorHeader+"0,600,10,\n0.25,1200,0,\n1.5,7,3,\n")
	require.Equal(t, []Row{
		{At: 0, Input: 600, Output: 10, Line: 2},
		{At: 250 * time.Millisecond, Input: 1200, Line: 3},
		{At: 1500 * time.Millisecond, Input: 7, Output: 3, Line: 4},
	}, want.Rows)
	for _, c := range []struct{ name, format, text string }{
		{"azure over midnight", Azure, "TIMESTAMP,ContextTokens,GeneratedTokens\r\n" +
			"2023-11-16 23:59:59.0000000,600,10\r\n2023-11-16 23:59:59.250000,1200,0\r\n2023-11-17 00:00:00.5,7,3\r\n"},
		{"azure with zones, unsorted", Azure, "timestamp,Context Tokens,Generated Tokens\n" +
			"2024-05-10 02:00:01.5+02:00,7,3\n2024-05-10 00:00:00+00:00,600,10\n2024-05-10 00:00:00.25Z,1200,0\n"},
		{"burstgpt", BurstGPT, "Timestamp,Model,Request tokens,Response tokens,Total tokens\n5,A,600,10,610\n5.25,B,1200,0,1200\n6.5,A,7,3,10\n"},
		{"seconds since 1970", BurstGPT, "Timestamp,Request tokens,Response tokens\n1700000001,600,10\n1700000001.25,1200,0\n1700000002.5,7,3\n"},
		{"from a spreadsheet", Simulator,
			"\uFEFF[Monday]\n\nNUM_DECODE_TOKENS;arrived_at;num_prefill_tokens\n10;0;600\n;;\n0;0,25;1200\n3;1,500;7\n"},
		{"mooncake", Mooncake, `{"timestamp": 1000, "input_length": 600, "output_length": 10, "hash_ids": []}
{"output_length":0,"input_length":1200.0,"timestamp":1250,"note":"x"}
{"timestamp": 2.5e3, "input_length": "7", "output_length": 3, "more": {"timestamp": 1}}`},
		{"mooncake as an array", Mooncake, `[
{"timestamp": 0, "input_length": 600, "output_length": 10}, {"timestamp": 250, "input_length": 1200, "output_length": 0},
{"timestamp": 1500, "input_length": 7, "output_length": 3}]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := parse(t, c.text)
			assert.Equal(t, c.format, got.Format)
			assert.Equal(t, want.SHA256, got.SHA256, "%v", got.Rows)
			assert.False(t, got.HasBlocks())
		})
	}
}

func TestHashCoversEveryField(t *testing.T) {
	hashes := map[string]bool{}
	texts := []string{
		simulatorHeader + "0,1,1,\n1,1,1,", simulatorHeader + "0,1,1,\n2,1,1,", simulatorHeader + "0,1,1,\n1,2,1,",
		simulatorHeader + "0,1,1,\n1,1,2,", simulatorHeader + "0,1,1,\n1,1,1,5",
		`{"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[1]}`, `{"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[2]}`,
	}
	for _, text := range texts {
		hashes[parse(t, text).SHA256] = true
	}
	assert.Len(t, hashes, len(texts))
}

func TestNoRowIsDroppedForAnUnusedCell(t *testing.T) {
	for _, task := range []string{"sum", "Total", "```", "task", "caf\xe9", "\xcf\xf0\xe8\xe2\xe5\xf2", "\x00"} {
		for _, text := range []string{
			"arrived_at,task,num_prefill_tokens,num_decode_tokens\n0,chat,40,4\n0.1," + task + ",41,4\n0.2,code,42,4\n",
			"task,arrived_at,num_prefill_tokens,num_decode_tokens\nchat,0,40,4\n" + task + ",0.1,41,4\ncode,0.2,42,4\n",
			`{"timestamp":0,"input_length":40,"output_length":4}{"timestamp":100,"input_length":41,"output_length":4,"task":"` +
				strings.ReplaceAll(task, "\x00", `\u0000`) + `"}{"timestamp":200,"input_length":42,"output_length":4}`,
		} {
			assert.Equal(t, parse(t, simulatorHeader+"0,40,4,\n0.1,41,4,\n0.2,42,4,\n").SHA256, parse(t, text).SHA256, "%q", text)
		}
	}
}

func TestTotalsHaveNoTime(t *testing.T) {
	const rows = "id,arrived_at,task,num_prefill_tokens,num_decode_tokens\na,0,chat,40,4\n"
	for _, totals := range []string{"Total,,,40,4", ",SUM,,40,4"} {
		assert.Len(t, parse(t, rows+totals).Rows, 1, totals)
	}
	_, err := ParseTrace("f", strings.NewReader(rows+"b,,sum,41,4"), Options{})
	messagetest.Assert(t, err, `(empty cell) f:3: … "arrived_at"`)
}

func TestReadersStopWithTheirContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(`{"prompt":"a","timestamp":0,"input_length":1,"output_length":1}`), 0o644))
	ctx, cancel := context.WithCancel(t.Context())
	trace, err := ReadTrace(ctx, path, Options{})
	require.NoError(t, err)
	cancel()
	assert.ErrorIs(t, trace.normalise(ctx, 0), context.Canceled)
	_, err = ReadTrace(ctx, path, Options{})
	assert.ErrorIs(t, err, context.Canceled)
	_, err = ReadDataset(ctx, path)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestOwnLimit(t *testing.T) {
	trace := parse(t, simulatorHeader+"0.000000000000,2048,128,1256.0\r\n")
	assert.Equal(t, 1256*time.Millisecond, trace.TTFTLimit(trace.Rows[0]))
}

// The ids are far apart, so that they take the most room, and the rows fill several pages.
func TestSortingIsStableAndKeepsBlocks(t *testing.T) {
	const n = 5000
	ids := func(i int) (ids []uint64) {
		for j := range 40 {
			ids = append(ids, uint64(i*40+j)*0x9e3779b97f4a7c15)
		}
		return ids
	}
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `{"timestamp":%d,"input_length":20480,"output_length":%d,"hash_ids":%s}`+"\n",
			9-i%2, i, strings.ReplaceAll(fmt.Sprint(ids(i)), " ", ","))
	}
	trace := parse(t, text.String())
	require.Len(t, trace.Rows, n)
	for place, row := range trace.Rows {
		i := 2*place + 1 // the odd rows are the earlier ones
		if place >= n/2 {
			i = 2 * (place - n/2)
		}
		require.EqualValues(t, i, row.Output)
		require.Equal(t, ids(i), trace.Blocks(row))
	}
}

func TestSpellingsOfIDs(t *testing.T) {
	trace := parse(t, `{"timestamp":0,"input_length":2000,"output_length":1,"hash_ids":[-1,"7",8.0,18446744073709551615]}`)
	assert.Equal(t, []uint64{math.MaxUint64, 7, 8, math.MaxUint64}, trace.Blocks(trace.Rows[0]))
}

func TestBadTraces(t *testing.T) {
	const good = `{"timestamp":0,"input_length":1,"output_length":1}` + "\n"
	for want, text := range map[string]string{
		"(empty) f:":                            " \n",
		"(no rows) f:":                          simulatorHeader,
		"(unknown header) f:":                   "when,in,out\n1,2,3\n",
		"(missing column) GeneratedTokens":      "TIMESTAMP,ContextTokens\n",
		`(negative) f:2: … "-1" … "arrived_at"`: simulatorHeader + "-1,1,1,",
		`(huge) "1e300" … "arrived_at"`:         simulatorHeader + "1e300,1,1,",
		"(a limit of zero) f:2:":                simulatorHeader + "0,1,1,0",
		"(too early) 1970 … 2200":               "TIMESTAMP,ContextTokens,GeneratedTokens\n0001-01-01 00:00:00,1,1",
		"(missing) f:2: … output_length":        good + `{"timestamp":0,"input_length":1}`,
		`(no number) f:2: … timestamp "null"`:   good + `{"timestamp":null,"input_length":1,"output_length":1}`,
		`(no number) f:1: … timestamp "NaN"`:    `{"timestamp":"NaN","input_length":1,"output_length":1}`,
		`(negative) f:1: … input_length "-4"`:   `{"timestamp":0,"input_length":-4,"output_length":1}`,
		`(fraction) f:1: … output_length "1.5"`: `{"timestamp":0,"input_length":4,"output_length":1.5}`,
		"(unlike blocks) 2 … 900 … 1 … 4 … 64": `{"timestamp":0,"input_length":64,"output_length":1,"hash_ids":[1,2,3,4]}
{"timestamp":0,"input_length":900,"output_length":1,"hash_ids":[1,2]}`,
		"(huge id) 64":                     `{"timestamp":0,"input_length":64,"output_length":1,"hash_ids":[18446744073709551616]}`,
		`(no list) f:1: … hash_ids "true"`: `{"timestamp":0,"input_length":64,"output_length":1,"hash_ids":true}`,
		"(cut short) f:2:":                 good + `{"timestamp":0,"input_length":1` + "\n" + good,
	} {
		_, err := ParseTrace("f", strings.NewReader(text), Options{})
		messagetest.Assert(t, err, want)
	}
}

func FuzzCellsAgreeWithEncodingJSON(f *testing.F) {
	f.Add(`{"timestamp": 1.5, "input_length": 600, "output_length": 10, "hash_ids": [0, 18446744073709551615], "x": "y"}`)
	f.Add(`{"timestamp":1,"input_length":2,"output_length":3,"Timestamp":4}`)
	f.Add(`{"timestamp":{"a":1,"input_length":2},"hash_ids":[[1],2],"x":"a,\"output_length\":3"}`)
	f.Add(`{"session_id":"a,b","timestamp":1,"":2,"delay":null}`)
	f.Add(`{"session_id":["a]","b"],"timestamp":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseTrace("f", strings.NewReader(text), Options{}) // must not panic
		objects := textfile.NewObjects("f", strings.NewReader(text))
		if !objects.Next() {
			return
		}
		var want map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(objects.Object().Raw), &want))
		row := objectCells{objects: objects}
		row.read(&mooncake)
		for field, key := range row.format.columns {
			if key != "" && want[key] != nil {
				assert.Equal(t, string(want[key]), row.values[field], key)
			}
		}
	})
}

func TestExampleTraceIsAsDocumented(t *testing.T) {
	file, err := fixtures.Files("traces").Open("example.jsonl")
	require.NoError(t, err)
	defer file.Close()
	trace, err := ParseTrace("example", file, Options{})
	require.NoError(t, err)
	assert.Equal(t, "mooncake trace 5dc60718", trace.Name(), "stored baselines are matched by it")
	require.Len(t, trace.Rows, 60)
	assert.InDelta(t, 3, trace.Rows[59].At.Seconds(), 0.2)
	for _, row := range trace.Rows {
		assert.InDelta(t, 1800, row.Input, 1200)
		assert.InDelta(t, 40, row.Output, 24)
		assert.Len(t, trace.Blocks(row), (int(row.Input)+mooncakeBlock-1)/mooncakeBlock)
		assert.Contains(t, []uint64{0, 2}, trace.Blocks(row)[0])
	}
}

// The names are those of the first release. The figures were worked out with Python's json, csv and datetime.
func TestPublicTraces(t *testing.T) {
	type figures struct {
		name                                  string
		rows                                  int
		span                                  time.Duration
		input, output, ids, distinct, sumOfID int
	}
	for name, want := range map[string]figures{
		"mooncake-conversation-first200.jsonl": {"mooncake trace c84e31d6", 200, 72 * time.Second, 2782179, 71379, 5537, 5215, 13707984},
		"azure-2023-code-first200.csv":         {"azure trace f9d84164", 200, 199_089_585 * time.Microsecond, 414215, 4907, 0, 0, 0},
	} {
		trace, err := ReadTrace(t.Context(), corpus.Path(t, "data/traces/"+name), Options{})
		require.NoError(t, err)
		got := figures{name: trace.Name(), rows: len(trace.Rows)}
		seen := map[uint64]bool{}
		for _, row := range trace.Rows {
			got.span, got.input, got.output = row.At, got.input+int(row.Input), got.output+int(row.Output)
			for _, id := range trace.Blocks(row) {
				got.ids, got.sumOfID, seen[id] = got.ids+1, got.sumOfID+int(id), true
			}
		}
		got.distinct = len(seen)
		assert.Equal(t, want, got, name)
	}
}

// Reading is linear if ns/row is about the same at both sizes.
func BenchmarkParseTrace(b *testing.B) {
	for _, format := range []string{Mooncake, Azure} {
		for _, rows := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("format=%s/rows=%d", format, rows), func(b *testing.B) {
				text := madeUpTrace(format, rows)
				b.ReportAllocs()
				for b.Loop() {
					trace, err := ParseTrace("f", bytes.NewReader(text), Options{})
					require.NoError(b, err)
					require.Equal(b, rows, len(trace.Rows))
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
			})
		}
	}
}

func madeUpTrace(format string, rows int) (text []byte) {
	if format == Azure {
		text = []byte("TIMESTAMP,ContextTokens,GeneratedTokens\r\n")
		for i := range rows {
			text = fmt.Appendf(text, "%s,%d,%d\r\n",
				time.UnixMilli(1_700_000_000_000+int64(i)*37).UTC().Format("2006-01-02 15:04:05.0000000"), i%8000, i%500)
		}
		return text
	}
	const blocks = 27 // the mean of the public conversation trace
	for i := range rows {
		text = fmt.Appendf(text, `{"timestamp": %d, "input_length": %d, "output_length": %d, "hash_ids": [0`, i*37, blocks*mooncakeBlock, i%500)
		for j := 1; j < blocks; j++ {
			text = fmt.Appendf(text, ", %d", i%3000*blocks+j)
		}
		text = append(text, "]}\n"...)
	}
	return text
}

func TestBlockIDsInATable(t *testing.T) {
	const header = "arrived_at,num_prefill_tokens,num_decode_tokens,session_id,block_hash_ids\n"
	for _, separator := range []string{"|", ";", "  ", ", "} {
		for _, form := range []string{`"%s"`, `"[%s]"`} {
			list := func(ids ...string) string { return fmt.Sprintf(form, strings.Join(ids, separator)) }
			text := header + "0,48,4,3," + list("5", "6", "7") + "\n0.5,48,4,3," + list("5", "6", "8") + "\n1,16,4,3," + list("5")
			for _, columns := range []string{"", "blocks=block_hash_ids"} {
				var options Options
				require.NoError(t, options.Columns.UnmarshalText([]byte(columns)))
				trace, err := ParseTrace("f", strings.NewReader(text), options)
				require.NoError(t, err)
				assert.Equal(t, 16, trace.BlockTokens)
				assert.Equal(t, "simulator trace "+trace.SHA256[:8]+" with block ids", trace.Name())
				for i, want := range [][]uint64{{5, 6, 7}, {5, 6, 8}, {5}} {
					assert.Equal(t, want, trace.Blocks(trace.Rows[i]))
				}
			}
		}
	}
}

func TestClassNamesAreAnyLineOfUTF8(t *testing.T) {
	const header = "arrived_at,num_prefill_tokens,num_decode_tokens,class\n"
	assert.Equal(t, []string{"Réponse rapide"}, parse(t, header+"0,8,4,Réponse rapide").Classes)
	_, err := ParseTrace("f", strings.NewReader(header+"0,8,4,R\xe9ponse"), Options{})
	messagetest.Assert(t, err, "f:2: … UTF-8")
}
