package recorded

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// A typeError is a value of the wrong kind.
type typeError struct {
	key, want string
	value     gjson.Result
}

func (m typeError) Error() string {
	kinds := map[byte]string{'"': "string", '[': "array", '{': "object", 't': "bool", 'f': "bool", 'n': "null"}
	return fmt.Sprintf("%s must be %s; found: %s", m.key, m.want, cmp.Or(kinds[m.value.Raw[0]], "number"))
}

// given reports whether a value is there and is not null, which is how exported tables fill a key that an entry lacks.
func given(value gjson.Result) bool { return value.Type != gjson.Null }

func isText(value gjson.Result) bool { return value.Type == gjson.String }

// empty reports whether a value is not given, or is an empty text or list.
func empty(value gjson.Result) bool {
	return !given(value) || (isText(value) || value.IsArray()) && strings.TrimSpace(value.Raw[1:len(value.Raw)-1]) == ""
}

// compact returns a copy of some JSON without white space.
func compact(text string) json.RawMessage { return pretty.UglyInPlace([]byte(text)) }

func quoted(text string) gjson.Result {
	encoded, _ := json.Marshal(text) // a string always marshals
	return gjson.ParseBytes(encoded)
}

// members are the keys of a JSON object that have not been taken yet.
type members map[string]gjson.Result

// membersOf returns nil for anything but an object. Of a key that is there twice the last counts, as it does for servers.
func membersOf(value gjson.Result) members {
	if !value.IsObject() {
		return nil
	}
	m := members{}
	for key, member := range value.All() {
		m[key.Str] = member
	}
	return m
}

// objectsOf returns the items of a list, and reports whether it is a list of nothing but objects.
func objectsOf(list gjson.Result) (all []members, ok bool) {
	for item := range list.Values() {
		if !list.IsArray() || !item.IsObject() {
			return nil, false
		}
		all = append(all, membersOf(item))
	}
	return all, list.IsArray()
}

// fold puts the keys in lower case, but for one that is also there so.
func (m members) fold() {
	for key := range m {
		if lower := strings.ToLower(key); !m[lower].Exists() {
			m[lower] = m.take(key)
		}
	}
}

func (m members) has(key string) bool { return !empty(m[key]) }

// take removes a key, and returns its value.
func (m members) take(key string) gjson.Result {
	defer delete(m, key)
	return m[key]
}

// encode returns m as a compact object that opens with the key first, if it has that.
func (m members) encode(first string) json.RawMessage {
	keys, size := slices.Sorted(maps.Keys(m)), 1
	if i := slices.Index(keys, first); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, first)
	}
	for _, key := range keys {
		size += len(`"":,`) + len(key) + len(m[key].Raw)
	}
	out := append(make([]byte, 0, size), '{') // an inline image is copied only once
	for _, key := range keys {
		out = append(append(append(out, quoted(key).Raw+":"...), m[key].Raw...), ',')
	}
	return pretty.UglyInPlace(append(bytes.TrimSuffix(out, []byte(",")), '}'))
}
