package report

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Caveats returns what stands beside a run's verdict, because the verdict does not cover it.
func Caveats(run *result.Run) []string {
	return slices.Concat(bursts(run), stalls(run), drifts(run), GateRemarks(run.Gate), unchecked(run))
}

// bursts returns a line about the required rates that passed without showing that they are sustained, if any did.
func bursts(run *result.Run) []string {
	var labels []string
	for _, l := range run.Loads {
		if l.Required && l.Confirms == "" && (l.Use == result.Asserted || l.Use == result.Observed) && l.TooShort() {
			labels = append(labels, LoadLabel(run, l))
		}
	}
	if labels == nil {
		return nil
	}
	return []string{"Only a burst was tested at " + plain.List(labels) + ": too short to show that the server keeps that rate up. " +
		"Send more requests, or leave their number unset so that the load can grow."}
}

// stalls returns a line about the replies that froze with no limit to catch them, if any did.
func stalls(run *result.Run) []string {
	var worst *result.Load
	replies := 0
	for _, l := range run.Loads {
		// A load that missed its SLO may well stall, and passes for nothing.
		if l.Decided() && l.Summary.Stalled > 0 && (l.Holds() || l.Required) {
			replies += l.Summary.Stalled
			if worst == nil || l.Summary.MaxITL.Max > worst.Summary.MaxITL.Max {
				worst = l
			}
		}
	}
	if worst == nil {
		return nil
	}
	return []string{fmt.Sprintf("Stalls: %s froze in mid-stream for a second or more, the longest for %v in %s. No limit covers that: set SLOBENCH_STALL_SLO.",
		plain.Count(replies, "request"), worst.Summary.MaxITL.Max, LoadLabel(run, worst))}
}

// drifts returns a line for each load that held although it kept getting slower.
func drifts(run *result.Run) (lines []string) {
	for _, l := range run.Loads {
		if l.Holds() && !l.Probe && l.Summary.Drift != nil {
			d := l.Summary.Drift
			lines = append(lines, fmt.Sprintf("Drift: in %s, the median %s rose from %v to %v over %s. A longer load may miss the SLO.",
				LoadLabel(run, l), d.Metric, d.Medians[0], d.Medians[len(d.Medians)-1], Time(l.Summary.Elapsed.Duration())))
		}
	}
	return lines
}
