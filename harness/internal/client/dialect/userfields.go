package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// essential are the fields on which the measurement depends.
var essential = []string{"prompt", "messages", "input", "documents", "stream"}

// multipliers are the fields that ask for several replies to one request.
var multipliers = []string{"n", "best_of", "n_cmpl"}

// CheckBody refuses a user's body fields if one can be neither replaced nor sent. Its error is [ErrBadInput].
func CheckBody(body map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(body)) {
		switch {
		case slices.Contains(essential, name):
			return badInput(fmt.Sprintf("the body field %q can be neither replaced nor dropped: the measurement depends on it", name))
		case !json.Valid(body[name]):
			return badInput(fmt.Sprintf("the extra body field %q is not valid JSON", name))
		case slices.Contains(multipliers, name) && given(gjson.ParseBytes(body[name])) && string(bytes.TrimSpace(body[name])) != "1":
			return badInput(fmt.Sprintf("the body field %q must be 1: the tokens of several replies would be counted, "+
				"and the time of one; raise the rate or the concurrency instead", name))
		}
	}
	return nil
}

// check refuses options from which no body can be built.
func (o Options) check() error {
	if _, err := json.Marshal(o.Temperature); err != nil {
		return fmt.Errorf("the temperature %v is not a number", o.Temperature)
	}
	for _, name := range o.DropFields {
		if slices.Contains(essential, name) {
			return CheckBody(object{name: nil})
		}
	}
	return CheckBody(o.ExtraBody)
}

// endings are the fields by which servers let a stop sequence, a grammar or a tool call end a reply.
var endings = []string{
	"stop", "stop_token_ids", "stop_regex", "json_schema", "grammar", "regex", "ebnf", "format", "structured_outputs",
	"structural_tag", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "functions", "stop_sequences", "options.stop",
}

// EndsNaturally reports whether a user's body fields decide how a reply ends, so that its length cannot be forced.
func EndsNaturally(body map[string]json.RawMessage) bool {
	fields := object(body)
	format := fields.get("response_format")
	return slices.ContainsFunc(endings, func(path string) bool { return given(fields.get(path)) }) ||
		len(format.Map()) > 0 && format.Get("type").Str != "text" ||
		schemaIn(fields) != nil ||
		given(fields.get("tools")) && choiceOf(fields).mode != noTool ||
		fields.get(ignoreEOS).Type == gjson.False
}

// limitIn returns the token limit that a user's body fields set under any of its names, or 0.
func limitIn(body object) (limit int) {
	for _, r := range routes {
		for _, name := range r.limits {
			limit = cmp.Or(count(body.get(strings.TrimPrefix(r.nest+"."+name, "."))), limit) // anything else is the server's to refuse
		}
	}
	return limit
}
