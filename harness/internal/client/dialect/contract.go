package dialect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A contract is what a request demands of the shape of its reply, in the words of any route.
type contract struct {
	schema json.RawMessage // of the answer; nil for any text
	tools  gjson.Result
	choice choice
}

// A choice is what tool_choice demands. The zero one allows any reply.
type choice struct {
	none, required bool
	name           string // of the one tool that must be called
}

// contractOf returns nil for a request that demands nothing.
func contractOf(fields object) *contract {
	c := contract{schema: schemaIn(fields)}
	for _, name := range []string{"tools", "functions"} {
		if tools := fields.get(name); given(tools) {
			c.tools, c.choice = tools, choiceOf(fields)
		}
	}
	if c.schema == nil && !c.tools.Exists() {
		return nil
	}
	return &c
}

var anyObject = json.RawMessage(`{"type":"object"}`)

// schemaIn returns the JSON schema that fields give for the answer, or nil.
func schemaIn(fields object) json.RawMessage {
	for _, path := range []string{"response_format", "text.format", "output_config.format", "output_format"} {
		if schema := formatSchema(fields.get(path)); schema != nil {
			return schema
		}
	}
	for _, path := range []string{"json_schema", "guided_json", "structured_outputs.json", "format"} {
		switch schema := fields.get(path); {
		case schema.Str == "json": // Ollama's
			return anyObject
		case schema.IsObject(), members([]byte(schema.Str)) != nil:
			return []byte(schema.String())
		}
	}
	return nil
}

// formatSchema returns the schema of a response_format or its like, or nil if that does not ask for JSON.
func formatSchema(format gjson.Result) json.RawMessage {
	if kind := format.Get("type").Str; kind != "json_schema" && kind != "json_object" {
		return nil
	}
	return firstGiven(anyObject, format.Get("json_schema.schema"), format.Get("schema"))
}

func choiceOf(fields object) choice {
	value := fields.get("tool_choice")
	if f := value.Get("function"); f.IsObject() {
		return choice{required: true, name: f.Get("name").Str}
	}
	switch value.Str + value.Get("type").Str {
	case "none":
		return choice{none: true}
	case "required", "any", "tool", "function":
		return choice{required: true, name: value.Get("name").Str}
	}
	return choice{}
}

// A toolCall is one of a reply's, gathered from its parts.
type toolCall struct {
	index     int
	name      string
	arguments []byte
}

// gather adds a part to the call that it continues. Some servers repeat the name in every part, or give every call the same index.
func gather(calls []toolCall, part event.CallPart) []toolCall {
	name, i := part.Name.String(), len(calls)-1
	for i >= 0 && calls[i].index != part.Index {
		i--
	}
	named := i >= 0 && name != "" && calls[i].name != ""
	if i < 0 || part.Opens || named && (name != calls[i].name || part.Arguments != nil && json.Valid(calls[i].arguments)) {
		calls, i = append(calls, toolCall{index: part.Index}), len(calls)
	}
	if name != "" {
		calls[i].name = name
	}
	calls[i].arguments = append(calls[i].arguments, part.ArgumentsText()...)
	return calls
}

// checkContract fails a reply that breaks the schema or the tools of its request.
// One that the token limit cut off is held only to what it got to say.
func (r *reply) checkContract() error {
	c := r.call.contract
	if c == nil {
		return nil
	}
	cut := r.finish == "length" || r.record.OutputTokens >= r.record.AskedOutput
	schemas := r.call.client.schemas
	for _, call := range r.calls {
		if err := c.checkCall(call, cut, schemas); err != nil {
			return wire.Fail(record.OffSchema, "the call of the tool %q %w", call.name, err)
		}
	}
	answer := r.answer.String()
	blank, reasoned := strings.TrimSpace(answer) == "", r.record.ReasoningBytes > 0 || r.usage.ReasoningTokens > 0
	switch {
	case len(r.calls) > 0, cut && reasoned && blank && !padded(answer):
	case c.choice.required:
		return wire.Fail(record.OffSchema, "the reply calls no tool, though tool_choice demands one")
	case c.schema != nil:
		if err := schemas.check(c.schema, answer, cut && !blank); err != nil {
			return wire.Fail(record.OffSchema, "the reply %w", err)
		}
	}
	return nil
}

func (c *contract) checkCall(call toolCall, cut bool, schemas *schemas) error {
	named := func(name string) bool {
		return name == call.name || cut && len(call.arguments) == 0 && strings.HasPrefix(name, call.name)
	}
	switch {
	case c.choice.none:
		return errors.New("was made although tool_choice is none")
	case c.choice.name != "" && !named(c.choice.name):
		return fmt.Errorf("was made although tool_choice names %q", c.choice.name)
	}
	for _, f := range c.tools.Array() {
		if inner := f.Get("function"); inner.IsObject() {
			f = inner
		}
		if !named(f.Get("name").Str) {
			continue
		}
		if !f.Get("parameters").Exists() && !f.Get("input_schema").Exists() { // it may take free text
			return nil
		}
		if len(call.arguments) == 0 && !cut {
			call.arguments = []byte("{}")
		}
		return schemas.check(schemaOf(f), string(call.arguments), cut)
	}
	return errors.New("names none of the request's tools")
}

// schemas keeps compiled schemas for the requests that repeat them.
type schemas struct {
	mu       sync.Mutex
	compiled map[string]*jsonschema.Schema // nil for one that cannot be compiled
	unusable error                         // why the first such could not
}

// padded reports whether text ends in more blanks than any indentation explains, as when a grammar leaves a model nothing else.
func padded(text string) bool {
	const few, many = 4, 64
	return len(text)-len(strings.TrimRight(text, " \t\r\n")) > min(many, max(few, len(text)/2))
}

// openings holds how the JSON of each type begins.
var openings = map[string]string{"object": "{", "array": "[", "string": `"`}

// check holds text to a schema. Text that was cut off need only be the start of some JSON of its type.
func (s *schemas) check(schema json.RawMessage, text string, cut bool) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	unfinished := cut && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
	begun, kind := strings.TrimSpace(text), gjson.GetBytes(schema, "type").Str
	switch {
	case unfinished && padded(text):
		return fmt.Errorf("runs on in blanks up to the token limit: %.200s", begun)
	case unfinished && begun != "" && !strings.HasPrefix(begun, openings[kind]):
		return fmt.Errorf("is no JSON %s: %.200s", kind, begun)
	case unfinished:
		return nil
	case err != nil:
		return fmt.Errorf("is not JSON (%w): %.200s", err, text)
	}
	compiled := s.compile(schema)
	if compiled == nil {
		return nil
	}
	if err := compiled.Validate(value); err != nil {
		_, causes, _ := strings.Cut(err.Error(), "\n") // the first line only names the schema
		return fmt.Errorf("breaks its schema: %s", strings.TrimPrefix(causes, "- "))
	}
	return nil
}

func (s *schemas) compile(schema json.RawMessage) *jsonschema.Schema {
	const mostKept, name = 1024, "urn:request"
	s.mu.Lock()
	defer s.mu.Unlock()
	compiled, known := s.compiled[string(schema)]
	if known {
		return compiled
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref opens no file and no address
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(schema)))
	if err == nil {
		err = compiler.AddResource(name, document)
	}
	if err == nil {
		compiled, err = compiler.Compile(name)
	}
	if s.unusable == nil {
		s.unusable = err
	}
	if len(s.compiled) == 0 || len(s.compiled) == mostKept {
		s.compiled = map[string]*jsonschema.Schema{}
	}
	s.compiled[string(schema)] = compiled
	return compiled
}

func (s *schemas) fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unusable
}
