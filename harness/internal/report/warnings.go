package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// longestCause bounds the outside text in a warning.
const longestCause = 300

// Death says in a line that a config's server would not start or died. c must have an error.
func Death(c *result.Config) string {
	return plain.Line(c.Name) + " failed: " + plain.Clip(plain.Line(c.Error), longestCause)
}

// Faults returns a line for each config that died, and then for each ranked load that is invalid or incomplete.
func Faults(run *result.Run, r *verdict.Ranking) []string {
	return append(deaths(run), LoadFaults(run, r)...)
}

func deaths(run *result.Run) (lines []string) {
	for _, c := range run.Configs {
		if c.Error != "" {
			lines = append(lines, Death(c))
		}
	}
	return lines
}

// LoadFaults is [Faults] without the configs.
func LoadFaults(run *result.Run, r *verdict.Ranking) (lines []string) {
	for _, c := range run.Configs {
		for _, rate := range r.Rates {
			l, label := r.Load(c.Name, rate), plain.Line(c.Name)+" at "+plain.Rate(rate)
			switch v := l.VerdictIn(0); {
			case v == result.Doubtful && wording.Clause(l.Summary.Doubts()[0]) != "":
				lines = append(lines, label+" was invalid, so it neither passes nor fails: "+plain.Clip(plain.Line(wording.Clause(l.Summary.Doubts()[0])), longestCause))
			case v == result.Doubtful:
				lines = append(lines, label+" was invalid, so it neither passes nor fails.")
			case v.Decided() && l.Summary.Missing > 0:
				lines = append(lines, fmt.Sprintf("%s holds %d of its %d requests, so it is not feasible.", label, l.Summary.Requests-l.Summary.Missing, l.Summary.Requests))
			}
		}
	}
	return lines
}

// Cautions returns what else a reader must know before acting on a ranking, a line each.
func Cautions(run *result.Run, r *verdict.Ranking) []string {
	return slices.Concat(twins(run), idleLimits(run), unproven(r))
}

// twins finds configs whose loads all took exactly as long as another's, as happens in a simulation.
func twins(run *result.Run) []string {
	var order []string
	groups := map[string][]string{}
	measured := 0
	for _, c := range run.Configs {
		var times []byte
		for _, l := range run.Loads {
			if l.Config == c.Name && l.Decided() && l.Summary.E2E.Mean.Present() {
				times = fmt.Appendf(times, "%g %#v %#v %#v\n", l.Rate, l.Summary.TTFT, l.Summary.TPOT, l.Summary.E2E)
			}
		}
		if key := string(times); key != "" {
			measured++
			order, groups[key] = plain.AppendNew(order, key), append(groups[key], plain.Line(c.Name))
		}
	}
	if len(order) == measured {
		return nil
	}
	var alike []string
	for _, key := range order {
		if len(groups[key]) > 1 {
			alike = append(alike, plain.List(groups[key]))
		}
	}
	return []string{fmt.Sprintf("The load could not tell configs apart: %d configs give only %s. Identical in every request: %s.",
		measured, plain.Count(len(order), "distinct result"), strings.Join(alike, "; "))}
}

// idleLimits finds limits on running sequences that the loads were too small to reach.
func idleLimits(run *result.Run) []string {
	var idle []string
	largest := 0
	for _, c := range run.Configs {
		requests := 0
		for _, l := range run.Loads {
			if l.Config == c.Name && l.State == result.Completed {
				requests = max(requests, cmp.Or(l.Requests, l.Summary.Requests))
			}
		}
		params := c.Parameters()
		for _, key := range slices.Sorted(maps.Keys(params)) {
			if limit, err := strconv.Atoi(params[key]); err == nil && result.LimitsSequences(key) && requests > 0 && requests <= limit {
				largest, idle = max(largest, requests), plain.AppendNew(idle, plain.Line(key)+"="+params[key])
			}
		}
	}
	if idle == nil || len(run.Configs) < 2 {
		return nil
	}
	return []string{fmt.Sprintf("Loads of %s never exceed %s, so they cannot show what that limit does. Send more requests in each load.",
		plain.Count(largest, "request"), plain.List(idle))}
}

// unproven counts the loads that a ranking rests on without knowing that they were sustained.
func unproven(r *verdict.Ranking) []string {
	loads := map[*result.Load]bool{}
	for _, standings := range r.Standings {
		for _, s := range standings {
			if s.Held > 0 && r.Load(s.Config.Name, s.Held).Summary.Sustained == result.TooShort {
				loads[r.Load(s.Config.Name, s.Held)] = true
			}
		}
	}
	if len(loads) == 0 {
		return nil
	}
	return []string{"This result rests on " + plain.Count(len(loads), "short load") + ", and a short load can pass at a rate that the server cannot keep up."}
}
