package bench

import (
	"fmt"
	"hash/crc32"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
)

// describePhases says of each phase what was asked for, and stands for the phases before it with their checksum.
// The words are a format, which stored baselines must match.
func describePhases(loads []*result.Load) map[*result.Load]string {
	described, earlier := map[*result.Load]string{}, map[result.Key]uint32{}
	startup := map[bool]string{true: "startup+"}
	for _, l := range loads {
		p, scenario := l.Phase, result.Key{Config: l.Config, Trial: l.Trial}
		if p == nil {
			continue
		}
		text := fmt.Sprintf("phase at %g", p.Rate)
		add := func(applies bool, format string, args ...any) {
			if applies {
				text += fmt.Sprintf(format, args...)
			}
		}
		add(p.Ramps(), " to %g", p.FinalRate)
		add(true, "/s, lasting %s%v", startup[p.DurationAfterStartup], p.Duration)
		add(p.Cancel > 0, ", cancel %g", p.Cancel)
		add(p.Acts(), ", action %q", p.Action.Shown)
		before, follows := earlier[scenario]
		earlier[scenario] = crc32.Update(before, crc32.IEEETable, []byte(text)) // their limits do not change what this one meets
		add(p.Optional, ", optional")
		add(p.MaxOutage > 0, ", max_outage %v", p.MaxOutage)
		add(p.MaxCut != nil, ", max_cut %d", lo.FromPtr(p.MaxCut))
		add(p.RecoverWithin > 0 || p.RecoveryAfterStartup, ", recover_within %s%v", startup[p.RecoveryAfterStartup], p.RecoverWithin)
		add(p.Soak, ", soak")
		add(follows, ", after the phases %08x", before)
		described[l] = text
	}
	return described
}
