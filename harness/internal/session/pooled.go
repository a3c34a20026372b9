package session

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// destinations returns where a source's requests go. It has at least one entry.
func destinations(source workload.Source) []workload.Destination {
	if all := source.Traits().Destinations; len(all) > 0 {
		return all
	}
	return []workload.Destination{{}}
}

// goesPooled reports whether a request goes to an embeddings or a rerank route, as far as the settings tell.
func (s *Session) goesPooled(to workload.Destination) bool {
	return workload.Pooled(cmp.Or(to.API, s.Settings.API))
}

// onlyPooled reports whether all of a source's requests do.
func (s *Session) onlyPooled(source workload.Source) bool {
	return !slices.ContainsFunc(destinations(source), func(to workload.Destination) bool { return !s.goesPooled(to) })
}

// settlePooled fits the run's SLO to a workload of embeddings or rerank requests, and refuses what cannot be asked of those.
func (s *Session) settlePooled() (err error) {
	set := &s.Settings
	for _, class := range set.Workload {
		if !workload.Pooled(class.API) {
			continue
		}
		if s.profile.prompt != "" {
			return fmt.Errorf("the %s suite times the generation of text, which the %s route does not do: run Serving or Concurrency instead", s.opts.Suite, class.API)
		}
		if err := (slo.SLO{Limits: set.SLO.Class(class.Name)}).CheckPooled(func(slo.Metric) bool { return true }); err != nil {
			return fmt.Errorf("the class %s: %w", class.Name, err)
		}
	}
	if !s.onlyPooled(s.sources.Own) {
		return nil
	}
	err = set.SLO.CheckPooled(set.ChoseLimit)
	set.SLO, s.asked = set.SLO.ForPooled(), s.asked.ForPooled()
	return err
}

// fitSLO does the same for one load, to which a test may have given limits or a workload of its own.
func (s *Session) fitSLO(limits slo.SLO, source workload.Source) (slo.SLO, error) {
	if !s.onlyPooled(source) {
		limits.Pooled = false
		return limits, nil
	}
	return limits.ForPooled(), limits.CheckPooled(func(m slo.Metric) bool {
		return limits.Limits[m] != s.asked.Limits[m] || s.Settings.ChoseLimit(m)
	})
}
