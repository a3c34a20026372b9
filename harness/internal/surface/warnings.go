package surface

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/plain"
)

// Warnings returns what a reader must know before acting on the rankings, a line each.
func (s *Surface) Warnings() []string {
	var warnings []string
	if s.altered != nil {
		warnings = append(warnings, "The requests of "+list(s.altered)+" do not match their request_metrics_sha256: the file was changed after it was written.")
	}
	for _, result := range s.Results {
		warnings = append(warnings, s.faults(result)...)
	}
	return slices.Concat(warnings, s.twins(), s.idleLimits(), s.unproven())
}

func (s *Surface) faults(result *Result) []string {
	const longest = 300
	var faults []string
	if result.Error != "" {
		faults = append(faults, plain.Line(result.Config.Name)+" failed: "+plain.Clip(plain.Line(result.Error), longest))
	}
	for _, load := range result.Loads {
		switch expected := s.Contract.expected(load); {
		case load.Status == Invalid && load.Reason != "":
			faults = append(faults, result.label(load)+" was invalid, so it neither passes nor fails: "+plain.Clip(plain.Line(load.Reason), longest))
		case load.Status == Invalid:
			faults = append(faults, result.label(load)+" was invalid, so it neither passes nor fails.")
		case load.decided() && len(load.Requests) < expected:
			faults = append(faults, fmt.Sprintf("%s holds %d of its %d requests, so it is not feasible.", result.label(load), len(load.Requests), expected))
		}
	}
	return faults
}

// twins finds configs whose every request took exactly as long as another's.
func (s *Surface) twins() []string {
	var order []string
	groups := map[string][]string{}
	measured := 0
	for _, result := range s.Results {
		var hashes strings.Builder
		for _, load := range result.Loads {
			if load.decided() && slices.ContainsFunc(load.Requests, func(r Request) bool { return r.e2e.Present() }) {
				hashes.WriteString(number(load.Rate) + ":" + load.MetricsHash)
			}
		}
		key := hashes.String()
		if key == "" {
			continue
		}
		if measured++; groups[key] == nil {
			order = append(order, key)
		}
		groups[key] = append(groups[key], plain.Line(result.Config.Name))
	}
	if len(order) == measured {
		return nil
	}
	var alike []string
	for _, key := range order {
		if len(groups[key]) > 1 {
			alike = append(alike, list(groups[key]))
		}
	}
	return []string{fmt.Sprintf("The load could not tell configs apart: %d configs give only %s. Identical in every request: %s.",
		measured, count(len(order), "distinct result"), strings.Join(alike, "; "))}
}

// limitsSequences reports whether a parameter is some server's name for the most requests that it runs at once.
func limitsSequences(param string) bool {
	switch strings.ReplaceAll(strings.ToLower(strings.TrimLeft(param, "-")), "-", "_") {
	case "mns", "max_sequences", "max_seqs", "max_num_seqs", "max_running_requests", "max_batch_size",
		"np", "parallel", "n_parallel", "num_parallel", "ollama_num_parallel", "slots":
		return true
	}
	return false
}

// idleLimits finds limits on running sequences that the loads were too small to reach.
func (s *Surface) idleLimits() []string {
	var idle []string
	largest := 0
	for _, result := range s.Results {
		requests := 0
		for _, load := range result.Loads {
			for _, r := range load.Requests {
				requests = max(requests, min(len(load.Requests), int(r.id)+1)) // trials do not overlap
			}
		}
		for _, key := range slices.Sorted(maps.Keys(result.Config.keys)) {
			text, _ := result.Config.param(key)
			if limit, err := strconv.Atoi(text); err == nil && limitsSequences(key) && requests > 0 && requests <= limit {
				largest = max(largest, requests)
				if setting := plain.Line(key) + "=" + text; !slices.Contains(idle, setting) {
					idle = append(idle, setting)
				}
			}
		}
	}
	if idle == nil || len(s.Results) < 2 {
		return nil
	}
	return []string{fmt.Sprintf("Loads of %s never exceed %s, so they cannot show what that limit does. Send more requests a load.",
		count(largest, "request"), list(idle))}
}

// unproven counts the loads that a ranking rests on without knowing that they were sustained.
func (s *Surface) unproven() []string {
	loads := map[*Load]bool{}
	for _, result := range s.Results {
		for _, tier := range s.Contract.Tiers() {
			if rate := s.rankOf(result.Config.Name, tier).Rate; rate != nil && result.at(*rate).Sustained == SustainedUnknown {
				loads[result.at(*rate)] = true
			}
		}
	}
	if len(loads) == 0 {
		return nil
	}
	return []string{"The rankings rest on " + count(len(loads), "load") + " not known to be sustained. A short load can pass at a rate that the server cannot keep up."}
}
