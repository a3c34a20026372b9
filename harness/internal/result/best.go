package result

import "slices"

// Best says which config to choose, and how far the brackets show that. Rates are in the run's [Unit].
type Best struct {
	// Config held the most per GPU or, for a target rate, needs the fewest GPUs. It is empty if none held any rate.
	Config     string  `json:"config"`
	Rate       float64 `json:"rate"` // that it was shown to hold
	RatePerGPU float64 `json:"rate_per_gpu"`
	// Contenders are the other configs that may yet beat it. Config is shown to be best only if there is none.
	Contenders []string `json:"contenders"`
	// Margin is the share by which a measured contender may at most exceed RatePerGPU; 0 if one of them has no upper bound.
	Margin float64 `json:"margin,omitempty"`
	// BelowRequired are the configs that held more per GPU or, with a target, need fewer GPUs, but failed the required rate that Config held.
	BelowRequired []string `json:"below_required,omitempty"`
	// Unmeasured are the configs that completed no load, and so took no part.
	Unmeasured []string `json:"unmeasured,omitempty"`
	// Died are the configs whose server was lost after it had completed a load. They took no part, whatever they had held.
	Died []string `json:"died,omitempty"`
	// Predicted are the configs that Tune ruled on with a model. Those that are predicted to tie are also contenders.
	Predicted []string `json:"predicted,omitempty"`
	// Command is the search that would narrow the contenders' brackets, if one would.
	Command string `json:"command,omitempty"`
	Sizing
}

// Sizing is what it takes to serve a target rate with the best config. It is zero without a target.
type Sizing struct {
	TargetRate float64 `json:"target_rate,omitempty"`
	Replicas   int     `json:"replicas,omitempty"` // that were shown to be enough
	GPUs       float64 `json:"gpus,omitempty"`     // of all replicas
	// Headroom is the share by which traffic can exceed the target and stay within what the replicas were shown to hold.
	Headroom *float64 `json:"headroom,omitempty"`
	// FewestReplicas is below Replicas if the config's own bracket leaves open whether fewer would do.
	FewestReplicas int `json:"fewest_replicas,omitempty"`
	// AtMost says that no rate was shown to be too much, so that Replicas, GPUs and the price are only upper bounds.
	AtMost bool `json:"at_most,omitempty"`

	Basis

	// The price is that of serving the target rate all day.
	Price
}

// Basis is the traffic that a sizing holds for.
type Basis struct {
	Unit     Unit   `json:"unit,omitempty"`
	Arrivals string `json:"arrivals,omitempty"` // as SLOBENCH_ARRIVAL spells them, or [TraceArrivals]
	// InputTokens and OutputTokens are the means of a request, as it was served.
	InputTokens  float64 `json:"input_tokens,omitempty"`
	OutputTokens float64 `json:"output_tokens,omitempty"`
}

// TraceArrivals stands for the times that a trace gives its requests.
const TraceArrivals = "trace"

// A Unit is what a rate counts in each second.
type Unit string

// The units.
const (
	PerRequest      Unit = "request"
	PerConversation Unit = "conversation" // of a workload with several turns
	PerSession      Unit = "session"      // of a trace that is played whole
)

// Unit returns what the run's rates count.
func (r *Run) Unit() Unit {
	turns := slices.ContainsFunc(r.Loads, func(l *Load) bool { return l.Summary != nil && l.Summary.Sessions != nil })
	switch {
	case !turns || r.Peak != nil:
		return PerRequest
	case slices.ContainsFunc(r.Loads, func(l *Load) bool { return l.Speed > 0 }):
		return PerSession
	}
	return PerConversation
}

// TargetRate returns the rate to size a deployment for: the user's, or else the peak of the trace that was searched on, or 0.
func (r *Run) TargetRate() float64 {
	if r.Settings.TargetRate == 0 && r.Peak != nil {
		return r.Peak.Rate
	}
	return r.Settings.TargetRate
}

// Price is in the currency of SLOBENCH_GPU_HOUR_PRICE. It is zero without that.
type Price struct {
	CostPerHour          float64 `json:"cost_per_hour,omitempty"`
	CostPerMillionOutput float64 `json:"cost_per_million_output_tokens,omitempty"`
	CostPerMillion       float64 `json:"cost_per_million_tokens,omitempty"` // input and output together
	CostPerMillionInputs float64 `json:"cost_per_million_inputs,omitempty"` // of embeddings and rerank
}
