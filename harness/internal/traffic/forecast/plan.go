package forecast

import (
	"slices"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
)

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
			job.Requests, job.Duration = requests, duration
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
