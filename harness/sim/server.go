// Package sim is a simulated LLM inference server, for tests and for trying
// slobench without a GPU. It is to those servers what net/http/httptest is to
// web servers.
//
// It runs no model. By default it keeps the timetable of a continuous batching
// engine, so latency bends with load as a real server's does; with fixed
// timing its capacity is known exactly. It can inject faults, and it logs what
// really happened, for comparison with what a client measured.
//
// It serves these routes, as vLLM spells them:
//
//	POST /v1/completions, /v1/chat/completions, /v1/embeddings, /v1/rerank, /tokenize
//	GET  /v1/models, /version, /health, /metrics
//
// and POST /v1/responses as OpenAI does, /v1/messages as Anthropic does and
// /completion as llama.cpp does. Like vLLM, it takes no ignore_eos on /v1/messages,
// and no min_tokens there or on /v1/responses.
//
// A word of text is one token, and an image 256. The chat template adds three tokens
// a message and two more; tools count as one more message. By default each output
// token is an event of its own. A request body may have 32 MiB.
//
// A reply is one word repeated, unless the request forces a tool call or asks for
// JSON. It is then a small value that fits the schema, at up to four characters a token, and
// ends with that value whatever ignore_eos says. Only the schema's types, properties, items,
// minItems, minLength, minimum, maximum, const, enum, anyOf, oneOf and $ref are heeded.
//
// A batch to embed or to rank is one sequence that ends with its prefill.
// Its vectors and scores depend on nothing but the tokens and the adapter.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/simconfig"
)

// Config describes a simulated server. The zero value is a fast batching engine. See [simconfig.Config] for its fields.
type Config = simconfig.Config

func adapters(c Config) []string {
	return strings.FieldsFunc(c.Adapter, func(r rune) bool { return r == ',' })
}

func withDefaults(c Config) Config {
	c.Model = cmp.Or(c.Model, "sim")
	c.Context = cmp.Or(c.Context, min(131072, cmp.Or(c.KVTokens, simconfig.MaxCount)))
	c.StepTime = cmp.Or(c.StepTime, 2*time.Millisecond)
	c.PrefillTime = cmp.Or(c.PrefillTime, 5*time.Microsecond)
	c.DecodeTime = cmp.Or(c.DecodeTime, 30*time.Microsecond)
	c.MaxSeqs = cmp.Or(c.MaxSeqs, 64)
	c.MaxBatchedTokens = cmp.Or(c.MaxBatchedTokens, 8192)
	c.PrefixCacheTokens = cmp.Or(c.PrefixCacheTokens, 1<<20)
	c.Faults = slices.Clone(c.Faults)
	return c
}

// Server is a running simulator. It must be closed.
type Server struct {
	// URL is the base URL, such as "http://127.0.0.1:43210", without "/v1".
	URL string

	cfg     Config
	engine  engine
	cache   *prefixCache
	journal journal
	totals  totals

	mu           sync.Mutex
	requests     int       // to the model, as a fault counts them
	limitedUntil time.Time // by a status 429
	bucket       bucket

	engineLife context.Context // ends with FaultEngineDeath
	killEngine context.CancelFunc

	dial    func(context.Context) (net.Conn, error)
	http    *http.Server
	unused  sync.Map // the connections that have had no request
	halted  atomic.Bool
	cancel  context.CancelFunc
	running sync.WaitGroup // the engine, the listener and the connections
}

// Start starts a server on a free port of the loopback interface.
func Start(cfg Config) (*Server, error) { return Listen("127.0.0.1:0", cfg) }

// Listen starts a server on a TCP address such as "127.0.0.1:8000".
func Listen(addr string, cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	lc := net.ListenConfig{Control: stampArrivals}
	lc.SetMultipathTCP(false) // receive times need a plain TCP socket
	ln, err := lc.Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	return serve(cfg, ln, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", ln.Addr().String())
	}), nil
}

// StartInMemory starts a server that only [Server.Dial] can reach, over
// [net.Pipe]. Started inside a testing/synctest bubble, it keeps its timetable
// to the nanosecond.
func StartInMemory(cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	ln := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	return serve(cfg, ln, ln.dial), nil
}

func serve(cfg Config, ln net.Listener, dial func(context.Context) (net.Conn, error)) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	cfg = withDefaults(cfg)
	s := &Server{
		URL:     "http://" + ln.Addr().String(),
		cfg:     cfg,
		cache:   newPrefixCache(cfg.PrefixCacheTokens),
		journal: journal{out: cfg.Log},
		dial:    dial,
		cancel:  cancel,
	}
	s.engineLife, s.killEngine = context.WithCancel(context.Background())
	if cfg.TLS != nil {
		s.URL = "https://" + ln.Addr().String()
	}
	if simconfig.FixedTiming(cfg) {
		e := newFixedEngine(cfg, s.cache)
		s.engine = e
		for _, p := range e.pacers {
			s.running.Go(func() { p.run(ctx) })
		}
	} else {
		e := newBatchEngine(cfg, s.cache)
		s.engine = e
		s.running.Go(func() { e.run(ctx) })
	}
	s.http = &http.Server{
		Handler:     s.routes(),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			s.unused.Delete(c)
			switch state {
			case http.StateNew:
				s.unused.Store(c, nil)
				s.running.Add(1)
			case http.StateClosed:
				s.running.Done()
			}
		},
	}
	s.running.Go(func() { _ = s.http.Serve(listener{ln, cfg.TLS}) }) // ends when halt closes the listener
	return s
}

// Dial connects to the server, whatever the network and address. It fits
// [http.Transport.DialContext].
func (s *Server) Dial(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx) }

// Close ends all requests and connections, and waits until nothing of the
// server runs. Its error is that of writing to [Config.Log]. It may be called again.
func (s *Server) Close() error {
	s.halt()
	s.running.Wait()
	return s.journal.err
}

// Shutdown refuses new requests, lets the open ones finish unless ctx ends first, and then closes the server.
func (s *Server) Shutdown(ctx context.Context) error {
	s.http.RegisterOnShutdown(func() { // or they would be waited for
		for c := range s.unused.Range {
			_ = c.(net.Conn).Close() // it may be gone already
		}
	})
	_ = s.http.Shutdown(ctx) // Close ends what is left
	return s.Close()
}

// halt stops as a killed process does: at once and without a word.
func (s *Server) halt() {
	s.halted.Store(true)
	_ = s.http.Close() // nothing can be done about a listener that fails to close
	s.cancel()
	s.killEngine() // which may be at work for clients that have left
}
