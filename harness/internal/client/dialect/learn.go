package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// learnOutput finds out whether reply lengths can be forced, and returns the reply that showed it.
//
// min_tokens costs SGLang a pass over its vocabulary for each sequence and step. It is added only where ignore_eos
// does not force the length, or where the tokens that follow an EOS, which may have no text, could not be timed by their ids.
func (c *Client) learnOutput(ctx context.Context, r *reply) (_ *reply, err error) {
	m := &c.mode
	if m.spareMinTokens && r.seen.ids > 0 {
		r, err = c.confirmForced(ctx, r)
		if err != nil || m.exactOutput {
			return r, err
		}
	}
	if m.spareMinTokens {
		m.spareMinTokens = false
		r = c.offer(ctx, m, minTokens, r)
		if r.err != nil {
			return nil, r.err
		}
	}
	return c.confirmForced(ctx, r)
}

// confirmForced sets exactOutput if r, or one of a few further probes, has the very length that was asked for.
func (c *Client) confirmForced(ctx context.Context, r *reply) (*reply, error) {
	m := &c.mode
	forcing := slices.Contains(m.fields, ignoreEOS) || slices.Contains(m.fields, minTokens)
	trusted := !m.route.unforced || slices.Contains(kinds[c.server.Kind].forces, m.route)
	if !forcing || !trusted || len(c.options.Stop) > 0 {
		return r, nil
	}
	for tries := 1; ; tries++ {
		m.exactOutput = r.record.OutputTokens == probeOutput
		if m.exactOutput || tries == probeTries {
			return r, nil
		}
		r = c.try(ctx, m, m.probeRequest())
		if r.err != nil {
			return nil, r.err
		}
	}
}

// learnInput finds out how the server counts a prompt, if it says.
func (c *Client) learnInput(ctx context.Context, r *reply) error {
	m := &c.mode
	if r.record.InputTokens == 0 {
		return nil
	}
	if m.useIDs {
		if r.record.InputTokens != probeInput {
			longer := m.probeRequest()
			longer.Messages[0].Segments[0].Tokens += probeInput
			m.miscounts = c.try(ctx, m, longer).record.InputTokens == r.record.InputTokens
		}
		if !m.miscounts {
			m.ids.Overhead, m.exactInput = max(0, r.record.InputTokens-probeInput), true
		}
		return nil
	}
	first, varied := r.record.InputTokens, false
	words, err := prompt.Calibrate(func(text string) (int, error) {
		r := c.try(ctx, m, textRequest(text, 1))
		varied = varied || r.record.InputTokens != first
		if r.record.InputTokens > 0 {
			return r.record.InputTokens, nil
		}
		return 0, cmp.Or(r.err, errors.New("the reply has no count"))
	})
	switch {
	case !varied:
		m.miscounts = true
	case err == nil:
		m.words, m.exactInput = words, words.Exact
	case fatal(err):
		return err
	}
	if m.exactInput && !m.route.generates() { // a server may count a query once, or once for each document
		one := workload.Message{Role: workload.User, Segments: []workload.Segment{{Tokens: m.overhead() + probeInput}}}
		r := c.try(ctx, m, workload.Request{Messages: []workload.Message{one, one}})
		m.exactInput = r.record.InputTokens == r.call.input
	}
	return nil
}

// learnImages refuses a server that takes no images. Ollama drops them without a word if its model cannot see.
func (c *Client) learnImages(ctx context.Context) error {
	const side, fewestTokens = 448, 16 // a placeholder for a dropped image costs fewer
	c.probing = true
	defer func() { c.probing = false }()
	req := textRequest(probeText, 1)
	without := c.try(ctx, &c.mode, req)
	req.Messages[0].Images = []workload.Image{{Seed: rand.Uint64(), Width: side, Height: side}}
	with := c.try(ctx, &c.mode, req)
	const fix = "serve a model that can see, or send no images"
	if err := cmp.Or(without.err, with.err); without.err != nil || fatal(err) {
		return cmp.Or(ctx.Err(), c.explain(err))
	} else if err != nil {
		return badInput(c.explain(&advice{fmt.Errorf("a request with an image failed: %w", err), fix}).Error())
	}
	added := with.record.InputTokens - without.record.InputTokens
	if uncounted := with.record.InputTokens > 0 && added < fewestTokens; uncounted && c.server.Kind == KindOllama {
		return badInput(fmt.Sprintf("%s drops the images that are sent to %s: %s", c.server.URL, c.server.Model, fix))
	} else if uncounted {
		c.note(fmt.Sprintf("an image adds only %d tokens to the server's count, so the server may be dropping images", added))
	}
	c.takesImages = true
	return nil
}

// unseenTokens is several of the largest blocks in which servers cache a prompt.
const unseenTokens = 512

// learnCache finds out whether the server's count of cached tokens means what it says. One that
// decodes apart from where it prefills can count all that was handed over, of a prompt that nobody has sent before.
func (c *Client) learnCache(ctx context.Context, r *reply) error {
	m := &c.mode
	suspect := kinds[c.server.Kind].split || r.record.CachedTokens > 0
	if !suspect || c.options.Need == ServerTimings || !m.route.generates() {
		return nil
	}
	own := unseenTokens
	if c.server.Context > 0 {
		own = max(1, min(own, c.server.Context-m.overhead()-probeOutput))
	}
	r = c.try(ctx, m, syntheticRequest(1, workload.Segment{Seed: rand.Uint64(), Tokens: m.overhead() + own}))
	m.overcountsCache = int(r.record.CachedTokens) > m.overhead()+own/2
	return ctx.Err() // any other failure is for the load to meet and count
}
