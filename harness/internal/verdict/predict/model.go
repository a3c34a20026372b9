// Package predict fits a model of a batching server to measured requests, and
// plays other traffic on it in virtual time. It touches neither the network nor the clock.
//
// [Fit] makes a [Model] and states its error. [Model.Play] gives the records that a load would
// have, which package verdict judges like any others, and [Model.Capacity] the highest rate
// that would hold. A prediction only chooses what to measure: see docs/predict.md.
package predict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// schema is the version of a model's file.
const schema = "slobench-model-v1"

// A Model stands for one deployment.
type Model struct {
	Cost   batch.Cost   `json:"cost"`
	Limits batch.Limits `json:"limits"`
	// Caches says that prefix cache hits were seen. Otherwise a shared prefix saves nothing.
	Caches bool  `json:"prefix_caching"`
	Seen   Range `json:"measured_range"`
	Loads  int   `json:"loads"` // that it was fitted to
	// Each has the range of each of those, since a load within Seen may still be unlike them all.
	Each []Range `json:"load_ranges,omitempty"`
	// HeldOut is the error on each load, when the model was fitted without it.
	HeldOut Error `json:"held_out_error"`

	// delayed starts a fit from a delay of half of what the soonest tokens took beyond a step.
	// One that is shorter than a step hardly changes a replay, so a fit cannot find its way from there to a long one.
	delayed bool
	edge    edge
}

// Error is how far the predicted medians of some loads were from the measured ones, as a share of those.
type Error struct {
	TTFT      float64 `json:"ttft"` // in the median load
	TPOT      float64 `json:"tpot"`
	WorstTTFT float64 `json:"worst_ttft"`
	WorstTPOT float64 `json:"worst_tpot"`
	// The bounds are what a prediction allows for: 95% prediction intervals, for a load's median and for its 95th percentile.
	// The longer of a predicted latency and the true one is within this share of the shorter.
	BoundTTFT float64 `json:"bound_ttft"`
	BoundTPOT float64 `json:"bound_tpot"`
}

// Poor reports whether the error is too large to choose between close configs by.
func (e Error) Poor() bool { return e.TPOT > 0.10 || e.TTFT > 0.25 }

// With returns the model under other limits. One that is 0 stays as it was.
func (m Model) With(limits batch.Limits) Model {
	m.Limits = Over(limits, m.Limits)
	return m
}

type modelFile struct {
	Schema string `json:"schema"`
	Model
}

// Write writes m as a file for [Read].
func (m Model) Write(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(modelFile{schema, m})
}

// Read reads a model's file.
func Read(path string) (Model, error) {
	data, err := textfile.ReadAll(path, textfile.Model)
	if err != nil {
		return Model{}, err
	}
	var file modelFile
	err = json.Unmarshal(data, &file)
	switch _, broken := errors.AsType[*json.SyntaxError](err); {
	case broken:
	case file.Schema != schema:
		err = fmt.Errorf("its schema is %.60q, and this slobench reads %s, which slobench predict --save writes", file.Schema, schema)
	case err != nil:
	case len(file.Cost.Decode) == 0 || min(file.Cost.Step, file.Cost.Prefill, slices.Min(file.Cost.Decode)) <= 0:
		err = errors.New("its cost needs step_ns, prefill_ns and decode_ns above 0")
	default:
		err = file.Sim(simconfig.Config{}).Validate()
	}
	if err != nil {
		return Model{}, fmt.Errorf("%s is not a usable model: %w", path, err)
	}
	return file.Model, nil
}

// Sim returns a simulated server with m's timing, and with its limits where the server sets none.
func (m Model) Sim(s simconfig.Config) simconfig.Config {
	const unbounded = 1 << 20
	c := m.Cost
	s.StepTime, s.PrefillTime, s.DecodeTime, s.DecodeCurve = c.Step, c.Prefill, c.Decode[0], c.Decode[1:]
	s.ContextTime, s.AttentionTime, s.Delay, s.PromptDelay, s.BusyDelay = c.Context, c.Attention, c.Delay, c.PromptDelay, c.BusyDelay
	s.PlanAhead = c.PlanAhead
	s.MaxSeqs = cmp.Or(s.MaxSeqs, m.Limits.MaxSeqs, unbounded)
	s.MaxBatchedTokens = cmp.Or(s.MaxBatchedTokens, m.Limits.MaxBatchedTokens, unbounded)
	s.KVTokens, s.NoPrefixCache = cmp.Or(s.KVTokens, m.Limits.KVTokens), s.NoPrefixCache || !m.Caches && s.PrefixCacheTokens == 0
	return s
}

// nanoseconds keeps a fitted term within what the simulator takes, where 0 would stand for a default.
func nanoseconds(ms float64) time.Duration {
	return time.Duration(min(max(math.Round(ms*1e6), 1), float64(time.Minute)))
}

// Range is the extent of some traffic. Prompts count without their cached part, and contexts with their reply.
type Range struct {
	ShortestPrompt  int `json:"shortest_prompt"`
	LongestPrompt   int `json:"longest_prompt"`
	ShortestContext int `json:"shortest_context"`
	LongestContext  int `json:"longest_context"`
	Batch           int `json:"largest_batch"` // of decoding sequences
	Held            int `json:"most_context"`  // of those together
	// StepTokens and KVTokens are the limits that it was served under.
	StepTokens int `json:"max_batched_tokens"`
	KVTokens   int `json:"kv_tokens"`
}

// extend widens r to cover another range, but for its limits.
func (r *Range) extend(other Range) {
	r.ShortestPrompt = min(cmp.Or(r.ShortestPrompt, other.ShortestPrompt), other.ShortestPrompt)
	r.ShortestContext = min(cmp.Or(r.ShortestContext, other.ShortestContext), other.ShortestContext)
	r.LongestPrompt, r.LongestContext = max(r.LongestPrompt, other.LongestPrompt), max(r.LongestContext, other.LongestContext)
	r.Batch, r.Held = max(r.Batch, other.Batch), max(r.Held, other.Held)
}

const margin = 1.25 // a size within this factor of one that was measured is like it

// beyond says in what ways other lies well outside r.
func (r Range) beyond(other Range) (ways []result.Finding) {
	check := func(what string, low, high, seenLow, seenHigh int) {
		if float64(high) > margin*float64(seenHigh) {
			ways = append(ways, result.Finding{Kind: result.OutOfRange, Name: what, Value: float64(high), Against: float64(seenHigh)})
		}
		if margin*float64(low) < float64(seenLow) {
			ways = append(ways, result.Finding{Kind: result.OutOfRange, Name: what, Value: float64(low), Against: float64(seenLow)})
		}
	}
	check("prompt", other.ShortestPrompt, other.LongestPrompt, r.ShortestPrompt, r.LongestPrompt)
	if ways == nil { // another prompt brings another context
		check("context", other.ShortestContext, other.LongestContext, r.ShortestContext, r.LongestContext)
	}
	check("batch", 0, other.Batch, 0, r.Batch)
	if other.Held > r.Held+r.Held/20 { // the KV pool may end just above what was seen
		ways = append(ways, result.Finding{Kind: result.OutOfRange, Name: "held", Value: float64(other.Held), Against: float64(r.Held)})
	}
	if min(other.StepTokens, r.StepTokens) < 2*other.LongestPrompt { // a larger budget is seldom reached
		check("step", other.StepTokens, other.StepTokens, r.StepTokens, r.StepTokens)
	}
	if other.KVTokens != r.KVTokens && other.KVTokens < (other.Batch+1)*other.LongestContext {
		ways = append(ways, result.Finding{Kind: result.KVUnmeasured})
	}
	return ways
}
