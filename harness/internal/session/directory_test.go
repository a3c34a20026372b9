package session_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/sim"
)

// brief is a server, and briefLoads are loads, that give a run no time in which to hide the cost of saving it.
var (
	brief      = sim.Config{TTFT: ms, TPOT: ms}
	briefLoads = []string{"RATES=1000", "REQUESTS=1", "WARMUP=0", "INPUT_TOKENS=8", "OUTPUT_TOKENS=2"}
)

// repetition runs one of count repetitions, which sends some trials and calls check after each.
func (r *rig) repetition(previous *session.Session, count, trials int, check func(*session.Session, *result.Load),
	variables ...string) *session.Session {
	opts := r.options(result.SweepSuite, append(variables, briefLoads...)...)
	opts.Previous, opts.Repetitions = previous, count
	s, err := session.Open(r.ctx, opts)
	require.NoError(r, err)
	e := s.Endpoint(s.Settings.Configs[0])
	for range trials {
		l, err := e.Measure(rateSpecs(s)[0])
		require.NoError(r, err)
		check(s, l)
	}
	e.Close()
	s.Close(false)
	return s
}

func (r *rig) path(name string) string { return filepath.Join(r.out, result.SweepSuite, name) }

func TestEveryLoadIsOnDiskOnceItHasEnded(t *testing.T) {
	inBubble(t, brief, func(r *rig) {
		journals := 0
		var s *session.Session
		for range 12 {
			s = r.repetition(s, 12, 3, func(s *session.Session, l *result.Load) {
				want, err := json.Marshal(s.Run())
				require.NoError(r, err)
				got, err := json.Marshal(r.stored(result.SweepSuite))
				require.NoError(r, err)
				require.Equal(r, string(want), string(got))
				if _, err := os.Stat(r.path(result.JournalFile)); err == nil {
					journals++
				}
				if l.Trial%4 == 0 { // this reaches the disk with the next load
					s.Assertion(l, fmt.Sprint("wrong in trial ", l.Trial))
				}
			})
		}
		assert.Greater(r, journals, 10)
		assert.NoFileExists(r, r.path(result.JournalFile))
		assert.Len(r, r.stored(result.SweepSuite).Loads, 36)
	})
}

func TestRepetitionsReportFirstLastAndWhenTheStatusChanges(t *testing.T) {
	inBubble(t, brief, func(r *rig) {
		var s *session.Session
		var statuses []result.Outcome
		for range 5 {
			s = r.repetition(s, 5, 1, func(s *session.Session, l *result.Load) {
				if l.Trial == 3 {
					s.Assertion(l, "wrong")
				}
			})
			statuses = append(statuses, r.stored(result.SweepSuite).Status)
		}
		assert.Equal(r, []result.Outcome{result.Passed, result.Running, result.Failed, result.Running, result.Failed}, statuses)
		assert.Equal(r, 3, strings.Count(r.console.String(), r.out), "each report ends with the path")
	})
}

func TestARunIsFinishedThoughItsLastRepetitionNeverComes(t *testing.T) {
	nothing := func(*session.Session, *result.Load) {}
	for name, end := range map[string]func(*rig, *session.Session){
		"the process ends": func(r *rig, s *session.Session) { require.NoError(r, s.Finish()) },
		"another run starts": func(r *rig, s *session.Session) {
			r.repetition(s, 9, 1, nothing, "OUT="+r.TempDir())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, brief, func(r *rig) {
				s := r.repetition(r.repetition(nil, 9, 1, nothing), 9, 1, nothing)
				require.Equal(r, result.Running, r.stored(result.SweepSuite).Status)
				end(r, s)
				run := r.stored(result.SweepSuite)
				assert.Equal(r, result.Passed, run.Status)
				assert.Len(r, run.Loads, 2)
				assert.NoFileExists(r, r.path(".lock"))
			})
		})
	}
}

// transferred returns how many bytes this process has read and written.
func transferred(t *testing.T) int {
	t.Helper()
	counts, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("this system does not count them:", err)
	}
	var read, written int
	_, err = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d", &read, &written)
	require.NoError(t, err)
	return read + written
}

// It counts for the whole process, and so is not parallel.
func TestBytesReadAndWrittenGrowNoFasterThanTheLoads(t *testing.T) {
	long(t)
	for name, split := range map[string]func(loads int) (count, trials int){
		"a benchmark":     func(loads int) (int, int) { return 1, loads },
		"a repeated test": func(loads int) (int, int) { return loads, 1 },
	} {
		t.Run(name, func(t *testing.T) {
			perLoad := func(loads int) float64 {
				before := transferred(t)
				synctest.Test(t, func(t *testing.T) {
					r := &rig{T: t, out: t.TempDir(), ctx: t.Context()}
					r.server = r.serve(brief)
					count, trials := split(loads)
					var s *session.Session
					for range count {
						s = r.repetition(s, count, trials, func(s *session.Session, l *result.Load) {
							for _, err := range s.RecordsOf(l) {
								require.NoError(r, err)
							}
						})
					}
					require.Len(r, s.Run().Loads, loads)
				})
				return float64(transferred(t)-before) / float64(loads)
			}
			few, many := perLoad(20), perLoad(200)
			assert.Less(t, many, 1.5*few, "bytes for each load; were all loads written again after each, it would be near 10 times")
		})
	}
}
