package wording

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// missedLoad returns a load in which no two figures are alike, so that a sentence shows which it took.
func missedLoad(sign result.Sign) *result.Load {
	spread := func(from record.Millis) result.Spread {
		return result.Spread{Mean: from, P50: from + 1, P95: from + 2, P99: from + 3, Max: from + 4}
	}
	l := &result.Load{
		Summary: &result.Summary{
			Requests: 90, Failed: 12, LateTurns: 13, AchievedRate: 6.125, RequestRate: 4.25,
			TTFT: spread(1000), TPOT: spread(2000), E2E: spread(3000), MaxITL: spread(4000), Wait: spread(5000), Lag: spread(6000),
			NonGenerative: &result.NonGenerative{Requests: 30, Late: 14, E2E: spread(7000)},
		},
		Metrics: &result.Metrics{
			Waiting: &result.Gauge{Peak: 18}, Running: &result.Gauge{Peak: 19}, KVUse: &result.Gauge{Peak: 0.97, Queued: 0.93},
		},
		Diagnosis: &result.Diagnosis{
			Sign: sign, Metric: slo.TTFT.String(), Idle: 100, Prefill: 80, PrefillShare: 0.6, QueueTime: 70, Preemptions: 15, Paused: 16,
			Failure: result.Failure{Kind: record.HTTPError, Count: 12}, MaxInFlight: 17,
		},
	}
	l.Concurrency = 8
	for m := range slo.Count {
		l.Summary.Misses.Of[m] = result.Miss{Count: 20 + int(m), Limit: 500 + record.Millis(m)}
	}
	return l
}

func TestTheSentencesOfDiagnoses(t *testing.T) {
	var text strings.Builder
	say := func(title string, change func(*result.Load), signs ...result.Sign) {
		fmt.Fprintf(&text, "# %s\n", title)
		for _, sign := range signs {
			l := missedLoad(sign)
			change(l)
			StoreLoad(l)
			fmt.Fprintf(&text, "%s: %s\n", sign.Name, l.Diagnosis.Text)
		}
	}
	byName := func(a, b result.Sign) int { return cmp.Compare(a.Name, b.Name) }
	say("every sign, with TTFT as its metric", func(*result.Load) {}, slices.SortedFunc(maps.Keys(diagnoses), byName)...)
	say("embeddings in a mix", func(l *result.Load) { l.Diagnosis.Metric, l.Diagnosis.Vectors = slo.E2E.String(), true },
		result.SignSlowAlone, result.SignServerQueue, result.SignRose, result.SignLittleAdded, result.SignNoWarmup, result.SignSlowConnect)
	say("embeddings alone", func(l *result.Load) {
		l.Diagnosis.Metric, l.Diagnosis.Vectors, l.Diagnosis.Failure.Kind, l.Summary.Requests = slo.E2E.String(), true, record.WrongLength, 30
	}, result.SignBacklog, result.SignFailures)
	for _, m := range []slo.Metric{slo.TPOT, slo.E2E} {
		say(m.String()+", under limits that vary", func(l *result.Load) {
			l.Diagnosis.Metric, l.Summary.Misses.Of[m].Limit = m.String(), record.Absent
		}, result.SignSlowIdle)
	}
	for _, kind := range slices.Sorted(maps.Keys(failureAdvice)) {
		say(string(kind), func(l *result.Load) { l.Diagnosis.Failure = result.Failure{Kind: kind, Count: 7} }, result.SignFailures)
	}
	say("little is known", func(l *result.Load) {
		l.Diagnosis = &result.Diagnosis{Sign: l.Diagnosis.Sign, Metric: slo.TTFT.String(), KVUnseen: true}
		l.Diagnosis.Failure, l.Metrics.Running = result.Failure{Kind: record.Timeout, Count: 12}, nil
	}, result.SignServerQueue, result.SignKVQueue, result.SignFailures)
	say("no gauge of the cache", func(l *result.Load) { l.Diagnosis.Paused, l.Metrics.KVUse = 0, nil }, result.SignPreemptions)
	say("a trace", func(l *result.Load) { l.Concurrency = 0 }, result.SignRose)
	say("a rate", func(l *result.Load) { l.Concurrency, l.Rate = 0, 125 }, result.SignRose)
	say("a rate above one that held", func(l *result.Load) { l.Concurrency, l.Rate, l.Diagnosis.HighestHeld = 0, 125, 43.5 }, result.SignRose)

	text.WriteString("# what only the metrics show\n")
	tokens := result.Excess{Server: 8000, Ours: 4000}
	for _, f := range []result.Finding{
		{Kind: result.OtherTraffic, Traffic: result.Traffic{Tokens: tokens}},
		{Kind: result.OtherTraffic, Traffic: result.Traffic{
			Before: 3, InFlight: result.Excess{Server: 9, Ours: 4}, Requests: result.Excess{Server: 80, Ours: 40}, Tokens: tokens,
		}},
		{Kind: result.UnreportedHits, Name: "vllm", Value: 0.7},
		{Kind: result.UnreportedHits, Name: "vllm", Value: 0.7, Count: -1},
		{Kind: result.UnreportedHits, Name: "sglang", Value: 0.7, Count: 6},
	} {
		fmt.Fprintf(&text, "%s: %s\n", f.Kind, Clause(f))
	}
	golden.Assert(t, text.String(), "diagnoses.txt")
}

func TestADiagnosisKeepsTheTextThatItWasStoredWith(t *testing.T) {
	l := missedLoad(result.Sign{Cause: result.Queueing})
	l.Diagnosis.Text = "as stored"
	StoreLoad(l)
	assert.Equal(t, "as stored", l.Diagnosis.Text)
}
