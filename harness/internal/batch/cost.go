package batch

import "time"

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
}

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
