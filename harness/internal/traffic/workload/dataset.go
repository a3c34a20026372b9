package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// defaultOutput is the reply's limit where neither the class nor the entry gives one.
const defaultOutput = 128

// prompts are a dataset's entries in a seeded order. A load longer than the dataset goes round again.
type prompts struct{ *recorded.Dataset }

func readPrompts(ctx context.Context, c Class, seed uint64) (*prompts, error) {
	if c.Prompts != nil { // in the order given, so that a request's index tells its prompt
		d := &recorded.Dataset{SHA256: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", c.Prompts)))}
		for _, text := range c.Prompts {
			d.Entries = append(d.Entries, recorded.Entry{Messages: []recorded.Message{{Role: recorded.User, Text: text}}})
		}
		return &prompts{d}, nil
	}
	d, err := recorded.ReadDataset(ctx, c.Dataset)
	if err != nil {
		return nil, err
	}
	rand.New(rand.NewPCG(seed, seed)).Shuffle(len(d.Entries), func(i, j int) {
		d.Entries[i], d.Entries[j] = d.Entries[j], d.Entries[i]
	})
	return &prompts{d}, nil
}

// turns returns up to c.Turns requests of one entry. Recorded replies are not
// sent: they only suggest how long the real ones should be.
func (p *prompts) turns(c Class, nonce uint64, index int, src rand.Source) []Request {
	n := len(p.Entries)
	entry := p.Entries[(index%n+n)%n]
	var turns []Request
	var messages []Message
	finish := func(recorded int) {
		chosen := cmp.Or(c.Output.draw(src), entry.MaxTokens, recorded)
		r := c.request()
		if r.Messages = messages; !Pooled(c.API) {
			r.OutputTokens, r.AnyLength = cmp.Or(chosen, defaultOutput), chosen == 0
		}
		turns = append(turns, r)
		messages = nil
	}
	for _, m := range entry.Messages {
		if entry.Recorded && m.Role == recorded.Assistant {
			finish(max(1, len(m.Text)/bytesPerToken))
		} else {
			messages = append(messages, Message{Role: m.Role, Text: m.Text})
		}
	}
	if len(messages) > 0 {
		finish(0)
	}
	turns = turns[:min(len(turns), max(1, c.Turns))]
	if len(turns) > 1 { // a turn meets the earlier ones in the cache, and not the same entry from another load
		for i := range turns {
			turns[i].Shared, turns[i].CacheScope = i > 0, derive(nonce, forScope, index)
		}
	}
	if first := &turns[0].Messages[0]; c.Nonce {
		first.Text = fmt.Sprintf("%08x\n%s", uint32(derive(nonce, forTurn, index)), first.Text)
	}
	return turns
}

func (p *prompts) describe(c Class) string {
	s := fmt.Sprintf("dataset %.8s of %d entries", p.SHA256, len(p.Entries))
	if c.Prompts != nil {
		s = fmt.Sprintf("%s (%.8s)", plain.Count(len(c.Prompts), "prompt"), p.SHA256)
	}
	if c.Nonce {
		s += " with a nonce"
	}
	if !c.Output.IsZero() {
		s += fmt.Sprintf(" / %v out", c.Output)
	}
	return s
}
