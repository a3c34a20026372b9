//go:build unix && !linux

package child

import "syscall"

func leaderAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// onlyZombies is never true here, where the system reaps orphans.
func onlyZombies(int) bool { return false }
