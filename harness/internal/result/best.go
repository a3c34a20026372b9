package result

// Best says which config to choose, and how far the brackets show that. Rates are in requests a second.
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
	// Predicted are the configs that Tune ruled on with a model. Those that are predicted to tie are also contenders.
	Predicted []string `json:"predicted,omitempty"`
	// Command is the search that would narrow the contenders' brackets, if one would.
	Command string `json:"command,omitempty"`
	Sizing
}

// Sizing is what it takes to serve a target rate with the best config. It is zero without a target.
type Sizing struct {
	TargetRate float64 `json:"target_rate,omitempty"`
	Replicas   int     `json:"replicas,omitempty"`
	GPUs       float64 `json:"gpus,omitempty"` // of all replicas
	// Headroom is the share by which traffic can exceed the target and stay within what the replicas were shown to hold.
	Headroom *float64 `json:"headroom,omitempty"`
	// FewestReplicas is below Replicas if the config's own bracket leaves open whether fewer would do.
	FewestReplicas int `json:"fewest_replicas,omitempty"`

	// The price is that of serving the target rate all day.
	Price
}

// Price is in the currency of SLOBENCH_GPU_HOUR_PRICE. It is zero without that.
type Price struct {
	CostPerHour          float64 `json:"cost_per_hour,omitempty"`
	CostPerMillionOutput float64 `json:"cost_per_million_output_tokens,omitempty"`
	CostPerMillion       float64 `json:"cost_per_million_tokens,omitempty"` // input and output together
	CostPerMillionInputs float64 `json:"cost_per_million_inputs,omitempty"` // of embeddings and rerank
}
