package result

// Server is what probing found out. It holds no secret.
type Server struct {
	URL       string `json:"url"` // the server's root, without credentials
	Kind      string `json:"kind"`
	Version   string `json:"version,omitempty"`
	Model     string `json:"model"`
	ModelFile string `json:"model_file,omitempty"` // without its folder, where the server names it
	Answerer  string `json:"answerer,omitempty"`   // the model that its replies name, without owner or date
	API       string `json:"api"`                  // a value of SLOBENCH_API
	Route     string `json:"route"`                // the path in use, such as /v1/completions
	Context   int    `json:"context,omitempty"`    // tokens a request, prompt and reply together; 0 if unknown
	Simulated bool   `json:"simulated"`

	ExactLengths bool `json:"exact_lengths"` // replies are forced to the asked length, and fail otherwise
	TokenIDs     bool `json:"token_ids"`     // synthetic prompts are sent as token ids

	// TemplateTokens is what the server adds to a synthetic prompt of one message.
	// It also bounds the prefix that unrelated prompts can share in a cache.
	TemplateTokens int `json:"template_tokens"`

	Dropped    []string `json:"dropped_fields,omitempty"` // left out because the server or the user refused them
	Proxy      string   `json:"proxy,omitempty"`          // without credentials
	Timestamps string   `json:"timestamps"`
	Notes      []string `json:"notes,omitempty"` // doubts about the measurement, to be shown once

	// Others are the further routes and models that the workload's classes were sent to.
	Others []Server `json:"other_routes,omitempty"`
}
