package session

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/shard"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

func serverForShards(t *testing.T, config sim.Config) *sim.Server {
	config.TTFT, config.TPOT = time.Second, time.Millisecond
	server, err := sim.StartInMemory(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

// optionsForShards returns the options of three clients of one server.
func optionsForShards(t *testing.T, server *sim.Server, env ...string) (all []Options) {
	out := t.TempDir()
	for index := range 3 {
		all = append(all, Options{
			Suite: result.ReplaySuite, Dir: out, Console: report.Console{Out: io.Discard}, Dial: server.Dial, Version: "v1",
			Environ: append([]string{
				"SLOBENCH_URL=" + server.URL, "SLOBENCH_OUT=" + out, "SLOBENCH_SHARDS=3", "SLOBENCH_SHARD=" + strconv.Itoa(index),
				"SLOBENCH_INPUT_TOKENS=20", "SLOBENCH_OUTPUT_TOKENS=4",
			}, env...),
		})
	}
	return all
}

// measureWithShards sends one load, calling opened once the followers have read their inputs.
func measureWithShards(t *testing.T, all []Options, spec result.Spec, opened func()) (*result.Load, error) {
	var following sync.WaitGroup
	endings := make([]shard.Ending, len(all)-1)
	for i, opts := range all[1:] {
		s, err := Open(t.Context(), opts)
		require.NoError(t, err)
		following.Go(func() { endings[i] = s.Follow() })
	}
	opened()
	s, err := Open(t.Context(), all[0])
	require.NoError(t, err)
	spec.Name, spec.SLO = "load", s.Settings.SLO
	e := s.Endpoint(s.Settings.Configs[0])
	l, err := e.Measure(spec)
	e.Close()
	end := s.Close(false)
	s.Dismiss(end)
	outcome := result.OutcomeOf(end.Problems)
	following.Wait()
	assert.Equal(t, err != nil, outcome == result.Undecided)
	for _, ending := range endings {
		assert.Equal(t, outcome, ending.Status)
	}
	return l, err
}

func TestShardsRefuse(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		spec   result.Spec
		change func(t *testing.T, last *Options)
		want   string
	}{
		"a closed loop": {
			result.Spec{Shape: traffic.Shape{Concurrency: 2, Requests: 4}}, func(*testing.T, *Options) {}, "3",
		},
		"another version": {result.Spec{Shape: traffic.Shape{Rate: 1, Requests: 4}}, func(_ *testing.T, o *Options) {
			o.Version = "v2"
		}, "2 … v2 … 0 … v1"},
		"another server": {result.Spec{Shape: traffic.Shape{Rate: 1, Requests: 4}}, func(t *testing.T, o *Options) {
			o.Dial = serverForShards(t, sim.Config{Model: "model-b"}).Dial
		}, "model-b"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				all := optionsForShards(t, serverForShards(t, sim.Config{}))
				row.change(t, &all[2])
				_, err := measureWithShards(t, all, row.spec, func() {})
				messagetest.Assert(t, err, row.want)
			})
		})
	}
}

func TestShardsRefuseAnotherTrace(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "trace.jsonl")
		write := func(input string) {
			require.NoError(t, os.WriteFile(path, []byte(`{"timestamp":0,"input_length":`+input+`,"output_length":4}`+"\n"), 0o644))
		}
		write("20")
		all := optionsForShards(t, serverForShards(t, sim.Config{}), "SLOBENCH_TRACE="+path)
		_, err := measureWithShards(t, all, result.Spec{Shape: traffic.Shape{Speed: 1}}, func() { write("21") })
		messagetest.Assert(t, err, "mooncake trace")
	})
}

func TestShardsHoldTheCapInFlight(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server := serverForShards(t, sim.Config{})
		_, err := Open(t.Context(), optionsForShards(t, server, "SLOBENCH_MAX_IN_FLIGHT=2")[0])
		messagetest.Assert(t, err, "3")

		l, err := measureWithShards(t, optionsForShards(t, server, "SLOBENCH_MAX_IN_FLIGHT=5"),
			result.Spec{Shape: traffic.Shape{Rate: 50, Requests: 18}}, func() {})
		require.NoError(t, err)
		assert.Equal(t, 18, l.Summary.Requests)
		log, peak := server.Log(), 0
		for _, e := range log {
			open := 0
			for _, other := range log {
				if !other.Arrived.After(e.Arrived) && other.LastToken.After(e.Arrived) {
					open++
				}
			}
			peak = max(peak, open)
		}
		assert.Equal(t, 5, peak)
	})
}

func TestTheLeaderEndsALoadThatGrowsOnceItIsDecided(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server, shape := serverForShards(t, sim.Config{}), traffic.Shape{Rate: 10, Requests: 64, Budget: 5 * time.Minute, Seed: 1}
		l, err := measureWithShards(t, optionsForShards(t, server, "SLOBENCH_TTFT_SLO=2s"), result.Spec{Shape: shape}, func() {})
		require.NoError(t, err)
		assert.True(t, l.Holds() && l.Shows(0))
		assert.Positive(t, l.Counted.From)
		assert.Equal(t, l.Counted.To-l.Counted.From, l.Summary.Requests)
		assert.InEpsilon(t, 10, l.Summary.AchievedRate, 0.05)
		assert.Less(t, len(server.Log()), l.Counted.To+50, "the budget would allow 3000")
	})
}

func TestShardsKeepConversationsWhole(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		all := optionsForShards(t, serverForShards(t, sim.Config{}), "SLOBENCH_TURNS=3")
		l, err := measureWithShards(t, all, result.Spec{Shape: traffic.Shape{Rate: 5, Requests: 7}}, func() {})
		require.NoError(t, err)
		assert.Equal(t, 21, l.Summary.Requests)
		assert.Zero(t, l.Summary.Failed)
	})
}

func TestShardsKeepTheSessionsOfATraceWholeAndOnTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "log.csv")
		require.NoError(t, os.WriteFile(path, []byte("t_s,id,in,out\n0,a,20,4\n1,b,20,4\n2,c,20,4\n8,a,40,4\n9,b,40,4\n20,c,40,4\n"), 0o644))
		all := optionsForShards(t, serverForShards(t, sim.Config{}), "SLOBENCH_TRACE="+path,
			"SLOBENCH_TRACE_COLUMNS=time=t_s,session=id,input=in,output=out")
		l, err := measureWithShards(t, all, result.Spec{Shape: traffic.Shape{Speed: 2}}, func() {})
		require.NoError(t, err)
		assert.Equal(t, []int{6, 0}, []int{l.Summary.Requests, l.Summary.Failed})
		assert.InDelta(t, 1000+18_000+1003, float64(l.Summary.Elapsed), 1)
	})
}

func TestAFollowerKeepsTheJournalOfALostLeader(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		all := optionsForShards(t, serverForShards(t, sim.Config{}))
		heir, err := Open(t.Context(), all[1])
		require.NoError(t, err)
		dir, err := result.Lock(heir.path())
		require.NoError(t, err)
		run := heir.newRun()
		require.NoError(t, dir.Save(run))
		run.Loads = append(run.Loads, &result.Load{Config: run.Configs[0].Name, Trial: 1, State: result.Skipped})
		require.NoError(t, errors.Join(dir.Append(run, nil), dir.Close()))

		require.NoError(t, heir.markLost("shard 0 is gone"))
		assert.NoFileExists(t, filepath.Join(dir.Path, result.JournalFile))
		stored, err := result.Read(dir.Path)
		require.NoError(t, err)
		assert.Equal(t, result.Undecided, stored.Status)
		assert.Len(t, stored.Loads, 1)
	})
}
