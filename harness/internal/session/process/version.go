package process

import (
	"cmp"
	"runtime/debug"
)

// version is set by the linker in release archives.
var version string

// Version returns the version of slobench in this program.
func Version() string {
	const module = "github.com/slobench/slobench"
	info, ok := debug.ReadBuildInfo()
	if version != "" || !ok {
		return cmp.Or(version, "(devel)")
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module && m.Version != "" {
			return m.Version
		}
	}
	return "(devel)"
}
