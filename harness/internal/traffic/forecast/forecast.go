// Package forecast says what loads will cost before they are sent, and how to make them fit.
package forecast

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// A Cost is what some work will cost. Its time is that of an unloaded
// server, so work that is expected not to fit really will not.
type Cost struct {
	Requests int
	Tokens   int64
	Time     time.Duration
	Known    int // the number of requests, where that does not depend on the server; otherwise 0
}

// Add adds so many times another cost.
func (e *Cost) Add(other Cost, times int) {
	e.Requests += other.Requests * times
	e.Tokens += other.Tokens * int64(times)
	e.Time = traffic.Seconds(e.Time.Seconds() + other.Time.Seconds()*float64(times))
}

// sampled is how many arrivals stand for a longer load.
const sampled = 4096

// Of returns the cost of a job. It scales from one request that an idle server answered. Without one, replies take no time.
// Of a load that grows, it is that of the first block.
func Of(j traffic.Job, unloaded *record.Request) Cost {
	j = Paced(j, unloaded)
	if j.Rate > 0 {
		j.Requests += 2 * j.LeadIn
	}
	cost, _ := of(j, unloaded)
	return cost
}

// Paced is [traffic.Job.Paced] for a server that answered one request so.
func Paced(j traffic.Job, unloaded *record.Request) traffic.Job {
	if !j.Grows() || j.LeadIn > 0 {
		return j
	}
	_, each := of(j, unloaded)
	return j.Paced(traffic.Seconds(each))
}

// of also returns the mean seconds that an arrival takes.
func of(j traffic.Job, unloaded *record.Request) (_ Cost, each float64) {
	var n, turns, tokens float64 // sums over the sample
	var last float64             // when the last of the sample ends
	for index, at := range j.First(sampled) {
		script, ended := j.Script(0, index), 0.0
		for _, size := range script.Sizes() {
			tokens += float64(size)
		}
		for turn, r := range script.Turns {
			if turn > 0 {
				ended = max(ended, script.Due(turn, 0, traffic.Seconds(ended)).Seconds())
			}
			ended += replyTime(unloaded, 1, r.OutputTokens)
		}
		n, turns, each, last = n+1, turns+float64(len(script.Turns)), each+ended, max(last, at+ended)
	}
	each /= n

	arrivals, total := extent(j, each)
	est := Cost{Requests: int(math.Round(arrivals * turns / n)), Tokens: int64(arrivals * tokens / n), Time: traffic.Seconds(total)}
	if j.Speed > 0 && j.Replay.HasSessions { // they differ too much in length for a mean
		est.Requests, est.Time = j.Replay.Rows, traffic.Seconds(max(last, j.Replay.Span().Seconds()/j.Speed))
	}
	if !j.Grows() && (j.Duration == 0 || j.OpenLoop() && n < sampled) {
		est.Known = est.Requests
	}
	return est, each
}

// replyTime returns the seconds for a reply to a prompt that is some share of the unloaded one's.
func replyTime(unloaded *record.Request, share float64, output int) float64 {
	reply := unloaded.TTFT*record.Millis(share) + unloaded.TPOT.Or(0)*record.Millis(max(0, output-1))
	return reply.Or(unloaded.E2E).Or(0).Seconds()
}

// OfBatch returns the cost of n requests of one size, with width of them in flight.
// A prompt that is shorter than the unloaded one is taken to be as much quicker.
func OfBatch(n, width, input, output int, unloaded *record.Request) Cost {
	each := replyTime(unloaded, min(1, float64(input)/float64(max(1, unloaded.InputTokens))), output)
	return Cost{Requests: n, Tokens: int64(n) * int64(input+output), Time: traffic.Seconds(math.Ceil(float64(n)/float64(width)) * each)}
}

// Meanwhile returns what a job sends if it is repeated or cut short to fill the time of other work. It adds no time.
func Meanwhile(j traffic.Job, d time.Duration, unloaded *record.Request) Cost {
	whole, n := Of(j, unloaded), float64(j.Concurrency)
	if whole.Requests == 0 {
		return Cost{}
	}
	if whole.Time > 0 {
		n = max(n, math.Ceil(float64(whole.Requests)*d.Seconds()/whole.Time.Seconds()))
	}
	return Cost{Requests: int(n), Tokens: int64(n * float64(whole.Tokens) / float64(whole.Requests))}
}

// extent returns how many arrivals the job has and how many seconds it lasts, if each takes that many seconds.
func extent(j traffic.Job, each float64) (arrivals, total float64) {
	arrivals, limit := float64(j.Requests), j.Duration.Seconds()
	switch {
	case j.Speed > 0:
		return arrivals, j.Replay.At(min(j.Requests, j.Replay.Len())-1).Seconds()/j.Speed + each
	case j.Rate > 0 && limit > 0:
		return math.Ceil(limit * j.Offered()), limit + each
	case j.Rate > 0:
		return arrivals, (arrivals-1)/j.Offered() + each
	case limit > 0 && each > 0:
		return math.Ceil(limit/each) * float64(j.Concurrency), limit
	case limit > 0:
		return float64(j.Concurrency), limit
	}
	return arrivals, math.Ceil(arrivals/float64(j.Concurrency)) * each
}

// An Item is a load that is still to be sent, or a whole search, which takes its Job's Duration.
type Item struct {
	Config, Name string
	Job          traffic.Job
	Times        int
	Starts       int // over which they are spread, if more than one
	Required     bool
	Search       bool
}

// A Check is the output check of one config, which is made once.
type Check struct {
	Config string
	Cost
}

// A Plan is what a run has left to do, with what is known of its servers' speed.
type Plan struct {
	Items    []Item
	Checks   []Check
	Unloaded *record.Request // one that an idle server answered
	// Startup is how long each server takes to start, apart from that of the Running config.
	Startup time.Duration
	Running string
	// Stretch is how many times as long it takes if the gate stays undecided.
	Stretch float64
}

// Each returns the cost of sending an item once.
func (p Plan) Each(item Item) Cost {
	if item.Search {
		return Cost{Time: item.Job.Duration}
	}
	return Of(item.Job, p.Unloaded)
}

// Cost returns the cost of the whole plan.
func (p Plan) Cost() Cost {
	total := p.Checking()
	for _, item := range p.Items {
		total.Add(p.Each(item), item.Times)
	}
	total.Time += time.Duration(p.Starts()) * p.Startup
	return total
}

// Growth returns how much longer any one load of the plan may take while it is undecided.
func (p Plan) Growth() (longest time.Duration) {
	for _, item := range p.Items {
		if !item.Search {
			longest = max(longest, Paced(item.Job, p.Unloaded).Budget)
		}
	}
	return longest
}

// Searched returns how many configs the plan may search.
func (p Plan) Searched() int {
	configs := map[string]bool{}
	for _, item := range p.Items {
		if item.Search {
			configs[item.Config] = true
		}
	}
	return len(configs)
}

// Checking returns the cost of the output checks.
func (p Plan) Checking() (total Cost) {
	for _, check := range p.Checks {
		total.Add(check.Cost, 1)
	}
	return total
}

// Longest returns the time in all if the gate stays undecided. That repeats trials and starts, but no output check.
func (p Plan) Longest() time.Duration {
	once := p.Checking().Time
	return once + time.Duration(p.Stretch*float64(p.Cost().Time-once+p.Startup))
}

// Starts returns how often a server is yet to be started.
func (p Plan) Starts() (starts int) {
	started := map[string]int{p.Running: 1}
	for _, item := range p.Items {
		more := max(0, max(1, item.Starts)-started[item.Config])
		started[item.Config] += more
		starts += more
	}
	return starts
}

// Required returns the part of p without which the run has no verdict.
func (p Plan) Required() Plan {
	p.Items = slices.DeleteFunc(slices.Clone(p.Items), func(item Item) bool { return !item.Required || item.Search })
	p.Checks = nil
	return p
}

// Smaller returns a setting under which the plan takes no longer than limit, or "". A trace is played from traceFrom.
func (p Plan) Smaller(limit, traceFrom time.Duration) string {
	first := p.Items[0]
	if speed := first.Job.Speed; speed > 0 {
		window := time.Duration(float64(limit) * speed / float64(len(p.Items)))
		return "SLOBENCH_TRACE_TO=" + (traceFrom + window).Truncate(time.Millisecond).String()
	}
	p.Items = slices.Clone(p.Items)
	for requests, duration := first.Job.Requests, first.Job.Duration; requests > 1 || duration > time.Second; {
		requests, duration = requests/2, (duration / 2).Truncate(time.Millisecond)
		fits := true
		for i := range p.Items {
			job := &p.Items[i].Job
			job.Requests, job.Duration, job.Budget = requests, duration, 0
			fits = fits && (requests == 0 || requests >= job.Concurrency)
		}
		switch {
		case !fits || p.Cost().Time > limit:
		case first.Search:
			return "SLOBENCH_SEARCH_BUDGET=" + duration.String()
		case duration > 0:
			return "SLOBENCH_DURATION=" + duration.String()
		default:
			return "SLOBENCH_REQUESTS=" + strconv.Itoa(requests)
		}
	}
	return ""
}
