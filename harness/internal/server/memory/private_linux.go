package memory

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// private returns the resident pages that are neither a file's nor shared, and so leaves out a model that is mapped into memory.
func private(ctx context.Context, p *process.Process) (uint64, error) {
	info, err := p.MemoryInfoExWithContext(ctx)
	if err != nil {
		return 0, err
	}
	return info.RSS - min(info.RSS, info.Shared), nil
}
