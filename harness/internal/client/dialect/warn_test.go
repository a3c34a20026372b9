package dialect

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLlamaServerGetsNoSpareConnection(t *testing.T) {
	for owner, want := range map[string]bool{"llamacpp": false, "vllm": true} {
		synctest.Test(t, func(t *testing.T) {
			m := &mock{pages: models(owner),
				reply: script(step{ms, sse(word)}, step{2 * ms, sse(word)}, step{3 * ms, sse(word, finish("length"), done)})}
			call := open(t, served(t, m, Options{})).Prepare(synthetic(1, 20, 3), "test", false)
			warned := false
			call.WarnOfEnd(time.Second, func() { warned = true })
			requireOK(t, call.Send(t.Context()).Record)
			assert.Equal(t, want, warned, owner)
		})
	}
}
