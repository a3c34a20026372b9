package dialect

// The values of result.Server.Kind.
const (
	KindLlamaCpp  = "llama.cpp"
	KindOllama    = "ollama"
	KindVLLM      = "vllm"
	KindSGLang    = "sglang"
	KindTensorRT  = "tensorrt-llm"
	KindTGI       = "tgi"
	KindTEI       = "tei"
	KindSimulated = "simulated"
	KindUnknown   = "openai-compatible"
)

// traits are what is known of a kind of server, and no probe could show.
// What it calls its metrics is in package metrics under the same name, because a replica's page is read without any probe.
type traits struct {
	// How it is detected.
	owners   []string // its owned_by in the list of models
	about    about
	loaded   string // the page of its loaded models, if it knows a context only once a request has loaded the model
	reserved int    // the tokens of its stated context that no request can use
	context  string // the setting that raises its context

	// How it names models.
	openList bool   // it may serve models that it does not list, so a probe decides
	anyName  bool   // with one model, it answers to any name
	byFolder bool   // it lists a model that it loaded from a folder under that folder's last name
	baseName string // what its completions route must be sent, since any other name is taken for an adapter's

	// How it names adapters.
	qualified bool     // it selects one only as base:adapter, and serves the base under the name that it lists
	baseOnly  []*route // the routes on which it selects none

	// What it is sent.
	routes    map[Need][]*route   // best first, where they are not OpenAI's alone
	variants  map[*route][]*route // what is tried for a route that was asked for
	trustsIDs bool                // an id beyond its vocabulary reaches the model, and may crash it
	textual   bool                // it takes no token ids
	templates bool                // it puts even a prompt to its completions route into the chat template
	cuts      bool                // it cuts a prompt to its context, or drops old messages, without a word
	cutsBy    int                 // how far short of its context a prompt that it has cut may fall
	blind     bool                // it drops the images of a model that cannot see, without a word

	// How it forces lengths.
	ignores []string // the fields that it accepts and then ignores
	forces  []*route // the unforced routes on which it is known to honour ignore_eos

	// How it caches.
	unsalted    bool // cache_prompt bypasses its cache, and cache_salt does not
	hiddenCache bool // its cache can be neither bypassed nor seen
	split       bool // it may prefill on one machine and decode on another

	// How it fails.
	health       string // the page that fails when it cannot generate; empty if it has none
	stallsOnIdle bool   // an idle connection holds one of its few threads, and can keep a request waiting
}

// about is where a server describes itself. Each string is a field of the first of the pages that answers, or empty if there is none.
type about struct {
	pages                  []string
	sign                   string // only this kind has it, which detects one that has no owner
	version, context, file string
	cutting                string   // false if the server was told to refuse what it would cut
	models                 []string // the names of its one model, if it has no list
}

var (
	versionPage = about{pages: []string{"/version"}, version: "version"}

	kinds = map[string]traits{
		KindLlamaCpp: {
			owners:  []string{"llamacpp"},
			about:   about{pages: []string{"/props"}, version: "build_info", context: "default_generation_settings.n_ctx", file: "model_path"},
			context: "-c, which is divided among the -np slots", anyName: true, routes: map[Need][]*route{ServerTimings: {llamaCpp}},
			ignores: []string{minTokens, returnTokenIDs}, forces: []*route{responses}, unsalted: true,
			health: "/health", stallsOnIdle: true,
		},
		KindOllama: {
			about:  about{pages: []string{"/api/version"}, sign: "version", version: "version"},
			loaded: "/api/ps", context: "OLLAMA_CONTEXT_LENGTH", textual: true, templates: true, blind: true, hiddenCache: true,
			cuts: true, cutsBy: 2,
			// Only on its native routes can it be told not to cut a prompt, or to add no template.
			routes: map[Need][]*route{
				AnyPrompt: {ollamaGenerate, completions, chat}, RealText: {ollamaChat, chat}, ServerTimings: {ollamaGenerate},
			},
			ignores: []string{ignoreEOS, minTokens, returnTokenIDs, cacheSalt, maxCompletionTokens},
		},
		KindVLLM: {
			owners: []string{"vllm", "vllm-frontend-rs"}, about: versionPage, context: "--max-model-len", split: true, health: "/health",
		},
		KindSGLang: {
			owners: []string{"sglang"}, about: about{pages: []string{"/server_info", "/get_server_info"}, version: "version"},
			reserved: 2, context: "--context-length, of which it keeps 2 tokens", qualified: true, baseOnly: []*route{responses, rerank},
			trustsIDs: true, split: true, health: "/health",
		},
		KindTensorRT: {owners: []string{"tensorrt_llm"}, about: versionPage, byFolder: true, split: true, health: "/health"},
		KindTGI: {
			about:   about{pages: []string{"/info"}, sign: "max_total_tokens", version: "version", context: "max_total_tokens"},
			context: "--max-total-tokens", baseName: "tgi", textual: true,
			ignores: []string{ignoreEOS, minTokens, returnTokenIDs, cacheSalt}, health: "/health",
		},
		KindTEI: {
			about: about{
				pages: []string{"/info"}, sign: "tokenization_workers", version: "version", context: "max_input_length",
				models: []string{"served_model_name", "model_id"}, cutting: "auto_truncate",
			},
			context: "--max-batch-tokens, up to the model's own limit", cuts: true,
			anyName: true, variants: map[*route][]*route{rerank: {teiRerank}}, ignores: []string{cacheSalt}, health: "/health",
		},
		KindSimulated: {
			owners: []string{"slobench-sim"}, about: versionPage, openList: true,
			routes: map[Need][]*route{ServerTimings: {llamaCpp}}, forces: []*route{responses}, health: "/health",
		},
		KindUnknown: {
			openList: true, routes: map[Need][]*route{ServerTimings: {llamaCpp, ollamaGenerate}},
			variants: map[*route][]*route{rerank: {rerank, teiRerank}}, split: true,
		},
	}
)

// traits returns those of the server's kind.
func (c *Client) traits() traits { return kinds[c.server.Kind] }
