package process

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/internal/gotool"
)

// newConsole writes to standard output. Where the go command holds that back
// from a person at a terminal, it also writes to the terminal itself.
func newConsole(benchmark bool) (console report.Console, release func()) {
	shared.Lock()
	out := cmp.Or(shared.stdout, os.Stdout)
	shared.Unlock()
	console, release = report.Console{Out: out, Benchmark: benchmark}, func() {}
	if isTerminal(out) {
		console.Terminal = out
	} else if outputHeld() {
		if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			console.Terminal, release = tty, func() { tty.Close() }
			if gotool.Flag("test.v") == "false" {
				console.Out = io.MultiWriter(out, tty)
			}
		}
	}
	return console, release
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// outputHeld reports whether go test is in package list mode, in which it drops
// the output of a test that passes, and is itself writing to a terminal.
func outputHeld() bool {
	if gotool.WorkDir() == "" {
		return false
	}
	target, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/1", os.Getppid()))
	if err != nil { // not Linux: the terminal is assumed
		return gotool.Cacheable()
	}
	return strings.HasPrefix(target, "/dev/pts/") || strings.HasPrefix(target, "/dev/tty")
}
