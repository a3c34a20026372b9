// Package record defines the facts kept about one request.
//
// Every figure that slobench reports is derived from records, so a stored run
// can be judged again with no server. A record is one flat line of
// requests.jsonl; package verdict summarises them and package result keeps them.
package record

// Request is what happened to one request, whether it succeeded or not.
//
// Start from [New]: in the zero value a latency reads as 0 instead of absent.
// Latencies run from the moment the request's first byte was written.
type Request struct {
	Config string `json:"config"`
	Load   string `json:"load"`
	Trial  int    `json:"trial"` // from 1
	Index  int    `json:"index"` // from 0; warm-up requests are numbered apart
	Warmup bool   `json:"warmup"`
	Class  string `json:"class,omitempty"` // the part of a mixed workload
	Turn   int    `json:"turn,omitempty"`  // from 1, in a conversation
	// RequestID is the X-Request-Id that it carried, which no other request of the run shares. A turn that was never sent has none.
	RequestID string `json:"request_id,omitempty"`

	Status     Status `json:"status"`
	Error      string `json:"error"` // the cause, free of secrets; empty when Status is OK
	HTTPStatus int    `json:"http_status,omitempty"`

	Due  Millis `json:"due_ms"`  // from the start of the load
	Wait Millis `json:"wait_ms"` // from Due until the first byte was written
	Lag  Millis `json:"lag_ms"`  // the part of Wait that is the client's own

	TTFT   Millis `json:"ttft_ms"`    // until the first output event
	TPOT   Millis `json:"tpot_ms"`    // (E2E - TTFT) / (OutputTokens - max(1, FirstTokens))
	E2E    Millis `json:"e2e_ms"`     // until the last output event, or the whole of an unstreamed reply
	Answer Millis `json:"answer_ms"`  // until the first output that is answer text, not reasoning or a tool call
	End    Millis `json:"end_ms"`     // until the stream ended or failed; never absent
	ITL    Millis `json:"itl_ms"`     // the mean gap between output events
	MaxITL Millis `json:"itl_max_ms"` // the longest such gap

	// An event that the client read late shares the arrival time of newer
	// bytes. These say how much earlier the first and the last output event
	// may really have arrived; 0 means that the time is exact.
	TTFTDoubt Millis `json:"ttft_doubt_ms,omitempty"`
	E2EDoubt  Millis `json:"e2e_doubt_ms,omitempty"`
	// MaxITLDoubt is how much shorter the longest gap may have been for the same reason.
	MaxITLDoubt Millis `json:"itl_max_doubt_ms,omitempty"`

	// Partial is from the first output event until the last, in a reply that was not OK. Pauses are the longest
	// gaps between events, in order, of those that last [ShortestPause]. It is a pointer so that records stay comparable.
	Partial Interval    `json:"partial_output,omitzero"`
	Pauses  *[]Interval `json:"pauses,omitempty"`

	// Inputs is how many texts an embeddings or a rerank request held, and 0 on any other route.
	// Such a request has no output tokens, and of the latencies above only E2E and End.
	Inputs int `json:"inputs,omitempty"`

	InputTokens  int   `json:"input_tokens"`  // as the server counted them; 0 if it did not say
	OutputTokens int   `json:"output_tokens"` // never the requested length
	CachedTokens Count `json:"cached_tokens"`
	Estimated    bool  `json:"tokens_estimated,omitempty"` // OutputTokens counts events, for want of anything better
	AskedInput   int   `json:"asked_input_tokens"`         // 0 for real text, whose length is not chosen
	AskedOutput  int   `json:"asked_output_tokens"`
	NaturalEnd   bool  `json:"natural_end,omitempty"` // the reply was meant to end by itself, with AskedOutput only as its limit

	// FirstTokens is how many tokens the first output event held, with any events
	// that arrived together with it; 0 stands for one. No time was measured for them.
	FirstTokens    int  `json:"first_event_tokens,omitempty"`
	FirstEstimated bool `json:"first_event_tokens_estimated,omitempty"` // the stream did not count them

	Events    int    `json:"events"`                       // output events
	TokenIDs  int    `json:"streamed_token_ids,omitempty"` // where the server sends them
	Bursts    int    `json:"bursts"`                       // distinct arrivals that carried output events
	Unstamped int    `json:"unstamped_reads,omitempty"`    // reads that lacked a kernel timestamp
	Finish    string `json:"finish_reason,omitempty"`
	Retried   bool   `json:"retried,omitempty"` // only its last attempt is recorded

	// What the reply held, each part apart. Lengths are in UTF-8, however the server escaped the text.
	TextBytes      int `json:"text_bytes,omitempty"`
	ReasoningBytes int `json:"reasoning_bytes,omitempty"`
	ToolCalls      int `json:"tool_calls,omitempty"`

	TTFTLimit Millis `json:"ttft_slo_ms"` // this request's own limit; absent if there is none

	// The server's own account of its work, where it gives one.
	ServerPrefill       Millis `json:"server_prefill_ms,omitempty"`
	ServerPrefillTokens int    `json:"server_prefill_tokens,omitempty"`
	ServerDecode        Millis `json:"server_decode_ms,omitempty"`
	ServerDecodeTokens  int    `json:"server_decode_tokens,omitempty"`

	// Allowance is nil unless the reply reported one. It is a pointer so that records stay comparable.
	Allowance *Allowance `json:"allowance,omitempty"`

	// Reply is kept only where it is asked for.
	Reply string `json:"reply,omitempty"`
}

// An Allowance is what remained under each rate limit, by the name of the header that said so, in lower case.
type Allowance map[string]float64

// New returns a record in which nothing has been measured yet.
func New() Request {
	return Request{
		TTFT: Absent, TPOT: Absent, E2E: Absent, Answer: Absent, ITL: Absent, MaxITL: Absent,
		TTFTLimit: Absent, CachedTokens: Unknown,
	}
}

// OK reports whether the request succeeded.
func (r *Request) OK() bool { return r.Status == OK }

// Failed reports whether the request failed. One that a scenario cancelled did neither.
func (r *Request) Failed() bool { return !r.OK() && r.Status != Cancelled }

// WholeCall reports whether the reply was a tool call that came in one piece, so that it has no time between tokens.
func (r *Request) WholeCall() bool {
	const atOnce = 20 // ms
	return r.ToolCalls > 0 && r.Events > 0 && r.Events <= 2*r.ToolCalls+1 && r.E2E-r.TTFT < atOnce
}

// Overcounted reports whether the server counted far more tokens than the stream shows or left time for.
// The reply then has no TPOT, which may have been as much as its ITL.
func (r *Request) Overcounted() bool { return r.ITL > 0 && !r.TPOT.Present() && !r.WholeCall() }

// Finished returns when the request ended, from the start of the load.
func (r *Request) Finished() Millis { return r.Due + r.Wait + r.End }

// CheckTimings returns OK if the server's own timings give a rate for both phases, and otherwise a failure and its cause.
func (r *Request) CheckTimings() (Status, string) {
	switch {
	case r.ServerDecodeTokens == 1: // servers start that clock after the first token, and would claim a million a second
		return WrongLength, "a reply of one token has no generation rate"
	case r.ServerPrefillTokens < 1 || r.ServerDecodeTokens < 1 || r.ServerPrefill.Or(0) <= 0 || r.ServerDecode.Or(0) <= 0:
		return Malformed, "the reply lacks the server's timings"
	}
	return OK, ""
}

// Status is "ok" or the kind of failure. The values are stored, so they never change.
type Status string

// Every status other than OK and Cancelled is an SLO miss.
const (
	OK          Status = "ok"
	HTTPError   Status = "http_error"   // any status other than 200 and 429
	RateLimited Status = "rate_limited" // status 429
	ErrorEvent  Status = "error_event"  // an error inside a 200 reply, or a finish reason that says it was cut
	CutStream   Status = "cut_stream"   // the reply ended without a finish reason
	Malformed   Status = "malformed"    // an event or a body that cannot be parsed
	EmptyReply  Status = "empty_reply"  // finished without any output
	WrongLength Status = "wrong_length" // the prompt or the reply was cut, or a count is not what was forced or streamed
	OffSchema   Status = "off_schema"   // the reply breaks the schema or the tool definitions that its request gave
	WrongModel  Status = "wrong_model"  // another model answered than the one that was asked for
	TooLarge    Status = "too_large"    // an event or a reply past the documented limits
	Timeout     Status = "timeout"
	Refused     Status = "refused"         // no connection could be made
	Lost        Status = "connection_lost" // reset or closed before any reply, as when the server dies
	ClientLimit Status = "client_limit"    // the client ran out of descriptors or ports
	OverContext Status = "over_context"    // a row of a trace that was not sent, because the server cannot take it
	Abandoned   Status = "abandoned"       // a turn never sent, because an earlier one failed
	Cancelled   Status = "cancelled"       // the client gave it up on purpose, in a scenario
	// AlreadyLate is only in summaries: the request had missed the SLO of its phase when a later action began, and failed after that.
	AlreadyLate Status = "already_late"
)
