package legacy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/internal/messagetest"
)

func generationOf(t *testing.T, f *fixture) *Generation {
	t.Helper()
	doc, err := ReadGeneration(f.save(t))
	require.NoError(t, err)
	return doc
}

func TestGenerationKeyForKey(t *testing.T) {
	t.Parallel()
	f := newFixture("generation")
	short := unstreamed(10, 500)
	short.Finish, short.Reply = "stop", "def f():\n"
	f.add(1, warm(unstreamed(256, 1)), unstreamed(256, 2000), short, unstreamed(256, 4000), unstreamed(200, 2000))
	assert.JSONEq(t, `{
		"schema_version": 1, "suite": "fixed_generation_end_to_end", "status": "measured",
		"measured_at_utc": "2026-08-03T23:30:00+00:00", "endpoint": "http://gpu.example:8080/team/v1/chat/completions",
		"model": "qwen", "warmup_completed": 1, "metric_definition": "`+metricDefinition+`", "limitations": "`+limitations+`",
		"settings": {"prompt": "Write code.", "temperature": 0, "seed": 20260803, "max_tokens": 256,
			"concurrency": 1, "warmup_runs": 1, "measured_runs": 4},
		"samples": [
			{"index": 1, "prompt_tokens": 30, "completion_tokens": 256, "elapsed_seconds": 2,
				"output_tokens_per_second_end_to_end": 128, "finish_reason": "length", "response_text": "text"},
			{"index": 2, "prompt_tokens": 30, "completion_tokens": 10, "elapsed_seconds": 0.5,
				"output_tokens_per_second_end_to_end": 20, "finish_reason": "stop", "response_text": "def f():\n"},
			{"index": 3, "prompt_tokens": 30, "completion_tokens": 256, "elapsed_seconds": 4,
				"output_tokens_per_second_end_to_end": 64, "finish_reason": "length", "response_text": "text"},
			{"index": 4, "prompt_tokens": 30, "completion_tokens": 200, "elapsed_seconds": 2,
				"output_tokens_per_second_end_to_end": 100, "finish_reason": "length", "response_text": "text"}],
		"summary": {"output_tokens_per_second_end_to_end_p50": 82,
			"output_tokens_per_second_end_to_end_min": 20, "output_tokens_per_second_end_to_end_max": 128}
	}`, encoded(t, generationOf(t, f)))
}

func TestGenerationFailedRunKeepsItsSamples(t *testing.T) {
	t.Parallel()
	good := unstreamed(100, 1000)
	doubted := result.Summary{Verdict: result.Doubtful, Findings: []result.Finding{{Kind: result.BehindSchedule, Lag: 30}}}
	for name, row := range map[string]struct {
		make    func(*fixture)
		outcome result.Outcome
		why     string
		indexes []int
	}{
		"a failure": {func(f *fixture) { f.add(1, good, failed(), good) }, result.Failed, "http_error: HTTP 500", []int{1, 3}},
		"no tokens": {func(f *fixture) { f.add(1, good, unstreamed(0, 1000)) }, result.Failed, "", []int{1}},
		"no time":   {func(f *fixture) { f.add(1, unstreamed(5, 0)) }, result.Failed, "", nil},
		"interrupted": {func(f *fixture) {
			l := f.add(1, good, failed())
			l.State, l.Reason = result.Stopped, "interrupted"
		}, result.Undecided, "stopped: interrupted", []int{1}},
		"invalid": {func(f *fixture) {
			s := f.add(1, good).Summary
			s.Verdict, s.Findings = doubted.Verdict, doubted.Findings
		}, result.Undecided, wording.Summary(&doubted), []int{1}},
		"killed in its second trial": {func(f *fixture) {
			f.add(1, good, good, good)
			f.add(1, good, good)
			f.Loads = f.Loads[:1]
		}, result.Undecided, "", []int{1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture("generation")
			row.make(f)
			doc := generationOf(t, f)
			assert.Equal(t, "failed_run", doc.Status)
			assert.Equal(t, Status(row.outcome), doc.Outcome.Status)
			messagetest.Assert(t, doc.Error, row.why)
			assert.NotContains(t, encoded(t, doc), "summary")
			var indexes []int
			for _, s := range doc.Samples {
				indexes = append(indexes, s.Index)
			}
			assert.Equal(t, row.indexes, indexes)
		})
	}
}

func TestGenerationWhenTheServerNeverAnswered(t *testing.T) {
	t.Parallel()
	f := newFixture("generation")
	f.Configs[0].Server, f.Configs[0].Error = nil, "connection refused"
	f.Settings.Configs = []settings.Config{{Name: "default", URL: "http://user:hunter22@gpu.example/v1", Model: "asked"}}
	doc := generationOf(t, f)
	assert.Equal(t, "failed_run", doc.Status)
	assert.Contains(t, doc.Error, "connection refused")
	assert.Contains(t, doc.Endpoint, "gpu.example/v1")
	assert.Equal(t, "asked", doc.Model)
	assert.Equal(t, []int{11, 3}, []int{doc.Settings.MaxTokens, doc.Settings.MeasuredRuns})
	assert.Contains(t, encoded(t, doc), `"samples":[]`)
	assert.NotContains(t, encoded(t, doc), "hunter22")
}

func TestGenerationSaysWhatWouldMislead(t *testing.T) {
	t.Parallel()
	f := newFixture("generation")
	cached, reasoned := unstreamed(30, 1000), unstreamed(10, 1000)
	cached.CachedTokens, reasoned.Answer, f.Simulated = 29, record.Absent, true
	f.add(1, warm(failed()), cached, reasoned, unstreamed(90, 1000))
	doc := generationOf(t, f)
	assert.Contains(t, encoded(t, doc), `"status":"measured","simulated":true`)
	assert.Zero(t, doc.WarmupCompleted)
	assert.Len(t, doc.Notes, 3)
	messagetest.Assert(t, strings.Join(doc.Notes, "\n"), "http_error: HTTP 500")
	assert.Equal(t, 29, doc.Samples[0].CachedTokens)
	assert.True(t, doc.Samples[1].ReasoningOnly)
	assert.Equal(t, &generationSummary{P50: 30, Min: 10, Max: 90}, doc.Summary)
}

func TestGenerationSettingsAreThoseSent(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*fixture){
		`"temperature":0.7,"seed":20260803`:  func(f *fixture) { f.Settings.Temperature = new(0.7) },
		`"temperature":0,"seed":5`:           func(f *fixture) { f.Settings.ExtraBody = map[string]json.RawMessage{"seed": []byte("5")} },
		`"temperature":null,"seed":20260803`: func(f *fixture) { f.Settings.DropFields = []string{"temperature"} },
		`"temperature":0,"seed":null`:        func(f *fixture) { f.Configs[0].Server.Dropped = []string{"seed"} },
	} {
		f := newFixture("generation")
		change(f)
		assert.Contains(t, encoded(t, generationOf(t, f).Settings), want)
	}
}
