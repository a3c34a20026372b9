package importer

import (
	"cmp"
	"errors"
	"fmt"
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
	prompt := func(r Run) float64 { return plain.Round(r.meanPrompt(), 1) }
	slices.SortStableFunc(runs, func(a, b Run) int {
		return cmp.Or(cmp.Compare(prompt(a), prompt(b)), cmp.Compare(a.rate, b.rate), cmp.Compare(a.most, b.most))
	})
	run.Loads = describeLoads(runs, options.Workload)
	var records [][]record.Request
	trials := map[result.Key]int{}
	for i, name := range configNames(runs, run.Loads, options.Config) {
		if run.Config(name) == nil {
			run.Configs = append(run.Configs, runs[i].config(name))
			run.Config(name).GPUs = cmp.Or(run.Config(name).GPUs, float64(options.GPUs))
		}
		l := run.Loads[i]
		l.Config, l.SLO = name, terms
		trials[l.Key()]++
		l.Trial = trials[l.Key()]
		if j := slices.IndexFunc(runs[:i], runs[i].sameRequests); j >= 0 {
			return nil, nil, textfile.Errorf(runs[i].File, runs[i].Line, "this result is also in %s: name each once", runs[j].File)
		}
		records = append(records, runs[i].fill(l))
		if !l.Started.IsZero() && l.Started.Before(run.Started) {
			run.Started = l.Started
		}
	}
	slices.SortStableFunc(run.Configs, func(a, b *result.Config) int { return strings.Compare(a.Name, b.Name) })
	uncounted, found := lo.Find(run.Configs, func(c *result.Config) bool { return c.GPUs == 0 })
	describeSettings(run, found)
	if found && len(run.Configs) > 1 && verdict.Rank(run) != nil {
		return nil, nil, fmt.Errorf("configs are ranked per GPU, and nothing states the GPUs of %q: "+
			"pass --gpus, or put a word such as tp4 in its path", uncounted.Name)
	}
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
func describeSettings(run *result.Run, uncounted bool) {
	set := &run.Settings
	set.Given.Configs = len(run.Configs) > 1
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

// describeLoads names each run's load as slobench names its own, and adds whatever else differs in what was sent.
func describeLoads(runs []Run, label string) []*result.Load {
	loads, lengths := make([]*result.Load, len(runs)), make([][]string, len(runs))
	for i, r := range runs {
		in, out := r.lengths(runs)
		lengths[i] = spell(present(pair("in", in), pair("out", out), pair("dataset", valueOf(r.parts, "dataset"))))
		loads[i] = &result.Load{Spec: result.Spec{Required: true}, FromLengths: label == ""}
		loads[i].Workload = "about " + cmp.Or(in, "unknown") + " tokens in, " + cmp.Or(out, "unknown") + " out" // a format
	}
	sent := map[string][][]string{}
	for i, own := range unshared(lengths) {
		r, l := runs[i], loads[i]
		pace := spell(present(pair("rate", decimal(r.rate)), pair("concurrency", decimal(r.most))))
		if r.rate == 0 || math.IsInf(r.rate, 0) {
			pace[0] = lo.Ternary(r.rate == 0, "recorded", "burst")
			pace = lo.Ternary(r.rate > 0 && r.most > 0, pace[1:], pace)
		}
		l.Name = strings.Join(append(pace, own...), ",")
		sent[l.Name] = append(sent[l.Name], spell(r.sent))
		if label != "" { // which must not make other lengths alike
			l.Workload = strings.Join(append([]string{label}, own...), ",")
		}
	}
	for i, l := range loads {
		l.Name = strings.Join(append([]string{l.Name}, lo.Without(spell(runs[i].sent), lo.Intersect(sent[l.Name]...)...)...), ",")
	}
	return loads
}

// meanPrompt covers the failed requests too, where their lengths are listed.
func (r Run) meanPrompt() float64 {
	return lo.Mean(lo.Compact(plain.Each(r.requests, func(q record.Request) float64 { return float64(q.InputTokens) })))
}

// lengths returns those of r's prompts and replies: the one that nearly all have, or else the rounded mean of the first run like it.
// A run without a reply has those of one with its prompts.
func (r Run) lengths(runs []Run) (in, out string) {
	reply := func(r Run) float64 { return r.Trials[0][benchfile.ReplyLength] }
	if own := r.meanPrompt(); reply(r) == 0 {
		r = lo.FindOrElse(runs, r, func(o Run) bool { return reply(o) > 0 && (own == 0 || benchfile.SameLength(own, o.meanPrompt())) })
	}
	served := lo.Filter(r.requests, func(q record.Request, _ int) bool { return q.OK() })
	length := func(mean func(Run) float64, of func(record.Request) int) string {
		for tokens, n := range lo.CountValuesBy(served, of) {
			if tokens > 0 && 10*n >= 9*len(served) {
				return decimal(float64(tokens))
			}
		}
		own := mean(r)
		return about(mean(lo.FindOrElse(runs, r, func(o Run) bool { return benchfile.SameLength(own, mean(o)) })))
	}
	return length(Run.meanPrompt, func(q record.Request) int { return q.InputTokens }),
		length(reply, func(q record.Request) int { return q.OutputTokens })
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
		peak = min(cmp.Or(int(orZero(r.peak)), l.Requests), l.Requests, mostInFlight(l, records))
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

// mostInFlight returns more than ever arrive during a load's longest request, but for a chance of about one in a million.
func mostInFlight(l *result.Load, records []record.Request) int {
	if l.Arrival == nil || *l.Arrival != schedule.Poisson && !l.Arrival.Even() {
		return l.Requests
	}
	mean := l.Rate * lo.Max(plain.Each(records, func(q record.Request) float64 { return q.End.Seconds() }))
	return int(mean+5*math.Sqrt(mean)) + 5 + lo.CountBy(records, func(q record.Request) bool { return !q.E2E.Present() })
}

// arrival returns the pattern of an open loop's arrivals.
func (r Run) arrival() *schedule.Arrival {
	pattern, burstiness := schedule.Poisson, cmp.Or(valueOf(r.sent, "burstiness"), "1")
	if valueOf(r.sent, "arrivals") == "constant" || burstiness == "inf" {
		return new(schedule.Arrival)
	} else if pattern.UnmarshalText([]byte("gamma:"+burstiness)) != nil {
		return nil
	}
	return &pattern
}
