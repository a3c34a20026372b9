package sim

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/simconfig"
)

const (
	doneEvent      = "data: [DONE]\n\n"
	malformedEvent = "data: {\"choices\":[{\"text\":\n\n"
	keepAlive      = ": keep-alive\n\n"
	keepAliveEvery = 100 * time.Millisecond
)

// An encoder renders the replies of one route.
type encoder interface {
	opening() []byte                      // the events that go with a stream's headers
	tokens(from, n int, last bool) []byte // the event of n tokens
	trailer(result) []byte                // the events after the last token
	failure(*apiError) []byte             // the events that end a failed stream
	whole(result) []byte                  // an unstreamed reply
}

// A result is what a reply says about itself, by the engine's timetable.
type result struct {
	prompt, cached, output int // tokens, as they are reported
	hidden, sent           int // of the output
	prefill, decode        time.Duration
}

func event(data []byte) []byte { return slices.Concat([]byte("data: "), data, []byte("\n\n")) }

func namedEvent(name string, data []byte) []byte {
	return append([]byte("event: "+name+"\n"), event(data)...)
}

func injected(status int) *apiError {
	return &apiError{Code: status, Type: http.StatusText(status), Message: "The simulator was told to fail this request."}
}

// A generation answers one request to the model.
type generation struct {
	*exchange
	server     *Server
	entry      Entry
	encoder    encoder
	seq        *sequence
	job        job           // without its prompt, unless the reply lists that
	faultDelay time.Duration // see [Fault]
}

// An ending is the last of a reply. It is sent after the request is logged,
// so that a client which has its reply also finds it in the log.
type ending struct {
	bytes []byte
	drop  bool // then close the connection, without ending the HTTP message
}

func (s *Server) generate(x *exchange) {
	g := &generation{exchange: x, server: s, entry: Entry{
		Schema: logSchema, RequestID: x.r.Header.Get("X-Request-Id"), Route: x.r.URL.Path,
		Arrived: x.arrived, Read: time.Now(), Outcome: Completed,
	}}
	end := g.answer()
	s.journal.add(g.entry)

	switch {
	case g.entry.Fault == FaultDie:
		s.halt()
	case g.entry.Fault == FaultReset:
		connOf(x.r).reset()
	case end.drop:
		if len(end.bytes) > 0 {
			g.send(end.bytes)
		}
		connOf(x.r).Close()
	default:
		_, _ = x.w.Write(end.bytes) // a client that has left needs no answer
	}
}

func (g *generation) answer() ending {
	if !g.prepare() {
		g.entry.Outcome = Rejected
		return g.fail(g.refusal)
	}
	switch g.entry.Fault {
	case FaultEngineDeath:
		g.server.killEngine()
		fallthrough
	case FaultHTTP500:
		return g.fail(injected(http.StatusInternalServerError))
	case FaultHTTP429:
		g.w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(g.faultDelay.Seconds())))))
		return g.fail(injected(http.StatusTooManyRequests))
	case FaultReset, FaultDie:
		return ending{}
	case FaultHang:
		return g.hang()
	}
	g.server.engine.submit(g.seq)
	if g.job.Stream && g.entry.Fault != FaultBuffer {
		return g.streamTokens()
	}
	return g.holdTokens()
}

// prepare reports whether the request is accepted. It keeps neither the body
// nor the prompt, which would add up over thousands of streams.
func (g *generation) prepare() bool {
	s, e, j := g.server, &g.entry, &g.job
	if g.refusal == nil {
		*j, g.refusal = s.accept(e.Route, g.body)
	}
	g.body, e.PromptTokens = nil, len(j.Prompt)
	if g.refusal != nil {
		return false
	}
	var fault Fault
	e.Number, fault = s.nextFault(g.w.Header())
	if fault.Kind != "" {
		e.Fault, e.Outcome, g.faultDelay = fault.Kind, Faulted, fault.Delay
		j.inject(fault, e.Number, s.cfg.Context)
	}
	e.Model, j.id, j.created = j.Model, strconv.Itoa(e.Number), g.arrived.Unix()
	g.seq = &sequence{ready: g.ready, prompt: len(j.Prompt), output: j.output, wake: make(chan struct{}, 1)}
	if socket := connOf(g.r).socket; socket.writeNow != nil && j.delay == 0 && e.Fault != FaultIgnoreCancel {
		g.seq.socket = socket
	}
	if !s.cfg.NoPrefixCache && (j.CachePrompt == nil || *j.CachePrompt) {
		g.seq.blocks = s.cache.hash(j.Model+"\x00"+j.CacheSalt, j.Prompt)
	}
	if !j.ReturnTokenIDs {
		j.Prompt = nil
	}
	switch e.Route {
	case routeLlama:
		g.encoder = llamaCpp{j}
	case routeResponses:
		j.top = min(max(j.TopLogProbs, 0), 1+len(runnersUp))
		g.encoder = &responses{job: j}
	case routeMessages:
		g.encoder = anthropic{j, g}
	case routeEmbeddings, routeRerank:
		e.Inputs = len(j.batch.inputs)
	default:
		g.encoder = openAI{j, e.Route == routeChat}
	}
	return true
}

func (g *generation) begin(status int) {
	contentType := "application/json"
	if g.job.Stream && status == http.StatusOK {
		contentType = "text/event-stream"
	}
	g.w.Header().Set("Content-Type", contentType)
	g.w.WriteHeader(status)
	g.entry.Status = status
}

func (g *generation) fail(e *apiError) ending {
	g.begin(e.Code)
	return ending{bytes: e.bodyOn(g.entry.Route)}
}

// send writes to the connection at once, and reports whether the client is still there.
func (g *generation) send(data []byte) bool {
	_, err := g.w.Write(data)
	return err == nil && http.NewResponseController(g.w).Flush() == nil
}

func (g *generation) interrupted() ending {
	g.entry.Outcome = Disconnected
	if g.server.halted.Load() {
		g.entry.Outcome = Aborted
	}
	if g.r.Context().Err() != nil || g.server.engineLife.Err() == nil {
		return ending{drop: true}
	}
	g.entry.Outcome = Aborted
	if g.entry.Status == 0 {
		return g.fail(injected(http.StatusInternalServerError))
	}
	return ending{bytes: g.encoder.failure(injected(http.StatusInternalServerError))}
}

func (g *generation) hang() ending {
	if g.job.Stream {
		g.begin(http.StatusOK)
		var sleeper sleeper
		for alive := true; alive; {
			alive = g.send([]byte(keepAlive)) && sleeper.sleepUntil(g.r.Context(), time.Now().Add(keepAliveEvery))
		}
	}
	<-g.r.Context().Done()
	return ending{drop: true}
}

// follow calls emit as each of the first n tokens falls due, then releases
// the sequence. It reports false if emit did, or the request ended.
func (g *generation) follow(n int, emit func(i int, now time.Time) bool) (r result, ok bool) {
	engine, totals, seq, j := g.server.engine, &g.server.totals, g.seq, &g.job
	ctx, cancel := g.wanted()
	defer cancel()
	defer context.AfterFunc(g.server.engineLife, cancel)()
	var first, last time.Time
	var sleeper sleeper
	ok = engine.play(ctx, seq, n, func(i int, due time.Time) bool {
		if j.delay > 0 && i >= j.delayFrom {
			due = due.Add(j.delay)
			if !sleeper.sleepUntil(ctx, due) {
				return false
			}
		}
		last = due
		if i == 0 {
			first = due
			totals.promptTokens.Add(int64(seq.prompt))
		}
		if j.batch == nil {
			totals.outputTokens.Add(1)
		}
		now := time.Now()
		g.entry.Late = max(g.entry.Late, now.Sub(due))
		return emit(i, now) || g.entry.Fault == FaultIgnoreCancel
	})
	if !ok && g.entry.Fault == FaultLeakSlot {
		engine.loseSlot()
	}
	engine.release(seq)
	g.entry.Admitted, g.entry.CachedTokens, g.entry.Preemptions = seq.admitted, seq.cached, seq.preemptions
	if ok && n == seq.output {
		totals.queued.Add(int64(max(0, seq.admitted.Sub(seq.ready))))
		totals.prefill.Add(int64(max(0, first.Sub(seq.admitted))))
		totals.decode.Add(int64(last.Sub(first)))
		if j.finish != finishLength {
			totals.endedByEOS.Add(1)
		} else {
			totals.endedByLimit.Add(1)
		}
	}
	return result{seq.prompt, g.cached(), n + j.unsent, j.hidden, n - j.hidden, first.Sub(seq.admitted), last.Sub(first)}, ok
}

// wanted returns a context that ends when the server notices that the client has left.
func (g *generation) wanted() (context.Context, context.CancelFunc) {
	if g.entry.Fault != FaultIgnoreCancel {
		return context.WithCancel(g.r.Context())
	}
	ctx, notice := context.WithCancel(context.WithoutCancel(g.r.Context()))
	context.AfterFunc(g.r.Context(), func() {
		new(sleeper).sleepUntil(ctx, time.Now().Add(cmp.Or(g.faultDelay, simconfig.MaxDelay)))
		notice()
	})
	return ctx, notice
}

// cached returns the cached tokens to report, once the sequence has been admitted.
func (g *generation) cached() int {
	if g.entry.Fault == FaultRemotePrefill {
		return g.seq.prompt
	}
	return g.seq.cached
}

// events returns a function that gives the event which token i completes, or nil if there is none.
// Where all events but the first and the last are alike, they are rendered in advance.
func (g *generation) events() func(i int) []byte {
	hidden, sent := g.job.hidden, g.seq.output-g.job.hidden
	size := max(1, min(g.server.cfg.TokensPerEvent, sent))
	if g.job.pieces != nil || g.entry.Route == routeResponses || g.entry.Route == routeMessages {
		from := 0
		return func(i int) []byte {
			n := i + 1 - hidden
			if n != sent && n-from < size {
				return nil
			}
			data := g.encoder.tokens(from, n-from, n == sent)
			from = n
			return data
		}
	}
	first := g.encoder.tokens(0, min(size, sent), sent <= size)
	middle, last := g.encoder.tokens(size, size, false), g.encoder.tokens(size, cmp.Or(sent%size, size), true)
	return func(i int) []byte {
		switch n := i + 1 - hidden; {
		case n == min(size, sent):
			return first
		case n == sent:
			return last
		case n > 0 && n%size == 0:
			return middle
		}
		return nil
	}
}

// streamTokens sends the headers at once, as vLLM does, and each event in a write of its own.
func (g *generation) streamTokens() ending {
	e, eventOf, half := &g.entry, g.events(), g.seq.output/2
	n := g.seq.output
	if e.Fault == FaultErrorEvent || e.Fault == FaultCutStream {
		n = half
	}
	g.begin(http.StatusOK)
	g.send(g.encoder.opening()) // a failure ends the request's context
	r, ok := g.follow(n, func(i int, now time.Time) bool {
		data := eventOf(i)
		if i == half && e.Fault == FaultMalformed {
			data = append([]byte(malformedEvent), data...)
		}
		if data == nil {
			return true
		}
		if !g.send(data) {
			return false
		}
		if e.FirstToken.IsZero() {
			e.FirstToken = now
			if i > 0 {
				e.FirstTokens = i + 1
			}
		}
		e.LastToken, e.OutputTokens = now, i+1
		return true
	})
	switch {
	case !ok:
		return g.interrupted()
	case e.Fault == FaultCutStream:
		return ending{drop: true}
	case e.Fault == FaultErrorEvent:
		return ending{bytes: g.encoder.failure(injected(http.StatusInternalServerError))}
	}
	return ending{bytes: g.encoder.trailer(r)}
}

// holdTokens sends nothing until the last token is due.
func (g *generation) holdTokens() ending {
	r, ok := g.follow(g.seq.output, func(int, time.Time) bool { return true })
	if !ok {
		return g.interrupted()
	}
	var body []byte
	written := g.seq.output
	switch {
	case g.job.batch != nil:
		body, written = g.job.batch.reply(g.entry), 0
	case g.job.Stream:
		body = g.encoder.opening()
		eventOf := g.events()
		for i := range g.seq.output {
			body = append(body, eventOf(i)...)
		}
		body = append(body, g.encoder.trailer(r)...)
	default:
		body = g.encoder.whole(r)
	}
	g.begin(http.StatusOK)
	switch g.entry.Fault {
	case FaultErrorEvent:
		return ending{bytes: injected(http.StatusInternalServerError).bodyOn(g.entry.Route)}
	case FaultCutStream, FaultMalformed:
		return ending{bytes: body[:len(body)/2], drop: g.entry.Fault == FaultCutStream}
	}
	now := time.Now()
	g.entry.FirstToken, g.entry.LastToken, g.entry.OutputTokens = now, now, written
	return ending{bytes: body}
}
