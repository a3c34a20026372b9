package surface

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/markdown"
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
				want.Place, want.Shown = 1, want.Held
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
	for _, rank := range s.Ranking.Standings[tier40] {
		got = append(got, fmt.Sprintf("%s %v %v", rank.Config.Name, rank.Range, rank.Score()))
	}
	assert.Equal(t, []string{"small [1 1] 0.4", "c10 [2 5] 0.2", "c9 [2 5] 0.2", "big [2 5] 0.175", "bad [2 5] 0", "dead [0 0] 0"}, got)
}

func TestTheBestOfTwo(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ a, b, best, contenders string }{
		{"PPF", "PFF", "a", ""},
		{"PTF", "PFF", "a", "b"},
		{"PPT", "PFF", "a", ""},
		{"PPP", "PPP", "a", "b"},
		{"PPF", "PIF", "a", "b"},
		{"PPF", "PPI", "a", "b"},
		{"PUF", "PFF", "a", "b"},
		{"PPF", "PUU", "a", ""},
		{"FPF", "PFF", "a", ""},
		{"PPF", "SSS", "a", ""},
		{"UFF", "FFF", "", ""},
		{"FFF", "III", "", "b"},
		{"III", "", "", "a"},
	} {
		best := sweep(t, []float64{1, 2, 3}, ladder{"b", 1, row.b}, ladder{"a", 1, row.a}).Ranking.Best[tier40]
		assert.Equal(t, []string{row.best, row.contenders}, []string{best.Config, strings.Join(best.Contenders, " ")}, row)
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
	assert.Equal(t, []result.Finding{{Kind: result.OtherDoubt}}, warnings(s))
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
		feed(e.add(load{Rate: 1, Status: "completed", Sustained: result.KeptUp}), 64, 1, func(r *record.Request) { r.TTFT++ })
		judge(t, s)
		if want == "" {
			assert.Empty(t, warnings(s), params)
		} else {
			assert.Contains(t, warnings(s), result.Finding{Kind: result.IdleLimit, Count: 64, Name: want})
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
	assert.True(t, s.Run.Simulated)

	f, err := Compare(s, s)
	require.NoError(t, err)
	_, err = Compare(s, sweep(t, []float64{1, 2}))
	require.Error(t, err)
	for _, text := range []string{printed(s), f.String(), err.Error()} {
		assert.Contains(t, text, `a\u001b[2J |"}<script>\u202e%s`)
		assert.False(t, strings.ContainsAny(text, "\x1b\u202e"), text)
	}
	assert.NotContains(t, markdown.Document(report.Compose(verdict.Judge(s.Run), report.Full)), "<script>")
}
