package sim

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A batchEngine does continuous batching. Each step decodes a token for every
// running sequence, and spends the rest of its token budget on prompts, in
// order of arrival. The step that ends a prompt yields its first token.
type batchEngine struct {
	cfg   Config
	cache *prefixCache
	wake  chan struct{}

	mu          sync.Mutex
	running     []*sequence // oldest first
	waiting     []*sequence
	kvHeld      int // tokens
	preemptions int
}

type batchState struct {
	generated int // output tokens
	computed  int // prompt and output tokens that have been through a step
	planned   int // tokens in the current step
	held      int // tokens of the KV pool

	// Due times of tokens. The engine adds to produced. The request's goroutine
	// works through taken, then swaps the two, so that neither is allocated again.
	produced, taken []time.Time
	next            int // index into taken
}

func (s *sequence) length() int { return s.prompt + s.generated }

func newBatchEngine(cfg Config, cache *prefixCache) *batchEngine {
	return &batchEngine{cfg: cfg, cache: cache, wake: make(chan struct{}, 1)}
}

// run steps until ctx ends. A step starts when the last was due to end, not
// when the timer fired, so lateness does not add up.
func (e *batchEngine) run(ctx context.Context) {
	var (
		clock time.Time
		alarm alarm
	)
	for {
		start, busy := e.nextStart(clock)
		if !busy {
			if !receive(ctx, e.wake) {
				return
			}
			continue
		}
		// Planning in mid-step gives every request that arrived by the start
		// time to be read, so that batches do not depend on goroutine order.
		if !alarm.sleepUntil(ctx, start.Add((e.cfg.StepTime+1)/2)) {
			return
		}
		clock = start.Add(e.plan(start))
		if !alarm.sleepUntil(ctx, clock) {
			return
		}
		e.finish(clock)
	}
}

func (e *batchEngine) nextStart(clock time.Time) (start time.Time, busy bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.running) == 0 && len(e.waiting) > 0 {
		return later(clock, e.waiting[0].ready), true
	}
	return clock, len(e.running) > 0
}

// plan chooses the work of the step that begins at start, and returns how long it takes.
func (e *batchEngine) plan(start time.Time) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	took, budget := e.cfg.StepTime, e.cfg.MaxBatchedTokens
	for i := 0; budget > 0 && (i < len(e.running) || e.admit(start)); i++ {
		s := e.running[i]
		if !e.hold(s) {
			break
		}
		s.planned = min(s.length()-s.computed, budget)
		budget -= s.planned
		if s.generated > 0 && s.computed == s.length()-1 {
			took += e.cfg.DecodeTime
		} else {
			took += time.Duration(s.planned) * e.cfg.PrefillTime
		}
	}
	return took
}

// admit moves the head of the queue to the running sequences, if it may run at start.
func (e *batchEngine) admit(start time.Time) bool {
	if len(e.waiting) == 0 || len(e.running) == e.cfg.MaxSeqs {
		return false
	}
	s := e.waiting[0]
	if s.ready.After(start) || !e.fits(s) {
		return false
	}
	e.waiting[0], e.waiting = nil, e.waiting[1:]
	e.running = append(e.running, s)
	if s.admitted.IsZero() {
		s.admitted = start
		s.cached = e.cache.lookup(s.blocks, s.prompt)
		s.computed = s.cached
	}
	return true
}

func (e *batchEngine) fits(s *sequence) bool {
	return e.cfg.KVTokens == 0 || e.kvHeld-s.held+s.length() <= e.cfg.KVTokens
}

// hold gives s KV space for all its tokens, preempting the newest sequences
// as needed. It reports false if that came to s itself.
func (e *batchEngine) hold(s *sequence) bool {
	for !e.fits(s) {
		victim := e.running[len(e.running)-1]
		e.running = without(e.running, victim)
		e.waiting = slices.Insert(e.waiting, 0, victim)
		e.free(victim)
		victim.preemptions++
		e.preemptions++
		if victim == s {
			return false
		}
	}
	e.kvHeld += s.length() - s.held
	s.held = s.length()
	return true
}

func (e *batchEngine) free(s *sequence) {
	e.kvHeld -= s.held
	s.held, s.computed = 0, 0
}

// finish hands out the tokens of the step that was due to end at end.
func (e *batchEngine) finish(end time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running = slices.DeleteFunc(e.running, func(s *sequence) (done bool) {
		s.computed += s.planned
		s.planned = 0
		if s.computed < s.length() {
			return false
		}
		if s.generated == 0 {
			e.cache.store(s.blocks)
		}
		s.generated++
		s.produced = append(s.produced, end)
		signal(s.wake)
		if s.generated == s.output {
			e.free(s)
		}
		return s.generated == s.output
	})
}

func (e *batchEngine) submit(s *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Requests are not always read in the order that they arrived.
	i := len(e.waiting)
	for i > 0 && e.waiting[i-1].admitted.IsZero() && e.waiting[i-1].ready.After(s.ready) {
		i--
	}
	e.waiting = slices.Insert(e.waiting, i, s)
	signal(e.wake)
}

func (e *batchEngine) play(ctx context.Context, s *sequence, n int, emit emitter) bool {
	for i := range n {
		if due, ok := e.await(ctx, s); !ok || !emit(i, due) {
			return false
		}
	}
	return true
}

// await blocks until the next token of s is due, and returns when that was.
func (e *batchEngine) await(ctx context.Context, s *sequence) (time.Time, bool) {
	for s.next == len(s.taken) {
		if !receive(ctx, s.wake) {
			return time.Time{}, false
		}
		e.mu.Lock()
		s.taken, s.produced, s.next = s.produced, s.taken[:0], 0
		e.mu.Unlock()
	}
	s.next++
	return s.taken[s.next-1], true
}

func (e *batchEngine) release(s *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.generated < s.output {
		e.running, e.waiting = without(e.running, s), without(e.waiting, s)
		e.free(s)
	}
}

func (e *batchEngine) gauges() gauges {
	e.mu.Lock()
	defer e.mu.Unlock()
	pool := float64(e.cfg.KVTokens)
	if pool == 0 {
		pool = float64(e.cfg.MaxSeqs) * float64(e.cfg.Context)
	}
	return gauges{len(e.running), len(e.waiting), e.preemptions, float64(e.kvHeld) / pool}
}
