package legacy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

const smokeSchema = "qwen235b-t0-smoke-v1"

// Smoke is the smoke format's document for one concurrency. The format sorts
// its keys, so the fields here and in its parts are in the order of their keys.
type Smoke struct {
	Error     string         `json:"error,omitempty"`
	Requests  []smokeRequest `json:"requests"`
	Schema    string         `json:"schema"`
	Simulated bool           `json:"simulated,omitempty"`
	Status    string         `json:"status,omitempty"` // failed, invalid, stopped or skipped
	Summary   smokeSummary   `json:"summary"`
	Workload  smokeWorkload  `json:"workload"`

	Outcome Outcome `json:"-"`
}

// A failed request has no latencies, since a quick failure would read as a quick reply.
type smokeRequest struct {
	CompletionTokens int           `json:"completion_tokens"`
	E2E              record.Millis `json:"e2e_ms"` // from when it was due until the stream ended
	Error            string        `json:"error,omitempty"`
	Pass             *bool         `json:"joint_slo_pass"` // null for a success in a load without a verdict
	PromptTokens     int           `json:"prompt_tokens"`
	Index            int           `json:"request_index"`
	Status           record.Status `json:"status,omitempty"` // of a failure only
	Streamed         int           `json:"streamed_token_count"`
	TPOT             record.Millis `json:"tpot_ms"`
	TPOTLimit        record.Millis `json:"tpot_slo_ms"`
	TTFT             record.Millis `json:"ttft_ms"` // from when it was due
	TTFTLimit        record.Millis `json:"ttft_slo_ms"`
}

// All of a summary is null for a load without a verdict: a tool that knows only
// the format's own keys must not take it for the server's pass or failure.
type smokeSummary struct {
	Completed *int          `json:"completed_requests"`
	Passed    *int          `json:"joint_slo_pass_count"`
	TPOTMean  record.Millis `json:"tpot_mean_ms"`
	TPOTP95   record.Millis `json:"tpot_p95_ms"`
	TTFTMean  record.Millis `json:"ttft_mean_ms"`
	TTFTP95   record.Millis `json:"ttft_p95_ms"`
}

type smokeWorkload struct {
	Concurrency   int      `json:"concurrency"`
	InputTokens   int      `json:"input_tokens"`
	OutputTokens  int      `json:"output_tokens"`
	PrefixCaching bool     `json:"prefix_caching"`
	PromptToken   *int     `json:"prompt_token_id"`
	Requests      int      `json:"request_count"`
	UniformQPS    *float64 `json:"uniform_qps"` // always null: waves have no rate
}

// ReadSmoke returns a document for each concurrency of a smoke run, or for only the given one unless that is 0.
func ReadSmoke(sel Selection, concurrency int) ([]Smoke, error) {
	t, err := open(sel, "smoke")
	if err != nil {
		return nil, err
	}
	for _, l := range t.loads {
		if l.SLO.NonGenerative || l.Summary != nil && l.Summary.NonGenerative != nil {
			return nil, errors.New("the smoke format holds streamed replies, but this run sent embeddings or rerank requests: " +
				"its run.json and bench.txt have their figures")
		}
	}
	class, err := fixedShape(t.run.Settings.Workload)
	if err != nil {
		return nil, err
	}
	var docs []Smoke
	var have []int
	for _, c := range t.run.Settings.Concurrency {
		if t.loads[loadName(c)] == nil && t.run.Status == result.Passed {
			continue // the user's pattern left it out
		}
		have = append(have, c)
		if concurrency == 0 || concurrency == c {
			docs = append(docs, t.smoke(c, class))
		}
	}
	switch {
	case len(have) == 0:
		return nil, fmt.Errorf("the run measured nothing on config %s", t.config.Name)
	case len(docs) == 0:
		return nil, fmt.Errorf("the run has no concurrency %d, only %v", concurrency, have)
	}
	return docs, nil
}

func fixedShape(classes []workload.Class) (workload.Class, error) {
	if c, ok := workload.Plain(classes); ok && c.Input.Constant() > 0 && c.Output.Constant() > 0 {
		return c, nil
	}
	return workload.Class{}, errors.New("the smoke format holds requests of one fixed shape, but this run's lengths vary: " +
		"run it with plain numbers in SLOBENCH_INPUT_TOKENS and SLOBENCH_OUTPUT_TOKENS, and no mix, dataset or turns")
}

func (t *trial) smoke(concurrency int, class workload.Class) Smoke {
	l, input, output := t.at(concurrency), class.Input.Min(), class.Output.Min()
	l.reject(func(r *record.Request) (record.Status, string) {
		switch {
		case r.InputTokens == 0 || r.Estimated:
			return record.Malformed, "the reply has no usage"
		case r.InputTokens != input || r.OutputTokens != output:
			return record.WrongLength, fmt.Sprintf("usage is %d prompt and %d completion tokens instead of %d and %d",
				r.InputTokens, r.OutputTokens, input, output)
		}
		return record.OK, ""
	})
	hit := slices.ContainsFunc(l.measured, func(r record.Request) bool { return r.CachedTokens > 0 })
	doc := Smoke{
		Schema: smokeSchema, Simulated: t.simulated(), Outcome: t.outcome(l), Requests: []smokeRequest{},
		Summary: smokeSummary{TPOTMean: record.Absent, TPOTP95: record.Absent, TTFTMean: record.Absent, TTFTP95: record.Absent},
		Workload: smokeWorkload{
			Concurrency: concurrency, InputTokens: input, OutputTokens: output, Requests: cmp.Or(l.Requests, len(l.measured)),
			PrefixCaching: hit || class.PrefixTokens > 0 || class.RepeatToken != nil, PromptToken: class.RepeatToken,
		},
	}
	doc.Error = doc.Outcome.Problem
	if l.State != result.Completed {
		doc.Status = string(l.State)
	} else if doc.Error != "" {
		doc.Status = result.Outcome(doc.Outcome.Status).Stored()
	}
	for i := range l.measured {
		doc.Requests = append(doc.Requests, l.smokeRequest(&l.measured[i]))
	}
	if l.Decided() {
		doc.Summary = summarize(doc.Requests)
	}
	return doc
}

func (l *load) smokeRequest(r *record.Request) smokeRequest {
	limits := l.SLO.For(r, 0)
	out := smokeRequest{
		Index: r.Index, PromptTokens: r.InputTokens, CompletionTokens: r.OutputTokens, Streamed: max(r.Events, r.TokenIDs),
		TTFT: record.Absent, TPOT: record.Absent, E2E: record.Absent, TTFTLimit: limits[slo.TTFT], TPOTLimit: limits[slo.TPOT],
	}
	if !r.OK() {
		out.Status, out.Error, out.Pass = r.Status, r.Error, new(false)
		return out
	}
	out.TTFT, out.TPOT, out.E2E = r.Wait+r.TTFT, scriptTPOT(r), r.Wait+r.End
	if l.Decided() {
		out.Pass = new(limits.Met(r))
	}
	return out
}

// scriptTPOT returns TPOT as the old scripts have it: as if the first event had held one token.
func scriptTPOT(r *record.Request) record.Millis {
	if r.FirstTokens <= 1 || r.TPOT.Or(0) == 0 {
		return r.TPOT.Or(0)
	}
	// OutputTokens may hold reasoning that was never streamed, which neither formula counts.
	span := r.E2E - r.TTFT
	later := record.Millis(math.Round(float64(span / r.TPOT)))
	return span / (later + record.Millis(r.FirstTokens-1))
}

func summarize(requests []smokeRequest) smokeSummary {
	var ttft, tpot []float64
	passed := 0
	for _, r := range requests {
		if r.Status != "" {
			continue
		}
		ttft, tpot = append(ttft, float64(r.TTFT)), append(tpot, float64(r.TPOT))
		if *r.Pass {
			passed++
		}
	}
	s := smokeSummary{Completed: new(len(ttft)), Passed: &passed}
	s.TTFTMean, s.TTFTP95 = meanAndP95(ttft)
	s.TPOTMean, s.TPOTP95 = meanAndP95(tpot)
	return s
}

// meanAndP95 uses the format's own p95, which picks a value where the rest of slobench interpolates.
func meanAndP95(values []float64) (mean, p95 record.Millis) {
	if len(values) == 0 {
		return record.Absent, record.Absent
	}
	slices.Sort(values)
	index := int(math.RoundToEven(float64(len(values)-1) * 0.95))
	return record.Millis(stat.Mean(values, nil)), record.Millis(values[index])
}
