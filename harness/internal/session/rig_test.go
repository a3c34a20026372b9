package session_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

// rig runs whole sessions against simulators, in virtual time and over in-memory pipes.
type rig struct {
	*testing.T
	server   *sim.Server
	baseline *sim.Server // answers at baselineURL
	out      string
	console  bytes.Buffer
	ctx      context.Context
	deadline time.Time
	wrap     func(net.Conn) net.Conn    // if it is set, the connections to server go through it
	dial     func(addr string) net.Conn // if it is set, it takes the place of both simulators
}

const (
	baselineURL = "http://127.0.0.1:2"
	configsFile = "configs.yaml"
)

func inBubble(t *testing.T, config sim.Config, body func(*rig)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, out: t.TempDir(), ctx: t.Context()}
		r.server = r.serve(config)
		body(r)
	})
}

// long skips a test of many minutes of traffic under the race detector, which makes it ten times slower.
// Shorter ones run the same goroutines.
func long(t *testing.T) {
	t.Helper()
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("too long for the race detector")
	}
}

func (r *rig) serve(config sim.Config) *sim.Server {
	server, err := sim.StartInMemory(config)
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, server.Close()) })
	return server
}

// options has short requests, unless the variables, given without SLOBENCH_, say otherwise.
func (r *rig) options(suite string, variables ...string) session.Options {
	environ := []string{"SLOBENCH_URL=http://127.0.0.1:1", "SLOBENCH_OUT=" + r.out, "SLOBENCH_INPUT_TOKENS=64", "SLOBENCH_OUTPUT_TOKENS=8"}
	for _, v := range variables {
		environ = append(environ, "SLOBENCH_"+v)
		if strings.HasSuffix(v, configsFile) {
			environ = environ[1:] // configs take the place of the URL
		}
	}
	return session.Options{
		Suite: suite, Environ: environ, Dir: r.out, Console: report.Console{Out: &r.console},
		Deadline: r.deadline, Invocation: "go test -run Sweep",
		Dial: func(ctx context.Context, network, addr string) (net.Conn, error) {
			if r.dial != nil {
				return r.dial(addr), nil
			}
			if strings.HasSuffix(baselineURL, addr) {
				return r.baseline.Dial(ctx, network, addr)
			}
			conn, err := r.server.Dial(ctx, network, addr)
			if err == nil && r.wrap != nil {
				conn = r.wrap(conn)
			}
			return conn, err
		},
	}
}

func (r *rig) open(suite string, variables ...string) *session.Session {
	s, err := session.Open(r.ctx, r.options(suite, variables...))
	require.NoError(r, err)
	return s
}

func rateSpecs(s *session.Session) []result.Spec {
	var specs []result.Spec
	for _, rate := range s.Settings.Rates {
		spec := result.Spec{Name: fmt.Sprint("rate=", rate), SLO: s.Settings.SLO, Required: rate <= s.Settings.MinRate}
		spec.Shape = traffic.Shape{Rate: rate, Requests: s.Settings.Requests, Seed: s.Settings.Seed}
		switch {
		case s.Settings.Duration > 0:
			spec.Requests, spec.Duration = 0, s.Settings.Duration
		case !s.Settings.IsSet("REQUESTS"):
			spec = s.Unbounded(spec)
		}
		specs = append(specs, spec)
	}
	return specs
}

// sweep sends each rate until an error, and returns the run as it was stored.
func (r *rig) sweep(variables ...string) (*result.Run, error) {
	s := r.open(result.SweepSuite, variables...)
	return r.table(s, result.SweepSuite, rateSpecs(s))
}

func (r *rig) table(s *session.Session, suite string, specs []result.Spec) (*result.Run, error) {
	var plan []session.Planned
	for _, spec := range specs {
		plan = append(plan, session.Planned{Config: "default", Spec: spec, Times: 1})
	}
	s.Expect(plan)
	e := s.Endpoint(s.Settings.Configs[0])
	var err error
	for _, spec := range specs {
		if suite == result.ServingSuite {
			spec.Use, spec.Budget = result.Timed, 0
		}
		_, err = e.Measure(spec)
		if err != nil {
			break
		}
	}
	e.Close()
	s.Close(err != nil)
	return r.stored(suite), err
}

// requireStopped requires that err ended a run for a reason of some kind.
func (r *rig) requireStopped(err error, kind result.Kind) {
	r.Helper()
	var stop *session.Error
	require.ErrorAs(r, err, &stop)
	require.Equal(r, kind, stop.Kind)
}

func (r *rig) stored(suite string) *result.Run {
	run, err := result.Read(filepath.Join(r.out, suite))
	require.NoError(r, err)
	return run
}

// records returns the measured records of a suite.
func (r *rig) records(suite string) (records []record.Request) {
	for rec, err := range result.Records(filepath.Join(r.out, suite)) {
		require.NoError(r, err)
		if !rec.Warmup {
			records = append(records, *rec)
		}
	}
	return records
}

// served returns the server's log of the measured requests, which leaves out probing and warm-up.
func (r *rig) served() []sim.Entry {
	return slices.DeleteFunc(r.server.Log(), func(e sim.Entry) bool {
		return strings.Count(e.RequestID, "-") != 3 || strings.Contains(e.RequestID, "warmup")
	})
}

func verdicts(run *result.Run) (words []string) {
	for _, l := range run.Loads {
		words = append(words, string(l.Verdict()))
	}
	return words
}
