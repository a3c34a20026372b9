package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// isNonGenerative reports whether a request goes to an embeddings or a rerank route, as far as the settings tell.
func (s *Session) isNonGenerative(to workload.Destination) bool {
	return !apis.Generates(cmp.Or(to.API, s.Settings.NonGenerativeAPI()))
}

// onlyNonGenerative reports whether all requests of a load do.
func (s *Session) onlyNonGenerative(shape traffic.Shape) bool {
	all := []workload.Destination{s.traceDestination()}
	if shape.Class != nil || s.sources.Trace == nil {
		j, err := s.sources.Job(s.ctx, traffic.Shape{Class: shape.Class}, false, nil)
		if err != nil {
			return false // it is refused for that
		}
		all = j.Source.Traits().Reached()
	}
	return !slices.ContainsFunc(all, func(to workload.Destination) bool { return !s.isNonGenerative(to) })
}

// settleNonGenerative fits the run's SLO to a workload of embeddings or rerank requests, and refuses what cannot be asked of those.
func (s *Session) settleNonGenerative() (err error) {
	set := &s.Settings
	if route := cmp.Or(set.NonGenerativeAPI(), set.Workload[0].API); s.profile.prompt != "" && !apis.Generates(route) {
		return fmt.Errorf("the %s suite times the generation of text, which the %s route does not do: run Serving or Concurrency instead", s.opts.Suite, route)
	}
	for _, class := range set.Workload {
		if apis.Generates(class.API) {
			continue
		}
		if err := (slo.SLO{Limits: set.SLO.Class(class.Name)}).CheckNonGenerative(func(slo.Metric) bool { return true }); err != nil {
			return fmt.Errorf("the class %s: %w", class.Name, err)
		}
	}
	if !s.onlyNonGenerative(traffic.Shape{}) {
		return nil
	}
	if set.FromExample("THRESHOLDS") {
		set.Thresholds = onE2E(set.Thresholds)
	}
	err = set.SLO.CheckNonGenerative(set.ChoseLimit)
	set.SLO = set.SLO.ForNonGenerative()
	return err
}

// onE2E moves the example plan's thresholds from TTFT to E2E, and drops those on TPOT.
func onE2E(streamed benchfile.Thresholds) (own benchfile.Thresholds) {
	for _, entry := range streamed.Entries {
		entry.Metric = strings.Replace(entry.Metric, "ttft-", "e2e-", 1)
		if !strings.HasPrefix(entry.Metric, "tpot-") {
			own.Entries = append(own.Entries, entry)
		}
	}
	return own
}

// fitSLO is [Session.settleNonGenerative] for one load, to which a test may have given limits or a workload of its own.
func (s *Session) fitSLO(limits slo.SLO, shape traffic.Shape) (slo.SLO, error) {
	if !s.onlyNonGenerative(shape) {
		limits.NonGenerative = false
		return limits, nil
	}
	return limits.ForNonGenerative(), limits.CheckNonGenerative(func(m slo.Metric) bool {
		return limits.Limits[m] != s.asked.Limits[m] || s.Settings.ChoseLimit(m)
	})
}
