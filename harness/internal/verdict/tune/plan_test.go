package tune_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
	"github.com/slobench/slobench/harness/internal/verdict/tune"
	"github.com/slobench/slobench/harness/sim"
)

const us, ms = time.Microsecond, time.Millisecond

func plain(int, batch.Limits) float64 { return 1 }

// padded rounds the batch up to a power of two for a third of the step's work.
func padded(running int, _ batch.Limits) float64 {
	return 2./3 + math.Exp2(math.Ceil(math.Log2(float64(max(running, 1)))))/float64(max(running, 1))/3
}

// cliff slows down by 30% above 24 sequences.
func cliff(running int, _ batch.Limits) float64 { return 1 + 0.3*float64(min(running/25, 1)) }

// costlyRoom takes 4% longer for each doubling of the limit on sequences, whether or not that is reached.
func costlyRoom(_ int, limits batch.Limits) float64 {
	return 1 + 0.04*math.Log2(float64(limits.MaxSeqs)/8)
}

// A plan is some configs under one workload and SLO.
type plan struct {
	tune.Study
	servers map[string]*server
}

func newPlan(t *testing.T, input, output string, ttft, tpot time.Duration, seed uint64) *plan {
	var class workload.Class
	require.NoError(t, class.Input.UnmarshalText([]byte(input)))
	require.NoError(t, class.Output.UnmarshalText([]byte(output)))
	mix, err := workload.NewMix(t.Context(), []workload.Class{class}, seed)
	require.NoError(t, err)
	p := &plan{servers: map[string]*server{}}
	p.Study = tune.Study{
		Run: &result.Run{}, Job: traffic.Job{Shape: traffic.Shape{Seed: seed, Arrival: &schedule.Poisson}, Source: mix},
		SLO:   slo.SLO{PassRate: 0.95, Limits: slo.Limits{slo.TTFT: {Base: ttft}, slo.TPOT: {Base: tpot}}},
		Loads: func(config string) ([]predict.Load, error) { return p.servers[config].probes, nil },
	}
	return p
}

// add adds a config for each pair of limits.
func (p *plan) add(family string, gpus int, cost batch.Cost, q quirk, seqs, tokens []int) {
	for _, mns := range seqs {
		for _, mbt := range tokens {
			name := fmt.Sprintf("%s_mns%d_mbt%d", family, mns, mbt)
			p.servers[name] = &server{cost: cost, limits: batch.Limits{MaxSeqs: mns, MaxBatchedTokens: mbt}, quirk: q, job: p.Job, slo: p.SLO}
			p.Run.Configs = append(p.Run.Configs, &result.Config{Name: name, GPUs: float64(gpus)})
			p.Run.Settings.Configs = append(p.Run.Settings.Configs,
				settings.Config{Name: name, GPUs: gpus, Sim: &sim.Config{Model: family, MaxSeqs: mns, MaxBatchedTokens: mbt}})
		}
	}
}

func (p *plan) search(t *testing.T, name string, aim capacity.Aim) result.Capacity {
	s := p.servers[name]
	s.probes = nil
	found, err := capacity.Search(t.Context(), capacity.Options{PassRate: p.SLO.PassRate, Budget: p.Run.Settings.SearchBudget,
		Required: p.Run.Settings.MinRate, Aim: aim}, s.run)
	require.NoError(t, err)
	found.Config = name
	return found
}

// tune returns the names of the configs that were searched, in order.
func (p *plan) tune(t *testing.T) (searched []string) {
	tuner := tune.New(p.Study, p.Run.Settings.Configs)
	for step := range tuner.Steps {
		found := p.search(t, step.Config.Name, step.Aim)
		t.Logf("%s: %s; %.4g: %s from %.4g to %.4g, in %v", found.Config, step.Why.Kind, step.Aim, found.Findings[0].Kind, found.Rate,
			found.Upper, found.Elapsed.Round(time.Second))
		p.Run.Capacity, searched = append(p.Run.Capacity, found), append(searched, found.Config)
	}
	require.Empty(t, tuner.Conclude())
	p.Run.Best = verdict.Judge(p.Run).Best
	return searched
}
