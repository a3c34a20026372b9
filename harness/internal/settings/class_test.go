package settings

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func mixOf(t *testing.T, s Settings) *workload.Mix {
	t.Helper()
	m, err := workload.NewMix(t.Context(), s.Workload, s.Seed)
	require.NoError(t, err)
	return m
}

func TestAClassKeepsItsOwnRouteModelAndBody(t *testing.T) {
	t.Parallel()
	const plan = `
workload:
  - {name: own, api: Responses, model: lora-a, extra_body: {top_k: 5}}
  - {name: search, api: embeddings}
  - {name: plain}
`
	s := loadPlan(t, plan, "API=chat", "MODEL=base", `EXTRA_BODY={"top_k": 1}`, "BATCH_SIZE=8", "IMAGES=2", "TURNS=2", "OUTPUT_TOKENS=9")
	body := map[string]json.RawMessage{"top_k": []byte("5")}
	long, nine := workload.Fixed(2048), workload.Fixed(9)
	assert.Equal(t, []workload.Class{
		{Name: "own", API: "responses", Model: "lora-a", ExtraBody: body, PublicBody: body, Input: long, Output: nine, Images: 2, Turns: 2},
		{Name: "search", API: "embeddings", Input: workload.Fixed(256), Batch: 8},
		{Name: "plain", Input: long, Output: nine, Images: 2, Turns: 2},
	}, s.Workload)
	assert.Equal(t, []workload.Destination{{API: "responses", Model: "lora-a"}, {API: "embeddings"}, {}}, mixOf(t, s).Traits().Destinations)
}

func TestANonGenerativeRouteOfTheRunGoesToItsClasses(t *testing.T) {
	t.Parallel()
	for assignment, want := range map[string]string{
		"API=rerank": "rerank", "URL=host/v1/embeddings/?key=1": "embeddings", "URL=http://host/reranking": "rerank",
		"URL=embeddings": "", "URL=host/embeddings/v1": "", "API=chat": "",
	} {
		assert.Equal(t, want, load(t, ".", assignment).Workload[0].API, assignment)
	}
	assert.Equal(t, "rerank", loadPlan(t, "configs: [{name: a, url: a/rerank}, {name: b, url: b/v1/reranking}]").Workload[0].API)
	assert.Empty(t, loadPlan(t, "configs: [{name: a, url: a/rerank}, {name: b, url: b}]").Workload[0].API)
	assert.Equal(t, "256 in, batches of 4, embeddings route", mixOf(t, load(t, ".", "API=embeddings", "BATCH_SIZE=4")).Traits().Description)
}

func TestWhatARouteCannotCarryIsRefused(t *testing.T) {
	t.Parallel()
	dir := files{
		"d.jsonl":    "",
		"batch.yaml": "[{name: a, batch_size: 2}, {name: b, api: rerank}]",
		"size.yaml":  "{image_size: 64x64}",
		"api.yaml":   "{api: grpc}",
	}.write(t)
	for want, assignments := range map[string][]string{
		"SLOBENCH_BATCH_SIZE":       {"BATCH_SIZE=2"},
		"batch_size (batch.yaml:1)": {"WORKLOAD=batch.yaml"},
		"(turns) embeddings":        {"API=embeddings", "WORKLOAD=chat"},
		"SLOBENCH_IMAGES … rerank":  {"API=rerank", "IMAGES=1"},
		"4096 … 16777216": {"API=rerank", "BATCH_SIZE=4096",
			"INPUT_TOKENS=5000"},
		"(images and a dataset)":   {"DATASET=d.jsonl", "IMAGES=1"},
		"67108864":                 {"IMAGES=3", "TURNS=2", "IMAGE_SIZE=4096x4096"},
		"32 … 4096":                {"IMAGES=1", "IMAGE_SIZE=5000x100"},
		"WIDTHxHEIGHT":             {"IMAGES=1", "IMAGE_SIZE=big"},
		"SLOBENCH_IMAGE_SIZE":      {"IMAGE_SIZE=64x64"},
		"image_size (size.yaml:1)": {"WORKLOAD=size.yaml"},
		`api.yaml:1: api: "grpc"`:  {"WORKLOAD=api.yaml"},
	} {
		_, err := Load(environ(assignments...), dir, "")
		messagetest.Assert(t, err, want)
	}
}

func TestTheSecretsOfAClassReachNoFile(t *testing.T) {
	t.Parallel()
	with := func(key, topK string) Settings {
		return loadPlan(t, "workload: {images: 1, image_size: 64 X 48, extra_body: {api_key: "+key+", top_k: "+topK+"}}")
	}
	s := with("first-secret", "1")
	stored, text := roundTrip(t, s)
	assert.NotContains(t, text, "first-secret")
	assert.Contains(t, s.Secrets(), "first-secret")
	assert.JSONEq(t, `"first-secret"`, string(mixOf(t, s).Script(0, 0).Turns[0].Body["api_key"]))

	// A resumed run and a shard compare the settings and the description with stored ones.
	rotated := with("other-secret", "1")
	assert.Empty(t, Diff(stored, rotated))
	assert.Equal(t, mixOf(t, stored).Traits().Description, mixOf(t, rotated).Traits().Description)
	assert.Equal(t, []string{"workload.1.extra_body.top_k: 1 → 2"}, Diff(stored, with("first-secret", "2")))
	assert.NotEqual(t, mixOf(t, s).Traits().Description, mixOf(t, with("first-secret", "2")).Traits().Description)
}

func TestTheNameOfAToolsParameterIsNoSecret(t *testing.T) {
	t.Parallel()
	s := load(t, ".", `EXTRA_BODY={"tools": [{"authorization": "real-secret", `+
		`"parameters": {"properties": {"key": {"type": "string"}, "token": "also-secret"}}}]}`)
	assert.ElementsMatch(t, []string{"real-secret", "also-secret"}, s.Secrets())
}

func TestTheAgentPresetSendsToolsThatAreNeverCalled(t *testing.T) {
	t.Parallel()
	s := loadPlan(t, "workload: {preset: agent, extra_body: {top_k: 1}}")
	m := mixOf(t, s)
	assert.True(t, m.Traits().Structured && m.Traits().Shared)
	assert.Empty(t, s.Secrets())
	for _, r := range m.Script(0, 0).Turns {
		assert.Equal(t, []string{"tool_choice", "tools", "top_k"}, sortedKeys(r.Body))
		assert.JSONEq(t, `"none"`, string(r.Body["tool_choice"]))
	}
}
