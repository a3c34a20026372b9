package session_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// A model is a server that, unlike the simulator, has something to say: it decodes greedily from scores that depend on the
// prompt and on the tokens so far, reasons, calls tools and ends by itself. The zero value is sound.
type model struct {
	name   string
	thinks bool
	noise  float64 // the standard deviation of an error in each score
	start  uint64  // fixes those errors

	// How it gives log-probabilities.
	blind, spaceless, hidesMarkers, dynamo bool
	perEvent                               int // tokens, which all get the alternatives of the first

	// How it is broken.
	unparsed, allReasoning, dropsImages, noChat bool
	endsAt                                      int
	onlyChat                                    bool // token is
	token, text                                 func(i int, sound string) string
	vector                                      func(i, batch int) bool // is wrong
}

type object = map[string]any

// A modelToken is one step of a reply.
type modelToken struct {
	part  string // the field that shows it, or empty for a marker
	texts []string
	score []float64
}

func modelWord(n int) string {
	const consonants, vowels = "tnshrdlm", "eaoiu"
	return " " + string([]byte{consonants[n%8], vowels[n/8%5], consonants[n/40%8], vowels[n/320%5]})
}

func hashOf(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// next returns the five likeliest words after a state.
func (m *model) next(state uint64, part string) modelToken {
	draws, luck := rand.New(rand.NewPCG(state, 0)), rand.New(rand.NewPCG(state, m.start+1))
	first, score, scores := draws.IntN(1600), -0.5, map[string]float64{}
	t := modelToken{part: part}
	for i := range 6 {
		word := modelWord(first + 7*i)
		t.texts, scores[word] = append(t.texts, word), score+m.noise*luck.NormFloat64()
		score -= draws.ExpFloat64()
	}
	slices.SortFunc(t.texts, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	t.texts = t.texts[:5]
	for _, word := range t.texts {
		t.score = append(t.score, scores[word])
	}
	return t
}

func (m *model) generate(body gjson.Result, chat bool) (tokens []modelToken, finish string) {
	prompt := body.Get("prompt").Raw + body.Get("messages.#.content").Raw
	state, limit := hashOf(prompt), int(body.Get("max_tokens").Int())
	fixed := func(part, text string) {
		tokens = append(tokens, modelToken{part, []string{text, " no"}, []float64{0, -20}})
	}
	say := func(part string, ends func() bool) {
		for len(tokens) < limit && !ends() {
			t := m.next(state, part)
			if m.token != nil && (chat || !m.onlyChat) {
				t.texts[0] = m.token(len(tokens), t.texts[0])
			}
			tokens, state = append(tokens, t), state*10007+hashOf(t.texts[0])
		}
	}
	if chat && m.thinks {
		fixed("", "<think>")
		say("reasoning", func() bool { return len(tokens) > 10 && state%16 == 0 })
		fixed("", "</think>")
	}
	finish = "stop"
	if body.Get("tools").Exists() && (strings.Contains(prompt, "ferry") || body.Get("tool_choice").Str == "required") {
		fixed("", "<tool_call>")
		fixed("tool_calls", `{"to":"`)
		end := len(tokens) + 3
		say("tool_calls", func() bool { return len(tokens) == end })
		fixed("tool_calls", `"}`)
		finish = "tool_calls"
	} else {
		forced := body.Get("ignore_eos").Bool()
		say("content", func() bool {
			return !forced && (len(tokens) > 100 && state%200 == 0 || m.endsAt > 0 && len(tokens) >= m.endsAt)
		})
	}
	if len(tokens) >= limit {
		return tokens[:limit], "length"
	}
	if m.unparsed {
		finish = "stop"
	}
	return tokens, finish
}

// choice returns the choice of an event that holds some tokens, after so many others.
func (m *model) choice(tokens []modelToken, from int, chat, scored bool) object {
	parts := map[string]string{}
	var listed []object
	for i, t := range tokens {
		text, part := t.texts[0], t.part
		if m.text != nil {
			text = m.text(from+i, text)
		}
		switch {
		case m.unparsed:
			part = "content"
		case m.allReasoning && chat && part != "":
			part = "reasoning"
		}
		parts[part] += text
		spell := func(text string) string {
			return map[bool]string{false: text, true: strings.TrimPrefix(text, " ")}[m.spaceless]
		}
		var top []object
		for k, other := range tokens[0].texts {
			top = append(top, object{"token": spell(other), "logprob": tokens[0].score[k]})
		}
		if part != "" || !m.hidesMarkers {
			listed = append(listed, object{"token": spell(t.texts[0]), "logprob": t.score[0], "top_logprobs": top})
		}
	}
	choice := object{"text": parts["content"]}
	if chat {
		delta := object{"content": parts["content"], "reasoning": parts["reasoning"]}
		if arguments := parts["tool_calls"]; arguments != "" {
			delta["tool_calls"] = []object{{"index": 0, "id": rand.Int(), "function": object{"name": "timetable", "arguments": arguments}}}
		}
		choice = object{"delta": delta}
	}
	switch {
	case !scored || m.blind:
	case m.dynamo && !chat:
		t := listed[0]
		choice["logprobs"] = object{"tokens": []any{t["token"]}, "token_logprobs": []any{t["logprob"]}, "top_logprobs": []any{t["top_logprobs"]}}
	default:
		choice["logprobs"] = object{"content": listed}
	}
	return choice
}

func (m *model) promptTokens(body gjson.Result) int {
	if prompt := body.Get("prompt"); prompt.IsArray() {
		return len(prompt.Array())
	}
	text := body.Get("prompt").Raw + body.Get("messages.#.content").Raw + body.Get("input").Raw
	if m.dropsImages {
		return 1 + strings.Count(text, " ")
	}
	return 1 + strings.Count(text, " ") + 1000*strings.Count(text, "data:image")
}

func (m *model) embed(body gjson.Result) (data []object) {
	inputs := body.Get("input").Array()
	for i, input := range inputs {
		draws, vector := rand.New(rand.NewPCG(hashOf(input.Str), 0)), make([]float32, 8)
		if m.vector != nil && m.vector(i, len(inputs)) {
			draws.Uint64()
		}
		for k := range vector {
			vector[k] = float32(draws.NormFloat64())
		}
		data = append(data, object{"index": i, "embedding": vector})
	}
	return data
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	body, chat := gjson.ParseBytes(data), r.URL.Path == "/v1/chat/completions"
	send := func(event object) {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	usage := object{"prompt_tokens": m.promptTokens(body)}
	switch {
	case r.URL.Path == "/v1/models":
		fmt.Fprintf(w, `{"data":[{"id":%q}]}`, cmp.Or(m.name, "m"))
	case r.URL.Path == "/v1/embeddings":
		time.Sleep(50 * ms)
		_ = json.NewEncoder(w).Encode(object{"data": m.embed(body), "usage": usage})
	case chat && !m.noChat || r.URL.Path == "/v1/completions":
		tokens, finish := m.generate(body, chat)
		time.Sleep(50 * ms)
		size, measured := cmp.Or(m.perEvent, 1), !strings.HasPrefix(r.Header.Get("X-Request-Id"), "outputs-")
		for from := 0; from < len(tokens); from += size {
			send(object{"choices": []object{m.choice(tokens[from:min(from+size, len(tokens))], from, chat, body.Get("logprobs").Exists())}})
			if measured {
				_ = http.NewResponseController(w).Flush()
				time.Sleep(10 * ms)
			}
		}
		usage["completion_tokens"] = len(tokens)
		send(object{"choices": []object{{"finish_reason": finish}}, "usage": usage})
	default:
		http.NotFound(w, r)
	}
}

// pipes is a listener in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error   { p.close(); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// handle has two handlers answer in place of the simulators.
func (r *rig) handle(base, next http.Handler) {
	p := pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() { close(p.closed) })
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		map[bool]http.Handler{true: base, false: next}[strings.HasSuffix(baselineURL, req.Host)].ServeHTTP(w, req)
	})}
	go func() { _ = server.Serve(p) }()
	r.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Minute) // lets the handlers return
	})
	r.dial = func(string) net.Conn {
		near, far := net.Pipe()
		p.conns <- far
		return near
	}
}
