package e2e_test

import (
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

var buildOwn = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "test", "-vet=off", "-c", "-o", filepath.Join(scratch, "own.test"), "./testdata/own").CombinedOutput()
})

// own prepares one of the users' suites in testdata/own.
func own(t *testing.T, test string, variables ...string) *job {
	t.Helper()
	out, err := buildOwn()
	require.NoError(t, err, "%s", out)
	return prepare(t, with(tiny, variables...), filepath.Join(scratch, "own.test"), "-test.v", "-test.run", "^Test"+test+"$")
}

func twoClasses(t *testing.T) string {
	return "SLOBENCH_WORKLOAD=" + writeFile(t, "mix.yaml", "[{name: a, slo: {ttft: 1m}}, {name: b, slo: {ttft: 2m}}]")
}

func TestUsersOwnSuites(t *testing.T) {
	t.Parallel()
	mix := twoClasses(t)
	for name, row := range map[string]struct {
		test      string
		variables []string
		status    int
		says      string
	}{
		"a limit that is met": {"Limit", []string{"GIVEN=1m"}, 0, "PASSED"},
		"and its meaning":     {"NamedGeneration", []string{"SLOBENCH_TTFT_SLO=", "SLOBENCH_TPOT_SLO="}, 0, "unstreamed"},
		"zero fields come from the settings": {
			"TwoWorkloadsAtOneRate", []string{"SLOBENCH_PREFIX_TOKENS=16"}, 0, "32 in / 3 out, 1 × 16 tokens of shared prefix",
		},
		"also in a mix":                  {"TwoWorkloadsAtOneRate", []string{mix}, 0, "50% a (32 in / 3 out) + 50% b (32 in / 3 out)"},
		"a stall within it":              {"StallLimit", []string{"GIVEN=1m"}, 0, "stall ≤ 60000 ms"},
		"a row's SLO needs no assertion": {"ARowsSLOHoldsWithoutAnAssertion", nil, 1, "FAILED: slobench own"},
		"every server must hold a row":   {"EveryServerMustHoldARow", nil, 1, "FAILED: slobench own (simulated)\nbad: rate=100: "},
		"no valid load is no pass": {
			"OnlyAnInvalidOptionalRow", []string{"SLOBENCH_DROP_FIELDS=ignore_eos,min_tokens"}, 1, "UNDECIDED: slobench own",
		},
		"prompts take a workload's length": {
			"Prompts", []string{"SLOBENCH_OUTPUT_TOKENS=", "SLOBENCH_WORKLOAD=" + writeFile(t, "w.yaml", "output_tokens: 7")}, 0, " / 7 out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, own(t, row.test, row.variables...).exits(row.status).text(), row.says)
		})
	}
}

func TestMistakesInUsersOwnSuites(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		test             string
		variables, names []string
	}{
		"limit that a name cannot keep":        {"NamedGeneration", nil, []string{"TTFT"}},
		"row that is forgotten":                {"OneRowIsForgotten", nil, []string{"b: skipped: "}},
		"row that is never sent":               {"ARowThatIsNeverSent", nil, []string{"concurrency=1: skipped: "}},
		"unknown action":                       {"UnknownServerAction", nil, []string{`"reboot"`}},
		"loads at once":                        {"LoadsAtOnce", nil, nil},
		"bad servers":                          {"BadServer", nil, []string{`1, "a"`, `2, "a"`, `3, "b"`}},
		"servers beside the configs of a plan": {"NothingSucceeds", []string{"SLOBENCH_PLAN=sim"}, []string{"sim"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertMessage(t, name, own(t, row.test, row.variables...).exits(1).logged(), row.names...)
		})
	}
}

func TestWhatUsersOwnSuitesFind(t *testing.T) {
	t.Parallel()
	for name, check := range map[string]func(*testing.T){
		"a test's limit holds for every class": func(t *testing.T) {
			own(t, "Limit", "GIVEN=1us", "SLOBENCH_TTFT_SLO=", twoClasses(t)).exits(1).tellsNoneMet("own", "concurrency=1")
		},
		"a name keeps the limits that it can test": func(t *testing.T) {
			j := own(t, "NamedGeneration", "SLOBENCH_TTFT_SLO=", "SLOBENCH_TPOT_SLO=", "SLOBENCH_E2E_SLO=1us").exits(1)
			assert.Positive(t, j.judged("generation").Loads[0].Summary.Misses.E2E.Count)
			j.tells("generation", "missed_slo")
		},
		"a panic is no pass": func(t *testing.T) {
			j := own(t, "Panic").exits(2)
			detail := j.finding("own", "test_failed").Detail
			assertMessage(t, "panic", detail)
			assert.Positive(t, j.told("FAILED: "+detail), j.text())
		},
		"unlike rows are no ladder": func(t *testing.T) {
			last := own(t, "UnlikeRows").exits(0).run("own").Loads[2]
			assert.Equal(t, []string{"rate=400", "feasible"}, []string{last.Load, last.Summary.Verdict})
		},
		"a limit can be switched off": func(t *testing.T) {
			assert.Contains(t, own(t, "LimitOff", "SLOBENCH_TPOT_SLO=1us").exits(0).text(), " TTFT ≤ 5m0s ")
		},
		"a stall over its limit": func(t *testing.T) {
			j := own(t, "StallLimit", "GIVEN=1ms").exits(1)
			assert.Positive(t, j.judged("own").Loads[0].Summary.Misses.Stall.Count)
			assert.Contains(t, j.tells("own", "missed_slo").Text, "stall")
		},
		"what was not measured is not low": func(t *testing.T) {
			own(t, "NothingSucceeds", "SLOBENCH_WARMUP=0").exits(0).tellsFailures("own", "wrong_length", 4)
		},
		"a comparison returns its changes": func(t *testing.T) {
			j := own(t, "Changes", "SLOBENCH_THRESHOLDS=100000%,slo-pass=off,"+noTPOT).exits(0)
			gate := parseJSON[struct {
				Gate struct{ Outcome, Reason string }
			}](t, j.file("own", "run.json")).Gate
			assert.Equal(t, "passed", gate.Outcome)
			assert.Positive(t, j.told(gate.Reason), j.text())
		},
		"a test's servers replace SLOBENCH_URL": func(t *testing.T) {
			j := own(t, "NothingSucceeds", "SLOBENCH_WARMUP=0", "SLOBENCH_URL=http://127.0.0.1:1").exits(0)
			assert.Equal(t, "SLOBENCH_URL", j.tells("own", "unused_setting").Name)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t)
		})
	}
}

func TestARowsPromptsAndBodyAreSentAndNotStored(t *testing.T) {
	t.Parallel()
	j := own(t, "WhatARowCanGive", "SLOBENCH_OUTPUT_TOKENS=").exits(0)
	assert.Equal(t, "/v1/chat/completions", j.answered("own").Route)
	assert.Contains(t, j.text(), " /v1/completions", "each row takes the route that suits it")
	written := j.everythingWritten()
	assert.NotContains(t, written, "private words")
	assert.NotContains(t, written, "sk-of-the-test")
}

func TestUnlikeLoadsAreNotTrials(t *testing.T) {
	t.Parallel()
	var loads []string
	for _, l := range own(t, "TwoWorkloadsAtOneRate").exits(0).run("own").Loads {
		loads = append(loads, l.Load+strings.Repeat("'", l.Trial))
	}
	assert.Equal(t, []string{"rate=100'", "rate=100/variant=2'", "rate=100''"}, loads)
}

func TestResumingSendsAChangedLoadAgain(t *testing.T) {
	t.Parallel()
	for _, test := range []string{"Limit", "SearchLimit"} {
		t.Run(test, func(t *testing.T) {
			t.Parallel()
			first := own(t, test, "GIVEN=1m")
			require.NoError(t, first.Start())
			_ = first.Wait() // on a busy machine, a short search may end undecided
			records := first.file("own", "requests.jsonl")
			resume := func(limit string) *job {
				j := own(t, test, "GIVEN="+limit, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+first.out)
				j.out = first.out
				return j
			}
			assert.Equal(t, records, resume("1m").exits(first.ProcessState.ExitCode()).file("own", "requests.jsonl"), "nothing is sent")

			changed := resume("1us").exits(1)
			changed.tells("own", "resent")
			assert.Equal(t, records, changed.file("own", "discarded.jsonl"))
			assert.Contains(t, changed.file("own", "summary.md"), "TTFT ≤ 1us")
			assert.NotContains(t, changed.file("own", "summary.md"), "TTFT ≤ 1m")
		})
	}
}

func TestAUsersFailedAssertionIsInTheSummaryAndTheReport(t *testing.T) {
	t.Parallel()
	j := own(t, "Assertions").exits(1)
	assert.Equal(t, "failed", j.run("own").Status)
	summary, page := j.file("own", "summary.md"), j.file("own", "report.html")
	assert.Equal(t, []storedProblem{{"assertion_failed", "a", "quoted"}, {"assertion_failed", "b", "plain"}}, j.run("own").Problems)
	problems := j.judged("own").Problems
	quoted, plain := problems[0], problems[1]
	assert.Regexp(t, `^p99 <b>TTFT</b>: "\S+" is not less than "1µs" \(own_test.go:\d+\)$`, quoted.Detail)
	assert.Contains(t, plain.Detail, "TestAssertions/b/plain")
	inMarkdown := strings.NewReplacer("<", "&lt;", ">", "&gt;", "_", `\_`).Replace
	assert.Contains(t, summary, "\nFAILED: "+inMarkdown(quoted.Text)+" (simulated).")
	assert.Contains(t, summary, "- "+plain.Text+"\n")
	for _, f := range problems {
		assert.Equal(t, 1, strings.Count(summary, inMarkdown(f.Detail)))
	}
	assert.Contains(t, page, html.EscapeString(quoted.Text))
	assert.NotContains(t, summary+page, root(t))
	assert.Contains(t, slobench(t, nil, "rank", j.out, "--ttft-slo", "none").exits(0).text(), "FAILED", "a looser SLO mends no assertion")
}

func TestATestsOwnFailureOutlastsANarrowerResume(t *testing.T) {
	t.Parallel()
	for _, test := range []string{"RequiredAfterAll", "AssertedAfterwards"} {
		t.Run(test, func(t *testing.T) {
			t.Parallel()
			out := own(t, test).exits(1).out
			for range 2 {
				narrower := own(t, test, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+out)
				narrower.Args[len(narrower.Args)-1] += "/a"
				narrower.out = out
				assert.Equal(t, "failed", narrower.exits(1).run("own").Status)
			}
		})
	}
}

func TestATestsOwnFailureOutlastsALooserSLO(t *testing.T) {
	t.Parallel()
	j := own(t, "OwnFailureBesideAMiss").exits(1)
	text := slobench(t, nil, "rank", j.out, "--tpot-slo", "1m").exits(0).text()
	assert.Regexp(t, `(?s)^FAILED: `+regexp.QuoteMeta(j.finding("own", "test_failed").Detail)+`.*\nFAILED: slobench own \(simulated\)`, text)
}

func TestAStallWithNoLimitIsStatedBesideTheVerdict(t *testing.T) {
	t.Parallel()
	j := own(t, "StallLimit", "GIVEN=0s").exits(0)
	stalled := j.judged("own").Loads[0].Summary.Stalled
	assert.Positive(t, stalled)
	assert.Regexp(t, fmt.Sprintf(`\b%d .*SLOBENCH_STALL_SLO.*\nPASSED: slobench own \(simulated\)(, with an outage .*)?\n`, stalled), j.text())
	assert.Contains(t, j.file("own", "report.html"), "SLOBENCH_STALL_SLO")
	assert.Contains(t, j.file("own", "bench.txt"), " stall-p95-sec")
}

func TestLiveTheManualsOwnSuiteInAnotherModule(t *testing.T) {
	t.Parallel()
	livetest.Program(t, "llama-server")
	blocks := codeBlocks(t, filepath.Join(root(t), "docs", "own-suite.md"), "go")
	require.Len(t, blocks, 1)
	assert.Less(t, strings.Count(blocks[0], "\n"), 50)
	model := read(t, livetest.Model(t, fixtures.Model{}))
	run := func(status int, changes ...string) *job {
		j := goTest(t, loose, ".")
		j.Dir = otherModule(t, strings.NewReplacer(changes...).Replace(blocks[0]))
		require.NoError(t, os.WriteFile(filepath.Join(j.Dir, "model.gguf"), []byte(model), 0o600))
		return j.exits(status)
	}

	passed := run(0)
	assert.Len(t, passed.requests("chat"), 2*3*8)
	for _, name := range []string{"slots=1/prompts", "slots=1/lengths", "slots=1/json", "slots=4/prompts", "slots=4/lengths", "slots=4/json"} {
		assert.Contains(t, passed.file("chat", "report.html"), name)
	}

	failed := run(1, "30*time.Second", "time.Microsecond", "20*time.Second", "time.Nanosecond", "Body: yesOrNo", `Body: "{}"`)
	summary, details := strings.ReplaceAll(failed.file("chat", "summary.md"), `\`, ""), map[string]string{}
	for _, f := range failed.judged("chat").Problems {
		if f.Kind == "assertion_failed" {
			details[f.Config+"/"+f.Load] += f.Detail + "\n"
			opening, _, _ := strings.Cut(f.Text, f.Detail)
			assert.Contains(t, summary, opening+f.Detail[:min(8, len(f.Detail))])
		}
	}
	for _, config := range []string{"slots=1", "slots=4"} {
		assert.Regexp(t, "(?m)^p99 TTFT", details[config+"/prompts"])
		assert.Regexp(t, "(?m)^the longest stall", details[config+"/lengths"])
		assert.Regexp(t, "(?m)^reply 0 is not valid", details[config+"/json"])
		assert.NotRegexp(t, "(?m)^reply", details[config+"/prompts"])
	}
}
