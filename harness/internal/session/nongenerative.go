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
func (in *inputs) isNonGenerative(to workload.Destination) bool {
	return !apis.Generates(cmp.Or(to.API, in.set.NonGenerativeAPI()))
}

// onlyNonGenerative reports whether all requests of a load do.
func (in *inputs) onlyNonGenerative(shape traffic.Shape) bool {
	all := []workload.Destination{in.traceDestination()}
	if shape.Class != nil || shape.Speed == 0 && !in.onlyTrace() {
		j, err := in.sources.Job(in.ctx, traffic.Shape{Class: shape.Class}, nil)
		if err != nil {
			return false // it is refused for that
		}
		all = j.Source.Traits().Destinations
	}
	return !slices.ContainsFunc(all, func(to workload.Destination) bool { return !in.isNonGenerative(to) })
}

// fitSettings fits the run's SLO to a workload of embeddings or rerank requests, and refuses what cannot be asked of those.
func (in *inputs) fitSettings() (err error) {
	set := in.set
	if route := cmp.Or(set.NonGenerativeAPI(), set.Workload[0].API); in.profile.prompt != "" && !apis.Generates(route) {
		return fmt.Errorf("the %s suite times the generation of text, which the %s route does not do: run Serving or Concurrency instead",
			in.suite, route)
	}
	for _, class := range set.Workload {
		if apis.Generates(class.API) {
			continue
		}
		if err := (slo.SLO{Limits: set.SLO.Class(class.Name)}).CheckNonGenerative(func(slo.Metric) bool { return true }); err != nil {
			return fmt.Errorf("the class %s: %w", class.Name, err)
		}
	}
	if !in.onlyNonGenerative(traffic.Shape{}) {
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
func onE2E(streamed benchfile.Thresholds) (whole benchfile.Thresholds) {
	for _, entry := range streamed.Entries {
		entry.Metric = strings.Replace(entry.Metric, "ttft-", "e2e-", 1)
		if !strings.HasPrefix(entry.Metric, "tpot-") {
			whole.Entries = append(whole.Entries, entry)
		}
	}
	return whole
}

// fitSLO is [inputs.fitSettings] for one load, to which a test may have given limits or a workload of its own.
func (in *inputs) fitSLO(limits slo.SLO, shape traffic.Shape) (slo.SLO, error) {
	if !in.onlyNonGenerative(shape) {
		limits.NonGenerative = false
		return limits, nil
	}
	return limits.ForNonGenerative(), limits.CheckNonGenerative(func(m slo.Metric) bool {
		return limits.Limits[m] != in.asked.Limits[m] || in.set.ChoseLimit(m)
	})
}
