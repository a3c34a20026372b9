package recorded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A misfit is a value of the wrong kind.
type misfit struct {
	key, want string
	value     view
}

func (m misfit) Error() string {
	found := "number"
	if i := strings.IndexByte(`"[{tfn`, m.value[0]); i >= 0 {
		found = [...]string{"string", "array", "object", "bool", "bool", "null"}[i]
	}
	return fmt.Sprintf("%s must be %s; found: %s", m.key, m.want, found)
}

// members are the keys of a JSON object that have not been taken yet.
type members map[string]view

// fold puts the keys in lower case, but for one that is also there so.
func (m members) fold() {
	for key, value := range m {
		if lower := strings.ToLower(key); m[lower] == nil {
			delete(m, key)
			m[lower] = value
		}
	}
}

func (m members) has(key string) bool { return !m[key].empty() }

// take removes a key, and returns its value.
func (m members) take(key string) view {
	value := m[key]
	delete(m, key)
	return value
}

// object removes a key, and returns its members, which are nil if it is not given.
func (m members) object(key string) (inner members, err error) {
	value := m.take(key)
	inner = value.members()
	if inner == nil && value.given() {
		return nil, misfit{key, "an object", value}
	}
	return inner, nil
}

// encode returns m as a compact object that opens with the key first, if it has that.
func (m members) encode(first string) json.RawMessage {
	size := 2
	for key, value := range m {
		size += len(key) + len(`"":,`) + len(value)
	}
	keys := slices.Sorted(maps.Keys(m))
	if i := slices.Index(keys, first); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, first)
	}
	out := bytes.NewBuffer(append(make([]byte, 0, size), '{'))
	for i, key := range keys {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(append(quoted(key), ':'))
		_ = json.Compact(out, m[key]) // it is valid
	}
	return append(out.Bytes(), '}')
}

func quoted(text string) view {
	encoded, _ := json.Marshal(text) // a string always marshals
	return encoded
}
