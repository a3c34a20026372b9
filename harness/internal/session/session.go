// Package session carries out one run of one suite: it starts and probes the
// servers, sends the loads, and keeps the run directory and the console up to date.
//
// It knows nothing of package testing. Its results are values, which package
// harness turns into passes and failures.
package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
)

// Options are what a session takes from its surroundings.
type Options struct {
	Suite   string
	Environ []string
	Dir     string // where relative paths start
	// Results is the run directory if the settings name none.
	Results string
	Console report.Console
	// Deadline is when the process will be killed; the zero value is never.
	Deadline time.Time
	Version  string
	// Invocation is the command that runs this suite, without its variables.
	Invocation string
	// Repetitions is the value of -count.
	Repetitions int
	// Previous is this process's last session of the same suite. If it had the
	// same settings, this one adds trials to its run.
	Previous *Session
	// Dial replaces the network, unless it is nil.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

// Session is one run of one suite. It is not safe for concurrent use.
type Session struct {
	Settings settings.Settings

	opts    Options
	profile profile
	sources sources
	ctx     context.Context
	release []func()
	allowed *allowance
	crew    *crew // nil unless this client leads others

	dir    *store.Dir // nil in a dry run
	run    *store.Run
	saved  bool              // the directory holds this run
	trials map[store.Key]int // how often each load was asked for, under trial 0

	plan       []Planned       // what is still to come, for the forecast
	announced  []string        // lines that are printed only once
	forecast   bool            // the plan has been printed
	problems   []store.Problem // without those of earlier repetitions
	repetition int
	measured   int
	skipped    bool
	halt       error
}

// Error is why a run, or one config of it, cannot go on.
type Error struct {
	store.Problem
	// BadInput says that the user's settings or files are at fault.
	BadInput bool
}

func (e *Error) Error() string { return e.Text }

func failed(format string, args ...any) *Error {
	return &Error{Problem: store.Problem{Status: store.Failed, Text: fmt.Sprintf(format, args...)}}
}

func undecided(format string, args ...any) *Error {
	return &Error{Problem: store.Problem{Status: store.Invalid, Text: fmt.Sprintf(format, args...)}}
}

func badInput(err error) *Error {
	return &Error{Problem: store.Problem{Status: store.Invalid, Text: err.Error()}, BadInput: true}
}

// ErrLacksInput is wrapped by the error of a suite that needs something, such
// as a trace, which was not given. Whether that is a failure is for the caller to say.
var ErrLacksInput = errors.New("this suite cannot run")

// The causes with which a session's context ends, besides an interruption.
var (
	errDeadline = errors.New("the go test deadline was about to pass: give it longer with -timeout, or none with -timeout 0")
	errTimeCap  = errors.New("the run reached SLOBENCH_MAX_DURATION")
	errTokenCap = errors.New("the run reached SLOBENCH_MAX_TOKENS")
)

// Open reads the settings, takes the run directory and waits for any other clients. Cancelling ctx interrupts the run.
func Open(ctx context.Context, opts Options) (*Session, error) {
	s := &Session{opts: opts, profile: profiles[opts.Suite], trials: map[store.Key]int{}, allowed: new(allowance)}
	var err error
	if s.Settings, err = s.profile.settings(opts); err != nil {
		return nil, err
	}
	if s.sources, err = readSources(s.Settings, s.profile); err != nil {
		return nil, err
	}
	if err := s.checkShares(); err != nil {
		return nil, err
	}
	s.run = s.newRun()
	if !s.Settings.DryRun && !s.Follows() {
		if err := s.takeDirectory(); err != nil {
			return nil, err
		}
	}

	s.ctx = ctx
	s.allowed.tokens = s.Settings.MaxTokens
	if !opts.Deadline.IsZero() {
		// Leave time to stop the servers and write the results.
		s.allowed.deadline = opts.Deadline.Add(-min(15*time.Second, time.Until(opts.Deadline)/10))
		s.endAt(s.allowed.deadline, errDeadline)
	}
	if s.Settings.Shard.Count > 1 && s.dir != nil {
		s.gather()
	}
	if s.Settings.MaxDuration > 0 && !s.Follows() {
		if s.allowed.until.IsZero() {
			s.allowed.until = time.Now().Add(s.Settings.MaxDuration)
		}
		s.endAt(s.allowed.until, errTimeCap)
	}
	return s, nil
}

func (s *Session) endAt(t time.Time, cause error) {
	var cancel func()
	s.ctx, cancel = context.WithDeadlineCause(s.ctx, t, cause)
	s.release = append(s.release, cancel)
}

func (s *Session) newRun() *store.Run {
	run := &store.Run{
		Schema: store.Schema, Suite: s.opts.Suite, Status: store.Running, Started: time.Now(),
		Client: store.Client{
			Version: s.opts.Version, Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(),
		},
		Command:  strings.Join(append(s.Settings.Command(), s.opts.Invocation), " "),
		Settings: s.Settings,
		Loads:    []*store.Load{},
	}
	for _, c := range s.Settings.Configs {
		params, _ := c.Params.MarshalJSON() // it has no way to fail
		run.Configs = append(run.Configs, &store.Config{Name: c.Name, GPUs: float64(c.GPUs), Params: params})
		run.Simulated = run.Simulated || c.Sim != nil
	}
	return run
}

// Record notes one reason why the run does not pass, and returns it free of secrets.
func (s *Session) Record(status store.Status, text string) string {
	p := store.Problem{Status: status, Text: s.Settings.Secrets().Redact(text)}
	s.problems = append(s.problems, p)
	if !slices.Contains(s.run.Problems, p) {
		s.run.Problems = append(s.run.Problems, p)
	}
	return p.Text
}

// Simulated reports whether any server of the run is known to be simulated.
func (s *Session) Simulated() bool { return s.run.Simulated }

// Skip says that the suite was left out on purpose, so that measuring nothing is no fault.
func (s *Session) Skip() { s.skipped = true }

// Halted returns why the whole run cannot go on, or nil.
func (s *Session) Halted() error {
	if cause := context.Cause(s.ctx); s.halt == nil && cause != nil && !errors.Is(cause, errTimeCap) {
		s.halt = &Error{Problem: store.Problem{Status: store.Interrupted, Text: "interrupted: " + cause.Error()}}
	}
	return s.halt
}

// stop halts the run.
func (s *Session) stop(err error) error {
	if s.Halted() == nil {
		s.halt = err
	}
	return s.halt
}

// say prints a line of outside text, unless it has been printed already.
func (s *Session) say(line string) {
	if len(s.announced) == 0 {
		s.announced = []string{s.title()}
		s.opts.Console.Print(plain.Line(s.announced[0]))
	}
	if !slices.Contains(s.announced, line) {
		s.announced = append(s.announced, line)
		s.opts.Console.Print(plain.Line(line))
	}
}

func (s *Session) title() string {
	if s.run.Simulated && !s.Settings.IsSet("PLAN") && s.Settings.URL == "" {
		return report.Title(s.run) + ": the built-in endpoint. Set SLOBENCH_URL to measure a real server."
	}
	return report.Title(s.run)
}

// Note keeps a remark on the run as a whole, for its summary.
func (s *Session) Note(text string) {
	if !slices.Contains(s.run.Notes, text) {
		s.run.Notes = append(s.run.Notes, text)
	}
}
