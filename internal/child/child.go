// Package child runs a server as a child process, for the harness and for tests.
//
// The server runs in a process group of its own (on Windows, a job object), and
// the whole group ends with it, even if this process panics or is killed.
package child

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	patientGrace = 30 * time.Second // from SIGTERM to SIGKILL; a large engine needs seconds to leave its GPUs
	fastGrace    = time.Second
	killTimeout  = time.Minute // only a process stuck in the kernel outlasts SIGKILL for so long
)

// Process is a running server. Its methods are safe for concurrent use.
type Process struct {
	pid         int
	group       *group
	stop, hurry func()
	exited      chan struct{}
	killed      atomic.Bool
	status      chan *os.ProcessState // set if the group outlives its first process

	// These are set before exited closes.
	unasked *os.ProcessState
	stopErr error
}

// Start starts cmd, and calls closeLog once its whole group has ended. Once ctx is done, [Process.Stop] hurries.
func Start(ctx context.Context, cmd *exec.Cmd, closeLog func() error) (*Process, error) {
	return start(ctx, &Process{}, cmd, closeLog)
}

// Run is [Start] for a command that is meant to end, and then sends its status. What it leaves in its group lives until Stop.
func Run(ctx context.Context, cmd *exec.Cmd) (*Process, <-chan *os.ProcessState, error) {
	status := make(chan *os.ProcessState, 1)
	p, err := start(ctx, &Process{status: status}, cmd, func() error { return nil })
	return p, status, err
}

func start(ctx context.Context, p *Process, cmd *exec.Cmd, closeLog func() error) (*Process, error) {
	p.exited = make(chan struct{})
	started, ended := make(chan error), make(chan *os.ProcessState, 1)
	go func() {
		// Linux sends the parent-death signal when the thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		p.group, err = startGroup(cmd)
		started <- err
		if err == nil {
			_ = cmd.Wait() // the state says it all
			ended <- cmd.ProcessState
			close(ended)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	stopping, stop := context.WithCancel(context.Background())
	hurrying, hurry := context.WithCancel(ctx)
	p.pid, p.stop, p.hurry = cmd.Process.Pid, stop, hurry
	go p.supervise(hurrying, ended, stopping.Done(), closeLog)
	return p, nil
}

// supervise waits until the server ends or is to be stopped, and then ends its whole group.
func (p *Process) supervise(hurrying context.Context, ended <-chan *os.ProcessState, stopping <-chan struct{}, closeLog func() error) {
	defer close(p.exited)
	defer p.hurry()
	select {
	case p.unasked = <-ended:
		p.outlive(stopping)
	case <-stopping:
	}
	if p.killed.Load() {
		p.group.kill()
	} else {
		p.group.terminate()
	}
	if !p.awaitGone(hurrying, patientGrace-fastGrace) && !p.awaitGone(context.Background(), fastGrace) {
		p.group.kill()
		if !p.awaitGone(context.Background(), killTimeout) {
			p.stopErr = fmt.Errorf("the server's processes are still there %v after they were killed", killTimeout)
		}
	}
	if p.stopErr == nil {
		<-ended
	}
	p.group.release()
	p.stopErr = errors.Join(p.stopErr, closeLog())
}

// outlive returns when it is time to end what the first process has left. It watches the group, whose id is another's once it is empty.
func (p *Process) outlive(stopping <-chan struct{}) {
	if p.status == nil {
		p.hurry()
		return
	}
	p.status <- p.unasked
	for p.group.alive() {
		select {
		case <-stopping:
			return
		case <-time.After(time.Second):
		}
	}
}

// awaitGone reports whether the group ended before the limit and before ctx did.
func (p *Process) awaitGone(ctx context.Context, limit time.Duration) bool {
	for began := time.Now(); p.group.alive(); time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > limit || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// PID returns the id of the server's first process, or 0 once the server has ended.
func (p *Process) PID() int {
	select {
	case <-p.exited:
		return 0
	default:
		return p.pid
	}
}

// Exited is closed once the server and all its processes have ended, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Died returns the exit status of a server that ended by itself. It is nil while the server runs, and for one that was stopped.
func (p *Process) Died() *os.ProcessState {
	select {
	case <-p.exited:
		return p.unasked
	default:
		return nil
	}
}

// Stop asks the server's processes to end, kills those that are left after 30 s,
// and returns when all are gone. It may be called more than once. The error is
// about stopping or about writing the log; for a server that died, see [Process.Died].
func (p *Process) Stop() error {
	p.stop()
	<-p.exited
	return p.stopErr
}

// StopFast is [Process.Stop] with 1 s of grace. It also hurries a Stop that is under way.
func (p *Process) StopFast() error {
	p.hurry()
	return p.Stop()
}

// Kill is [Process.Stop] without asking.
func (p *Process) Kill() error {
	p.killed.Store(true)
	return p.StopFast()
}

// AwaitReady polls path at origin until it answers 2xx, the server ends or the time is up.
func (p *Process) AwaitReady(ctx context.Context, origin, path string, limit time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	last := "nothing answered on its port"
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		switch status := Status(waiting, origin+path); {
		case status/100 == 2:
			return nil
		case status != 0:
			last = fmt.Sprintf("%s answered %d %s", path, status, http.StatusText(status))
		}
		select {
		case <-time.After(pause):
		case <-p.exited:
			return fmt.Errorf("the server ended before it was ready (%v)", p.unasked)
		case <-waiting.Done():
			if err := context.Cause(ctx); err != nil {
				return fmt.Errorf("waiting for the server: %w", err)
			}
			return fmt.Errorf("the server was not ready within its start_timeout of %v: %s", limit, last)
		}
	}
}

// Status returns the status of one GET, sent past any proxy and following no redirect, or 0.
func Status(ctx context.Context, url string) int {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // some servers generate a token to answer
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
