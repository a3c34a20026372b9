package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/slo"
)

func TestSearchCommand(t *testing.T) {
	t.Parallel()
	s := load(t, ".", "PLAN=sim", "E2E_SLO=9s", "OUT=run")
	limits := s.SLO
	limits.Limits[slo.E2E], limits.PassRate = slo.Limit{}, 0.99
	assert.Equal(t, `SLOBENCH_PLAN=sim SLOBENCH_TTFT_SLO=100ms+25us/token SLOBENCH_TPOT_SLO=40ms SLOBENCH_E2E_SLO=none `+
		`SLOBENCH_PASS_RATE=0.99 slobench run 'Capacity/^(v0\.1|it'\''s)$'`, s.SearchCommand("slobench run Sweep",
		limits, []string{"v0.1", "it's"}))

	s.SLO.Classes = []slo.Class{{Name: "long", Limits: slo.Limits{slo.TTFT: {Base: 1}}}}
	assert.NotContains(t, s.SearchCommand("", s.SLO, nil), "TTFT", "the variable would replace the class's own limit")
}

func TestALongerSearchRaisesTheCapsToo(t *testing.T) {
	s := Settings{SearchBudget: time.Minute, MaxDuration: 25 * time.Second, MaxTokens: 1000}
	assert.Equal(t, []string{"SLOBENCH_SEARCH_BUDGET=4m0s", "SLOBENCH_MAX_DURATION=1m40s", "SLOBENCH_MAX_TOKENS=4000"}, s.Longer(4))
}

func TestASearchOfEmbeddingsNamesNoLimitOnTokens(t *testing.T) {
	t.Parallel()
	s := load(t, ".", "API=embeddings")
	s.SLO = s.SLO.ForNonGenerative()
	assert.NotRegexp(t, "TTFT|TPOT", s.SearchCommand("", s.SLO, nil))
	limits := s.SLO
	limits.Limits[slo.TTFT] = slo.Limit{Base: time.Second}
	assert.Contains(t, s.SearchCommand("", limits, nil), "SLOBENCH_TTFT_SLO=1s ", "unless it was changed, as by slobench rank")
}
