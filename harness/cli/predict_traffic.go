package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// The limits on one prediction.
const (
	mostRates     = 100
	mostClients   = 10_000
	mostPredicted = 1_000_000 // requests
)

// trafficFlags say how the predicted traffic differs from the run's.
type trafficFlags struct {
	rates           []float64
	concurrency     []int
	requests        int
	lengths         workload.Class
	arrival         *schedule.Arrival // nil unless given
	workload, trace string
}

func (t *trafficFlags) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Float64SliceVar(&t.rates, "rates", nil, "requests a second, such as `1,2,4`")
	f.IntSliceVar(&t.concurrency, "concurrency", nil, "closed loops with so many requests in flight, such as `8,32`")
	f.IntVar(&t.requests, "requests", 0, "a fixed number of requests in each load")
	f.TextVar(&t.lengths.Input, "input-tokens", workload.Length{}, "prompt `length`, such as 4096 or lognormal:1000:400")
	f.TextVar(&t.lengths.Output, "output-tokens", workload.Length{}, "reply `length`, written the same way")
	f.Func("arrival", "`gaps` between requests: even, poisson or gamma:SHAPE", func(text string) error {
		t.arrival = new(schedule.Arrival)
		return t.arrival.UnmarshalText([]byte(text))
	})
	f.StringVar(&t.workload, "workload", "", "a preset such as chat, or a workload `file`")
	f.StringVar(&t.trace, "trace", "", "a trace `file`, played at its own pace or at each of --rates")
}

func (t *trafficFlags) check(cmd *cobra.Command) error {
	switch {
	case t.rates != nil && t.concurrency != nil:
		return errors.New("--rates asks for open loops and --concurrency for closed ones: give one of them")
	case len(t.concurrency) > mostRates || slices.ContainsFunc(t.concurrency, func(n int) bool { return n < 1 || n > mostClients }):
		return fmt.Errorf("--concurrency is %v; want up to %d numbers from 1 to %d", t.concurrency, mostRates, mostClients)
	case len(t.rates) > mostRates:
		return fmt.Errorf("--rates has %d rates; the limit is %d", len(t.rates), mostRates)
	case slices.ContainsFunc(t.rates, func(rate float64) bool { return !(rate >= 1e-5 && rate <= 1e6) }):
		return fmt.Errorf("--rates is %v; want numbers from 0.00001 to 1000000", t.rates)
	case cmd.Flags().Changed("requests") && (t.requests < 1 || t.requests > predict.MaxRequests):
		return fmt.Errorf("--requests is %d; want 1 to %d", t.requests, predict.MaxRequests)
	case t.trace != "" && t.synthetic():
		return errors.New("a trace brings its own lengths and times, " +
			"so --trace cannot be combined with --workload, --input-tokens, --output-tokens or --arrival")
	}
	return nil
}

func (t *trafficFlags) synthetic() bool {
	return t.workload != "" || !t.lengths.Input.IsZero() || !t.lengths.Output.IsZero() || t.arrival != nil
}

// A sweep is the traffic to predict, and the SLO to hold it to.
type sweep struct {
	job      traffic.Job      // at no rate yet
	classes  []workload.Class // nil unless they describe the job's source
	rates    []float64
	clients  []int // of closed loops, if there are no rates
	requests func(clients int) int
	slo      slo.SLO
	cached   bool // it is a surface's own traffic, which met the prefix cache
}

// resolve returns the run's own traffic, of which loads are those of one config, with what the flags change.
func (t *trafficFlags) resolve(ctx context.Context, source files.Source, loads []predict.Load, change verdict.Change) (s sweep, err error) {
	set, own := source.Run.Settings, predict.Longest(loads)
	if source.Surface != nil {
		c := source.Surface.Contract
		set.Requests, set.Seed, s.cached = cmp.Or(c.Requests, len(own.Records)), predict.DefaultSeed, c.PrefixCaching
		set.Arrival = cmp.Or(c.Arrival, own.Arrival)
		if c.InputTokens > 0 && c.OutputTokens > 0 {
			set.Workload = []workload.Class{{Input: workload.Fixed(c.InputTokens), Output: workload.Fixed(c.OutputTokens)}}
		}
	}
	if t.workload != "" {
		environ := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SLOBENCH_") })
		named, err := settings.Load(append(environ, "SLOBENCH_WORKLOAD="+t.workload), ".", "")
		if err != nil {
			return s, fmt.Errorf("--workload: %w", err)
		}
		set.Workload, set.SLO.Classes, s.cached = named.Workload, named.SLO.Classes, false
	}
	s.slo = set.SLO
	if change.Apply != nil {
		s.slo = change.Apply(s.slo)
	}
	defaults, _ := settings.Load(nil, ".", "")                    // there is no variable to refuse
	if source.Run.Unlimited() && s.slo.Limits == (slo.Limits{}) { // or any load would hold
		s.slo.Limits = defaults.SLO.Limits
	}
	s.job.Shape = traffic.Shape{Requests: cmp.Or(t.requests, set.Requests), Seed: set.Seed, Arrival: cmp.Or(t.arrival, &set.Arrival)}
	if t.requests == 0 && set.Duration > 0 {
		s.job.Requests, s.job.Duration = 0, set.Duration
	}
	replayed := set.Trace != "" && slices.ContainsFunc(source.Run.Loads, func(l *result.Load) bool { return l.Speed > 0 })
	fromDataset := t.lengths.Input.IsZero() && slices.ContainsFunc(set.Workload, func(c workload.Class) bool { return c.Dataset != "" })
	limited := t.trace == "" && t.workload == "" && t.lengths.Output.IsZero() // by the run's own limits on a reply
	switch {
	case t.trace != "":
		var reading settings.Settings
		reading, err = traceVariables()
		if err == nil {
			set.Rates, err = s.play(ctx, t.trace, reading, t.requests)
		}
	case replayed && !t.synthetic():
		set.Rates, err = s.play(ctx, set.Trace, set, t.requests)
	case t.workload == "" && (set.Workload == nil || fromDataset) &&
		slices.ContainsFunc(source.Run.Loads, func(l *result.Load) bool { return l.Beside > 0 }):
		err = errors.New("a class had a rate of its own, which the run's records cannot be replayed with: name the workload in --workload")
	case set.Workload == nil, t.workload == "" && (replayed || fromDataset):
		// Only the records know these lengths.
		s.job.Source, err = own.Source(t.lengths)
		limited = false
	default:
		s.classes = t.lengths.Over(set.Workload)
		s.job.Source, err = workload.NewMix(ctx, s.classes, set.Seed)
	}
	if limited && err == nil {
		s.job.Source = own.EndingEarly(s.job.Source)
	}
	if change.NewTTFT && s.job.Replay != nil { // the new limit replaces those of the trace's rows
		s.job.Source = workload.Edited(s.job.Source, func(r *workload.Request, _, _ int) { r.TTFTLimit = 0 })
	}
	if t.requests == 0 && s.job.Replay == nil && grows(source.Run) {
		s.job.Requests, s.job.Duration, s.job.Budget = defaults.Requests, 0, cmp.Or(set.SearchBudget, defaults.SearchBudget)
	}
	s.rates = set.Rates
	if t.rates != nil {
		s.rates = slices.Compact(slices.Sorted(slices.Values(t.rates)))
	}
	closed := lo.Compact(lo.Map(source.Run.Loads, func(l *result.Load, _ int) int { return l.Concurrency }))
	if t.concurrency != nil || t.rates == nil && t.trace == "" && (len(s.rates) == 0 || len(closed) == len(source.Run.Loads)) {
		s.rates, s.clients = nil, slices.Compact(slices.Sorted(slices.Values(lo.CoalesceSliceOrEmpty(t.concurrency, closed))))
		s.requests = func(clients int) int { return cmp.Or(t.requests, max(len(own.Records), 2*clients)) }
	}
	switch {
	case err != nil:
	case len(s.rates)+len(s.clients) == 0:
		err = errors.New("the run has no rates: give --rates or --concurrency")
	case s.clients != nil && s.job.Source.Traits().Beside > 0:
		err = errors.New("a closed loop cannot send a class that has a rate of its own: give --rates")
	}
	return s, err
}

// jobs returns the loads to predict.
func (s sweep) jobs() (all []traffic.Job, names []string) {
	for _, rate := range s.rates {
		all, names = append(all, predict.At(s.job, rate)), append(names, "rate="+plain.Number(rate))
	}
	for _, clients := range s.clients {
		job := s.job
		job.Shape = traffic.Shape{Concurrency: clients, Requests: s.requests(clients), Seed: job.Seed}
		all, names = append(all, job), append(names, fmt.Sprint("concurrency=", clients))
	}
	return all, names
}

// grows reports whether a sweep like a run would let its loads run until they are decided.
func grows(run *result.Run) bool {
	if i := slices.IndexFunc(run.Loads, func(l *result.Load) bool { return l.OpenLoop() && l.State == result.Completed }); i >= 0 {
		return run.Loads[i].Grows()
	}
	return !run.Settings.IsSet("REQUESTS") && run.Settings.Duration == 0
}

// traceVariables returns settings that hold only what the environment says of how to read a trace.
func traceVariables() (settings.Settings, error) {
	return settings.Load(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !strings.HasPrefix(variable, "SLOBENCH_TRACE_COLUMNS=") && !strings.HasPrefix(variable, "SLOBENCH_TRACE_UNIT=")
	}), ".", "")
}

// play makes a trace the sweep's traffic, as the settings would play it, and returns the rate that they amount to.
func (s *sweep) play(ctx context.Context, path string, set settings.Settings, requests int) (rates []float64, err error) {
	trace, err := recorded.ReadTrace(ctx, path, set.TraceOptions())
	if err != nil {
		return nil, err
	}
	replay, err := workload.NewReplay(trace, set.TraceFrom, set.TraceTo, workload.ForTrace(set.Workload), func(int, int) bool { return true })
	if err != nil {
		return nil, err
	}
	requests = min(cmp.Or(requests, replay.Len()), replay.Len())
	switch {
	case replay.Rate() == 0:
		return nil, fmt.Errorf("all the requests or sessions of %s arrive at once, so it has no rate", path)
	case requests > predict.MaxRequests:
		return nil, fmt.Errorf("%s has %d rows, but a predicted load may have at most %d: use --requests to take only the first rows",
			path, requests, predict.MaxRequests)
	}
	s.job.Source, s.job.Replay, s.job.Requests, s.job.Duration, s.cached = replay, replay, requests, 0, false
	return []float64{replay.Rate() * cmp.Or(set.TraceSpeed, 1)}, nil
}
