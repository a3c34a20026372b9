package surface

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestRankOfOneConfig(t *testing.T) {
	t.Parallel()
	for loads, want := range map[string]verdict.Standing{
		"PPFF": {Rate: new(2.0), Held: 2, Failed: 3},
		"PPPP": {Rate: new(4.0), Held: 4, UpperCensored: true},
		"FFSS": {LowerCensored: true, Failed: 1},
		"FFIS": {LowerCensored: true, Failed: 1},
		"PFPF": {Rate: new(3.0), Held: 3, Failed: 4, NonMonotone: true, MissedBelow: []float64{2}},
		"PUFF": {Rate: new(2.0), Held: 1, Failed: 2, NotSustained: true, FellBehind: 2},
		"PUTT": {Rate: new(4.0), Held: 1, Failed: 2, UpperCensored: true, NotSustained: true, FellBehind: 2},
		"PUPF": {Rate: new(3.0), Held: 3, Failed: 4},
		"UFFF": {Rate: new(1.0), Failed: 1, NotSustained: true, FellBehind: 1},
		"PFFS": {Rate: new(1.0), Held: 1, Failed: 2},
		"PIPF": {Rate: new(3.0), Held: 3, Failed: 4},
		"PPPI": {Rate: new(3.0), Held: 3, Bound: true, Gap: verdict.Gap{Rate: 4, Verdict: result.Doubtful}},
		"PFIF": {Rate: new(1.0), Held: 1, Bound: true, Gap: verdict.Gap{Rate: 3, Verdict: result.Doubtful, Missed: 2}},
		"PPSS": {Rate: new(2.0), Held: 2, Bound: true, Gap: verdict.Gap{Rate: 3, Verdict: "skipped"}},
		"P---": {Rate: new(1.0), Held: 1, Bound: true, Gap: verdict.Gap{Rate: 2, Verdict: result.NotRun}},
		"IFFF": {LowerCensored: true, Bound: true, Gap: verdict.Gap{Rate: 1, Verdict: result.Doubtful}},
		"----": {LowerCensored: true, Bound: true, Gap: verdict.Gap{Rate: 1, Verdict: result.NotRun}},
	} {
		t.Run(loads, func(t *testing.T) {
			t.Parallel()
			got := reread(t, sweep(t, []float64{1, 2, 3, 4}, ladder{"a", 2, loads})).Ranking.Standings[tier40][0]
			want.Config = got.Config
			if want.Rate != nil {
				want.RatePerGPU = new(*want.Rate / 2)
			}
			if want.Held > 0 {
				want.Place = 1
			}
			if loads != "----" {
				want.Range = [2]int{1, 1}
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestOrderIsPerGPUThenByName(t *testing.T) {
	t.Parallel()
	s := sweep(t, []float64{0.4, 0.8, 1.2, 1.4, 2},
		ladder{"dead", 1, ""}, ladder{"big", 8, "PPPPF"}, ladder{"c9", 4, "PPFFF"}, ladder{"c10", 6, "PPPFF"},
		ladder{"small", 1, "PFFFF"}, ladder{"bad", 1, "FFFFF"})
	var got []string
	for _, row := range report.RankTable(s.Ranking, tier40).Rows {
		got = append(got, strings.Join(row[:5], " "))
	}
	assert.Equal(t, []string{
		"1 small 1 0.4 0.4 to 0.8", "2-5 c10 6 1.2 0.2 to 0.23333", "2-5 c9 4 0.8 0.2 to 0.3", "2-5 big 8 1.4 0.175 to 0.25",
		"- bad 1 - below 0.4", "- dead 1 - unknown",
	}, got)
}

func TestHeadlineAndOverview(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ a, b, headline, cell string }{
		{"PPF", "PFF", "a is best with 2/s per GPU.", "2 to 3 (#1)"},
		{"PTF", "PFF", "a is best with 2/s per GPU, if it can sustain that.", "2 to 3 (#1)"},
		{"PPP", "PPP", "no winner is shown: a held at least 3/s per GPU, but b may hold more.", "at least 3 (#1-2)"},
		{"PPF", "PIF", "no winner is shown: a held 2/s per GPU, but b may hold more.", "2 to 3 (#1-2)"},
		{"PPF", "PPI", "no winner is shown: a held 2/s per GPU, but b may hold more.", "2 to 3 (#1-2)"},
		{"PUF", "PFF", "no winner is shown: a held 1/s per GPU, but b may hold more.", "1 to 2 (#1-2)"},
		{"PPF", "PUU", "a is best with 2/s per GPU.", "2 to 3 (#1)"},
		{"FPF", "PFF", "a is best with 2/s per GPU; a lower rate failed on a.", "2 to 3 (#1) non-monotone"},
		{"PPF", "SSS", "a is best of those measured, with 2/s per GPU; b completed no load.", "2 to 3 (#1)"},
		{"UFF", "FFF", "no config passed at any rate; the rates that met the SLO were not sustained.", "below 1"},
		{"FFF", "III", "no config passed, but nothing is known of b.", "below 1"},
		{"III", "", "nothing is known, because too few loads were valid; b completed no load.", "unknown"},
	} {
		s := sweep(t, []float64{1, 2, 3}, ladder{"b", 1, row.b}, ladder{"a", 1, row.a})
		assert.Equal(t, "TPOT 40 ms: "+row.headline, report.Headline(s.Ranking, tier40))
		assert.Equal(t, []string{"a", "1", row.cell}, report.Overview(s.Ranking).Rows[0])
	}
}

func TestTheFileKeepsItsOrderAndSaysWhatIsShown(t *testing.T) {
	t.Parallel()
	text := written(t, reread(t, sweep(t, []float64{1, 2, 3}, ladder{"a", 1, "PPF"}, ladder{"b", 1, "PUU"}, ladder{"c", 2, "PPP"})))
	assert.Equal(t, 1, strings.Count(text, `"best":`))
	file := parseObject(t, []byte(text))
	var got []string
	for _, entry := range file["rankings"].(object)["tpot_40ms"].([]any) {
		e := entry.(object)
		got = append(got, fmt.Sprintln(e["config"].(object)["name"],
			e["maximum_tested_feasible_request_rate"], e["held_request_rate"], e["rank_range"]))
	}
	assert.Equal(t, []string{"b 3 1 [2 3]\n", "a 2 2 [1 2]\n", "c 3 3 [1 3]\n"}, got)
	assert.Equal(t, object{
		"config": "a", "rate": 2.0, "rate_per_gpu": 2.0, "contenders": []any{"c"},
		"command": "SLOBENCH_INPUT_TOKENS=2048 SLOBENCH_OUTPUT_TOKENS=128 SLOBENCH_PLAN=plan.yaml " +
			"SLOBENCH_TTFT_SLO=1s+125us/token SLOBENCH_TPOT_SLO=40ms slobench run 'Capacity/^(a|c)$'",
	}, file["best"].(object)["tpot_40ms"])
}

func TestAnInvalidLoadNeitherPassesNorFails(t *testing.T) {
	t.Parallel()
	s := sweep(t, []float64{1}, ladder{"a", 1, "I"})
	assert.Contains(t, written(t, s), `"tpot_40ms":{"passed":64,"pass_rate":1,"feasible":null}`)
	assert.Equal(t, []string{"a at 1/s was invalid, so it neither passes nor fails: no reason was stored"}, warnings(s))
	assert.False(t, s.Run.Decided())
}

func TestWarnsOfLimitsThatNoLoadReaches(t *testing.T) {
	t.Parallel()
	for params, want := range map[string]string{
		`{"np":63}`:              "",
		`{"mbt":8192}`:           "",
		`{"np":64}`:              "np=64",
		`{"max-num-seqs":"256"}`: "max-num-seqs=256",
	} {
		s := sweep(t, []float64{1}, ladder{"a", 1, "P"})
		e := s.add("b", 1, json.RawMessage(params))
		feed(e.add(load{Rate: 1, Status: "completed", Sustained: result.KeptUp}), 64, 1, slow)
		judge(t, s)
		if want == "" {
			assert.Empty(t, warnings(s), params)
		} else {
			assert.Contains(t, fmt.Sprint(warnings(s)), "Loads of 64 requests never exceed "+want)
		}
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b[2J\n|\"}<script>\u202e%s"
	s := sweep(t, []float64{1, 2}, ladder{hostile, 1, "PI"}, ladder{hostile + "2", 1, "PI"})
	s.Contract.Workload, s.entries[0].Error, s.entries[0].Loads[1].Reason = hostile, hostile, hostile
	s.Contract.Simulated = true
	s.entries[1].Loads[1].Status = hostile
	second := s.entries[0].Loads[1]
	second.Requests = append(second.Requests, compact(&record.Request{Index: 64, Status: hostile, Class: hostile}))
	s = reread(t, s)
	assert.Equal(t, hostile, s.entries[0].Config.Name)
	assert.True(t, strings.HasPrefix(printed(s), "Load: simulated"))

	f, err := Compare(s, s)
	require.NoError(t, err)
	_, err = Compare(s, sweep(t, []float64{1, 2}))
	require.Error(t, err)
	for _, text := range []string{printed(s), report.Overview(s.Ranking).String(), f.String(), err.Error()} {
		assert.Contains(t, text, `a\u001b[2J |"}<script>\u202e%s`)
		assert.False(t, strings.ContainsAny(text, "\x1b\u202e"), text)
	}
	assert.NotContains(t, report.RankTable(s.Ranking, tier40).Markdown(), "<script>")
}
