package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// Mix is the [Source] for one class of requests or a weighted mix of them.
type Mix struct {
	seed    uint64
	classes []Class
	prompts []*prompts // by class; nil for a synthetic one
	weight  float64    // of the classes that have no rate

	// So many classes have rates of their own, which add up to beside. See [At] for rate.
	rated  int
	beside float64
	rate   *float64

	// See [Mix.Warm].
	warm     bool
	preceded int
}

// NewMix checks the classes and reads their datasets.
func NewMix(ctx context.Context, classes []Class, seed uint64) (*Mix, error) {
	m := &Mix{seed: seed, classes: classes, prompts: make([]*prompts, len(classes)), beside: Beside(classes)}
	for i, c := range classes {
		if c.Rate > 0 {
			m.rated++
		} else {
			m.weight += cmp.Or(c.Weight, 1)
		}
		if err := c.CheckRoute(); err != nil {
			return nil, err
		}
		if c.realText() {
			if c.PrefixTokens > 0 || c.RepeatToken != nil {
				return nil, errors.New("a dataset brings its own prompts, so it takes neither a shared prefix nor a repeated token")
			}
			var err error
			m.prompts[i], err = readPrompts(ctx, c, seed)
			if err != nil {
				return nil, err
			}
			continue
		}
		if c.Input.Min() < 1 || c.Output.Min() < 1 && apis.Generates(c.API) {
			return nil, fmt.Errorf("a workload needs at least 1 token in and out, not %v in and %v out", c.Input, c.Output)
		}
		if c.PrefixTokens >= c.Input.Min() {
			return nil, fmt.Errorf("a shared prefix of %d tokens must be shorter than the prompt of %d, "+
				"because the input length includes the prefix", c.PrefixTokens, c.Input.Min())
		}
	}
	return m, nil
}

// Script implements [Source].
func (m *Mix) Script(nonce uint64, index int) Script {
	src := rand.NewPCG(derive(m.seed, index), m.seed)
	return m.script(m.pick(rand.New(src).Float64()), nonce, index, src)
}

func (m *Mix) script(which int, nonce uint64, index int, src *rand.PCG) Script {
	c := m.classes[which]
	if p := m.prompts[which]; p != nil {
		return p.script(c, nonce, index, src)
	}
	script := Script{Think: c.ThinkTime}
	for turn := range max(1, c.Turns) {
		r := c.request()
		r.Shared = c.shares()
		if turn > 0 {
			c.Input = cmp.Or(c.TurnInput, c.Input)
		}
		for i := range max(1, c.Batch) { // a class has turns or batches, never both
			input := c.Input.draw(src)
			own := Segment{Seed: derive(nonce, forTurn, turn+i) + uint64(index), Tokens: input}
			segments := []Segment{own}
			switch {
			case c.RepeatToken != nil:
				segments[0] = Segment{Seed: uint64(*c.RepeatToken), Tokens: input, Repeat: true}
			case c.PrefixTokens > 0 && turn == 0:
				groups := max(1, c.PrefixGroups)
				group := ((m.preceded+index)%groups + groups) % groups
				own.Tokens -= c.PrefixTokens
				segments = []Segment{{Seed: derive(lo.Ternary(m.primes(c), 0, nonce), forPrefix, which) + uint64(group), Tokens: c.PrefixTokens}, own}
			}
			r.Messages = append(r.Messages, Message{Role: User, Segments: segments, Images: c.images(c.Images, nonce, index, turn)})
			r.InputTokens += input
		}
		if c.Images > 0 { // only the server knows how many tokens they take
			r.InputTokens = 0
		}
		if apis.Generates(c.API) {
			r.OutputTokens = c.Output.draw(src)
		}
		script.Turns = append(script.Turns, r)
	}
	return script
}

// mostPrimed bounds the prefixes of a class that are sent ahead. Few caches keep more until their turn comes again.
const mostPrimed = 1024

// Warm returns the mix as a server meets it in the long run. Its prefixes are the same in every load, and it has [Mix.Primers].
// They are taken in turn from where so many earlier arrivals left off.
func (m *Mix) Warm(preceded int) *Mix {
	warm := *m
	warm.warm, warm.preceded = true, preceded
	return &warm
}

func (m *Mix) primes(c Class) bool {
	return m.warm && c.PrefixTokens > 0 && c.PrefixGroups <= mostPrimed
}

// Primers returns requests that show a server the prefixes of a warm mix. They come in the order
// of a load's own requests, so a cache that is too small keeps none for long enough.
func (m *Mix) Primers(nonce uint64) (primers []Request) {
	for which, c := range m.classes {
		groups := max(1, c.PrefixGroups)
		for index := -groups; index < 0 && m.primes(c); index++ {
			r := m.script(which, derive(nonce, forPrefix), index, rand.NewPCG(derive(m.seed, index), m.seed)).Turns[0]
			r.OutputTokens = min(r.OutputTokens, 1)
			primers = append(primers, r)
		}
	}
	return primers
}

// Alike reports whether every script has the same lengths and destination.
func (m *Mix) Alike() bool { return !Seeded(m.classes) && m.prompts[0] == nil }

// pick returns the class on which a uniform draw from [0, 1) falls.
func (m *Mix) pick(draw float64) int {
	_, whole := m.share(m.classes[0])
	left := draw * whole
	for i, c := range m.classes {
		part, _ := m.share(c)
		left -= part
		if left < 0 {
			return i
		}
	}
	return len(m.classes) - 1
}

// Traits implements [Source]. The description is a format, and must not be reworded.
func (m *Mix) Traits() Traits {
	t := Traits{EntryModels: map[Destination]string{}, Beside: m.beside}
	var parts []string
	for i, c := range m.classes {
		part := fmt.Sprintf("%v in", c.Input) + clause(apis.Generates(c.API), " / %v out", c.Output)
		if p := m.prompts[i]; p != nil {
			part = p.describe(c)
			p.addTraits(c, &t)
			t.Listed = true
		} else {
			t.reach(c.request().To, "")
		}
		part += c.extras()
		if len(m.classes) > 1 {
			t.Classes = append(t.Classes, c.Name)
			share := fmt.Sprintf("%.0f%% %s", 100*cmp.Or(c.Weight, 1)/m.weight, c.Name)
			part = fmt.Sprintf("%s (%s)", lo.Ternary(c.Rate > 0, c.ownRate()+" beside the load's rate", share), part)
		}
		parts = append(parts, part)
		t.Shared = t.Shared || c.shares()
		t.RealText = t.RealText || c.realText() || c.Turns > 1 || c.Images > 0
		t.Structured = t.Structured || c.structured()
	}
	t.Description = strings.Join(parts, " + ")
	return t
}
