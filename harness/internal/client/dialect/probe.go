package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const (
	// probeText invites a reply far shorter than probeOutput, so that reaching that shows a forced length.
	probeText   = "Reply with the one word: yes"
	probeInput  = 8 // token ids
	probeOutput = 16

	// probeTries keeps one stray failure from passing for a missing feature.
	probeTries = 3
	// probeTimeout leaves Ollama time to load a large model, which it does inside the first request.
	probeTimeout = 5 * time.Minute
)

// probe fills c.server and c.mode.
func (c *Client) probe(ctx context.Context, asked *route) error {
	c.probing = true
	root := c.address.url(c.address.root)
	c.server = result.Server{URL: c.shown(public(root)), Timestamps: ReadTimestamps}
	if c.wire.KernelStamps() {
		c.server.Timestamps = KernelTimestamps
	}
	target, err := c.wire.Target(root)
	if err != nil {
		return &advice{err, "check HTTP_PROXY and HTTPS_PROXY"}
	}
	if target.Proxy != nil {
		c.server.Proxy, c.secrets = public(target.Proxy), append(c.secrets, userSecrets(target.Proxy.User)...)
	}
	if err := c.identify(ctx, asked); err != nil {
		return err
	}
	r, err := c.chooseMode(ctx, asked)
	if err != nil && c.unlisted != "" && !fatal(err) && !errors.Is(err, ErrNoTimings) {
		return c.unknownModel(err)
	} else if err != nil {
		return err
	}
	r, err = c.learnOutput(ctx, r)
	if err != nil {
		return err
	}
	if err := c.learnInput(ctx, r); err != nil {
		return err
	}
	if err := c.learnCache(ctx, r); err != nil {
		return err
	}
	if c.server.Kind == KindOllama {
		c.server.Context = c.ollamaContext(ctx)
	}
	c.report(r)
	c.probing = false
	return nil
}

// modes returns the ways of asking that are worth a try, best first.
func (c *Client) modes(asked *route) ([]requestMode, error) {
	var modes []requestMode
	kind, o := c.server.Kind, c.options
	for _, r := range routesFor(kind, o, asked) {
		target, err := c.wire.Target(c.address.routeURL(r))
		if err != nil {
			return nil, err
		}
		m := requestMode{route: r, target: target, ids: prompt.SafeIDs(c.vocabulary), words: prompt.Uncalibrated()}
		m.fields = slices.DeleteFunc(r.wanted(kind, o), func(field string) bool {
			return slices.Contains(o.DropFields, field) || slices.Contains(kinds[kind].ignores, field)
		})
		if i := slices.Index(m.fields, minTokens); i >= 0 && slices.Contains(m.fields, returnTokenIDs) {
			m.fields, m.spareMinTokens = slices.Delete(m.fields, i, i+1), true
		}
		if !r.generates() {
			modes = append(modes, m)
			continue
		}
		m.limit = r.limits[0]
		if r.takesIDs && o.Need != RealText && !kinds[kind].textual {
			withIDs := m
			withIDs.useIDs = true
			modes = append(modes, withIDs)
		}
		for i, limit := range r.limits {
			replaced := i+1 < len(r.limits) && slices.Contains(o.DropFields, limit)
			if !replaced && !slices.Contains(kinds[kind].ignores, limit) {
				m.limit = limit
				modes = append(modes, m)
			}
		}
	}
	return modes, nil
}

// chooseMode sets c.mode to the first that the server accepts, and returns its reply.
func (c *Client) chooseMode(ctx context.Context, asked *route) (*reply, error) {
	modes, err := c.modes(asked)
	if err != nil {
		return nil, err
	}
	var unbounded *reply // from a mode whose token limit was ignored
	var clearest error
	for i := range modes {
		m := &modes[i]
		if unbounded != nil && m.route != unbounded.call.mode.route {
			break
		}
		r := c.negotiate(ctx, m)
		switch {
		case r.err == nil && c.options.Need == ServerTimings && !r.hasTimings():
		case r.err == nil && len(m.route.limits) > 1 && r.record.OutputTokens > 2*probeOutput:
			unbounded = cmp.Or(unbounded, r)
		case r.err == nil:
			c.mode = *m
			return r, nil
		case fatal(r.err) || ctx.Err() != nil:
			return nil, r.err
		case missingRoute(r.err) && c.options.Need == ServerTimings && asked == nil:
		case clearest == nil || !missingRoute(r.err) && m.limit == maxTokens:
			clearest = fmt.Errorf("POST %s: %w", m.target.URL.Path, r.err)
		}
	}
	if unbounded != nil {
		c.mode = *unbounded.call.mode
		return unbounded, nil
	}
	if c.options.Need == ServerTimings && (clearest == nil || missingRoute(clearest)) {
		return nil, ErrNoTimings
	}
	return nil, cmp.Or(clearest, errors.New("no route is left to try"))
}

// fatal reports whether no other way of asking would fare better.
func fatal(err error) bool {
	kind := wire.Kind(err)
	return notReady(err) || unauthorized(err) || statusOf(err)/100 == 3 ||
		kind == record.Refused || kind == record.Timeout || kind == record.ClientLimit || kind == record.TooLarge
}

// negotiate leaves in m.fields only those that the server accepts. Error
// messages cannot be trusted to name the culprit, so it tries them one by one.
func (c *Client) negotiate(ctx context.Context, m *requestMode) *reply {
	r := c.try(ctx, m, m.probeRequest())
	kind := wire.Kind(r.err)
	if kind != record.HTTPError && kind != record.ErrorEvent || fatal(r.err) || missingRoute(r.err) || len(m.fields) == 0 {
		return r
	}
	fields := m.fields
	m.fields = nil
	r = c.try(ctx, m, m.probeRequest())
	if r.err != nil {
		return r
	}
	for _, field := range fields {
		r = c.offer(ctx, m, field, r)
		if r.err != nil {
			break
		}
	}
	return r
}

// offer adds a field to m if the server accepts it. It returns the new reply, or the last good one if the field was refused.
func (c *Client) offer(ctx context.Context, m *requestMode, field string, last *reply) *reply {
	without := m.fields
	m.fields = append(slices.Clip(without), field)
	r := c.try(ctx, m, m.probeRequest())
	if r.err == nil || fatal(r.err) {
		return r
	}
	m.fields = without
	return last
}

func (m *requestMode) probeRequest() workload.Request {
	if !m.useIDs {
		return textRequest(probeText, probeOutput)
	}
	return syntheticRequest(probeOutput, workload.Segment{Tokens: probeInput - 1}, m.ids.Highest())
}

func syntheticRequest(output int, segments ...workload.Segment) workload.Request {
	return workload.Request{Messages: []workload.Message{{Role: workload.User, Segments: segments}}, OutputTokens: output}
}

func textRequest(text string, output int) workload.Request {
	return workload.Request{Messages: []workload.Message{{Role: workload.User, Text: text}}, OutputTokens: output}
}

// try sends a probe, and again if it failed in a way that may pass. It moves
// m.target along redirects, so that no measured request pays for one.
func (c *Client) try(ctx context.Context, m *requestMode, req workload.Request) (r *reply) {
	start := time.Now()
	req.OutputTokens = max(req.OutputTokens, m.route.leastLimit)
	for range probeTries {
		err := c.following(ctx, &m.target, func() error {
			call := c.prepare(m, req, fmt.Sprintf("probe-%x", c.sequence.Add(1)), false)
			call.timeout = min(cmp.Or(call.timeout, probeTimeout), probeTimeout)
			r = call.send(ctx)
			return r.err
		})
		r.err = err
		if wire.Kind(err) == record.EmptyReply {
			r.err = nil // the request was understood; a model may well have nothing to say to it
		}
		if r.err == nil || ctx.Err() != nil || lasting(r.err, m) || time.Since(start) > time.Minute {
			break
		}
	}
	return r
}

// lasting reports whether the same request would fail in the same way again.
func lasting(err error, m *requestMode) bool {
	status := statusOf(err)
	namesField := slices.ContainsFunc(m.fields, func(field string) bool { return strings.Contains(refusalIn(err).message, field) })
	return unauthorized(err) || missingRoute(err) || status/100 == 3 || status/100 == 4 && namesField ||
		refusalIn(err).retryAfter > 0 || slices.Contains([]record.Status{record.Refused, record.TooLarge, record.RateLimited}, wire.Kind(err))
}

func (c *Client) note(text string) { c.server.Notes = plain.AppendNew(c.server.Notes, text) }

// report completes c.server from the mode chosen and from a reply to it.
func (c *Client) report(r *reply) {
	s, m, o := &c.server, &c.mode, c.options
	s.API, s.Route = m.route.api, c.shown(m.target.URL.Path)
	s.ExactLengths, s.TokenIDs, s.TemplateTokens = m.exactOutput, m.useIDs, m.overhead()
	s.Dropped = slices.DeleteFunc(m.route.wanted(s.Kind, o), func(field string) bool {
		return slices.Contains(m.fields, field) || field == minTokens && m.spareMinTokens
	})
	s.Dropped = slices.Compact(slices.Sorted(slices.Values(append(s.Dropped, o.DropFields...))))

	note := func(applies bool, text string) {
		if applies {
			c.note(text)
		}
	}
	rec := &r.record
	note(!m.exactOutput && !o.NaturalEnd && len(o.Stop) == 0 && m.route.generates(),
		"reply lengths cannot be forced on this server, so replies may end early; their real lengths are reported")
	note(rec.OutputTokens > 2*probeOutput, "the server ignores the token limit")
	note(rec.Estimated, "the server reports no usage, so output tokens are estimated by counting events")
	note(rec.InputTokens == 0 && !m.useIDs, "the server does not count prompts, so their lengths assume one token a word")
	note(m.miscounts, "the server gives every prompt the same count, so that is ignored and prompt lengths are not checked")
	note(rec.InputTokens > 0 && !m.exactInput && !m.miscounts, "prompt lengths are approximate on this server; its own counts are reported")
	note(r.usage.ReasoningTokens > 0 && !r.reasoned && !o.Unstreamed,
		"the model reasons without streaming it, so TTFT includes the reasoning and TPOT covers only the answer")
	note(slices.Contains(s.Dropped, temperature), "the temperature is not sent, so the server's default applies")
	note(m.overcountsCache, "the server reports a prompt that it has never seen as cached, as with separate prefill and decode, "+
		"so its count of cached tokens is ignored and cache hits cannot be seen")
	note(c.unlisted != "", "the server does not list the model "+s.Model+", but accepts that name")
	note(c.rateLimit != "",
		"the server limits the rate of requests, so probing had to wait ("+c.rateLimit+"); a load above that limit measures the limit")
	note(s.Proxy != "", "requests go through the proxy "+s.Proxy+", whose delay and buffering are part of every figure")
}
