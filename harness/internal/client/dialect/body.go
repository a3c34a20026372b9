package dialect

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A requestMode is how requests are put to a server. Probing tries several and keeps one.
type requestMode struct {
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
func (m *requestMode) overhead() int {
	if m.useIDs {
		return m.ids.Overhead
	}
	return m.words.Overhead
}

// body returns the JSON for req, its fields but for the prompt, and the count that the server should give that, or 0 if it is unknown.
func (c *Client) body(m *requestMode, req workload.Request) (body []byte, fields object, input int) {
	synthetic, size := len(req.Messages) > 0, 512
	for _, message := range req.Messages {
		synthetic = synthetic && len(message.Segments) > 0
		size += max(len(message.Text), len(message.Raw)) + 6*prompt.Tokens(message.Segments)
		for _, image := range message.Images {
			size += prompt.ImageSize(image) + 128
		}
	}
	asIDs := m.useIDs && synthetic
	overhead := m.words.Overhead
	if asIDs {
		overhead = m.ids.Overhead
	}

	req.Messages = slices.Clone(req.Messages)
	switch {
	case !m.route.generates() && synthetic:
		for i := range req.Messages {
			input += makeRoom(&req.Messages[i], overhead)
		}
	case len(req.Messages) > 0 && len(req.Messages[0].Segments) > 0:
		if first := makeRoom(&req.Messages[0], overhead); len(req.Messages) == 1 {
			input = first
		}
	case len(req.Messages) > 0 && m.revise == nil && c.needsOpening(m, req):
		const openingWords = 3
		opening := workload.Segment{Seed: cmp.Or(req.CacheScope, c.sequence.Add(1)), Tokens: openingWords}
		req.Messages[0].Text = string(m.words.Append(nil, []workload.Segment{opening})) + "\n" + req.Messages[0].Text
	}

	fields = c.settings(m, &req, synthetic)
	body = fields.append(append(make([]byte, 0, size), '{'))
	if asIDs {
		segments := lo.FlatMap(req.Messages, func(m workload.Message, _ int) []workload.Segment { return m.Segments })
		body = m.ids.Append(append(body, `,"prompt":`...), segments)
	} else {
		body = m.appendPrompt(body, req)
	}
	if len(fields) == 0 { // nothing came before the prompt's comma
		body = slices.Delete(body, 1, 2)
	}
	return append(body, '}'), fields, input
}

// makeRoom shortens a synthetic message by what the server adds to it, and returns what the server should then count.
func makeRoom(message *workload.Message, overhead int) int {
	message.Segments = prompt.Shorten(message.Segments, overhead)
	return overhead + prompt.Tokens(message.Segments)
}

// needsOpening reports whether a real prompt must change each time. Ollama's cache can
// be neither bypassed nor seen, and a hit makes TTFT and its prefill timing meaningless.
func (c *Client) needsOpening(m *requestMode, req workload.Request) bool {
	timed := c.options.Need == ServerTimings && kinds[m.route.owner].hiddenCache || !c.options.Unstreamed && c.traits().hiddenCache
	return timed && m.route.generates() && (!req.Shared || req.CacheScope != 0) && !c.probing
}

// appendPrompt appends the field that holds the prompt, after a comma.
func (m *requestMode) appendPrompt(dst []byte, req workload.Request) []byte {
	if m.route.listKey == "" {
		return m.appendText(append(dst, `,"prompt":`...), req.Messages...)
	}
	return appendList(append(dst, `,"`+m.route.listKey+`":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
		switch {
		case message.Raw == nil && !m.route.generates():
			return m.appendText(dst, message)
		case message.Raw == nil:
			return m.route.appendItem(m, dst, message)
		case m.route.translate == nil || req.Native:
			return append(dst, message.Raw...)
		}
		return append(dst, m.route.translate(gjson.ParseBytes(message.Raw))...)
	})
}

// appendText appends messages as one JSON string. What begins with a space continues what came before.
func (m *requestMode) appendText(dst []byte, messages ...workload.Message) []byte {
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

// settings returns every field but the prompt. It may move messages of req among them.
func (c *Client) settings(m *requestMode, req *workload.Request, synthetic bool) object {
	o := &c.options
	fields := object{}
	if name := c.traits().baseName; name != "" && m.route == completions {
		fields["model"] = encode(name)
	} else if c.model != "" {
		fields["model"] = encode(c.model)
	}
	maps.Copy(fields, m.route.fixed)
	if c.noFallbacks {
		fields[disableFallbacks] = encode(true)
	}
	if m.route.generates() {
		c.addGeneration(fields, m, req.OutputTokens)
	}

	// A synthetic prompt opens with a nonce. llama.cpp would still reuse, and report, the odd token, and any server the tools before it.
	bypass := !req.Shared && (!synthetic || req.Body["tools"] != nil || c.probing || kinds[cmp.Or(m.route.owner, c.server.Kind)].unsalted)
	names := m.fields
	if c.needsMinTokens.Load() {
		names = append(slices.Clip(names), minTokens)
	}
	for _, name := range names {
		if value := optional(name, o, req, bypass); value != nil {
			fields[name] = value
		}
	}
	if endsNaturally(req) {
		delete(fields, ignoreEOS)
		delete(fields, minTokens)
	}
	for _, users := range []object{req.Fields, o.ExtraBody, req.Body} {
		for name, value := range users {
			fields[name] = merged(fields[name], value)
		}
	}
	if adapter, ok := c.adapterIn(fields); ok {
		fields["model"] = encode(adapter.selector())
	}
	dropped := func(name string, _ json.RawMessage) bool { return slices.Contains(o.DropFields, name) }
	maps.DeleteFunc(fields, dropped) // also before it is translated
	if m.route.adapt != nil {
		m.route.adapt(fields, req)
	}
	if m.revise != nil {
		m.revise(fields)
	}
	maps.DeleteFunc(fields, dropped)
	return fields
}

// addGeneration adds the fields of every route that generates text.
func (c *Client) addGeneration(fields object, m *requestMode, limit int) {
	o := &c.options
	fields["stream"] = encode(!o.Unstreamed)
	sampling := object{m.limit: encode(limit)}
	if len(o.Stop) > 0 {
		sampling["stop"] = encode(o.Stop)
	}
	if m.route.nest == "" {
		maps.Copy(fields, sampling)
		return
	}
	sampling[temperature] = encode(o.Temperature)
	if o.Seed != nil {
		sampling[seed] = encode(*o.Seed)
	}
	fields[m.route.nest] = sampling.encode()
}

func endsNaturally(req *workload.Request) bool {
	return EndsNaturally(req.Fields) || EndsNaturally(req.Body)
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
	case name == cachePrompt && bypassCache, name == store:
		return encode(false)
	case name == encodingFormat: // as OpenAI's own client asks
		return encode("base64")
	}
	return nil
}
