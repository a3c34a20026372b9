// Package surface reads and writes surface.json: a sweep in one file, config by rate, with as
// much of each request as it takes to judge it again. Simulators write the format too.
//
// A file's own verdicts are never believed. What is read becomes a run, which package verdict judges.
package surface

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// FileName is what a surface is called in a run directory.
const FileName = "surface.json"

// Surface is a judged sweep in the form of the file.
type Surface struct {
	result.Source
	Contract Contract
	Ranking  *verdict.Ranking

	unfinished bool // the sweep was cut short, and so has no winner
	entries    []*entry
	provenance map[string]json.RawMessage // a file's other top-level keys, written back untouched
}

// An entry is what one config did.
type entry struct {
	Config config `json:"config"`
	// Error says why the server would not start or died. Loads that ended before then still count.
	Error        string  `json:"error,omitempty"`
	NeverStarted bool    `json:"never_started,omitempty"`
	Loads        []*load `json:"loads,omitempty"` // by rate
}

// A load is all trials of one config at one rate.
type load struct {
	Rate float64 `json:"offered_request_rate"` // one of the contract's
	// Status is completed, invalid, or any word for a load without a verdict.
	Status    string         `json:"status"`
	Reason    string         `json:"reason,omitempty"` // why it is invalid or was skipped
	Sustained result.Sustain `json:"sustained"`
	Elapsed   float64        `json:"elapsed_seconds"`
	TraceHash string         `json:"trace_sha256"`
	// Expected is how many requests it should hold; 0 means the contract's number.
	Expected int `json:"expected_requests,omitempty"`
	// Grown says that it ran until it was decided or its time was spent, and holds only the requests that count.
	Grown bool `json:"grown,omitempty"`
	// Speed is that of the trace which it played, and Classes are those of its mix.
	Speed   float64  `json:"trace_speed,omitempty"`
	Classes []string `json:"classes,omitempty"`
	Beside  float64  `json:"beside_rate,omitempty"` // of the classes with a rate of their own
	// Extrapolated says in what ways a predicted load lies outside the measured ones.
	Extrapolated []string       `json:"extrapolated,omitempty"`
	Margin       *result.Margin `json:"margin,omitempty"`

	RatePerGPU  float64         `json:"request_rate_per_gpu"`
	MetricsHash string          `json:"request_metrics_sha256"`
	SLOs        map[string]tier `json:"slos"` // under [slo.Tier.Key]
	Requests    []request       `json:"requests,omitempty"`
}

// A tier is how one load fared in one.
type tier struct {
	Passed   int     `json:"passed"`
	PassRate float64 `json:"pass_rate"`       // missing requests count against it
	Feasible *bool   `json:"feasible"`        // nil without a verdict
	Doubt    string  `json:"doubt,omitempty"` // why there is none in this tier
	Unsure   bool    `json:"unsure,omitempty"`
}

// Of returns the surface of a run that package verdict can rank.
func Of(source result.Source) (*Surface, error) {
	run := source.Run
	s := &Surface{Source: source, Ranking: verdict.Rank(run)}
	if s.Ranking == nil {
		return nil, fmt.Errorf("%s has no surface, which takes loads that differ only in their rate", source.Path)
	}
	s.Contract, s.unfinished = ContractOf(run, s.Ranking), len(s.Ranking.Best) == 0
	byKey, counted := map[result.Key]*load{}, map[result.Key]*result.Load{}
	for _, c := range run.Configs {
		e := &entry{Config: config{c}, Error: c.Error, NeverStarted: c.NeverStarted()}
		for _, rate := range s.Ranking.Rates {
			if pooled := s.Ranking.Load(c.Name, rate); pooled != nil {
				l := &load{Rate: rate, Sustained: result.TooShort, TraceHash: pooled.ScheduleHash, Margin: pooled.Margin}
				if pooled.State == result.Completed {
					l.Sustained, l.Elapsed, l.Expected = pooled.Summary.Sustained, pooled.Summary.Elapsed.Seconds(), pooled.Summary.Requests
					l.Grown, l.Speed, l.Classes, l.Beside = pooled.Grows(), pooled.Speed, pooled.Classes, pooled.Beside
				}
				e.Loads = append(e.Loads, l)
				byKey[result.Key{Config: c.Name, Load: pooled.Name}] = l
			}
		}
		s.entries = append(s.entries, e)
	}
	for _, trial := range run.Loads {
		if trial.State == result.Completed && trial.Confirms == "" {
			counted[verdict.Evidence(run, trial).Key()] = trial
			byKey[verdict.Evidence(run, trial).Key()] = byKey[result.Key{Config: trial.Config, Load: trial.Name}]
		}
	}
	for r, err := range source.Records {
		if err != nil {
			return nil, err
		}
		l, trial := byKey[result.KeyOf(r)], counted[result.KeyOf(r)]
		if l == nil || !trial.Counted.Counts(r) {
			continue
		}
		own := *r
		own.Index -= trial.Counted.From
		own.Due -= trial.Summary.Began
		if l.Speed > 0 || !l.Grown && s.Contract.Arrival.Even() {
			own.Due = record.Absent
		}
		l.Requests = append(l.Requests, compact(&own))
	}
	s.fillVerdicts()
	return s, nil
}

// Judge judges a surface that was read from a file anew, under a changed SLO.
func (s *Surface) Judge(change verdict.Change) error {
	judged, err := verdict.Again(s.Source, change)
	if err != nil {
		return err
	}
	s.Run, s.Contract.SLO, s.Ranking = judged.Run, judged.Run.Settings.SLO, verdict.Rank(judged.Run)
	for m, metric := range slo.Metrics {
		has := func(m slo.Metric) bool {
			return slices.ContainsFunc(s.Run.Loads, func(l *result.Load) bool { return l.Summary.Spread(m).Max.Present() })
		}
		if s.Contract.SLO.Limited(slo.Metric(m)) && has(slo.TPOT) && !has(slo.Metric(m)) {
			return fmt.Errorf("the surface cannot be held to a %s limit, since its requests have no %s: judge its run directory instead",
				metric.Name, metric.Field)
		}
	}
	for _, l := range s.Run.Loads {
		wording.StoreLoad(l)
	}
	for _, l := range s.loads() {
		for i := range l.Requests {
			if change.NewTTFT {
				l.Requests[i].ttftLimit = record.Absent
			}
		}
	}
	s.fillVerdicts()
	return nil
}

func (s *Surface) loads() iter.Seq2[*entry, *load] {
	return func(yield func(*entry, *load) bool) {
		for _, e := range s.entries {
			for _, l := range e.Loads {
				if !yield(e, l) {
					return
				}
			}
		}
	}
}

// fillVerdicts copies the ranking's verdicts into the fields of the file.
func (s *Surface) fillVerdicts() {
	for e, l := range s.loads() {
		slices.SortFunc(l.Requests, inOrder)
		for i := range l.Requests {
			r := l.Requests[i].record(&s.Contract)
			l.Requests[i].ttftLimit = s.Contract.SLO.For(&r, 0)[slo.TTFT]
		}
		pooled := s.Ranking.Load(e.Config.Name, l.Rate)
		l.RatePerGPU, l.MetricsHash, l.SLOs = l.Rate/e.Config.GPUs, metricsHash(l.Requests), map[string]tier{}
		l.Status, l.Reason = string(pooled.State), pooled.Reason
		if pooled.State == result.Stopped && l.Requests == nil {
			l.Status = string(result.Skipped) // the format has no word for a load that was cut short
		} else if pooled.Verdict() == result.Doubtful {
			l.Status, l.Reason = string(result.Doubtful), wording.Clause(pooled.Summary.Doubts()[0])
		}
		for i, limit := range s.Ranking.Tiers {
			var t tier
			if l.Requests != nil {
				own := pooled.Summary.Tiers[i]
				t = tier{Passed: own.Passed, PassRate: own.PassRate, Doubt: wording.Optional(own.Doubt), Unsure: own.Unsure}
			}
			if v := pooled.AsSent(i); v.Decided() {
				t.Feasible = new(v.Feasible())
			}
			l.SLOs[limit.Key()] = t
		}
	}
}
