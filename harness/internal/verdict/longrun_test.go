package verdict_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

var openTerms = verdict.Terms{SLO: slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 20 * time.Second}}, PassRate: 0.95}, OpenLoop: true}

// offered returns n good requests at a rate, each of which edit may change.
func offered(n int, rate float64, edit func(*request)) []request {
	records := make([]request, n)
	for i := range records {
		r := &records[i]
		*r = record.New()
		r.Index, r.Status, r.Due = i, record.OK, record.Millis(1000*float64(i)/rate)
		r.TTFT, r.TPOT, r.OutputTokens, r.Events, r.Bursts = 100, 10, 11, 11, 11
		if edit != nil {
			edit(r)
		}
		r.E2E = r.TTFT + 10*r.TPOT
		r.End = r.E2E
	}
	return records
}

func tallied(terms verdict.Terms, records []request) *result.Summary {
	tally := verdict.NewTally(terms)
	for i := range records {
		tally.Add(&records[i])
	}
	return new(tally.Summary())
}

func unprovenKind(s *result.Summary) result.Kind {
	return cmp.Or(s.Tiers[0].Unproven, &result.Finding{}).Kind
}

// refusing fails the requests with some indices.
func refusing(which func(index int) bool) func(*request) {
	return func(r *request) {
		if which(r.Index) {
			r.Status = record.HTTPError
		}
	}
}

// queued sends random arrivals to a server that takes 100 ms for each, one at a time.
func queued(n int, rate float64, seed uint64) []request {
	random := rand.New(rand.NewPCG(seed, 0))
	var due, free record.Millis
	return offered(n, rate, func(r *request) {
		due += record.Millis(1000 * random.ExpFloat64() / rate)
		free = max(free, due) + 100
		r.Due, r.TTFT = due, free-due
	})
}

func TestOnlyAStableQueueShowsTheLongRun(t *testing.T) {
	for seed := range uint64(10) {
		stable := tallied(openTerms, queued(1000, 5, seed))
		assert.Equal(t, result.KeptUp, stable.Sustained, seed)
		assert.Nil(t, stable.Tiers[0].Unproven, seed)

		saturated := tallied(openTerms, queued(1000, 10.5, seed))
		require.Equal(t, 1000, saturated.Tiers[0].Passed, "the queue has not reached the limit")
		assert.NotEqual(t, result.KeptUp, saturated.Sustained, seed)
		assert.Equal(t, saturated.Sustained == result.TooShort, saturated.Tiers[0].Unproven != nil, seed)
	}
}

func TestALatencyThatDriftsIsNotSteady(t *testing.T) {
	s := tallied(openTerms, offered(200, 1, func(r *request) { r.TTFT = record.Millis(20 + r.Index) }))
	assert.Equal(t, result.TooShort, s.Sustained)
	assert.Equal(t, result.Drifting, unprovenKind(s))
}

func TestHowManyRequestsShowAPassRate(t *testing.T) {
	for _, row := range []struct {
		n, every int // one in so many misses
		feasible bool
		want     result.Kind
	}{
		{44, 1000, true, result.TooClose}, // 0.95 to this power is over a tenth
		{45, 1000, true, ""},
		{100, 33, true, result.TooClose},
		{1000, 33, true, ""},
		{100, 10, false, result.TooClose},
		{400, 10, false, ""},
		{20, 3, false, ""},
	} {
		s := tallied(openTerms, offered(row.n, 1, refusing(func(i int) bool { return (i+1)%row.every == 0 })))
		assert.Equal(t, row.feasible, s.Tiers[0].Feasible, row)
		assert.Equal(t, row.want, unprovenKind(s), row)
	}
}

func TestMissesInABurstAreWorthLess(t *testing.T) {
	apart := tallied(openTerms, offered(1000, 1, refusing(func(i int) bool { return i%25 == 0 && i < 800 })))
	burst := tallied(openTerms, offered(1000, 1, refusing(func(i int) bool { return i >= 500 && i < 532 })))
	assert.Equal(t, verdict.Trials{Missed: 32, Of: 1000}, verdict.TrialsOf(apart, 0))
	assert.Equal(t, verdict.Trials{Missed: 4, Of: 125}, verdict.TrialsOf(burst, 0))
	assert.Empty(t, unprovenKind(apart))
	assert.Equal(t, result.TooClose, unprovenKind(burst))
}

func TestEachClassOfAMixMustBeTested(t *testing.T) {
	terms := openTerms
	terms.Classes = []string{"common", "rare"}
	for sent, want := range []result.Kind{result.ClassUntested, result.ClassUntested, result.ClassUntested, ""} {
		s := tallied(terms, offered(100, 1, func(r *request) {
			r.Class = "common"
			if r.Index < sent {
				r.Class = "rare"
			}
		}))
		assert.Equal(t, want, unprovenKind(s), sent)
	}
}

func TestATraceIsSteadyIfItsQueueClears(t *testing.T) {
	terms := openTerms
	terms.Trace, terms.Whole, terms.Cycle = true, true, 100
	peaks := tallied(terms, offered(200, 10, func(r *request) { r.TTFT += record.Millis(40 * max(0, r.Index%100-50)) }))
	assert.Equal(t, result.KeptUp, peaks.Sustained)
	assert.Empty(t, unprovenKind(peaks))

	growing := func(r *request) { r.TTFT += record.Millis(40 * r.Index) }
	assert.Equal(t, result.Unsteady, unprovenKind(tallied(terms, offered(100, 10, growing))), "one cycle may just end in a peak")
	assert.Equal(t, result.FellBehind, tallied(terms, offered(200, 10, growing)).Sustained)

	near := offered(100, 1, refusing(func(i int) bool { return i%25 == 0 }))
	assert.Empty(t, unprovenKind(tallied(terms, near)), "it is all of the traffic")
	terms.Whole = false
	assert.Equal(t, result.TooClose, unprovenKind(tallied(terms, near)), "a probe's is a sample")
}

// swept has a config for each word, and a load for each letter at 1, 2, 3 and 4 requests a second. A load has Held or Missed.
// Or it had a fixed length, and held or missed too narrowly (h and m), or it grew and is still too Close to tell.
func swept(words ...string) *result.Run {
	run := &result.Run{}
	for i, word := range words {
		c := &result.Config{Name: string(rune('a' + i)), GPUs: 1}
		run.Configs = append(run.Configs, c)
		for j, letter := range word {
			rate, every := float64(j+1), map[rune]int{'H': 1000, 'M': 2, 'h': 25, 'm': 15, 'C': 25}[letter]
			l := &result.Load{Config: c.Name, Trial: 1, State: result.Completed}
			l.Spec = result.Spec{Name: fmt.Sprint("rate=", rate), SLO: openTerms.SLO, Shape: traffic.Shape{Rate: rate}}
			if letter == 'C' {
				l.Budget = time.Minute
			}
			l.Summary = tallied(openTerms, offered(100, rate, refusing(func(i int) bool { return (i+1)%every == 0 })))
			run.Loads = append(run.Loads, l)
		}
	}
	return run
}

func TestAWinnerRestsOnLoadsThatShowTheLongRun(t *testing.T) {
	for _, row := range []struct {
		a, b                string
		held, shown, failed float64 // of a, which leads
		contenders          []string
	}{
		{"HHMM", "HMMM", 2, 2, 3, []string{}},
		{"HhMM", "HMMM", 2, 1, 3, []string{"b"}},
		{"HHhM", "HMMM", 3, 2, 4, []string{}},
		{"HHMM", "HmMM", 2, 2, 3, []string{"b"}},
		{"HHCM", "HMMM", 2, 2, 4, []string{}},
		{"HHMM", "HCMM", 2, 2, 3, []string{"b"}},
		{"HHHM", "HCMM", 3, 3, 4, []string{}},
		{"HHHC", "HMMM", 3, 3, 0, []string{}},
	} {
		r := verdict.Rank(swept(row.a, row.b))
		a := r.Of("a", r.Tiers[0])
		assert.Equal(t, []float64{row.held, row.shown, row.failed}, []float64{a.Held, a.Shown, a.Failed}, row)
		assert.Equal(t, "a", r.Best[r.Tiers[0]].Config, row)
		assert.Equal(t, row.contenders, r.Best[r.Tiers[0]].Contenders, row)
		assert.Equal(t, [2]int{1, 1 + len(row.contenders)}, a.Range, row)
	}
}

func TestAConfigWhoseServerDiedHasNoRank(t *testing.T) {
	run := swept("HHHM", "HMMM")
	run.Configs[0].Error, run.Configs[0].Died = "it exited", true
	r := verdict.Rank(run)
	first, dead := r.Standings[r.Tiers[0]][0], r.Standings[r.Tiers[0]][1]
	assert.Equal(t, []any{"b", 1, [2]int{1, 1}}, []any{first.Config.Name, first.Place, first.Range})
	assert.Equal(t, []any{"a", 0, [2]int{}}, []any{dead.Config.Name, dead.Place, dead.Range})
}

func TestOnlyALongProbeGivesTheRateUnderAnotherSLO(t *testing.T) {
	run := &result.Run{Configs: []*result.Config{{Name: "a", GPUs: 1}}, Capacity: []result.Capacity{{Config: "a", Trial: 1}}}
	var records []request
	for _, p := range []struct {
		rate float64
		ttft record.Millis
		long bool
	}{{8, 900, false}, {6, 100, false}, {3, 900, false}, {4, 100, true}} {
		shape := traffic.Shape{Rate: p.rate, Budget: time.Nanosecond}
		l := &result.Load{Config: "a", Trial: 1, State: result.Completed, Summary: &result.Summary{Requests: 100}}
		l.Spec = result.Spec{Name: fmt.Sprint("rate=", p.rate), SLO: openTerms.SLO, Probe: true, Shape: shape}
		run.Loads = append(run.Loads, l)
		run.Capacity[0].Probes = append(run.Capacity[0].Probes, result.Probe{Rate: p.rate, Long: p.long})
		records = append(records, offered(100, p.rate, func(r *request) { r.Config, r.Load, r.Trial, r.TTFT = "a", l.Name, 1, p.ttft })...)
	}
	source := result.Source{Run: run, Records: func(yield func(*request, error) bool) {
		for i := range records {
			if !yield(&records[i], nil) {
				return
			}
		}
	}}
	under := func(limit time.Duration) []float64 {
		judged, err := verdict.Again(source, verdict.Change{Apply: func(s slo.SLO) slo.SLO { return s.Impose(slo.TTFT, slo.Limit{Base: limit}) }})
		require.NoError(t, err)
		return []float64{judged.Run.Capacity[0].Rate, judged.Run.Capacity[0].Upper}
	}
	assert.Equal(t, []float64{4, 0}, under(time.Second))
	assert.Equal(t, []float64{4, 8}, under(500*time.Millisecond), "the long probe outweighs the scout below it")
	assert.Equal(t, []float64{0, 3}, under(50*time.Millisecond))
}
