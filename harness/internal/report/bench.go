package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Bench returns a result line for each of the loads that has a verdict. Probes
// have none, since no two searches try the same rates.
//
// What must agree for two results to be comparable is config. What is expected
// to differ, the runtime and the date, is comment, so benchstat needs no flags.
func Bench(run *result.Run, loads []*result.Load) benchfile.File {
	f := benchfile.File{Source: "this run"}
	searched := map[string]*result.Load{}
	add := func(l *result.Load, name string, values []benchfile.Value) {
		result := benchfile.Result{Name: name, Values: values, Start: l.Start}
		if config := benchConfig(run, l); f.Config == nil {
			f.Config = config
		} else if !slices.Equal(config, f.Config) {
			result.Config = config
		}
		f.Results = append(f.Results, result)
		if 100*l.Summary.UntimedTokens > l.Summary.OutputTokens {
			f.Comments = plain.AppendNew(f.Comments, benchfile.SeveralFirstTokens)
		}
		f.Comments = plain.AppendNew(f.Comments, benchfile.Pair{Key: benchfile.KeyRuntime, Value: run.Config(l.Config).Runtime})
	}
	for _, l := range loads {
		if l.Probe && l.State == result.Completed {
			searched[l.Config] = l
		} else if l.Decided() && l.Confirms == "" {
			add(l, ConfigBenchName(run, l.Config)+"/"+benchfile.Written(l.Name), BenchValues(l))
		}
	}
	for _, c := range run.Capacity {
		if l := searched[c.Config]; l != nil && c.Known() && !c.Capped {
			add(l, ConfigBenchName(run, c.Config), []benchfile.Value{{Value: c.Rate, Unit: benchfile.Capacity}})
		}
	}
	recordConditions(&f, run, loads)
	if !slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Decided() && l.Definitions < result.Definitions }) {
		f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyDefinitions, Value: strconv.Itoa(result.Definitions)})
	}
	f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyDate, Value: run.Started.UTC().Format(time.RFC3339)})
	return f
}

// BenchName returns the name of a suite's results, which is that of its
// benchmark if it has one. A regression run repeats the serving benchmark.
func BenchName(suite string) string {
	if suite == result.RegressionSuite {
		suite = result.ServingSuite
	}
	var name []rune
	for word := range strings.FieldsFuncSeq(suite, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	return string(name)
}

// ConfigBenchName returns the part of a result's name that stands before its load.
func ConfigBenchName(run *result.Run, config string) string {
	name := BenchName(run.Suite)
	compared := slices.ContainsFunc(run.Configs, func(c *result.Config) bool { return c.Baseline }) // each side has a file of its own
	if run.Settings.Named() && !compared {
		return benchfile.Name(name, benchfile.Pair{Key: "config", Value: config})
	}
	return name
}

func benchConfig(run *result.Run, l *result.Load) []benchfile.Pair {
	server := run.Config(l.Config).Server
	endpoint := "live"
	if server.Simulated {
		endpoint = "simulated"
	}
	return []benchfile.Pair{
		{Key: benchfile.KeyModel, Value: server.Model},
		{Key: benchfile.KeyWorkload, Value: benchWorkload(run, l)},
		{Key: benchfile.KeyEndpoint, Value: endpoint},
	}
}

// benchWorkload says what was sent. Stored baselines must match it letter for letter, so any further setting belongs in [recordConditions].
func benchWorkload(run *result.Run, l *result.Load) string {
	if l.Summary != nil && l.Summary.Replies != nil {
		return l.Workload
	}
	parts := []string{l.Workload}
	switch {
	case l.Probe || l.Speed > 0:
	case l.Duration > 0:
		parts = append(parts, l.Duration.String())
	default:
		parts = append(parts, fmt.Sprintf("%d requests", l.Requests))
	}
	if l.Rate > 0 || l.Probe {
		parts = append(parts, cmp.Or(l.Arrival, &run.Settings.Arrival).String()+" arrivals")
	}
	if !run.Settings.IgnoreEOS && l.Definitions > 0 { // the first release forced the lengths of streams regardless
		parts = append(parts, "replies end by themselves")
	}
	if l.Block > l.Concurrency { // the batch drained after each, which a whole trial's does not
		parts = append(parts, "in short blocks")
	}
	if limit := run.Settings.MaxInFlight; limit > 0 && l.OpenLoop() {
		parts = append(parts, fmt.Sprintf("at most %d in flight", limit))
	}
	return strings.Join(append(parts, l.SLO.String()), "; ")
}

// BenchValues returns the figures of one trial. A figure that was not measured is left out.
func BenchValues(l *result.Load) []benchfile.Value {
	s := l.Summary
	var values []benchfile.Value
	add := func(v float64, unit string) { values = append(values, benchfile.Value{Value: v, Unit: unit}) }
	latency := func(m record.Millis, unit string) {
		if m.Present() {
			add(m.Seconds(), unit)
		}
	}
	latency(s.TTFT.P50, benchfile.TTFTP50)
	latency(s.TTFT.P95, benchfile.TTFTP95)
	latency(s.TTFT.P99, benchfile.TTFTP99)
	latency(s.TPOT.P50, benchfile.TPOTP50)
	latency(s.TPOT.P95, benchfile.TPOTP95)
	latency(s.TPOT.P99, benchfile.TPOTP99)
	latency(s.E2E.P50, benchfile.E2EP50)
	latency(s.MaxITL.P95, benchfile.StallP95)
	if p := s.NonGenerative; p != nil {
		if s.OnlyNonGenerative() {
			latency(s.E2E.P95, benchfile.E2EP95)
			latency(s.E2E.P99, benchfile.E2EP99)
		} else {
			latency(p.E2E.P50, benchfile.PooledE2EP50)
			latency(p.E2E.P95, benchfile.PooledE2EP95)
		}
		add(p.InputRate, benchfile.InputsRate)
		if p.Tokens > 0 && s.OnlyNonGenerative() { // in a mix, the unit would read as that of all prompts
			add(p.TokenRate, benchfile.InputRate)
			add(float64(p.Tokens)/float64(p.Requests-p.Failed), benchfile.PromptLength)
			add(float64(p.Requests-p.Failed), benchfile.Replies)
		}
	}
	if r := s.Replies; r != nil {
		add(r.EndToEndRate, benchfile.EndToEndRate)
		if r.DecodeTime > 0 {
			add(r.PrefillRate, benchfile.PrefillRate)
			add(r.DecodeRate, benchfile.DecodeRate)
			latency(r.DecodeTime, benchfile.DecodeTime)
		}
	} else {
		if !s.OnlyNonGenerative() {
			add(s.OutputRate, benchfile.OutputRate)
		}
		add(s.RequestRate, benchfile.RequestRate)
		add(s.Tiers[0].Goodput, benchfile.Goodput)
		add(s.Tiers[0].PassRate, benchfile.PassRatio)
	}
	if _, replies := s.Generating(); replies > 0 && s.OutputTokens > 0 {
		add(float64(s.OutputTokens)/float64(replies), benchfile.ReplyLength)
		add(float64(replies), benchfile.Replies)
	}
	add(float64(s.Failed), benchfile.Failures)
	return values
}
