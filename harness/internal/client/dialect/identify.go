package dialect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// listedModel is an entry of /v1/models, with what various servers add to it.
type listedModel struct {
	ID          string   `json:"id"`
	Aliases     []string `json:"aliases"`
	OwnedBy     string   `json:"owned_by"`
	MaxModelLen int      `json:"max_model_len"`
	Parent      string   `json:"parent"` // of a LoRA adapter
	Root        string   `json:"root"`   // the same for all names of one model
	Meta        struct {
		Vocabulary int `json:"n_vocab"`
		Context    int `json:"n_ctx"`
	} `json:"meta"`
}

func (m listedModel) answersTo(name string) bool {
	return m.ID == name || m.ID == name+":latest" || m.ID == "models/"+name || slices.Contains(m.Aliases, name) ||
		m.adapter() && name == m.Parent+":"+m.ID || m.ID == path.Base(name) && kinds[kindOf(m.OwnedBy)].byFolder
}

func (m listedModel) adapter() bool { return m.Parent != "" }

// selector returns the name that makes the server use m.
func (m listedModel) selector() string {
	if m.adapter() && kinds[kindOf(m.OwnedBy)].qualified {
		return m.Parent + ":" + m.ID
	}
	return m.ID
}

// adapterIn returns the listed adapter that a body's field names, in either spelling.
func (c *Client) adapterIn(fields object) (listedModel, bool) {
	name := fields.get("model").Str
	return lo.Find(c.models, func(m listedModel) bool { return m.adapter() && m.answersTo(name) })
}

// checkAdapter refuses req if it names an adapter on a route that would serve the base model in its place.
func (c *Client) checkAdapter(req workload.Request) error {
	if m, ok := c.adapterIn(c.settings(&c.mode, &req, false)); ok && slices.Contains(c.traits().baseOnly, c.mode.route) {
		return &advice{badInput(fmt.Sprintf("its %s route would serve the base model in place of the adapter %q", c.mode.route.api, m.ID)),
			"choose another route with SLOBENCH_API"}
	}
	return nil
}

// checkUnlisted refuses a name that the server accepts without listing it, if it does the same with one that is made up.
// Behind its router, SGLang lists no adapters, and serves the base model under any name that has no colon.
func (c *Client) checkUnlisted(ctx context.Context, name string) error {
	if len(c.models) == 0 || c.server.Simulated {
		return nil
	}
	req, decoy := textRequest(probeText, 1), name+"-made-up"
	req.Body = object{"model": encode(decoy)}
	if r := c.try(ctx, &c.mode, req); r.err == nil && cmp.Or(r.model, decoy) == decoy { // and its replies do not say who answered
		return errors.New("it also answers to a made-up name, so another model may be measured; an adapter on SGLang is named base:adapter")
	}
	return nil
}

// identify finds the model, and the server's kind, version and context, without generating anything.
func (c *Client) identify(ctx context.Context) error {
	models, listErr := c.listModels(ctx)
	// A gateway, or a key with few rights, may hide the list from one who can generate.
	hidden := wire.Kind(listErr) == record.HTTPError && !notReady(listErr) && statusOf(listErr)/100 != 3
	if listErr != nil && !hidden {
		return fmt.Errorf("GET %s/models: %w", c.address.base, listErr)
	}
	name := c.options.Model
	if own := c.options.EntryModels[c.to]; name == "" && own != "" && len(models) != 1 {
		name = cmp.Or(gjson.ParseBytes(c.options.ExtraBody["model"]).Str, own)
	}
	model, listed := chooseModel(models, name)
	if !listed && model.ID == "" {
		return &advice{fmt.Errorf("the server has %d models: %s", len(models), names(models)), "name one in SLOBENCH_MODEL"}
	}
	c.server.Context = max(0, cmp.Or(model.MaxModelLen, model.Meta.Context))
	c.server.Kind = kindOf(model.OwnedBy)
	if own := c.describe(ctx); len(models) == 0 && len(own) > 0 {
		models = []listedModel{{ID: own[0], Aliases: own}}
		model, listed = chooseModel(models, name)
	}
	c.models, c.model, c.vocabulary = models, model.selector(), model.Meta.Vocabulary
	if reserved := c.traits().reserved; c.server.Context > reserved {
		c.server.Context -= reserved
	}
	c.unlisted = ""
	if !listed {
		c.unlisted = names(models)
		if !c.traits().openList {
			return c.unknownModel(nil)
		}
	}
	c.server.Model, c.server.Version = c.shown(c.model), c.shown(c.server.Version)
	c.server.Simulated = c.server.Kind == KindSimulated

	nameless := c.traits().baseName != "" || c.route != nil && c.route.owner == KindLlamaCpp ||
		c.options.Need == ServerTimings && c.server.Kind != KindOllama
	list := public(c.address.url(c.address.base + "/models"))
	switch {
	case c.model != "" || nameless:
		return nil
	case unauthorized(listErr):
		return listErr
	case listErr != nil:
		return &advice{fmt.Errorf("%s lists no models (%w)", list, listErr), "check SLOBENCH_URL, or name the model in SLOBENCH_MODEL"}
	}
	return &advice{fmt.Errorf("%s lists no models", list), "load one, check SLOBENCH_URL, or name the model in SLOBENCH_MODEL"}
}

func (c *Client) listModels(ctx context.Context) ([]listedModel, error) {
	body, err := c.get(ctx, c.address.url(c.address.base+"/models"))
	var list struct {
		Data []listedModel `json:"data"`
	}
	_ = json.Unmarshal(body, &list) // a field of another type is skipped, and anything else lists nothing
	return slices.DeleteFunc(list.Data, func(m listedModel) bool { return m.ID == "" }), err
}

// chooseModel returns the entry for a name, or the only one for none. Where the
// list lacks it, listed is false and the entry has only the owner that all others share.
func chooseModel(models []listedModel, name string) (model listedModel, listed bool) {
	i := slices.IndexFunc(models, func(m listedModel) bool { return m.answersTo(name) || name == "" && len(models) == 1 })
	if i < 0 {
		model.ID = name
		if len(models) > 0 && !slices.ContainsFunc(models, func(m listedModel) bool { return m.OwnedBy != models[0].OwnedBy }) {
			model.OwnedBy = models[0].OwnedBy
		}
		return model, len(models) == 0
	}
	model = models[i]
	if parent := slices.IndexFunc(models, func(m listedModel) bool { return m.ID == model.Parent }); parent >= 0 {
		model.MaxModelLen = cmp.Or(model.MaxModelLen, models[parent].MaxModelLen)
	}
	return model, true
}

func names(models []listedModel) string {
	ids := plain.Each(models, func(m listedModel) string { return m.ID })
	return strings.Join(ids, ", ")
}

// unknownModel is the error for a model that is not listed. The cause, if there is one, is how a probe failed.
// A model that the workload names is bad input. The run's own fails only this config, whose server may have loaded the wrong one.
func (c *Client) unknownModel(cause error) error {
	err := fmt.Errorf("unknown model %q: the server has %s", c.model, c.unlisted)
	if cause != nil {
		err = fmt.Errorf("%s; %w", plain.Clip(c.secrets.Redact(err.Error()), longestShown/2), cause)
	}
	if c.options.Model == "" {
		return &advice{badInput(err.Error()), fixEntryModel}
	} else if c.model != cmp.Or(c.asked.Model, c.address.deployment) {
		return &advice{badInput(err.Error()), "give the workload's class a model that it serves"}
	}
	return &advice{err, "set SLOBENCH_MODEL to a model that it serves"}
}

// ask returns what the server says at a path under its root. Gateways hide these routes, so a failure says nothing.
func (c *Client) ask(ctx context.Context, path string) gjson.Result {
	if body, err := c.get(ctx, c.address.url(c.address.root+path)); err == nil && json.Valid(body) {
		return gjson.ParseBytes(body)
	}
	return gjson.Result{}
}

// kindOf returns the kind of server that lists its models under an owner.
func kindOf(owner string) string {
	kind, _ := lo.FindKeyBy(kinds, func(_ string, t traits) bool { return slices.Contains(t.owners, owner) })
	return cmp.Or(kind, KindUnknown)
}

// describe reads the page on which the server describes itself, which may also show its kind. It returns any names of its model there.
func (c *Client) describe(ctx context.Context) []string {
	s, asked := &c.server, map[string]gjson.Result{}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		a := kinds[kind].about
		if kind != s.Kind && (s.Kind != KindUnknown || a.sign == "") {
			continue
		}
		for _, name := range a.pages {
			if _, known := asked[name]; !known {
				asked[name] = c.ask(ctx, name)
			}
			page := asked[name]
			if !given(page.Get(cmp.Or(a.sign, "@this"))) {
				continue
			}
			s.Kind, s.Version, s.Context = kind, page.Get(a.version).Str, cmp.Or(count(page.Get(a.context)), s.Context)
			c.cuts = kinds[kind].cuts && page.Get(a.cutting).Type != gjson.False
			if file := page.Get(a.file).Str; file != "" {
				s.ModelFile = c.shown(path.Base(strings.ReplaceAll(file, `\`, "/")))
			}
			return lo.Compact(plain.Each(a.models, func(field string) string { return page.Get(field).Str }))
		}
	}
	return nil
}

// loadedContext returns the context of the model from a page of those that are loaded.
func (c *Client) loadedContext(ctx context.Context, page string) int {
	for loaded := range c.ask(ctx, page).Get("models").Values() {
		if (listedModel{ID: loaded.Get("name").Str}).answersTo(c.model) {
			return count(loaded.Get("context_length"))
		}
	}
	return 0
}

// The values of result.Server.Timestamps.
const (
	KernelTimestamps = "kernel"
	ReadTimestamps   = "read"
)
