package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Diff names what differs between two runs' settings, among the things that
// affect measurement, as lines like "requests: 64 → 128". Either side may have
// been read back from JSON. Secrets are not compared, so that a key may be rotated.
func Diff(before, after Settings) []string {
	a, errBefore := measured(before)
	b, errAfter := measured(after)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		return []string{"the settings cannot be compared: " + err.Error()}
	}
	return differences("", a, b)
}

// measured returns s as a JSON tree, without what is neutral.
func measured(s Settings) (any, error) {
	if !s.Named() && !s.Given.Servers {
		s.Configs = nil // the default config only repeats other settings
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	tree, err := jsonTree(encoded)
	for field := range reflect.TypeFor[Settings]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); (variable{field}).is("neutral") {
			delete(members(tree), key)
		}
	}
	return tree, err
}

// jsonTree decodes any JSON value. Numbers stay as they were written: a seed has more digits than a float.
func jsonTree(text []byte) (tree any, err error) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	err = d.Decode(&tree)
	return tree, err
}

func differences(path string, a, b any) []string {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	left, right := members(a), members(b)
	if left == nil || right == nil {
		name, isDuration := strings.CutSuffix(path, "_ns")
		return []string{plain.Line(name + ": " + describe(a, isDuration) + " → " + describe(b, isDuration))}
	}
	keys := maps.Clone(left)
	maps.Copy(keys, right)
	var lines []string
	for _, key := range sortedKeys(keys) {
		lines = append(lines, differences(strings.TrimPrefix(path+"."+key, "."), left[key], right[key])...)
	}
	if lines == nil {
		return []string{path + ": the order changed"}
	}
	return lines
}

// members returns the parts of an object, or of a list of objects by their names. Other values have none.
func members(value any) map[string]any {
	if object, ok := value.(map[string]any); ok {
		return object
	}
	list, _ := value.([]any)
	byName := map[string]any{}
	for i, item := range list {
		object, ok := item.(map[string]any)
		if !ok {
			return nil
		}
		name, _ := object["name"].(string)
		byName[cmp.Or(name, strconv.Itoa(i+1))] = object
	}
	if len(byName) == 0 {
		return nil
	}
	return byName
}

func describe(value any, isDuration bool) string {
	switch v := value.(type) {
	case nil:
		return "unset"
	case map[string]any:
		return "set"
	case json.Number:
		if n, err := v.Int64(); isDuration && err == nil {
			return time.Duration(n).String()
		}
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = describe(item, isDuration)
		}
		return strings.Join(items, ",")
	}
	return plain.Clip(fmt.Sprint(value), 200)
}
