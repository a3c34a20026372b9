package workload

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/slobench/slobench/harness/internal/traffic"
)

// defaultOutput is the reply's limit where neither the class nor the entry gives one.
const defaultOutput = 128

// prompts are a dataset's entries in a seeded order. A load longer than the dataset goes round again.
type prompts struct{ *traffic.Dataset }

func readPrompts(path string, seed uint64) (*prompts, error) {
	d, err := traffic.ReadDataset(path)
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
		output := cmp.Or(c.Output.draw(src), entry.MaxTokens, recorded, defaultOutput)
		turns = append(turns, Request{Class: c.Name, Messages: messages, OutputTokens: output})
		messages = nil
	}
	for _, m := range entry.Messages {
		if entry.Recorded && m.Role == traffic.Assistant {
			finish(max(1, len(m.Text)/bytesPerToken))
		} else {
			messages = append(messages, Message{Role: Role(m.Role), Text: m.Text})
		}
	}
	if len(messages) > 0 {
		finish(0)
	}
	turns = turns[:min(len(turns), max(1, c.Turns))]
	for i := range turns {
		turns[i].Shared = len(turns) > 1
	}
	if first := &turns[0].Messages[0]; c.Nonce {
		first.Text = fmt.Sprintf("%08x\n%s", uint32(derive(nonce, forTurn, index)), first.Text)
	}
	return turns
}

func (p *prompts) describe(c Class) string {
	s := fmt.Sprintf("dataset %.8s of %d entries", p.SHA256, len(p.Entries))
	if c.Nonce {
		s += " with a nonce"
	}
	if !c.Output.IsZero() {
		s += fmt.Sprintf(" / %v out", c.Output)
	}
	return s
}

func (p *prompts) notes() []string {
	if skipped := p.SkippedText(); skipped != "" {
		return []string{"dataset entries that cannot be sent: " + skipped}
	}
	return nil
}
