// Package process holds what belongs to a test process and not to one run: the
// flags of go test, the terminal, signals and the exit status.
//
// It is the one place with state of its own, because package testing gives the
// tests of a process no other way to share any.
package process

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/internal/gotool"
)

type state struct {
	sync.Mutex
	interrupted error
	last        map[string]*session.Session // by suite
	endings     []Ending
	host        string
	stdout      *os.File // of the host
}

var shared = state{last: map[string]*session.Session{}}

// Host says that suites run under the given command, and not under go test.
// They print to stdout, whatever becomes of [os.Stdout].
func Host(invocation string, stdout *os.File) {
	shared.Lock()
	defer shared.Unlock()
	shared.host, shared.stdout = invocation, stdout
}

// Hosted reports whether [Host] was called.
func Hosted() bool { return host() != "" }

func host() string {
	shared.Lock()
	defer shared.Unlock()
	return shared.host
}

// results names the folder for this process's runs, below the place where relative paths start.
var results = sync.OnceValue(func() string {
	return filepath.Join("results", time.Now().Format("20060102-150405-")+strings.ToLower(rand.Text()[:4]))
})

// ErrInterrupted is why no run starts once the process has been interrupted.
var ErrInterrupted = errors.New("not started, because of an interruption")

// Open starts a run for the named test or benchmark. Ctrl-C or SIGTERM
// interrupts it, and then no later run starts. The caller calls release once it has closed the session.
func Open(suite, testName string, deadline time.Time, configs []settings.Config) (s *session.Session, release func(), err error) {
	gotool.DefeatCache()
	console, closeConsole := newConsole(strings.HasPrefix(testName, "Benchmark"))
	dir := startDir()
	opts := session.Options{
		Suite: suite, Configs: configs, Environ: os.Environ(), Dir: dir, Results: filepath.Join(dir, results()),
		Console: console, Deadline: deadline, Version: Version(), Repetitions: Repetitions(), Invocation: invocation(testName),
		FailFast: gotool.Flag("test.failfast") == "true",
	}
	shared.Lock()
	opts.Previous, err = shared.last[suite], shared.interrupted
	delete(shared.last, suite)
	previous := opts.Previous
	shared.Unlock()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	if err == nil {
		s, err = session.Open(ctx, opts)
	}
	finish(previous) // unless s has taken its run over
	release = func() {
		interrupted := ctx.Err() != nil
		shared.Lock()
		if last := cmp.Or(s, previous); last != nil {
			shared.last[suite] = last
		}
		if interrupted {
			shared.interrupted = ErrInterrupted
		}
		shared.Unlock()
		if interrupted {
			Finish()
		}
		stop()
		closeConsole()
	}
	if err != nil && ctx.Err() != nil {
		err = ErrInterrupted
	}
	if err != nil {
		release()
	}
	return s, release, err
}

// Finish completes the runs that were left open for a further repetition, now that none will come.
func Finish() {
	shared.Lock()
	last := shared.last
	shared.last = map[string]*session.Session{}
	shared.Unlock()
	for _, suite := range slices.Sorted(maps.Keys(last)) {
		finish(last[suite])
	}
}

func finish(s *session.Session) {
	if err := s.Finish(); err != nil { // its test is over, and cannot be failed
		fmt.Fprintln(os.Stderr, "slobench:", err)
	}
}
