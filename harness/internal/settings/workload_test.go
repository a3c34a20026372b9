package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func TestPresetsCanBeDrawn(t *testing.T) {
	t.Parallel()
	for name := range strings.SplitSeq(embeddedNames(fixtures.Files("workloads")), ", ") {
		s := load(t, ".", "WORKLOAD="+name)
		_, err := workload.NewMix(t.Context(), s.Workload, s.Seed)
		assert.NoError(t, err, name)
		assert.NotEqual(t, workload.Fixed(2048), s.Workload[0].Input, name)
	}
}

const mixPlan = `
output_tokens: 7
tpot_slo: 90ms
workload:
  - {name: short, weight: 3, input_tokens: 100, output_tokens: 10, slo: {ttft: 200ms, tpot: 20ms}}
  - {preset: rag, slo: {e2e: 9s}}
  - {name: plain}
`

func TestMix(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, mixPlan)
	rag := load(t, ".", "WORKLOAD=rag").Workload[0]
	rag.Output = workload.Fixed(7)
	assert.Equal(t, []workload.Class{
		{Name: "short", Weight: 3, Input: workload.Fixed(100), Output: workload.Fixed(10)},
		rag,
		{Name: "plain", Input: workload.Fixed(2048), Output: workload.Fixed(7)},
	}, s.Workload)
	assert.Equal(t, []slo.Tier{slo.Tier(90 * ms)}, s.SLO.AllTiers())
	assert.Equal(t, []slo.Class{
		{Name: "short", Limits: slo.Limits{slo.TTFT: {Base: 200 * ms}, slo.TPOT: {Base: 20 * ms}}},
		{Name: "rag", Limits: slo.Limits{slo.E2E: {Base: 9 * time.Second}}},
	}, s.SLO.Classes)
}

func TestVariablesOverrideEveryClass(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, mixPlan, "OUTPUT_TOKENS=5", "PREFIX_TOKENS=0", "REPEAT_TOKEN=0", "TPOT_SLO=1us")
	for _, c := range s.Workload {
		assert.Equal(t, workload.Fixed(5), c.Output)
		assert.Zero(t, c.PrefixTokens)
		assert.Equal(t, new(0), c.RepeatToken)
	}
	assert.Equal(t, slo.Class{Name: "short", Limits: slo.Limits{slo.TTFT: {Base: 200 * ms}}}, s.SLO.Classes[0],
		"a class must not loosen the variable")
	assert.Equal(t, load(t, ".", "WORKLOAD=chat").Workload, loadPlan(t, mixPlan, "WORKLOAD=chat").Workload)
}

func TestLimitsOfALoneClassAreTheSLO(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, "workload: {name: a, slo: {tpot: 5ms}}")
	assert.Equal(t, []slo.Tier{slo.Tier(5 * ms)}, s.SLO.AllTiers())
	assert.Empty(t, s.SLO.Classes)
}

func TestDatasetKeepsItsOwnLengths(t *testing.T) {
	t.Parallel()
	dir := files{"w/data.jsonl": "", "w/bare.yaml": "dataset: data.jsonl",
		"w/wrapped.yaml": "version: 1\nworkload: [{dataset: data.jsonl}]"}.write(t)
	for _, assignment := range []string{"DATASET=w/data.jsonl", "WORKLOAD=w/bare.yaml", "WORKLOAD=w/wrapped.yaml"} {
		require.Equal(t, []workload.Class{{Dataset: filepath.Join(dir, "w", "data.jsonl")}}, load(t, dir, assignment).Workload, assignment)
		assert.Equal(t, workload.Fixed(9), load(t, dir, assignment, "OUTPUT_TOKENS=9").Workload[0].Output, assignment)
	}
}

func TestTheLimitOnStallsInAPlanAndItsClasses(t *testing.T) {
	dir := t.TempDir()
	plan := "stall_slo: 2s\nworkload: [{name: a, slo: {stall: 300ms}}, {name: b}]"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plan.yaml"), []byte(plan), 0o600))
	s := load(t, dir, "PLAN=plan.yaml")
	assert.Equal(t, []time.Duration{2 * time.Second, 300 * ms},
		[]time.Duration{s.SLO.Limits[slo.Stall].Base, s.SLO.Classes[0].Limits[slo.Stall].Base})
	s = load(t, dir, "PLAN=plan.yaml", "STALL_SLO=1s")
	assert.Equal(t, time.Second, s.SLO.Limits[slo.Stall].Base)
	assert.Empty(t, s.SLO.Classes, "the variable holds for every class")
}

func TestAClassCanHaveAnyNameThatATraceCan(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, "workload: [{name: Réponse rapide, slo: {ttft: 200ms}}, {name: 长文}]")
	assert.Equal(t, 200*ms, s.SLO.Class("Réponse rapide")[slo.TTFT].Base)
	assert.Equal(t, "长文", s.Workload[1].Name)
}
