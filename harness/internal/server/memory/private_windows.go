package memory

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// private returns the commit charge, which leaves out a model that is mapped into memory.
func private(ctx context.Context, p *process.Process) (uint64, error) {
	info, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, err
	}
	return info.VMS, nil
}
