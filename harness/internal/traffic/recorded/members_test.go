package recorded

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// decoded takes a value apart to its leaves, in the form that package json gives them.
func decoded(value gjson.Result) any {
	switch {
	case value.IsArray():
		list := []any{}
		for item := range value.Values() {
			list = append(list, decoded(item))
		}
		return list
	case value.IsObject():
		object := map[string]any{}
		for key, member := range membersOf(value) {
			object[key] = decoded(member)
		}
		return object
	}
	return value.Value()
}

func FuzzMembersAgreeWithPackageJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, `[ ]`, `[[],{},[{"a":[1, 2]}],null]`, "{ \"a\" :\t1.5 ,\n\"a\": true }", `{"\u0061:,":"}],","":""}`,
		`["\\", "\\\"", "\\\\", "a\"b"]`, `"\b\f\n\r\t\u00e9 é \u0000"`, `"\/"`, `"\ud83d\ude00 \ud83d"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want any
		if utf8.ValidString(text) && json.Unmarshal([]byte(text), &want) == nil {
			require.Equal(t, want, decoded(gjson.Parse(text)))
			var tight bytes.Buffer
			require.NoError(t, json.Compact(&tight, []byte(text)))
			require.Equal(t, tight.String(), string(compact(text)))
		}
	})
}

// BenchmarkReadDataset reads ShareGPT conversations, beside the least that package json needs for them.
func BenchmarkReadDataset(b *testing.B) {
	text := strings.Repeat(`A line of \"ordinary\" prose, about as long as most are, with a caf\u00e9 in it.\n`, 12)
	turn := `{"from": "human", "value": "` + text + `"}, {"from": "gpt", "value": "` + text + `"}`
	entry := `{"id": "a", "conversations": [` + turn + "," + turn + "," + turn + "]}"
	file, path := []byte("["+strings.Repeat(entry+",\n", 2000)+entry+"]"), filepath.Join(b.TempDir(), "sharegpt.json")
	require.NoError(b, os.WriteFile(path, file, 0o600))
	b.Run("dataset", func(b *testing.B) {
		for b.SetBytes(int64(len(file))); b.Loop(); {
			_, err := ReadDataset(b.Context(), path)
			require.NoError(b, err)
		}
	})
	b.Run("json.Unmarshal", func(b *testing.B) {
		for b.SetBytes(int64(len(file))); b.Loop(); {
			var entries []struct {
				Conversations []struct{ From, Value string }
			}
			require.NoError(b, json.Unmarshal(file, &entries))
		}
	})
}
