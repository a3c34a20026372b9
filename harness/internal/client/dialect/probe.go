package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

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
func (c *Client) probe(ctx context.Context) error {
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
	if err := c.identify(ctx); err != nil {
		return err
	}
	r, err := c.chooseMode(ctx)
	if err == nil && r.resp.LiteLLM {
		r, err = c.seeThroughLiteLLM(ctx, r)
	}
	if err == nil && c.unlisted != "" {
		err = c.checkUnlisted(ctx, c.model)
	}
	if err != nil && c.unlisted != "" && !fatal(err) && !errors.Is(err, ErrNoTimings) {
		return c.unknownModel(err)
	} else if err != nil {
		return err
	}
	if err := c.checkAdapter(workload.Request{}); err != nil {
		return err
	}
	r = c.learnOutput(ctx, r)
	if r.err != nil {
		return r.err
	}
	if err := c.learnInput(ctx, r); err != nil {
		return err
	}
	if err := c.learnCache(ctx, r); err != nil {
		return err
	}
	if page := c.traits().loaded; page != "" {
		c.server.Context = c.loadedContext(ctx, page)
	}
	c.report(r)
	c.probing = false
	return nil
}

// modes returns the ways of asking that are worth a try, best first.
func (c *Client) modes() ([]requestMode, error) {
	var modes []requestMode
	kind, o := c.server.Kind, c.options
	for _, r := range routesFor(kind, o, c.route) {
		target, err := c.wire.Target(c.address.routeURL(r))
		if err != nil {
			return nil, err
		}
		m := requestMode{route: r, target: target, ids: prompt.SafeIDs(c.vocabulary), words: prompt.Uncalibrated()}
		m.fields = slices.DeleteFunc(r.wanted(kind, o), func(field string) bool {
			return slices.Contains(o.DropFields, field) || slices.Contains(kinds[kind].ignores, field)
		})
		if i := slices.Index(m.fields, minTokens); i >= 0 && slices.Contains(m.fields, returnTokenIDs) && !r.takesMessages {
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
func (c *Client) chooseMode(ctx context.Context) (*reply, error) {
	modes, err := c.modes()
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
		if err := c.learnVocabulary(ctx, m); err != nil {
			return nil, err
		}
		r := c.negotiate(ctx, m)
		switch {
		case r.err == nil && c.options.Need == ServerTimings && (r.usage.PrefillTokens <= 0 || r.usage.PrefillMillis < 0):
		case r.err == nil && len(m.route.limits) > 1 && r.record.OutputTokens > 2*probeOutput:
			unbounded = cmp.Or(unbounded, r)
		case r.err == nil:
			c.mode = *m
			return r, nil
		case fatal(r.err) || ctx.Err() != nil:
			return nil, r.err
		case missingRoute(r.err) && c.options.Need == ServerTimings && c.route == nil:
		case clearest == nil || !missingRoute(r.err) && (m.limit == maxTokens || missingRoute(clearest) && statusOf(r.err) != 0):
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

var lastID = regexp.MustCompile(`logit_bias .* \[0, (\d+)\]`)

// learnVocabulary keeps ids beyond the vocabulary from a server that would not refuse them.
// SGLang does check those of logit_bias, and its refusal gives the range.
func (c *Client) learnVocabulary(ctx context.Context, m *requestMode) error {
	if !m.useIDs || !c.traits().trustsIDs {
		return nil
	}
	text, req := *m, textRequest(probeText, 1)
	text.useIDs, text.fields = false, nil
	req.Body = object{"logit_bias": object{strconv.Itoa(prompt.HighestID): encode(0)}.encode()}
	err := c.try(ctx, &text, req).err
	if match := lastID.FindStringSubmatch(refusalIn(err).message); match != nil {
		m.ids = prompt.SafeIDs(count(gjson.Parse(match[1])) + 1)
	}
	return lo.Ternary(fatal(err), err, nil)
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
	r := c.try(ctx, m, m.probeRequest(0))
	kind := wire.Kind(r.err)
	if kind != record.HTTPError && kind != record.ErrorEvent || fatal(r.err) || missingRoute(r.err) || len(m.fields) == 0 {
		return r
	}
	fields := m.fields
	m.fields = nil
	r = c.try(ctx, m, m.probeRequest(0))
	for _, field := range fields {
		if r.err == nil {
			r = c.offer(ctx, m, field, r)
		}
	}
	return r
}

// offer adds a field to m if the server accepts it. It returns the new reply, or the last good one if the field was refused.
func (c *Client) offer(ctx context.Context, m *requestMode, field string, last *reply) *reply {
	without := m.fields
	m.fields = append(slices.Clip(without), field)
	r := c.try(ctx, m, m.probeRequest(0))
	if r.err == nil || fatal(r.err) {
		return r
	}
	m.fields = without
	return last
}

// probeRequest returns a short request, whose prompt differs with the seed.
func (m *requestMode) probeRequest(seed uint64) workload.Request {
	if !m.useIDs {
		return textRequest(lo.Ternary(seed == 0, probeText, fmt.Sprint(uint32(seed), ". ", probeText)), probeOutput)
	}
	return syntheticRequest(probeOutput, workload.Segment{Seed: seed, Tokens: probeInput - 1}, m.ids.Highest())
}

func syntheticRequest(output int, segments ...workload.Segment) workload.Request {
	return workload.Request{Messages: []workload.Message{{Role: workload.User, Segments: segments}}, OutputTokens: output}
}

func textRequest(text string, output int) workload.Request {
	return workload.Request{Messages: []workload.Message{{Role: workload.User, Text: text}}, OutputTokens: output}
}

// try sends a probe, and again if it failed in a way that may pass. It moves
// m.target along redirects, so that no measured request pays for one.
func (c *Client) try(ctx context.Context, m *requestMode, req workload.Request) *reply {
	return c.tryWithin(ctx, m, req, min(cmp.Or(c.options.Timeout, probeTimeout), probeTimeout))
}

func (c *Client) tryWithin(ctx context.Context, m *requestMode, req workload.Request, timeout time.Duration) (r *reply) {
	start := time.Now()
	req.OutputTokens = max(req.OutputTokens, m.route.leastLimit)
	for range probeTries {
		err := c.following(ctx, &m.target, func() error {
			call := c.prepare(m, req, fmt.Sprintf("probe-%x", c.sequence.Add(1)), false)
			call.timeout = timeout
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
	if r.model != "" && len(o.ModelAliases) == 0 { // with those, any of several may answer
		s.Answerer = bare(c.shown(r.model))
	}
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
	note(r.usage.ReasoningTokens > 0 && rec.ReasoningBytes == 0 && !o.Unstreamed,
		"the model reasons without streaming it, so TTFT includes the reasoning and TPOT covers only the answer")
	note(slices.Contains(s.Dropped, temperature), "the temperature is not sent, so the server's default applies")
	note(m.overcountsCache, "the server reports a prompt that it has never seen as cached, as with separate prefill and decode, "+
		"so its count of cached tokens is ignored and cache hits cannot be seen")
	note(c.noFallbacks, "LiteLLM is asked not to fall back, since it can hide that another model answered; "+
		"SLOBENCH_DROP_FIELDS="+disableFallbacks+" allows it")
	note(r.model != "" && !sameModel(r.model, r.call.model) && !sameModel(r.model, c.model),
		"the replies name the model "+c.shown(r.model)+", which is taken for another name of "+cmp.Or(s.Model, "the server's"))
	note(c.unlisted != "", "the server does not list the model "+s.Model+", but accepts that name")
	note(c.rateLimit != "",
		"the server limits the rate of requests, so probing had to wait ("+c.rateLimit+"); a load above that limit measures the limit")
	note(s.Proxy != "", "requests go through the proxy "+s.Proxy+", whose delay and buffering are part of every figure")
}

// learnOutput finds out whether reply lengths can be forced, and returns the reply that showed it, or one that failed.
//
// min_tokens costs SGLang a pass over its vocabulary for each sequence and step. It is added only where ignore_eos
// does not force the length, or where the tokens that follow an EOS, which may have no text, could not be timed by their ids.
// A chat always gets it, because what follows an EOS can break the parser of a format such as gpt-oss's.
func (c *Client) learnOutput(ctx context.Context, r *reply) *reply {
	m := &c.mode
	if m.spareMinTokens && r.seen.ids > 0 {
		r = c.confirmForced(ctx, r)
		if r.err != nil || m.exactOutput {
			return r
		}
	}
	if m.spareMinTokens {
		m.spareMinTokens = false
		r = c.offer(ctx, m, minTokens, r)
	}
	return c.confirmForced(ctx, r)
}

// confirmForced sets exactOutput if r, or one of a few further probes, has the very length that was asked for. It returns the last reply.
func (c *Client) confirmForced(ctx context.Context, r *reply) *reply {
	m := &c.mode
	forcing := slices.Contains(m.fields, ignoreEOS) || slices.Contains(m.fields, minTokens)
	trusted := !m.route.unforced || slices.Contains(c.traits().forces, m.route)
	if !forcing || !trusted || len(c.options.Stop) > 0 {
		return r
	}
	for tries := 1; tries < probeTries && r.err == nil && r.record.OutputTokens != probeOutput; tries++ {
		r = c.try(ctx, m, m.probeRequest(0))
	}
	// A model that is still reasoning reaches the limit by itself, and a gateway that streams no ids may have dropped the fields.
	reasoning := r.record.TextBytes == 0 && (r.record.ReasoningBytes > 0 || r.usage.ReasoningTokens > 0)
	unproven := reasoning && c.server.Kind == KindUnknown && r.seen.ids == 0
	m.exactOutput = r.err == nil && r.record.OutputTokens == probeOutput && !unproven
	return r
}

// learnInput finds out how the server counts a prompt, if it says.
func (c *Client) learnInput(ctx context.Context, r *reply) error {
	m := &c.mode
	if r.record.InputTokens == 0 {
		return nil
	}
	if m.useIDs {
		if r.record.InputTokens != probeInput {
			longer := m.probeRequest(0)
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
	if uncounted := with.record.InputTokens > 0 && added < fewestTokens; uncounted && c.traits().blind {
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
	suspect := c.traits().split || r.record.CachedTokens > 0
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
