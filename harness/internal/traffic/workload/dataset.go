package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// defaultOutput is the reply's limit where neither the class nor the entry gives one.
const defaultOutput = 128

// prompts are a dataset's entries in a seeded order. A load longer than the dataset goes round again.
type prompts struct {
	*recorded.Dataset
	apis       []string // the routes that entries are written for, sorted; empty stands for the class's
	models     []string // some of the models that they ask for
	structured bool
	// modelFor holds, for each of apis, the model of its first entry. It is empty if any of them names none.
	modelFor map[string]string
}

func readPrompts(ctx context.Context, c Class, seed uint64) (*prompts, error) {
	if c.Prompts != nil { // in the order given, so that a request's index tells its prompt
		d, form := &recorded.Dataset{SHA256: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", c.Prompts)))}, &recorded.Form{}
		for _, text := range c.Prompts {
			d.Entries = append(d.Entries, recorded.Entry{Messages: []recorded.Message{{Role: recorded.User, Text: text}}, Form: form})
		}
		return &prompts{Dataset: d, apis: []string{""}}, nil
	}
	d, err := recorded.ReadDataset(ctx, c.Dataset)
	if err != nil {
		return nil, err
	}
	p := &prompts{Dataset: d, modelFor: map[string]string{}}
	for _, e := range d.Entries {
		if err := p.admit(c, e); err != nil {
			return nil, textfile.Errorf(c.Dataset, 0, "%w", err)
		}
	}
	slices.Sort(p.apis)
	rand.New(rand.NewPCG(seed, seed)).Shuffle(len(d.Entries), func(i, j int) {
		d.Entries[i], d.Entries[j] = d.Entries[j], d.Entries[i]
	})
	return p, nil
}

// admit notes what an entry needs, and refuses it if the class cannot send it as it is.
func (p *prompts) admit(c Class, e recorded.Entry) error {
	structured := e.Tools || native(e.API) || slices.ContainsFunc(e.Messages, func(m recorded.Message) bool { return m.Raw != nil })
	switch {
	case e.API != "" && c.API != "" && e.API != c.API:
		return fmt.Errorf("it has entries for the %s route, but the run uses the %s route: "+
			"leave the route unset, so that each entry goes to its own route", e.API, c.API)
	case !apis.Generates(c.API) && structured:
		return fmt.Errorf("it has entries with tools or with content other than text, which the %s route cannot take", c.API)
	case c.Batch > 1 && (e.API != "" && len(e.Messages) > 1 || e.Form != p.Entries[0].Form):
		return fmt.Errorf("its entries are whole requests, with their own inputs or fields, "+
			"so they cannot be joined into batches of %d: leave the batch size unset", c.Batch)
	}
	p.apis, p.structured = plain.AppendNew(p.apis, e.API), p.structured || structured
	const mostModels = 100
	name := gjson.ParseBytes(e.Fields["model"]).Str // anything but a name is the server's to refuse
	if e.Fields["model"] != nil && len(p.models) < mostModels {
		p.models = plain.AppendNew(p.models, name)
	}
	if _, seen := p.modelFor[e.API]; !seen || name == "" {
		p.modelFor[e.API] = name
	}
	return nil
}

// native reports whether entries for a route hold their messages in its own form.
func native(api string) bool { return api == apis.Responses || api == apis.Messages }

func (p *prompts) entry(index int) recorded.Entry {
	n := len(p.Entries)
	return p.Entries[(index%n+n)%n]
}

// script returns the requests of one arrival.
func (p *prompts) script(c Class, nonce uint64, index int, src rand.Source) Script {
	e := p.entry(index * max(1, c.Batch))
	base := c.request()
	base.To.API, base.Native, base.Fields = cmp.Or(e.API, c.API), native(e.API), e.Fields
	if c.Model != "" && e.Fields["model"] != nil {
		base.Fields = maps.Clone(e.Fields)
		delete(base.Fields, "model")
	}
	if !apis.Generates(base.To.API) {
		base.Messages = p.inputs(c, nonce, index)
		return Script{Turns: []Request{base}}
	}
	if c.Nonce {
		e.Messages = opened(e, tag(nonce, index))
	}
	turns := turnsOf(e, max(1, c.Turns))
	for i, t := range turns {
		chosen := cmp.Or(c.Output.draw(src), e.MaxTokens, t.OutputTokens)
		turns[i] = base
		turns[i].Messages = t.Messages
		if e.Tools && i > 0 {
			turns[i].Carry = CarryNothing
		}
		turns[i].OutputTokens, turns[i].AnyLength = cmp.Or(chosen, defaultOutput), chosen == 0
		if len(turns) > 1 { // a turn meets the earlier ones in the cache, and not the same entry from another load
			turns[i].Shared, turns[i].CacheScope = i > 0, derive(nonce, forScope, index)
		}
	}
	return Script{Turns: turns, Think: c.ThinkTime, Conversation: c.Turns > 1}
}

// turnsOf returns up to most requests of an entry, with only their messages and the length of the recorded reply, if there is one.
//
// In a plain transcript they are the first turns, and the server's replies take the place of the recorded ones. A real
// reply would not match a recorded tool's result, so with tools each turn holds its history as it was recorded.
// The turns are then the last ones, so that even a single request carries the calls and their results.
func turnsOf(e recorded.Entry, most int) (turns []Request) {
	messages := make([]Message, len(e.Messages))
	from := 0
	for i, m := range e.Messages {
		messages[i] = Message{Role: m.Role, Text: m.Text, Raw: m.Raw}
		if e.Recorded && m.Role == recorded.Assistant && e.Messages[i-1].Role != recorded.Assistant {
			turns = append(turns, Request{Messages: messages[from:i:i], OutputTokens: max(1, max(len(m.Text), len(m.Raw))/bytesPerToken)})
			if !e.Tools {
				from = i + 1
			}
		}
	}
	if !e.Recorded || messages[len(messages)-1].Role != Assistant {
		turns = append(turns, Request{Messages: messages[from:]})
	}
	if e.Tools {
		return turns[max(0, len(turns)-most):]
	}
	return turns[:min(len(turns), most)]
}

// inputs returns the inputs of a request to a non-generative route: an entry's own, or else the first prompt of each entry of a batch.
func (p *prompts) inputs(c Class, nonce uint64, index int) (inputs []Message) {
	batch := max(1, c.Batch)
	for i := range batch {
		e := p.entry(index*batch + i)
		for _, m := range e.Messages {
			if m.Role != recorded.User {
				continue
			}
			if c.Nonce {
				m, _ = m.Opened(tag(nonce, index, len(inputs)), e.API)
			}
			inputs = append(inputs, Message{Role: User, Text: m.Text})
			if e.API == "" {
				break
			}
		}
	}
	return inputs
}

func tag(nonce uint64, place ...int) string {
	return fmt.Sprintf("%08x", uint32(derive(derive(nonce, forTurn), place...)))
}

// opened returns the messages of an entry, with a tag before the first that can take one.
func opened(e recorded.Entry, tag string) []recorded.Message {
	messages := slices.Clone(e.Messages)
	for i := range messages {
		if m, ok := messages[i].Opened(tag, e.API); ok {
			messages[i] = m
			break
		}
	}
	return messages
}

// addTraits adds what the entries bring to the traits of a mix.
func (p *prompts) addTraits(c Class, t *Traits) {
	t.Structured = t.Structured || p.structured
	for _, api := range p.apis {
		model := p.modelFor[api]
		if c.request().Body["model"] != nil { // it overrides the entries'
			model = ""
		}
		to := c.Destination()
		to.API = cmp.Or(api, c.API)
		t.reach(to, model)
	}
	if skipped := p.SkippedText(); skipped != "" {
		t.Notes = append(t.Notes, "dataset entries that cannot be sent: "+skipped)
	}
	if len(p.LeftOut) > 0 {
		t.Notes = append(t.Notes, "these keys of the dataset are not sent: "+quotedList(p.LeftOut))
	}
	if len(p.models) > 0 && c.Model == "" {
		t.Notes = append(t.Notes, "entries of the dataset name their own model: "+quotedList(p.models))
	}
}

func quotedList(names []string) string { return plain.List(plain.Each(names, textfile.Quote)) }

// describe returns a part of [Traits.Description], a format that must not be reworded.
func (p *prompts) describe(c Class) string {
	s := fmt.Sprintf("dataset %.8s of %d entries", p.SHA256, len(p.Entries))
	if c.Prompts != nil {
		s = fmt.Sprintf("%s (%.8s)", plain.Count(len(c.Prompts), "prompt"), p.SHA256)
	}
	own := slices.DeleteFunc(slices.Clone(p.apis), func(api string) bool { return api == "" || api == c.API })
	return s + clause(len(own) > 0, " with requests for %s", plain.List(own)) +
		clause(c.Nonce, " with a nonce") +
		clause(!c.Output.IsZero() && slices.ContainsFunc(p.apis, apis.Generates), " / %v out", c.Output)
}
