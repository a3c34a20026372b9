package surface

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
)

const tier40 = Tier(40 * time.Millisecond)

// contract has a TTFT limit of 1256 ms.
func contract(rates ...float64) Contract {
	return Contract{InputTokens: 2048, OutputTokens: 128, Rates: rates, Requests: 64, SLO: judge.SLO{
		TTFT:     judge.TTFTLimit{Base: time.Second, PerToken: 125 * time.Microsecond},
		TPOT:     []time.Duration{time.Duration(tier40)},
		PassRate: 0.95,
	}}
}

// feed adds n passing requests, last first, after change has spoilt the first bad of them.
func feed(load *Load, n, bad int, change func(*record.Request)) {
	for i := n - 1; i >= 0; i-- {
		r := record.New()
		r.Index, r.Status, r.TTFT, r.TPOT, r.E2E, r.AskedInput, r.TTFTLimit = i, record.OK, 100, 20, 2640, 2048, 1256
		if i < bad {
			change(&r)
		}
		load.Add(&r)
	}
}

func slow(r *record.Request) { r.TPOT = 50 }

// ladder is a config with a letter per rate: Passed, Failed, Invalid, Skipped,
// Unsustained but feasible, or - for no load.
type ladder struct {
	name  string
	gpus  float64
	loads string
}

func sweep(t *testing.T, rates []float64, ladders ...ladder) *Surface {
	t.Helper()
	s := New(contract(rates...))
	for _, l := range ladders {
		result, err := s.AddConfig(l.name, l.gpus, nil)
		require.NoError(t, err)
		for i, letter := range l.loads {
			if letter == '-' {
				continue
			}
			load := result.AddLoad(Load{Rate: rates[i], Status: Completed, Sustained: SustainedYes, TraceHash: number(rates[i])})
			bad := 0
			switch letter {
			case 'S':
				load.Status = Skipped
				continue
			case 'F':
				bad = 64
			case 'I':
				load.Status = Invalid
			case 'U':
				load.Sustained = SustainedNo
			}
			feed(load, 64, bad, slow)
		}
	}
	require.NoError(t, s.Judge())
	return s
}

func oneLoad(t *testing.T, c Contract, n, bad int, change func(*record.Request)) *Surface {
	t.Helper()
	s := New(c)
	result, err := s.AddConfig("a", 1, json.RawMessage(`{"np":4}`))
	require.NoError(t, err)
	feed(result.AddLoad(Load{Rate: 1, Status: Completed}), n, bad, change)
	require.NoError(t, s.Judge())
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
	again, err := decode(strings.NewReader(written(t, s)))
	require.NoError(t, err)
	return again
}

func onlyVerdict(s *Surface) Verdict { return s.Results[0].Loads[0].SLOs[s.Contract.Tiers()[0].Key()] }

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
			c.SLO.Classes = []judge.ClassSLO{{Class: "typing", TPOT: 10 * time.Millisecond}, {Class: "hurried", E2E: time.Second}}
			s := oneLoad(t, c, row.n, row.bad, row.change)
			want := Verdict{Passed: row.passed, PassRate: float64(row.passed) / 64, Feasible: &row.feasible}
			assert.Equal(t, want, onlyVerdict(s))
			assert.Equal(t, want, onlyVerdict(reread(t, s)))
		})
	}
}

func TestRejudge(t *testing.T) {
	t.Parallel()
	c := contract(1)
	c.InputTokens, c.Workload = 0, "input uniform 100 to 2048"
	c.SLO.Classes = []judge.ClassSLO{{Class: "batch", TTFT: judge.TTFTLimit{Base: time.Minute}}}
	s := reread(t, oneLoad(t, c, 64, 15, func(r *record.Request) {
		r.AskedInput, r.TTFTLimit = 100, 50
		if r.Index < 5 {
			r.Class, r.TTFTLimit = "batch", 60_000
		}
	}))
	hash, slo := s.Results[0].Loads[0].MetricsHash, s.Contract.SLO

	slo.TPOT = []time.Duration{time.Second, time.Second}
	require.NoError(t, s.Rejudge(slo, false))
	assert.Equal(t, 54, onlyVerdict(s).Passed, "requests keep their own TTFT limits")
	assert.Len(t, s.Contract.Tiers(), 1)

	slo.TTFT = judge.TTFTLimit{PerToken: time.Millisecond}
	require.NoError(t, s.Rejudge(slo, true))
	assert.Equal(t, 64, onlyVerdict(s).Passed, "100 tokens allow 100 ms")

	slo.TTFT.PerToken = 999 * time.Microsecond
	require.NoError(t, s.Rejudge(slo, true))
	assert.Equal(t, 54, onlyVerdict(reread(t, s)).Passed, "the class keeps its limit")
	assert.Equal(t, hash, s.Results[0].Loads[0].MetricsHash)
}

func TestTrialsShareALoad(t *testing.T) {
	t.Parallel()
	s := oneLoad(t, contract(1), 64, 0, nil)
	load := s.Results[0].Loads[0]
	load.Expected = 128
	require.NoError(t, s.Judge())
	assert.Contains(t, s.Warnings(), "a at 1/s holds 64 of its 128 requests, so it is not feasible.")
	feed(load, 64, 64, func(r *record.Request) { r.Trial = 2 })
	require.NoError(t, s.Judge())
	assert.Equal(t, Verdict{Passed: 128, PassRate: 1, Feasible: new(true)}, onlyVerdict(reread(t, s)))
}
