package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// A tool is a definition in the form of any route.
type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	InputSchema json.RawMessage `json:"input_schema"` // their name on /v1/messages
	Function    *tool           `json:"function"`     // the chat route has all but the type in here
}

func (t tool) function() *tool { return cmp.Or(t.Function, &t) }

func (t tool) parameters() json.RawMessage {
	if t.InputSchema != nil {
		return t.InputSchema
	}
	return t.function().Parameters
}

// A toolChoice is a word, such as "required", or an object that is laid out like a tool.
type toolChoice struct {
	word string
	tool
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &c.word)
	}
	return json.Unmarshal(data, &c.tool)
}

// A format asks for text or for JSON.
type format struct {
	Type       string          `json:"type"`
	Schema     json.RawMessage `json:"schema"`
	JSONSchema struct {
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"` // its place on the chat route
}

type formatted struct {
	Format format `json:"format"`
}

// settleForm decides between text, JSON and a tool call. The model calls a tool only if it must: the one named, or else the first.
func (j *job) settleForm(mustCall bool, name string, f format) *apiError {
	source := f.Schema
	switch {
	case mustCall:
		i := slices.IndexFunc(j.Tools, func(t tool) bool { return name == "" || t.function().Name == name })
		if i < 0 {
			return badRequest("tool_choice asks for a tool that is not in tools.")
		}
		j.tool, source = j.Tools[i].function().Name, j.Tools[i].parameters()
	case f.Type == "json_schema" && source == nil:
		return badRequest("The format json_schema has no schema.")
	case f.Type != "json_schema" && f.Type != "json_object":
		return nil
	}
	j.schema = &schema{gjson.ParseBytes(source)}
	return nil
}
