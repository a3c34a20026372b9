package export

import (
	"strings"

	"golang.org/x/sys/windows/registry"
)

// cpuName returns the model of this machine's processor, or "" if that is unknown.
func cpuName() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	name, _, _ := key.GetStringValue("ProcessorNameString") // empty on an error
	return strings.TrimSpace(name)
}
