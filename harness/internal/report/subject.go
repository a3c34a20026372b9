package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A subject is a judgement as one document shows it.
type subject struct {
	*verdict.Judgement
	detail  Detail
	label   string           // tells it from the others; empty if it is alone
	configs []*result.Config // the best first
	loads   []*result.Load   // likewise
	shown   []*result.Load   // those that the document has room for
}

type subjects []*subject

func newSubject(j *verdict.Judgement, label string, detail Detail) *subject {
	s := &subject{Judgement: j, detail: detail, label: label}
	order := map[string][]float64{} // the lowest first: what a config held in the first tier, and then in the later ones
	for i, found := range slices.Backward(s.searches()) {
		order[found.Config] = []float64{float64(i - len(s.Run.Capacity))}
	}
	if s.ranked() {
		for _, tier := range s.Ranking.Tiers {
			for _, rank := range s.Ranking.Standings[tier] {
				order[rank.Config.Name] = append(order[rank.Config.Name], -rank.Score())
			}
		}
		order[s.Best.Config] = []float64{math.Inf(-1)}
	}
	compare := func(a, b string) int { return slices.Compare(append(order[a], 0), append(order[b], 0)) }
	s.configs, s.loads = slices.Clone(s.Run.Configs), slices.Clone(s.Run.Loads)
	slices.SortStableFunc(s.configs, func(a, b *result.Config) int { return compare(a.Name, b.Name) })
	slices.SortStableFunc(s.loads, func(a, b *result.Load) int { return compare(a.Config, b.Config) })
	s.shown = slices.DeleteFunc(slices.Clone(s.loads), func(l *result.Load) bool { return !s.shows(l) })
	return s
}

// shows reports whether the document has room for a load. Of a ranking, a screen has those that bound a config or are amiss.
func (s *subject) shows(l *result.Load) bool {
	switch {
	case s.detail >= Full, s.Run.Predicted: // a prediction has no other file to look in
		return true
	case s.detail == Screen && (l.Probe || l.Use == result.Compared):
		return false
	case !s.compares():
		return true
	}
	rank := s.Ranking.Of(l.Config, s.Ranking.Tiers[0])
	bounds := (l.Rate == rank.Held || l.Rate == rank.Failed || l.Verdict() == result.Unproven) && (l.Confirms == "" || !l.Holds())
	return bounds || l.State != result.Skipped && (!l.Decided() || l.Summary.Failed > 0 || l.Rate < rank.Held && !l.Holds())
}

// ranked reports whether the judgement chose by the ranking, and compares whether that is of several configs.
func (s *subject) ranked() bool   { return s.Ranking != nil && s.Best != nil && len(s.Run.Capacity) == 0 }
func (s *subject) compares() bool { return s.ranked() && len(s.Run.Configs) > 1 }

// tiers returns those of the loads, the asserted one first. It leaves out later ones that apply to no request.
func (s *subject) tiers() (tiers []slo.Tier) {
	for _, l := range s.loads {
		tiers = plain.AppendNew(tiers, l.SLO.AllTiers()[:1+len(s.Run.Applied(l).SLO.Tiers)]...)
	}
	return tiers
}

func (s *subject) tierName(tier slo.Tier) string { return s.Run.TierName(s.loads[0], tier) }

// titled puts the subject's label before a text, where there are several subjects.
func (s *subject) titled(text string) string {
	if s.label == "" || text == "" {
		return s.label + text
	}
	return s.label + ": " + text
}

// configName names one of the subject's configs beside those of other subjects.
func (s *subject) configName(name string) string {
	if s.label != "" && len(s.Run.Configs) == 1 && !s.Run.Settings.Named() {
		return s.label
	}
	return s.titled(name)
}

// who names a config within a sentence.
func (s *subject) who(config string) string {
	if s.Run.Settings.Named() || len(s.Run.Configs) > 1 {
		return config
	}
	return "the server"
}

func (s *subject) loadLabel(l *result.Load) string { return wording.Label(s.Run, l.Key()) }

// perSecond gives a rate its unit.
func (s *subject) perSecond(rate string) string { return s.inUnit(rate) + s.beside(" beside %s") }

// perGPU is [subject.perSecond] for a rate per GPU.
func (s *subject) perGPU(rate string) string {
	return s.inUnit(rate) + " per GPU" + s.beside(" (with %s on each config)")
}

func (s *subject) inUnit(rate string) string {
	unit := string(s.Run.Unit())
	if rate != "1" {
		unit += "s"
	}
	return rate + " " + unit + "/s"
}

// beside words the classes that have a rate of their own, if there are any.
func (s *subject) beside(format string) string {
	l, ok := lo.Find(s.Run.Loads, func(l *result.Load) bool { return l.Beside > 0 })
	if !ok {
		return ""
	}
	return fmt.Sprintf(format, cmp.Or(s.Run.OwnRates(l), plain.Rate(l.Beside)+" of other classes"))
}

// rateHeading heads a column of rates.
func (s *subject) rateHeading() string {
	if unit := s.Run.Unit(); unit != result.PerRequest {
		return string(unit) + "s/s"
	}
	return "req/s"
}

// rate is [subject.perSecond] for a rate that the user chose.
func (s *subject) rate(v float64) string { return s.perSecond(plain.Short(v)) }

func measured(l *result.Load) bool { return l.Summary != nil }
