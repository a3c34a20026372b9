package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Setup says what was measured, and how.
func Setup(run *result.Run) []string {
	return slices.Concat(servers(run), starts(run), contracts(run))
}

func servers(run *result.Run) (lines []string) {
	for _, c := range run.Configs {
		if c.Server != nil {
			lines = append(lines, Server(c))
		}
	}
	return lines
}

// Server describes a config that has answered, with every model and route that it was asked for.
func Server(c *result.Config) string {
	s := c.Server
	line := fmt.Sprintf("Server %s: %s at %s, model %s, route %s", c.Name, c.Runtime, s.URL, s.Model, s.Route)
	for _, other := range s.Others {
		line += fmt.Sprintf("; also model %s, route %s", other.Model, other.Route)
	}
	return line
}

// starts has a line for each server that was launched or restarted, with the time that each start took.
func starts(run *result.Run) (lines []string) {
	for _, c := range run.Configs {
		var times []string
		for _, ready := range c.Ready {
			if ready < 1000 {
				times = append(times, ready.String())
			} else {
				times = append(times, Time(ready.Duration()))
			}
		}
		launched := slices.ContainsFunc(run.Settings.Configs, func(s settings.Config) bool { return s.Name == c.Name && s.Launch != nil })
		if len(times) > 1 || len(times) == 1 && launched {
			lines = append(lines, fmt.Sprintf("Time to ready of %s: %s.", c.Name, strings.Join(times, ", ")))
		}
	}
	return lines
}

func contracts(run *result.Run) (lines []string) {
	for _, l := range run.Loads {
		if l.Workload != "" {
			lines = plain.AppendNew(lines, Contract(l))
		}
	}
	return lines
}

// Contract describes a load's requests and what is asked of them.
func Contract(l *result.Load) string {
	workload := l.Workload
	if l.Server != nil {
		workload += ", on the route " + l.Server.Route
	}
	return fmt.Sprintf("Workload: %s. SLO: %v.", workload, l.SLO)
}
