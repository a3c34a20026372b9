package report

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Live tells the user about one run as it goes.
type Live struct {
	Console
	run   *result.Run
	title string
	said  []string
}

// NewLive returns the commentary on a run that is about to start. It prints nothing yet.
func NewLive(c Console, run *result.Run) *Live {
	live := &Live{Console: c, run: run, title: Title(run)}
	if set := run.Settings; run.Simulated && set.URL == "" && !set.Given.Servers && (!set.Named() || set.Plan != "" && !set.IsSet("PLAN")) {
		live.title += ": the built-in simulator. Set SLOBENCH_URL to measure a real server."
	}
	return live
}

// Say prints a line of outside text, unless it has been printed already. The first follows the run's title.
func (l *Live) Say(line string) { l.once(plain.Wrap(line, l.width())) }

// Quote is [Live.Say] for a line with a command or a path, which stays whole so that it can be copied.
func (l *Live) Quote(line string) { l.once(plain.Line(line)) }

func (l *Live) once(next string) {
	for _, line := range []string{plain.Wrap(l.title, l.width()), next} {
		if !slices.Contains(l.said, line) {
			l.said = append(l.said, line)
			l.Print(line)
		}
	}
}

// Plan says what the rest of the run will cost.
func (l *Live) Plan(plan forecast.Plan) {
	total := plan.Cost()
	switch {
	case plan.Items[0].Search:
		l.Say("Plan: " + l.searching(plan) + ".")
	case !plan.Unloaded.OK():
		l.Say(fmt.Sprintf("Plan: at least %d requests and %s tokens. "+
			"The time is not known, since no warm-up request has shown the server's speed.", total.Requests, plain.Tokens(total.Tokens)))
	default:
		l.Say(fmt.Sprintf("Plan: %d requests, %s tokens, about %s; longer where the server slows under load.",
			total.Requests, plain.Tokens(total.Tokens), plain.Time(total.Time)))
		if checking := plan.Checking(); checking.Requests > 0 {
			l.Say(fmt.Sprintf("That includes %d requests and %s for the output check.", checking.Requests, plain.Time(checking.Time)))
		}
		if starting := time.Duration(plan.Starts()) * plan.Startup; starting >= time.Second {
			l.Say(fmt.Sprintf("That includes %s for %s.", plain.Time(starting), plain.Count(plan.Starts(), "more start")))
		}
		if plan.Stretch > 1 {
			l.Say(fmt.Sprintf("If the gate stays undecided, it goes on for up to about %s in all.", plain.Time(plan.Longest())))
		}
	}
	l.sayGrowth(plan)
}

func (l *Live) sayGrowth(plan forecast.Plan) {
	if growth := plan.Growth(); growth > 0 {
		l.Say(fmt.Sprintf("A load that is near a limit goes on until it is decided, for up to %s more.", plain.Time(growth)))
	}
}

// DryRun prints every command and load of a plan, and the least time that they take.
func (l *Live) DryRun(configs []settings.Config, loads []*result.Load, plan forecast.Plan) {
	l.Say("Dry run: nothing is started and nothing is sent.")
	for _, c := range configs {
		how := "the built-in simulator"
		if c.Launch != nil {
			how = c.Launch.String()
		} else if c.URL != "" {
			how = settings.PublicURL(c.URL)
		}
		if slices.ContainsFunc(plan.Items, func(item forecast.Item) bool { return item.Config == c.Name }) {
			l.Quote(fmt.Sprintf("Config %s, %s: %s", c.Name, plain.Count(c.GPUs, "GPU"), how))
		}
	}
	for _, load := range loads {
		l.Say(Contract(l.run, load))
	}
	table := plain.Table{Header: []string{"config", "load", "trials", "requests", "tokens", "time"}}
	for _, item := range plan.Items {
		if each := plan.Each(item); item.Search {
			table.Add(item.Config, "search", strconv.Itoa(item.Times), "-", "-", "up to "+plain.Time(each.Time))
		} else {
			table.Add(item.Config, item.Name, strconv.Itoa(item.Times), strconv.Itoa(each.Requests),
				plain.Tokens(each.Tokens), plain.Time(each.Time))
		}
	}
	for _, check := range plan.Checks {
		table.Add(check.Config, "output check", "1", strconv.Itoa(check.Requests), plain.Tokens(check.Tokens), plain.Time(check.Time))
	}
	total := plan.Cost()
	l.Print("\n" + table.String() + "\n")
	for _, load := range lo.UniqBy(loads, func(load *result.Load) string { return load.Name }) {
		if load.Phase != nil && load.Phase.Acts() {
			l.Quote(fmt.Sprintf("The phase %s begins with: %s", load.Name, load.Phase.Action.Shown))
		}
	}
	if plan.Searched() > 0 {
		l.Say("Expected: " + l.searching(plan) + ". The requests and tokens depend on how much the servers can take.")
	} else {
		l.Say(fmt.Sprintf("Expected: %d requests, %s tokens and %s, plus the time that servers take to start and to answer.",
			total.Requests, plain.Tokens(total.Tokens), plain.Time(total.Time)))
	}
	l.sayGrowth(plan)
	l.sayStarts(configs, plan)
}

// searching words the budget of a plan's searches.
func (l *Live) searching(plan forecast.Plan) string {
	most, configs := plan.Cost().Time, plain.Count(plan.Searched(), "config")
	if l.run.Suite == result.TuneSuite {
		configs = "as many of " + configs + " as may be the best"
	}
	if limit := l.run.Settings.MaxDuration; limit > 0 && limit < most {
		return fmt.Sprintf("up to %s, the cap of SLOBENCH_MAX_DURATION, to search %s", plain.Time(limit), configs)
	}
	return fmt.Sprintf("up to %s to search %s", plain.Time(most), configs)
}

// Profile prints the shape of a trace's traffic.
func (l *Live) Profile(p workload.Profile) {
	if len(p.Intervals) > 1 {
		table := plain.Table{Header: []string{"from", "requests", "req/s", "mean in", "mean out", ""}}
		highest := slices.MaxFunc(p.Intervals, func(a, b workload.Interval) int { return cmp.Compare(a.Rate, b.Rate) }).Rate
		for _, i := range p.Intervals {
			const longestBar = 30
			from := i.From.Round(time.Second).String()
			if !i.Start.IsZero() {
				from += i.Start.Format(" (2006-01-02 15:04)")
			}
			table.Add(from, strconv.Itoa(i.Requests), plain.Figure(i.Rate), fmt.Sprintf("%.0f", i.Input), fmt.Sprintf("%.0f", i.Output),
				strings.Repeat("█", int(math.Round(longestBar*i.Rate/highest))))
		}
		l.Print("\n" + table.String() + "\n")
	}
	l.Say(fmt.Sprintf("The peak is %v.", p.Peak))
	lengths := fmt.Sprintf("Prompts have a median of %d tokens and a p95 of %d", p.Input.Median, p.Input.P95)
	if p.Output.P95 > 0 {
		lengths += fmt.Sprintf(", and replies %d and %d", p.Output.Median, p.Output.P95)
	}
	l.Say(lengths + ".")
	if p.Peak.Rate > 0 {
		l.Say(fmt.Sprintf("The burstiness of the peak is %.2f, where even arrivals have 0 and random ones 1.", p.Burstiness))
	}
}

// sayStarts says how often a plan starts a server, if more than once.
func (l *Live) sayStarts(configs []settings.Config, plan forecast.Plan) {
	plan.Items = slices.DeleteFunc(slices.Clone(plan.Items), func(item forecast.Item) bool {
		return !slices.ContainsFunc(configs, func(c settings.Config) bool { return c.Name == item.Config && c.URL == "" })
	})
	switch starts := plan.Starts(); {
	case starts <= 1:
	case plan.Items[0].Starts > 0 && plan.Stretch > 1:
		l.Say(fmt.Sprintf("It takes %d starts, and up to %.0f if the gate stays undecided.", starts, plan.Stretch*float64(starts)))
	case plan.Items[0].Search:
		l.Say(fmt.Sprintf("It takes up to %d starts.", starts))
	default:
		l.Say(fmt.Sprintf("It takes %d starts.", starts))
	}
}

// End prints the result of a run that is stored in dir.
func (l *Live) End(run *result.Run, dir string) {
	if cwd, err := os.Getwd(); err == nil {
		if rel, err := filepath.Rel(cwd, dir); err == nil && filepath.IsLocal(rel) {
			dir = rel
		}
	}
	if !l.Benchmark {
		l.Print("\n" + text.Document(Compose(verdict.Judge(run), Screen)) + plain.Line("Results: "+dir))
		return
	}
	d := Compose(verdict.Judge(run), Brief) // a benchmark's result lines are its table
	lines := []string{d.Answers[0].String()}
	for _, section := range d.Sections {
		lines = append(lines, section.Blocks[0].List...)
	}
	for _, line := range slices.Concat(lines, d.Answers[0].Caveats, d.Answers[0].Problems) {
		l.Say(line)
	}
	l.Quote("Results: " + dir)
}
