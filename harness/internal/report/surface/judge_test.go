package surface

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
)

const tier40 = slo.Tier(40 * time.Millisecond)

// contract has a TTFT limit of 1256 ms.
func contract(rates ...float64) Contract {
	limits := slo.Limits{slo.TTFT: {Base: time.Second, PerToken: 125 * time.Microsecond}, slo.TPOT: {Base: time.Duration(tier40)}}
	return Contract{InputTokens: 2048, OutputTokens: 128, Rates: rates, Requests: 64, SLO: slo.SLO{Limits: limits, PassRate: 0.95}}
}

// feed adds n passing requests, last first, after change has spoilt the first bad of them.
func feed(l *load, n, bad int, change func(*record.Request)) {
	for i := n - 1; i >= 0; i-- {
		r := record.New()
		r.Index, r.Status, r.TTFT, r.TPOT, r.E2E, r.AskedInput, r.TTFTLimit = i, record.OK, 100, 20, 2640, 2048, 1256
		r.Due = record.Absent // the arrivals are even
		if i < bad {
			change(&r)
		}
		if !r.Warmup {
			l.Requests = append(l.Requests, compact(&r))
		}
	}
}

func (s *Surface) add(name string, gpus float64, params json.RawMessage) *entry {
	s.entries = append(s.entries, &entry{Config: config{&result.Config{Name: name, GPUs: gpus, Params: params}}})
	return s.entries[len(s.entries)-1]
}

func (e *entry) add(l load) *load {
	e.Loads = append(e.Loads, &l)
	return &l
}

// judge treats s as a file that has just been read.
func judge(t testing.TB, s *Surface) {
	t.Helper()
	require.NoError(t, s.makeRun())
	require.NoError(t, s.Judge(verdict.Change{}))
}

// warnings returns the notes and caveats of a judgement of s, and the doubts about its loads.
func warnings(s *Surface) []result.Finding {
	j := verdict.Judge(s.Run)
	all := slices.Concat(j.Notes, j.Caveats)
	for _, l := range s.Run.Loads {
		all = append(all, l.Summary.Doubts()...)
	}
	return all
}

// printed is what slobench rank says of s.
func printed(s *Surface) string {
	return text.Document(report.Compose(verdict.Judge(s.Run), report.Review))
}

func slow(r *record.Request) { r.TPOT = 50 }

// ladder is a config with a letter per rate: Passed, Failed, Invalid, Skipped,
// Unsustained but feasible, Too short to tell, or - for no load.
type ladder struct {
	name  string
	gpus  float64
	loads string
}

func sweep(t *testing.T, rates []float64, ladders ...ladder) *Surface {
	t.Helper()
	s := &Surface{Contract: contract(rates...)}
	for _, l := range ladders {
		e := s.add(l.name, l.gpus, nil)
		for i, letter := range l.loads {
			if letter == '-' {
				continue
			}
			added := e.add(load{Rate: rates[i], Status: "completed", Sustained: result.KeptUp, TraceHash: plain.Number(rates[i])})
			bad := 0
			switch letter {
			case 'S':
				added.Status = "skipped"
				continue
			case 'F':
				bad = 64
			case 'I':
				added.Status = "invalid"
			case 'T':
				added.Sustained = result.TooShort
			case 'U':
				added.Sustained = result.FellBehind
			}
			feed(added, 64, bad, slow)
		}
	}
	judge(t, s)
	return s
}

func oneLoad(t *testing.T, c Contract, n, bad int, change func(*record.Request)) *Surface {
	t.Helper()
	s := &Surface{Contract: c}
	e := s.add("a", 1, json.RawMessage(`{"np":4}`))
	feed(e.add(load{Rate: 1, Status: "completed"}), n, bad, change)
	judge(t, s)
	return s
}

func written(t *testing.T, s *Surface) string {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, s.Write(&b))
	return b.String()
}

func reread(t *testing.T, s *Surface) *Surface {
	t.Helper()
	again, err := decode([]byte(written(t, s)))
	require.NoError(t, err)
	return again
}

func onlyVerdict(s *Surface) tier { return s.entries[0].Loads[0].SLOs[s.Ranking.Tiers[0].Key()] }

func looseTPOT(terms slo.SLO) slo.SLO { return terms.Impose(slo.TPOT, slo.Limit{Base: time.Second}) }

func TestVerdictsHoldThroughAFile(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name     string
		n, bad   int
		change   func(*record.Request)
		passed   int
		feasible bool
	}{
		{"61 of 64", 64, 3, slow, 61, true},
		{"60 of 64", 64, 4, slow, 60, false},
		{"on the limits", 64, 64, func(r *record.Request) { r.TTFT, r.TPOT = 1256, 40 }, 64, true},
		{"TTFT miss", 64, 4, func(r *record.Request) { r.TTFT = 1256.001 }, 60, false},
		{"the wait counts", 64, 4, func(r *record.Request) { r.Wait = 1200 }, 60, false},
		{"own TTFT limit", 64, 4, func(r *record.Request) { r.TTFTLimit = 99 }, 60, false},
		{"the contract's TTFT limit", 64, 4, func(r *record.Request) { r.TTFT, r.TTFTLimit = 1300, record.Absent }, 60, false},
		{"fast but failed", 64, 4, func(r *record.Request) { r.Status = record.CutStream }, 60, false},
		{"one token", 64, 64, func(r *record.Request) { r.TPOT = record.Absent }, 64, true},
		{"a class's TPOT", 64, 4, func(r *record.Request) { r.Class = "typing" }, 60, false},
		{"a class's E2E", 64, 4, func(r *record.Request) { r.Class = "hurried" }, 60, false},
		{"a request short", 63, 0, nil, 63, false},
		{"warm-up does not fill in", 64, 1, func(r *record.Request) { r.Warmup = true }, 63, false},
		{"no requests", 0, 0, nil, 0, false},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			c := contract(1)
			if row.name == "one token" {
				c.OutputTokens = 1
			}
			c.SLO.Classes = []slo.Class{
				{Name: "typing", Limits: slo.Limits{slo.TPOT: {Base: 10 * time.Millisecond}}},
				{Name: "hurried", Limits: slo.Limits{slo.E2E: {Base: time.Second}}},
			}
			s := oneLoad(t, c, row.n, row.bad, row.change)
			want := tier{Passed: row.passed, PassRate: float64(row.passed) / 64, Feasible: &row.feasible}
			assert.Equal(t, want, onlyVerdict(s))
			assert.Equal(t, want, onlyVerdict(reread(t, s)))
		})
	}
}

func TestATPOTLimitThatWasNotTestedDoesNotPass(t *testing.T) {
	t.Parallel()
	oneToken := func(r *record.Request) { r.TPOT = record.Absent }
	assert.Equal(t, new(true), onlyVerdict(oneLoad(t, contract(1), 64, 32, oneToken)).Feasible, "half of the replies test it")

	s := oneLoad(t, contract(1), 64, 33, oneToken)
	for _, s := range []*Surface{s, reread(t, s)} {
		assert.Nil(t, onlyVerdict(s).Feasible)
		assert.Contains(t, wording.Clauses(warnings(s)), wording.Clause(result.Finding{Kind: result.SingleEvent, Count: 33, Name: "TPOT"}))
	}

	unlimited := contract(1)
	unlimited.SLO.Limits[slo.TPOT] = slo.Limit{}
	s = reread(t, oneLoad(t, unlimited, 64, 64, oneToken))
	assert.Equal(t, new(true), onlyVerdict(s).Feasible)
	require.NoError(t, s.Judge(verdict.Change{Apply: looseTPOT}))
	assert.Nil(t, onlyVerdict(s).Feasible, "nor does a limit that is added later")
}

func TestRejudge(t *testing.T) {
	t.Parallel()
	c := contract(1)
	c.InputTokens, c.Workload = 0, "input uniform 100 to 2048"
	c.SLO.Classes = []slo.Class{{Name: "batch", Limits: slo.Limits{slo.TTFT: {Base: time.Minute}}}}
	s := reread(t, oneLoad(t, c, 64, 15, func(r *record.Request) {
		r.AskedInput, r.TTFTLimit = 100, 50
		if r.Index < 5 {
			r.Class, r.TTFTLimit = "batch", 60_000
		}
	}))
	hash := s.entries[0].Loads[0].MetricsHash
	rejudge := func(m slo.Metric, text string) error {
		return s.Judge(verdict.Change{NewTTFT: m == slo.TTFT, Apply: func(terms slo.SLO) slo.SLO {
			require.NoError(t, terms.Set(m, text))
			return terms
		}})
	}

	require.NoError(t, rejudge(slo.TPOT, "1s,1s"))
	assert.Equal(t, 54, onlyVerdict(s).Passed, "requests keep their own TTFT limits")
	assert.Len(t, s.Ranking.Tiers, 1)

	require.NoError(t, rejudge(slo.TTFT, "0s+1ms/token"))
	assert.Equal(t, 64, onlyVerdict(s).Passed, "100 tokens allow 100 ms")

	require.NoError(t, rejudge(slo.TTFT, "0s+999us/token"))
	assert.Equal(t, 54, onlyVerdict(reread(t, s)).Passed, "the class keeps its limit")
	assert.Equal(t, hash, s.entries[0].Loads[0].MetricsHash)

	messagetest.Assert(t, rejudge(slo.Stall, "1us"), "itl_max_ms", "a limit that cannot be tested must not pass")
}

func TestTrialsShareALoad(t *testing.T) {
	t.Parallel()
	s := oneLoad(t, contract(1), 64, 0, nil)
	load := s.entries[0].Loads[0]
	load.Expected = 128
	judge(t, s)
	assert.Contains(t, warnings(s), result.Finding{Kind: result.MissingRows, Count: 64, Of: 128}.About(s.Run.Loads[0]))
	feed(load, 64, 64, func(r *record.Request) { r.Trial = 2 })
	judge(t, s)
	assert.Equal(t, tier{Passed: 128, PassRate: 1, Feasible: new(true)}, onlyVerdict(reread(t, s)))
}

func TestATierInDoubtStaysSoWhenItBecomesTheFirst(t *testing.T) {
	t.Parallel()
	c := contract(1)
	c.SLO.Tiers = []time.Duration{time.Second}
	s := oneLoad(t, c, 64, 0, nil)
	s.entries[0].Loads[0].SLOs["tpot_1000ms"] = tier{Doubt: "the client lagged"}
	s = reread(t, s)
	assert.Equal(t, verdict.Gap{Rate: 1, Verdict: result.Doubtful}, s.Ranking.Standings[slo.Tier(time.Second)][0].Gap)
	assert.NotNil(t, s.Ranking.Standings[tier40][0].Rate)

	require.NoError(t, s.Judge(verdict.Change{Apply: looseTPOT}))
	assert.Equal(t, []result.Finding{{Kind: result.ClientDelay, Text: "the client lagged"}}, warnings(s))
}
