package sim

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
)

// A batchEngine steps the scheduler of package batch in real time.
type batchEngine struct {
	cfg    Config
	cache  *prefixCache
	wake   chan struct{}
	origin time.Time // of the scheduler's times

	mu        sync.Mutex
	scheduler batch.Scheduler
}

func newBatchEngine(cfg Config, cache *prefixCache) *batchEngine {
	return &batchEngine{cfg: cfg, cache: cache, wake: make(chan struct{}, 1), origin: time.Now(), scheduler: batch.Scheduler{
		Limits: batch.Limits{MaxSeqs: cfg.MaxSeqs, MaxBatchedTokens: cfg.MaxBatchedTokens, KVTokens: cfg.KVTokens},
		Cost: batch.Cost{
			Step: cfg.StepTime, Prefill: cfg.PrefillTime, Decode: append([]time.Duration{cfg.DecodeTime}, cfg.DecodeCurve...),
			Context: cfg.ContextTime, Attention: cfg.AttentionTime, Delay: cfg.Delay, PromptDelay: cfg.PromptDelay, BusyDelay: cfg.BusyDelay,
			PlanAhead: cfg.PlanAhead,
		},
	}}
}

// run steps until ctx ends. A step starts when the last was due to end, not
// when the timer fired, so lateness does not add up.
func (e *batchEngine) run(ctx context.Context) {
	var clock time.Duration
	var sleeper sleeper
	for {
		e.mu.Lock()
		start, busy := e.scheduler.Next(clock)
		e.mu.Unlock()
		if !busy {
			if !receive(ctx, e.wake) {
				return
			}
			continue
		}
		// Planning in mid-step gives every request that arrived by the start
		// time to be read, so that batches do not depend on goroutine order.
		if !sleeper.sleepUntil(ctx, e.origin.Add(start+(e.cfg.StepTime+1)/2)) {
			return
		}
		e.mu.Lock()
		clock = start + e.scheduler.Plan(start)
		e.mu.Unlock()
		if !sleeper.sleepUntil(ctx, e.origin.Add(clock)) {
			return
		}
		e.mu.Lock()
		e.scheduler.Finish(clock)
		e.mu.Unlock()
	}
}

func (e *batchEngine) submit(s *sequence) {
	s.scheduled = batch.Sequence{
		Prompt: s.prompt, Output: s.output,
		Admit: func(start time.Duration) {
			s.admitted, s.cached = e.origin.Add(start), e.cache.lookup(s.blocks, s.prompt)
			s.scheduled.Cached = s.cached
		},
		Token: func(due time.Duration) {
			if s.scheduled.Generated == 1 {
				e.cache.store(s.blocks)
			}
			s.produced = append(s.produced, e.origin.Add(due))
			signal(s.wake)
		},
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scheduler.Submit(&s.scheduled, s.ready.Sub(e.origin))
	signal(e.wake)
}

func (e *batchEngine) play(ctx context.Context, s *sequence, n int, emit emitter) bool {
	for i := range n {
		for s.next == len(s.taken) {
			if !receive(ctx, s.wake) {
				return false
			}
			e.mu.Lock()
			s.taken, s.produced, s.next = s.produced, s.taken[:0], 0
			e.mu.Unlock()
		}
		if !emit(i, s.taken[s.next]) {
			return false
		}
		s.next++
	}
	return true
}

func (e *batchEngine) release(s *sequence) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scheduler.Cancel(&s.scheduled)
	s.preemptions = s.scheduled.Preemptions
}

func (e *batchEngine) loseSlot() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.scheduler.Lost++
}

func (e *batchEngine) gauges() gauges {
	e.mu.Lock()
	defer e.mu.Unlock()
	pool := cmp.Or(float64(e.cfg.KVTokens), float64(e.cfg.MaxSeqs)*float64(e.cfg.Context))
	running, waiting, held, preemptions := e.scheduler.State()
	return gauges{running, waiting, preemptions, float64(held) / pool}
}
