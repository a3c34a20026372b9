package verdict_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/study"
)

// streamedAt returns a request that was due at some time, and had its first and last output so long after that.
func streamedAt(due, first, last record.Millis, pauses ...record.Interval) record.Request {
	r := record.New()
	r.Status, r.Due, r.TTFT, r.E2E, r.End, r.TPOT, r.Pauses = record.OK, due, first, last, last, 10, &pauses
	r.Events, r.Bursts, r.OutputTokens, r.AskedOutput = 100, 100, 100, 100
	return r
}

func failedAt(due, after record.Millis, status record.Status) record.Request {
	r := record.New()
	r.Status, r.Due, r.End = status, due, after
	return r
}

func TestOutage(t *testing.T) {
	lingering, lagging, readLate := streamedAt(0, 100, 200), streamedAt(0, 100, 200), streamedAt(0, 5000, 5100)
	lingering.End, lagging.Wait, lagging.Lag, readLate.TTFTDoubt = 5200, 5000, 5000, 4900
	hung := failedAt(0, 9000, record.Timeout)
	hung.Partial, hung.Events = record.Interval{From: 100, To: 2000}, 20

	for name, c := range map[string]struct {
		records []record.Request
		want    record.Interval
	}{
		"an idle server":                  {records: []record.Request{streamedAt(0, 100, 200), streamedAt(9000, 100, 200)}},
		"a stream that is left open":      {records: []record.Request{lingering}},
		"the client's own lag":            {records: []record.Request{lagging}},
		"the client's late read":          {records: []record.Request{readLate}},
		"a row that was not sent":         {records: []record.Request{failedAt(0, 0, record.OverContext), failedAt(5000, 0, record.OverContext)}},
		"one failure and then idleness":   {records: []record.Request{failedAt(0, 1, record.HTTPError), streamedAt(9000, 100, 200)}},
		"a queue behind a running stream": {records: []record.Request{streamedAt(0, 100, 9000), streamedAt(100, 8000, 8100)}},
		"failures beside a running stream": {
			records: []record.Request{streamedAt(0, 100, 9000), failedAt(1000, 1, record.HTTPError), failedAt(8000, 1, record.HTTPError)},
		},
		"a stream that hangs": {[]record.Request{hung}, record.Interval{From: 2000, To: 9000}},
		"the time that two pauses share": {
			[]record.Request{
				streamedAt(0, 100, 20000, record.Interval{From: 1000, To: 9000}, record.Interval{From: 12000, To: 15000}),
				streamedAt(0, 100, 20000, record.Interval{From: 11000, To: 14500}),
			},
			record.Interval{From: 12000, To: 14500},
		},
		"requests that are refused at once": {
			[]record.Request{failedAt(1000, 1, record.Refused), failedAt(4000, 1, record.Refused), failedAt(7000, 1, record.Refused)},
			record.Interval{From: 1000, To: 7001},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rapid.Check(t, func(t *rapid.T) {
				tally := verdict.NewTally(terms)
				for i, r := range rapid.Permutation(c.records).Draw(t, "order") {
					r.Index = i
					tally.Add(&r)
				}
				var got record.Interval
				if outage := tally.Summary().Outage; outage != nil {
					got = outage.Interval
				}
				require.Equal(t, c.want, got)
			})
		})
	}
}

// recovery judges two minutes at a rate, in which each request misses with a probability that depends on when it is due.
func recovery(seed uint64, rate float64, missing func(seconds float64) float64) *result.Summary {
	asked := settings.Phase{Name: "after", Phase: traffic.Phase{Duration: 2 * time.Minute}, RecoverWithin: 30 * time.Second}
	l := &result.Load{Spec: result.Spec{Name: asked.Name, SLO: terms.SLO, Phase: result.Place(asked, 0, 0)}, State: result.Completed}
	scenario := verdict.NewScenario(&result.Run{Configs: []*result.Config{{}}}, []*result.Load{l})
	random := rand.New(rand.NewPCG(seed, 1))
	for at := 0.0; at < asked.Duration.Seconds(); at += random.ExpFloat64() / rate {
		r := streamedAt(record.Millis(1000*at), 100, 1100)
		r.Load = l.Name
		if random.Float64() < missing(at) {
			r.TTFT, r.E2E, r.End = 2000, 3000, 3000
		}
		scenario.Add(&r)
	}
	scenario.Conclude()
	return l.Summary
}

func TestRecoveryTakesInARelapseBeforeItsDeadline(t *testing.T) {
	s := recovery(1, 10, func(at float64) float64 {
		if at < 2 || 24 < at && at < 27 {
			return 0.6
		}
		return 0
	})
	require.InDelta(t, 27, s.Recovery.Took.Seconds(), 1)
	require.Empty(t, s.Breaches)
}

func TestStudyRecoveryAmongStrayMisses(t *testing.T) {
	seeds := study.Size(40, 1000)
	for _, c := range []struct {
		name                string
		rate, before, until float64
		leastNear           float64
	}{
		{"a backlog", 10, 1, 20, 0.97},
		{"a backlog at a low rate", 2, 1, 20, 0.9},
		{"no trouble", 10, 0, 0, 0.97},
		{"a third of the requests", 10, 0.33, 50, 0.95},
	} {
		near, failed := 0, 0
		for seed := range seeds {
			s := recovery(uint64(seed), c.rate, func(at float64) float64 {
				if at < c.until {
					return c.before
				}
				return 0.01
			})
			if off := s.Recovery.Took.Seconds() - c.until; max(off, -off) <= max(1, c.until/10) {
				near++
			}
			failed += min(1, len(s.Breaches))
		}
		t.Logf("%s: %d of %d within 1 s or 10%%, and %d failed", c.name, near, seeds, failed)
		require.GreaterOrEqual(t, float64(near), c.leastNear*float64(seeds), c.name)
		if c.until > 30 {
			require.Equal(t, seeds, failed, c.name)
		} else {
			require.LessOrEqual(t, failed, seeds/100, c.name)
		}
	}
}
