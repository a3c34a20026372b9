package verdict

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
)

// servedShare is the least share of the length asked for at which replies still stand for that length.
const servedShare = 0.9

// heldLoads returns the loads that a config's rate rests on: in a run of searches, only its probes.
func heldLoads(run *result.Run, config *result.Config) []*result.Load {
	return lo.Filter(run.Loads, func(l *result.Load, _ int) bool {
		return l.Config == config.Name && l.Probe == (len(run.Capacity) > 0) && run.Accepted(l)
	})
}

// basisOf returns the traffic of some probes of one search.
func basisOf(run *result.Run, probes []*result.Load) result.Basis {
	basis := result.Basis{Unit: run.Unit(), Arrivals: cmp.Or(probes[0].Arrival, &run.Settings.Arrival).String()}
	if run.Peak != nil || probes[0].Speed > 0 {
		basis.Arrivals = result.TraceArrivals
	}
	served := lo.SumBy(probes, func(l *result.Load) int { return l.Summary.Requests - l.Summary.Failed })
	basis.InputTokens = float64(lo.SumBy(probes, func(l *result.Load) int { return l.Summary.InputTokens })) / float64(max(1, served))
	basis.OutputTokens, _ = replyLengths(probes)
	return basis
}

// replyLengths returns the mean tokens that the replies of some loads had, and that they were to have.
func replyLengths(loads []*result.Load) (served, asked float64) {
	replies, tokens, unserved := 0, 0, 0
	for _, l := range loads {
		_, succeeded := l.Summary.Generating()
		replies += succeeded
		tokens += l.Summary.OutputTokens
		unserved += l.Summary.UnservedTokens
	}
	n := float64(max(1, replies))
	return float64(tokens) / n, float64(tokens+unserved) / n
}

// shortfallInLength finds a config that held its rate with replies that were clearly shorter than was asked for.
// Such a rate is too high for the traffic that the user meant, and may also have won the config its place.
func shortfallInLength(run *result.Run) (f result.Finding, found bool) {
	for _, c := range run.Configs {
		if served, asked := replyLengths(heldLoads(run, c)); c.Error == "" && served < servedShare*asked {
			return result.Finding{Kind: result.ServedLength, Config: c.Name, Value: served, Against: asked}, true
		}
	}
	return f, false
}

// unsized returns the problem that searches could not be sized for their target, if they have it.
func unsized(run *result.Run) []result.Finding {
	if len(run.Capacity) == 0 || run.TargetRate() == 0 {
		return nil
	}
	f, short := shortfallInLength(run)
	if !short {
		return nil
	}
	f.Kind = result.NotSized
	return []result.Finding{f}
}

// lengthCaveats labels a capacity with the length that was served, and explains a cost that is missing.
func lengthCaveats(run *result.Run) []result.Finding {
	if f, short := shortfallInLength(run); short && (len(run.Capacity) > 0 || run.Settings.GPUHourPrice > 0) {
		return []result.Finding{f}
	}
	return nil
}
