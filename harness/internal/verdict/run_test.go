package verdict_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// trial returns a required load at 1/s from a letter: Passed, Failed, Invalid, Skipped, or Unsustained.
func trial(config string, number int, letter rune) *result.Load {
	change := map[rune]func(*record.Request){
		'F': func(r *record.Request) { r.TPOT = 173 },
		'I': func(r *record.Request) { r.Wait, r.Lag = 950, 900 },
	}[letter]
	changed := 0
	if change != nil {
		changed = 20
	}
	l := &result.Load{Config: config, Trial: number, State: result.Completed, Summary: new(summarise(terms, 20, changed, change))}
	l.Name, l.Rate, l.SLO, l.Required, l.Summary.Sustained = "rate=1", 1, terms.SLO, true, result.KeptUp
	switch letter {
	case 'S':
		l.State, l.Reason, l.Summary = result.Skipped, "left out", nil
	case 'U':
		l.Summary.Sustained = result.FellBehind
	}
	return l
}

// runOf has a config for each word, with a trial for each letter. A word that ends in ! is a required config.
func runOf(words string) *result.Run {
	run := new(result.Run)
	for i, word := range strings.Fields(words) {
		name := "abc"[i : i+1]
		letters, required := strings.CutSuffix(word, "!")
		run.Settings.Configs = append(run.Settings.Configs, settings.Config{Name: name, Required: required})
		run.Configs = append(run.Configs, &result.Config{Name: name, GPUs: 1})
		for n, letter := range letters {
			run.Loads = append(run.Loads, trial(name, n+1, letter))
		}
	}
	return run
}

func TestTheVerdictOfARun(t *testing.T) {
	use := func(use result.Use) func(*result.Run) { return func(run *result.Run) { run.Loads[0].Use = use } }
	for _, row := range []struct {
		name, configs string
		change        func(*result.Run)
		want          result.Outcome
	}{
		{"one config", "P", nil, result.Passed},
		{"one trial of several missed", "PPFP", nil, result.Failed},
		{"not sustained", "U", nil, result.Failed},
		{"invalid", "I", nil, result.Undecided},
		{"left out", "S", nil, result.Undecided},
		{"optional", "F", func(run *result.Run) { run.Loads[0].Required = false }, result.Passed},
		{"left to the test", "F", use(result.Observed), result.Passed},
		{"a benchmark asserts no SLO", "F", use(result.Timed), result.Passed},
		{"but needs a valid trial", "I", use(result.Timed), result.Undecided},
		{"a loser is only ranked", "F P", nil, result.Passed},
		{"unless it is required", "F! P", nil, result.Failed},
		{"or they do not compete at rates", "F P", func(run *result.Run) { run.Loads[0].Rate = 0 }, result.Failed},
		{"or it died", "P P", func(run *result.Run) { run.Configs[0].Error = "exit 1" }, result.Failed},
		{"or it failed an assertion", "P P", func(run *result.Run) { run.Loads[0].Assertions = []string{"no JSON"} }, result.Failed},
		{"all lost", "F F", nil, result.Failed},
		{"one might have won", "F I", nil, result.Undecided},
		{"a config that was not run does not win", "F F", func(run *result.Run) { run.Loads = run.Loads[:1] }, result.Failed},
		{"all lost the second trial", "PF PF", nil, result.Failed},
		{"an undecided gate", "P", func(run *result.Run) { run.Gate = &result.Gate{Outcome: result.Undecided} }, result.Undecided},
		{"a search that found nothing", "P", func(run *result.Run) { run.Capacity = []result.Capacity{{Config: "a", Upper: 1}} }, result.Failed},
		{"a search out of time", "P", func(run *result.Run) {
			run.Capacity = []result.Capacity{{Config: "a", BudgetSpent: true}}
		}, result.Undecided},
	} {
		run := runOf(row.configs)
		if row.change != nil {
			row.change(run)
		}
		assert.Equal(t, row.want, verdict.Judge(run).Outcome, row.name)
	}
}

func TestPoolingDoesNotDependOnTheOrderOfTrials(t *testing.T) {
	for want, answers := range map[result.Sustain][]result.Sustain{
		result.KeptUp:     {result.KeptUp, result.KeptUp},
		result.TooShort:   {result.TooShort, result.KeptUp},
		result.FellBehind: {result.TooShort, result.FellBehind, result.KeptUp},
	} {
		trials := runOf(strings.Repeat("P", len(answers))).Loads
		for i, answer := range answers {
			trials[i].Summary.Sustained = answer
		}
		assert.Equal(t, want, verdict.Pool(trials).Summary.Sustained)
		slices.Reverse(trials)
		assert.Equal(t, want, verdict.Pool(trials).Summary.Sustained)
	}
	for letters, want := range map[string]result.Verdict{
		"PI": result.Doubtful, "IP": result.Doubtful, "SP": result.Feasible, "PS": result.Feasible, "PF": result.Infeasible, "SS": "skipped",
	} {
		assert.Equal(t, want, verdict.Pool(runOf(letters).Loads).Verdict(), letters)
	}
}
