package session_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

const twoFamilies = `
ttft_slo: 2s
tpot_slo: 100ms
search_budget: 90s
configs:
  - name: tp1_mns{mns}
    matrix: {mns: [2, 4, 8]}
    sim: {max_seqs: "{mns}", step_time: 40ms, prefill_time: 200us, decode_time: 2ms}
  - name: tp2_mns{mns}
    gpus: 2
    matrix: {mns: [2, 4, 8]}
    sim: {max_seqs: "{mns}", step_time: 35ms, prefill_time: 150us, decode_time: 1ms}
`

func (r *rig) tune(plan string, variables ...string) (*result.Run, error) {
	long(r.T)
	require.NoError(r, os.WriteFile(filepath.Join(r.out, configsFile), []byte(plan), 0o600))
	r.console.Reset()
	s := r.open(result.TuneSuite, append(variables, "PLAN="+configsFile)...)
	tuning, err := s.NewTuning(result.Spec{Probe: true, SLO: s.Settings.SLO,
		Shape: traffic.Shape{Duration: s.Settings.SearchBudget, Seed: s.Settings.Seed}}, s.Settings.Configs)
	require.NoError(r, err)
	for c := range tuning.Configs() {
		e := s.Endpoint(c)
		_, _ = tuning.Search(e) // what goes wrong is in the run
		e.Close()
	}
	_, err = tuning.Conclude()
	s.Close(false)
	return r.stored(result.TuneSuite), err
}

func TestTuneSaysWhatWasMeasuredAndWhatWasPredicted(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		run, err := r.tune(twoFamilies, "SEARCH_BUDGET=5m", "TARGET_RATE=32", "GPU_HOUR_PRICE=2")
		require.NoError(r, err)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, "tp1_mns8", run.Best.Config)
		assert.Equal(r, 3, run.Best.Replicas)
		assert.Empty(r, run.Best.Contenders)
		assert.True(r, slices.ContainsFunc(run.Loads, func(l *result.Load) bool {
			return l.Config == "tp1_mns8" && l.Rate == run.Best.Rate && l.Summary.Sustained == result.KeptUp
		}), "the winner's rate was sent and sustained")
		assert.ElementsMatch(r, []string{"tp1_mns4", "tp2_mns4"}, run.Best.Predicted)
		r.saysItsAnswer(result.TuneSuite)
		for _, text := range append(run.Best.Predicted, "6.00") { // the cost of an hour
			r.says(result.TuneSuite, text)
		}
		dropped := run.Capacity[slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == "tp2_mns8" })]
		why := wording.Clause(r.found(dropped.Findings, result.Outclassed))
		assert.Regexp(r, `tp2_mns8 +- +- +`+regexp.QuoteMeta(plain.Figure(dropped.Upper)), r.console.String())
		assert.Contains(r, r.file(result.TuneSuite, "summary.md"), `tp2\_mns8: `+why)
		assert.Regexp(r, `(?s)>tp2_mns8</span>.*>2 [^<]*`+regexp.QuoteMeta(why), r.file(result.TuneSuite, "report.html"))
		bench, err := benchfile.Read(filepath.Join(r.out, result.TuneSuite))
		require.NoError(r, err)
		assert.Len(r, bench.Results, 1, "neither a dropped config nor a predicted one has a figure to gate on")

		source := result.Source{Run: run, Records: result.Records(filepath.Join(r.out, result.TuneSuite))}
		again, err := verdict.Again(source, verdict.Change{Apply: func(s slo.SLO) slo.SLO {
			return s.Impose(slo.TPOT, slo.Limit{Base: time.Second})
		}})
		require.NoError(r, err)
		assert.Empty(r, verdict.Judge(again.Run).Best.Predicted, "a prediction holds only for its own SLO")
	})
}

func TestTheDryRunOfTuneGivesItsBudget(t *testing.T) {
	for limit, budget := range map[string]string{"1h": "12m0s", "7m": "7m0s"} {
		t.Run(limit, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				require.NoError(r, os.WriteFile(filepath.Join(r.out, configsFile), []byte(twoFamilies), 0o600))
				s := r.open(result.TuneSuite, "PLAN="+configsFile, "DRY_RUN=1", "SEARCH_BUDGET=2m", "MAX_DURATION="+limit)
				spec := result.Spec{Probe: true, SLO: s.Settings.SLO, Shape: traffic.Shape{Duration: s.Settings.SearchBudget}}
				var plan []session.Planned
				for _, c := range s.Settings.Configs {
					plan = append(plan, session.Planned{Config: c.Name, Spec: spec, Times: 1})
				}
				s.Expect(plan)
				s.DryRun()
				s.Close(false)
				messagetest.Assert(r, r.console.String(), budget+" … 6 configs")
			})
		})
	}
}

func TestTuneKeepsToItsBudgetAndResumes(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{}, func(r *rig) {
		began := time.Now()
		_, err := r.tune(twoFamilies, "MAX_DURATION=10s")
		assert.LessOrEqual(r, time.Since(began), 10*time.Second)
		assert.ErrorContains(r, err, "SLOBENCH_OUT="+r.out)
		messagetest.Assert(r, err, "SLOBENCH_RESUME=1")

		run, err := r.tune(twoFamilies, "RESUME=1")
		require.NoError(r, err)
		assert.Equal(r, "tp1_mns8", run.Best.Config)

		records := len(r.records(result.TuneSuite))
		again, err := r.tune(twoFamilies, "RESUME=1")
		require.NoError(r, err)
		assert.Len(r, r.records(result.TuneSuite), records)
		assert.Equal(r, run.Best, again.Best)
		assert.Equal(r, result.Passed, again.Status)
	})
}

func TestTuneDividesACapThatIsShorterThanOneSearch(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		began := time.Now()
		run, err := r.tune(twoFamilies, "SEARCH_BUDGET=5m", "MAX_DURATION=4m")
		require.NoError(r, err)
		assert.LessOrEqual(r, time.Since(began), 4*time.Minute)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, "tp1_mns8", run.Best.Config)
		assert.Empty(r, run.Best.Unmeasured)
		assert.Subset(r, []string{"tp2_mns8"}, run.Best.Contenders, "the narrow configs are far behind")
	})
}

func TestResumingUnderTheSameCapComesToAnEnd(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{}, func(r *rig) {
		whole, err := r.tune(twoFamilies)
		require.NoError(r, err)
		require.NoError(r, os.RemoveAll(filepath.Join(r.out, result.TuneSuite)))

		limit := "MAX_DURATION=" + (whole.Capacity[0].Elapsed * 3 / 2).Round(time.Second).String()
		_, err = r.tune(twoFamilies, limit)
		for tries := 0; err != nil && tries < 3; tries++ {
			_, err = r.tune(twoFamilies, limit, "RESUME=1")
		}
		assert.NoError(r, err)
	})
}

func TestTuneGoesOnAfterAConfigThatWillNotStart(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		run, err := r.tune(twoFamilies + "  - {name: broken, launch: {command: [./absent, '{port}']}}\n")
		require.NoError(r, err)
		assert.Equal(r, result.Failed, run.Status)
		assert.Equal(r, []string{"broken"}, run.Best.Unmeasured)
		r.saysItsAnswer(result.TuneSuite)
	})
}
