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
	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// checkInput fails a reply to another prompt than the one that was meant: a shorter one is cheaper to serve.
func (r *reply) checkInput() error {
	m, server := r.call.mode, &r.call.client.server
	got, want := r.record.InputTokens, r.call.input
	slack := 0
	if !m.useIDs {
		slack = max(2*max(1, r.record.Inputs), want/100)
	}
	switch {
	case r.truncated && (r.record.OutputTokens < r.record.AskedOutput || got+r.record.OutputTokens != server.Context):
		// llama.cpp also says so of a request that fills the context exactly.
		return wire.Fail(record.WrongLength, "the server ran out of context at %d prompt and %d output tokens", got, r.record.OutputTokens)
	case got == 0:
		return nil
	case server.Kind == KindOllama && server.Context > 0 && got >= server.Context*max(1, r.record.Inputs):
		return wire.Fail(record.WrongLength, "the server cut the prompt to its context of %d tokens; raise OLLAMA_CONTEXT_LENGTH", got)
	case server.Kind == KindOllama && got < r.call.least:
		// On its OpenAI route it drops old messages to make room.
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens of at least %d, so it dropped messages; "+
			"raise OLLAMA_CONTEXT_LENGTH", got, r.call.least)
	case want == 0:
		return nil
	case r.call.exactInput && got > want+slack:
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens instead of %d", got, want)
	case r.call.exactInput && got < want-slack, !r.call.exactInput && got < want*3/4-slack:
		return wire.Fail(record.WrongLength, "the server counted only %d of %d prompt tokens: it may have cut the prompt", got, want)
	}
	return nil
}

// leastTokens is a safe lower bound on the length of a prompt of several messages, and otherwise 0. A word is at least a token.
func leastTokens(req workload.Request) int {
	if len(req.Messages) < 2 {
		return 0
	}
	words := 0
	for _, m := range req.Messages {
		words += prompt.Tokens(m.Segments)
		for range strings.FieldsSeq(m.Text) {
			words++
		}
	}
	return words * 9 / 10
}

// checkEnding fails a reply that something other than the model or the asked limit ended, forced or not.
func (r *reply) checkEnding() error {
	rec, context := &r.record, r.call.client.server.Context
	if rec.OutputTokens >= rec.AskedOutput {
		return nil
	}
	switch record.EndingOf(r.finish) {
	case "", record.Natural, record.ToolCall:
	case record.AtLimit:
		if context > 0 && !rec.Estimated && rec.InputTokens+rec.OutputTokens >= context-contextSlack {
			return wire.Fail(record.WrongLength, "the server's context of %d tokens ended the reply at %d of %d tokens, "+
				"after a prompt of %d: shorten the requests, or %s",
				context, rec.OutputTokens, rec.AskedOutput, rec.InputTokens, r.call.client.raiseContext())
		}
	default:
		return wire.Fail(record.ErrorEvent, "the server ended the reply early, with the finish reason %q", r.finish)
	}
	return nil
}

// contextSlack is how far short of its stated context a server may stop: SGLang does by two, also behind a gateway that hides its kind.
const contextSlack = 2

// checkOutput fails a reply that broke a forced length. An event can hold several
// tokens, so where only events were counted, the finish reason has to tell.
func (r *reply) checkOutput() error {
	rec := &r.record
	kept := rec.OutputTokens == rec.AskedOutput || r.call.natural && rec.OutputTokens < rec.AskedOutput
	if kept || !r.call.mode.exactOutput || rec.Estimated && r.finish == "length" {
		return nil
	}
	if r.finish == "length" && rec.OutputTokens < rec.AskedOutput {
		return wire.Fail(record.WrongLength, "%d output tokens instead of the forced %d: the server reached a limit of its own, "+
			"such as its context, its KV cache or a cap on replies; raise that, or shorten the requests", rec.OutputTokens, rec.AskedOutput)
	}
	if r.finish == "stop" { // no probe is long enough to be sure that ignore_eos works
		r.call.client.needsMinTokens.Store(r.call.mode.spareMinTokens)
	}
	return wire.Fail(record.WrongLength, "%d output tokens instead of the forced %d (finish reason %s); "+
		"if this server cannot force lengths, set SLOBENCH_DROP_FIELDS=ignore_eos,min_tokens", rec.OutputTokens, rec.AskedOutput, r.finish)
}

// checkIDs fails a reply whose count contradicts the ids that it streamed, since its time would be shared among the wrong tokens.
// vLLM sends no event, and so no id, for a marker around reasoning or for what its tool parser holds back.
// llama.cpp's own route leaves out the ids of a split character.
func (r *reply) checkIDs() error {
	const markers, reasoningMarkers = 4, 16
	ids, counted := r.seen.ids, r.streamed()
	slack := markers + counted/50
	if r.record.ReasoningBytes > 0 {
		slack += reasoningMarkers
	}
	complete := !r.native && r.seen.events > 0 && ids >= r.seen.events
	if complete && (ids > counted+slack || ids < counted-slack && !r.called) {
		return wire.Fail(record.WrongLength, "the server streamed %d token ids but counted %d output tokens, "+
			"so no time per token can be trusted", ids, counted)
	}
	return nil
}

// checkTimings fails a reply whose timings are wanted, but give no rate or are not about the whole prompt.
func (r *reply) checkTimings() error {
	rec := &r.record
	if r.call.client.options.Need != ServerTimings {
		return nil
	}
	switch status, cause := rec.CheckTimings(); {
	case status != record.OK:
		return wire.Fail(status, "%s", cause)
	case !r.call.shared && rec.ServerPrefillTokens < rec.InputTokens:
		return wire.Fail(record.WrongLength, "the server evaluated only %d of %d prompt tokens and took the rest from its cache",
			rec.ServerPrefillTokens, rec.InputTokens)
	}
	return nil
}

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
	switch {
	case len(r.calls) > 0:
	case c.choice.required && !cut:
		return wire.Fail(record.OffSchema, "the reply calls no tool, though tool_choice demands one")
	case c.schema != nil && !c.choice.required:
		if err := schemas.check(c.schema, r.answer.String(), cut); err != nil {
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

// check holds text to a schema. Text that was cut off need only be the start of some JSON.
func (s *schemas) check(schema json.RawMessage, text string, cut bool) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if cut && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return nil
	} else if err != nil {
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
