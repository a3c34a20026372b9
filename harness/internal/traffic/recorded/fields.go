package recorded

import "strings"

// The keys that mean something in a dataset's entry. Any other is the dataset's own bookkeeping.
var (
	// limitKeys hold the length of the reply, as requests and other load generators name it. The first that is there counts.
	limitKeys = strings.Fields(`max_tokens max_completion_tokens max_output_tokens max_new_tokens n_predict
		output_tokens output_length output_len output_tokens_count`)

	// numberFields, switchFields and otherFields are the request fields of OpenAI's routes and of the servers that extend them.
	numberFields = strings.Fields(`temperature top_p top_k min_p typical_p seed n best_of presence_penalty frequency_penalty
		repetition_penalty repeat_penalty length_penalty top_logprobs prompt_logprobs min_tokens truncate_prompt_tokens
		thinking_token_budget max_tool_calls priority dimensions top_n`)
	switchFields = strings.Fields(`parallel_tool_calls logprobs store ignore_eos include_stop_str_in_output skip_special_tokens
		add_special_tokens add_generation_prompt continue_final_message include_reasoning use_beam_search cache_prompt return_documents`)
	otherFields = strings.Fields(`model user tools tool_choice functions function_call response_format stop stop_token_ids logit_bias
		reasoning_effort verbosity prediction modalities service_tier prompt_cache_key suffix encoding_format
		structured_outputs guided_json guided_regex guided_choice guided_grammar json_schema grammar regex ebnf bad_words allowed_token_ids
		chat_template chat_template_kwargs mm_processor_kwargs cache_salt lora lora_path vllm_xargs`)
	// responsesFields are fields only of the Responses route. Elsewhere these names are likely to be bookkeeping.
	responsesFields = strings.Fields(`instructions text reasoning include truncation previous_response_id`)
	// generatingKeys show that an entry's input is a prompt for the Responses route, and no text to embed.
	generatingKeys = strings.Fields(`instructions tools temperature top_p stream`)

	// messageFields are what a chat message holds besides its role and its content.
	messageFields = strings.Fields(`name tool_calls tool_call_id function_call reasoning_content reasoning refusal audio cache_control`)

	// harnessFields are set by the harness, whatever an entry says.
	harnessFields = []string{"stream", "stream_options"}

	// mediaKeys name files or pictures that belong to the prompt, and that no route takes in this place.
	mediaKeys = strings.Fields(`image images image_url image_path video videos audios`)
)
