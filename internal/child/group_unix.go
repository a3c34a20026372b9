//go:build unix

package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// watchdogScript ends a process group when its input closes, which the kernel
// sees to however this process dies. It is given the group's id and nothing else
// from outside. Running this program again instead would need the help of its
// main function, which a user's test binary does not give.
const watchdogScript = `trap '' HUP INT TERM
read -r group || exit
read -r _
kill -s TERM -- "-$group"
for _ in 0 1 2 3 4 5 6 7 8 9; do
	kill -s 0 -- "-$group" || exit
	sleep 0.2
done
kill -s KILL -- "-$group"`

// group is a process group and its watchdog. Each has a session of its own, out
// of reach of a Ctrl-C at the terminal.
type group struct {
	id       int
	watchdog *exec.Cmd
	input    io.WriteCloser
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	g := &group{watchdog: exec.Command("/bin/sh", "-c", watchdogScript, "slobench-watchdog")}
	g.watchdog.Env = []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var err error
	g.input, err = g.watchdog.StdinPipe()
	if err == nil {
		err = g.watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("starting its watchdog: %w", err)
	}
	cmd.SysProcAttr = leaderAttributes()
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	g.id = cmd.Process.Pid
	if _, err := fmt.Fprintln(g.input, g.id); err != nil {
		g.kill()
		_ = cmd.Wait() // reports the kill
		g.release()
		return nil, fmt.Errorf("telling its watchdog: %w", err)
	}
	return g, nil
}

// Signalling fails only where nothing is left to signal, and alive has the last word on that.

func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }

func (g *group) kill() { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

func (g *group) alive() bool { return syscall.Kill(-g.id, 0) == nil && !onlyZombies(g.id) }

// release ends the watchdog without setting it off, as the group's id may soon be another's.
func (g *group) release() {
	_ = g.watchdog.Process.Kill()
	_ = g.watchdog.Wait() // reports the kill, and closes the input
}
