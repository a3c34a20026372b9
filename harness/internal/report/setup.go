package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// setup says what was measured, and how. A screen has told most of that as the run went.
func (s *subject) setup() []doc.Block {
	run := s.Run
	if s.detail == Screen {
		return []doc.Block{{List: s.starts()}}
	}
	answered := slices.DeleteFunc(slices.Clone(run.Configs), func(c *result.Config) bool { return c.Server == nil })
	b := doc.Block{List: slices.Concat(plain.Each(answered, Server), s.starts(), s.contracts())}
	asserts := slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.Use == result.Asserted || l.Binding })
	if s.detail == Review && s.Run.Decided() && !asserts {
		b.Notes = []string{"This run asserts no SLO, so a load that misses it does not fail the run. The table has each load's verdict."}
	}
	if s.detail == Review || run.Command == "" {
		return []doc.Block{b}
	}
	c := run.Client
	return []doc.Block{b, {
		Text:  []doc.Paragraph{{Text: "To reproduce:", Command: run.Command}},
		Notes: []string{fmt.Sprintf("Run by slobench %s (%s, %s/%s, %d CPUs).", c.Version, c.Go, c.OS, c.Arch, c.CPUs)},
	}}
}

// Server describes a config that has answered, with every model and route that it was asked for.
func Server(c *result.Config) string {
	s := c.Server
	if s.URL == "" && s.Route == "" { // it was imported
		return fmt.Sprintf("Server %s: %s", c.Name, strings.TrimPrefix(c.Runtime+", model "+cmp.Or(s.Model, "unknown"), ", "))
	}
	line := fmt.Sprintf("Server %s: %s at %s, model %s, route %s", c.Name, c.Runtime, s.URL, s.Model, s.Route)
	for _, other := range s.Others {
		line += fmt.Sprintf("; also model %s, route %s", other.Model, other.Route)
	}
	return line
}

// starts has a line for each server that was launched or restarted, with the time that each start took.
func (s *subject) starts() (lines []string) {
	for _, c := range s.Run.Configs {
		var times []string
		for _, ready := range c.Ready {
			if ready < 1000 {
				times = append(times, ready.String())
			} else {
				times = append(times, plain.Time(ready.Duration()))
			}
		}
		launched := slices.ContainsFunc(s.Run.Settings.Configs, func(own settings.Config) bool { return own.Name == c.Name && own.Launch != nil })
		if len(times) > 1 || len(times) == 1 && launched {
			lines = append(lines, fmt.Sprintf("Time to ready of %s: %s.", c.Name, strings.Join(times, ", ")))
		}
	}
	return lines
}

func (s *subject) contracts() (lines []string) {
	for _, l := range s.Run.Loads {
		if l.Workload != "" {
			lines = plain.AppendNew(lines, Contract(s.Run, l))
		}
	}
	return lines
}

// limitTerms explains the latencies that the SLO limits.
func (s *subject) limitTerms() (meanings []string) {
	for _, term := range figure.Terms() {
		for m := range slo.Count {
			if slices.ContainsFunc(s.loads, func(l *result.Load) bool { return l.SLO.Limited(m) && l.SLO.NameOf(m).String() == term.Name }) {
				meanings = plain.AppendNew(meanings, term.Meaning)
			}
		}
	}
	return meanings
}

// Contract describes a load's requests and the limits that apply to them.
func Contract(run *result.Run, l *result.Load) string {
	workload := l.Workload
	if l.Server != nil {
		workload += ", on the route " + l.Server.Route
	}
	name := "SLO"
	if l.Phase != nil && !l.Phase.SLO.Equal(run.Settings.SLO) && !l.SLO.Equal(run.Settings.SLO) {
		name += " of the phase " + l.Name
	}
	if l.Phase != nil {
		workload += ", in phases that follow each other without a pause, each judged on exactly its requests"
	} else if l.Rate > 0 && !l.Grows() && !l.Probe && (l.Use == result.Asserted || l.Use == result.Observed) && !run.Surface {
		workload += ", in loads of a fixed length that are judged on exactly their requests"
	}
	if !l.OpenLoop() && !l.Probe && run.OwnRates(l) != "" {
		workload += ", except that a closed loop keeps no rates and gives such a class the weight 1"
	}
	classes := run.ClassSLOs(l)
	if classes == nil {
		return fmt.Sprintf("Workload: %s. %s: %v.", workload, name, l.SLO)
	}
	parts := plain.Each(classes, func(c result.ClassSLO) string {
		text := "in " + cmp.Or(c.Name, "the rest") + ", " + c.SLO.Terms()
		if own := l.SLO.OwnPassRate(c.Name); own > 0 {
			text += fmt.Sprintf(", by itself for %.4g%%", 100*own)
		}
		return text
	})
	return fmt.Sprintf("Workload: %s. %s, for %.4g%% of requests: %s.", workload, name, 100*l.SLO.PassRate, strings.Join(parts, "; "))
}
