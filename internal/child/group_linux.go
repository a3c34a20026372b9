package child

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// leaderAttributes has a parent-death signal for the moment before the watchdog knows the group.
func leaderAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
}

// onlyZombies reports whether a group has members and all of them are dead. In a
// container whose first process reaps no orphans, they stay for ever.
func onlyZombies(group int) bool {
	const state, groupID, threads = 0, 2, 17 // places in /proc/PID/stat, after the name
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	found := false
	for _, path := range paths {
		data, _ := os.ReadFile(path) // empty if it has just gone
		stat := string(data)
		fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
		if len(fields) <= threads || fields[groupID] != strconv.Itoa(group) {
			continue
		}
		if n, _ := strconv.Atoi(fields[threads]); fields[state] != "Z" || n > 1 {
			return false
		}
		found = true
	}
	return found
}
