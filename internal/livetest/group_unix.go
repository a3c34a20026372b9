//go:build unix

package livetest

import (
	"os"
	"os/exec"
	"syscall"
)

// ownGroup makes cmd lead a process group, which its children then join.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL) // fails only if all have ended
}
