package sim_test

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/harness/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ms          = time.Millisecond
	completions = "/v1/completions"
	chat        = "/v1/chat/completions"
	llama       = "/completion"
)

// A client talks to a server in a bubble, and times it from the bubble's start.
type client struct {
	*sim.Server
	t     *testing.T
	http  *http.Client
	start time.Time
}

func simulate(t *testing.T, cfg sim.Config, test func(t *testing.T, c *client)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server, err := sim.StartInMemory(cfg)
		require.NoError(t, err)
		defer func() { assert.NoError(t, server.Close()) }()
		test(t, &client{server, t, &http.Client{Transport: &http.Transport{DialContext: server.Dial}}, time.Now()})
	})
}

// A call is a POST if it has a body, by default to /v1/completions.
type call struct {
	path, body, id, key string
	after, patience     time.Duration
}

type reply struct {
	status int
	body   string
	tokens []time.Duration // when each line with output came
	err    error
}

func (c *client) do(k call) (r reply) {
	time.Sleep(k.after)
	ctx, cancel := context.WithTimeout(c.t.Context(), cmp.Or(k.patience, time.Hour))
	defer cancel()
	method := http.MethodGet
	if k.body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+cmp.Or(k.path, completions), strings.NewReader(k.body))
	if err != nil {
		return reply{err: err}
	}
	req.Header.Set("X-Request-Id", k.id)
	req.Header.Set("Authorization", "Bearer "+k.key)
	resp, err := c.http.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	r.status = resp.StatusCode
	for lines := bufio.NewReader(resp.Body); r.err == nil; {
		var line string
		line, r.err = lines.ReadString('\n')
		r.body += line
		if strings.Contains(line, `" word`) {
			r.tokens = append(r.tokens, time.Since(c.start))
		}
	}
	if errors.Is(r.err, io.EOF) {
		r.err = nil
	}
	return r
}

// together makes calls at once, and gives each its index as its id.
func (c *client) together(calls ...call) []reply {
	replies, done := make([]reply, len(calls)), make(chan struct{})
	for i, k := range calls {
		k.id = strconv.Itoa(i)
		go func() {
			replies[i] = c.do(k)
			done <- struct{}{}
		}()
	}
	for range calls {
		<-done
	}
	synctest.Wait()
	return replies
}

func (c *client) entry(id int) sim.Entry {
	for _, e := range c.Log() {
		if e.RequestID == strconv.Itoa(id) {
			return e
		}
	}
	require.FailNow(c.t, "not in the log", "request %d", id)
	return sim.Entry{}
}

// ask returns the body of a streamed request, whose prompt is one word repeated.
func ask(word string, in, out int, fields ...string) string {
	return fmt.Sprintf(`{"prompt":%q,"max_tokens":%d,"stream":true%s}`,
		strings.Repeat(word+" ", in), out, strings.Join(append([]string{""}, fields...), ","))
}

func millis(values ...int) (d []time.Duration) {
	for _, v := range values {
		d = append(d, time.Duration(v)*ms)
	}
	return d
}

func drain(t *testing.T, r io.Reader) {
	t.Helper()
	_, err := io.Copy(io.Discard, r)
	require.NoError(t, err)
}
