// Package launch starts the server that a plan describes, and keeps its log without secrets. Nothing here knows what the server is for.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/internal/child"
)

// Spec says how to start a server.
type Spec struct {
	// Command is the program and its arguments; no shell sees them. Here and in
	// Env, {port} stands for a free port on the loopback address.
	Command []string
	// Env holds NAME=value entries that are added to this process's environment,
	// from which every SLOBENCH_ variable is removed.
	Env  []string
	Dir  string // the working directory; empty for this process's
	Port string // that of an earlier start; empty for a free one

	ReadyPath    string        // answers 2xx once the server is ready; empty means /health
	StartTimeout time.Duration // 0 means 10 minutes

	LogPath string        // stdout and stderr are appended here; empty keeps only their end, for errors
	Secrets plain.Secrets // kept out of the log and of errors
}

// Server is a running server. Its methods are safe for concurrent use.
type Server struct {
	*child.Process
	URL string // such as http://127.0.0.1:14123
	log *log
}

// Start starts a server and returns once it is ready. After an error, which holds
// the end of the log, no process is left. Once ctx is done, Stop hurries.
func Start(ctx context.Context, spec Spec) (*Server, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	port, err := spec.Port, error(nil)
	if port == "" {
		port, err = child.FreePort()
	}
	if err != nil {
		return nil, err
	}
	cmd, err := spec.command(port)
	if err != nil {
		return nil, spec.startError(err)
	}
	s := &Server{URL: "http://127.0.0.1:" + port}
	s.log, err = openLog(spec.LogPath, spec.Secrets)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = s.log.input, s.log.input
	s.Process, err = child.Start(ctx, cmd, s.log.close)
	if err != nil {
		return nil, errors.Join(spec.startError(err), s.log.close())
	}
	if err := s.AwaitReady(ctx, s.URL, cmp.Or(spec.ReadyPath, "/health"), cmp.Or(spec.StartTimeout, 10*time.Minute)); err != nil {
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

// Err returns the exit status and the end of the log of a server that ended by
// itself. It is nil while the server runs, and for one that was stopped.
func (s *Server) Err() error {
	if state := s.Died(); state != nil {
		return fmt.Errorf("the server ended (%v)%s", state, s.log.ending())
	}
	return nil
}
