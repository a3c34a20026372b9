package record

// Status is "ok" or the kind of failure. The values are stored, so they never change.
type Status string

// Every status other than OK is an SLO miss.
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
	TooLarge    Status = "too_large"    // an event or a reply past the documented limits
	Timeout     Status = "timeout"
	Refused     Status = "refused"         // no connection could be made
	Lost        Status = "connection_lost" // reset or closed before any reply, as when the server dies
	ClientLimit Status = "client_limit"    // the client ran out of descriptors or ports
	OverContext Status = "over_context"    // a row of a trace that was not sent, because the server cannot take it
	Abandoned   Status = "abandoned"       // a turn never sent, because an earlier one failed
)
