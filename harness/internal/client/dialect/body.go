package dialect

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// manner is how requests are put to a server. Probing tries several and keeps one.
type manner struct {
	route  *route
	target *wire.Target
	limit  string   // the name of the token limit
	fields []string // the optional fields that are sent
	useIDs bool
	ids    prompt.IDs
	words  prompt.Words

	exactInput  bool // the server's count of a synthetic prompt can be foretold
	miscounts   bool // it gives every prompt the same count, which is therefore ignored
	exactOutput bool

	spareMinTokens  bool // min_tokens is not among the fields, because nothing has called for it
	overcountsCache bool // it reports unseen prompts as cached, so that count is ignored

	revise func(fields object) // if set, has the last word on a body but for the dropped fields, and the prompt is sent unchanged
}

// overhead returns the tokens that the server adds to a synthetic prompt.
func (m *manner) overhead() int {
	if m.useIDs {
		return m.ids.Overhead
	}
	return m.words.Overhead
}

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

// body returns the JSON for req and the count that the server should give its prompt, or 0 if that is unknown.
func (c *Client) body(m *manner, req workload.Request) (body []byte, input int) {
	synthetic, size := len(req.Messages) > 0, 512
	for _, message := range req.Messages {
		synthetic = synthetic && len(message.Segments) > 0
		size += len(message.Text) + 6*prompt.Tokens(message.Segments)
	}
	asIDs := m.useIDs && synthetic

	messages := slices.Clone(req.Messages)
	if len(messages) > 0 && len(messages[0].Segments) > 0 {
		overhead := m.words.Overhead
		if asIDs {
			overhead = m.ids.Overhead
		}
		messages[0].Segments = prompt.Shorten(messages[0].Segments, overhead)
		if len(messages) == 1 {
			input = overhead + prompt.Tokens(messages[0].Segments)
		}
	} else if len(messages) > 0 && m.revise == nil && c.needsOpening(m, req) {
		const openingWords = 3
		opening := workload.Segment{Seed: cmp.Or(req.CacheScope, c.sequence.Add(1)), Tokens: openingWords}
		messages[0].Text = string(m.words.Append(nil, []workload.Segment{opening})) + "\n" + messages[0].Text
	}

	body = c.settings(m, req, synthetic).append(append(make([]byte, 0, size), '{'))
	switch {
	case asIDs:
		var segments []workload.Segment
		for _, message := range messages {
			segments = append(segments, message.Segments...)
		}
		body = m.ids.Append(append(body, `,"prompt":`...), segments)
	case m.route.takesMessages:
		body = m.appendMessages(append(body, `,"messages":`...), messages)
	default:
		body = m.appendText(append(body, `,"prompt":`...), messages...)
	}
	return append(body, '}'), input
}

// needsOpening reports whether a real prompt must change each time. Ollama's cache can
// be neither bypassed nor seen, and a hit makes TTFT and its prefill timing meaningless.
func (c *Client) needsOpening(m *manner, req workload.Request) bool {
	timed := c.options.Need == ServerTimings && m.route.owner == KindOllama || !c.options.Unstreamed && c.server.Kind == KindOllama
	return timed && (!req.Shared || req.CacheScope != 0) && !c.probing
}

func (m *manner) appendMessages(dst []byte, messages []workload.Message) []byte {
	dst = append(dst, '[')
	for i, message := range messages {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(dst, `{"role":`...), encode(message.Role)...)
		dst = append(m.appendText(append(dst, `,"content":`...), message), '}')
	}
	return append(dst, ']')
}

// appendText appends messages as one JSON string. What begins with a space continues what came before.
func (m *manner) appendText(dst []byte, messages ...workload.Message) []byte {
	dst = append(dst, '"')
	for i, message := range messages {
		if i > 0 && message.Text != "" && !strings.HasPrefix(message.Text, " ") {
			dst = append(dst, `\n\n`...)
		}
		quoted := encode(message.Text)
		dst = m.words.Append(append(dst, quoted[1:len(quoted)-1]...), message.Segments)
	}
	return append(dst, '"')
}

// settings returns every field but the prompt.
func (c *Client) settings(m *manner, req workload.Request, synthetic bool) object {
	o := &c.options
	fields := object{"stream": encode(!o.Unstreamed)}
	if c.server.Kind == KindTGI && m.route == completions {
		fields["model"] = encode("tgi") // any other name is taken for an adapter's
	} else if c.model != "" {
		fields["model"] = encode(c.model)
	}
	maps.Copy(fields, m.route.fixed)
	sampling := object{m.limit: encode(req.OutputTokens)}
	if len(o.Stop) > 0 {
		sampling["stop"] = encode(o.Stop)
	}
	if m.route.nest == "" {
		maps.Copy(fields, sampling)
	} else {
		if sampling[temperature] = encode(o.Temperature); o.Seed != nil {
			sampling[seed] = encode(*o.Seed)
		}
		fields[m.route.nest] = sampling.encode()
	}

	// A synthetic prompt opens with a nonce. llama.cpp would still reuse, and report, the odd token.
	bypass := !req.Shared && (!synthetic || c.probing || cmp.Or(m.route.owner, c.server.Kind) == KindLlamaCpp)
	names := m.fields
	if c.needsMinTokens.Load() {
		names = append(slices.Clip(names), minTokens)
	}
	for _, name := range names {
		if value := optional(name, o, &req, bypass); value != nil {
			fields[name] = value
		}
	}
	if EndsNaturally(req.Body) {
		delete(fields, ignoreEOS)
		delete(fields, minTokens)
	}
	for _, users := range []object{o.ExtraBody, req.Body} {
		for name, value := range users {
			fields[name] = merged(fields[name], value)
		}
	}
	if m.revise != nil {
		m.revise(fields)
	}
	for _, name := range o.DropFields {
		delete(fields, name)
	}
	return fields
}

// optional returns the value of an optional field, or nil where this request has no use for it.
func optional(name string, o *Options, req *workload.Request, bypassCache bool) json.RawMessage {
	switch {
	case name == temperature:
		return encode(o.Temperature)
	case name == seed:
		return encode(*o.Seed)
	case name == ignoreEOS, name == returnTokenIDs:
		return encode(true)
	case name == minTokens:
		return encode(req.OutputTokens)
	case name == streamOptions:
		return json.RawMessage(`{"include_usage":true}`)
	case name == cacheSalt && (bypassCache || req.CacheScope != 0):
		return encode(strconv.FormatUint(cmp.Or(req.CacheScope, rand.Uint64()), 36))
	case name == cachePrompt && bypassCache:
		return encode(false)
	}
	return nil
}
