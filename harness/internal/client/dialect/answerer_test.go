package dialect

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// answeringAs returns a server whose replies on an API name the model that a function gives.
func answeringAs(api string, model func() string) *mock {
	return &mock{pages: map[string]string{"/v1/models": `{"data":[]}`}, gate: func(w http.ResponseWriter, _ *query) bool {
		fmt.Fprint(w, strings.ReplaceAll(map[string]string{
			apis.Chat:       sse(`{"model":"","choices":[]}`, `{"model":"NAME","choices":[{"delta":{"content":"a"}}]}`, finish("stop")),
			apis.Responses:  sse(`{"type":"response.created","response":{"model":"NAME"},"model":"alias"}`, textDelta, completed("")),
			apis.Messages:   sse(`{"type":"message_start","message":{"model":"NAME"}}`, blockDelta, stopped("end_turn", "")),
			apis.Embeddings: `{"model":"NAME","data":[{"index":0,"embedding":[1]}]}`,
		}[api], "NAME", model()))
		return true
	}}
}

func TestAReplyMustComeFromTheModelThatWasAskedFor(t *testing.T) {
	const ok, wrong = record.OK, record.WrongModel
	for name, tc := range map[string]struct {
		asked, probed string
		aliases       []string
		replies       []string
		want          []record.Status
	}{
		"a fallback":      {"big", "big", nil, []string{"big", "small", "big"}, []record.Status{ok, wrong, ok}},
		"behind an alias": {"prod", "org/Big", nil, []string{"org/Big", "/models/big", "org/Small"}, []record.Status{ok, ok, wrong}},
		"dated names": {"gpt-4o", "gpt-4o-2024-08-06", nil, []string{"gpt-4o-2024-11-20", "gpt-4o-mini-2024-07-18"},
			[]record.Status{ok, wrong}},
		"another size":           {"qwen3:32b", "qwen3:32b", nil, []string{"qwen3:8b"}, []record.Status{wrong}},
		"a probe that fell back": {"big", "small", nil, []string{"big", "small"}, []record.Status{ok, wrong}},
		"a name that is allowed": {"big", "big", []string{"spare"}, []string{"spare", "big", "small"}, []record.Status{ok, ok, wrong}},
		"no name":                {"big", "big", nil, []string{""}, []record.Status{ok}},
	} {
		for _, api := range []string{apis.Chat, apis.Responses, apis.Messages, apis.Embeddings} {
			if api == apis.Responses && tc.replies[0] == "" {
				continue // its events would still have the gateway's name
			}
			t.Run(name+" on "+api, func(t *testing.T) {
				var model atomic.Pointer[string]
				model.Store(&tc.probed)
				m := answeringAs(api, func() string { return *model.Load() })
				c := open(t, served(t, m, Options{API: api, Model: tc.asked, ModelAliases: tc.aliases, Need: RealText, NaturalEnd: true}))
				var got []record.Status
				for _, named := range tc.replies {
					model.Store(&named)
					got = append(got, send(t, c, textRequest("Go on.", 1)).Status)
				}
				assert.Equal(t, tc.want, got)
			})
		}
	}
}

func TestAModelThatAGatewayListsApartIsNoAlias(t *testing.T) {
	for list, want := range map[string]record.Status{
		`{"id":"a"},{"id":"b"}`:                                     record.WrongModel,
		`{"id":"a"},{"id":"c"}`:                                     record.OK,
		`{"id":"a","root":"org/m"},{"id":"b","root":"org/m"}`:       record.OK,
		`{"id":"a","aliases":["b"]}`:                                record.OK,
		`{"id":"a","owned_by":"vllm"},{"id":"b","owned_by":"vllm"}`: record.OK,
	} {
		m := answeringAs(apis.Chat, func() string { return "b" })
		m.pages["/v1/models"] = `{"data":[` + list + `]}`
		c := open(t, served(t, m, Options{API: apis.Chat, Model: "a", NaturalEnd: true}))
		assert.Equal(t, want, send(t, c, textRequest("Go on.", 1)).Status, list)
	}
}

func TestAFallbackDoesNotShowLife(t *testing.T) {
	for away, alive := range map[time.Duration]bool{time.Minute: true, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			m := answeringAs(apis.Chat, func() string {
				if since := time.Since(start); since > 0 && since < away {
					return "small"
				}
				return "big"
			})
			c := open(t, served(t, m, Options{API: apis.Chat, Model: "big", NaturalEnd: true}))
			time.Sleep(time.Second)
			err := c.Ping(t.Context())
			assert.Equal(t, alive, err == nil, "%v", err)
			assert.NotErrorIs(t, err, ErrUnchecked)
		})
	}
}
