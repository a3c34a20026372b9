package importer

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// AsRun returns the results that list their requests as a run that is ready to be judged, and the records of each of its loads.
// They must have been imported with [Options.Requests].
func (all Imported) AsRun(terms slo.SLO, options Options) (*result.Run, [][]record.Request, error) {
	runs, unlisted := lo.FilterReject(all.Runs, func(r Run, _ int) bool { return len(r.requests) > 0 })
	if len(runs) == 0 {
		return nil, nil, errors.New("no result has the per-request data that a run directory is made of; " + whereListed)
	}
	run := &result.Run{Schema: result.Schema, Revision: result.Revision, Suite: "import", Updated: time.Now()}
	run.Started, run.Settings = run.Updated, settings.Settings{SLO: terms, Arrival: schedule.Poisson, Seed: 1, IgnoreEOS: true}
	run.Imported = plain.List(lo.Uniq(plain.Each(runs, func(r Run) string { return r.Tool })))
	if len(unlisted) > 0 {
		run.Record(result.Finding{Kind: result.Unlisted, Count: len(unlisted), Of: len(all.Runs), Detail: unlisted[0].File})
	}
	prompt := func(r Run) float64 { return plain.Round(r.Trials[0][benchfile.PromptLength], 1) }
	slices.SortStableFunc(runs, func(a, b Run) int {
		return cmp.Or(cmp.Compare(prompt(a), prompt(b)), cmp.Compare(a.rate, b.rate), cmp.Compare(a.most, b.most))
	})
	loads := loadNames(runs)
	var records [][]record.Request
	for i, name := range configNames(runs, loads, options.Config) {
		if run.Config(name) == nil {
			run.Configs = append(run.Configs, runs[i].config(name))
		}
		l := &result.Load{Config: name, Trial: 1, Spec: result.Spec{Name: loads[i], SLO: terms, Required: true}}
		for run.Load(l.Key()) != nil {
			l.Trial++
		}
		in, out := runs[i].lengths(runs)
		l.Workload = cmp.Or(options.Workload, "about "+cmp.Or(in, "unknown")+" tokens in, "+cmp.Or(out, "unknown")+" out") // a format
		if j := slices.IndexFunc(runs[:i], runs[i].sameRequests); j >= 0 {
			return nil, nil, textfile.Errorf(runs[i].File, runs[i].Line, "this result is also in %s: name each once", runs[j].File)
		}
		run.Loads, records = append(run.Loads, l), append(records, runs[i].fill(l))
		if !l.Started.IsZero() && l.Started.Before(run.Started) {
			run.Started = l.Started
		}
	}
	slices.SortStableFunc(run.Configs, func(a, b *result.Config) int { return strings.Compare(a.Name, b.Name) })
	describeSettings(run)
	return run, records, nil
}

// sameRequests reports whether two results are copies. They would pass for trials that agree.
func (r Run) sameRequests(other Run) bool {
	same := func(a, b record.Request) bool {
		return a.E2E == b.E2E && a.Due.Or(0) == b.Due.Or(0) || !a.OK() && !b.OK()
	}
	return r.date.Equal(other.date) && r.seconds == other.seconds && slices.EqualFunc(r.requests, other.requests, same)
}

// describeSettings gives a run the settings that its configs and loads amount to.
func describeSettings(run *result.Run) {
	set := &run.Settings
	set.Given.Configs = len(run.Configs) > 1
	uncounted := slices.ContainsFunc(run.Configs, func(c *result.Config) bool { return c.GPUs == 0 })
	if uncounted {
		run.Record(result.Finding{Kind: result.GPUsUnknown})
	}
	for _, c := range run.Configs {
		c.GPUs = lo.Ternary(uncounted, 1, c.GPUs)
		set.Configs = append(set.Configs, settings.Config{Name: c.Name, GPUs: int(c.GPUs)})
	}
	for _, l := range run.Loads {
		set.Requests, set.Arrival = max(set.Requests, l.Requests), *cmp.Or(l.Arrival, &set.Arrival)
		set.Rates, set.Concurrency = append(set.Rates, l.Rate), append(set.Concurrency, l.Concurrency)
	}
	slices.Sort(set.Rates)
	slices.Sort(set.Concurrency)
	set.Rates, set.Concurrency = lo.Compact(slices.Compact(set.Rates)), lo.Compact(slices.Compact(set.Concurrency))
}

// loadNames names each run's load as slobench names its own, and adds whatever else differs in what was sent.
func loadNames(runs []Run) []string {
	lengths := plain.Each(runs, func(r Run) []string {
		in, out := r.lengths(runs)
		return spell(present(pair("in", in), pair("out", out), pair("dataset", valueOf(r.parts, "dataset"))))
	})
	sent, names := map[string][][]string{}, unshared(lengths)
	for i, r := range runs {
		pace := spell(present(pair("rate", decimal(r.rate)), pair("concurrency", decimal(r.most))))
		if r.rate == 0 || math.IsInf(r.rate, 0) {
			pace[0] = lo.Ternary(r.rate == 0, "recorded", "burst")
			pace = lo.Ternary(r.rate > 0 && r.most > 0, pace[1:], pace)
		}
		names[i] = []string{strings.Join(append(pace, names[i]...), ",")}
		sent[names[i][0]] = append(sent[names[i][0]], spell(r.sent))
	}
	return lo.Map(runs, func(r Run, i int) string {
		return strings.Join(append(names[i], lo.Without(spell(r.sent), lo.Intersect(sent[names[i][0]]...)...)...), ",")
	})
}

// lengths returns those of r's prompts and replies: the one that nearly all have, or else the rounded mean of the first run like it.
func (r Run) lengths(runs []Run) (in, out string) {
	served := lo.Filter(r.requests, func(q record.Request, _ int) bool { return q.OK() })
	length := func(unit string, of func(record.Request) int) string {
		for tokens, n := range lo.CountValuesBy(served, of) {
			if tokens > 0 && 10*n >= 9*len(served) {
				return decimal(float64(tokens))
			}
		}
		first, _ := lo.Find(runs, func(other Run) bool { return benchfile.SameLength(other.Trials[0][unit], r.Trials[0][unit]) })
		return about(lo.FirstOr(first.Trials, nil)[unit])
	}
	return length(benchfile.PromptLength, func(q record.Request) int { return q.InputTokens }),
		length(benchfile.ReplyLength, func(q record.Request) int { return q.OutputTokens })
}

// fill describes and tallies r in a load, and returns its records in the order in which they were due.
func (r Run) fill(l *result.Load) []record.Request {
	records, most := slices.Clone(r.requests), int(orZero(r.most))
	l.File, l.Started, l.Requests, l.State = r.File, r.date, len(records), result.Completed
	l.Definitions = result.TypicalSchedules - 1 // the tools' arrivals are a plain draw
	l.Shared = true                             // for all that a file tells
	if s := r.summary; s != nil && s.interrupted {
		l.State, l.Reason = result.Stopped, "the tool was interrupted"
	}
	switch {
	case math.IsInf(r.rate, 0):
		l.Concurrency = min(cmp.Or(most, l.Requests), l.Requests)
	case r.rate > 0:
		l.Rate, l.Arrival = r.rate, r.arrival()
	default:
		l.Speed = 1
	}
	untimed := slices.ContainsFunc(records, func(q record.Request) bool { return !q.Due.Present() })
	if untimed {
		l.Lasted = millis(r.seconds).Or(0)
	}
	slices.SortStableFunc(records, func(a, b record.Request) int { return lo.Ternary(untimed, 0, cmp.Compare(a.Due, b.Due)) })
	origin, peak := records[0].Due, 0
	var ends []record.Millis // of the requests in flight, rising
	for i := range records {
		q := &records[i]
		q.Config, q.Load, q.Trial, q.Index, q.End, q.Due = l.Config, l.Name, l.Trial, i, q.E2E.Or(q.TTFT).Or(0), q.Due-origin
		if q.Failed() {
			q.Error = "see the tool's own file" // whose words may hold a secret
		}
		switch {
		case !untimed:
		case l.OpenLoop():
			q.Due = record.Absent
			continue
		case len(ends) < l.Concurrency: // a closed loop sends each request when a slot is free
			q.Due = records[max(0, i-1)].Due.Or(0)
		default:
			q.Due = ends[0]
		}
		ends = slices.DeleteFunc(ends, func(end record.Millis) bool { return end <= q.Due })
		at, _ := slices.BinarySearch(ends, q.Finished())
		ends = slices.Insert(ends, at, q.Finished())
		peak = max(peak, len(ends))
	}
	if untimed {
		peak = min(cmp.Or(int(orZero(r.peak)), l.Requests), l.Requests)
	}
	if l.OpenLoop() && peak >= most && most < l.Requests {
		l.Cap = most
	}
	tally := verdict.NewTally(verdict.TermsOf(&result.Run{Configs: []*result.Config{{Name: l.Config}}}, l))
	for i := range records {
		tally.Add(&records[i])
	}
	l.Summary = new(tally.Summary())
	return records
}

// arrival returns the pattern of an open loop's arrivals.
func (r Run) arrival() *schedule.Arrival {
	pattern := schedule.Poisson
	switch burstiness := valueOf(r.sent, "burstiness"); {
	case valueOf(r.sent, "arrivals") == "constant", burstiness == "inf":
		return new(schedule.Arrival)
	case burstiness != "" && pattern.UnmarshalText([]byte("gamma:"+burstiness)) != nil:
		return nil
	}
	return &pattern
}
