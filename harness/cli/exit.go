package cli

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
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
	return printFile(w, func(w io.Writer) error {
		enc := json.NewEncoder(w)
		enc.SetIndent("", "  ")
		return enc.Encode(result)
	})
}

// printFile prints what would otherwise be a file. The standard output may be a CI system's log.
func printFile(w io.Writer, write func(io.Writer) error) error {
	var text strings.Builder
	if err := write(&text); err != nil {
		return err
	}
	_, err := io.WriteString(w, plain.Log(text.String()))
	return err
}
