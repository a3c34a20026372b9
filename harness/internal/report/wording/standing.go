package wording

import (
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Standing states a config's result in one tier with all its reservations, as one line.
func Standing(s verdict.Standing) string {
	var parts []string
	switch {
	case s.Config.NeverStarted():
		parts = append(parts, "never started")
	case s.Unknown():
		parts = append(parts, "unknown: "+gap(s.Gap))
	case s.Held == 0:
		parts = append(parts, "below "+plain.Rate(s.Failed)+": no rate held")
	case s.AtLeast():
		parts = append(parts, "at least "+plain.Rate(s.Held)+": "+gap(s.Gap))
	default:
		parts = append(parts, "held "+plain.Rate(s.Held)+", but not "+plain.Rate(s.Failed))
	}
	if s.Undecided != nil {
		parts = append(parts, "undecided at "+plain.List(plain.Each(s.Undecided, plain.Rate)))
	}
	if s.NotSustained {
		parts = append(parts, plain.Rate(s.FellBehind)+" met the SLO, but the server fell behind")
	}
	if s.NonMonotone {
		missed := plain.Each(s.MissedBelow, plain.Rate)
		parts = append(parts, "non-monotone: "+plain.List(missed)+" missed")
	}
	if s.Config.Error != "" && !s.Config.NeverStarted() {
		parts = append(parts, "the server failed")
	}
	return strings.Join(parts, "; ")
}

// Extrapolated says in what ways some predicted loads of a config lie outside the measured ones.
func Extrapolated(config, loads string, ways []string) string {
	return plain.Line("Extrapolated for " + config + " at " + loads + ": " + strings.Join(ways, "; ") + ".")
}

func gap(g verdict.Gap) string {
	if g.Rate == 0 {
		return "the top rate held"
	}
	text := plain.Rate(g.Rate) + " was " + plain.Line(string(g.Verdict))
	if g.Verdict == result.Doubtful {
		text = plain.Rate(g.Rate) + " was undecided"
	}
	if g.Missed > 0 {
		return plain.Rate(g.Missed) + " missed, but " + text
	}
	return text
}
