package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// loadsAnswer says which loads held the SLO on every config, and which did not.
func loadsAnswer(run *result.Run) answer {
	var first []*result.Load // of each name
	holders, missed := map[string]int{}, map[string]bool{}
	for _, c := range run.Configs {
		for _, l := range verdict.Loads(run, c.Name) {
			if _, seen := holders[l.Name]; !seen {
				first, holders[l.Name] = append(first, l), 0
			}
			if l.Holds() {
				holders[l.Name]++
			} else if l.Decided() {
				missed[l.Name] = true
			}
		}
	}
	var held, notHeld []*result.Load
	for _, l := range first {
		if holders[l.Name] == len(run.Configs) {
			held = append(held, l)
		} else if missed[l.Name] {
			notHeld = append(notHeld, l)
		}
	}
	who, notAll := "the server", "not"
	if len(run.Configs) > 1 {
		who, notAll = fmt.Sprintf("all %d configs", len(run.Configs)), "not all did"
	} else if len(run.Configs) == 1 {
		who = subject(run, run.Configs[0].Name)
	}
	excuse := ", which the run does not require"
	if len(run.Configs) > 1 {
		excuse += " of them all"
	}
	switch {
	case held != nil && notHeld != nil:
		return answer{claim: who + " held the SLO " + at(run, held...) + ", but " + notAll + " " + at(run, notHeld...) + excuse}
	case held != nil:
		return answer{claim: who + " held the SLO " + at(run, held...)}
	case notHeld != nil && len(run.Configs) > 1:
		return answer{claim: "not every config held the SLO " + at(run, notHeld...) + excuse}
	case notHeld != nil:
		return answer{claim: who + " did not hold the SLO " + at(run, notHeld...) + excuse}
	}
	return answer{claim: "nothing that the run requires fell short"}
}

// at names loads within a sentence, such as "at 2 and 4 requests/s". A load that its test has named keeps that name.
func at(run *result.Run, loads ...*result.Load) string {
	var rates, concurrencies, names []string
	for _, l := range loads {
		names = append(names, l.Name)
		switch l.Name {
		case "rate=" + plain.Number(l.Rate):
			rates = append(rates, plain.Short(l.Rate))
		case "concurrency=" + strconv.Itoa(l.Concurrency):
			concurrencies = append(concurrencies, strconv.Itoa(l.Concurrency))
		}
	}
	switch l := loads[0]; {
	case len(rates) == len(loads):
		return "at " + perSecond(run, span(rates))
	case len(concurrencies) == len(loads):
		return "at concurrency " + span(concurrencies)
	case len(loads) > mostNamed:
		return "in " + plain.Count(len(loads), "load")
	case len(loads) > 1:
		return "in the loads " + plain.List(names)
	case l.Speed == 1:
		return "under the trace at its own speed"
	case l.Speed > 0:
		return "under the trace at " + plain.Short(l.Speed) + " times its own speed"
	}
	return "in the load " + names[0]
}

// mostNamed is how many loads or configs an answer names before it counts them instead.
const mostNamed = 3

// span lists figures, and of many keeps the last, which is the one that matters.
func span(figures []string) string {
	if n := len(figures); n > 2*mostNamed {
		figures = append(slices.Clone(figures[:mostNamed]), fmt.Sprintf("%d more up to %s", n-mostNamed, figures[n-1]))
	}
	return plain.List(figures)
}

// shortLoad says how one trial fell short of what was asked of it.
func shortLoad(run *result.Run, l *result.Load) answer {
	who, where, s := subject(run, l.Config), at(run, l), l.Summary
	if l.Trial > 1 {
		where += fmt.Sprintf(", in trial %d", l.Trial)
	}
	switch {
	case l.State != result.Completed:
		return answer{claim: "there is no verdict on " + who + " " + where + ", because the load was " + string(l.State) + ": " + cause(l.Reason)}
	case !l.Decided():
		return answer{claim: "there is no verdict on " + who + " " + where + ", because " + cause(wording.Clause(s.Doubts()[0]))}
	case l.Use == result.Timed:
		return answer{fmt.Sprintf("%d of %d requests to %s failed %s", s.Failed, s.Requests, who, where), commonestFailure(s)}
	case l.Verdict() == result.Unsustained:
		return answer{claim: who + " could not keep up " + where + ": enough requests met the SLO, but the queue of unfinished ones kept growing"}
	}
	a := answer{claim: fmt.Sprintf("%s did not hold the SLO %s: %d of %d requests met it, and %d had to", who, where, s.Tiers[0].Passed, s.Requests, s.Needed)}
	if tier := s.Tiers[0]; tier.Passed >= s.Needed && tier.ShortClass != nil {
		a.claim = who + " did not hold the SLO " + where + ": " + wording.Clause(*tier.ShortClass)
	}
	a.rider = commonestMiss(s)
	return a
}

func commonestFailure(s *result.Summary) string {
	f := s.Failures[0]
	return fmt.Sprintf("%s failed with %s: %s", plain.Count(f.Count, "request"), f.Kind, cause(f.Example))
}

// commonestMiss names the limit that most requests were over, or the way in which more of them failed.
func commonestMiss(s *result.Summary) string {
	var worst slo.Metric
	for m := range slo.Count {
		if s.Misses.Of[m].Count > s.Misses.Of[worst].Count {
			worst = m
		}
	}
	miss := s.Misses.Of[worst]
	switch {
	case len(s.Failures) > 0 && s.Failures[0].Count >= miss.Count:
		return commonestFailure(s)
	case miss.Count == 0:
		return ""
	case miss.Limit.Present():
		return fmt.Sprintf("%s went over the %v limit of %v", plain.Count(miss.Count, "request"), worst, miss.Limit)
	}
	return fmt.Sprintf("%s went over the %v limit", plain.Count(miss.Count, "request"), worst)
}

// benchmarkAnswer gives the size of a benchmark in which no request failed, and the throughput of its fastest load.
func benchmarkAnswer(run *result.Run) answer {
	trials, requests := 0, 0
	rates, first := map[result.Key][]float64{}, []*result.Load{}
	for _, l := range run.Loads {
		if !l.Decided() {
			continue
		}
		trials, requests = trials+1, requests+l.Summary.Requests
		key := result.Key{Config: l.Config, Load: l.Name}
		if rates[key] == nil {
			first = append(first, l)
		}
		rate, _ := throughput(l.Summary)
		rates[key] = append(rates[key], rate)
	}
	a := answer{claim: "no request failed, of " + strconv.Itoa(requests) + " in " + plain.Count(trials, "trial")}
	if trials == 0 {
		return a
	}
	median := func(l *result.Load) float64 {
		sorted := slices.Sorted(slices.Values(rates[result.Key{Config: l.Config, Load: l.Name}]))
		return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	}
	fastest := slices.MaxFunc(first, func(a, b *result.Load) int { return cmp.Compare(median(a), median(b)) })
	_, unit := throughput(fastest.Summary)
	a.rider = "The throughput was " + plain.Figure(median(fastest)) + unit
	if len(first) > 1 {
		a.rider = "The highest throughput was " + plain.Figure(median(fastest)) + unit + ", " + at(run, fastest)
	}
	if len(run.Configs) > 1 {
		a.rider += " on " + fastest.Config
	}
	return a
}

func throughput(s *result.Summary) (rate float64, unit string) {
	switch {
	case s.OnlyNonGenerative():
		return s.NonGenerative.InputRate, " inputs/s"
	case s.Replies != nil:
		return s.Replies.EndToEndRate, " output tokens/s from end to end"
	}
	return s.OutputRate, " output tokens/s"
}
