package metrics

// A quantity is one thing that a server may report.
type quantity int

const (
	running quantity = iota
	waiting
	kvUse
	paused
	hitRate
	acceptedLength
	surplus // no server reports it: see [result.Point]
	started // when the process did, in seconds

	// The rest are counters.
	preemptions
	prefixHits
	prefixQueries
	requests
	outputTokens
	drafts         // steps in which a draft was verified, counted for each request in them
	acceptedTokens // of those drafts
	// Seconds, summed over requests.
	queueTime
	prefillTime
	decodeTime
)

func (q quantity) isCounter() bool { return q >= preemptions }

// A naming is what one server calls each quantity.
type naming struct {
	server string
	prefix string
	// current says that the gauges are computed for each scrape. Other servers
	// set them as they work, and may leave the last values standing when idle.
	current bool
	// front says that the page is that of a frontend. Its running requests include the waiting ones,
	// and it forgets a cancelled request whether or not its engines do.
	front bool
	names map[quantity][]string // without the prefix; the first that a page has is used
}

var namings = []naming{
	{server: "vllm", prefix: "vllm:", names: map[quantity][]string{
		running:        {"num_requests_running"},
		waiting:        {"num_requests_waiting"},
		kvUse:          {"kv_cache_usage_perc", "gpu_cache_usage_perc"},
		preemptions:    {"num_preemptions_total"},
		prefixHits:     {"prefix_cache_hits_total"},
		prefixQueries:  {"prefix_cache_queries_total"},
		requests:       {"request_success_total"},
		outputTokens:   {"generation_tokens_total"},
		drafts:         {"spec_decode_num_drafts_total"},
		acceptedTokens: {"spec_decode_num_accepted_tokens_total"},
		queueTime:      {"request_queue_time_seconds_sum"},
		prefillTime:    {"request_prefill_time_seconds_sum"},
		decodeTime:     {"request_decode_time_seconds_sum"},
	}},
	{server: "sglang", prefix: "sglang:", names: map[quantity][]string{
		running:        {"num_running_reqs"},
		waiting:        {"num_queue_reqs"},
		kvUse:          {"token_usage"},
		preemptions:    {"num_retracted_requests_total"},
		prefixHits:     {"cached_tokens_total"}, // its gauge cache_hit_rate is set to 0 whenever it logs a decode step
		prefixQueries:  {"prompt_tokens_total"},
		requests:       {"num_requests_total"},
		outputTokens:   {"generation_tokens_total"},
		drafts:         {"spec_verify_calls_total"},
		acceptedLength: {"spec_accept_length"},
		queueTime:      {"queue_time_seconds_sum"},
		prefillTime:    {"per_stage_req_latency_seconds_sum"}, // of prefillStage
		decodeTime:     {"inter_token_latency_seconds_sum"},
	}},
	{server: "tensorrt-llm", prefix: "trtllm_", names: map[quantity][]string{
		running:        {"num_requests_running"},
		waiting:        {"num_requests_waiting"},
		kvUse:          {"kv_cache_utilization"},
		paused:         {"num_paused_requests"},
		hitRate:        {"kv_cache_hit_rate"},
		requests:       {"request_success_total"},
		outputTokens:   {"generation_tokens_total"},
		acceptedLength: {"spec_decode_acceptance_length"},
	}},
	{server: "tgi", prefix: "tgi_", names: map[quantity][]string{
		running:        {"batch_current_size"},
		waiting:        {"queue_size"},
		requests:       {"request_success"},
		outputTokens:   {"request_generated_tokens_sum"},
		drafts:         {"request_skipped_tokens_count"}, // it counts every step, with a draft or without
		acceptedTokens: {"request_skipped_tokens_sum"},
	}},
	{server: "llama.cpp", prefix: "llamacpp:", current: true, names: map[quantity][]string{
		running:        {"requests_processing"},
		waiting:        {"requests_deferred"},
		outputTokens:   {"tokens_predicted_total"},
		drafts:         {"spec_decode_num_drafts_total"},
		acceptedTokens: {"spec_decode_num_accepted_tokens_total"},
		prefillTime:    {"prompt_seconds_total"},
		decodeTime:     {"tokens_predicted_seconds_total"},
	}},
	{server: "tei", prefix: "te_", names: map[quantity][]string{
		waiting:  {"queue_size"},
		requests: {"request_success"},
	}},
	{server: "dynamo", prefix: "dynamo_frontend_", current: true, front: true, names: map[quantity][]string{
		running:      {"active_requests", "inflight_requests"},
		waiting:      {"queued_requests"}, // until their first token
		requests:     {"requests_total"},
		outputTokens: {"output_tokens_total"},
	}},
}

// prefillStage is the one of SGLang's stages that covers a request's whole prefill.
const prefillStage = "prefill_forward"
