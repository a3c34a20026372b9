package surface

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/plain"
)

// match checks that two surfaces describe the same experiment.
type match struct {
	differences []string
	oneSided    []string // parameters that only one side names
}

func (m *match) same(what, predicted, measured string) {
	if predicted != measured {
		m.differences = append(m.differences, plain.Line(fmt.Sprintf("%s: predicted %s, measured %s", what, predicted, measured)))
	}
}

func (m *match) err() error {
	const most = 10
	switch n := len(m.differences); {
	case n == 0:
		return nil
	case n > most:
		m.differences = append(m.differences[:most], fmt.Sprintf("and %d more", n-most))
	}
	return errors.New("the surfaces are not of the same experiment:\n  " + strings.Join(m.differences, "\n  "))
}

// contracts compares limits by their effect, so that 1256ms equals 1s+125us/token at 2048 tokens.
func (m *match) contracts(p, q Contract) {
	for _, term := range []struct {
		name string
		of   func(Contract) string
	}{
		{"input_tokens", func(c Contract) string { return countOrNull(c.InputTokens) }},
		{"output_tokens", func(c Contract) string { return countOrNull(c.OutputTokens) }},
		{"prefix_caching", func(c Contract) string { return strconv.FormatBool(c.PrefixCaching) }},
		{"rates", func(c Contract) string { return fmt.Sprint(c.Rates) }},
		{"requests_per_anchor", func(c Contract) string { return countOrNull(c.Requests) }},
		{"target_pass_rate", func(c Contract) string { return number(c.SLO.PassRate) }},
		{"ttft_slo_ms", func(c Contract) string { return cmp.Or(c.limits(judge.ClassSLO{TTFT: c.SLO.TTFT}), "none") }},
		{"tpot_slos_ms", func(c Contract) string { return fmt.Sprint(slices.Sorted(slices.Values(c.SLO.TPOT))) }},
		{"the E2E limit", func(c Contract) string { return cmp.Or(c.limits(judge.ClassSLO{E2E: c.SLO.E2E}), "none") }},
		{"the limits of classes", Contract.classLimits},
	} {
		m.same(term.name, term.of(p), term.of(q))
	}
}

func countOrNull(n int) string {
	if n == 0 {
		return "null"
	}
	return strconv.Itoa(n)
}

func (c Contract) classLimits() string {
	var classes []string
	for _, class := range c.SLO.Classes {
		if limits := c.limits(class); limits != "" {
			classes = append(classes, class.Class+" with "+limits)
		}
	}
	slices.Sort(classes)
	return cmp.Or(strings.Join(classes, "; "), "none")
}

func (m *match) results(predicted, measured *Surface) {
	for _, p := range predicted.Results {
		if q := measured.result(p.Config.Name); q != nil {
			m.config(p, q)
		} else {
			m.same("config "+p.Config.Name, "present", "missing")
		}
	}
	for _, q := range measured.Results {
		if predicted.result(q.Config.Name) == nil {
			m.same("config "+q.Config.Name, "missing", "present")
		}
	}
}

// config lets a parameter that only one side names pass: a simulator has inputs that a server has not.
func (m *match) config(p, q *Result) {
	m.same("GPUs of "+p.Config.Name, number(p.Config.GPUs), number(q.Config.GPUs))
	keys := maps.Clone(p.Config.keys)
	maps.Copy(keys, q.Config.keys)
	delete(keys, "gpus")
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		predicted, inP := p.Config.param(key)
		measured, inQ := q.Config.param(key)
		if inP && inQ {
			m.same(key+" of "+p.Config.Name, predicted, measured)
		} else if inP != inQ && !slices.Contains(m.oneSided, plain.Line(key)) {
			m.oneSided = append(m.oneSided, plain.Line(key))
		}
	}
	for _, load := range p.Loads {
		other := q.at(load.Rate)
		if !load.decided() || !other.decided() {
			continue
		}
		if what := "trace_sha256 of " + p.label(load); load.TraceHash == "" && other.TraceHash == "" {
			m.differences = append(m.differences, what+": missing from both")
		} else {
			m.same(what, cmp.Or(load.TraceHash, "none"), cmp.Or(other.TraceHash, "none"))
		}
	}
}

// result returns the config of that name, or nil.
func (s *Surface) result(name string) *Result {
	for _, result := range s.Results {
		if result.Config.Name == name {
			return result
		}
	}
	return nil
}
