// Package launch starts a server, waits until it is ready, and stops it.
//
// The server runs in a process group of its own (on Windows, a job object), and
// the whole group ends with it, even if this process panics or is killed. Nothing
// here knows what the server is for.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	patientGrace = 30 * time.Second // from SIGTERM to SIGKILL; a large engine needs seconds to leave its GPUs
	fastGrace    = time.Second
	killTimeout  = time.Minute // only a process stuck in the kernel outlasts SIGKILL for so long
)

// Spec says how to start a server.
type Spec struct {
	// Command is the program and its arguments; no shell sees them. Here and in
	// Env, {port} stands for a free port on the loopback address.
	Command []string
	// Env holds NAME=value entries that are added to this process's environment,
	// from which every SLOBENCH_ variable is removed.
	Env []string
	Dir string // the working directory; empty for this process's

	ReadyPath    string        // answers 2xx once the server is ready; empty means /health
	StartTimeout time.Duration // 0 means 10 minutes

	LogPath string        // stdout and stderr are appended here; empty keeps only their end, for errors
	Secrets plain.Secrets // kept out of the log and of errors
}

// Server is a running server. Its methods are safe for concurrent use.
type Server struct {
	URL string // such as http://127.0.0.1:14123

	group *group
	log   *log

	stop, hurry func()
	exited      chan struct{}

	// These are set before exited closes; state and err only if the server ended unasked.
	state        *os.ProcessState
	err, stopErr error
}

// Start starts a server and returns once it is ready. After an error, which holds
// the end of the log, no process is left. Once ctx is done, [Server.Stop] hurries.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	cmd, err := spec.command(port)
	if err != nil {
		return nil, spec.startError(err)
	}
	s := &Server{URL: "http://127.0.0.1:" + port, exited: make(chan struct{})}
	s.log, err = openLog(spec.LogPath, spec.Secrets)
	if err != nil {
		return nil, err
	}
	ended, err := s.run(cmd)
	if err != nil {
		return nil, errors.Join(spec.startError(err), s.log.close())
	}
	stopping, stop := context.WithCancel(context.Background())
	hurrying, hurry := context.WithCancel(ctx)
	s.stop, s.hurry = stop, hurry
	go s.supervise(ended, stopping.Done(), hurrying.Done())

	if err := s.awaitReady(ctx, cmp.Or(spec.ReadyPath, "/health"), cmp.Or(spec.StartTimeout, 10*time.Minute)); err != nil {
		stopErr := s.StopFast()
		return nil, errors.Join(fmt.Errorf("%w%s", err, s.log.ending()), stopErr)
	}
	return s, nil
}

func (spec Spec) startError(err error) error {
	if errors.Is(err, syscall.EMFILE) { // the caller must be able to tell its own limit
		return fmt.Errorf("cannot start the server: %w", syscall.EMFILE)
	}
	return errors.New("cannot start the server: " + plain.Line(spec.Secrets.Redact(err.Error())))
}

// run starts cmd in a group of its own. The channel yields how it ended, and is then closed.
func (s *Server) run(cmd *exec.Cmd) (<-chan *os.ProcessState, error) {
	cmd.Stdout, cmd.Stderr = s.log.input, s.log.input
	started, ended := make(chan error), make(chan *os.ProcessState, 1)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		s.group, err = startGroup(cmd)
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state says it all
			ended <- cmd.ProcessState
			close(ended)
		}
	}()
	return ended, <-started
}

// supervise waits until the server ends or is to be stopped, and then ends its whole group.
func (s *Server) supervise(ended <-chan *os.ProcessState, stopping, hurrying <-chan struct{}) {
	defer close(s.exited)
	defer s.hurry()
	var unasked *os.ProcessState
	select {
	case unasked = <-ended:
		s.hurry()
	case <-stopping:
	}
	s.group.terminate()
	if !s.awaitGone(patientGrace-fastGrace, hurrying) && !s.awaitGone(fastGrace, nil) {
		s.group.kill()
		if !s.awaitGone(killTimeout, nil) {
			s.stopErr = fmt.Errorf("the server's processes are still there %v after they were killed", killTimeout)
		}
	}
	if s.stopErr == nil {
		<-ended
	}
	s.group.release()
	s.stopErr = errors.Join(s.stopErr, s.log.close())
	if unasked != nil {
		s.state, s.err = unasked, fmt.Errorf("the server ended (%v)%s", unasked, s.log.ending())
	}
}

// awaitGone reports whether the group ended before the limit and before giveUp closed.
func (s *Server) awaitGone(limit time.Duration, giveUp <-chan struct{}) bool {
	deadline, poll := time.After(limit), time.Tick(20*time.Millisecond)
	for s.group.alive() {
		select {
		case <-poll:
		case <-deadline:
			return false
		case <-giveUp:
			return false
		}
	}
	return true
}

// Exited is closed once the server and all its processes have ended, for whatever reason.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Err returns the exit status and the end of the log of a server that ended by
// itself. It is nil while the server runs, and for one that was stopped.
func (s *Server) Err() error {
	select {
	case <-s.exited:
		return s.err
	default:
		return nil
	}
}

// Stop asks the server's processes to end, kills those that are left after 30 s,
// and returns when all are gone. It may be called more than once. The error is
// about stopping or about writing the log; for a server that died, see [Server.Err].
func (s *Server) Stop() error {
	s.stop()
	<-s.exited
	return s.stopErr
}

// StopFast is [Server.Stop] with 1 s of grace. It also hurries a Stop that is under way.
func (s *Server) StopFast() error {
	s.hurry()
	return s.Stop()
}
