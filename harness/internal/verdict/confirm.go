package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// driftDurations is how many request durations a load must last for a rise to be more than its ramp-up.
const driftDurations = 10

// driftOf returns how a latency moved, if it ended at twice its beginning or more.
// values are in the order in which their requests ended.
func driftOf(m slo.Metric, values result.Series) *result.Drift {
	const parts, fewest = 10, 4
	least := map[slo.Metric]record.Millis{slo.TTFT: 50, slo.TPOT: 5, slo.E2E: 50}[m] // a smaller rise is a machine's noise
	if len(values) < parts*fewest {
		return nil
	}
	medians := make([]record.Millis, parts)
	for i := range medians {
		medians[i] = slices.Clone(values[i*len(values)/parts : (i+1)*len(values)/parts]).Spread().P50
	}
	// Two tenths must agree at each end, so that one hiccup or the ramp-up is no drift.
	start, end := max(medians[0], medians[1]), min(medians[parts-2], medians[parts-1])
	if end < 2*start || end-start < least {
		return nil
	}
	return &result.Drift{Metric: m.String(), Medians: medians}
}

// Confirm gives each load that was too short to tell whether it is sustained the answer of its longer repeats.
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

// Longer returns the repeat that would show more of whether l is sustained, or false if none is called for.
// It is four times as long as last, which is l or its latest repeat.
func Longer(l, last *result.Load) (result.Spec, bool) {
	const factor, longest = 4, 10 * time.Minute
	spec := last.Spec
	spec.Requests, spec.Confirms, spec.KeepReplies = factor*last.Requests, l.Name, false
	spec.Name = fmt.Sprintf("%s/requests=%d", l.Name, spec.Requests)
	return spec, l.Required && l.TooShort() && last.TooShort() && float64(spec.Requests) <= min(l.Rate*longest.Seconds(), 100_000)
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
