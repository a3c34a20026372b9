// Package batch is the scheduler of a continuous batching engine. It owns no
// clock: package sim steps it in real time, and package predict in virtual time.
//
// Each step decodes a token for every running sequence, and spends the rest of its token
// budget on prompts, in order of arrival. The step that ends a prompt yields its first token.
package batch

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Limits bound a batch. 0 is no bound.
type Limits struct {
	MaxSeqs          int `json:"max_seqs"`           // running at once
	MaxBatchedTokens int `json:"max_batched_tokens"` // in one step
	KVTokens         int `json:"kv_tokens"`          // held by the running sequences together
}

// A Sequence is a request as the scheduler sees it. Times run from any one origin.
type Sequence struct {
	// Prompt and Output are at least 1, and together within [Limits.KVTokens].
	Prompt, Output int
	// Cached is how much of the prompt needs no work, which is never all of it.
	Cached int
	// Admit, if set, is called when the sequence first runs, and may set Cached.
	Admit func(start time.Duration)
	// Token, if set, is called for each token, once Generated counts it.
	Token func(due time.Duration)
	// Done, if set, is called after the last token.
	Done func(end time.Duration)

	// The scheduler sets these.
	Generated, Preemptions int
	First, Last            time.Duration // when those tokens were due
	LongestGap             time.Duration // between two tokens

	ready    time.Duration // when it reaches the queue
	admitted bool
	computed int // prompt and output tokens that have been through a step
	planned  int // tokens in the current step
	held     int // tokens of the KV pool
}

func (s *Sequence) length() int { return s.Prompt + s.Generated }

// A Scheduler is empty at first. It is not safe for concurrent use.
type Scheduler struct {
	Cost   Cost
	Limits Limits
	Lost   int // places among the running sequences that are taken for good

	running     []*Sequence // oldest first
	waiting     []*Sequence
	kvHeld      int // tokens
	preemptions int
	began       time.Duration // the last step
	cruise      cruise
}

// A cruise is a series of steps in which the same sequences decode, and none ends or is watched.
// They are told only when it is over, so that such a step takes no longer to work out for a larger batch.
type cruise struct {
	work
	left, taken      int // steps
	on               bool
	last, longestGap time.Duration
}

// State returns the sequences that run and wait, the KV tokens that are held, and the preemptions so far.
func (e *Scheduler) State() (running, waiting, kvHeld, preemptions int) {
	return len(e.running) + e.Lost, len(e.waiting), e.kvHeld, e.preemptions
}

// Submit queues s. Requests need not be submitted in the order that they arrived.
func (e *Scheduler) Submit(s *Sequence, arrived time.Duration) {
	s.ready = arrived + e.Cost.Delay + time.Duration(s.Prompt)*e.Cost.PromptDelay + time.Duration(len(e.running))*e.Cost.BusyDelay
	i := len(e.waiting)
	for i > 0 && !e.waiting[i-1].admitted && e.waiting[i-1].ready > s.ready {
		i--
	}
	e.waiting = slices.Insert(e.waiting, i, s)
}

// Cancel frees whatever s still holds.
func (e *Scheduler) Cancel(s *Sequence) {
	if s.Generated < s.Output {
		e.settle()
		is := func(other *Sequence) bool { return other == s }
		e.running, e.waiting = slices.DeleteFunc(e.running, is), slices.DeleteFunc(e.waiting, is)
		e.free(s)
	}
}

// Next returns when the next step starts, given when the last one ended, and whether there is any work.
func (e *Scheduler) Next(clock time.Duration) (start time.Duration, busy bool) {
	if len(e.running) == 0 && len(e.waiting) > 0 && !e.full() {
		return max(clock, e.waiting[0].ready), true
	}
	return clock, len(e.running) > 0
}

// Plan chooses the work of the step that begins at start, and returns how long it takes.
func (e *Scheduler) Plan(start time.Duration) time.Duration {
	known := start
	if e.Cost.PlanAhead && len(e.running) > 0 {
		known = e.began
	}
	e.began = start
	c := &e.cruise
	c.on = c.left > 0 && !e.admits(known) && (e.Limits.KVTokens == 0 || e.kvHeld+c.decoding <= e.Limits.KVTokens)
	if c.on {
		c.context += c.decoding
		e.kvHeld += c.decoding
		return e.Cost.of(c.work)
	}
	e.settle()
	var w work
	budget := cmp.Or(e.Limits.MaxBatchedTokens, 1<<30)
	for i := 0; budget > 0 && (i < len(e.running) || e.admit(known, start)); i++ {
		s := e.running[i]
		if !e.fits(s) && !e.makeRoom(s) {
			break
		}
		length := s.length()
		e.kvHeld += length - s.held
		s.held, s.planned = length, min(length-s.computed, budget)
		budget -= s.planned
		if s.Generated > 0 && s.computed == length-1 {
			w.decoding++
			w.context += length
		} else {
			w.prompt += s.planned
			w.pairs += float64(s.planned) * (float64(s.computed) + float64(s.planned-1)/2)
		}
	}
	c.work = w
	return e.Cost.of(w)
}

// settle ends a cruise.
func (e *Scheduler) settle() {
	if c := e.cruise; c.taken > 0 {
		for _, s := range e.running {
			s.Generated, s.computed, s.held = s.Generated+c.taken, s.computed+c.taken, s.held+c.taken
			s.Last, s.LongestGap = c.last, max(s.LongestGap, c.longestGap)
		}
	}
	e.cruise = cruise{}
}

// admits reports whether the head of the queue may run in a step that is planned at some time.
func (e *Scheduler) admits(known time.Duration) bool {
	return len(e.waiting) > 0 && !e.full() && e.waiting[0].ready <= known && e.fits(e.waiting[0])
}

// admit moves the head of the queue to the running sequences, if it may run.
func (e *Scheduler) admit(known, start time.Duration) bool {
	if !e.admits(known) {
		return false
	}
	s := e.waiting[0]
	e.waiting[0], e.waiting = nil, e.waiting[1:]
	e.running = append(e.running, s)
	if !s.admitted {
		if s.Admit != nil {
			s.Admit(start)
		}
		s.admitted, s.computed = true, s.Cached
	}
	return true
}

func (e *Scheduler) full() bool {
	return e.Limits.MaxSeqs > 0 && len(e.running)+e.Lost >= e.Limits.MaxSeqs
}

func (e *Scheduler) fits(s *Sequence) bool {
	return e.Limits.KVTokens == 0 || e.kvHeld-s.held+s.length() <= e.Limits.KVTokens
}

// makeRoom preempts the newest sequences until all the tokens of s fit. It reports false if that came to s itself.
func (e *Scheduler) makeRoom(s *Sequence) bool {
	for !e.fits(s) {
		last := len(e.running) - 1
		victim := e.running[last]
		e.running = slices.Delete(e.running, last, last+1)
		e.waiting = slices.Insert(e.waiting, 0, victim)
		e.free(victim)
		victim.Preemptions++
		e.preemptions++
		if victim == s {
			return false
		}
	}
	return true
}

func (e *Scheduler) free(s *Sequence) {
	e.kvHeld -= s.held
	s.held, s.computed = 0, 0
}

// Finish hands out the tokens of the step that ends at end.
func (e *Scheduler) Finish(end time.Duration) {
	c := &e.cruise
	if c.on {
		c.left, c.taken, c.last, c.longestGap = c.left-1, c.taken+1, end, max(c.longestGap, end-c.last)
		return
	}
	kept, left, all := 0, 1<<30, len(e.running)
	for i, s := range e.running {
		s.computed += s.planned
		s.planned = 0
		if s.computed == s.length() {
			if s.Generated == 0 {
				s.First, s.Last = end, end
			}
			s.Generated, s.Last, s.LongestGap = s.Generated+1, end, max(s.LongestGap, end-s.Last)
			if s.Token != nil {
				s.Token(end)
			}
		}
		if s.Generated == s.Output {
			e.free(s)
			if s.Done != nil {
				s.Done(end)
			}
			continue
		}
		left = min(left, s.Output-s.Generated-1)
		if s.Token != nil {
			left = 0
		}
		if kept != i {
			e.running[kept] = s
		}
		kept++
	}
	e.running = slices.Delete(e.running, kept, len(e.running))
	if kept > 0 && kept == all && kept == c.decoding {
		c.left, c.last = left, end
	}
}

// Cost says how long a server takes over its work. No term is negative.
type Cost struct {
	Step    time.Duration `json:"step_ns"`    // of any step
	Prefill time.Duration `json:"prefill_ns"` // for each prompt token in it
	// Decode is what each decoding sequence adds: the 1st, the 2nd, the 3rd and 4th,
	// the 5th to 8th, and so on. The last entry holds for all further ones.
	Decode []time.Duration `json:"decode_ns"`
	// Context is for every thousand tokens that the decoding sequences read.
	Context time.Duration `json:"context_ns"`
	// Attention is for every million pairs of a prompt token in the step and an earlier token of that prompt.
	Attention time.Duration `json:"attention_ns"`

	// A request reaches the queue after Delay, plus PromptDelay for each of its
	// prompt tokens, plus BusyDelay for each running sequence. No step waits for that.
	Delay       time.Duration `json:"delay_ns"`
	PromptDelay time.Duration `json:"prompt_delay_ns"`
	BusyDelay   time.Duration `json:"busy_delay_ns"`

	// PlanAhead says that each step is planned as the one before it starts, so that a request which arrives during a step misses the next.
	PlanAhead bool `json:"plan_ahead,omitempty"`
}

// Times returns the cost of a server that takes so many times as long over everything.
func (c Cost) Times(factor float64) Cost {
	c.Decode = slices.Clone(c.Decode)
	terms := []*time.Duration{&c.Step, &c.Prefill, &c.Context, &c.Attention, &c.Delay, &c.PromptDelay, &c.BusyDelay}
	for _, term := range append(terms, lo.ToSlicePtr(c.Decode)...) {
		*term = time.Duration(float64(*term) * factor)
	}
	return c
}

// Decoding returns the time of a step that decodes n sequences, without that for their context.
func (c Cost) Decoding(n int) time.Duration { return c.of(work{decoding: n}) }

// work is what one step does.
type work struct {
	decoding, context, prompt int
	pairs                     float64
}

func (c *Cost) of(w work) time.Duration {
	took := c.Step + time.Duration(w.prompt)*c.Prefill +
		time.Duration(float64(w.context)*float64(c.Context)/1e3+w.pairs*float64(c.Attention)/1e6)
	counted := 0
	for i, each := range c.Decode {
		upTo := min(1<<i, w.decoding)
		if i == len(c.Decode)-1 {
			upTo = w.decoding
		}
		took += time.Duration(upTo-counted) * each
		counted = upTo
		if counted == w.decoding {
			break
		}
	}
	return took
}
