package wording

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Phase says what a phase sends and does.
func Phase(run *result.Run, l *result.Load) string {
	p := l.Phase
	return strings.Join(lo.Compact([]string{
		fmt.Sprintf("%s %ss/s for %s", figure.PhaseRate(p), run.Unit(), plain.Time((p.To - p.From).Duration())),
		lo.Ternary(p.Cancel > 0, "cancelling "+percent(p.Cancel), ""),
		lo.Ternary(p.Optional, "optional", ""),
		lo.Ternary(p.Recovers(), "with "+plain.Time((p.Deadline-p.From).Duration())+" to recover", ""),
		lo.Ternary(p.Soak, "watching for growth", ""),
		lo.Ternary(p.Acts(), "action: "+p.Action.Shown, ""),
	}), ", ")
}

// judgedPart says from when the SLO of a load applies, unless that is its start.
func judgedPart(l *result.Load) string {
	if !l.Phase.Recovers() {
		return ""
	}
	return "from " + Seconds(l.Phase.Deadline-l.Phase.From) + " on, "
}

// completedPhase says how a phase fared against its SLO, and against each of its other limits.
func completedPhase(l *result.Load) string {
	s := l.Summary
	parts := []string{judgedPart(l) + Summary(s)}
	if l.Phase.Optional && !l.Holds() {
		parts[0] = "optional, so its SLO need not hold: " + strings.TrimPrefix(parts[0], noVerdict)
	}
	for _, limit := range Limits {
		if limit.Applies(l) && s.Breaches == nil {
			parts = append(parts, limit.Words(l))
		}
	}
	if s.NotableOutage() > 0 && l.Phase.MaxOutage == 0 {
		parts = append(parts, Outage(l, "the phase"))
	}
	if s.Cut > 0 && l.Phase.MaxCut == nil {
		parts = append(parts, cut(l))
	}
	return strings.Join(append(parts, Clauses(s.Breaches)...), "; ")
}

// A Limit is something other than the SLO that a completed phase may have been held to.
type Limit struct {
	Applies func(*result.Load) bool
	Words   func(*result.Load) string  // how the phase kept it
	Used    func(*result.Load) float64 // the higher, the nearer it came to it, or the less was shown
}

// The limits.
var (
	OutageLimit = &Limit{
		Applies: func(l *result.Load) bool { return l.Phase.MaxOutage > 0 }, Words: keptOutage,
		Used: func(l *result.Load) float64 {
			return lo.FromPtr(l.Summary.Outage).Length().Seconds() / l.Phase.MaxOutage.Seconds()
		},
	}
	CutLimit = &Limit{
		Applies: func(l *result.Load) bool { return l.Phase.MaxCut != nil }, Words: cut,
		Used: func(l *result.Load) float64 { return float64(l.Summary.Cut) },
	}
	Limits = []*Limit{{
		Applies: func(l *result.Load) bool { return l.Summary.Recovery != nil }, Words: recovered,
		Used: func(l *result.Load) float64 {
			return float64(l.Summary.Recovery.Took / (l.Phase.Deadline - l.Phase.From))
		},
	}, OutageLimit, CutLimit, {
		Applies: func(l *result.Load) bool { return l.Summary.Cancelled > 0 }, Words: released,
		Used: func(l *result.Load) float64 {
			return -float64(slices.Index([]result.ReleaseEvidence{result.ByLatency, result.ByMetrics}, lo.FromPtr(l.Summary.Release).Evidence))
		},
	}, {
		Applies: func(l *result.Load) bool { return l.Summary.Growth != nil && !l.Phase.GivenUp() }, Words: soaked,
		Used: func(l *result.Load) float64 {
			shares := plain.Each(l.Summary.Growth, func(g result.Growth) float64 { return g.PerHour / g.Level })
			return lo.Ternary(l.Memory == nil, math.Inf(1), lo.Max(shares))
		},
	}}
)

func allowing(limit record.Millis) string { return ", where " + Seconds(limit) + " is allowed" }

// Outage says how long the outage of a load lasted and when it began, with its limit if it has one. The load goes by some name.
func Outage(l *result.Load, name string) string {
	o, p := l.Summary.Outage, lo.FromPtr(l.Phase)
	when := "from the start of "
	if since := o.From - p.From; since >= record.ShortestPause {
		when = "from " + lo.Ternary(since.Duration() < time.Minute, Seconds(since), plain.Time(since.Duration())) + " into "
	}
	text := when + name + ", " + Clause(result.Finding{Kind: result.HadOutage, Latency: o.Length()})
	return text + lo.Ternary(p.MaxOutage > 0, allowing(record.Of(p.MaxOutage)), "")
}

func keptOutage(l *result.Load) string {
	if l.Summary.Outage == nil {
		return "there was no outage" + allowing(record.Of(l.Phase.MaxOutage))
	}
	return "the longest outage was " + Seconds(l.Summary.Outage.Length()) + allowing(record.Of(l.Phase.MaxOutage))
}

func cut(l *result.Load) string {
	if l.Summary.Cut == 0 {
		return "no stream broke"
	}
	return Clause(result.Finding{Kind: result.CutStreams, Count: l.Summary.Cut}) + mayCut(l)
}

func mayCut(l *result.Load) string {
	if limit := lo.FromPtr(l.Phase).MaxCut; limit != nil {
		return ", where " + lo.Ternary(*limit == 0, "none", strconv.Itoa(*limit)) + " may"
	}
	return ""
}

// Cut says how many streams broke in all, and how many of them in a load that goes by some name, with its limit if it has one.
func Cut(all int, l *result.Load, name string) string {
	text := Clause(result.Finding{Kind: result.CutStreams, Count: all})
	if all > l.Summary.Cut {
		text += fmt.Sprintf(", %d of them", l.Summary.Cut)
	}
	return text + " in " + name + mayCut(l)
}

func recovered(l *result.Load) string {
	if took := l.Summary.Recovery.Took; took > 0 {
		return "the SLO held again after " + Seconds(took) + allowing(l.Phase.Deadline-l.Phase.From)
	}
	return "the server needed no time to recover"
}

// released says no more of cancelled work than its evidence shows.
func released(l *result.Load) string {
	text := "the client cancelled " + plain.Count(l.Summary.Cancelled, "request")
	switch lo.FromPtr(l.Summary.Release).Evidence {
	case result.ByMetrics:
		if l.Summary.OutputTokens == 0 { // work that is one pass through the model may have been done all the same
			return text + ", none of which the server held afterwards, as its metrics show"
		}
		return text + ", whose work the server let go, as its metrics show"
	case result.ByLatency:
		return text + " and the server was no slower afterwards, though only its metrics could show that it let their work go"
	}
	return text + ", and nothing shows what became of their work"
}

func soaked(l *result.Load) string {
	paces := plain.Each(l.Summary.Growth, func(g result.Growth) string {
		return g.Of + lo.Ternary(g.PerHour < 0, " -", " +") + Amount(g.Of, math.Abs(g.PerHour))
	})
	text := lo.Ternary(l.Memory == nil, "the server's memory was not followed, and its latency did not keep growing",
		"neither memory nor latency kept growing")
	text = fmt.Sprintf("%s in %s (by the hour: %s)", text, plain.Time((l.Phase.To - l.Phase.From).Duration()), strings.Join(paces, ", "))
	if lo.FromPtr(l.Memory).Source == result.OneProcess {
		text += ", though that is the memory only of the process that serves the metrics, and not of an engine or workers beside it"
	}
	return text
}
