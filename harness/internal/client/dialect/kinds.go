package dialect

// The values of result.Server.Kind.
const (
	KindLlamaCpp  = "llama.cpp"
	KindOllama    = "ollama"
	KindVLLM      = "vllm"
	KindSGLang    = "sglang"
	KindTensorRT  = "tensorrt-llm"
	KindTGI       = "tgi"
	KindSimulated = "simulated"
	KindUnknown   = "openai-compatible"
)

// traits are what is known of a kind of server, and no probe could show.
type traits struct {
	owner   string   // its owned_by in the list of models
	context string   // the setting that raises its context
	ignores []string // the fields that it accepts and then ignores
	textual bool     // it takes no token ids
	timed   []*route // the routes on which it may report its own timings
	forces  []*route // the unforced routes on which it is known to honour ignore_eos

	reserved int  // the tokens of its stated context that no request can use
	openList bool // it may serve models that it does not list, so a probe decides; llama.cpp would serve any name
	split    bool // it may prefill on one machine and decode on another
	health   bool // it has a /health that fails when it cannot generate

	stallsOnIdle bool // an idle connection holds one of its few threads, and can keep a request waiting
}

var kinds = map[string]traits{
	KindLlamaCpp: {
		owner: "llamacpp", context: "-c, which is divided among the -np slots", health: true, stallsOnIdle: true,
		ignores: []string{minTokens, returnTokenIDs}, timed: []*route{llamaCpp}, forces: []*route{responses},
	},
	KindOllama: {
		context: "OLLAMA_CONTEXT_LENGTH", textual: true,
		ignores: []string{ignoreEOS, minTokens, returnTokenIDs, cacheSalt, maxCompletionTokens}, timed: []*route{ollamaGenerate},
	},
	KindVLLM:     {owner: "vllm", context: "--max-model-len", split: true, health: true},
	KindSGLang:   {owner: "sglang", context: "--context-length, of which it keeps 2 tokens", reserved: 2, split: true, health: true},
	KindTensorRT: {owner: "tensorrt_llm", split: true, health: true},
	KindTGI: {
		context: "--max-total-tokens", textual: true, health: true,
		ignores: []string{ignoreEOS, minTokens, returnTokenIDs, cacheSalt},
	},
	KindSimulated: {owner: "slobench-sim", timed: []*route{llamaCpp}, forces: []*route{responses}, openList: true, health: true},
	KindUnknown:   {timed: []*route{llamaCpp, ollamaGenerate}, openList: true, split: true},
}

// The values of result.Server.Timestamps.
const (
	KernelTimestamps = "kernel"
	ReadTimestamps   = "read"
)
