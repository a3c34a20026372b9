// Package session carries out one run of one suite: it starts and probes the
// servers, sends the loads, and keeps the run directory and the console up to date.
//
// It knows nothing of package testing. Its results are values, which package
// harness turns into passes and failures.
package session

import (
	"context"
	"errors"
	"iter"
	"net"
	"runtime"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Options are what a session takes from its surroundings.
type Options struct {
	Suite   string
	Environ []string
	Dir     string // where relative paths start
	// Configs are the servers that a test has named itself, if any.
	Configs []settings.Config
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
	// FailFast says that a failure in any test would call off those that are left.
	FailFast bool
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
	ctx     context.Context
	release []func()
	live    *report.Live

	inputs    *inputs
	agenda    *agenda
	budget    *budget
	store     *store
	followers *followers // nil unless this client leads others

	run        *result.Run
	events     []result.Finding // those of the run that this repetition has met
	repetition int
	skipped    bool
	halt       error
}

// Error is why a run, or one config of it, cannot go on.
type Error struct {
	result.Finding
	run *result.Run // that holds its subject, if it has one
}

func (e *Error) Error() string { return wording.Finding(e.run, e.Finding) }

// problem returns the error of a finding on the run as a whole.
func problem(kind result.Kind, cause error) *Error {
	return &Error{Finding: result.Finding{Kind: kind, Detail: cause.Error()}}
}

// FindingOf returns what an error of a session means. One that is no [Error] comes from the user's input.
func FindingOf(err error) result.Finding {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Finding
	}
	return problem(result.BadInput, err).Finding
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
	s := &Session{ctx: ctx, opts: opts, agenda: newAgenda(), budget: new(budget), store: new(store)}
	var err error
	s.inputs, err = readInputs(ctx, opts, &s.Settings)
	if err != nil {
		return nil, err
	}
	s.run = s.newRun()
	s.store.hold(s.run)
	s.live = report.NewLive(opts.Console, s.run)
	if opts.Configs != nil && s.Settings.URL != "" {
		s.unused("SLOBENCH_URL", "the test names its own servers")
	}
	if !s.Settings.DryRun && !s.Follows() {
		if err := s.takeDirectory(); err != nil {
			return nil, err
		}
	}
	s.sayFollowed()

	s.budget.tokens = s.Settings.MaxTokens
	if !opts.Deadline.IsZero() {
		// Leave time to stop the servers and write the results.
		s.budget.deadline = opts.Deadline.Add(-min(15*time.Second, time.Until(opts.Deadline)/10))
		s.endAt(s.budget.deadline, errDeadline)
	}
	if s.Settings.Shard.Count > 1 && s.store.dir != nil {
		s.gather()
	}
	if s.Settings.MaxDuration > 0 && !s.Follows() {
		if s.budget.until.IsZero() {
			s.budget.until = time.Now().Add(s.Settings.MaxDuration)
		}
		s.endAt(s.budget.until, errTimeCap)
	}
	return s, nil
}

func (s *Session) endAt(t time.Time, cause error) {
	var cancel func()
	s.ctx, cancel = context.WithDeadlineCause(s.ctx, t, cause)
	s.inputs.ctx = s.ctx
	s.release = append(s.release, cancel)
}

func (s *Session) newRun() *result.Run {
	run := &result.Run{
		Schema: result.Schema, Revision: result.Revision, Suite: s.opts.Suite, Status: result.Running, Started: time.Now(),
		Client: result.Client{
			Version: s.opts.Version, Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(),
		},
		Command:  strings.Join(append(s.Settings.Command(), s.opts.Invocation), " "),
		Settings: s.Settings,
		Loads:    []*result.Load{},
	}
	for _, c := range s.Settings.Candidates() {
		run.Configs = append(run.Configs, storedConfig(c))
		run.Simulated = run.Simulated || c.Sim != nil
	}
	return run
}

// Record keeps an event with the run, free of secrets, and returns it as it is kept.
func (s *Session) Record(event result.Finding) result.Finding {
	event.Detail = s.Settings.Secrets().Redact(event.Detail)
	s.events = plain.AppendNew(s.events, event)
	if event.Kind == result.TestFailed {
		s.run.Assertions = plain.AppendNew(s.run.Assertions, event.Detail)
	} else {
		s.run.Record(event)
	}
	return event
}

// Assertion keeps with a load that an assertion of the test's own has failed, and returns the finding that this makes.
func (s *Session) Assertion(l *result.Load, text string) result.Finding {
	const most, longest = 5, 400
	text = plain.Clip(s.Settings.Secrets().Redact(text), longest)
	if len(l.Assertions) >= most {
		text = "and more; see the test's output"
	}
	l.Assertions = plain.AppendNew(l.Assertions, text)
	s.Amend(l)
	return result.Finding{Kind: result.AssertionFailed, Detail: text}.About(l)
}

// Run returns the run so far.
func (s *Session) Run() *result.Run { return s.run }

// Loads returns the trials that this session was asked for, in order.
func (s *Session) Loads() []*result.Load { return s.agenda.loads }

// Records yields the records of the run so far.
func (s *Session) Records() iter.Seq2[*record.Request, error] {
	return result.Records(s.store.dir.Path)
}

// RecordsOf yields those of one load.
func (s *Session) RecordsOf(l *result.Load) iter.Seq2[*record.Request, error] {
	return s.store.dir.RecordsOf(l.Key())
}

// Skip says that the suite was left out on purpose, so that measuring nothing is no fault.
func (s *Session) Skip() { s.skipped = true }

// Halted returns why the whole run cannot go on, or nil.
func (s *Session) Halted() error {
	if cause := context.Cause(s.ctx); s.halt == nil && cause != nil && !errors.Is(cause, errTimeCap) {
		s.halt = problem(result.RunInterrupted, cause)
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

// Note keeps a remark on the run as a whole, for its summary.
func (s *Session) Note(text string) { s.Record(result.Finding{Kind: result.Remark, Detail: text}) }

// unused notes why a setting has no effect.
func (s *Session) unused(setting, why string) {
	s.Record(result.Finding{Kind: result.UnusedSetting, Name: setting, Detail: why})
}
