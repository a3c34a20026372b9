package settings

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Diff names what differs between two runs' settings, among the things that
// affect measurement, as lines like "requests: 64 → 128". Either side may have
// been read back from JSON. Secrets are not compared, so that a key may be rotated.
func Diff(before, after Settings) []string {
	a, errBefore := json.Marshal(before.measured())
	b, errAfter := json.Marshal(after.measured())
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return []string{"the settings cannot be compared: " + err.Error()}
	}
	sorted := func(text []byte) gjson.Result { return gjson.GetBytes(text, `@pretty:{"sortKeys":true}|@ugly`) }
	return differences("", sorted(a), sorted(b))
}

// measured returns s without what is neutral.
func (s Settings) measured() Settings {
	if !s.Named() && !s.Given.Servers {
		s.Configs = nil // the default config only repeats other settings
	}
	s.Configs = plain.Each(s.Configs, func(c Config) Config {
		c.Replicas = nil // they only tell of the server, and a rollout moves them
		return c
	})
	for field, value := range reflect.ValueOf(&s).Elem().Fields() {
		if (variable{field}).is("neutral") {
			value.SetZero()
		}
	}
	return s
}

func differences(path string, a, b gjson.Result) (lines []string) {
	if a.Raw == b.Raw || a.Type == gjson.Null && b.Type == gjson.Null {
		return nil
	}
	left, right := members(a), members(b)
	if left == nil || right == nil {
		name, isDuration := strings.CutSuffix(path, "_ns")
		return []string{plain.Line(name + ": " + describe(a, isDuration) + " → " + describe(b, isDuration))}
	}
	keys := maps.Clone(left)
	maps.Copy(keys, right)
	for _, key := range sortedKeys(keys) {
		lines = append(lines, differences(strings.TrimPrefix(path+"."+key, "."), left[key], right[key])...)
	}
	if lines == nil {
		return []string{path + ": the order changed"}
	}
	return lines
}

// members returns the parts of an object, or of a list of objects by their names. Other values have none.
func members(value gjson.Result) map[string]gjson.Result {
	if value.IsObject() {
		return value.Map()
	}
	if !value.IsArray() || !value.Get("0").IsObject() {
		return nil
	}
	byName := map[string]gjson.Result{}
	for i, item := range value.Array() {
		byName[cmp.Or(item.Get("name").Str, strconv.Itoa(i+1))] = item
	}
	return byName
}

func describe(value gjson.Result, isDuration bool) string {
	switch {
	case value.Type == gjson.Null:
		return "unset"
	case value.IsObject():
		return "set"
	case value.Type == gjson.Number && isDuration:
		return time.Duration(value.Int()).String()
	case value.Type == gjson.String:
		return plain.Clip(value.Str, 200)
	case value.IsArray():
		return strings.Join(plain.Each(value.Array(), func(item gjson.Result) string { return describe(item, isDuration) }), ",")
	}
	return value.Raw
}
