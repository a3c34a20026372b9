package dialect

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// answerers keeps, for each model that is asked for, the name that its replies must give.
//
// That is the name in its first reply, because a server or a gateway may know a model by an alias. Once a reply gives the very
// name that was asked for, only that will do: a gateway may have sent the first request to its fallback.
type answerers struct {
	mu      sync.Mutex
	byAsked map[string]string
}

// expect takes note of a reply's name, and returns the one that it should have given.
func (a *answerers) expect(asked, named string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byAsked == nil {
		a.byAsked = map[string]string{}
	}
	if a.byAsked[asked] == "" || sameModel(asked, named) {
		a.byAsked[asked] = named
	}
	return a.byAsked[asked]
}

// revision matches what a provider or a file adds to a model's name.
var revision = regexp.MustCompile(`([-@_:](\d{4}-\d\d-\d\d|\d{8}|\d{4}|0\d\d|latest)|\.gguf)+$`)

// bare returns a model's name in lower case, without its owner or folder and without a date.
func bare(name string) string { return revision.ReplaceAllString(path.Base(strings.ToLower(name)), "") }

func sameModel(a, b string) bool { return a == b || bare(a) == bare(b) }

// checkModel fails a reply from another model than the one that was asked for, such as a gateway's smaller fallback.
func (r *reply) checkModel() error {
	c := r.call.client
	if r.model == "" || slices.ContainsFunc(c.options.ModelAliases, func(alias string) bool { return sameModel(alias, r.model) }) {
		return nil
	}
	if want := c.answerers.expect(r.call.model, r.model); !sameModel(want, r.model) || c.listsApart(r.call.model, r.model) {
		return wire.Fail(record.WrongModel,
			"the model %q answered in place of %q; if its replies should count, name it in SLOBENCH_MODEL_ALIASES",
			r.model, cmp.Or(r.call.model, want))
	}
	return nil
}

// listsApart reports whether a gateway offers two names as different models, so that neither is an alias of the other.
func (c *Client) listsApart(asked, named string) bool {
	if c.server.Kind != KindUnknown || sameModel(asked, named) {
		return false
	}
	a, offered := lo.Find(c.models, func(m listedModel) bool { return m.answersTo(asked) })
	b, found := lo.Find(c.models, func(m listedModel) bool { return m.answersTo(named) })
	return offered && found && a.ID != b.ID && (a.Root == "" || a.Root != b.Root)
}
