package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// loadsClaim says which loads held the SLO on every config, and which did not.
func (s *subject) loadsClaim() statement {
	var first, held, notHeld []*result.Load // one of each name
	holders, missed := map[string]int{}, map[string]bool{}
	for _, c := range s.Run.Configs {
		for _, l := range verdict.Loads(s.Run, c.Name) {
			if _, seen := missed[l.Name]; !seen {
				first = append(first, l)
			}
			missed[l.Name] = missed[l.Name] || l.Verdict().Decided() && !l.Holds()
			if l.Holds() {
				holders[l.Name]++
			}
		}
	}
	for _, l := range first {
		if holders[l.Name] == len(s.configs) {
			held = append(held, l)
		} else if missed[l.Name] {
			notHeld = append(notHeld, l)
		}
	}
	optional := "which the run does not require" + lo.Ternary(len(s.configs) > 1, " of them all", "")
	if noun(notHeld) == "phase" {
		optional = lo.Ternary(len(notHeld) > 1, "which are optional", "which is optional")
	}
	if s.Run.Predicted {
		optional = "as far as the model can tell"
	}
	switch several := len(s.configs) > 1; {
	case held == nil && notHeld == nil && s.Run.Predicted:
		return claim("the model is unsure of every load")
	case held == nil && notHeld == nil:
		return claim("nothing that the run requires fell short")
	case several && notHeld == nil:
		return claim("all %d configs held the SLO %s", len(s.configs), s.at(held...))
	case several && held == nil:
		return claim("not every config held the SLO %s, %s", s.at(notHeld...), optional)
	case several:
		return claim("all %d configs held the SLO %s, but not all did %s, %s",
			len(s.configs), s.at(held...), s.at(notHeld...), optional)
	case notHeld == nil:
		return claim("%s held the SLO %s", s.who(first[0].Config), s.at(held...))
	case held == nil:
		return claim("%s did not hold the SLO %s, %s", s.who(first[0].Config), s.at(notHeld...), optional)
	}
	return claim("%s held the SLO %s, but not %s, %s", s.who(first[0].Config), s.at(held...), s.at(notHeld...), optional)
}

// at names loads within a sentence, such as "at 2 and 4 requests/s". A load that its test has named keeps that name.
func (s *subject) at(loads ...*result.Load) string {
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
	case noun(loads) == "phase" && len(loads) > 2*mostNamed:
		return "in " + plain.Count(len(loads), "phase")
	case noun(loads) == "phase":
		return lo.Ternary(len(loads) > 1, "in the phases ", "in the phase ") + plain.List(names)
	case len(rates) == len(loads):
		return "at " + s.perSecond(span(rates))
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

// span lists figures, and of many keeps the last, which is the one that matters.
func span(figures []string) string {
	if n := len(figures); n > 2*mostNamed {
		figures = append(slices.Clone(figures[:mostNamed]), fmt.Sprintf("%d more up to %s", n-mostNamed, figures[n-1]))
	}
	return plain.List(figures)
}

// shortLoad says how a load fell short of what was asked of it, in one trial or in all together.
func (s *subject) shortLoad(f result.Finding) (said statement) {
	who, where := s.who(f.Config), "in the load "+f.Load
	if i := slices.IndexFunc(s.loads, func(l *result.Load) bool { return l.Config == f.Config && l.Name == f.Load }); i >= 0 {
		where = s.at(s.loads[i])
	}
	if f.Trial > 1 {
		where += fmt.Sprintf(", in trial %d", f.Trial)
	}
	switch f.Kind {
	case result.LoadUnfinished:
		return claim("there is no verdict on %s %s, because the load was %s", who, where, cause(wording.Clause(f)))
	case result.OutageTooLong:
		return claim("%s went over a limit %s: %s", who, where, wording.Outage(s.Run.Load(f.Key()), "it"))
	case result.SlowRecovery, result.NoRecovery:
		return claim("%s did not recover in time %s: %s", who, where, wording.Clause(f))
	case result.QueueGrew:
		return claim("%s could not keep up %s: enough requests met the SLO, but the queue of unfinished ones kept growing", who, where)
	case result.RequestsFailed:
		said = claim("%d of %d requests to %s failed %s", f.Count, f.Of, who, where)
	case result.MissedSLO:
		of := lo.Ternary(f.Name == "", "", " of "+f.Name)
		said = claim("%s did not hold the SLO %s: %d of %d requests%s met it, and %d had to", who, where, f.Count, f.Of, of, f.Needed)
	case result.ClassMissedSLO:
		said = claim("%s did not hold the SLO %s: %s", who, where, wording.Clause(f))
	default:
		if f.Effect() == result.Failed {
			return claim("%s went over a limit %s: %s", who, where, wording.Clause(f))
		}
		said = claim("there is no verdict on %s %s, because %s", who, where, cause(wording.Clause(f)))
		if l := s.Run.Load(f.Key()); l.Verdict() == result.Unproven && wording.Remedy(l) != "" {
			said = append(said, capital(wording.Remedy(l)))
		}
		return said
	}
	if l := s.Run.Load(f.Key()); l != nil {
		said = append(said, commonestMiss(l)...)
	}
	return said
}

// commonestMiss names the limit that most requests were over, or the way in which more of them failed.
func commonestMiss(l *result.Load) statement {
	sum, worst, in := l.Summary, slo.TTFT, ""
	if blamed := sum.Blamed; blamed != nil && l.Use != result.Timed {
		sum, in = blamed.Summary, " of "+blamed.Class
	}
	for m := range slo.Count {
		if sum.Misses.Of[m].Count > sum.Misses.Of[worst].Count {
			worst = m
		}
	}
	switch miss := sum.Misses.Of[worst]; {
	case len(sum.Failures) > 0 && (sum.Failures[0].Count >= miss.Count || l.Use == result.Timed):
		f := sum.Failures[0]
		return claim("%s failed with %s: %s", plain.Count(f.Count, "request")+in, f.Kind, cause(f.Example))
	case miss.Count == 0:
		return nil
	case miss.Limit.Present():
		return claim("%s went over the %v limit of %v", plain.Count(miss.Count, "request")+in, worst, miss.Limit)
	default:
		return claim("%s went over the %v limit", plain.Count(miss.Count, "request")+in, worst)
	}
}

// benchmarkClaim gives the size of a benchmark in which no request failed, and the throughput of its fastest load.
func (s *subject) benchmarkClaim() statement {
	trials, requests := 0, 0
	var first []*result.Load // of each load's trials
	rates := map[result.Key][]float64{}
	for _, l := range s.Run.Loads {
		if !l.Decided() {
			continue
		}
		trials++
		requests += l.Summary.Requests
		key := result.Key{Config: l.Config, Load: l.Name}
		if rates[key] == nil {
			first = append(first, l)
		}
		rate, _ := throughput(l.Summary)
		rates[key] = append(rates[key], rate)
	}
	said := claim("no request failed, of %d in %s", requests, plain.Count(trials, "trial"))
	if trials == 0 {
		return said
	}
	median := func(l *result.Load) float64 {
		sorted := slices.Sorted(slices.Values(rates[result.Key{Config: l.Config, Load: l.Name}]))
		return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	}
	fastest := slices.MaxFunc(first, func(a, b *result.Load) int { return cmp.Compare(median(a), median(b)) })
	_, unit := throughput(fastest.Summary)
	rider := "The throughput was " + plain.Figure(median(fastest)) + unit
	if len(first) > 1 {
		rider = "The highest throughput was " + plain.Figure(median(fastest)) + unit + ", " + s.at(fastest)
	}
	if len(s.configs) > 1 {
		rider += " on " + fastest.Config
	}
	return append(said, rider)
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
