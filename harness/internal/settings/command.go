package settings

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Command returns the NAME=value assignments that repeat this run, sorted, quoted
// for a POSIX shell and with placeholders for secrets. It leaves out
// SLOBENCH_OUT and SLOBENCH_RESUME, because a repetition needs a directory of its own.
// Any further assignments come last, in place of those to the same variables.
func (s Settings) Command(further ...string) []string {
	var words []string
	for name, value := range s.Given.Variables {
		replaced := slices.ContainsFunc(further, func(word string) bool { return strings.HasPrefix(word, name+"=") })
		if !replaced && name != prefix+"OUT" && name != prefix+"RESUME" {
			words = append(words, name+"="+quote(value))
		}
	}
	slices.Sort(words)
	return append(words, further...)
}

// quote returns word as a POSIX shell must be given it.
func quote(word string) string {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./"
	if word != "" && strings.Trim(word, safe) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Longer returns the variables that give a search so many times its budget, and raise any cap to match.
func (s Settings) Longer(times int) []string {
	words := []string{prefix + "SEARCH_BUDGET=" + (time.Duration(times) * s.SearchBudget).String()}
	if s.MaxDuration > 0 {
		words = append(words, prefix+"MAX_DURATION="+(time.Duration(times)*s.MaxDuration).String())
	}
	if s.MaxTokens > 0 {
		words = append(words, fmt.Sprintf("%sMAX_TOKENS=%d", prefix, int64(times)*s.MaxTokens))
	}
	return words
}

// SearchCommand returns the command that searches the capacity of some configs under the first tier of an SLO, for a POSIX shell.
// It uses go test if the command like does. The limits are spelled out, since a run may have been judged again under others than its own.
// Where the configs came from no plan, plan.yaml stands for one that has them.
func (s Settings) SearchCommand(like string, limits slo.SLO, configs []string, further ...string) string {
	further = append(further, prefix+"PLAN="+quote(cmp.Or(s.Given.Variables[prefix+"PLAN"], s.Plan, "plan.yaml")))
	for m := range slo.Count {
		name, limit := prefix+limitVariable(m).name()+"=", limits.Limits[m]
		// A variable would replace the limits that classes and rows of a trace have of their own.
		own := s.Trace != "" || slices.ContainsFunc(limits.Classes, func(c slo.Class) bool { return !c.Limits[m].IsZero() })
		switch {
		case own && limit == s.SLO.Limits[m]:
		case limits.NonGenerative && !s.SetsLimit(m) && (limit.IsZero() || limit.String() == slo.Metrics[m].Default):
		case !limit.IsZero():
			further = append(further, name+limit.String())
		case s.SetsLimit(m) || slo.Metrics[m].Default != slo.None:
			further = append(further, name+slo.None)
		}
	}
	if limits.PassRate != slo.DefaultPassRate || s.IsSet("PASS_RATE") {
		further = append(further, prefix+"PASS_RATE="+plain.Number(limits.PassRate))
	}
	pattern := "Capacity/^(" + strings.Join(plain.Each(configs, regexp.QuoteMeta), "|") + ")$"
	program := "slobench run "
	if strings.Contains(like, "go test -run ") {
		program = "go test -timeout 0 -run "
	}
	return strings.Join(s.Command(further...), " ") + " " + program + quote(pattern)
}
