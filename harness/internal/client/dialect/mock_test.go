package dialect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ms           = time.Millisecond
	mockTemplate = 7 // tokens that a mock adds to a chat
)

// A mock is a scripted server. Its zero value serves one model correctly on every route; a word is a token.
type mock struct {
	pages   map[string]string                      // bodies by path, beside a default /v1/models
	gate    func(http.ResponseWriter, *query) bool // sees each POST first, and says whether it has answered
	reply   func(http.ResponseWriter, *query)      // answers the POSTs that are no probes
	stopsAt int                                    // the model ends here unless told to ignore EOS; 0 for never

	mu      sync.Mutex
	queries []*query
}

// A query is a POST that a mock received.
type query struct {
	*http.Request
	fields        map[string]json.RawMessage
	text          string // of the prompt
	input, output int
}

func (q *query) has(field string) bool { return q.fields[field] != nil }

func parseQuery(r *http.Request) *query {
	data, _ := io.ReadAll(r.Body)
	var body struct {
		Messages []struct{ Content string }
		Options  struct {
			Limit int `json:"num_predict"`
		}
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		NPredict            int `json:"n_predict"`
	}
	var ids []int
	q := &query{Request: r}
	_, _ = json.Unmarshal(data, &q.fields), json.Unmarshal(data, &body)
	_, _ = json.Unmarshal(q.fields["prompt"], &ids), json.Unmarshal(q.fields["prompt"], &q.text)
	for _, m := range body.Messages {
		q.text, q.input = q.text+m.Content, mockTemplate
	}
	q.input += len(ids) + len(strings.Fields(q.text))
	q.output = cmp.Or(body.MaxCompletionTokens, body.MaxTokens, body.NPredict, body.Options.Limit)
	return q
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		page, ok := m.pages[r.URL.Path]
		if !ok && r.URL.Path == "/v1/models" {
			page = models("someone")["/v1/models"]
		}
		if page == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, page)
		return
	}
	q := parseQuery(r)
	m.mu.Lock()
	m.queries = append(m.queries, q)
	m.mu.Unlock()
	switch {
	case m.gate != nil && m.gate(w, q):
	case m.reply != nil && !strings.HasPrefix(r.Header.Get("X-Request-Id"), "probe-"):
		m.reply(w, q)
	default:
		if m.stopsAt > 0 && !q.has("ignore_eos") {
			q.output = min(q.output, m.stopsAt)
		}
		answer(w, q)
	}
}

func (m *mock) last() *query {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.queries[len(m.queries)-1]
}

// answer replies correctly and at once.
func answer(w http.ResponseWriter, q *query) {
	token, last := sse(word), `{"choices":[{"text":%q,"finish_reason":"length"}],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`
	frame := sse
	switch {
	case q.URL.Path == "/completion":
		token = sse(`{"content":" word","stop":false}`)
		last = `{"content":%q,"stop":true,"stop_type":"limit","tokens_evaluated":%d,"tokens_predicted":%d,` +
			`"timings":{"prompt_n":%[2]d,"prompt_ms":5,"predicted_n":%[3]d,"predicted_ms":9}}`
	case strings.HasPrefix(q.URL.Path, "/api/"):
		token, frame = `{"response":" word"}`+"\n", func(lines ...string) string { return lines[0] + "\n" }
		last = `{"response":%q,"done":true,"done_reason":"length","prompt_eval_count":%d,` +
			`"eval_count":%d,"prompt_eval_duration":5e6,"eval_duration":9e6}`
	}
	if string(q.fields["stream"]) == "true" {
		fmt.Fprint(w, strings.Repeat(token, q.output), frame(fmt.Sprintf(last, "", q.input, q.output)))
	} else {
		fmt.Fprintf(w, last, strings.Repeat(" word", q.output), q.input, q.output)
	}
}

func models(owner string) map[string]string {
	return map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"` + owner + `"}]}`}
}

func ollamaPages() map[string]string {
	return map[string]string{"/api/version": `{"version":"0.24.0"}`, "/api/ps": `{"models":[{"name":"m","context_length":256}]}`}
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func delta(fields string) string {
	return `{"choices":[{"index":0,"delta":{` + fields + `},"finish_reason":null}]}`
}

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func usage(input, output int) string {
	return fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, input, output)
}

const (
	word = `{"choices":[{"index":0,"delta":{"content":" word"},"finish_reason":null}]}`
	done = "[DONE]"
)

// A step is text that is written some time after the request came.
type step struct {
	at   time.Duration
	text string
}

func script(steps ...step) func(http.ResponseWriter, *query) {
	return func(w http.ResponseWriter, q *query) {
		start := time.Now()
		for _, s := range steps {
			select {
			case <-time.After(time.Until(start.Add(s.at))):
			case <-q.Context().Done():
				return
			}
			fmt.Fprint(w, s.text)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func status(code int, body string) func(http.ResponseWriter, *query) {
	return func(w http.ResponseWriter, _ *query) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

// pipes is a listener in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) Close() error   { close(p.closed); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

// served returns o with a network on which every address reaches h.
func served(t testing.TB, h http.Handler, o Options) Options {
	p := pipes{make(chan net.Conn), make(chan struct{})}
	server := &http.Server{Handler: h}
	stopped := make(chan struct{})
	go func() {
		_ = server.Serve(p)
		close(stopped)
	}()
	t.Cleanup(func() {
		server.Close()
		<-stopped
		time.Sleep(ms) // lets the handlers return
	})
	o.URL = cmp.Or(o.URL, "http://server")
	o.Dial = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		p.conns <- far
		return near, nil
	}
	return o
}

func open(t testing.TB, o Options) *Client {
	t.Helper()
	c, err := Open(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func synthetic(seed uint64, input, output int) workload.Request {
	return workload.Request{
		Messages:    []workload.Message{{Role: workload.User, Segments: []workload.Segment{{Seed: seed, Tokens: input}}}},
		InputTokens: input, OutputTokens: output,
	}
}

func send(t testing.TB, c *Client, req workload.Request) record.Request {
	t.Helper()
	return c.Prepare(req, "test", false).Send(t.Context()).Record
}

func requireOK(t testing.TB, r record.Request) {
	t.Helper()
	require.Equal(t, record.OK, r.Status, r.Error)
}
