package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
)

// Confirm is for the runs of releases, which repeated a load where it now grows. It gives each load
// that was too short to tell whether it is sustained the answer of its longer repeats.
func Confirm(run *result.Run) {
	for _, longer := range run.Loads {
		if longer.Confirms == "" {
			continue
		}
		switch l := run.Load(result.Key{Config: longer.Config, Load: longer.Confirms, Trial: longer.Trial}); {
		case l == nil || !l.Decided() || !longer.Decided():
		case longer.Holds():
			l.Summary.Sustained = longer.Summary.Sustained
		default:
			l.Summary.Sustained = result.FellBehind
		}
	}
}

// Evidence returns the trial that speaks for l: a longer repeat that missed the SLO, or else l itself.
func Evidence(run *result.Run, l *result.Load) *result.Load {
	if l.Verdict() == result.Unsustained {
		for _, longer := range run.Loads {
			if longer.Config == l.Config && longer.Confirms == l.Name && longer.Trial == l.Trial && longer.Verdict() == result.Infeasible {
				return longer
			}
		}
	}
	return l
}

// standIn returns l with the figures of its [Evidence].
func standIn(run *result.Run, l *result.Load) *result.Load {
	evidence, own := Evidence(run, l), *l
	own.Summary, own.ScheduleHash = evidence.Summary, evidence.ScheduleHash
	return &own
}
