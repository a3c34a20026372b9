package livetest

import (
	"os"
	"os/exec"
	"strconv"
)

// ownGroup has nothing to prepare: taskkill finds a process's children.
func ownGroup(*exec.Cmd) {}

func killGroup(p *os.Process) {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid)).Run() != nil {
		_ = p.Kill() // fails only if it has ended
	}
}
