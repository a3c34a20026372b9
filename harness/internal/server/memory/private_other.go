//go:build !linux && !darwin && !windows

package memory

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// private returns the resident set, for want of anything better.
func private(ctx context.Context, p *process.Process) (uint64, error) {
	info, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, err
	}
	return info.RSS, nil
}
