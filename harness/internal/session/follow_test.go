package session_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
	"github.com/slobench/slobench/internal/messagetest"
)

// storeBaseline stores a trial of each rate, and returns its run.
func (r *rig) storeBaseline(variables ...string) *result.Run {
	s := r.open(result.ServingSuite, append(variables, "RATES=2,4", "REQUESTS=9")...)
	run, err := r.table(s, result.ServingSuite, rateSpecs(s))
	require.NoError(r, err)
	return run
}

// gateAgainst sets nothing but the server and the baseline.
func (r *rig) gateAgainst(baseline string) (*session.Session, error) {
	opts := r.options(result.RegressionSuite, "BASELINE="+baseline, "TRIALS=1", "MAX_TRIALS=1", "OUT="+r.TempDir())
	opts.Environ = slices.DeleteFunc(opts.Environ, func(v string) bool { return strings.Contains(v, "PUT_TOKENS") })
	s, err := session.Open(r.ctx, opts)
	require.NoError(r, err)
	defer s.Close(false)
	specs := rateSpecs(s)
	for i := range specs {
		specs[i].Use, specs[i].Budget = result.Compared, 0
	}
	c, err := s.NewComparison(specs)
	require.NoError(r, err)
	s.Expect(c.Plan())
	_, err = c.Run()
	return s, err
}

func TestAGateRepeatsItsBaselinesLoads(t *testing.T) {
	for _, arrival := range []string{"even", "gamma:2"} {
		t.Run(arrival, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				base := r.storeBaseline("ARRIVAL="+arrival, "SEED=5", "WARMUP=2", "MAX_IN_FLIGHT=7", "INPUT_TOKENS=uniform:20:90")
				for _, path := range []string{r.out, filepath.Join(r.out, result.ServingSuite, benchfile.FileName)} {
					s, err := r.gateAgainst(path)
					require.NoError(r, err)
					require.Len(r, s.Run().Loads, 2)
					for i, l := range s.Run().Loads {
						assert.True(r, base.Loads[i].Repeats(l))
						assert.Equal(r, base.Loads[i].ScheduleHash, l.ScheduleHash)
					}
					assert.Equal(r, 2, s.Settings.Warmup)
					assert.False(r, s.Settings.SetsRequirement())
				}
			})
		})
	}
}

// asReleased returns a run's results as a release with plain schedules wrote them.
func asReleased(run *result.Run) benchfile.File {
	for _, l := range run.Loads {
		l.Definitions = 2
	}
	return bench.File(run, run.Loads)
}

func TestOnlyEvenArrivalsOfEarlierReleasesCanBeCompared(t *testing.T) {
	for arrival, alike := range map[string]bool{"even": true, "poisson": false} {
		t.Run(arrival, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				path := filepath.Join(r.TempDir(), benchfile.FileName)
				var text strings.Builder
				require.NoError(r, benchfile.Write(&text, asReleased(r.storeBaseline("ARRIVAL="+arrival))))
				require.NoError(r, os.WriteFile(path, []byte(text.String()), 0o600))
				_, err := r.gateAgainst(path)
				if alike {
					assert.NoError(r, err)
				} else {
					messagetest.Assert(r, err, benchfile.FileName+" … baseline")
				}
			})
		})
	}
}

func TestATrendSeesOtherArrivalsAsAnotherSetup(t *testing.T) {
	for _, earlier := range []string{"even", "poisson"} {
		t.Run(earlier, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				before := asReleased(r.storeBaseline("ARRIVAL=" + earlier))
				r.out = r.TempDir()
				run := r.storeBaseline("ARRIVAL=poisson")
				for _, l := range run.Loads {
					l.Summary.TTFT.P50 *= 3
				}
				var h history.History
				for night := range 14 {
					part := history.Part{File: []benchfile.File{before, bench.File(run, run.Loads)}[night/7]}
					date := run.Started.AddDate(0, 0, night)
					h.Runs = append(h.Runs, history.Run{Name: date.String(), Date: date, Parts: []history.Part{part}})
				}
				trend, err := gate.Trend(h, benchfile.Thresholds{})
				require.NoError(r, err)
				assert.Equal(r, result.Passed, trend.Outcome)
				assert.True(r, slices.ContainsFunc(trend.Findings, func(f result.Finding) bool { return f.Kind == result.NewSetup }))
			})
		})
	}
}
