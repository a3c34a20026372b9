package sim

import (
	"context"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A fixedEngine serves each request in the same time, in a number of slots.
// A slot passes on at its timetabled moment, so late timers cost no capacity.
type fixedEngine struct {
	ttft, tpot time.Duration
	slots      int // 0 for no bound
	cache      *prefixCache
	pacers     []*pacer // one for each core

	mu      sync.Mutex
	running int // with the slots that are lost
	waiting []*sequence
	freed   []time.Time // since when each used slot that is free has been so, oldest first
}

func newFixedEngine(cfg Config, cache *prefixCache) *fixedEngine {
	e := &fixedEngine{ttft: cfg.TTFT, tpot: cfg.TPOT, slots: cfg.Slots, cache: cache}
	for range runtime.GOMAXPROCS(0) {
		e.pacers = append(e.pacers, &pacer{gap: cfg.TPOT, wake: make(chan struct{}, 1)})
	}
	return e
}

func (e *fixedEngine) submit(s *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting = append(e.waiting, s)
	e.admit()
}

// admit gives the next sequence a slot, if there is one of each.
func (e *fixedEngine) admit() {
	if len(e.waiting) == 0 || e.slots > 0 && e.running >= e.slots {
		return
	}
	s := e.waiting[0]
	e.waiting[0], e.waiting = nil, e.waiting[1:]
	s.admitted = s.ready
	if e.slots > 0 && e.running+len(e.freed) >= e.slots {
		s.admitted, e.freed = slices.MaxFunc([]time.Time{s.ready, e.freed[0]}, time.Time.Compare), e.freed[1:]
	}
	e.running++
	s.cached = e.cache.lookup(s.blocks, s.prompt)
	e.cache.store(s.blocks)
	s.leave = time.AfterFunc(time.Until(e.due(s, s.output-1)), func() { e.release(s) })
	signal(s.wake)
}

func (e *fixedEngine) due(s *sequence, i int) time.Time {
	return s.admitted.Add(e.ttft + time.Duration(i)*e.tpot)
}

func (e *fixedEngine) play(ctx context.Context, s *sequence, n int, emit emitter) bool {
	if n == 0 {
		return true
	}
	if !receive(ctx, s.wake) {
		return false
	}
	c := &pacedStream{socket: s.socket, emit: emit, end: n, due: e.due(s, 0)}
	if s.socket != nil && !e.pacers[rand.N(len(e.pacers))].play(ctx, c) {
		return false
	}
	var sleeper sleeper
	for i := c.next; i < n; i++ {
		if due := e.due(s, i); !sleeper.sleepUntil(ctx, due) || !emit(i, due) {
			return false
		}
	}
	return true
}

func (e *fixedEngine) release(s *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.admitted.IsZero() {
		e.waiting = slices.DeleteFunc(e.waiting, func(other *sequence) bool { return other == s })
	}
	if s.leave == nil {
		return
	}
	s.leave.Stop()
	s.leave = nil
	e.running--
	if e.running+len(e.freed) < e.slots {
		e.freed = append(e.freed, slices.MinFunc([]time.Time{e.due(s, s.output-1), time.Now()}, time.Time.Compare))
	}
	e.admit()
}

func (e *fixedEngine) loseSlot() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running++
}

func (e *fixedEngine) gauges() gauges {
	e.mu.Lock()
	defer e.mu.Unlock()
	return gauges{running: e.running, waiting: len(e.waiting)}
}
