package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// choice names the config that the judgement chose, and says whether it was shown to be the best.
// In a ranking, tier is the index of the one that it was chosen in.
func (s *subject) choice(best result.Best, tier int) string {
	field := plain.Count(len(s.configs), "config")
	if absent := len(best.Unmeasured) + len(best.Predicted); absent > 0 {
		field = fmt.Sprintf("%s (of %d)", plain.Count(len(s.configs)-absent, "measured config"), len(s.configs))
	}
	if best.Died != nil {
		field = "the measured configs whose server did not die"
	}
	if best.BelowRequired != nil {
		field = "the configs that were shown to hold the required rate"
	}
	rivals := plain.List(best.Contenders)
	if len(best.Contenders) > mostNamed {
		rivals = plain.Count(len(best.Contenders), "other")
	}
	rate := plain.Number(plain.Round(best.RatePerGPU, 3))
	if s.ranked() && best.Config != "" {
		own := s.Ranking.Of(best.Config, s.Ranking.Tiers[tier])
		switch {
		case own.Shown == slices.Max(s.Ranking.Rates):
			rate += " or more"
		case own.Shown < own.Held && own.Shown > 0 && rivals == "" && len(s.configs) > 1: // it wins even without its short loads
			rate = plain.Number(plain.Round(own.Shown/own.Config.GPUs, 3)) + " or more"
		case own.Shown == 0 && rivals == "" && len(s.configs) > 1: // no other config is left to contend
			return fmt.Sprintf("%s leads %s at %s", best.Config, field, s.perGPU(rate))
		}
	}
	rate = s.perGPU(rate)
	switch {
	case best.Config == "" && rivals == "" && best.Died != nil:
		return "no config held a rate and survived the run"
	case best.Config == "" && rivals == "":
		return "no config held any rate"
	case best.Config == "":
		return "no config was shown to hold any rate, and nothing is known of " + rivals
	case len(s.configs) == 1:
		return s.who(best.Config) + " held " + rate
	case best.TargetRate > 0 && rivals == "":
		return fmt.Sprintf("%s is the best of %s for %s, at %s", best.Config, field, s.rate(best.TargetRate), rate)
	case best.TargetRate > 0:
		return fmt.Sprintf("%s leads %s for %s, but %s may need fewer GPUs", best.Config, field, s.rate(best.TargetRate), rivals)
	case rivals == "":
		return fmt.Sprintf("%s is the best of %s, at %s", best.Config, field, rate)
	}
	return fmt.Sprintf("%s leads %s at %s, but %s may hold more", best.Config, field, rate, rivals)
}

// aboutChoice says who else took part or did not, and what would separate the contenders.
func (s *subject) aboutChoice(best result.Best) (text []doc.Paragraph) {
	say := func(names []string, format string, args ...any) {
		if len(names) > 0 {
			text = append(text, doc.Paragraph{Text: fmt.Sprintf(format, append([]any{plain.List(names)}, args...)...)})
		}
	}
	if len(best.Contenders) > mostNamed {
		say(best.Contenders, "The contenders are %s.")
	}
	predicted := slices.DeleteFunc(slices.Clone(best.Contenders), func(name string) bool { return !slices.Contains(best.Predicted, name) })
	say(predicted, "The tie with %s is only predicted.")
	say(best.Unmeasured, "No load was completed on %s.")
	if len(s.configs) > 1 {
		say(best.Died, "Left out of the choice, because the server died: %s.")
	}
	say(best.BelowRequired, "%s would be the better choice, but did not hold the required %s.", s.rate(s.Run.RequiredRate()))
	if best.Margin > 0 && len(s.Run.Capacity) > 0 {
		margin := plain.Number(math.Ceil(best.Margin*1000) / 10)
		say([]string{best.Config}, "No config that was measured holds over %[2]s%% more per GPU than %[1]s.", margin)
	}
	if best.Command != "" {
		text = append(text, doc.Paragraph{Text: "To separate them:", Command: best.Command})
	}
	return text
}

// sizing says what serves the target rate, and with what traffic. It tells the user to deploy only what was shown to be the least.
func (s *subject) sizing() string {
	best, target := s.Best, s.rate(s.Best.TargetRate)
	if s.Run.Settings.TargetRate == 0 {
		target = "the trace's peak of " + s.perSecond(plain.Figure(best.TargetRate))
	}
	fleet := fmt.Sprintf("%s of %s on %s", plain.Count(best.Replicas, "replica"), s.who(best.Config), gpus(best.GPUs))
	headroom := ", with " + figure.Percent(*best.Headroom) + " headroom"
	var advice string
	switch {
	case best.AtMost:
		advice = "it takes at most " + fleet + "; no rate was shown to be too much, so far fewer may do"
	case best.FewestReplicas < best.Replicas:
		advice = fmt.Sprintf("it is enough to have %s%s, and as few as %d might do", fleet, headroom, best.FewestReplicas)
	case len(best.Contenders) > 0:
		advice = "it is enough to have " + fleet + headroom
	default:
		advice = "deploy " + fleet + headroom
	}
	return fmt.Sprintf("For %s, %s. That is for %s%s", target, advice, s.arrivals(best.Arrivals), lengths(best.Basis))
}

// arrivals words those of a [result.Basis].
func (s *subject) arrivals(name string) string {
	shape, gamma := strings.CutPrefix(name, "gamma:")
	switch peak := s.Run.Peak; {
	case peak != nil:
		return fmt.Sprintf("the trace's busiest stretch, from %s to %s after its first row", plain.Time(peak.From), plain.Time(peak.To))
	case name == result.TraceArrivals:
		return "the arrivals of the trace"
	case gamma:
		return "gamma arrivals of shape " + shape
	case name == "poisson":
		return "random arrivals"
	}
	return "evenly spaced arrivals"
}

// lengths continues a sentence with those of a basis that the server counted.
func lengths(b result.Basis) string {
	var means []string
	if b.InputTokens > 0 {
		means = append(means, fmt.Sprintf("%.0f input", b.InputTokens))
	}
	if b.OutputTokens > 0 {
		means = append(means, fmt.Sprintf("%.0f output", b.OutputTokens))
	}
	if means == nil {
		return ""
	}
	return ", and a mean of " + plain.List(means) + " tokens a request"
}

func gpus(n float64) string {
	if n == 1 {
		return "1 GPU"
	}
	return plain.Short(n) + " GPUs"
}

const costIntro = "This is what it costs to serve a rate all day within the SLO, in the currency of the price. " +
	"That rate is the target of a search, or else the most that the config held."

// costs has a table for each tier. A screen has it only for a search, whose rate is a measure of what the server can do.
func (s *subject) costs() (blocks []doc.Block) {
	if s.detail == Screen && len(s.Run.Capacity) == 0 {
		return nil
	}
	for _, tier := range s.tiers() {
		t := plain.Table{Header: []string{"config", "per 1M output tokens", "per 1M tokens", "an hour", s.rateHeading(), "GPUs"}}
		var bounds []string
		for _, c := range s.Costs {
			if c.Tier == tier {
				t.Add(c.Config, optional(cmp.Or(c.CostPerMillionOutput, c.CostPerMillionInputs)), optional(c.CostPerMillion),
					fmt.Sprintf("%.2f", c.CostPerHour), plain.Figure(c.Rate), plain.Short(c.GPUs))
				if c.AtMost {
					bounds = append(bounds, "The costs of "+c.Config+" are upper bounds, since no rate was shown to be too much for it.")
				}
			}
		}
		if figure.OnlyNonGenerative(s.loads) {
			t.Header[1] = "per 1M inputs"
		}
		heading := fmt.Sprintf("Cost under %s, at %s a GPU hour", s.tierName(tier), plain.Number(s.Run.Settings.GPUHourPrice))
		blocks = append(blocks, doc.Block{Heading: heading, Table: t, Notes: bounds})
	}
	return blocks
}

// optional is [plain.Figure] where 0 means that there is none.
func optional(v float64) string {
	if v == 0 {
		return "-"
	}
	return plain.Figure(v)
}
