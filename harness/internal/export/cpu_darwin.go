package export

import "golang.org/x/sys/unix"

// cpuName returns the model of this machine's processor, or "" if that is unknown.
func cpuName() string {
	name, _ := unix.Sysctl("machdep.cpu.brand_string") // empty on an error
	return name
}
