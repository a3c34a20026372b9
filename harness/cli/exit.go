package cli

import (
	"encoding/json"
	"io"
	"strconv"
)

// An exitStatus is returned by a command that has printed its own verdict.
// Any other error is bad input.
type exitStatus int

const (
	exitPassed exitStatus = iota
	exitFailed
	exitBadInput
	exitUndecided
)

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// printJSON prints a command's result under --json.
func printJSON[T any](w io.Writer, result T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(result)
}
