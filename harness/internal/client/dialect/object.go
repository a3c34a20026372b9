package dialect

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// object is a JSON object whose values are already encoded.
type object map[string]json.RawMessage

// encode returns the JSON of a string, a finite number or a list of strings.
func encode[T string | int | int64 | float64 | bool | []string](v T) json.RawMessage {
	data, _ := json.Marshal(v) // Options.check has refused what would fail
	return data
}

// append appends o's members in the order of their names, with a comma before each but the first.
func (o object) append(dst []byte) []byte {
	for i, name := range slices.Sorted(maps.Keys(o)) {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(append(dst, encode(name)...), ':'), o[name]...)
	}
	return dst
}

func (o object) encode() json.RawMessage { return append(o.append([]byte("{")), '}') }

// take removes a member and returns it, or nil.
func (o object) take(name string) json.RawMessage {
	value := o[name]
	delete(o, name)
	return value
}

// move renames the members that go by other names.
func (o object) move(name string, others ...string) {
	for _, other := range others {
		o.set(name, o.take(other))
	}
}

// set sets a member, unless the value is nil. A path of two names, joined by a point, is that of an inner object's member.
func (o object) set(path string, value json.RawMessage) {
	if outer, name, nested := strings.Cut(path, "."); nested && value != nil {
		o[outer] = merged(o[outer], object{name: value}.encode())
	} else if value != nil {
		o[path] = value
	}
}

// merged returns the user's value, except that an object adds to an object: options.num_ctx must not remove the token limit.
func merged(own, users json.RawMessage) json.RawMessage {
	both := members(own)
	if both == nil || json.Unmarshal(users, &both) != nil || both == nil {
		return users
	}
	return both.encode()
}

// appendList appends items as a JSON array.
func appendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ']')
}

func list(values []json.RawMessage) json.RawMessage {
	return appendList(nil, values, func(dst []byte, value json.RawMessage) []byte { return append(dst, value...) })
}

// asList returns a list as it is, any other value as a list of one, and nil for a value that is not given.
func asList(raw json.RawMessage) json.RawMessage {
	if value := gjson.ParseBytes(raw); given(value) && !value.IsArray() {
		return list([]json.RawMessage{rawOf(value)})
	}
	return firstGiven(nil, gjson.ParseBytes(raw))
}

// get returns the value at a path of names that are joined by points.
func (o object) get(path string) gjson.Result {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		return gjson.GetBytes(o[name], rest)
	}
	return gjson.ParseBytes(o[name])
}

// given reports whether a value is there, and is neither null nor an empty string or list.
func given(value gjson.Result) bool {
	return value.Type != gjson.Null && value.Raw != `""` && (!value.IsArray() || value.Get("0").Exists())
}

// firstGiven returns the first of some values that is given, or else the fallback.
func firstGiven(fallback json.RawMessage, values ...gjson.Result) json.RawMessage {
	if i := slices.IndexFunc(values, given); i >= 0 {
		return rawOf(values[i])
	}
	return fallback
}

// count returns a whole number above 0, and 0 for anything else.
func count(value gjson.Result) int {
	n, _ := strconv.Atoi(value.Raw)
	return max(0, n)
}

func rawOf(value gjson.Result) json.RawMessage { return json.RawMessage(value.Raw) }

// members returns an object for editing, or nil if the value is none.
func members(value json.RawMessage) (o object) {
	_ = json.Unmarshal(value, &o)
	return o
}
