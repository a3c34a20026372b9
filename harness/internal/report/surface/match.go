package surface

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	if m.differences == nil {
		return nil
	}
	if n := len(m.differences); n > most {
		m.differences = append(m.differences[:most], fmt.Sprintf("and %d more", n-most))
	}
	return errors.New("the surfaces are not of the same experiment:\n  " + strings.Join(m.differences, "\n  "))
}

// contracts compares every term.
func (m *match) contracts(p, q Contract) {
	for _, term := range []struct {
		name string
		of   func(Contract) string
	}{
		{"input_tokens", func(c Contract) string { return count(c.InputTokens).String() }},
		{"output_tokens", func(c Contract) string { return count(c.OutputTokens).String() }},
		{"prefix_caching", func(c Contract) string { return strconv.FormatBool(c.PrefixCaching) }},
		{"rates", func(c Contract) string { return fmt.Sprint(c.Rates) }},
		{"requests_per_anchor", func(c Contract) string { return count(c.Requests).String() }},
		{"target_pass_rate", func(c Contract) string { return plain.Number(c.SLO.PassRate) }},
		{"ttft_slo_ms", func(c Contract) string { return cmp.Or(c.limits(slo.Limits{slo.TTFT: c.SLO.Limits[slo.TTFT]}), "none") }},
		{"tpot_slos_ms", func(c Contract) string { return fmt.Sprint(slices.Sorted(slices.Values(c.SLO.AllTiers()))) }},
		{"the other limits", func(c Contract) string {
			return cmp.Or(c.limits(c.SLO.Impose(slo.TPOT, slo.Limit{}).Impose(slo.TTFT, slo.Limit{}).Limits), "none")
		}},
		{"the limits of classes", Contract.classLimits},
	} {
		m.same(term.name, term.of(p), term.of(q))
	}
}

func (c Contract) classLimits() string {
	var classes []string
	for _, class := range c.SLO.Classes {
		if limits := c.limits(class.Limits); limits != "" {
			classes = append(classes, class.Name+" with "+limits)
		}
		if class.PassRate > 0 {
			classes = append(classes, class.Name+" with the pass rate "+plain.Number(class.PassRate))
		}
	}
	slices.Sort(classes)
	return cmp.Or(strings.Join(classes, "; "), "none")
}

func (m *match) results(predicted, measured *Surface) {
	for _, p := range predicted.entries {
		if q := measured.entry(p.Config.Name); q != nil {
			m.config(p, q)
		} else {
			m.same("config "+p.Config.Name, "present", "missing")
		}
	}
	for _, q := range measured.entries {
		if predicted.entry(q.Config.Name) == nil {
			m.same("config "+q.Config.Name, "missing", "present")
		}
	}
}

// config lets a parameter that only one side names pass: a simulator has inputs that a server has not.
func (m *match) config(p, q *entry) {
	m.same("GPUs of "+p.Config.Name, plain.Number(p.Config.GPUs), plain.Number(q.Config.GPUs))
	ours, theirs := p.Config.Parameters(), q.Config.Parameters()
	keys := maps.Clone(ours)
	maps.Copy(keys, theirs)
	delete(keys, "gpus")
	delete(keys, "name")
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		predicted, inP := ours[key]
		measured, inQ := theirs[key]
		if inP && inQ {
			m.same(key+" of "+p.Config.Name, predicted, measured)
		} else {
			m.oneSided = plain.AppendNew(m.oneSided, plain.Line(key))
		}
	}
	for _, load := range p.Loads {
		other := q.at(load.Rate)
		if !load.decided() || !other.decided() {
			continue
		}
		what := "trace_sha256 of " + p.label(load)
		if load.TraceHash == "" && other.TraceHash == "" {
			m.differences = append(m.differences, what+": missing from both")
		} else {
			m.same(what, cmp.Or(load.TraceHash, "none"), cmp.Or(other.TraceHash, "none"))
		}
	}
}

// entry returns that of a config, or nil.
func (s *Surface) entry(name string) *entry {
	if i := slices.IndexFunc(s.entries, func(e *entry) bool { return e.Config.Name == name }); i >= 0 {
		return s.entries[i]
	}
	return nil
}

// at returns the load at a rate, or nil.
func (e *entry) at(rate float64) *load {
	if i := slices.IndexFunc(e.Loads, func(l *load) bool { return l.Rate == rate }); i >= 0 {
		return e.Loads[i]
	}
	return nil
}

func (l *load) decided() bool { return l != nil && l.Status == string(result.Completed) }
