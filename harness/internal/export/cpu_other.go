//go:build !darwin && !windows

package export

import (
	"os"
	"strings"
)

// cpuName returns the model of this machine's processor, or "" if that is unknown.
func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // empty on an error
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.Join(strings.Fields(value), " ")
		}
	}
	return ""
}
