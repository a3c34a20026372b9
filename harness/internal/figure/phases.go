package figure

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// The figures of what befell a load. Only a phase has them in its benchmark line.
var (
	outage = Figure{Column: "outage_ms", Unit: benchfile.Outage, Heading: "outage s", Kind: Seconds, Better: benchfile.Lower, Optional: true,
		Term: "Outage", Meaning: "An outage is a time in which requests were open and none got output. The longest is given.",
		Of: func(s summary) float64 { return float64(lo.FromPtr(s.Outage).Length()) }}
	cut = Figure{Column: "cut_streams", Unit: benchfile.Cut, Heading: "cut", Better: benchfile.Lower, Optional: true,
		Term: "Cut", Meaning: "A cut stream broke off after the server had taken its request.", Total: func(s summary) *int { return &s.Cut }}
	lost = Figure{Unit: benchfile.Lost, Kind: Seconds, Better: benchfile.Lower, Of: lostTraffic,
		Meaning: "A phase's failed requests, as so many seconds of its traffic. Each counts for a second at most."}
	recovery = Figure{Column: "recovery_ms", Unit: benchfile.Recovery, Heading: "recovery s", Kind: Seconds, Better: benchfile.Lower,
		Term: "Recovery", Meaning: "Recovery is how long into a phase the SLO began to hold.",
		When: func(s summary) bool { return s.Recovery != nil }, Of: recoveryTime}
	cancelled = Figure{Column: "cancelled", Unit: benchfile.Cancelled, Heading: "cancelled", Optional: true,
		Term: "Cancelled", Meaning: "Cancelled requests were given up on purpose, and neither pass nor fail.",
		Total: func(s summary) *int { return &s.Cancelled }}

	memoryGrowth = Figure{Column: "memory_growth_bytes_per_hour", Unit: benchfile.MemoryGrowth, Heading: "memory MB/h", Kind: Bytes,
		Term: "Memory growth", Meaning: "Memory growth is the pace at which the server's memory grew in a soak, steadily or not.",
		Of: growthOf(result.MemoryGrowth)}
	leak = Figure{Column: "memory_leak_bytes_per_hour", Unit: benchfile.Leak, Kind: Bytes, Better: benchfile.Lower, Of: leakOf,
		Meaning: "That growth if it failed the soak, and otherwise 0."}
	ttftGrowth, tpotGrowth, e2eGrowth = latencyGrowth(slo.TTFT), latencyGrowth(slo.TPOT), latencyGrowth(slo.E2E)

	phaseLine = []Figure{outage.orZero(), cut.orZero(), lost, recovery, cancelled, memoryGrowth, leak, ttftGrowth, tpotGrowth, e2eGrowth}
)

func growthOf(name string) func(summary) float64 {
	return func(s summary) float64 {
		return lo.FindOrElse(s.Growth, result.Growth{PerHour: math.NaN()}, func(g result.Growth) bool { return g.Of == name }).PerHour
	}
}

func latencyGrowth(m slo.Metric) Figure {
	key := slo.Metrics[m].Key
	return Figure{Column: key + "_growth_ms_per_hour", Unit: key + "-growth-sec/h", Kind: Millis, Of: growthOf(m.String()),
		Meaning: "The pace at which " + m.String() + " grew in a soak."}
}

func leakOf(s summary) float64 {
	growth := memoryGrowth.Of(s)
	fails := func(f result.Finding) bool { return f.Name == result.MemoryGrowth && f.Effect() == result.Failed }
	return lo.Ternary(slices.ContainsFunc(s.Breaches, fails) || math.IsNaN(growth), growth, 0)
}

func lostTraffic(s summary) float64 {
	const second = 1000
	return float64(s.Failed) * min(second, float64(s.Elapsed)/float64(max(1, s.Requests)))
}

// recoveryTime gives a recovery that never came the longest time that one could have taken.
func recoveryTime(s summary) float64 {
	if never := s.Breach(result.NoRecovery); never != nil {
		return float64(never.Latency)
	}
	return float64(s.Recovery.Took)
}

// orZero returns f for a load that is known to have measured it.
func (f Figure) orZero() Figure {
	f.Optional = false
	return f
}

// Compared returns those of a load's [Values] that other runs can be held against, and nil if it has none.
// An action or an optional phase is meant to disturb the server, so its latencies are a matter of chance.
func Compared(l *result.Load) []benchfile.Value {
	if p := l.Phase; p != nil && l.State == result.Completed && (p.Optional || p.Acts()) {
		return values(phaseLine, l.Summary)
	}
	return Values(l)
}

// excused follows the verdict of a phase that need not hold.
const excused = " (optional)"

// PhaseWord returns what people are told of a phase's verdict.
func PhaseWord(l *result.Load) string {
	switch {
	case l.State != result.Completed, l.Holds():
	case result.OutcomeOf(l.Summary.Breaches) == result.Failed:
		return Word(result.Breached)
	case l.Phase.Optional && l.Summary.Breaches == nil:
		return Word(l.Verdict()) + excused
	}
	return Word(l.Verdict())
}

// PhaseTable returns a row for each phase, with the columns that say something of any. Its last column is the verdict.
func PhaseTable(phases []*result.Load, label func(*result.Load) string) plain.Table {
	const longestAction = 36
	t := plain.Table{Header: []string{"phase"}, Rows: plain.Each(phases, func(l *result.Load) []string { return []string{label(l)} })}
	some := func(holds func(*result.Load) bool) bool { return slices.ContainsFunc(phases, holds) }
	add := func(heading string, always bool, cell func(*result.Load) string) {
		if always || some(func(l *result.Load) bool { return !slices.Contains([]string{"", "-", "0"}, cell(l)) }) {
			t.Header = append(t.Header, heading)
			for i, l := range phases {
				t.Rows[i] = append(t.Rows[i], cell(l))
			}
		}
	}
	show := func(f Figure, always bool) {
		add(f.Heading, always, func(l *result.Load) string { return lo.Ternary(f.appliesTo(l.Summary), f.cell(l.Summary), "") })
	}
	add("rate", true, func(l *result.Load) string { return PhaseRate(l.Phase) })
	add("length", true, func(l *result.Load) string {
		return (l.Phase.To - l.Phase.From).Duration().Round(time.Second / 10).String()
	})
	add("action", false, func(l *result.Load) string { return plain.Clip(l.Phase.Action.Shown, longestAction) })
	add(passRate.Heading, true, func(l *result.Load) string { return lo.Ternary(lo.FromPtr(l.Summary).Requests > 0, passCell(l, 0), "") })
	show(ttft.at(p95)[0].headed("TTFT p95 ms"), false)
	show(tpot.at(p95)[0].headed("TPOT p95 ms"), false)
	show(where(not(streamed), e2e.at(p95)[0].headed("E2E p95 ms"))[0], false)
	show(failed, true)
	show(cancelled.orZero(), false)
	show(outage.orZero(), some(func(l *result.Load) bool { return l.Phase.MaxOutage > 0 }))
	show(cut.orZero(), some(func(l *result.Load) bool { return l.Phase.MaxCut != nil }))
	add(recovery.Heading, some(func(l *result.Load) bool { return l.Phase.Recovers() }), func(l *result.Load) string {
		if !recovery.appliesTo(l.Summary) {
			return ""
		}
		return lo.Ternary(l.Summary.Breach(result.NoRecovery) != nil, "never", recovery.cell(l.Summary))
	})
	show(memoryGrowth, some(func(l *result.Load) bool { return l.Phase.Soak && l.Memory != nil }))
	add(verdictHeading, true, PhaseWord)
	return t
}

// PhaseRate returns a phase's rate, or both ends of its ramp.
func PhaseRate(p *result.Phase) string {
	if p.Ramps() {
		return plain.Short(p.Rate) + " to " + plain.Short(p.FinalRate)
	}
	return plain.Short(p.Rate)
}
