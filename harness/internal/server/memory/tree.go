// Package memory reads how much memory a server holds: from its processes if the run has started it, or else from a metric.
package memory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/shirou/gopsutil/v4/process"
)

// A Reading is what a server holds at one time.
type Reading struct {
	Bytes     float64
	Restarted bool // since the last reading that succeeded
}

// A Gauge reads one server's memory. It is not safe for concurrent use.
type Gauge func(context.Context) (Reading, error)

// goBetweens start a server that is no descendant of theirs.
var goBetweens = []string{"docker", "docker-compose", "podman", "nerdctl", "kubectl", "oc", "ssh", "srun", "systemd-run", "wsl"}

// Tree returns a gauge of the private memory of a process and all its descendants. root returns 0 while the server is down.
func Tree(root func() int) Gauge {
	const worker = 0.05 // the least share of the memory whose processes must have ended, for a restart
	var last map[int32]float64
	return func(ctx context.Context) (Reading, error) {
		held, err := family(ctx, int32(root()))
		if err != nil {
			return Reading{}, err
		}
		ended := lo.OmitByKeys(last, lo.Keys(held))
		r := Reading{Bytes: lo.Sum(lo.Values(held)), Restarted: lo.Sum(lo.Values(ended)) > worker*lo.Sum(lo.Values(last))}
		last = held
		return r, nil
	}
}

// family returns what a process and each of its descendants hold. It passes over those that end meanwhile.
func family(ctx context.Context, root int32) (map[int32]float64, error) {
	pids, err := process.PidsWithContext(ctx)
	if err != nil {
		return nil, err
	}
	children := lo.GroupBy(pids, func(pid int32) int32 {
		parent, _ := (&process.Process{Pid: pid}).PpidWithContext(ctx) // one that has ended has none
		return parent
	})
	held := map[int32]float64{}
	for next := []int32{root}; root > 0 && len(next) > 0; next = next[1:] {
		p := &process.Process{Pid: next[0]}
		if name, _ := p.NameWithContext(ctx); slices.Contains(goBetweens, strings.TrimSuffix(name, ".exe")) {
			return nil, fmt.Errorf("%s runs the server outside the processes that slobench has started", name)
		}
		if bytes, err := private(ctx, p); err == nil && bytes > 0 {
			held[p.Pid] = float64(bytes)
		}
		next = append(next, children[p.Pid]...)
		delete(children, p.Pid) // on Windows, an id that is used again can make a circle
	}
	if len(held) == 0 {
		return nil, errors.New("slobench has no process of the server's")
	}
	return held, nil
}
