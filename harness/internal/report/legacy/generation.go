package legacy

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const (
	metricDefinition = "Completion tokens divided by the seconds of the whole unstreamed request, " +
		"from its first byte sent to the last byte of the reply."
	limitations = "The rate includes the network, queueing and prefill, so it is not decode speed, " +
		"and one prompt sent one at a time says nothing of throughput under load."
)

// Generation is the generation format's document.
type Generation struct {
	SchemaVersion    int                `json:"schema_version"`
	Suite            string             `json:"suite"`
	Status           string             `json:"status"` // measured or failed_run
	Error            string             `json:"error,omitempty"`
	Simulated        bool               `json:"simulated,omitempty"`
	MeasuredAt       string             `json:"measured_at_utc"`
	Endpoint         string             `json:"endpoint"`
	Model            string             `json:"model"`
	WarmupCompleted  int                `json:"warmup_completed"`
	MetricDefinition string             `json:"metric_definition"`
	Limitations      string             `json:"limitations"`
	Notes            []string           `json:"notes,omitempty"`
	Settings         generationSettings `json:"settings"`
	Samples          []generationSample `json:"samples"`           // the successes; a failure leaves a gap in the indexes
	Summary          *generationSummary `json:"summary,omitempty"` // none for a failed run

	Outcome Outcome `json:"-"`
}

type generationSettings struct {
	Prompt       string          `json:"prompt"`
	Temperature  json.RawMessage `json:"temperature"`
	Seed         json.RawMessage `json:"seed"`
	MaxTokens    int             `json:"max_tokens"`
	Concurrency  int             `json:"concurrency"`
	WarmupRuns   int             `json:"warmup_runs"`
	MeasuredRuns int             `json:"measured_runs"`
}

type generationSample struct {
	Index            int     `json:"index"` // from 1
	PromptTokens     int     `json:"prompt_tokens"`
	CompletionTokens int     `json:"completion_tokens"`
	CachedTokens     int     `json:"cached_tokens,omitempty"`
	Seconds          float64 `json:"elapsed_seconds"`
	Rate             float64 `json:"output_tokens_per_second_end_to_end"`
	Finish           string  `json:"finish_reason"`
	Text             string  `json:"response_text"`
	ReasoningOnly    bool    `json:"reasoning_only,omitempty"` // Text is reasoning
}

type generationSummary struct {
	P50 float64 `json:"output_tokens_per_second_end_to_end_p50"`
	Min float64 `json:"output_tokens_per_second_end_to_end_min"`
	Max float64 `json:"output_tokens_per_second_end_to_end_max"`
}

// ReadGeneration returns the document for a generation run, however that ended.
func ReadGeneration(sel Selection) (*Generation, error) {
	t, err := open(sel, result.GenerationSuite)
	if err != nil {
		return nil, err
	}
	l := t.at(1)
	l.reject(checkCounts)
	doc := &Generation{
		SchemaVersion: 1, Suite: "fixed_generation_end_to_end", Status: "measured", Outcome: t.outcome(l), Simulated: t.simulated(),
		MeasuredAt:      t.started(l).Format("2006-01-02T15:04:05-07:00"),
		WarmupCompleted: len(l.warmup) - len(failures(l.warmup)), MetricDefinition: metricDefinition, Limitations: limitations,
		Notes: l.notes(), Settings: t.generationSettings(l), Samples: []generationSample{},
	}
	doc.Endpoint, doc.Model = t.endpoint()
	var rates []float64
	for _, r := range l.measured {
		if !r.OK() {
			continue
		}
		rate := perSecond(r.OutputTokens, r.E2E)
		rates = append(rates, rate)
		doc.Samples = append(doc.Samples, generationSample{
			Index: r.Index + 1, PromptTokens: r.InputTokens, CompletionTokens: r.OutputTokens, CachedTokens: max(0, int(r.CachedTokens)),
			Seconds: r.E2E.Seconds(), Rate: rate, Finish: r.Finish, Text: r.Reply, ReasoningOnly: !r.Answer.Present(),
		})
	}
	if doc.Outcome.Status != Passed {
		doc.Status, doc.Error = "failed_run", doc.Outcome.Problem
		return doc, nil
	}
	slices.Sort(rates)
	n := len(rates)
	doc.Summary = &generationSummary{P50: (rates[(n-1)/2] + rates[n/2]) / 2, Min: rates[0], Max: rates[n-1]}
	return doc, nil
}

// checkCounts fails a reply from which no rate can be worked out.
func checkCounts(r *record.Request) (record.Status, string) {
	if r.InputTokens < 1 || r.OutputTokens < 1 || r.Estimated || r.E2E.Or(0) <= 0 {
		return record.Malformed, "the reply lacks positive token counts or a time"
	}
	return record.OK, ""
}

func perSecond(tokens int, in record.Millis) float64 { return float64(tokens) / in.Seconds() }

// endpoint returns the route and the model in use, or what was asked for if the server never answered.
func (t *trial) endpoint() (address, model string) {
	if s := t.config.Server; s != nil {
		if u, err := url.Parse(s.URL); err == nil {
			u.Path = s.Route // which repeats a gateway's prefix
			return u.String(), s.Model
		}
	}
	for _, c := range t.run.Settings.Configs {
		if c.Name == t.config.Name {
			address, model = c.URL, c.Model
		}
	}
	return address, model
}

func (t *trial) generationSettings(l *load) generationSettings {
	set := t.run.Settings
	s := generationSettings{Prompt: set.Prompt, Concurrency: 1, WarmupRuns: set.Warmup, MeasuredRuns: l.Requests}
	if len(l.measured) > 0 {
		s.MaxTokens = l.measured[0].AskedOutput
	}
	if len(set.Workload) > 0 {
		s.MaxTokens = cmp.Or(s.MaxTokens, set.Workload[0].Output.Max())
	}
	s.Temperature = t.sent("temperature", plain.Number(*cmp.Or(set.Temperature, new(0.0))))
	s.Seed = t.sent("seed", strconv.Itoa(workload.SamplingSeed))
	return s
}

// sent returns the JSON that the requests had in a field: the suite's own, the user's, or null if it was dropped.
func (t *trial) sent(field, own string) json.RawMessage {
	set, server := t.run.Settings, t.config.Server
	switch {
	case slices.Contains(set.DropFields, field):
		return nil
	case set.ExtraBody[field] != nil:
		return set.ExtraBody[field]
	case server != nil && slices.Contains(server.Dropped, field):
		return nil
	}
	return json.RawMessage(own)
}
