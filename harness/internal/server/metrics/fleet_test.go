package metrics

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
)

// A script gives a server's page at some seconds into a load. It is opened before that begins.
type script func(at float64) string

// fleetLoad is what a watch of 20 s came to.
type fleetLoad struct {
	*result.Metrics
	covers bool
	notes  []error
}

// ourLoad has 200 requests of 100 tokens.
var ourLoad = Ours{Requests: 200, OutputTokens: 20_000, PeakInFlight: 40, Done: Done{Sessions: 200, Requests: 200, Tokens: 20_000}}

// watchAll follows the one server at a URL, or else some named replicas.
func watchAll(t *testing.T, named bool, scripts ...script) (l fleetLoad) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now().Add(time.Minute)
		var replicas []Replica
		for i, page := range scripts {
			replicas = append(replicas, Replica{fmt.Sprint("r", i), func(ctx context.Context, _ string) ([]byte, error) {
				switch text := page(max(0, time.Since(start).Seconds())); text {
				case refuse:
					return nil, errors.New("refused")
				case hang:
					<-ctx.Done()
					return nil, ctx.Err()
				default:
					return []byte(text), nil
				}
			}})
		}
		s, _ := Open(t.Context(), replicas[0].Get)
		if named {
			s, l.notes = OpenFleet(t.Context(), replicas)
		}
		time.Sleep(time.Until(start))
		stop := s.Watch(t.Context())
		time.Sleep(20 * time.Second)
		l.Metrics = stop()
		l.covers = s.Covers(ourLoad, l.Metrics)
	})
	return l
}

// serving is a replica that has served some requests before, and serves some more a second.
func serving(before, rate float64, more ...string) script {
	return func(at float64) string {
		page := vllm(between(at, 0, 20, 2), 0, before+rate*at, 100*(before+rate*at))
		for _, line := range more {
			page += line + "\n"
		}
		return page
	}
}

// then is one script until some time, and the next, with a clock of its own, after it.
func (s script) then(from float64, next script) script {
	return func(at float64) string {
		if at < from {
			return s(at)
		}
		return next(at - from)
	}
}

func always(page string) script { return func(float64) string { return page } }

func inTurn(scripts ...script) script {
	n := 0
	return func(at float64) string {
		n++
		return scripts[n%len(scripts)](at)
	}
}

func TestAFleetsMetricsAreThoseOfAllItsReplicas(t *testing.T) {
	t.Parallel()
	replica := func(rate, hits, waiting, kv float64) script {
		return func(at float64) string {
			return vllm(between(at, 0, 20, 4), between(at, 0, 20, waiting), 900+rate*at, 100*rate*at) + fmt.Sprintf(
				"vllm:kv_cache_usage_perc %v\nvllm:prefix_cache_hits_total %v\nvllm:prefix_cache_queries_total %v\n", kv, hits*rate*at, rate*at)
		}
	}
	l := watchAll(t, true, replica(8, 0.5, 6, 0.95), replica(2, 0, 0, 0.15))
	require.True(t, l.covers)
	assert.Equal(t, []float64{200, 20_000, 0.4}, []float64{*l.Requests, *l.OutputTokens, *l.PrefixHitRate})
	assert.Equal(t, &result.Gauge{Mean: 8, Peak: 8, Queued: 4}, l.Running)
	assert.Equal(t, 6.0, l.Waiting.Mean)
	assert.InDeltaSlice(t, []float64{0.55, 0.95, 0.95}, []float64{l.KVUse.Mean, l.KVUse.Peak, l.KVUse.Queued}, 1e-9,
		"those who waited did so before a full cache")
	busy, calm := l.Replicas[0], l.Replicas[1]
	assert.Equal(t, []float64{0.8, 0.5, 6}, []float64{l.Share(busy), *busy.PrefixHitRate, busy.Waiting.Peak})
	assert.Equal(t, []float64{0.2, 0, 0}, []float64{l.Share(calm), *calm.PrefixHitRate, calm.Waiting.Peak})
	assert.Equal(t, []result.Finding{{Kind: result.UnevenShares, Name: "r0", Value: 0.8, Against: 0.5}}, Doubts(l.Metrics, ourLoad, 1))
	few := ourLoad
	few.Done.Sessions = 10
	assert.Empty(t, Doubts(l.Metrics, few, 1), "ten sessions may fall so by chance")
}

func TestAFleetOfSeveralKindsHasOnlyTheFiguresThatAllReport(t *testing.T) {
	t.Parallel()
	llama := func(at float64) string {
		return fmt.Sprintf("llamacpp:requests_processing 0\nllamacpp:requests_deferred 0\nllamacpp:tokens_predicted_total %v\n", 500*at)
	}
	l := watchAll(t, true, serving(900, 5, "vllm:kv_cache_usage_perc 0.9"), llama)
	require.True(t, l.covers)
	assert.Equal(t, []float64{20_000, 0.5}, []float64{*l.OutputTokens, l.Share(l.Replicas[1])})
	assert.Nil(t, l.Requests)
	assert.Nil(t, l.KVUse)
	assert.Empty(t, Doubts(l.Metrics, ourLoad, 0))
}

func TestAReplicaThatIsDownForAWhile(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name               string
		other, replica     script
		resets, notes      int
		unfinished, unseen bool
	}{
		{name: "it restarts", other: serving(5000, 8), replica: serving(9000, 4).then(5, always(refuse)).then(15, serving(0, 4)), resets: 1},
		{name: "it cannot be reached", other: serving(5000, 5), replica: serving(9000, 5).then(5, always(hang)).then(15, serving(9075, 5)),
			unseen: true},
		{name: "it goes for good", other: serving(5000, 9), replica: serving(9000, 4).then(5, always(refuse)), unfinished: true},
		{name: "it comes late", other: serving(5000, 8), replica: always(refuse).then(10, serving(0, 4)), notes: 1, unfinished: true},
		{name: "it is never there", other: serving(5000, 10), replica: always(refuse), notes: 1, unfinished: true},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			l := watchAll(t, true, row.other, row.replica)
			require.True(t, l.covers)
			assert.InDelta(t, 197, *l.Requests, 4)
			assert.Equal(t, []any{row.resets, row.unfinished, row.unseen}, []any{l.Resets, l.Unfinished, l.Gaps > 0})
			assert.Positive(t, l.Replicas[1].Gaps)
			assert.Len(t, l.notes, row.notes)
			for _, note := range l.notes {
				assert.ErrorContains(t, note, "r1")
			}
			assert.Empty(t, Doubts(l.Metrics, ourLoad, 0))
		})
	}
}

func TestMetricsThatAreOnlyAPartAreFoundOut(t *testing.T) {
	t.Parallel()
	const older, newer = "process_start_time_seconds 1.7e9", "process_start_time_seconds 1.8e9"
	const created, createdLater = `vllm:generation_tokens_created{engine="0"} 1.7e9`, `vllm:generation_tokens_created{engine="0"} 1.8e9`
	timed := func(pace float64) script {
		return func(at float64) string {
			return serving(900, 5, fmt.Sprint("vllm:request_decode_time_seconds_sum ", pace*at))(at)
		}
	}
	for _, row := range []struct {
		name          string
		scripts       []script
		named, covers bool
	}{
		{name: "one server", scripts: []script{serving(900, 10, older)}, covers: true},
		{name: "one that restarts", scripts: []script{serving(900, 10).then(9, always(refuse)).then(11, serving(0, 12))}, covers: true},
		{name: "one that restarts between two scrapes", scripts: []script{serving(900, 10).then(10, serving(0, 10))}, covers: true},
		{name: "one that restarts and at once passes its old count", covers: true,
			scripts: []script{serving(0, 10, older).then(0.7, serving(0, 10, newer))}},
		{name: "one that restarts twice", covers: true, scripts: []script{
			serving(900, 13).then(5, always(refuse)).then(7, serving(0, 13)).then(13, always(refuse)).then(15, serving(0, 13)),
		}},
		{name: "one that cannot be read at the end", scripts: []script{serving(900, 10).then(5, always(hang))}, covers: true},
		{name: "replicas with equal counts", scripts: []script{timed(0.0173), timed(0.0174)}, named: true, covers: true},
		{name: "one with other clients", scripts: []script{serving(900, 30)}, covers: true},

		{name: "replicas in turn", scripts: []script{inTurn(serving(900, 5), serving(800, 5))}},
		{name: "fresh replicas in turn", scripts: []script{inTurn(serving(0, 5), serving(0, 5))}},
		{name: "always the same replica", scripts: []script{serving(900, 5)}},
		{name: "a replica that is sent nothing", scripts: []script{serving(900, 0)}},
		{name: "a start that goes back", scripts: []script{serving(900, 10, newer).then(10, serving(1000, 10, older))}},
		{name: "counters that were made earlier", scripts: []script{serving(900, 10, createdLater).then(10, serving(1000, 10, created))}},
		{name: "a counter that falls to another history", scripts: []script{serving(9000, 5).then(10, serving(5000, 5))}},
		{name: "a newer process with a history", scripts: []script{serving(5000, 5, older).then(10, serving(9000, 5, newer))}},
		{name: "a counter that falls and returns", scripts: []script{serving(0, 7).then(8, always(vllm(0, 0, 1, 100))).then(9, serving(63, 7))}},
		{name: "an incomplete list", scripts: []script{serving(900, 3), serving(900, 4)}, named: true},
		{name: "a busy replica that cannot be read", scripts: []script{serving(900, 5), always(refuse)}, named: true},
		{name: "a replica under two names", scripts: []script{timed(0.0173), timed(0.0173)}, named: true},
		{name: "a balancer in the list", scripts: []script{serving(900, 5), inTurn(serving(900, 5), serving(800, 5))}, named: true},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, row.covers, watchAll(t, row.named, row.scripts...).covers)
		})
	}
}
