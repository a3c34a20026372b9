package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/server/launch"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

// Endpoint is one config of a session. Its server is started by the first load
// that needs it, so a config that is finished or not selected costs nothing.
type Endpoint struct {
	Config settings.Config

	s      *Session
	stored *result.Config
	dead   error

	simulated atomic.Pointer[sim.Server]
	launched  atomic.Pointer[launch.Server] // an action may replace either
	url       string                        // once it has started
	client    *dialect.Client
	need      dialect.Need // for which client chose its route
	scraper   *metrics.Scraper
	startup   time.Duration
	unloaded  record.Request            // the fastest warm-up request
	warmups   map[string]record.Request // likewise, of each class
	forecast  bool                      // the plan has been checked against this server's speed
	announced bool
	primed    priming
	tasks     []*launch.Task // the commands of phases
	// acted is closed when the last action on the server is over. Until then, down belongs to those actions.
	acted chan struct{}
	down  bool
	// pause, if set, lets another server take a turn before each block of a load. It reports whether to go on.
	pause func() bool
	other *Endpoint // that server
}

// Endpoint returns the endpoint for one of the settings' configs. It must be closed.
func (s *Session) Endpoint(c settings.Config) *Endpoint {
	if !slices.ContainsFunc(s.agenda.configs, func(other settings.Config) bool { return other.Name == c.Name }) {
		s.agenda.configs = append(s.agenda.configs, c)
	}
	return &Endpoint{Config: c, s: s, stored: s.run.Config(c.Name), unloaded: record.New(), warmups: map[string]record.Request{}}
}

// Dead reports whether no further load can be sent to e.
func (e *Endpoint) Dead() bool { return e.dead != nil || e.s.Halted() != nil }

// Close stops what e has started, and ends its part of the run.
func (e *Endpoint) Close() {
	e.stop()
	for _, task := range e.tasks {
		if err := task.Stop(); err != nil {
			e.s.Note(e.qualify(fmt.Sprintf("ending a phase's command: %v", err)))
		}
	}
	e.s.agenda.plan = slices.DeleteFunc(e.s.agenda.plan, func(p planned) bool { return p.Config == e.Config.Name })
}

// restartable reports whether the run starts e's server itself.
func (e *Endpoint) restartable() bool { return e.Config.URL == "" }

// stop stops what e has started. The next load starts it again.
func (e *Endpoint) stop() {
	if e.client != nil {
		e.client.Close()
	}
	if simulated := e.simulated.Swap(nil); simulated != nil {
		_ = simulated.Close() // it keeps no log that could fail
	}
	if launched := e.launched.Swap(nil); launched != nil {
		if err := launched.Stop(); err != nil {
			e.s.Note(fmt.Sprintf("stopping %s: %v", e.Config.Name, err))
		}
	}
	e.url, e.client = "", nil
}

// pid returns the process of the launched server, or 0 if none runs. It is safe for concurrent use.
func (e *Endpoint) pid() int {
	if launched := e.launched.Load(); launched != nil {
		return launched.PID()
	}
	return 0
}

// open starts and probes the server, unless that has been done.
// It probes again for a load with another need.
func (e *Endpoint) open(need dialect.Need) (err error) {
	if e.dead != nil {
		return e.dead
	}
	switch {
	case e.client == nil:
		if !e.stored.Died {
			e.stored.Error = "" // it may start this time
		}
		files := launchSpec(e.Config).Fingerprints()
		began := time.Now()
		e.url, err = e.start()
		e.startup = time.Since(began)
		if err == nil { // a file that starting changed is the server's own, such as its log
			e.stored.FileHashes = lo.Intersect(files, launchSpec(e.Config).Fingerprints())
		}
		if err == nil && e.restartable() {
			e.stored.Ready = append(e.stored.Ready, record.Of(e.startup))
		}
		if err != nil && !e.interrupted() && len(e.stored.Ready) == 0 {
			e.s.live.Say("  " + e.Config.Name + " never started")
		} else if e.launched.Load() != nil {
			e.s.live.Say(fmt.Sprintf("  start %d of %s was ready in %v", len(e.stored.Ready), e.Config.Name, record.Of(e.startup)))
		}
	case e.need == need:
		return nil
	default:
		e.client.Close()
	}
	e.need = need
	if err == nil {
		e.client, err = dialect.Open(e.s.ctx, e.dialectOptions(need))
	}
	if err != nil {
		return e.unusable(err)
	}
	if err := e.identify(); err != nil {
		return err
	}
	if e.s.Settings.Metrics && e.s.inputs.profile.prompt == "" {
		e.openMetrics()
	}
	return nil
}

// reach probes the further routes and models that a job needs, and refuses a job that the server cannot be sent.
func (e *Endpoint) reach(j traffic.Job) error {
	if err := e.client.Reach(e.s.ctx, j.Source); err != nil {
		return e.unusable(err)
	}
	if err := e.identify(); err != nil {
		return err
	}
	if e.Config.Sim == nil && !e.announced { // a restart only changes its port
		e.announced = true
		e.s.live.Say(report.Server(e.stored))
	}
	return nil
}

// unusable says whose fault it is that the server could not be started or probed.
func (e *Endpoint) unusable(err error) error {
	switch {
	case e.interrupted():
		return err
	case errors.Is(err, dialect.ErrNoTimings):
		return fmt.Errorf("%w: %w", ErrLacksInput, err)
	case errors.Is(err, dialect.ErrBadInput):
		return e.s.stop(problem(result.BadInput, err))
	}
	return e.die(err)
}

func (e *Endpoint) dialectOptions(need dialect.Need) dialect.Options {
	o := e.s.inputs.dialectOptions(e.Config, e.url, need)
	if e.Config.Sim != nil && e.s.opts.Dial != nil {
		o.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			return e.simulated.Load().Dial(ctx, network, addr)
		}
	}
	return o
}

func (e *Endpoint) start() (url string, err error) {
	switch c := e.Config; {
	case !e.restartable():
		return c.URL, nil
	case c.Launch != nil:
		e.s.live.Quote(fmt.Sprintf("Starting %s: %v", c.Name, c.Launch))
		if err := e.s.checkpoint(); err != nil {
			return "", err
		}
	}
	return e.starter()(e.s.ctx, "")
}

// starter returns a function that starts e's server on some port, or on a free one. It may run beside the session.
func (e *Endpoint) starter() func(ctx context.Context, port string) (url string, err error) {
	if e.Config.Sim != nil {
		return e.simulate
	}
	spec := e.logged(launchSpec(e.Config), e.Config.Name)
	return func(ctx context.Context, port string) (string, error) {
		spec.Port = port
		launched, err := launch.Start(ctx, spec)
		if err != nil {
			return "", err
		}
		e.launched.Store(launched)
		return launched.URL, nil
	}
}

func (e *Endpoint) simulate(_ context.Context, port string) (url string, err error) {
	config := *e.Config.Sim
	config.Log, config.AnyModel = io.Discard, true // a workload may name the models of a real fleet
	var simulated *sim.Server
	if e.s.opts.Dial != nil {
		simulated, err = sim.StartInMemory(config)
	} else {
		simulated, err = sim.Listen("127.0.0.1:"+cmp.Or(port, "0"), config)
	}
	if err != nil {
		return "", err
	}
	e.simulated.Store(simulated)
	return simulated.URL, nil
}

// logged returns spec with a log of some name in the run directory.
func (e *Endpoint) logged(spec launch.Spec, name string) launch.Spec {
	spec.LogPath, spec.Secrets = filepath.Join(e.s.store.dir.Path, "logs", plain.FileName(name)+".log"), e.s.Settings.Secrets()
	return spec
}

func launchSpec(c settings.Config) launch.Spec {
	l := lo.FromPtr(c.Launch)
	return launch.Spec{Command: l.Command, Env: l.Env, Dir: l.Dir, ReadyPath: l.ReadyPath, StartTimeout: l.StartTimeout}
}

// checkSame refuses a server that is not the one which the run holds under e's name.
func (e *Endpoint) checkSame() error {
	was, now := e.stored.Server, e.client.Server()
	if was == nil || was.Model == now.Model && was.Version == now.Version {
		return nil
	}
	return fmt.Errorf("cannot add to this run: %s served %s with version %q, and now serves %s with version %q",
		e.Config.Name, was.Model, was.Version, now.Model, now.Version)
}

// identify records what answered. One run never mixes two servers under one name.
func (e *Endpoint) identify() error {
	if err := e.checkSame(); err != nil {
		return e.s.stop(problem(result.BadInput, err))
	}
	server := e.client.Server()
	if was := e.stored.Server; was == nil || was.Route == server.Route {
		e.stored.Server = &server
	}
	e.stored.Runtime = strings.TrimSpace(server.Kind + " " + server.Version)
	if !e.stored.Baseline {
		e.stored.Runtime = cmp.Or(e.s.Settings.Label, e.stored.Runtime)
	}
	e.s.run.Simulated = e.s.run.Simulated || server.Simulated
	e.noteDoubts()
	if server.Timestamps != dialect.KernelTimestamps {
		e.s.Note("this system has no kernel receive timestamps, so tokens are timed when the client reads them")
	}
	return nil
}

func (e *Endpoint) noteDoubts() {
	for _, note := range e.client.Notes() {
		e.s.Note(note)
	}
}

func (e *Endpoint) interrupted() bool { return e.s.ctx.Err() != nil }

// die gives up on this config, and the others go on. If the client's own limits are the cause, that shows nothing of any server.
func (e *Endpoint) die(cause error) error {
	if wire.ClientLimited(cause) {
		e.stored.Died = false
		return e.s.stop(problem(result.ClientLimit, cause))
	}
	e.stored.Error = e.s.Settings.Secrets().Redact(cause.Error())
	// A later repetition may start the server after all, which does not undo this.
	e.dead = &Error{e.s.Record(verdict.ServerLost(e.stored)), e.s.run}
	return e.dead
}

func (e *Endpoint) qualify(text string) string { return e.s.run.Qualify(e.Config.Name, text) }
