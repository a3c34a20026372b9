package report

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// mostTimelines is shared among the sources, though each gets at least two.
const mostTimelines = 6

func (all subjects) timelines(sources []result.Source) (doc.Section, error) {
	sec := doc.Section{ID: "timelines", Title: "Timelines", Intro: "These are the loads that matter most. " +
		"Each line is one request, and the lower chart shows the queue at the same moments."}
	var drawn []*result.Load
	for i, s := range all {
		if s.Run.Surface { // which does not say when its requests were sent
			continue
		}
		loads := s.keyLoads(max(2, mostTimelines/len(all)))
		blocks, err := chart.Timelines(sources[i], loads)
		if err != nil {
			return sec, err
		}
		for _, b := range blocks {
			b.Heading = s.titled(b.Heading)
			sec.Blocks = append(sec.Blocks, b)
		}
		drawn = append(drawn, loads...)
	}
	sec.Blocks = slices.Insert(sec.Blocks, 0, doc.Block{Key: chart.TimelineKey(sec.Blocks, drawn)})
	return sec, nil
}

// troubled returns the loads that explain a verdict, the weightiest first: those that it rests on and that did not hold, then
// each config's first that did not hold, its first that missed the SLO, its first with a failed request, and its first that drifted.
func (s *subject) troubled() (loads []*result.Load) {
	pick := func(match func(*result.Load) bool, keyOf func(*result.Load) result.Key) {
		seen := map[result.Key]bool{}
		for _, l := range s.loads {
			if measured(l) && l.Summary.Requests > 0 && !seen[keyOf(l)] && match(l) {
				seen[keyOf(l)] = true
				loads = plain.AppendNew(loads, l)
			}
		}
	}
	perLoad := func(l *result.Load) result.Key { return result.Key{Config: l.Config, Load: l.Name} }
	perConfig := func(l *result.Load) result.Key { return result.Key{Config: l.Config} }
	fell := func(l *result.Load) bool {
		if l.Phase != nil && l.Phase.Optional {
			return verdict.Trial(s.Run, l) != nil
		}
		if l.Probe { // in closed loop, a search overloads the server on purpose
			inconclusive := l.Grows() && (l.Holds() || l.Verdict() == result.Unproven) // as most short probes are
			return l.OpenLoop() && !s.Run.Accepted(l) && !inconclusive
		}
		return !l.Holds()
	}

	pick(func(l *result.Load) bool { return l.Required && fell(l) }, perLoad)
	pick(fell, perConfig)
	pick(func(l *result.Load) bool { return fell(l) && l.Verdict() == result.Infeasible }, perConfig)
	pick(func(l *result.Load) bool { return l.Summary.Failed > 0 }, perConfig)
	pick(func(l *result.Load) bool { return l.Summary.Drift != nil && l.Holds() && !l.Probe }, perConfig)
	return loads
}

// keyLoads returns up to most loads: the troubled ones, and each config's heaviest that held. A pass opens with the best config's.
func (s *subject) keyLoads(most int) []*result.Load {
	var best []*result.Load
	for _, c := range s.configs {
		held := slices.DeleteFunc(slices.Clone(s.loads), func(l *result.Load) bool {
			return l.Config != c.Name || isPhase(l) || !l.Holds() || !s.Run.Accepted(l)
		})
		if len(held) > 0 {
			best = append(best, slices.MaxFunc(held, chart.BySize))
		}
	}
	loads := s.troubled()
	outage, cut := s.worstDisruptions()
	loads = slices.Insert(loads, min(1, len(loads)), outage, cut) // the answer names them
	loads = slices.DeleteFunc(plain.AppendNew(nil, loads...), func(l *result.Load) bool { return l == nil || isPhase(l) })
	if s.Outcome == result.Passed && len(best) > 0 {
		loads = plain.AppendNew(slices.Clone(best[:1]), loads...)
	} else {
		loads = loads[:min(len(loads), most-min(1, len(best)))]
	}
	loads = plain.AppendNew(loads, best...)
	return loads[:min(len(loads), most)]
}
