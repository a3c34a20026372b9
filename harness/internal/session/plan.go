package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/dialect"
	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
)

// Planned is a load that a run means to send. One that is a probe stands for a whole search.
type Planned struct {
	Config string
	Spec   store.Spec
	Times  int

	done int // of Times, those that a resumed run already holds
}

// Expect says what is to come, so that a run can tell right after its first
// warm-up what it will cost and whether it can finish.
func (s *Session) Expect(plan []Planned) {
	s.plan = nil
	for _, p := range plan {
		asked := s.trials[store.Key{Config: p.Config, Load: p.Spec.Name}]
		for trial, last := asked+1, asked+p.Times; trial <= last; trial++ {
			if s.run.Load(store.Key{Config: p.Config, Load: p.Spec.Name, Trial: trial}) != nil {
				p.done++
			}
		}
		s.plan = append(s.plan, p)
	}
}

func (s *Session) plannedDone(config, load string) {
	for i := range s.plan {
		if p := &s.plan[i]; p.Config == config && p.Spec.Name == load {
			p.Times, p.done = max(0, p.Times-1), max(0, p.done-1)
		}
	}
}

func (s *Session) dropPlanned(drop func(Planned) bool) { s.plan = slices.DeleteFunc(s.plan, drop) }

// cost estimates a plan, with every load changed by shrink, which returns false to leave one out.
func (s *Session) cost(client *dialect.Client, unloaded *record.Request, shrink func(*store.Spec) bool) estimate {
	var total estimate
	for _, p := range s.plan {
		times := p.Times - p.done
		if times == 0 || !shrink(&p.Spec) {
			continue
		}
		if p.Spec.Probe {
			total.add(estimate{time: p.Spec.Duration}, times)
			continue
		}
		// A load that cannot be resolved says so when its turn comes.
		if j, err := s.newJob(p.Spec, client); err == nil {
			total.add(j.estimate(unloaded), times)
		}
	}
	return total
}

func whole(*store.Spec) bool { return true }

// cost adds the start of each server that is still to come.
func (e *Endpoint) cost(shrink func(*store.Spec) bool) estimate {
	total := e.s.cost(e.client, &e.unloaded, shrink)
	counted := []string{e.Config.Name}
	for _, p := range e.s.plan {
		if p.Times > p.done && !slices.Contains(counted, p.Config) {
			counted = append(counted, p.Config)
			total.time += e.startup
		}
	}
	return total
}

func required(spec *store.Spec) bool { return spec.Required && !spec.Probe }

// affords returns which cap a job would reach. An optional one must also leave enough for the required ones to come.
func (e *Endpoint) affords(j job) error {
	if j.Probe || e.s.Settings.MaxTokens == 0 && e.s.Settings.MaxDuration == 0 {
		return nil
	}
	work := e.estimate(j)
	if !j.Required {
		work.add(e.cost(required), 1)
	}
	return e.s.allowed.affords(work)
}

// checkPlan prints what the rest of the run will cost, and halts a run that cannot reach its verdict.
func (e *Endpoint) checkPlan() error {
	s := e.s
	if len(s.plan) == 0 {
		return nil
	}
	total, searching := e.cost(whole), s.plan[0].Spec.Probe
	switch {
	case s.forecast:
	case searching:
		s.say(fmt.Sprintf("Plan: search for at most %s.", report.Time(total.time)))
	default:
		s.say(fmt.Sprintf("Plan: %d requests, %s tokens, about %s; longer where the server slows under load.",
			total.requests, report.Tokens(total.tokens), report.Time(total.time)))
	}
	s.forecast = true

	least := e.cost(required)
	if err := s.allowed.affords(least); err != nil && !searching {
		return s.stop(undecided("%v before it could have a verdict: the required loads that are left take %s tokens and about %s. Raise the cap, or lower SLOBENCH_REQUESTS",
			err, report.Tokens(least.tokens), report.Time(least.time)))
	}
	left := time.Until(s.allowed.deadline)
	capped := !s.allowed.until.IsZero() && s.allowed.until.Before(s.allowed.deadline)
	if s.allowed.deadline.IsZero() || capped || total.time <= left {
		return nil
	}
	text := fmt.Sprintf("this run needs about %s, but go test ends it in %s. Pass -timeout %dm, or -timeout 0 for no limit",
		report.Time(total.time), report.Time(left), int(2*total.time.Minutes())+2)
	if smaller := e.smaller(left * 2 / 3); smaller != "" {
		text += "; or run less:\n  " + s.command(smaller)
	}
	return s.stop(undecided("%s", text))
}

// smaller returns an assignment under which the plan takes no longer than limit, or "".
func (e *Endpoint) smaller(limit time.Duration) string {
	first := e.s.plan[0].Spec
	if first.Speed > 0 {
		window := time.Duration(float64(limit) * first.Speed / float64(len(e.s.plan)))
		return "SLOBENCH_TRACE_TO=" + (e.s.Settings.TraceFrom + window).Truncate(time.Millisecond).String()
	}
	for first.Requests > 1 || first.Duration > time.Second {
		first.Requests, first.Duration = first.Requests/2, (first.Duration / 2).Truncate(time.Millisecond)
		fits := true
		cost := e.cost(func(spec *store.Spec) bool {
			spec.Requests, spec.Duration = first.Requests, first.Duration
			fits = fits && (spec.Requests == 0 || spec.Requests >= spec.Concurrency)
			return true
		})
		switch {
		case !fits || cost.time > limit:
		case first.Probe:
			return "SLOBENCH_SEARCH_BUDGET=" + first.Duration.String()
		case first.Duration > 0:
			return "SLOBENCH_DURATION=" + first.Duration.String()
		default:
			return "SLOBENCH_REQUESTS=" + strconv.Itoa(first.Requests)
		}
	}
	return ""
}

// command returns the command that repeats this run with one more assignment.
func (s *Session) command(assignment string) string {
	name, _, _ := strings.Cut(assignment, "=")
	words := slices.DeleteFunc(s.Settings.Command(), func(word string) bool { return strings.HasPrefix(word, name+"=") })
	return strings.Join(append(words, assignment, s.opts.Invocation), " ")
}

// PrintPlan is a dry run: it prints every command and load, and the least time that they take.
func (s *Session) PrintPlan() {
	s.say("Dry run: nothing is started and nothing is sent.")
	for _, c := range s.Settings.Configs {
		if !slices.ContainsFunc(s.plan, func(p Planned) bool { return p.Config == c.Name }) {
			continue
		}
		how := "the built-in endpoint"
		if c.Launch != nil {
			how = c.Launch.String()
		} else if c.URL != "" {
			how = settings.PublicURL(c.URL)
		}
		s.say(fmt.Sprintf("Config %s, %d GPUs: %s", c.Name, c.GPUs, how))
	}
	unknown := record.New()
	table := plain.Table{Header: []string{"config", "load", "trials", "requests", "tokens", "time"}}
	for _, p := range s.plan {
		j, err := s.newJob(p.Spec, nil)
		if err != nil {
			s.say(err.Error())
			continue
		}
		s.say(report.Contract(&store.Load{Spec: p.Spec, Workload: j.source.Traits().Description}))
		if p.Spec.Probe {
			table.Add(p.Config, "search", "1", "-", "-", report.Time(p.Spec.Duration))
			continue
		}
		each := j.estimate(&unknown)
		table.Add(p.Config, p.Spec.Name, strconv.Itoa(p.Times), strconv.Itoa(each.requests), report.Tokens(each.tokens), report.Time(each.time))
	}
	total := s.cost(nil, &unknown, whole)
	s.opts.Console.Print("\n" + table.String() + "\n")
	s.say(fmt.Sprintf("Expected: %d requests, %s tokens and %s, plus the time that servers take to start and to answer.",
		total.requests, report.Tokens(total.tokens), report.Time(total.time)))
}
