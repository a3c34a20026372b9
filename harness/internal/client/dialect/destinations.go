package dialect

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A workload's classes may go to several routes and models of one server. Each such
// destination has a client of its own, probed by itself, on the first one's connections.

// For returns the client for a destination that has been reached. The zero one is c itself until then. Only c must be closed.
func (c *Client) For(to workload.Destination) *Client {
	client := c.reached[to]
	if client == nil && to != (workload.Destination{}) {
		panic(fmt.Sprintf("dialect: a request for %+v was prepared before Reach", to))
	}
	return cmp.Or(client, c)
}

// sampled is how many of a source's arrivals are searched for what a server might not take.
const sampled = 1000

// Reach probes each destination of a source that c has not yet spoken to, and refuses a source that the
// server cannot be sent. It must precede [Client.Prepare] for such a source, and must not run during a load.
func (c *Client) Reach(ctx context.Context, source workload.Source) error {
	traits := source.Traits()
	for _, to := range traits.Destinations {
		if c.reached[to] != nil {
			continue
		}
		client, err := newClient(c.asked, to)
		if err != nil {
			return err
		}
		client.wire, client.schemas = c.wire, c.schemas
		if err := client.open(ctx); err != nil {
			return err
		}
		c.reached[to] = client
		same := func(s result.Server) bool { return s.Route == client.server.Route && s.Model == client.server.Model }
		if !same(c.server) && !slices.ContainsFunc(c.server.Others, same) {
			c.server.Others = append(c.server.Others, client.server)
		}
	}
	if !traits.RealText && !traits.Structured && !slices.ContainsFunc(c.models, listedModel.adapter) {
		return nil
	}
	for index := range sampled {
		for _, req := range source.Script(0, index).Turns {
			if req.TooLong != "" {
				continue
			}
			if err := c.For(req.To).takes(ctx, req); err != nil {
				return err
			}
		}
	}
	return nil
}

var imagePart = regexp.MustCompile(`"type"\s*:\s*"(image|image_url|input_image)"`)

// takes returns an error, which is [ErrBadInput] unless the server failed, if a part of req would be refused or lost.
func (c *Client) takes(ctx context.Context, req workload.Request) error {
	route := c.mode.route
	if model := gjson.ParseBytes(req.Fields["model"]).Str; model != "" && c.options.ExtraBody["model"] == nil && req.Body["model"] == nil {
		if err := c.serves(ctx, model); err != nil {
			return err
		}
	}
	if err := c.checkAdapter(req); err != nil {
		return c.explain(err)
	}
	raw := slices.ContainsFunc(req.Messages, func(m workload.Message) bool { return m.Raw != nil })
	inParts := func(m workload.Message) bool { return imagePart.Match(m.Raw) }
	images := !c.takesImages && (hasImages(req) || slices.ContainsFunc(req.Messages, inParts))
	tools := req.Fields["tools"] != nil || req.Body["tools"] != nil
	switch {
	case !route.takesMessages && (images || tools || raw && route.generates()):
		return badInput(fmt.Sprintf("the workload has tools, images or content parts, which %s cannot carry: "+
			"use SLOBENCH_API=chat, responses or messages", c.server.Route))
	case images:
		return c.learnImages(ctx)
	}
	return nil
}

const fixEntryModel = `correct the dataset, or send every entry to one model with SLOBENCH_EXTRA_BODY='{"model":"NAME"}'`

// serves refuses the model that a dataset's entry names, unless the server lists it or answers to it.
func (c *Client) serves(ctx context.Context, model string) error {
	listed := slices.ContainsFunc(c.models, func(m listedModel) bool { return m.answersTo(model) })
	if model == c.model || slices.Contains(c.accepted, model) || listed {
		return nil
	}
	if c.traits().anyName && len(c.models) == 1 { // with several it routes by name
		c.note("the dataset names a model that the server does not list, and " + c.server.Kind + " answers to any name with " + c.server.Model)
		return nil
	}
	cause := fmt.Sprintf("the dataset names the model %q", model)
	if len(c.models) > 0 {
		cause += ", and the server has " + names(c.models)
	}
	if len(c.models) == 0 || c.traits().openList {
		c.probing = true
		defer func() { c.probing = false }()
		req := textRequest(probeText, 1)
		req.Fields = object{"model": encode(model)}
		err := c.try(ctx, &c.mode, req).err
		if err == nil {
			err = c.checkUnlisted(ctx, model)
		}
		switch {
		case err == nil:
			c.accepted = append(c.accepted, model)
			return nil
		case ctx.Err() != nil || fatal(err):
			return cmp.Or(ctx.Err(), c.explain(err))
		default:
			cause = fmt.Sprintf("%s (%v)", plain.Clip(c.secrets.Redact(cause), longestShown/2), err)
		}
	}
	return badInput(c.shown(cause) + "; " + fixEntryModel)
}

// Notes returns the doubts about the measurement so far, on every route. Each is meant to be shown once.
func (c *Client) Notes() []string {
	notes := slices.Clone(c.server.Notes)
	for _, client := range c.reached {
		for _, note := range client.server.Notes {
			if !slices.Contains(c.server.Notes, note) {
				notes = append(notes, fmt.Sprintf("for %s on %s, %s", client.server.Model, client.server.Route, note))
			}
		}
	}
	slices.Sort(notes[len(c.server.Notes):])
	if err := c.schemas.fault(); err != nil {
		const unchecked = "a request's JSON Schema cannot be used, so replies to it were only checked to be JSON: "
		notes = append(notes, unchecked+c.shown(err.Error()))
	}
	return notes
}
