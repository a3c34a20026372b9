package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/slobench/slobench/internal/child"
)

// A Task is a command that runs to its end. What it leaves running, such as a server that it has restarted, lives until Stop.
type Task struct {
	// Stop ends the task and what it has left, and closes its log. It is safe to call at any time, and more than once.
	Stop func() error

	process *child.Process
	status  <-chan *os.ProcessState
	log     *log
}

// CheckProgram returns why the program of a command cannot be run, or nil.
func (spec Spec) CheckProgram() error {
	program := spec.Command[0]
	beside := filepath.Join(spec.Dir, program)
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = beside
	}
	_, err := exec.LookPath(program)
	if _, missing := os.Stat(beside); errors.Is(err, exec.ErrNotFound) && missing == nil {
		return fmt.Errorf("%w; for the file beside the scenario, write ./%s", err, program)
	}
	return err
}

// Begin starts a task, to which the port and the readiness of a Spec do not apply. Once ctx is done, Stop hurries.
func Begin(ctx context.Context, spec Spec) (*Task, error) {
	cmd, err := spec.command("{port}")
	if err != nil {
		return nil, err
	}
	t := &Task{}
	t.log, err = openLog(spec.LogPath, spec.Secrets)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = t.log.input, t.log.input
	t.process, t.status, err = child.Run(ctx, cmd)
	if err != nil {
		return nil, errors.Join(err, t.log.close())
	}
	// The log outlasts the group, or a daemon that has left it would die of its next line.
	t.Stop = sync.OnceValue(func() error { return errors.Join(t.process.Stop(), t.log.close()) })
	return t, nil
}

// Wait returns once the command has ended, or ctx has. After an error, which holds the end of the log, no process is left.
func (t *Task) Wait(ctx context.Context) (err error) {
	select {
	case state := <-t.status:
		if state.Success() {
			return nil
		}
		err = errors.New(state.String())
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	_, _ = t.process.StopFast(), t.Stop() // the owner's Stop has the same error
	return fmt.Errorf("%w%s", err, t.log.ending())
}
