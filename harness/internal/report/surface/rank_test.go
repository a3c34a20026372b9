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
		"PPFF": {Rate: new(2.0), Words: "passed 2/s, failed 3/s"},
		"PPPP": {Rate: new(4.0), UpperCensored: true, Words: "at least 4/s: the top rate passed"},
		"FFSS": {LowerCensored: true, Words: "below 1/s: no rate passed"},
		"FFIS": {LowerCensored: true, Words: "below 1/s: no rate passed"},
		"PFPF": {Rate: new(3.0), NonMonotone: true, Words: "passed 3/s, failed 4/s; non-monotone: 2/s failed"},
		"PUFF": {Rate: new(2.0), NotSustained: true, Words: "passed 2/s, failed 3/s; 2/s was feasible but not sustained"},
		"PFFS": {Rate: new(1.0), Words: "passed 1/s, failed 2/s"},
		"PIPF": {Rate: new(3.0), Words: "passed 3/s, failed 4/s"},
		"PPPI": {Rate: new(3.0), Bound: true, Words: "at least 3/s: 4/s was invalid"},
		"PFIF": {Rate: new(1.0), Bound: true, Words: "at least 1/s: 2/s failed, but 3/s was invalid"},
		"PPSS": {Rate: new(2.0), Bound: true, Words: "at least 2/s: 3/s was skipped"},
		"P---": {Rate: new(1.0), Bound: true, Words: "at least 1/s: 2/s was not run"},
		"IFFF": {LowerCensored: true, Bound: true, Words: "unknown: 1/s was invalid"},
		"----": {LowerCensored: true, Bound: true, Words: "unknown: 1/s was not run"},
	} {
		t.Run(loads, func(t *testing.T) {
			t.Parallel()
			got := reread(t, sweep(t, []float64{1, 2, 3, 4}, ladder{"a", 2, loads})).Ranking.Standings[tier40][0]
			if want.Config = got.Config; want.Rate != nil {
				want.Place, want.RatePerGPU = 1, new(*want.Rate/2)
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
		"1 small 1 0.4 0.4", "2= c10 6 1.2 0.2", "2= c9 4 0.8 0.2", "4 big 8 1.4 0.175", "- bad 1 - -", "- dead 1 - -",
	}, got)
}

func TestHeadlineAndOverview(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ a, b, headline, cell string }{
		{"PPF", "PFF", "a is best with 2/s per GPU.", "2 (#1)"},
		{"PPP", "PPP", "2 configs tie for best with at least 3/s per GPU.", "at least 3 (#1=)"},
		{"PPF", "PIF", "a is best with 2/s per GPU; no limit was found for b, which may be better.", "2 (#1)"},
		{"PPF", "PPI", "2 configs tie for best with 2/s per GPU; no limit was found for b, which may be better.", "2 (#1=)"},
		{"PUF", "PFF", "a is best with 2/s per GPU, on a load that was not sustained.", "2 (#1) not sustained"},
		{"FPF", "PFF", "a is best with 2/s per GPU, though a lower rate failed.", "2 (#1) non-monotone"},
		{"FFF", "III", "no config passed, but nothing is known of b.", "below 1"},
		{"III", "", "nothing is known, for want of valid loads.", "unknown"},
	} {
		s := sweep(t, []float64{1, 2, 3}, ladder{"b", 1, row.b}, ladder{"a", 1, row.a})
		assert.Equal(t, "TPOT 40 ms: "+row.headline, report.Headline(s.Ranking, tier40))
		assert.Equal(t, []string{"a", "1", row.cell}, report.Overview(s.Ranking).Rows[0])
	}
}

func TestAnInvalidLoadNeitherPassesNorFails(t *testing.T) {
	t.Parallel()
	s := sweep(t, []float64{1}, ladder{"a", 1, "I"})
	assert.Contains(t, written(t, s), `"tpot_40ms":{"passed":64,"pass_rate":1,"feasible":null}`)
	assert.Equal(t, []string{"a at 1/s was invalid, so it neither passes nor fails."}, warnings(s))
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
		feed(e.add(load{Rate: 1, Status: "completed", Sustained: result.Held}), 64, 1, slow)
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
	s.entries[0].Loads[1].Requests = append(s.entries[0].Loads[1].Requests, compact(&record.Request{Index: 64, Status: hostile, Class: hostile}))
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
