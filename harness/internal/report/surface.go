package report

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/surface"
	"github.com/slobench/slobench/harness/internal/workload"
)

// Surface builds and judges the surface of a sweep from the records in its
// directory. The trials of one load are pooled.
func Surface(run *store.Run, dir string) (*surface.Surface, error) {
	s := surface.New(contractOf(run))
	byKey := map[store.Key]*surface.Load{}
	for _, c := range run.Configs {
		result, err := s.AddConfig(c.Name, c.GPUs, c.Params)
		if err != nil {
			return nil, err
		}
		result.Error = c.Error
		for _, rate := range s.Contract.Rates {
			trials := slices.DeleteFunc(slices.Clone(run.Loads), func(l *store.Load) bool { return l.Config != c.Name || l.Rate != rate })
			if len(trials) == 0 {
				continue
			}
			load := result.AddLoad(pool(trials))
			for _, l := range trials {
				if l.State == store.Completed {
					byKey[l.Key()] = load
				}
			}
		}
	}
	for r, err := range store.Records(dir) {
		if err != nil {
			return nil, err
		}
		if load := byKey[store.KeyOf(r)]; load != nil {
			load.Add(r)
		}
	}
	return s, s.Judge()
}

func contractOf(run *store.Run) surface.Contract {
	set := run.Settings
	c := surface.Contract{Rates: set.Rates, SLO: set.SLO, Simulated: run.Simulated}
	if class := set.Workload[0]; len(set.Workload) == 1 && class.Dataset == "" && class.Turns <= 1 {
		c.InputTokens, c.OutputTokens = fixed(class.Input), fixed(class.Output)
		if set.Duration == 0 {
			c.Requests = set.Requests
		}
	}
	for _, l := range run.Loads {
		c.PrefixCaching = c.PrefixCaching || l.Shared || l.Summary != nil && l.Summary.CachedTokens > 0
		if c.InputTokens == 0 || c.OutputTokens == 0 || l.Shared {
			c.Workload = cmp.Or(c.Workload, l.Workload)
		}
	}
	return c
}

// fixed returns a length that never varies, and otherwise 0.
func fixed(l workload.Length) int {
	if l.Min() != l.Max() {
		return 0
	}
	return l.Min()
}

// pool merges the trials of one load. One invalid trial makes it invalid, and one unsustained trial unsustained.
func pool(trials []*store.Load) surface.Load {
	load := surface.Load{Rate: trials[0].Rate, Status: surface.Skipped, Reason: trials[0].Reason}
	for _, l := range trials {
		if l.State != store.Completed {
			continue
		}
		load.TraceHash = l.ScheduleHash
		load.Elapsed += l.Summary.Elapsed.Seconds()
		load.Expected += l.Summary.Requests
		if load.Sustained != surface.SustainedNo {
			load.Sustained = surface.Sustained(l.Summary.Sustained)
		}
		if !l.Decided() {
			load.Status, load.Reason = surface.Invalid, l.Summary.Doubts[0]
		} else if load.Status != surface.Invalid {
			load.Status, load.Reason = surface.Completed, ""
		}
	}
	return load
}
