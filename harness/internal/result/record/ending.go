package record

import "strings"

// An Ending is why a reply ended, in one spelling for every route and server.
type Ending string

// The endings that every route has. Any other keeps the server's own word.
const (
	Natural  Ending = "stop"       // the model ended it, or a stop sequence did
	AtLimit  Ending = "length"     // it reached the length that was asked for
	ToolCall Ending = "tool_calls" // it waits for the result of a tool
)

// EndingOf translates a server's finish reason. It is empty if that is.
func EndingOf(finish string) Ending {
	switch finish = strings.ToLower(finish); finish {
	case "stop", "eos", "word", "eos_token", "end_turn", "stop_sequence", "complete", "completed":
		return Natural
	case "length", "limit", "max_tokens", "max_output_tokens":
		return AtLimit
	case "tool_calls", "tool_use", "function_call":
		return ToolCall
	}
	return Ending(finish)
}
