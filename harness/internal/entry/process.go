// Package entry holds what belongs to a test process and not to one run: the
// flags of go test, the terminal, signals and the exit status.
//
// It is the one place with state of its own, because package testing gives the
// tests of a process no other way to share any.
package entry

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/internal/gotool"
)

// Outcome is the worst of what has happened in this process.
type Outcome struct {
	Status   store.Status // empty if no run has measured or failed
	BadInput bool
	Runs     []string // the directories written
}

type state struct {
	sync.Mutex
	outcome     Outcome
	interrupted error
	last        map[string]*session.Session // by suite
	host        string
}

var process = state{last: map[string]*session.Session{}}

// Host says that suites run under the given command, and not under go test.
func Host(invocation string) {
	process.Lock()
	defer process.Unlock()
	process.host = invocation
}

func host() string {
	process.Lock()
	defer process.Unlock()
	return process.host
}

// Report adds to the outcome of the process.
func Report(o Outcome) {
	process.Lock()
	defer process.Unlock()
	all := &process.outcome
	all.Status, all.BadInput = store.Worse(all.Status, o.Status), all.BadInput || o.BadInput
	all.Runs = append(all.Runs, o.Runs...)
}

// Result returns the outcome of the process so far.
func Result() Outcome {
	process.Lock()
	defer process.Unlock()
	return process.outcome
}

// results names the folder for this process's runs, below the place where relative paths start.
var results = sync.OnceValue(func() string {
	return filepath.Join("results", time.Now().Format("20060102-150405-")+strings.ToLower(rand.Text()[:4]))
})

// Open starts a run for the named test or benchmark. Ctrl-C or SIGTERM
// interrupts it, and then no later run starts. The caller calls release once it has closed the session.
func Open(suite, testName string, deadline time.Time) (s *session.Session, release func(), err error) {
	gotool.DefeatCache()
	console, closeConsole := newConsole(strings.HasPrefix(testName, "Benchmark"))
	dir := startDir()
	opts := session.Options{
		Suite: suite, Environ: os.Environ(), Dir: dir, Results: filepath.Join(dir, results()),
		Console: console, Deadline: deadline, Version: Version(), Repetitions: Repetitions(), Invocation: invocation(testName),
	}
	process.Lock()
	opts.Previous, err = process.last[suite], process.interrupted
	process.Unlock()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err == nil {
		s, err = session.Open(ctx, opts)
	}
	release = func() {
		process.Lock()
		defer process.Unlock()
		if ctx.Err() != nil {
			process.interrupted = errors.New("not started, because an earlier run was interrupted")
		}
		if s != nil {
			process.last[suite] = s
		}
		stop()
		closeConsole()
	}
	if err != nil {
		release()
	}
	return s, release, err
}
