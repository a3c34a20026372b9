package settings

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/workload"
)

func TestPresetsCanBeDrawn(t *testing.T) {
	t.Parallel()
	for name := range strings.SplitSeq(embeddedNames(fixtures.Files("workloads")), ", ") {
		s := load(t, ".", "WORKLOAD="+name)
		_, err := workload.NewMix(s.Workload, s.Seed)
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
	assert.Equal(t, []time.Duration{90 * ms}, s.SLO.TPOT)
	assert.Equal(t, []judge.ClassSLO{{Class: "short", TTFT: judge.TTFTLimit{Base: 200 * ms}, TPOT: 20 * ms}, {Class: "rag", E2E: 9 * time.Second}}, s.SLO.Classes)
}

func TestVariablesOverrideEveryClass(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, mixPlan, "OUTPUT_TOKENS=5", "PREFIX_TOKENS=0", "REPEAT_TOKEN=0", "TPOT_SLO=1us")
	for _, c := range s.Workload {
		assert.Equal(t, workload.Fixed(5), c.Output)
		assert.Zero(t, c.PrefixTokens)
		assert.Equal(t, new(0), c.RepeatToken)
	}
	assert.Equal(t, judge.ClassSLO{Class: "short", TTFT: judge.TTFTLimit{Base: 200 * ms}}, s.SLO.Classes[0], "a class must not loosen the variable")
	assert.Equal(t, load(t, ".", "WORKLOAD=chat").Workload, loadPlan(t, mixPlan, "WORKLOAD=chat").Workload)
}

func TestLimitsOfALoneClassAreTheSLO(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, "workload: {name: a, slo: {tpot: 5ms}}")
	assert.Equal(t, []time.Duration{5 * ms}, s.SLO.TPOT)
	assert.Empty(t, s.SLO.Classes)
}

func TestDatasetKeepsItsOwnLengths(t *testing.T) {
	t.Parallel()
	dir := files{"w/data.jsonl": "", "w/bare.yaml": "dataset: data.jsonl", "w/wrapped.yaml": "version: 1\nworkload: [{dataset: data.jsonl}]"}.write(t)
	for _, assignment := range []string{"DATASET=w/data.jsonl", "WORKLOAD=w/bare.yaml", "WORKLOAD=w/wrapped.yaml"} {
		require.Equal(t, []workload.Class{{Dataset: filepath.Join(dir, "w", "data.jsonl")}}, load(t, dir, assignment).Workload, assignment)
		assert.Equal(t, workload.Fixed(9), load(t, dir, assignment, "OUTPUT_TOKENS=9").Workload[0].Output, assignment)
	}
}
